"""Standardising columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gleason.learn.stored import Stored, require


@dataclass(frozen=True)
class Standardiser(Stored, tag="standardiser"):
    mean: np.ndarray
    spread: np.ndarray

    def __post_init__(self) -> None:
        require(self.mean.shape == self.spread.shape and (self.spread > 0).all(), "the scaling is inconsistent")

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        mean, spread = values.mean(axis=0), values.std(axis=0)
        # A constant column's spread is rounding noise, which must not be blown up.
        return cls(mean, np.where(spread > 1e-10 * np.abs(mean), spread, 1.0))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / self.spread
