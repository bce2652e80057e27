"""The objective of SimpleMKL (Rakotomamonjy et al. 2008), with its gradient and Hessian (Chapelle and
Rakotomamonjy 2008).

J(d) is the sum, over the one-vs-all problems, of the SVM objective under the kernel sum_m d_m K_m.
It is convex, and MKL minimises it over the weights d >= 0 that sum to 1.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from gleason.core.compiled import compiled
from gleason.core.errors import InputError
from gleason.learn.kernels.smo import solve_svm
from gleason.learn.kernels.stack import KernelStack


def one_vs_all(labels: np.ndarray) -> np.ndarray:
    """(problems, rows) of +1 and -1. Two classes make one problem, in which the second is positive."""
    classes = np.unique(labels)
    return np.where(labels == (classes[1:] if len(classes) == 2 else classes)[:, None], 1.0, -1.0)


@dataclass(frozen=True)
class Machines:
    """The SVMs that are optimal for some kernel weights."""

    weights: np.ndarray
    duals: np.ndarray  # (problems, rows): y_i alpha_i
    intercepts: np.ndarray
    objective: float
    gram: np.ndarray


@dataclass(frozen=True)
class Objective:
    stack: KernelStack
    signs: np.ndarray  # see `one_vs_all`
    costs: np.ndarray  # C for each row
    svm_tolerance: float

    def machines(self, weights: np.ndarray, start: np.ndarray) -> Machines:
        """J at `weights`, starting from the feasible duals `start`."""
        gram, duals = self.stack.mix(weights), start.copy()
        if not np.isfinite(gram).all():
            raise InputError("the kernels hold numbers too large to use. Scale each kernel to unit trace.")
        solved = [
            solve_svm(gram, signs, self.costs, each, self.svm_tolerance)
            for signs, each in zip(self.signs, duals, strict=True)
        ]
        objectives, intercepts = zip(*solved, strict=True)
        return Machines(weights, duals, np.array(intercepts), sum(objectives), gram)

    def gradient(self, at: Machines) -> tuple[np.ndarray, np.ndarray]:
        """dJ/dd_m = -sum_p b_p' K_m b_p / 2, and the products K_m b_p, which the Hessian needs too."""
        products = self.stack.times(at.duals)
        return products.reshape(len(products), -1) @ at.duals.ravel() / -2, products

    def hessian(self, at: Machines, products: np.ndarray) -> np.ndarray:
        """sum_p Q' K^-1 Q over the free support vectors, where Q's columns are the products K_m b_p.

        The constraint sum(b) = 0 is eliminated by measuring everything from one free support vector.
        """
        hessian = np.zeros((len(products), len(products)))
        for p, duals in enumerate(at.duals):
            free = np.flatnonzero((duals != 0) & (np.abs(duals) < self.costs))
            if len(free) < 2:
                continue
            for ridge in (1e-5, 1e-3, 1e-1):
                factor, failed = lapack.spotrf(_relative_gram(at.gram, free, ridge).T, clean=False, overwrite_a=True)
                if not failed:
                    pulls = (products[:, p, free[1:]] - products[:, p, free[:1]]).astype(np.float32)
                    half = blas.strsm(1.0, factor, pulls.T, trans_a=True).astype(float)
                    hessian += half.T @ half
                    break
        return hessian


@compiled
def _relative_gram(gram: np.ndarray, rows: np.ndarray, ridge: float) -> np.ndarray:
    """The lower triangle of the Gram matrix of phi(x_i) - phi(x_origin), the origin being the first of `rows`."""
    n = len(rows) - 1
    relative = np.empty((n, n), dtype=np.float32)
    to_origin = np.empty(n, dtype=np.float32)
    for i in range(n):
        row = gram[rows[i + 1]]
        to_origin[i] = row[rows[0]]
        shift = gram[rows[0], rows[0]] - to_origin[i]
        for j in range(i + 1):
            relative[i, j] = row[np.uint64(rows[j + 1])] - to_origin[j] + shift
        relative[i, i] = relative[i, i] * (1 + ridge) + 1e-20
    return relative
