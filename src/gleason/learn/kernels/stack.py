"""Many symmetric matrices of one size. Reading them takes most of MKL's time, so only lower triangles are read."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from gleason.core.compiled import compiled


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
        used = np.flatnonzero(weights).tolist()
        padding = -len(used) % 4
        factors = np.array(weights[used].tolist() + [0.0] * padding)
        _mix(self.cells, self.starts, np.array(used + used[-1:] * padding), factors, gram)
        return gram

    def times(self, duals: np.ndarray) -> np.ndarray:
        """(kernels, problems, rows): K_m duals_p, right only in the rows where duals_p is not 0."""
        products = np.zeros((len(self.cells), *duals.shape))
        _multiply(self.cells, self.starts, duals, products)
        return products


@partial(compiled, fastmath=True)
def _mix(cells: np.ndarray, starts: np.ndarray, used: np.ndarray, weights: np.ndarray, gram: np.ndarray) -> None:
    n = len(starts)
    constant = 0.0
    for k in range(len(used)):
        constant += weights[k] * cells[used[k], starts[n - 1]]
    total = np.empty(n)
    for i in range(n):
        for j in range(i + 1):
            total[j] = -constant
        for k in range(0, len(used), 4):  # four kernels at a time keep more loads from memory in flight
            a, b = cells[used[k], starts[i] :], cells[used[k + 1], starts[i] :]
            c, d = cells[used[k + 2], starts[i] :], cells[used[k + 3], starts[i] :]
            of_a, of_b, of_c, of_d = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
            for j in range(i + 1):
                total[j] += of_a * a[j] + of_b * b[j] + of_c * c[j] + of_d * d[j]
        for j in range(i + 1):
            gram[i, j] = total[j]
    for first in range(0, n, 16):  # mirror, a cache line's width at a time
        for j in range(min(first + 16, n)):
            for i in range(max(first, j + 1), min(first + 16, n)):
                gram[j, i] = gram[i, j]


@partial(compiled, fastmath=True)
def _multiply(cells: np.ndarray, starts: np.ndarray, duals: np.ndarray, products: np.ndarray) -> None:
    """Four rows at a time, which keeps more loads from memory in flight. Single rows finish the diagonal blocks."""
    n = len(starts)
    for m in range(len(cells)):
        for i in range(0, n - 3, 4):
            a, b = cells[m, starts[i] :], cells[m, starts[i + 1] :]
            c, d = cells[m, starts[i + 2] :], cells[m, starts[i + 3] :]
            for p in range(len(duals)):
                dual, product = duals[p], products[m, p]
                of_a, of_b, of_c, of_d = dual[i], dual[i + 1], dual[i + 2], dual[i + 3]
                if of_a == 0 and of_b == 0 and of_c == 0 and of_d == 0:
                    continue
                sum_a = sum_b = sum_c = sum_d = 0.0
                for j in range(i):
                    sum_a += a[j] * dual[j]
                    sum_b += b[j] * dual[j]
                    sum_c += c[j] * dual[j]
                    sum_d += d[j] * dual[j]
                    product[j] += of_a * a[j] + of_b * b[j] + of_c * c[j] + of_d * d[j]
                product[i], product[i + 1], product[i + 2], product[i + 3] = sum_a, sum_b, sum_c, sum_d
        for i in range(n):
            for j in range(i - i % 4 if i < n - n % 4 else 0, i + 1):
                cell = cells[m, starts[i] + j]
                for p in range(len(duals)):
                    products[m, p, i] += cell * duals[p, j]
                    products[m, p, j] += cell * duals[p, i] * (j < i)
