"""Everything that is learnt from data, in order: imputing, selecting, tuning, fitting and calibrating."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from pydantic import Field

from gleason.core.settings import Settings
from gleason.learn.base import Learner, Sample, Scorer, Selector
from gleason.learn.decision import Decision
from gleason.learn.folds import assign_folds
from gleason.learn.selection.stability import stable_first
from gleason.learn.stored import Stored, require
from gleason.learn.uncertainty.calibration import CALIBRATORS, Calibrator
from gleason.learn.uncertainty.conformal import conformal_sets, conformal_threshold
from gleason.learn.uncertainty.out_of_distribution import Gaussian, Laboratory, familiar_distance
from gleason.learn.uncertainty.shrinkage import ONSETS, Shrinkage

PATIENT_POWERS = {"rows": 0.0, "root": 0.5, "patients": 1.0}  # a row weighs (its patient's rows) ** -power
MAX_SITE_FOLDS = 4
MAX_BALANCING = 4  # a rare class's rows weigh at most this many times those of a class of average size


class Fitting(Settings):
    """The `fitting` section of a recipe."""

    inner_folds: int = Field(3, ge=2, le=20)
    weigh: Literal["rows", "root", "patients"] = "rows"
    balance_sites: bool = False
    balance_classes: bool = False
    calibration: Literal["sigmoid", "temperature", "logistic"] = "sigmoid"
    decision: Literal["likeliest", "balanced"] = "likeliest"
    coverage: float = Field(0.9, gt=0, lt=1)
    doubt: bool = True
    smooth_doubt: bool = False
    doubt_from: float = Field(ONSETS[0], ge=0, le=ONSETS[-1])


@dataclass(frozen=True)
class Inputs(Stored, tag="inputs"):
    """The selected columns, with training medians in place of missing values."""

    medians: np.ndarray
    selected: np.ndarray

    def __post_init__(self) -> None:
        require(self.medians.ndim == self.selected.ndim == 1, "the selection of features is inconsistent")
        inside = (self.selected >= 0) & (self.selected < len(self.medians))
        require(self.selected.dtype.kind == "i" and inside.all(), "a selected feature does not exist")

    @classmethod
    def fit(cls, values: np.ndarray) -> "Inputs":
        finite, columns = np.isfinite(values), np.arange(values.shape[1])
        ordered, counts = np.sort(np.where(finite, values, np.inf), axis=0), finite.sum(axis=0)
        middles = (ordered[(counts - 1) // 2, columns] + ordered[counts // 2, columns]) / 2
        return cls(np.where(counts, middles, 0.0), columns)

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
class Classifier(Stored, tag="classifier"):
    inputs: Inputs
    scorer: Scorer
    calibrate: Calibrator
    gaussian: Gaussian
    familiar_distance: float
    shrinkage: Shrinkage | None
    conformal_cutoff: float
    tuned: float
    notes: tuple[str, ...]
    decide: Decision = field(default_factory=Decision)
    laboratories: tuple[Laboratory, ...] = ()

    def __post_init__(self) -> None:
        require(self.gaussian.axes.shape[1] == len(self.inputs.selected), "unfamiliarity is measured on other features")
        require(self.familiar_distance > 0, "the measure of unfamiliarity is inconsistent")
        require(0 <= self.conformal_cutoff <= 1, "the threshold of plausible grades is no probability")

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Those of `predict`, without the rest of its work."""
        return self.scorer.scores(self.inputs(values))

    def predict(self, values: np.ndarray) -> Prediction:
        values = self.inputs(values)
        scores = self.scorer.scores(values)
        unfamiliarity = self.gaussian.distances(values) / self.familiar_distance
        for each in self.laboratories:
            unfamiliarity = np.minimum(unfamiliarity, each.gaussian.distances(values) / each.familiar_distance)
        probabilities, trust = self.calibrate(scores), np.ones((1, 1))
        if self.shrinkage:
            probabilities, trust = self.shrinkage(probabilities, unfamiliarity), self.shrinkage.trust(unfamiliarity)
        predicted = self.decide(probabilities)
        plausible = conformal_sets(probabilities, self.conformal_cutoff * trust, predicted)
        return Prediction(probabilities, predicted, plausible, scores, unfamiliarity)


class Supervision:
    """Where labels come from. Here every row has one that a person gave; a slide learner may have to infer them."""

    def inner_folds(self, asked: int) -> int:
        return asked

    def to_fit(self, sample: Sample, rows: np.ndarray) -> Sample:
        """These rows, with labels that owe nothing to the others."""
        return sample if rows.all() else sample.rows(rows)

    def to_judge(
        self, sample: Sample, scores: np.ndarray, distances: np.ndarray
    ) -> tuple[Sample, np.ndarray, np.ndarray]:
        """Labels that people gave, with the out-of-fold scores and distances that answer for them."""
        return sample, scores, distances


@dataclass(frozen=True)
class OutOfFold:
    """What fits without a row's patient said of it. The classifier was tuned and calibrated on these."""

    probabilities: np.ndarray  # of every training row
    judged: Sample  # see `Supervision.to_judge`
    of_judged: np.ndarray  # their probabilities
    unshrunk: np.ndarray  # `probabilities` as calibrated, before any `Shrinkage`
    # Where there are several sites: `of_judged` from fits without a row's site, or NaN. It fits only when called.
    across_sites: Callable[[], np.ndarray] | None = None


