"""Held-out predictions for one or more datasets, on the same folds. Tiles, lesions and slides all come this way."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.patients import Split, resampling_units
from gleason.cohort.spelling import RENAMED_PREFIX
from gleason.cohort.targets import require_two_classes
from gleason.core.errors import InputError
from gleason.core.grades import CANCER, LABELS, SET_SEPARATOR, Task, for_task, grade_group, in_order
from gleason.core.scoring import ScoringRules
from gleason.evaluation.splits import draw_folds, thinned, training_and_held_out
from gleason.features.table import FeatureTable
from gleason.learn.pipeline import Classifier
from gleason.model.dataset import Dataset
from gleason.model.grader import CHANCES, Grader, blanked, train_grader, with_answers
from gleason.model.influence import influence, weights
from gleason.model.label_sets import members_of
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
from gleason.slides.scores import limits_of

# Above this, local folds run one after another, since each worker would hold copies of the whole table.
MAX_PARALLEL_BYTES = 100_000_000
# Below this, a linear learner has fitted all folds before a worker has started.
BRIEF_BYTES = 2_500_000
LINEAR_LEARNERS = ("logistic", "rank-logistic", "adaptive-ridge", "known-first", "additive-logistic", "blend")


@dataclass(frozen=True)
class Trial:
    split: Split
    seed: int
    options: RunOptions
    rules: ScoringRules = field(default_factory=ScoringRules)
    training_share: float = 1.0  # of each fold's training patients, for a learning curve
    explain: bool = True  # whether to measure each feature's influence


@dataclass(frozen=True)
class Fold:
    """What one fitted model said of its held-out cases, and what it had learnt."""

    predictions: pd.DataFrame
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)  # before calibration
    learnt: dict[str, dict[str, float]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    training_patients: int = 0


@dataclass(frozen=True)
class HeldOut:
    """A dataset's folds, put together."""

    predictions: Cohort  # every judged case of the dataset or test set, once per repeat
    scores: pd.DataFrame  # indexed like `predictions`
    learnt: dict[str, dict[str, float]]  # means over the folds
    notes: tuple[str, ...]
    of_slides: bool
    training_patients: float = 0.0  # the mean over the folds


@dataclass(frozen=True)
class _Job:
    dataset: Dataset
    training: np.ndarray | slice  # of the dataset's rows
    held: FeatureTable
    trial: Trial
    repeat: int = 0
    fold: int = 0


def cross_validate(datasets: Sequence[Dataset], trial: Trial, tests: Sequence[FeatureTable] = ()) -> list[HeldOut]:
    """Each dataset's out-of-fold predictions; or with `tests`, those of its test table by a model of the whole.

    The first dataset's recipe says how many folds and repeats.
    """
    usable = [replace(dataset, table=dataset.table.usable) for dataset in datasets]
    for dataset, whole in zip(usable, datasets, strict=True):
        if dataset.table.rows.empty:
            raise InputError(f"no case could be used. The first: {whole.table.rows['message'].iloc[0]}")
        if not dataset.table.slides:
            require_two_classes(dataset.table.rows["label"], "the cohort")
    if tests:
        jobs = [[_Job(each, slice(None), judged(test).usable, trial)] for each, test in zip(usable, tests, strict=True)]
    else:
        repeats = draw_folds(
            [each.table.rows for each in usable], trial.split, datasets[0].recipe.validation, trial.seed
        )
        jobs = [
            [
                _Job(each, training, cases, trial, repeat, fold)
                for repeat, folds in enumerate(repeats)
                for fold, training, held in training_and_held_out(each.table.rows, trial.split, folds)
                if len((cases := judged(each.table, held)).rows)
            ]
            for each in usable
        ]
    options = options_for(usable, trial)
    fitted = iter(list(run_each(_fit_and_predict, [job for own in jobs for job in own], options, "Fitting")))
    return [
        put_together([next(fitted) for _ in own], table, dataset.task)
        for own, dataset, table in zip(jobs, datasets, tests or [each.table for each in datasets], strict=True)
    ]


def options_for(datasets: Sequence[Dataset], trial: Trial, times: int = 1) -> RunOptions:
    """Where to run these cross-validations, `times` over."""
    tables = [each.table for each in datasets]
    sizes = [8 * table.rows.size + sum(bag.values.nbytes for bag in table.bags().values()) for table in tables]
    is_brief = trial.options.jobs is None and times * max(sizes) < BRIEF_BYTES and all(map(_fits_quickly, datasets))
    return replace(trial.options, jobs=1) if is_brief or max(sizes) > MAX_PARALLEL_BYTES else trial.options


def _fits_quickly(dataset: Dataset) -> bool:
    recipes = [source.recipe for source in dataset.sources]
    plain = all(each.learner.get("kind") in LINEAR_LEARNERS and each.validation.repeats == 1 for each in recipes)
    return plain and dataset.estimator is None and not dataset.with_slides


def judged(table: FeatureTable, among: np.ndarray | bool = True) -> FeatureTable:
    """Where there are slides, lone tiles are learnt from and not judged."""
    return table.with_rows(table.rows[among & (table.is_slide | (not table.slides))])


