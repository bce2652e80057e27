"""Lowering confidence that the training data cannot back: of a class seen in few patients, or of an unfamiliar row."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from gleason.learn.base import Sample
from gleason.learn.stored import Stored, require

ONSETS = (0.8, 1.0, 1.5, 2.0, 3.0, 5.0)  # of unfamiliarity
MAX_COST = 0.02  # the share by which shrinkage may worsen the Brier score of held-out patients
LEAST_TRUST = 1e-3  # enough to keep the order of the classes


@dataclass(frozen=True)
class Shrinkage(Stored, tag="shrinkage"):
    ceilings: np.ndarray  # the most that each class's probability can be
    onset: float  # the unfamiliarity from which trust falls
    smooth: bool = False  # no ties at a ceiling, and slight doubt hardly reorders confident rows

    def __post_init__(self) -> None:
        shares = self.ceilings.ndim == 1 and ((self.ceilings > 0.5) & (self.ceilings <= 1)).all()
        require(shares and self.onset > 0, "the limits on confidence are inconsistent")

    @classmethod
    def fit(
        cls,
        probabilities: np.ndarray,
        unfamiliarity: np.ndarray,
        sample: Sample,
        earliest: float = 0,
        smooth: bool = False,
    ) -> Self:
        """With the earliest onset that costs these out-of-fold rows little: an extreme PSA is rare, but no puzzle."""
        patients = np.array([len(np.unique(sample.patients[sample.labels == k])) for k in range(sample.n_classes)])
        ceilings = (patients + 1) / (patients + 2)  # Laplace's rule of succession
        truth = np.eye(sample.n_classes)[sample.labels]
        *early, latest = shrinkages = [cls(ceilings, onset, smooth) for onset in ONSETS if onset >= earliest]
        *briers, least = (((shrinkage(probabilities, unfamiliarity) - truth) ** 2).sum() for shrinkage in shrinkages)
        return next((d for d, brier in zip(early, briers, strict=True) if brier <= (1 + MAX_COST) * least), latest)

    def trust(self, unfamiliarity: np.ndarray) -> np.ndarray:
        """A column: 1 up to the onset, then in inverse proportion to unfamiliarity."""
        return np.maximum(self.onset / np.fmax(unfamiliarity, self.onset), LEAST_TRUST)[:, None]

    def __call__(self, probabilities: np.ndarray, unfamiliarity: np.ndarray) -> np.ndarray:
        """As trust falls, the likeliest class sinks to an even bet and the others grow alike. Their order stays.

        Equal probabilities would be no neutral end: with three cancer grades, they would call strange tissue cancer.
        """
        trust, likeliest = self.trust(unfamiliarity), probabilities.argmax(axis=1)
        is_top = np.eye(len(self.ceilings), dtype=bool)[likeliest]
        top, ceilings = probabilities[is_top][:, None], self.ceilings[likeliest][:, None]
        if self.smooth:
            # Log odds grow with the distance from the training rows, so it takes trust twice to lower them.
            tempered = expit(trust**2 * logit(np.minimum(top, 1 - 1e-9)))
            top = np.minimum(top, 0.5 + (2 * ceilings - 1) * (tempered - 0.5))
        else:
            top = np.minimum(top, ceilings)
            top = np.minimum(top, 0.5 + trust * (top - 0.5))
        others = np.where(is_top, 0, np.maximum(probabilities, 1e-300) ** trust)
        others *= (1 - top) / others.sum(axis=1, keepdims=True)
        return np.where(is_top, top, np.minimum(others, top))