def fit_classifier(
    sample: Sample,
    selectors: Sequence[Selector],
    learner: Learner,
    fitting: Fitting,
    seed: int,
    supervision: Supervision | None = None,
) -> tuple[Classifier, OutOfFold]:
    supervision = supervision or Supervision()
    steps = _Steps(stable_first(selectors, sample.names), learner.for_rows(len(sample.labels)), fitting, seed)
    candidates = steps.learner.candidates()
    folds = assign_folds(sample.labels, sample.patients, supervision.inner_folds(fitting.inner_folds), seed)
    all_scores, all_distances = steps.out_of_fold(sample, folds, candidates, supervision)
    judged, scores, distances = supervision.to_judge(sample, all_scores, all_distances)
    kind = fitting.calibration if judged is sample else "temperature"  # a few pooled rows can bear one parameter
    calibrators = [CALIBRATORS[kind].fit(each, judged) for each in scores]
    truth = np.eye(sample.n_classes)[judged.labels]
    briers = [((calibrate(each) - truth) ** 2).sum() for calibrate, each in zip(calibrators, scores, strict=True)]
    best = int(np.argmin(briers))

    familiar, tuned, calibrate = familiar_distance(all_distances), candidates[best], calibrators[best]
    of_all = unshrunk = calibrate(all_scores[best])
    of_judged = unshrunk if judged is sample else calibrate(scores[best])
    shrinkage = None
    if fitting.doubt:
        shrinkage = Shrinkage.fit(of_judged, distances / familiar, judged, fitting.doubt_from, fitting.smooth_doubt)
        of_all, of_judged = shrinkage(of_all, all_distances / familiar), shrinkage(of_judged, distances / familiar)
    cutoff = conformal_threshold(of_judged, judged.labels, fitting.coverage)

    whole = supervision.to_fit(sample, np.ones(len(sample.labels), bool))
    inputs, (scorer,), gaussian, notes = steps.fit(whole, [tuned])
    decide = Decision.balanced(of_judged) if fitting.decision == "balanced" else Decision()
    classifier = Classifier(inputs, scorer, calibrate, gaussian, familiar, shrinkage, cutoff, tuned, notes, decide)

    def across_sites() -> np.ndarray:
        _, (of_sites,), _ = supervision.to_judge(sample, *steps.out_of_fold(sample, site_folds, [tuned], supervision))
        return np.where(np.isnan(of_sites).all(axis=1, keepdims=True), np.nan, calibrate(of_sites))

    site_folds = _site_folds(sample)
    of_sites = across_sites if site_folds.any() else None
    return classifier, OutOfFold(of_all, judged, of_judged, unshrunk, of_sites)


def _site_folds(sample: Sample) -> np.ndarray:
    """A patient who was seen at two sites stays with the first."""
    if sample.sites is None:
        return np.zeros(len(sample.labels), int)
    _, first, patient = np.unique(sample.patients, return_index=True, return_inverse=True)
    return np.unique(sample.sites[first], return_inverse=True)[1][patient] % MAX_SITE_FOLDS


@dataclass(frozen=True)
class _Steps:
    """What is fitted anew in every fold."""

    selectors: Sequence[Selector]
    learner: Learner
    fitting: Fitting
    seed: int

    def out_of_fold(
        self, sample: Sample, folds: np.ndarray, candidates: Sequence[float], supervision: Supervision
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scores (candidates, rows, classes) and distances, each from a fit without the row's fold, or else NaN."""
        scores = np.full((len(candidates), len(sample.labels), sample.n_classes), np.nan)
        distances = np.full(len(sample.labels), np.nan)
        for fold in np.unique(folds):
            held = folds == fold
            part = supervision.to_fit(sample, ~held)
            known, labels = np.unique(part.labels, return_inverse=True)
            if len(known) > 1:
                inputs, scorers, gaussian, _ = self.fit(replace(part, labels=labels), candidates)
                values = inputs(sample.values[held])
                distances[held] = gaussian.distances(values)
                for candidate_scores, scorer in zip(scores, scorers, strict=True):
                    candidate_scores[np.ix_(held, known)] = scorer.scores(values)
        return scores, distances

    def fit(self, sample: Sample, candidates: Sequence[float]) -> tuple[Inputs, Sequence[Scorer], Gaussian, tuple]:
        impute = Inputs.fit(sample.values)
        selected = impute.selected
        sample = replace(sample, values=impute(sample.values), weights=_weights(sample, self.fitting))
        notes = []
        for selector in self.selectors:
            kept, note = selector.select(sample, self.seed)
            sample, selected = sample.columns(kept), selected[kept]
            notes.append(note)
        scorers, gaussian = self.learner.fit(sample, candidates, self.seed), Gaussian.fit(sample.values, self.seed)
        return Inputs(impute.medians, selected), scorers, gaussian, tuple(filter(None, notes))


def _weights(sample: Sample, fitting: Fitting) -> np.ndarray:
    weights = sample.weights / np.bincount(sample.patients)[sample.patients] ** PATIENT_POWERS[fitting.weigh]
    if fitting.balance_sites and sample.sites is not None and np.ptp(sample.sites):
        # A site teaches a class by the root of its rows, so that the largest is not the only teacher.
        cells = sample.sites * sample.n_classes + sample.labels
        weights = weights * np.sqrt(np.bincount(cells, sample.weights))[cells] / np.bincount(cells, weights)[cells]
    if fitting.balance_classes:
        totals = np.bincount(sample.labels, weights)
        weights = weights / np.maximum(totals, totals.mean() / MAX_BALANCING)[sample.labels]
    return weights / weights.mean()
