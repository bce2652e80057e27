"""From a learner's scores to probabilities.

Calibrators are fitted to out-of-fold scores (rows, classes), which are NaN where a fold never saw the class.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax

from gleason.learn.base import Sample
from gleason.learn.stored import Stored, require

UNTESTED_SLOPE = 0.25  # where no held-out patient can test the scores: follow the learner, with little confidence
# The prior of a slope's logarithm: a learner's log odds are about right, but now and then of quite another scale.
USUAL_SD, RARE_SD, RARE_SHARE = 0.15, 2.0, 0.01
_STEPS = np.linspace(-3.2, 3.2, 81)
_LOG_SLOPES = 0.3 * np.sinh(_STEPS)  # slopes of 1/40 to 40, closest about 1


@dataclass(frozen=True)
class SigmoidCalibrator(Stored, tag="sigmoid"):
    """p_k is proportional to sigmoid(slope_k * score_k + intercept_k) (Platt 1999, one class against the rest)."""

    slopes: np.ndarray
    intercepts: np.ndarray

    def __post_init__(self) -> None:
        require(self.slopes.ndim == 1 and self.slopes.shape == self.intercepts.shape, "the calibration is inconsistent")

    @classmethod
    def fit(cls, scores: np.ndarray, sample: Sample) -> Self:
        pairs = [_fit_sigmoid(column, sample.labels == k, sample.weights) for k, column in enumerate(scores.T)]
        return cls(*np.array(pairs).T)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return _normalised(log_expit(self.slopes * scores + self.intercepts))


@dataclass(frozen=True)
class TemperatureCalibrator(Stored, tag="temperature"):
    """p = softmax(slope * scores) (Guo et al. 2017). With one parameter, it needs few patients and moves no answer."""

    slope: float

    def __post_init__(self) -> None:
        require(0 < self.slope < np.inf, "the calibration is inconsistent")

    @classmethod
    def fit(cls, scores: np.ndarray, sample: Sample) -> Self:
        from scipy.optimize import minimize_scalar

        tested = np.isfinite(scores[np.arange(len(scores)), sample.labels])
        scores, labels, weights = scores[tested], sample.labels[tested], sample.weights[tested]
        if not tested.any() or not (spread := np.nanstd(scores, axis=1).mean()) > 0:
            return cls(UNTESTED_SLOPE)
        scores = np.nan_to_num(scores / spread, nan=-np.inf)

        def loss(log_slope: float) -> float:
            return -weights @ log_softmax(np.exp(log_slope) * scores, axis=1)[np.arange(len(labels)), labels]

        return cls(float(np.exp(minimize_scalar(loss, bounds=(-5, 2.5)).x) / spread))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return _normalised(self.slope * scores)


@dataclass(frozen=True)
class LogisticCalibrator(Stored, tag="logistic-calibration"):
    """p = softmax(slope * scores + intercepts), with the cohort's class shares.

    The slope is a posterior mean. The likeliest one swings from fold to fold in a small cohort, and is often 0.
    """

    slope: float
    intercepts: np.ndarray

    def __post_init__(self) -> None:
        require(0 < self.slope < np.inf and self.intercepts.ndim == 1, "the calibration is inconsistent")

    @classmethod
    def fit(cls, scores: np.ndarray, sample: Sample) -> Self:
        totals = np.bincount(sample.labels, sample.weights, scores.shape[1])
        shares = (totals + 1) / (totals + 1).sum()
        tested = np.isfinite(scores[np.arange(len(scores)), sample.labels])
        scores, labels, weights = scores[tested], sample.labels[tested], sample.weights[tested]
        if len(np.unique(labels)) < 2 or not np.nanstd(scores, axis=1).mean() > 0:
            return cls(UNTESTED_SLOPE, np.log(shares))
        # In Fortran's order, the products below run along the rows and not along the few classes.
        scores = np.asfortranarray(np.nan_to_num(scores - np.nanmax(scores, axis=1, keepdims=True), nan=-np.inf))

        def fitted(slope: float) -> tuple[np.ndarray, float]:
            """The intercepts that give the shares, by iterative scaling, and the log likelihood."""
            odds, factors = np.exp(np.maximum(slope * scores, -50)), shares.copy()
            for _ in range(200):
                sums = odds @ factors
                change = shares * weights.sum() / (factors * ((weights / sums) @ odds))
                if np.abs(change - 1).max() < 1e-3:
                    break
                factors *= change
            return np.log(factors), weights @ np.log(odds[np.arange(len(odds)), labels] * factors[labels] / sums)

        prior = sum(
            share / sd * np.exp(-((_LOG_SLOPES / sd) ** 2) / 2) * np.cosh(_STEPS)
            for share, sd in ((1 - RARE_SHARE, USUAL_SD), (RARE_SHARE, RARE_SD))
        )
        slopes = np.exp(_LOG_SLOPES)
        slope = float(slopes @ softmax(np.log(prior) + [fitted(each)[1] for each in slopes]))
        return cls(slope, fitted(slope)[0])

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return _normalised(self.slope * scores + self.intercepts)


Calibrator = SigmoidCalibrator | TemperatureCalibrator | LogisticCalibrator
CALIBRATORS: dict[str, type[Calibrator]] = {
    "sigmoid": SigmoidCalibrator,
    "temperature": TemperatureCalibrator,
    "logistic": LogisticCalibrator,
}


def _normalised(logs: np.ndarray) -> np.ndarray:
    """A class that the learner did not know gets no probability; a row that it could not score, equal ones."""
    unknown = np.isnan(logs)
    return softmax(np.where(unknown, np.where(unknown.all(axis=1, keepdims=True), 0, -np.inf), logs), axis=1)


def _fit_sigmoid(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    from scipy.optimize import minimize

    known = np.isfinite(scores)
    if not positive[known].any() or positive[known].all() or np.ptp(scores[known]) == 0:
        return UNTESTED_SLOPE, float(np.log((weights[positive].sum() + 1) / (weights[~positive].sum() + 1)))
    scores, positive, weights = scores[known], positive[known], weights[known]
    n_positive, n_negative = weights[positive].sum(), weights[~positive].sum()
    targets = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    centre, spread = scores.mean(), scores.std()
    design = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ parameters
        value = weights @ (np.logaddexp(0, logits) - targets * logits)
        return value, design.T @ (weights * (expit(logits) - targets))

    # A negative slope could only be noise, and would turn the learner's answers round.
    start = [0.0, np.log((n_positive + 1) / (n_negative + 1))]
    slope, intercept = minimize(loss, start, jac=True, bounds=[(0, None), (None, None)], tol=1e-12).x
    return slope / spread, intercept - slope * centre / spread
