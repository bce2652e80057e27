"""From probabilities to one class."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gleason.learn.stored import Stored, require


@dataclass(frozen=True)
class Decision(Stored, tag="decision"):
    """The class whose probability is highest for its share. With a threshold, that first decides on which side.

    Classes are ordered mildest first, and those from `first_positive` on are positive.
    """

    shares: np.ndarray | None = None  # None takes the likeliest class
    first_positive: int = 1
    threshold: float | None = None  # of the positive classes' summed probability
    sensitivity: float | None = None  # that the threshold was chosen for

    def __post_init__(self) -> None:
        require(self.shares is None or (self.shares.ndim == 1 and (self.shares > 0).all()), "a class has no share")
        require(self.first_positive >= 1 and 0 <= (self.threshold or 0) <= 1, "the decision's threshold is damaged")

    @classmethod
    def balanced(cls, probabilities: np.ndarray) -> Self:
        """Divides by the mean of these out-of-fold probabilities, so that a rare class is missed no more than others.

        Of calibrated probabilities, this is the rule of the highest expected balanced accuracy.
        """
        return cls(np.maximum(probabilities.mean(axis=0), 1e-6))

    def at_sensitivity(
        self, sensitivity: float, first_positive: int, probabilities: np.ndarray, labels: np.ndarray
    ) -> Self:
        """With the highest threshold that a new positive row is expected to reach, given these out-of-fold rows.

        Where they are too few to promise that, it is the lowest of them.
        """
        of_positives = np.sort(probabilities[labels >= first_positive, first_positive:].sum(axis=1))
        rank = max(int(round((1 - sensitivity) * (len(of_positives) + 1), 9)), 1)
        threshold = min(float(of_positives[rank - 1]), 1.0)
        return replace(self, first_positive=first_positive, threshold=threshold, sensitivity=sensitivity)

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        merits = probabilities if self.shares is None else probabilities / self.shares
        if self.threshold is None:
            return merits.argmax(axis=1)
        called = probabilities[:, self.first_positive :].sum(axis=1, keepdims=True) >= self.threshold
        is_positive = np.arange(probabilities.shape[1]) >= self.first_positive
        return np.where(called == is_positive, merits, -1).argmax(axis=1)


def at_prevalence(probabilities: np.ndarray, assumed: np.ndarray, first_positive: int, prevalence: float) -> np.ndarray:
    """Probabilities made under the class shares `assumed`, where the positive classes make up `prevalence` (Bayes).

    >>> at_prevalence(np.array([[0.2, 0.8]]), np.array([0.5, 0.5]), 1, 0.2)
    array([[0.5, 0.5]])
    """
    is_positive = np.arange(len(assumed)) >= first_positive
    before = assumed[is_positive].sum() / assumed.sum()
    moved = probabilities * np.where(is_positive, prevalence / before, (1 - prevalence) / (1 - before))
    return moved / moved.sum(axis=1, keepdims=True)
