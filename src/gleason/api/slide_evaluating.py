"""What `evaluate` does where the cohort or the test set holds slides."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from gleason.api.slide_preparing import annotation_notes, as_tiles
from gleason.cohort.targets import with_classes
from gleason.core.grades import LABELS, Task
from gleason.evaluation.cross_validation import hold_out
from gleason.evaluation.metrics import measure, resampling_units
from gleason.evaluation.results import Evaluation, summarise
from gleason.evaluation.slide_evaluation import Trial, hold_out_slides
from gleason.evaluation.verdict import with_interval
from gleason.model.dataset import Dataset
from gleason.slides.tile_table import TILE_COLUMNS, from_slides


def evaluate_slides(datasets: Sequence[Dataset], tests: Sequence[pd.DataFrame], trial: Trial) -> list[Evaluation]:
    split, seed, _, options = trial
    of_slides = not tests or all(from_slides(test).any() for test in tests)
    if of_slides:
        held = hold_out_slides(datasets, tests, trial)
    else:  # learnt from slides, and tested on tiles
        tiles = [replace(each, table=_of_task(as_tiles(each, split, seed).table, each.task)) for each in datasets]
        held = hold_out(tiles, [_of_task(test, datasets[0].task) for test in tests], split, seed, options)
    evaluations = [
        summarise(
            dataset.name, each, "test" if tests else split, (*dataset.notes, *annotation_notes(dataset.table)), seed
        )
        for dataset, each in zip(datasets, held, strict=True)
    ]
    return [_with_patients(each, seed) for each in evaluations] if of_slides else evaluations


def _of_task(tiles: pd.DataFrame, task: Task) -> pd.DataFrame:
    return with_classes(tiles.drop(columns=TILE_COLUMNS), task, [], as_groups=False)[0]


def _with_patients(evaluation: Evaluation, seed: int) -> Evaluation:
    """Adds `by_patient` to the metrics: a patient has their highest label, and their highest slide's answer."""
    graded, metrics = evaluation.graded, evaluation.metrics
    keys = [resampling_units(graded), graded["repeat"]]
    ranks: pd.DataFrame = graded[["label", "predicted"]].map(LABELS.index)
    highest = ranks.groupby(keys).idxmax()
    patients = graded.loc[highest["predicted"]].assign(label=graded["label"][highest["label"]].to_numpy())
    by_patient = measure(patients.assign(case=resampling_units(patients)), metrics["classes"], seed)
    verdict = metrics["verdict"]
    if "GG1" in metrics["classes"]:
        verdict += (
            f" Quadratic kappa over benign and the five grade groups is {with_interval(metrics['quadratic_kappa'])} "
            f"for slides, and {with_interval(by_patient['quadratic_kappa'])} for patients."
        )
    return replace(evaluation, metrics=metrics | {"verdict": verdict, "by_patient": by_patient})
