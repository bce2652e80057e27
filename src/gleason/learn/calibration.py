"""One-vs-rest sigmoid calibration (Platt 1999), for every learner."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, softmax

from gleason.learn.stored import Stored, require


@dataclass(frozen=True)
class SigmoidCalibrator(Stored):
    """p_k is proportional to sigmoid(slope_k * score_k + intercept_k)."""

    slopes: np.ndarray
    intercepts: np.ndarray

    def __post_init__(self) -> None:
        require(self.slopes.shape == self.intercepts.shape, "the calibration is inconsistent")

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Self:
        """Fit to out-of-fold `scores` (rows, classes), which are NaN where a fold never saw the class."""
        pairs = [_fit_sigmoid(column, labels == k, weights) for k, column in enumerate(scores.T)]
        return cls(*np.array(pairs).T)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities. A NaN score is a class that the learner did not know, and gets none."""
        logits = self.slopes * scores + self.intercepts
        return softmax(log_expit(np.nan_to_num(logits, nan=-np.inf)), axis=1)


def _fit_sigmoid(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    known = np.isfinite(scores)
    if not positive[known].any() or positive[known].all() or np.ptp(scores[known]) == 0:
        return 0.0, float(np.log((weights[positive].sum() + 1) / (weights[~positive].sum() + 1)))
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
