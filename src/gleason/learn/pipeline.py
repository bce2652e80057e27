"""Everything that is learnt from data, in order: imputing, selecting, tuning, fitting and calibrating."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from gleason.core.settings import Settings
from gleason.learn.base import Learner, Sample, Scorer, Selector
from gleason.learn.calibration import SigmoidCalibrator
from gleason.learn.folds import assign_folds
from gleason.learn.plausible import plausible_sets, plausible_threshold
from gleason.learn.stability import stable_first
from gleason.learn.stored import Stored, require


class Fitting(Settings):
    """The `fitting` section of a recipe."""

    inner_folds: int = Field(3, ge=2, le=20)
    weigh: Literal["rows", "patients"] = "rows"
    balance_classes: bool = False
    coverage: float = Field(0.9, gt=0, lt=1)


@dataclass(frozen=True)
class Inputs(Stored):
    """The selected columns, with training medians in place of missing values."""

    medians: np.ndarray
    selected: np.ndarray

    def __post_init__(self) -> None:
        inside = (self.selected >= 0) & (self.selected < len(self.medians))
        require(self.selected.dtype.kind == "i" and inside.all(), "a selected feature does not exist")

    def __call__(self, values: np.ndarray) -> np.ndarray:
        values = values[:, self.selected]
        return np.where(np.isfinite(values), values, self.medians[self.selected])


@dataclass(frozen=True)
class Prediction:
    probabilities: np.ndarray  # (rows, classes)
    predicted: np.ndarray  # the class of each row
    plausible: np.ndarray  # (rows, classes) booleans
    scores: np.ndarray  # the learner's own, before calibration
    unfamiliarity: np.ndarray | None = None  # up to 1 is like the training rows; above 1 is not


@dataclass(frozen=True)
class Classifier(Stored):
    inputs: Inputs
    scorer: Scorer
    calibrate: SigmoidCalibrator
    plausible_above: float
    tuned: float
    notes: tuple[str, ...]

    def predict(self, values: np.ndarray) -> Prediction:
        scores = self.scorer.scores(self.inputs(values))
        probabilities = self.calibrate(scores)
        plausible = plausible_sets(probabilities, self.plausible_above)
        return Prediction(probabilities, probabilities.argmax(axis=1), plausible, scores)


def fit_classifier(
    sample: Sample, selectors: Sequence[Selector], learner: Learner, fitting: Fitting, seed: int
) -> tuple[Classifier, np.ndarray]:
    """The classifier, and the out-of-fold probabilities of `sample` on which it was tuned and calibrated."""
    selectors = stable_first(selectors, sample.names)
    candidates = learner.candidates()
    scores = np.full((len(candidates), len(sample.labels), sample.n_classes), np.nan)
    folds = assign_folds(sample.labels, sample.patients, fitting.inner_folds, seed)
    for fold in np.unique(folds):
        held = folds == fold
        known, labels = np.unique(sample.labels[~held], return_inverse=True)
        if len(known) > 1:
            part = replace(sample.rows(~held), labels=labels)
            inputs, scorers, _ = _fit(part, selectors, learner, fitting, candidates, seed)
            for candidate_scores, scorer in zip(scores, scorers, strict=True):
                candidate_scores[np.ix_(held, known)] = scorer.scores(inputs(sample.values[held]))

    calibrators = [SigmoidCalibrator.fit(each, sample.labels, sample.weights) for each in scores]
    out_of_fold = [calibrate(each) for calibrate, each in zip(calibrators, scores, strict=True)]
    truth = np.eye(sample.n_classes)[sample.labels]
    best = int(np.argmin([((each - truth) ** 2).sum() for each in out_of_fold]))

    inputs, (scorer,), notes = _fit(sample, selectors, learner, fitting, [candidates[best]], seed)
    threshold = plausible_threshold(out_of_fold[best], sample.labels, fitting.coverage)
    return Classifier(inputs, scorer, calibrators[best], threshold, candidates[best], notes), out_of_fold[best]


def _fit(
    sample: Sample,
    selectors: Sequence[Selector],
    learner: Learner,
    fitting: Fitting,
    candidates: Sequence[float],
    seed: int,
) -> tuple[Inputs, Sequence[Scorer], tuple[str, ...]]:
    medians = np.array([np.median(c[np.isfinite(c)]) if np.isfinite(c).any() else 0.0 for c in sample.values.T])
    selected = np.arange(len(medians))
    sample = replace(sample, values=Inputs(medians, selected)(sample.values), weights=_weights(sample, fitting))
    notes = []
    for selector in selectors:
        kept, note = selector.select(sample, seed)
        sample, selected = sample.columns(kept), selected[kept]
        notes.append(note)
    return Inputs(medians, selected), learner.fit(sample, candidates, seed), tuple(filter(None, notes))


def _weights(sample: Sample, fitting: Fitting) -> np.ndarray:
    weights = sample.weights
    if fitting.weigh == "patients":
        weights = weights / np.bincount(sample.patients, weights)[sample.patients]
    if fitting.balance_classes:
        weights = weights / np.bincount(sample.labels, weights)[sample.labels]
    return weights / weights.mean()
