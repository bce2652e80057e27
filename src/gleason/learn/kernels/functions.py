"""Kernel functions, and the dot products and distances that all of them are computed from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gleason.learn.stored import Stored, require

# exp(-80) is nothing beside 1, and smaller numbers turn subnormal in single precision, which is slow.
_LEAST_EXPONENT = -80.0


class Pairs(NamedTuple):
    """x . y and |x - y|^2 for some pairs of points."""

    dots: np.ndarray
    squared_distances: np.ndarray

    @classmethod
    def between(cls, points: np.ndarray, others: np.ndarray) -> Self:
        dots = points @ others.T
        squared = np.add.outer(_squared_norms(points), _squared_norms(others))
        squared -= dots
        squared -= dots
        return cls(dots, np.maximum(squared, 0, out=squared))

    @classmethod
    def each_with_itself(cls, points: np.ndarray) -> Self:
        return cls(_squared_norms(points), np.zeros(len(points)))


def _squared_norms(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)


@dataclass(frozen=True)
class Kernel(Stored, tag="kernel"):
    """k(x, y) = (x . y + offset)^degree exp(-decay |x - y|^2), a family that holds every kernel we use."""

    name: str
    degree: float = 0.0
    offset: float = 1.0
    decay: float = 0.0

    def __post_init__(self) -> None:
        sound = 0 <= self.degree <= 10 and 0 <= self.offset < np.inf and 0 <= self.decay < np.inf
        require(isinstance(self.name, str) and sound, "a kernel's parameters are out of range")

    @classmethod
    def gaussian(cls, sigma: float) -> Self:
        return cls(f"gaussian {sigma:g}", decay=1 / (2 * sigma**2))

    @classmethod
    def polynomial(cls, degree: int) -> Self:
        return cls(f"polynomial {degree}", degree=degree)

    @classmethod
    def linear(cls) -> Self:
        return cls("linear", degree=1, offset=0.0)

    @classmethod
    def geometric_mean(cls, kernels: Sequence["Kernel"]) -> Self:
        """|k_1 k_2 ... k_m|^(1/m) of Gaussian and polynomial kernels. It need not be positive definite."""
        degree, decay = np.mean([(kernel.degree, kernel.decay) for kernel in kernels], axis=0)
        return cls("product", degree=float(degree), decay=float(decay))

    def __call__(self, pairs: Pairs) -> np.ndarray:
        """A new array."""
        if not self.degree:
            return self._gaussian_factor(pairs)
        values = base = pairs.dots + self.offset
        if self.degree % 1:
            values = np.abs(base) ** self.degree
        else:
            for _ in range(int(self.degree) - 1):  # far quicker than a general power
                values = values * base
        return values * self._gaussian_factor(pairs) if self.decay else values

    def _gaussian_factor(self, pairs: Pairs) -> np.ndarray:
        exponents = pairs.squared_distances * -self.decay
        return np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents)
