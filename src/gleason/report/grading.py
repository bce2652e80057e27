"""The report of a grading."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.core.errors import InputError
from gleason.core.features import group_indices
from gleason.core.grades import LABELS, in_order
from gleason.core.scoring import ScoringRules
from gleason.evaluation.saved_model import evaluation_of_grades
from gleason.evaluation.verdict import MANY_UNFAMILIAR, grading_cautions, unfamiliar_share, unfamiliarity_advice
from gleason.features.extractor import Extractor
from gleason.features.table import FeatureTable
from gleason.model.card import ModelCard
from gleason.model.grader import Grader, Predictions
from gleason.model.grading import gathered
from gleason.model.influence import support, weights
from gleason.report.cases import Card, Draw, cards
from gleason.report.page import write_page
from gleason.report.pictures import draw_rows, recipes_text
from gleason.report.worklist import Worklist
from gleason.report.worklist_table import worklist_table
from gleason.report.writers.evaluation_tables import METRICS, PREDICTIONS
from gleason.report.writers.slide_files import SlideFiles
from gleason.run.outputs import REPORT, write_json, write_table
from gleason.run.ownership import Outputs
from gleason.run.progress import warn

MAX_CARDS, MAX_LESIONS = 36, 200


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
        files = SlideFiles(outputs, folder, cohort, rules, slide_provenance, recipes, ModelCard(grader))
        files.require_room(lambda: extractor.slides_among(extractor.as_cases(cohort, grader.recipe), grader.recipe))
        for part in parts:
            answers.append(part.as_cohort().with_rows(files.add(part)))
            features = features if part.table.is_slide.all() else part.table.rows.set_index("case")
        table = gathered(answers)
        files.write_tables(table.rows[table.is_slide])
        write_table(folder / PREDICTIONS, table.rows)
        worklist, draw = Worklist(table.rows), partial(draw_rows, grader.sources, extractor, table)
        files.write_order(list(filter(None, worklist.rows["page"])))
        content = _content(grader, table, worklist, files.titles, features, draw)
        if metrics := _metrics(grader, table):
            write_json(folder / METRICS, metrics)
        content |= {"metrics": metrics, "model_card": files.card}
        write_page(folder / REPORT, "grading.html", content | {"provenance": provenance, "recipes": recipes})
    return table


def _metrics(grader: Grader, table: FeatureTable) -> dict[str, Any] | None:
    """What `evaluate` would measure, where cases have labels. The grades stand even if that is impossible."""
    if not any(table.usable.rows.get("label", ())):
        return None
    try:
        return evaluation_of_grades(grader, table).metrics
    except InputError as error:
        warn(f"The grades were not compared with the labels: {error}")
        return None


def _content(
    grader: Grader,
    table: FeatureTable,
    worklist: Worklist,
    titles: Mapping[str, str],
    features: pd.DataFrame,
    draw: Draw,
) -> dict[str, Any]:
    predictions = worklist.rows
    graded = predictions[predictions["status"] == "ok"]
    simple = graded[~graded["case"].isin(table.slides.keys())]
    of_lesions = len(grader.sources) == 1 and grader.recipe.modality == "mri"
    shown = simple.head(MAX_LESIONS if of_lesions else MAX_CARDS).reset_index(drop=True)
    anchors = {case: f"#card-{number}" for number, case in enumerate(shown["case"], start=1)}
    share, counts = unfamiliar_share(graded), Counter(graded["predicted"].tolist())
    return {
        "grader": grader,
        "total": len(predictions),
        "counts": {label: counts[label] for label in in_order(counts)},
        "ungraded": len(predictions) - len(graded),
        "labelled": int(graded["label"].isin(LABELS).sum()) if "label" in graded else 0,
        "disagreeing": int((worklist.against_label != "").sum()),
        "familiarity": None if share is None or share > MANY_UNFAMILIAR else unfamiliarity_advice(share),
        "cautions": grading_cautions(grader.training, graded),
        "list": worklist_table(worklist, table.slides.keys(), titles, anchors),
        "cards": _explained(cards(shown, draw), grader, features.loc[shown["case"]]),
        "simple_count": len(simple),
        "source_weights": weights(grader).get("sources"),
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
