"""Ridge-penalised multinomial logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field, PositiveFloat

from gleason.learn.base import Learner, Sample, Scorer
from gleason.learn.scaling import Standardiser
from gleason.learn.stored import require


@dataclass(frozen=True)
class LinearScorer(Scorer):
    standardise: Standardiser
    coefficients: np.ndarray  # (features, classes)
    intercepts: np.ndarray

    def __post_init__(self) -> None:
        expected = (*self.standardise.mean.shape, *self.intercepts.shape)
        require(self.coefficients.shape == expected, "the coefficients do not fit the features")

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Log probabilities."""
        logits = self.standardise(values) @ self.coefficients + self.intercepts
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


class Logistic(Learner):
    C: tuple[PositiveFloat, ...] = Field((0.003, 0.01, 0.03, 0.1, 0.3), min_length=1)

    def candidates(self) -> Sequence[float]:
        return sorted(self.C)

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[LinearScorer]:
        from sklearn.linear_model import LogisticRegression

        standardise = Standardiser.fit(sample.values)
        values = standardise(sample.values)
        regression = LogisticRegression(max_iter=1000, warm_start=True)
        scorers = []
        for strength in candidates:
            regression.set_params(C=strength).fit(values, sample.labels, sample.weights)
            coefficients, intercepts = regression.coef_.T.copy(), regression.intercept_.copy()
            if sample.n_classes == 2:  # scikit-learn keeps the second class's log odds only
                coefficients, intercepts = coefficients * [-0.5, 0.5], intercepts * [-0.5, 0.5]
            scorers.append(LinearScorer(standardise, coefficients, intercepts))
        return scorers
