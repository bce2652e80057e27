"""Figures, each as a URI that a page can hold."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gleason.evaluation.metrics import BINS, confidence_bins, probabilities_of
from gleason.report.colours import colour_of
from gleason.report.page import data_uri

INK = "#33475b"  # for what is no class
MAX_POINTS = 400
STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "gleason",
    "text.parse_math": False,  # users' names may hold a $
}


@dataclass
class Drawing:
    figure: Figure
    uri: str = ""


@contextmanager
def drawing(width_in: float, height_in: float) -> Iterator[Drawing]:
    """A figure to draw on, whose `uri` is set when the block ends."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        result = Drawing(Figure(figsize=(width_in, height_in), layout="constrained"))
        yield result
        encoded = io.BytesIO()
        result.figure.savefig(encoded, format="svg", metadata={"Date": None, "Creator": None})
    result.uri = data_uri("image/svg+xml", encoded.getvalue())


def roc_curves(graded: pd.DataFrame, areas: Mapping[str, float | None]) -> str:
    with drawing(4.6, 4.2) as result:
        axes = result.figure.subplots()
        axes.plot([0, 1], [0, 1], ":", color="grey", label="chance")
        for name, area in areas.items():
            if area is not None:
                positive = (graded["label"] == name).groupby(-probabilities_of(graded, [name])[:, 0])
                hits, alarms = positive.sum().cumsum(), (positive.size() - positive.sum()).cumsum()
                curve = np.r_[0, alarms / alarms.iloc[-1]], np.r_[0, hits / hits.iloc[-1]]
                axes.plot(*curve, color=colour_of(name), label=f"{name} ({area:.2f})")
        axes.set(xlabel="False-positive rate", ylabel="Sensitivity", aspect="equal")
        axes.legend(loc="lower right")
    return result.uri


def reliability_curve(graded: pd.DataFrame, classes: Sequence[str]) -> str:
    """With two classes, the graver one's probability against its frequency; else confidence against accuracy."""
    probabilities = probabilities_of(graded, classes)
    if len(classes) == 2:
        stated, happened = probabilities[:, 1], graded["label"] == classes[1]
        words = f"Stated probability of {classes[1]}", f"Share that is {classes[1]}"
    else:
        stated, happened = probabilities.max(axis=1), graded["label"] == graded["predicted"]
        words = "Stated confidence", "Share that is right"
    bins = pd.DataFrame({"stated": stated, "happened": happened.to_numpy()}).groupby(confidence_bins(stated))
    means, shares = bins.mean(), bins.size() / len(stated)
    with drawing(4.6, 4.2) as result:
        axes = result.figure.subplots()
        axes.bar((shares.index + 0.5) / BINS, shares, 0.9 / BINS, color="#dde3ea", label="share of cases")
        axes.plot([0, 1], [0, 1], ":", color="grey", label="perfect")
        axes.plot(means["stated"], means["happened"], color=INK, linewidth=1)
        axes.scatter(means["stated"], means["happened"], 10 + 200 * shares, INK, label="model")
        axes.set(xlabel=words[0], ylabel=words[1], aspect="equal", xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        axes.legend(loc="upper left")
    return result.uri


def violins(table: pd.DataFrame, features: Sequence[str], classes: Sequence[str]) -> str:
    """Each feature's distribution by grade, with its quartiles."""
    rows = -(-len(features) // 3)
    with drawing(9.6, 2.6 * rows) as result:
        for panel, feature in enumerate(features):
            axes = result.figure.add_subplot(rows, 3, panel + 1)
            for position, name in enumerate(classes):
                values = table[feature][table["label"] == name].dropna().to_numpy(float)
                if len(np.unique(values)) > 1:
                    axes.violinplot(values, [position], widths=0.8, showextrema=False)
                    axes.collections[-1].set(facecolor=colour_of(name), alpha=0.55)
                if len(values):
                    low, median, high = np.percentile(values, [25, 50, 75])
                    axes.vlines(position, low, high, color="black", linewidth=3)
                    axes.plot(position, median, "o", color="white", markeredgecolor="black", markersize=5)
            axes.set_xticks(range(len(classes)), classes)
            axes.set_title(feature.replace("__original_", ": ").replace("__", ": "), fontsize=8.5)
    return result.uri


def simplices(before: np.ndarray, after: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> str:
    """Three classes' probabilities as points in a triangle, before calibration and after it."""
    corners = np.array([[0, 0], [0.5, np.sqrt(3) / 2], [1, 0]])
    shown = slice(None, None, len(labels) // MAX_POINTS + 1)
    start, end, labels = before[shown] @ corners, after[shown] @ corners, labels[shown]
    with drawing(9.6, 4.4) as result:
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