def _fit_and_predict(job: _Job) -> Fold:
    table, rows = job.dataset.table, job.held.rows
    learnt_from = thinned(table.rows[job.training], job.trial.training_share, job.trial.seed + job.repeat + job.fold)
    training = replace(job.dataset, table=table.with_rows(learnt_from))
    seen = in_order(training.table.rows["label"])
    if len(seen) == 1 and not training.with_slides:
        answer = {"predicted": seen[0], "plausible": seen[0], f"p_{seen[0]}": 1.0}
        fold = Fold(with_answers(rows, pd.DataFrame(answer, rows.index), CHANCES), notes=_unseen(rows, seen))
    else:
        try:
            grader, _ = train_grader(training, job.trial.split, job.trial.seed + job.repeat, training.with_slides)
            fold = predict_held_out(grader, job.held, job.trial.rules, job.trial.explain)
        except InputError as error:
            whole = isinstance(job.training, slice)
            raise InputError("with the patients of one fold held out, " * (not whole) + str(error)) from None
    numbers = pd.DataFrame({"repeat": job.repeat, "fold": job.fold}, rows.index)
    patients = resampling_units(learnt_from).nunique()
    return replace(fold, predictions=with_answers(fold.predictions, numbers), training_patients=patients)


def predict_held_out(grader: Grader, held: FeatureTable, rules: ScoringRules, explain: bool = True) -> Fold:
    """`held` is usable."""
    found = grader.predict(held, rules)
    learnt = weights(grader) | (influence(grader, held.rows) if explain and len(held.rows) else {})
    if isinstance(grader.classifier, Classifier) and grader.recipe.selection:
        learnt["selected"] = {grader.features[i]: 1.0 for i in grader.classifier.inputs.selected}
    if (decide := grader.classifier.decide).threshold is not None and decide.sensitivity:
        learnt["decision"] = {"sensitivity": decide.sensitivity, "threshold": decide.threshold}
    if held.slides:
        limits = limits_of(grader.classes) * (grader.task != CANCER)
        notes: tuple[str, ...] = (f"On slides, {limits}.",) * bool(limits)
    else:
        notes = _unseen(held.rows, grader.classes)
    return Fold(found.rows, found.scores, learnt, (*notes, *grader.classifier.notes))


def _unseen(held: pd.DataFrame, seen: Sequence[str]) -> tuple[str, ...]:
    unseen = [name for name in in_order(held["label"]) if not members_of(name, seen).any()]
    return tuple(f"No training patient had {name}, so its held-out cases could not be graded right." for name in unseen)


def put_together(folds: Sequence[Fold], table: FeatureTable, task: Task, as_groups: bool = False) -> HeldOut:
    """With `as_groups`, patterns and scores are judged as their grade groups."""
    rows = judged(table).rows
    unusable, parts = rows[rows["status"] != "ok"], [fold.predictions for fold in folds]
    blank = pd.DataFrame({"predicted": "", "plausible": "", "fold": np.nan}, unusable.index)
    repeats = {repeat for part in parts for repeat in part["repeat"]} or {0}
    reserved = [name for name in unusable if RENAMED_PREFIX + name in parts[0] and RENAMED_PREFIX + name not in rows]
    parts += [with_answers(unusable, blank.assign(repeat=repeat), reserved) for repeat in repeats if len(unusable)]
    predictions = blanked(pd.concat(parts).rename_axis("_row").reset_index())
    scores = pd.concat([fold.scores.reindex(fold.predictions.index) for fold in folds], ignore_index=True)
    order = predictions.sort_values(["repeat", "_row"]).index
    task = "cancer" if table.slides and "p_cancer" in predictions else task
    predictions = _under_task(predictions.loc[order], task, grade_group if as_groups else str)

    truths = {grade_group(label) if table.slides else label for label in predictions["label"]}
    chances = [f"p_{name}" for name in LABELS if f"p_{name}" in predictions or name in truths]
    predictions = predictions.reindex(columns=predictions.columns.union(chances, sort=False))
    ok = predictions["status"] == "ok"
    predictions.loc[ok, chances] = predictions.loc[ok, chances].fillna(0.0)
    last = [c for c in ("predicted", "plausible", *chances, "unfamiliarity", "repeat", "fold") if c in predictions]
    predictions = predictions[[*predictions.columns.drop(["_row", *last]), *last]].reset_index(drop=True)

    learnt = {}
    for kind in dict.fromkeys(kind for fold in folds for kind, found in fold.learnt.items() if found):
        means = pd.DataFrame([fold.learnt.get(kind, {}) for fold in folds if fold.learnt]).fillna(0).mean()
        learnt[kind] = means.sort_values(ascending=False, kind="stable").to_dict()
    counts = Counter(note for fold in folds for note in dict.fromkeys(fold.notes))
    notes = [note if len(folds) == 1 else f"In {n} of {len(folds)} folds: {note}" for note, n in counts.items()]
    if tiles := len(table.rows) - len(rows):
        notes.append(f"The figures are of slides alone. The other {tiles:,} images, which are tiles, are not in them.")
    cases = replace(table, rows=predictions, slides={})
    scores, patients = scores.reindex(order).reset_index(drop=True), np.mean([fold.training_patients for fold in folds])
    return HeldOut(cases, scores, learnt, tuple(notes), bool(table.slides), float(patients))


def _under_task(predictions: pd.DataFrame, task: Task, scale: Callable[[str], str]) -> pd.DataFrame:
    """Where the task is coarser than the answers, its classes stand in their place."""
    coarser = {f"p_{name}": f"p_{for_task(scale(name), task)}" for name in LABELS if f"p_{name}" in predictions}
    if all(name == other for name, other in coarser.items()) and task != CANCER:
        return predictions
    chances = predictions[list(coarser)].T.groupby(coarser, sort=False).sum(min_count=1).T

    def classes(cell: str) -> str:
        return SET_SEPARATOR.join(in_order(for_task(scale(n), task) for n in cell.split(SET_SEPARATOR) if n))

    texts = {name: predictions[name].map(classes) for name in ("label", "predicted", "plausible")}
    if "label_given" not in predictions and not texts["label"].equals(predictions["label"]):
        texts["label_given"] = predictions["label"]
    return predictions.drop(columns=list(coarser)).assign(**texts, **chances)
