"""Standardising a group of columns and reducing it to its principal components."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gleason.learn.scaling import Standardiser
from gleason.learn.stored import Stored, require

# Evenly spaced rows up to this many fix the scaling and the axes, so that a huge table is never copied whole.
MAX_FITTING_ROWS = 20_000


@dataclass(frozen=True)
class Projection(Stored, tag="projection"):
    columns: np.ndarray
    standardise: Standardiser
    axes: np.ndarray | None  # (columns, components); None keeps the standardised columns
    n_features: int  # of the whole table

    def __post_init__(self) -> None:
        columns = self.columns
        require(columns.ndim == 1 and columns.dtype.kind == "i", "a feature group's columns are damaged")
        inside = (columns >= 0) & (columns < self.n_features)
        require(columns.size and inside.all(), "a feature group's columns do not exist")
        require(columns.shape == self.standardise.mean.shape, "the scaling does not fit its feature group")
        fits = self.axes is None or (self.axes.ndim == 2 and len(self.axes) == len(columns))
        require(fits, "the principal axes do not fit their feature group")

    @classmethod
    def fit(cls, values: np.ndarray, columns: np.ndarray, variance_share: float) -> Self:
        """Keep the fewest components that hold `variance_share` of the standardised columns' variance."""
        rows = np.linspace(0, len(values) - 1, min(len(values), MAX_FITTING_ROWS)).round().astype(int)
        group = values[np.ix_(rows, columns)]
        standardise = Standardiser.fit(group)
        axes = _principal_axes(standardise(group), variance_share) if variance_share < 1 else None
        return cls(columns, standardise, axes, values.shape[1])

    @property
    def width(self) -> int:
        return len(self.columns) if self.axes is None else self.axes.shape[1]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        standardised = self.standardise(values[:, self.columns])
        return standardised if self.axes is None else standardised @ self.axes


def _principal_axes(centred: np.ndarray, variance_share: float) -> np.ndarray:
    """From the eigenvectors of the smaller of X'X and XX'."""
    wide = centred.shape[1] > len(centred)
    energies, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    energies, vectors = energies[::-1].clip(0), vectors[:, ::-1]
    if energies[0] < 1e-6:  # every column is constant
        return np.zeros((centred.shape[1], 1))
    count = np.searchsorted(np.cumsum(energies), variance_share * energies.sum() * (1 - 1e-12)) + 1
    return centred.T @ vectors[:, :count] / np.sqrt(energies[:count]) if wide else vectors[:, :count].copy()
