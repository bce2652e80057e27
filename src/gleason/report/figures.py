"""Figures at a journal's size, each as a URI that a page can hold, and if wanted as files."""

import io
import textwrap
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from gleason.report import plots
from gleason.report.colours import colour_of
from gleason.report.page import data_uri
from gleason.report.pdf_font import lighten_fonts
from gleason.run.progress import warn

COLUMN_IN, PAGE_IN = 3.5, 7.2  # 89 and 183 mm
MAX_POINTS = 400
STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.unicode_minus": False,  # for a sign beyond Latin-1, a PDF embeds its font a second time, slowly
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "gleason",
    "text.parse_math": False,  # users' names may hold a $
}


@dataclass
class Drawing:
    figure: Figure
    uri: str = ""


@contextmanager
def drawing(
    width_in: float, height_in: float, save_as: Path | None = None, margins_in: Sequence[float] | None = None
) -> Iterator[Drawing]:
    """A figure to draw on, whose `uri` is set when the block ends. `save_as` gets the suffixes .svg and .pdf.

    Margins (left, bottom, right, top) that are given spare the drawing that would measure them.
    """
    style = STYLE | {"font.size": 8 if width_in <= PAGE_IN else 10}
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # a notebook's dark style is not for a journal
        matplotlib.rcParams.update(style)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser finds a font that has it
        result = Drawing(figure := Figure(figsize=(width_in, height_in), layout=None if margins_in else "constrained"))
        if margins_in:
            left, bottom, right, top = np.array(margins_in) / [width_in, height_in, width_in, height_in]
            figure.subplots_adjust(left, bottom, 1 - right, 1 - top, wspace=0.3, hspace=0.45)
        yield result
        encoded = io.BytesIO()
        figure.savefig(encoded, format="svg", metadata={"Date": None, "Creator": None})
        if save_as:
            save_as.parent.mkdir(exist_ok=True)
            save_as.with_suffix(".svg").write_bytes(encoded.getvalue())
            figure.set_layout_engine(None)
            if lacking := lighten_fonts(figure):
                warn(f"{save_as.name}.pdf shows boxes for letters such as '{lacking[:5]}'. Use {save_as.name}.svg.")
            figure.savefig(save_as.with_suffix(".pdf"), metadata={"CreationDate": None})
    result.uri = data_uri("image/svg+xml", encoded.getvalue())


def in_one_column(
    plot: Callable[[Axes], None], save_as: Path | None = None, rows: Collection[str] = (), lines_below: int = 0
) -> str:
    """A square plot, with room for so many lines of legend below it; or one with these labels on its `rows`."""
    lines, below_in = max((plots.wrapped(label).count("\n") + 1 for label in rows), default=0), 0.15 * lines_below
    height_in = 0.6 + (0.07 + 0.13 * lines) * len(rows) if rows else COLUMN_IN + 0.1 + below_in
    with drawing(COLUMN_IN, height_in, save_as, None if rows else (0.55, 0.42 + below_in, 0.12, 0.35)) as result:
        plot(result.figure.subplots())
    return result.uri


def reliability_curve(graded: pd.DataFrame, classes: Sequence[str]) -> str:
    return in_one_column(lambda axes: plots.reliability(axes, graded, classes))


def violins(table: pd.DataFrame, features: Sequence[str], classes: Sequence[str], save_as: Path | None = None) -> str:
    """Each feature's distribution by grade, with its quartiles."""
    rows = -(-len(features) // 3)
    with drawing(PAGE_IN, 1.9 * rows, save_as, (0.5, 0.3, 0.1, 0.4)) as result:
        for panel, feature in enumerate(features):
            violin(result.figure.add_subplot(rows, 3, panel + 1), table, feature, classes)
    return result.uri


def violin(axes: Axes, table: pd.DataFrame, feature: str, classes: Sequence[str]) -> None:
    shapes, quartiles = {}, np.full((len(classes), 3), np.nan)
    for position, name in enumerate(classes):
        values = table[feature][table["label"] == name].dropna().to_numpy(float)
        if len(values):
            quartiles[position] = np.percentile(values, [25, 50, 75])
        if len(values) and values.std() > 0:  # a Gaussian kernel of Scott's width
            levels, some = np.linspace(values.min(), values.max(), 60), values[:: len(values) // 5000 + 1]
            density = np.exp(-0.5 * ((levels[:, None] - some) / (values.std() * len(some) ** -0.2)) ** 2).sum(axis=1)
            half = 0.4 * density / density.max()
            shapes[name] = np.c_[position + np.r_[half, -half[::-1]], np.r_[levels, levels[::-1]]]
    axes.add_collection(PolyCollection(list(shapes.values()), facecolors=[*map(colour_of, shapes)], alpha=0.55))
    axes.vlines(range(len(classes)), quartiles[:, 0], quartiles[:, 2], color="black", linewidth=2.5)
    axes.plot(quartiles[:, 1], "o", color="white", markeredgecolor="black", markersize=4)
    axes.set_xticks(range(len(classes)), classes, fontsize="medium" if len(classes) < 6 else "x-small")
    axes.locator_params("y", nbins=3)
    title = feature.removeprefix("table__").replace("__original_", ": ").replace("__", ": ")
    axes.set_title(textwrap.fill(title, 36, max_lines=2), fontsize="small", y=1)


def simplices(
    before: np.ndarray, after: np.ndarray, labels: np.ndarray, classes: Sequence[str], save_as: Path | None = None
) -> str:
    """Three classes' probabilities as points in a triangle, before calibration and after it."""
    corners = np.array([[0, 0], [0.5, np.sqrt(3) / 2], [1, 0]])
    shown = slice(None, None, len(labels) // MAX_POINTS + 1)
    start, end, labels = before[shown] @ corners, after[shown] @ corners, labels[shown]
    with drawing(PAGE_IN, 3.3, save_as, (0.1, 0.05, 0.1, 0.25)) as result:
        left, right = result.figure.subplots(1, 2)
        for axes, points, title in ((left, start, "Before calibration"), (right, end, "After calibration")):
            axes.fill(*corners.T, fill=False, color="grey")
            for position, name in enumerate(classes):
                own = labels == name
                axes.scatter(*points[own].T, 18, colour_of(name), marker="os^"[position], label=f"truly {name}")
                axes.text(*corners[position] + [0, 0.04 if position == 1 else -0.05], name, ha="center", va="center")
                if axes is right:
                    for tail, head in zip(start[own], end[own], strict=True):
                        axes.plot(*np.c_[tail, head], color=colour_of(name), alpha=0.25, linewidth=0.7)
            axes.set(title=title, aspect="equal", ylim=(-0.1, 0.96))
            axes.set_axis_off()
        left.legend(loc="upper left")
    return result.uri
