"""Everything that is learnt from data, in order: imputing, selecting, tuning, fitting and calibrating."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from gleason.core.settings import Settings
from gleason.learn.base import Learner, Sample, Scorer, Selector
from gleason.learn.calibration import CALIBRATORS, SigmoidCalibrator, TemperatureCalibrator
from gleason.learn.doubt import Doubt
from gleason.learn.folds import assign_folds
from gleason.learn.plausible import plausible_sets, plausible_threshold
from gleason.learn.stability import stable_first
from gleason.learn.stored import Stored, require
from gleason.learn.unfamiliarity import Cloud, familiar_distance

PATIENT_POWERS = {"rows": 0.0, "root": 0.5, "patients": 1.0}  # a row weighs (its patient's rows) ** -power
MAX_BALANCING = 4  # a rare class's rows weigh at most this many times those of a class of average size


class Fitting(Settings):
    """The `fitting` section of a recipe."""

    inner_folds: int = Field(3, ge=2, le=20)
    weigh: Literal["rows", "root", "patients"] = "rows"
    balance_classes: bool = False
    calibration: Literal["sigmoid", "temperature"] = "sigmoid"
    coverage: float = Field(0.9, gt=0, lt=1)
    doubt: bool = True


@dataclass(frozen=True)
class Inputs(Stored):
    """The selected columns, with training medians in place of missing values."""

    medians: np.ndarray
    selected: np.ndarray

    def __post_init__(self) -> None:
        require(self.medians.ndim == self.selected.ndim == 1, "the selection of features is inconsistent")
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
    unfamiliarity: np.ndarray  # up to 1 is like the training rows; above 1 is not


@dataclass(frozen=True)
class Classifier(Stored):
    inputs: Inputs
    scorer: Scorer
    calibrate: SigmoidCalibrator | TemperatureCalibrator
    cloud: Cloud
    familiar_distance: float
    doubt: Doubt | None
    plausible_above: float
    tuned: float
    notes: tuple[str, ...]

    def __post_init__(self) -> None:
        require(self.cloud.axes.shape[1] == len(self.inputs.selected), "unfamiliarity is measured on other features")
        require(self.familiar_distance > 0, "the measure of unfamiliarity is inconsistent")
        require(0 <= self.plausible_above <= 1, "the threshold of plausible grades is no probability")

    def predict(self, values: np.ndarray) -> Prediction:
        values = self.inputs(values)
        scores = self.scorer.scores(values)
        unfamiliarity = self.cloud.distances(values) / self.familiar_distance
        probabilities, trust = self.calibrate(scores), np.ones((1, 1))
        if self.doubt:
            probabilities, trust = self.doubt(probabilities, unfamiliarity), self.doubt.trust(unfamiliarity)
        plausible = plausible_sets(probabilities, self.plausible_above * trust)
        return Prediction(probabilities, probabilities.argmax(axis=1), plausible, scores, unfamiliarity)


def fit_classifier(
    sample: Sample, selectors: Sequence[Selector], learner: Learner, fitting: Fitting, seed: int
) -> tuple[Classifier, np.ndarray]:
    """The classifier, and the out-of-fold probabilities of `sample` on which it was tuned and calibrated."""
    selectors = stable_first(selectors, sample.names)
    learner = learner.for_rows(len(sample.labels))
    candidates = learner.candidates()
    scores, distances = _out_of_fold(sample, selectors, learner, fitting, seed)

    calibrators = [CALIBRATORS[fitting.calibration].fit(each, sample) for each in scores]
    truth = np.eye(sample.n_classes)[sample.labels]
    briers = [((calibrate(each) - truth) ** 2).sum() for calibrate, each in zip(calibrators, scores, strict=True)]
    best = int(np.argmin(briers))
    familiar = familiar_distance(distances)
    out_of_fold = calibrators[best](scores[best])
    doubt = Doubt.fit(out_of_fold, distances / familiar, sample) if fitting.doubt else None
    if doubt:
        out_of_fold = doubt(out_of_fold, distances / familiar)
    threshold = plausible_threshold(out_of_fold, sample.labels, fitting.coverage)

    tuned = candidates[best]
    inputs, (scorer,), cloud, notes = _fit(sample, selectors, learner, fitting, [tuned], seed)
    return Classifier(inputs, scorer, calibrators[best], cloud, familiar, doubt, threshold, tuned, notes), out_of_fold


def _out_of_fold(
    sample: Sample, selectors: Sequence[Selector], learner: Learner, fitting: Fitting, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Scores (candidates, rows, classes) and distances, each from a fit without the row's patient, or else NaN."""
    candidates = learner.candidates()
    scores = np.full((len(candidates), len(sample.labels), sample.n_classes), np.nan)
    distances = np.full(len(sample.labels), np.nan)
    folds = assign_folds(sample.labels, sample.patients, fitting.inner_folds, seed)
    for fold in np.unique(folds):
        held = folds == fold
        known, labels = np.unique(sample.labels[~held], return_inverse=True)
        if len(known) > 1:
            part = replace(sample.rows(~held), labels=labels)
            inputs, scorers, cloud, _ = _fit(part, selectors, learner, fitting, candidates, seed)
            values = inputs(sample.values[held])
            distances[held] = cloud.distances(values)
            for candidate_scores, scorer in zip(scores, scorers, strict=True):
                candidate_scores[np.ix_(held, known)] = scorer.scores(values)
    return scores, distances


def _fit(
    sample: Sample,
    selectors: Sequence[Selector],
    learner: Learner,
    fitting: Fitting,
    candidates: Sequence[float],
    seed: int,
) -> tuple[Inputs, Sequence[Scorer], Cloud, tuple[str, ...]]:
    medians = np.array([np.median(c[np.isfinite(c)]) if np.isfinite(c).any() else 0.0 for c in sample.values.T])
    selected = np.arange(len(medians))
    sample = replace(sample, values=Inputs(medians, selected)(sample.values), weights=_weights(sample, fitting))
    notes = []
    for selector in selectors:
        kept, note = selector.select(sample, seed)
        sample, selected = sample.columns(kept), selected[kept]
        notes.append(note)
    scorers, cloud = learner.fit(sample, candidates, seed), Cloud.fit(sample.values, seed)
    return Inputs(medians, selected), scorers, cloud, tuple(filter(None, notes))


def _weights(sample: Sample, fitting: Fitting) -> np.ndarray:
    weights = sample.weights / np.bincount(sample.patients)[sample.patients] ** PATIENT_POWERS[fitting.weigh]
    if fitting.balance_classes:
        totals = np.bincount(sample.labels, weights)
        weights = weights / np.maximum(totals, totals.mean() / MAX_BALANCING)[sample.labels]
    return weights / weights.mean()
