"""The report of an evaluation."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from gleason.cohort.patients import resampling_units
from gleason.core.grades import BENIGN, INSIGNIFICANT
from gleason.evaluation.metrics import probabilities_of
from gleason.evaluation.results import Evaluation
from gleason.report import figures
from gleason.report.cases import Draw, cards, ungraded
from gleason.report.page import write_page

SHOWN_ERRORS = 12
VIOLINS = 6


def write_evaluation_report(
    path: Path,
    evaluation: Evaluation,
    features: pd.DataFrame,
    draw: Draw,
    provenance: Mapping[str, str],
    recipes: str,
    remark: str,
) -> None:
    """`features` is the table that was learnt from, and `recipes` the text of the recipes."""
    metrics, graded = evaluation.metrics, evaluation.graded
    classes = metrics["classes"]
    leading = list(metrics["learnt"].get("features", {}))[:VIOLINS]
    content = {
        "metrics": metrics,
        "roc": figures.roc_curves(graded, {name: metrics["per_class"][name]["roc_area"]["value"] for name in classes}),
        "reliability": figures.reliability_curve(graded, classes),
        "violins": figures.violins(features, leading, classes) if leading else None,
        "simplices": calibration_simplices(evaluation),
        "errors": cards(gravest_errors(graded, classes), draw),
        "ungraded": ungraded(evaluation.predictions),
        "provenance": provenance,
        "recipes": recipes,
        "remark": remark,
    }
    write_page(path, "evaluation.html", content)


def calibration_simplices(evaluation: Evaluation) -> str | None:
    """Drawn where there are three classes and the learner's own scores are shares, as a forest's votes are."""
    classes, graded = evaluation.metrics["classes"], evaluation.graded.drop_duplicates("case")
    before = evaluation.scores.reindex(index=graded.index, columns=classes).fillna(0).to_numpy(float)
    if len(classes) != 3 or (before < 0).any() or not np.allclose(before.sum(axis=1), 1):
        return None
    return figures.simplices(before, probabilities_of(graded, classes), graded["label"].to_numpy(), classes)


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
