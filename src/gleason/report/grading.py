"""The report of a grading."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gleason.core.features import group_indices
from gleason.core.grades import in_order
from gleason.evaluation.results import unfamiliar_share
from gleason.evaluation.verdict import AT_CHANCE, MANY_UNFAMILIAR, unfamiliarity_advice
from gleason.model.grader import Grader
from gleason.model.influence import support, weights
from gleason.report.cases import MAX_LISTED, Card, Draw, cards, class_probabilities, ungraded
from gleason.report.page import write_page

MAX_CARDS = 36


def write_grading_report(
    path: Path,
    grader: Grader,
    predictions: pd.DataFrame,
    features: pd.DataFrame,
    draw: Draw,
    provenance: Mapping[str, str],
    recipes: str,
) -> None:
    """`features` holds the rows of `predictions` that were graded from one row of features, under the same index."""
    graded = predictions[predictions["status"] == "ok"]
    simple = graded[graded.index.isin(features.index)]
    shown = simple.iloc[np.unique(np.linspace(0, len(simple) - 1, min(len(simple), MAX_CARDS)).astype(int))]
    share = unfamiliar_share(graded)
    content = {
        "grader": grader,
        "total": len(predictions),
        "counts": {label: int((graded["predicted"] == label).sum()) for label in in_order(graded["predicted"])},
        "familiarity": None if share is None else unfamiliarity_advice(share),
        "at_chance": AT_CHANCE if grader.training.get("at_chance") else None,
        "unfamiliar": (share or 0) > MANY_UNFAMILIAR,
        "cards": _explained(cards(shown, draw), grader, features.loc[shown.index]),
        "listed": [(row, class_probabilities(row)) for row in simple.head(MAX_LISTED).to_dict("records")],
        "slides": graded.drop(simple.index).to_dict("records"),
        "simple_count": len(simple),
        "source_weights": weights(grader).get("sources"),
        "ungraded": ungraded(predictions),
        "provenance": provenance,
        "recipes": recipes,
    }
    write_page(path, "grading.html", content)


def _explained(shown: list[Card], grader: Grader, features: pd.DataFrame) -> list[Card]:
    groups = group_indices(grader.features)
    if not shown or len(groups) < 2:
        return shown
    moves, explained = support(grader, grader.values(features), groups), []
    for position, card in enumerate(shown):
        answer = grader.classes.index(card.row["predicted"])
        pushes = sorted(((group, move[position, answer]) for group, move in moves.items()), key=lambda p: -abs(p[1]))
        total = sum(abs(push) for _, push in pushes) or 1.0
        explained.append(replace(card, reasons={group: push / total for group, push in pushes}))
    return explained
