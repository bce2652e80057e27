"""The report of an evaluation."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from gleason.cohort.patients import resampling_units
from gleason.core.grades import BENIGN, INSIGNIFICANT
from gleason.evaluation.detection import title_of
from gleason.evaluation.metrics import probabilities_of
from gleason.evaluation.results import Evaluation
from gleason.model.card import ModelCard
from gleason.model.dataset import Dataset
from gleason.report import figures, plots
from gleason.report.cases import Draw, cards, ungraded
from gleason.report.checklists import GUIDELINES, checklists_of
from gleason.report.methods import methods_of
from gleason.report.page import write_page
from gleason.report.tables import tables_of
from gleason.report.writers.evaluation_tables import FIGURES, METHODS, TABLES
from gleason.run.outputs import REPORT, write_table, write_text

SHOWN_ERRORS = 12
VIOLINS = 6


def write_evaluation_report(
    folder: Path,
    evaluation: Evaluation,
    dataset: Dataset,
    draw: Draw,
    provenance: Mapping[str, str],
    recipes: str,
    remark: str,
    card: ModelCard | None,
) -> None:
    """The page, and all that a paper takes from it. `dataset` was learnt from, unless `card` is a saved model's."""
    metrics, methods = evaluation.metrics, methods_of(evaluation, dataset)
    tables, checklists = tables_of(evaluation), checklists_of(evaluation, dataset)
    for name, table in (tables | checklists).items():
        write_table(folder / TABLES / f"{name}.csv", table)
    write_text(folder / METHODS, f"{methods}\n")
    content = {
        "metrics": metrics,
        "figures": _figures(folder / FIGURES, evaluation, dataset.usable),
        "methods": methods,
        "checklists": {GUIDELINES[name]: table.to_dict("records") for name, table in checklists.items()},
        "title_of": title_of,
        "errors": cards(gravest_errors(evaluation.graded, metrics["classes"]), draw),
        "ungraded": ungraded(evaluation.held_out.predictions.rows),
        "provenance": provenance,
        "recipes": recipes,
        "remark": remark,
        "model_card": card,
    }
    write_page(folder / REPORT, "evaluation.html", content)


def _figures(folder: Path, evaluation: Evaluation, features: pd.DataFrame) -> dict[str, str | None]:
    """Each is drawn once, for the page and for its files."""
    metrics = evaluation.metrics
    found: dict[str, str | None] = {}

    def add(name: str, rows: Collection[str] = (), lines_below: int = 0) -> None:
        plot = partial(getattr(plots, name), evaluation=evaluation)
        found[name] = figures.in_one_column(plot, folder / name, rows, lines_below)

    named = 1 + len(evaluation.others) if metrics["detection"] else len(metrics["classes"])
    add("roc", lines_below=1 + named if evaluation.others else 0)
    add("calibration")
    if len(metrics["classes"]) > 2:
        add("confusion")  # for the paper: the page has it as a table
    for name, key in {
        "decision_curve": "detection",
        "permutations": "permutations",
        "learning_curve": "learning_curve",
    }.items():
        if metrics.get(key):
            add(name)
    if metrics["subgroups"]:
        add("subgroups", plots.subgroup_rows(evaluation))
    if "readers" in metrics:
        add("readers", plots.reader_rows(evaluation))
    if leading := list(metrics["learnt"].get("features", {}))[:VIOLINS]:
        found["features"] = figures.violins(features, leading, metrics["classes"], folder / "features")
    return found | {"simplices": calibration_simplices(evaluation, folder / "simplices")}


def calibration_simplices(evaluation: Evaluation, save_as: Path | None = None) -> str | None:
    """Drawn where there are three classes and the learner's own scores are shares, as a forest's votes are."""
    classes, graded = evaluation.metrics["classes"], evaluation.graded.drop_duplicates("case")
    before = evaluation.held_out.scores.reindex(index=graded.index, columns=classes).fillna(0).to_numpy(float)
    if len(classes) != 3 or (before < 0).any() or not np.allclose(before.sum(axis=1), 1):
        return None
    return figures.simplices(before, probabilities_of(graded, classes), graded["label"].to_numpy(), classes, save_as)


def gravest_errors(graded: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    """One wrong answer for each patient: cancer that was cleared, then undergrading, then overgrading.

    Within each kind, the furthest from its label comes first, and among those the surest.
    """
    wrong = graded[(graded["label"] != graded["predicted"]) & graded["predicted"].isin(classes)]
    label, answer = (wrong[column].map(classes.index).to_numpy(int) for column in ("label", "predicted"))
    cleared = wrong["predicted"].isin((BENIGN, INSIGNIFICANT)).to_numpy() & (answer < label)
    sureness = probabilities_of(wrong, classes).max(axis=1)
    wrong = wrong.iloc[np.lexsort((-sureness, -abs(label - answer), answer > label, ~cleared))]
    return wrong[~resampling_units(wrong).duplicated()].head(SHOWN_ERRORS)
