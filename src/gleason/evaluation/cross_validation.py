"""Held-out predictions for one or more datasets, on the same folds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from gleason.cohort.targets import require_two_classes
from gleason.core.grades import in_order
from gleason.evaluation.splits import Split, draw_folds, training_and_held_out
from gleason.learn.pipeline import Classifier
from gleason.model.dataset import Dataset
from gleason.model.grader import train_grader, with_answers
from gleason.model.influence import influence, weights
from gleason.run.executor import run_each
from gleason.run.options import RunOptions

# Above this, local folds run one after another, since each worker would hold copies of the whole table.
MAX_PARALLEL_BYTES = 100_000_000


@dataclass(frozen=True)
class Fold:
    """What one fitted model said of its held-out rows, and what it had learnt."""

    predictions: pd.DataFrame
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)  # before calibration, for the usable rows
    learnt: dict[str, dict[str, float]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class HeldOut:
    """A dataset's folds, put together."""

    predictions: pd.DataFrame  # every row of the dataset or test set, once per repeat
    scores: pd.DataFrame  # indexed like `predictions`
    learnt: dict[str, dict[str, float]]  # means over the folds
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Job:
    dataset: Dataset
    training: Any  # a mask or slice of the dataset's rows
    held: pd.DataFrame
    split: Split
    seed: int


def cross_validate(datasets: Sequence[Dataset], split: Split, seed: int, options: RunOptions) -> list[HeldOut]:
    """Out-of-fold predictions of each dataset. The first one's recipe says how many folds and repeats."""
    usable = [replace(dataset, table=dataset.usable) for dataset in datasets]
    for dataset in usable:
        require_two_classes(dataset.table["label"], "the cohort")
    repeats = draw_folds([dataset.table for dataset in usable], split, datasets[0].recipe.validation, seed)

    plan = [
        (position, repeat, fold, training, held)
        for position, dataset in enumerate(usable)
        for repeat, folds in enumerate(repeats)
        for fold, training, held in training_and_held_out(dataset.table, split, folds)
    ]
    jobs = [_Job(usable[i], training, usable[i].table[held], split, seed + r) for i, r, _, training, held in plan]
    collected: list[list[Fold]] = [[] for _ in datasets]
    for (position, repeat, fold, _, _), result in zip(plan, _run(jobs, options), strict=True):
        collected[position].append(_numbered(result, repeat, fold))
    return [_joined(folds, dataset.table, len(repeats)) for folds, dataset in zip(collected, datasets, strict=True)]


def hold_out(
    datasets: Sequence[Dataset], tests: Sequence[pd.DataFrame], split: Split, seed: int, options: RunOptions
) -> list[HeldOut]:
    """Each test table's predictions, by a model trained on the whole of its dataset."""
    for dataset in datasets:
        require_two_classes(dataset.usable["label"], "the cohort")
    jobs = [_Job(dataset, slice(None), test, split, seed) for dataset, test in zip(datasets, tests, strict=True)]
    return [_joined([_numbered(fold, 0, 0)], job.held, 1) for job, fold in zip(jobs, _run(jobs, options), strict=True)]


def within_memory(options: RunOptions, datasets: Iterable[Dataset]) -> RunOptions:
    large = max(8 * dataset.table.size for dataset in datasets) > MAX_PARALLEL_BYTES
    return replace(options, jobs=1) if large and not options.scheduler else options


def _run(jobs: Sequence[_Job], options: RunOptions) -> Iterator[Fold]:
    return run_each(_fit_and_predict, jobs, within_memory(options, (job.dataset for job in jobs)), "Fitting")


def _fit_and_predict(job: _Job) -> Fold:
    training = replace(job.dataset, table=job.dataset.table[job.training])
    held = job.held[job.held["status"] == "ok"]
    seen = in_order(training.usable["label"])
    notes = [
        f"No training patient had {name}, so its held-out cases could not be graded right."
        for name in in_order(held["label"])
        if name not in seen
    ]
    if len(seen) == 1:
        answer = {"predicted": seen[0], "plausible": seen[0], f"p_{seen[0]}": 1.0}
        return Fold(with_answers(held, pd.DataFrame(answer, held.index)), notes=tuple(notes))

    grader, _ = train_grader(training, job.split, job.seed)
    learnt = weights(grader) | influence(grader, held)
    if isinstance(grader.classifier, Classifier) and grader.recipe.selection:
        learnt["selected"] = {grader.features[i]: 1.0 for i in grader.classifier.inputs.selected}
    scores = pd.DataFrame(grader.infer(held).scores, held.index, grader.classes)
    return Fold(grader.predict(held), scores, learnt, (*notes, *grader.classifier.notes))


def _numbered(result: Fold, repeat: int, fold: int) -> Fold:
    numbers = pd.DataFrame({"repeat": repeat, "fold": fold}, result.predictions.index)
    return replace(result, predictions=with_answers(result.predictions, numbers))


def _joined(folds: Sequence[Fold], table: pd.DataFrame, repeats: int) -> HeldOut:
    unusable = table[table["status"] != "ok"]
    blank = pd.DataFrame({"predicted": "", "plausible": "", "fold": pd.NA}, unusable.index)
    parts = [fold.predictions for fold in folds]
    parts += [with_answers(unusable, blank.assign(repeat=repeat)) for repeat in range(repeats) if len(unusable)]
    predictions = pd.concat(parts).rename_axis("_row").reset_index()
    scores = pd.concat([fold.scores.reindex(fold.predictions.index) for fold in folds], ignore_index=True)
    order = predictions.sort_values(["repeat", "_row"]).index

    named = {*table["label"], *(name for fold in folds for name in fold.scores)}
    chances = [f"p_{name}" for name in in_order(named) if f"p_{name}" in predictions or name in set(table["label"])]
    predictions = predictions.reindex(index=order, columns=predictions.columns.union(chances, sort=False))
    ok = predictions["status"] == "ok"
    predictions.loc[ok, chances] = predictions.loc[ok, chances].fillna(0.0)
    last = [
        name for name in ("predicted", "plausible", *chances, "unfamiliarity", "repeat", "fold") if name in predictions
    ]
    predictions = predictions[[*predictions.columns.drop(["_row", *last]), *last]].astype({"fold": "Int64"})
    predictions = predictions.reset_index(drop=True)
    predictions.attrs = table.attrs

    learnt = {}
    for kind in dict.fromkeys(kind for fold in folds for kind, found in fold.learnt.items() if found):
        means = pd.DataFrame([fold.learnt.get(kind, {}) for fold in folds if fold.learnt]).fillna(0).mean()
        learnt[kind] = means.sort_values(ascending=False, kind="stable").to_dict()
    counts = Counter(note for fold in folds for note in dict.fromkeys(fold.notes))
    notes = tuple(note if len(folds) == 1 else f"In {n} of {len(folds)} folds: {note}" for note, n in counts.items())
    return HeldOut(predictions, scores.reindex(order).reset_index(drop=True), learnt, notes)
