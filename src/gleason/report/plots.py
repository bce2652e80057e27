"""The plots of an evaluation, each drawn on axes that it is given."""

import textwrap
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gleason.core.errors import InputError
from gleason.evaluation.detection import title_of, truth_and_risk
from gleason.evaluation.intervals import ENDS, Estimate
from gleason.evaluation.metrics import BINS, probabilities_of
from gleason.evaluation.results import Evaluation
from gleason.evaluation.verdict import with_interval
from gleason.report.colours import colour_of

INK = "#33475b"  # for what is no class
# Lines differ in dash too, for a journal that prints in grey.
LINES = list(zip((INK, "#d55e00", "#0072b2", "#cc79a7", "#e69f00", "#56b4e9"), cycle(["-", "--", "-."]), strict=False))
GUIDE: dict[str, Any] = {"color": "grey", "linestyle": ":", "linewidth": 0.8}
LEGEND: dict[str, Any] = {"fontsize": "small", "frameon": False}
ABOVE: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 0.99), "borderaxespad": 0, **LEGEND}
BELOW: dict[str, Any] = {"loc": "upper right", "bbox_to_anchor": (1, -0.16), "borderaxespad": 0, **LEGEND}
SQUARE: dict[str, Any] = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02), "aspect": "equal"}
CASES_PER_BIN = 20
MAX_CORNERS = 2000  # of an ROC curve: more cannot be seen, and make the file large
_short = partial(with_interval, form="{:.2f} ({:.2f}-{:.2f})")


def roc(axes: Axes, evaluation: Evaluation) -> None:
    """Compared recipes share the plot, on the first question. A lone recipe has a curve for each question."""
    if not evaluation.metrics["detection"]:
        return roc_by_class(axes, evaluation)
    for label, each, found, line in _curves(evaluation):
        curve = _roc_curve(*truth_and_risk(each.graded, found["classes"]))
        axes.plot(*curve, label=f"{label}: {_short(found['roc_area'])}", **line)
        if found["roc_area"]["value"] is not None:
            axes.plot(1 - found["specificity"]["value"], found["sensitivity"]["value"], "o", ms=4, color=line["color"])
    return _finish_roc(axes, f"AUC{_subject(evaluation)}" if evaluation.others else "AUC (95% interval)", evaluation)


def roc_by_class(axes: Axes, evaluation: Evaluation) -> None:
    for name, found in evaluation.metrics["per_class"].items():
        if found["roc_area"]["value"] is not None:
            curve = _roc_curve(*truth_and_risk(evaluation.graded, [name]))
            axes.plot(*curve, color=colour_of(name), label=f"{name}: {_short(found['roc_area'])}")
    _finish_roc(axes, "AUC (95% interval)", evaluation)


