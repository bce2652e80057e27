"""The report of a grading."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.core.features import group_indices
from gleason.core.grades import in_order
from gleason.core.scoring import ScoringRules
from gleason.evaluation.verdict import (
    MANY_UNFAMILIAR,
    grading_cautions,
    unfamiliar_share,
    unfamiliarity_advice,
)
from gleason.features.extractor import Extractor
from gleason.features.table import FeatureTable
from gleason.model.grader import Grader, Predictions
from gleason.model.grading import gathered
from gleason.model.influence import support, weights
from gleason.report.cases import MAX_LISTED, Card, Draw, cards, class_probabilities, ungraded
from gleason.report.page import write_page
from gleason.report.pictures import draw_rows, recipes_text
from gleason.report.writers.evaluation_tables import PREDICTIONS
from gleason.report.writers.slide_files import SlideFiles
from gleason.run.outputs import REPORT, write_table
from gleason.run.ownership import Outputs

MAX_CARDS = 36


def write_grades(
    outputs: Outputs,
    parts: Iterable[Predictions],
    grader: Grader,
    cohort: Cohort,
    extractor: Extractor,
    rules: ScoringRules,
    provenance: Mapping[str, str],
    slide_provenance: Mapping[str, str],
) -> FeatureTable:
    """Write all outputs of a grading, each slide's as soon as it is scored. Returns the answers."""
    recipes = recipes_text(grader.sources)
    answers, features = [], pd.DataFrame()
    with outputs as folder:
        files = SlideFiles(outputs, folder, cohort, rules, slide_provenance, recipes)
        files.require_room(lambda: extractor.slides_among(extractor.as_cases(cohort), grader.recipe))
        for part in parts:
            answers.append(part.as_cohort().with_rows(files.add(part)))
            features = features if part.table.is_slide.all() else part.table.rows.set_index("case")
        table = gathered(answers)
        files.write_tables(table.rows[table.is_slide])
        write_table(folder / PREDICTIONS, table.rows)
        content = _content(grader, table, features, partial(draw_rows, grader.sources, extractor, table))
        write_page(folder / REPORT, "grading.html", content | {"provenance": provenance, "recipes": recipes})
    return table


def _content(grader: Grader, table: FeatureTable, features: pd.DataFrame, draw: Draw) -> dict[str, Any]:
    predictions = table.rows.reset_index(drop=True)
    graded = predictions[predictions["status"] == "ok"]
    simple = graded[~graded["case"].isin(table.slides.keys())]
    shown = simple.iloc[np.unique(np.linspace(0, len(simple) - 1, min(len(simple), MAX_CARDS)).astype(int))]
    share = unfamiliar_share(graded)
    return {
        "grader": grader,
        "total": len(predictions),
        "counts": {label: int((graded["predicted"] == label).sum()) for label in in_order(graded["predicted"])},
        "familiarity": None if share is None or share > MANY_UNFAMILIAR else unfamiliarity_advice(share),
        "cautions": grading_cautions(grader.training, graded),
        "cards": _explained(cards(shown, draw), grader, features.loc[shown["case"]]),
        "listed": [(row, class_probabilities(row)) for row in simple.head(MAX_LISTED).to_dict("records")],
        "slides": graded.drop(simple.index).to_dict("records"),
        "simple_count": len(simple),
        "source_weights": weights(grader).get("sources"),
        "ungraded": ungraded(predictions),
    }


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
