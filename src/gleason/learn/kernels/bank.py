"""Kernels over projected feature groups, and the scorer that is a weighted sum of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gleason.learn.base import Scorer
from gleason.learn.kernels.functions import Kernel, Pairs
from gleason.learn.kernels.projection import Projection
from gleason.learn.stored import Stored, require

Points = tuple[np.ndarray, ...]  # the same rows, once in each space of a bank

_BLOCK_CELLS = 65_536


def row_blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Slices of rows whose temporary arrays stay in the processor's cache."""
    step = max(_BLOCK_CELLS // max(n_columns, 1), 32)
    return (slice(start, min(start + step, n_rows)) for start in range(0, max(n_rows, 1), step))


def take(points: Points, rows: np.ndarray | slice) -> Points:
    return tuple(each[rows] for each in points)


@dataclass(frozen=True)
class Space(Stored, tag="kernel-space"):
    """One or more feature groups side by side, and the kernels that compare rows there."""

    name: str
    projections: tuple[Projection, ...]
    kernels: tuple[Kernel, ...]

    def __post_init__(self) -> None:
        require(self.projections and all(isinstance(p, Projection) for p in self.projections), "a group is damaged")
        require(self.kernels and all(isinstance(k, Kernel) for k in self.kernels), "a kernel is damaged")

    @cached_property
    def width(self) -> int:
        return sum(projection.width for projection in self.projections)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        points = np.empty((len(values), self.width))
        for rows in row_blocks(*values.shape):
            points[rows] = np.concatenate([projection(values[rows]) for projection in self.projections], axis=1)
        return points


@dataclass(frozen=True)
class KernelBank(Stored, tag="kernel-bank"):
    """Every kernel of every space, in order, each scaled so that its mean k(x, x) in training is 1."""

    spaces: tuple[Space, ...]
    scales: np.ndarray

    def __post_init__(self) -> None:
        require(self.spaces and all(isinstance(space, Space) for space in self.spaces), "the kernels are damaged")
        require(self.scales.shape == (sum(len(s.kernels) for s in self.spaces),), "a kernel lacks its scale")

    @classmethod
    def fit(cls, spaces: Sequence[Space], values: np.ndarray) -> tuple[Self, Points]:
        """The bank, and `values` in its spaces."""
        points = tuple(space(values) for space in spaces)
        diagonals = zip(spaces, map(Pairs.each_with_itself, points), strict=True)
        means = np.array([kernel(pairs).mean() for space, pairs in diagonals for kernel in space.kernels])
        return cls(tuple(spaces), 1 / np.where(means > 1e-12, means, 1.0)), points

    def project(self, values: np.ndarray) -> Points:
        return tuple(space(values) for space in self.spaces)

    def mix(self, weights: np.ndarray, points: Points, others: Points) -> np.ndarray:
        """The weighted sum of the kernels between `points` and `others`."""
        total = np.zeros((len(points[0]), len(others[0])))
        return self._add_to(total, weights, lambda space: Pairs.between(points[space], others[space]))

    def mix_diagonal(self, weights: np.ndarray, points: Points) -> np.ndarray:
        return self._add_to(np.zeros(len(points[0])), weights, lambda space: Pairs.each_with_itself(points[space]))

    def triangles(self, points: Points) -> np.ndarray:
        """(kernels, n (n + 1) / 2): each kernel's lower triangle, row after row, less a constant.

        An SVM with an intercept is blind to the constant, and without it single precision resolves wide Gaussians.
        """
        n = len(points[0])
        packed = np.empty((len(self.scales), n * (n + 1) // 2), dtype=np.float32)
        first = 0
        for space, here in zip(self.spaces, points, strict=True):
            constants = [np.median(kernel(Pairs.between(here[:1], here))) for kernel in space.kernels]
            for rows in row_blocks(n, n):
                lower = np.tri(rows.stop - rows.start, rows.stop, rows.start, dtype=bool)
                pairs = Pairs(*(each[lower] for each in Pairs.between(here[rows], here[: rows.stop])))
                cells = slice(rows.start * (rows.start + 1) // 2, rows.stop * (rows.stop + 1) // 2)
                for m, (kernel, constant) in enumerate(zip(space.kernels, constants, strict=True), first):
                    values = kernel(pairs)
                    values -= constant
                    np.multiply(values, self.scales[m], out=packed[m, cells])
            first += len(space.kernels)
        return packed

    def _add_to(self, total: np.ndarray, weights: np.ndarray, pairs_in: Callable[[int], Pairs]) -> np.ndarray:
        """Kernels and spaces without weight are not computed."""
        factors = iter((weights * self.scales).tolist())
        for position, space in enumerate(self.spaces):
            if terms := [(kernel, factor) for kernel in space.kernels if (factor := next(factors))]:
                pairs = pairs_in(position)
                for kernel, factor in terms:
                    values = kernel(pairs)
                    values *= factor
                    total += values
        return total


@dataclass(frozen=True)
class KernelScorer(Scorer, tag="kernel-machine"):
    """f(x) = sum_i coefficients_i sum_m weights_m k_m(x, anchor_i) + intercepts."""

    holds_rows = True

    bank: KernelBank
    weights: np.ndarray
    anchors: Points
    coefficients: np.ndarray  # (anchors, classes); one column for two classes, that of the second
    intercepts: np.ndarray
    weights_learnt: bool = False

    def __post_init__(self) -> None:
        require(self.weights.shape == self.bank.scales.shape, "the kernel weights do not fit the kernels")
        fits = self.coefficients.ndim == 2 and self.intercepts.shape == self.coefficients.shape[1:]
        require(fits, "the coefficients do not fit the classes")
        shapes = [(len(self.coefficients), space.width) for space in self.bank.spaces]
        require([each.shape for each in self.anchors] == shapes, "the support vectors do not fit the kernels")

    def without_idle_anchors(self) -> Self:
        used = np.flatnonzero(self.coefficients.any(axis=1))
        return replace(self, anchors=take(self.anchors, used), coefficients=self.coefficients[used])

    def scores(self, values: np.ndarray) -> np.ndarray:
        margins = np.empty((len(values), len(self.intercepts)))
        for rows in row_blocks(len(values), len(self.coefficients)):
            gram = self.bank.mix(self.weights, self.bank.project(values[rows]), self.anchors)
            margins[rows] = gram @ self.coefficients + self.intercepts
        return margins * [-1, 1] if margins.shape[1] == 1 else margins

    def kernel_weights(self) -> dict[str, dict[str, float]]:
        if not self.weights_learnt:
            return {}
        weights = iter(self.weights.tolist())
        return {space.name: {kernel.name: next(weights) for kernel in space.kernels} for space in self.bank.spaces}
