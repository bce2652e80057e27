"""How far a row lies from the training rows. The model is a Gaussian, so it holds no patient's own features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gleason.learn.scaling import Standardiser
from gleason.learn.stored import Stored, require

MAX_ROWS = 2000
MAX_AXES = 40
ROWS_PER_AXIS = 5
LEAST_VARIANCE = 0.05  # added along every axis, in units of a feature's own variance
FAMILIAR_SHARE = 0.95  # of the rows of held-out patients
LEAST_DISTANCE = 0.1  # so that, among constant features, rounding is not unfamiliar


@dataclass(frozen=True)
class Gaussian(Stored, tag="gaussian"):
    """The training rows' main axes, each with its own variance, and one variance for all other directions."""

    standardise: Standardiser
    axes: np.ndarray  # (axes, features), orthonormal
    variances: np.ndarray  # along each axis, then across them all

    def __post_init__(self) -> None:
        fits = self.variances.ndim == 1 and self.axes.shape == (self.variances.size - 1, *self.standardise.mean.shape)
        require(fits and (self.variances > 0).all(), "the measure of unfamiliarity is inconsistent")

    @classmethod
    def fit(cls, values: np.ndarray, seed: int) -> Self:
        from sklearn.utils.extmath import randomized_svd

        standardise = Standardiser.fit(values)
        standard = standardise(values[np.random.default_rng(seed).permutation(len(values))[:MAX_ROWS]])
        rows, columns = standard.shape
        n_axes = min(MAX_AXES, columns, max(rows // ROWS_PER_AXIS, 1))
        _, spreads, axes = randomized_svd(standard, n_axes, n_iter=2, random_state=0)
        across = max((standard**2).sum() - (spreads**2).sum(), 0) / max(columns - n_axes, 1)
        return cls(standardise, axes, np.append(spreads**2, across) / rows + LEAST_VARIANCE)

    def distances(self, values: np.ndarray) -> np.ndarray:
        """Mahalanobis distances from the training mean, per feature."""
        standard = self.standardise(values).clip(-1e6, 1e6)
        along = (standard @ self.axes.T) ** 2
        across = np.maximum((standard**2).sum(axis=1) - along.sum(axis=1), 0)
        return np.sqrt(np.column_stack([along, across]) @ (1 / self.variances) / standard.shape[1])


@dataclass(frozen=True)
class Laboratory(Stored, tag="laboratory"):
    """The rows of a laboratory to which a classifier was adapted. A row that is like them is familiar too."""

    gaussian: Gaussian
    familiar_distance: float

    def __post_init__(self) -> None:
        require(self.familiar_distance > 0, "the measure of unfamiliarity is inconsistent")


def familiar_distance(held_out: np.ndarray) -> float:
    """The distance that counts as an unfamiliarity of 1, from those of held-out rows; NaN where none was measured."""
    measured = held_out[np.isfinite(held_out)]
    return max(float(np.quantile(measured, FAMILIAR_SHARE)), LEAST_DISTANCE) if len(measured) else 1.0
