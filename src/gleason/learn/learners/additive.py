"""Logistic regression in which each feature's effect may bend once, held back where patients of one grade differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.sparse import csr_array
from scipy.special import log_softmax

from gleason.learn.base import Learner, Sample, Scorer
from gleason.learn.learners.logistic import fit_ridge
from gleason.learn.scaling import Standardiser
from gleason.learn.stored import require

MAX_SPREADS = 4  # a value further from the training mean counts as this far


@dataclass(frozen=True)
class AdditiveScorer(Scorer, tag="additive"):
    standardise: Standardiser
    coefficients: np.ndarray  # (2 × features, classes): of each feature, then of each one's bend
    intercepts: np.ndarray

    def __post_init__(self) -> None:
        fits = self.standardise.mean.ndim == 1 and self.intercepts.ndim == 1
        expected = (2 * self.standardise.mean.size, self.intercepts.size)
        require(fits and self.coefficients.shape == expected, "the coefficients do not fit the features")

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Log probabilities."""
        return log_softmax(_with_bends(self.standardise(values)) @ self.coefficients + self.intercepts, axis=1)


class AdditiveLogistic(Learner):
    """The penalty on coefficients w is w'(I + patient_penalty · B)w / 2C.

    B is the covariance of patients' means about their class's. It holds what differs between slides of one grade,
    such as stain and thickness, which many tiles of a few patients would otherwise teach as if it were the grade.
    """

    tunes = "C"
    C: tuple[PositiveFloat, ...] = Field((0.002, 0.006, 0.02, 0.06), min_length=1)
    patient_penalty: float = Field(4, ge=0, le=1e6)

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[AdditiveScorer]:
        standardise = Standardiser.fit(sample.values)
        design = _with_bends(standardise(sample.values))
        _, spreads, axes = np.linalg.svd(_patient_deviations(design, sample), full_matrices=False)
        shrinkage = axes.T * (1 - 1 / np.sqrt(1 + self.patient_penalty * spreads**2))
        # A plain ridge on columns times (I + patient_penalty · B)^-½ is the penalty above.
        return [
            AdditiveScorer(standardise, coefficients - shrinkage @ (axes @ coefficients), intercepts)
            for coefficients, intercepts in fit_ridge(design - design @ shrinkage @ axes, sample, candidates)
        ]


def _with_bends(standard: np.ndarray) -> np.ndarray:
    """Each column z, and sqrt(1 + z²) - 1: curved about the mean, but straight far from it, unlike a square."""
    standard = standard.clip(-MAX_SPREADS, MAX_SPREADS)
    return np.hstack([standard, np.sqrt(1 + standard**2) - 1])


def _patient_deviations(design: np.ndarray, sample: Sample) -> np.ndarray:
    """D with D'D = B: a row for each class of each patient."""

    def means(groups: np.ndarray) -> np.ndarray:
        shares = sample.weights / np.bincount(groups, sample.weights)[groups]
        return csr_array((shares, (groups, np.arange(len(groups))))) @ design

    cells, cell_of_row = np.unique(sample.patients * sample.n_classes + sample.labels, return_inverse=True)
    shares = np.bincount(cell_of_row, sample.weights) / sample.weights.sum()
    return (means(cell_of_row) - means(sample.labels)[cells % sample.n_classes]) * np.sqrt(shares)[:, None]
