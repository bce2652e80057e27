"""What every learner and feature selector offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from gleason.core.features import group_indices
from gleason.core.settings import Settings
from gleason.learn.stored import Stored


@dataclass(frozen=True)
class Sample:
    """Training rows. A learner gets them unscaled, free of NaN, with every label from 0 to k-1 (k >= 2) present."""

    values: np.ndarray  # (rows, features)
    names: tuple[str, ...]
    labels: np.ndarray  # integers, mildest grade first
    patients: np.ndarray  # integers; rows that share one are never split
    weights: np.ndarray  # mean 1
    sites: np.ndarray | None = None  # integers, where the cohort names sites

    @property
    def n_classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def groups(self) -> dict[str, np.ndarray]:
        return group_indices(self.names)

    def rows(self, kept: np.ndarray) -> "Sample":
        sites = None if self.sites is None else self.sites[kept]
        return Sample(self.values[kept], self.names, self.labels[kept], self.patients[kept], self.weights[kept], sites)

    def columns(self, kept: np.ndarray) -> "Sample":
        return replace(self, values=self.values[:, kept], names=tuple(self.names[i] for i in kept))


class Scorer(Stored, ABC):
    """A fitted learner. It scores with NumPy alone, so a stored one does not depend on scikit-learn's version."""

    @abstractmethod
    def scores(self, values: np.ndarray) -> np.ndarray:
        """(rows, classes): the higher, the likelier."""

    def kernel_weights(self) -> dict[str, dict[str, float]]:
        """{feature group: {kernel: weight}}, for learners that weigh kernels."""
        return {}


class Learner(Settings):
    """A way to fit a `Scorer`, with at most one setting to tune."""

    tunes: ClassVar[str] = ""  # the name of that setting, whose higher values give the more flexible models

    def candidates(self) -> Sequence[float]:
        """Values of the tuned setting, from the simplest model to the most flexible."""
        return sorted(set(getattr(self, self.tunes))) if self.tunes else (1.0,)

    def for_rows(self, n_rows: int) -> Self:
        """The learner to tune and calibrate on parts of a sample of this size, so that they behave like the whole."""
        return self

    @abstractmethod
    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> Sequence[Scorer]:
        """One scorer for each of `candidates`, so that each fit can start from the one before."""


class Selector(Settings):
    """A way to drop features, applied inside each training fold."""

    @abstractmethod
    def select(self, sample: Sample, seed: int) -> tuple[np.ndarray, str]:
        """The positions of the columns to keep (never none), and a note for the report, or ""."""
