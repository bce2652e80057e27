"""Held-out scores of slides. Each fold infers its tiles' labels, fits, and chooses its evidence without them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gleason.core.errors import InputError
from gleason.core.grades import BENIGN, CANCER, GROUPS, SET_SEPARATOR, Task, for_task, in_order
from gleason.core.scoring import ScoringRules
from gleason.evaluation.cross_validation import HeldOut, within_memory
from gleason.evaluation.splits import Split, draw_folds, training_and_held_out
from gleason.model.dataset import Dataset
from gleason.model.grader import train_grader, with_answers
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
from gleason.slides.scores import limits_of, require_benign_class, score_slide, slide_rows
from gleason.slides.tile_table import SLIDE, each_slide, from_slides, grid_of, labelled_tiles


class Trial(NamedTuple):
    split: Split
    seed: int
    rules: ScoringRules
    options: RunOptions


@dataclass(frozen=True)
class _Job:
    dataset: Dataset
    training: np.ndarray | slice  # of the dataset's usable rows
    test: pd.DataFrame
    held: np.ndarray | slice  # of `test`
    split: Split
    seed: int
    rules: ScoringRules
    numbers: dict[str, int]


def hold_out_slides(datasets: Sequence[Dataset], tests: Sequence[pd.DataFrame], trial: Trial) -> list[HeldOut]:
    """Each dataset's scores for the slides in its test table, or else for its own by cross-validation."""
    split, seed, rules, options = trial
    usable = [replace(dataset, table=dataset.usable) for dataset in datasets]
    if empty := [dataset for dataset in datasets if not (dataset.table["status"] == "ok").any()]:
        raise InputError(f"no slide could be used. The first: {empty[0].table['message'].iloc[0]}")
    options = within_memory(options, usable)
    slides = [dataset.table.drop_duplicates("case") for dataset in usable]
    repeats = [] if tests else draw_folds(slides, split, datasets[0].recipe.validation, seed)
    results = []
    for dataset, table in zip(usable, tests or [dataset.table for dataset in datasets], strict=True):
        jobs = [
            _Job(dataset, training, dataset.table, held, split, seed + repeat, rules, {"repeat": repeat, "fold": fold})
            for repeat, folds in enumerate(repeats)
            for fold, training, held in training_and_held_out(dataset.table, split, folds)
            if from_slides(dataset.table)[held].any()
        ]
        if tests:
            jobs = [_Job(dataset, slice(None), table, slice(None), split, seed, rules, {"repeat": 0, "fold": 0})]
        folds = list(run_each(_fit_and_score, jobs, options, "Fitting"))
        results.append(_joined(table, folds, len(repeats) or 1, dataset.task))
    return results


def _fit_and_score(job: _Job) -> tuple[list[dict], str]:
    """The answers for the held-out slides, and which scores the model could not give."""
    try:
        tiles = labelled_tiles(replace(job.dataset, table=job.dataset.table[job.training]), job.split, job.seed)
        grader, _ = train_grader(replace(job.dataset, table=tiles), job.split, job.seed)
        require_benign_class(grader.classes)
    except InputError as error:
        if isinstance(job.training, slice):
            raise
        raise InputError(f"with the patients of one fold held out, {error}") from None
    held = job.test[job.held]
    answers = [
        {SLIDE: tiles[SLIDE].iloc[0]}
        | score_slide(grader, tiles, grid_of(tiles, grader.recipe), job.rules).summary
        | job.numbers
        for tiles in each_slide(held[(held["status"] == "ok") & (held["label"] != "")])
    ]
    return answers, limits_of(grader.classes) if job.dataset.task != "cancer" else ""


def _joined(table: pd.DataFrame, folds: Sequence[tuple[list[dict], str]], repeats: int, task: Task) -> HeldOut:
    slides = slide_rows(table[from_slides(table) & ((table["label"] != "") | (table["status"] != "ok"))])
    answers = pd.DataFrame([answer for answers, _ in folds for answer in answers])
    if answers.empty:
        raise InputError(f"no slide could be scored. The first: {slides['message'].iloc[0] or 'it has no label.'}")
    parts = []
    for repeat in range(repeats):
        found = answers[answers["repeat"] == repeat].set_index(SLIDE).reindex(slides["case"]).set_axis(slides.index)
        found = found.assign(repeat=repeat).astype({"fold": "Int64", "cores": "Int64"})
        parts.append(with_answers(slides, found))
    predictions = _under_task(pd.concat(parts, ignore_index=True), task)
    predictions.attrs = table.attrs | {"slides": True, "parts": []}
    limits = pd.Series([limit for _, limit in folds if limit], dtype=str).value_counts()
    notes = [f"In {count} of {len(folds)} fits, {limit}." for limit, count in limits.items()]
    if tiles := (~from_slides(table)).sum():
        notes.append(f"The figures are of slides alone. The other {tiles:,} images, which are tiles, are not in them.")
    return HeldOut(predictions, pd.DataFrame(), {}, tuple(notes))


def _under_task(predictions: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Where the task is not the grade, its classes stand in the place of scores and groups."""
    if task == "grade" and "p_cancer" not in predictions:
        return predictions
    task = "cancer" if "p_cancer" in predictions else task
    groups = {
        f"p_{name}": f"p_{for_task(name, task)}" for name in (BENIGN, *GROUPS, CANCER) if f"p_{name}" in predictions
    }
    chances = predictions[list(groups)].T.groupby(groups, sort=False).sum(min_count=1).T

    def classes(cell: str) -> str:
        return SET_SEPARATOR.join(in_order(for_task(name, task) for name in cell.split(SET_SEPARATOR) if name))

    texts = {name: predictions[name].map(classes) for name in ("label", "predicted", "plausible")}
    return predictions.drop(columns=list(groups)).assign(label_given=predictions["label"], **texts, **chances)
