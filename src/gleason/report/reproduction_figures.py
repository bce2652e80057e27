"""The figures that only the shearlet paper's report has."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gleason.report.colours import colour_of
from gleason.report.figures import drawing
from gleason.report.plots import INK

_MARKS = {
    "published": ("Published, on the paper's images", "D", "#999999"),
    "paper": ("The paper's protocol", "o", "#8c6bb1"),
    "patient": ("By patient", "s", INK),
}


def accuracies(table: pd.DataFrame, chances: Mapping[str, float]) -> str:
    """Each method's mean accuracy and its standard deviation over the repeats, and each protocol's chance level."""
    shown = {prefix: mark for prefix, mark in _MARKS.items() if f"{prefix}_accuracy" in table}
    with drawing(9.6, 1 + 0.36 * len(table)) as result:
        axes, rows = result.figure.subplots(), np.arange(len(table))
        for position, (prefix, (name, marker, ink)) in enumerate(shown.items()):
            mean, sd = table[f"{prefix}_accuracy"], table[f"{prefix}_accuracy_sd"].fillna(0)
            at = rows + 0.22 * (position - (len(shown) - 1) / 2)
            axes.errorbar(mean, at, xerr=sd, fmt=marker, color=ink, markersize=4.5, linewidth=0.9, label=name)
        for prefix, chance in chances.items():
            axes.axvline(chance, color=_MARKS[prefix][2], linestyle=":", linewidth=1)
        for row in rows[::2]:
            axes.axhspan(row - 0.5, row + 0.5, color="#f4f6f9", zorder=0)
        axes.set_yticks(rows, table["method"])
        axes.set(xlabel="Accuracy, %", xlim=(0, 101), ylim=(len(table) - 0.5, -0.5))
        result.figure.legend(loc="outside upper right", ncols=3)
    return result.uri


def colour_histograms(table: pd.DataFrame, classes: Sequence[str]) -> str:
    """The mean red, green and blue histogram of each class."""
    with drawing(9.6, 3.1) as result:
        panels = result.figure.subplots(1, 3, sharey=True)
        for axes, channel in zip(panels, ("red", "green", "blue"), strict=True):
            means = table.filter(regex=f"^colour__{channel}_").groupby(table["label"]).mean()
            centres = (np.arange(means.shape[1]) + 0.5) * 255 / means.shape[1]
            for name in classes:
                axes.plot(centres, 100 * means.loc[name], color=colour_of(name), label=name)
            axes.set(xlabel=f"{channel.capitalize()} value", xlim=(0, 255))
        panels[0].set(ylabel="Pixels, %", ylim=(0, None))
        panels[0].legend(loc="upper left")
    return result.uri
