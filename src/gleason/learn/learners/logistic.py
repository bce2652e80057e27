"""Ridge-penalised multinomial logistic regression."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.special import log_softmax

from gleason.learn.base import Learner, Sample, Scorer
from gleason.learn.scaling import Standardiser
from gleason.learn.stored import require


@dataclass(frozen=True)
class LinearScorer(Scorer, tag="linear"):
    standardise: Standardiser
    coefficients: np.ndarray  # (features, classes)
    intercepts: np.ndarray

    def __post_init__(self) -> None:
        expected = (*self.standardise.mean.shape, *self.intercepts.shape)
        require(self.coefficients.shape == expected, "the coefficients do not fit the features")

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Log probabilities."""
        return log_softmax(self.standardise(values) @ self.coefficients + self.intercepts, axis=1)


class Logistic(Learner):
    tunes = "C"
    C: tuple[PositiveFloat, ...] = Field((0.003, 0.01, 0.03, 0.1, 0.3), min_length=1)

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[LinearScorer]:
        standardise = Standardiser.fit(sample.values)
        return [LinearScorer(standardise, *each) for each in fit_ridge(standardise(sample.values), sample, candidates)]


def fit_ridge(design: np.ndarray, sample: Sample, costs: Sequence[float]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each C, the coefficients (columns, classes) and intercepts that predict the sample's labels from `design`."""
    from sklearn.linear_model import LogisticRegression

    regression = LogisticRegression(max_iter=1000, warm_start=True)
    for cost in costs:
        # Weighing every row by C is the same objective, and scikit-learn 1.10 deprecates its argument C.
        regression.fit(design, sample.labels, sample.weights * cost)
        # Of two classes, scikit-learn keeps the second's log odds only.
        halves = [-0.5, 0.5] if sample.n_classes == 2 else 1.0
        yield regression.coef_.T * halves, regression.intercept_ * halves