def _roc_curve(truth: np.ndarray, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if truth.all() or not truth.any():
        return np.empty(0), np.empty(0)
    rank = np.unique(-risk, return_inverse=True)[1]
    alarms, hits = (np.r_[0, np.bincount(rank, side).cumsum() / side.sum()] for side in (~truth, truth))
    kept = np.linspace(0, len(hits) - 1, min(len(hits), MAX_CORNERS)).round().astype(int)
    return alarms[kept], hits[kept]


def _finish_roc(axes: Axes, title: str, evaluation: Evaluation) -> None:
    """The names of compared recipes are too many and too long to lie over the curves."""
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(xlabel="1 - specificity", ylabel="Sensitivity", **SQUARE)
    place: dict[str, Any] = BELOW if evaluation.others else {"loc": "lower right", **LEGEND}
    axes.legend(handles=axes.get_legend_handles_labels()[0], title=title, title_fontsize="small", **place)


def calibration(axes: Axes, evaluation: Evaluation) -> None:
    """Each question's observed against its predicted risk, in groups of equal size."""
    if not evaluation.metrics["detection"]:
        return reliability(axes, evaluation.graded, evaluation.metrics["classes"])
    for (name, found), (ink, dash) in zip(evaluation.metrics["detection"].items(), LINES, strict=False):
        slope, intercept = (_number(found[f"calibration_{key}"]["value"]) for key in ("slope", "intercept"))
        points = _binned(*truth_and_risk(evaluation.graded, found["classes"]), evaluation.metrics["cases"])
        label = f"{title_of(name)}: slope {slope}, intercept {intercept}"
        axes.plot(*points, marker="o", ms=3.5, color=ink, linestyle=dash, label=label)
    return _finish_calibration(axes, "Predicted probability", "Observed proportion")


def reliability(axes: Axes, graded: pd.DataFrame, classes: Sequence[str]) -> None:
    """With two classes, the graver one's probability against its frequency; else confidence against accuracy."""
    probabilities = probabilities_of(graded, classes)
    if len(classes) == 2:
        stated, happened = probabilities[:, 1], graded["label"] == classes[1]
        words = f"Predicted probability of {classes[1]}", f"Proportion that is {classes[1]}"
    else:
        stated, happened = probabilities.max(axis=1), graded["label"] == np.array(classes)[probabilities.argmax(axis=1)]
        words = "Probability of the likeliest class", "Proportion that is of that class"
    points = _binned(happened.to_numpy(), stated, graded["case"].nunique())
    axes.plot(*points, marker="o", ms=3.5, color=INK, label="model")
    _finish_calibration(axes, *words)


def _binned(happened: np.ndarray, stated: np.ndarray, cases: int) -> tuple[np.ndarray, np.ndarray]:
    edges = np.quantile(stated, np.linspace(0, 1, np.clip(cases // CASES_PER_BIN, 3, BINS) + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, stated), return_inverse=True)[1]
    return np.bincount(bins, stated) / np.bincount(bins), np.bincount(bins, happened) / np.bincount(bins)


def _finish_calibration(axes: Axes, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(xlabel=across, ylabel=up, **SQUARE)
    axes.legend(**ABOVE)


def decision_curve(axes: Axes, evaluation: Evaluation) -> None:
    _part(evaluation, "detection", "classes of which some are benign or insignificant and some are not")
    top = 0.05
    for at, (label, each, found, line) in enumerate(_curves(evaluation)):
        curve = found["decision_curve"]
        axes.plot(curve["threshold"], curve["net_benefit"], label=label, **line)
        if each is evaluation:
            axes.fill_between(curve["threshold"], curve["low"], curve["high"], color=line["color"], alpha=0.12, lw=0)
            faint = {"color": line["color"], "alpha": 0.5, "linewidth": 0.7}
            axes.plot(curve["threshold"], curve["treat_all"], label=None if at else "act on all", **faint)
            top = max(top, *curve["high"])
    axes.plot([0, 1], [0, 0], label="act on none", **GUIDE)
    axes.set(xlabel=f"Threshold probability{_subject(evaluation, 'of')}", ylabel="Net benefit")
    axes.set(xlim=(0, 1), ylim=(-0.1 * top, 1.15 * top))
    axes.locator_params("y", steps=[1, 2, 5, 10])  # a third decimal would not fit the margin
    axes.legend(loc="upper right", **LEGEND)


def _curves(evaluation: Evaluation) -> list[tuple[str, Evaluation, dict[str, Any], dict[str, Any]]]:
    """Each line's label, its evaluation, its question's metrics and its style."""
    detection = evaluation.metrics["detection"]
    curves = [(title_of(name), evaluation, found) for name, found in detection.items()]
    if evaluation.others:
        first, everyone = next(iter(detection)), (evaluation, *evaluation.others)
        differ = len({e.metrics["cases"] for e in everyone}) > 1
        curves = [
            (e.name + f" (n = {e.metrics['cases']:,})" * differ, e, e.metrics["detection"][first])
            for e in everyone
            if first in e.metrics["detection"]
        ]
    return [(*curve, {"color": ink, "linestyle": dash}) for curve, (ink, dash) in zip(curves, cycle(LINES))]


def _subject(evaluation: Evaluation, link: str = "for") -> str:
    return f" {link} {title_of(next(iter(evaluation.metrics['detection'])))}" if evaluation.others else ""


def confusion(axes: Axes, evaluation: Evaluation) -> None:
    classes, counts = evaluation.metrics["classes"], np.array(evaluation.metrics["confusion"])
    shares, edges = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), np.arange(len(classes) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    size = "medium" if len(classes) < 7 else "xx-small"
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, f"{count:,}", ha="center", va="center", color=ink, fontsize=size)
    axes.set_xticks(range(len(classes)), classes, fontsize=size)
    axes.set_yticks(range(len(classes)), classes, fontsize=size, rotation=90, va="center")
    axes.set(xlabel="Graded as", ylabel="Labelled", aspect="equal", ylim=edges[[-1, 0]], frame_on=False)
    axes.tick_params(length=0)


def learning_curve(axes: Axes, evaluation: Evaluation) -> None:
    points = _part(evaluation, "learning_curve", "learning_curve=True")["points"]
    patients = [point["training_patients"] for point in points]
    for (key, label), (ink, dash) in zip(
        {"roc_area": "AUC", "balanced_accuracy": "balanced accuracy"}.items(), LINES, strict=False
    ):
        value, low, high = _ends([point[key] for point in points])
        axes.plot(patients, value, marker="o", ms=3.5, color=ink, linestyle=dash, label=label)
        axes.fill_between(patients, low, high, color=ink, alpha=0.12, lw=0)
    axes.set(xlabel="Training patients", ylabel="On held-out cases", xlim=(0, None))
    axes.set_ylim(np.floor(10 * axes.get_ylim()[0]) / 10, np.ceil(10 * axes.get_ylim()[1]) / 10)
    axes.locator_params("y", steps=[1, 2, 5, 10])
    axes.legend(**ABOVE)


def permutations(axes: Axes, evaluation: Evaluation) -> None:
    test = _part(evaluation, "permutations", "permutations=100 or so")["roc_area"]
    axes.stairs(*np.histogram(test["shuffled"], 100, (0, 1)), fill=True, color="#b6c0cc", label="shuffled labels")
    if test["p_value"] is not None:
        axes.axvline(test["value"], color=LINES[1][0], label=f"true labels (p = {test['p_value']:.2g})")
    axes.set(xlabel="AUC", ylabel="Permutations", xlim=(min([0.3, *test["shuffled"]]) - 0.01, 1.01))
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.legend(**ABOVE)


def subgroup_rows(evaluation: Evaluation) -> dict[str, Estimate]:
    """The AUC of all cases and of each subgroup: for the first question if there is one, and else over the classes."""
    metrics = evaluation.metrics
    groups = {"All": metrics} | {
        f"{column}: {name}": found
        for column in _part(evaluation, "subgroups", "by='COLUMN'")
        for name, found in metrics[f"by_{column}"].items()
    }
    return {
        f"{name} ({of['cases']:,})": next(iter(of["detection"].values()), of)["roc_area"] for name, of in groups.items()
    }


def subgroups(axes: Axes, evaluation: Evaluation) -> None:
    _forest(axes, subgroup_rows(evaluation))
    question = next(iter(evaluation.metrics["detection"]), "")
    axes.axvline(0.5, **GUIDE)
    axes.set_xlabel(f"AUC for {title_of(question)}" if question else "AUC")


def reader_rows(evaluation: Evaluation) -> dict[str, Estimate]:
    found = _part(evaluation, "readers", "readers='A,B,C'")
    rows = {f"{pair['first']} and {pair['second']}": pair["quadratic_kappa"] for pair in found["pairs"]}
    return rows | {"Mean among readers": found["among_readers"], "Mean of the model": found["model_with_readers"]}


def readers(axes: Axes, evaluation: Evaluation) -> None:
    _forest(axes, reader_rows(evaluation))
    axes.set_xlabel("Quadratic kappa")


def _forest(axes: Axes, rows: dict[str, Estimate]) -> None:
    (value, low, high), places = _ends(list(rows.values())), np.arange(len(rows))
    axes.hlines(places, low, high, color=INK, linewidth=1)
    axes.plot(value, places, "s", ms=3.5, color=INK)
    for place in places[np.isnan(value)]:
        axes.text(0.5, place, "undefined", transform=axes.get_yaxis_transform(), ha="center", va="center", color="grey")
    axes.set_yticks(places, list(map(wrapped, rows)))
    axes.set_ylim(len(rows) - 0.5, -0.5)


def wrapped(label: str) -> str:
    """A long name loses its middle, since those of one column may begin or end alike."""
    return textwrap.fill(label if len(label) <= 72 else f"{label[:36]}...{label[-33:]}", 28)


def _part(evaluation: Evaluation, key: str, needs: str) -> Any:
    if not evaluation.metrics.get(key):
        raise InputError(f"this evaluation has nothing to plot here. Evaluate with {needs}.")
    return evaluation.metrics[key]


def _ends(estimates: list[Estimate]) -> np.ndarray:
    return np.array([[each[end] for each in estimates] for end in ENDS], float)


def _number(value: float | None) -> str:
    return "undefined" if value is None else f"{round(value, 2) + 0:.2f}"
