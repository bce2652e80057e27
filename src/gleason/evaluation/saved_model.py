"""Judging a saved model as it is."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from gleason.cohort.targets import wants_groups, with_classes
from gleason.core.grades import CANCER, INSIGNIFICANT, LABELS, SIGNIFICANT, Task
from gleason.core.scoring import ScoringRules
from gleason.evaluation.cross_validation import Fold, HeldOut, judged, predict_held_out, put_together
from gleason.evaluation.results import Evaluation, summarise
from gleason.features.table import FeatureTable
from gleason.model.dataset import Dataset
from gleason.model.grader import Grader, with_answers

UNCHECKED = (
    "A model file holds no ids, so nothing checked that these patients are new to it. "
    "If it learnt from any of them, the figures are too high."
)


def held_out_by(grader: Grader, test: Dataset, rules: ScoringRules) -> HeldOut:
    """The grader's answers for a test set, whose labels are as they were given."""
    table, task, as_groups = _on_one_scale(grader, test.table, test.task)
    return _as_one_fold(predict_held_out(grader, judged(table).usable, rules), table, task, as_groups)


def evaluation_of_grades(grader: Grader, answers: FeatureTable) -> Evaluation:
    """The same figures, from what `grade` gave for labelled cases."""
    labelled = answers.with_rows(answers.rows[answers.rows["label"].isin(LABELS)])
    table, task, as_groups = _on_one_scale(grader, labelled, "grade")
    fold = Fold(judged(table).usable.rows.dropna(axis=1, how="all"))  # slides lack the columns of tiles
    name = Dataset(table, grader.sources).name
    return summarise(name, _as_one_fold(fold, table, task, as_groups), "labelled", (), seed=0)


def _on_one_scale(grader: Grader, table: FeatureTable, asked: Task) -> tuple[FeatureTable, Task, bool]:
    """Labels and answers are compared on the coarser scale of the two."""
    labels: Sequence[str] = table.rows[table.given_label].unique().tolist()
    task: Task = grader.task if asked == "grade" else asked
    if task == "grade" and CANCER in (*labels, *grader.classes):
        task = "cancer"
    elif task == "grade" and {SIGNIFICANT, INSIGNIFICANT} & {*labels, *grader.classes}:
        task = "significant"
    as_groups = not table.slides and wants_groups([*labels, *grader.classes])
    given = table.with_rows(table.rows.assign(label=table.rows[table.given_label]))
    return table.with_rows(with_classes(given, task, [], as_groups, bool(table.slides))[0].rows), task, as_groups


def _as_one_fold(fold: Fold, table: FeatureTable, task: Task, as_groups: bool) -> HeldOut:
    numbers = pd.DataFrame({"repeat": 0, "fold": 0}, fold.predictions.index)
    fold = replace(fold, predictions=with_answers(fold.predictions, numbers), notes=(*fold.notes, UNCHECKED))
    return put_together([fold], table, task, as_groups)
