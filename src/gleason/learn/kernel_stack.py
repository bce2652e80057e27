"""Many symmetric matrices of one size. Reading them takes most of MKL's time, so only lower triangles are read."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit


@dataclass(frozen=True)
class KernelStack:
    cells: np.ndarray  # (kernels, cells)
    starts: np.ndarray  # where each row begins among a kernel's cells

    @classmethod
    def of_squares(cls, kernels: np.ndarray) -> Self:
        n = kernels.shape[1]
        return cls(kernels.reshape(len(kernels), -1), np.arange(n) * n)

    @classmethod
    def of_triangles(cls, triangles: np.ndarray, n: int) -> Self:
        return cls(triangles, np.arange(n).cumsum())

    def mix(self, weights: np.ndarray) -> np.ndarray:
        """sum_m weights_m K_m less a constant, in single precision."""
        gram = np.empty((len(self.starts), len(self.starts)), dtype=np.float32)
        _mix(self.cells, self.starts, weights, gram)
        return gram

    def times(self, duals: np.ndarray) -> np.ndarray:
        """(kernels, problems, rows): K_m duals_p, right only in the rows where duals_p is not 0."""
        products = np.zeros((len(self.cells), *duals.shape))
        _multiply(self.cells, self.starts, duals, products)
        return products


@njit(cache=True, nogil=True, fastmath=True)
def _mix(cells: np.ndarray, starts: np.ndarray, weights: np.ndarray, gram: np.ndarray) -> None:
    n = len(starts)
    constant = 0.0
    for m in range(len(weights)):
        constant += weights[m] * cells[m, starts[n - 1]]
    total = np.empty(n)
    for i in range(n):
        for j in range(i + 1):
            total[j] = -constant
        for m in range(len(weights)):
            if weights[m] != 0:
                row, weight = cells[m, starts[i] :], weights[m]
                for j in range(i + 1):
                    total[j] += weight * row[j]
        for j in range(i + 1):
            gram[i, j] = total[j]
    for first in range(0, n, 16):  # mirror, a cache line's width at a time
        for j in range(min(first + 16, n)):
            for i in range(max(first, j + 1), min(first + 16, n)):
                gram[j, i] = gram[i, j]


@njit(cache=True, nogil=True, fastmath=True)
def _multiply(cells: np.ndarray, starts: np.ndarray, duals: np.ndarray, products: np.ndarray) -> None:
    for m in range(len(cells)):
        for i in range(len(starts)):
            row = cells[m, starts[i] :]
            for p in range(len(duals)):
                dual = duals[p, i]
                if dual != 0:
                    others, product = duals[p], products[m, p]
                    total = dual * row[i]
                    for j in range(i):
                        total += row[j] * others[j]
                        product[j] += dual * row[j]
                    product[i] += total
