"""The maximal correlation coefficient (MCC) of a co-occurrence matrix, given as its occupied cells."""

import math

import numpy as np

from gleason.core.compiled import compiled


@compiled
def falls_apart(rows: np.ndarray, columns: np.ndarray, low: int, span: int, links: np.ndarray) -> bool:
    """Whether some rows share no column with the rest, as in most kernels: then MCC is 1. A row's columns are bits."""
    for i in range(span):
        links[i] = 0
    every = np.uint64(0)
    for cell in range(len(rows)):
        bit = np.uint64(1) << np.uint64(columns[cell] - low)
        links[np.uint32(rows[cell] - low)] |= bit
        every |= bit
    reached, before = links[np.uint32(rows[0] - low)], np.uint64(0)
    while reached != before:
        before = reached
        for i in range(span):
            reached |= links[i] * np.uint64((links[i] & reached) != 0)
    return bool(reached != every)


@compiled
def maximal_correlation(
    rows: np.ndarray,
    columns: np.ndarray,
    shares: np.ndarray,
    low: int,
    by_row: np.ndarray,
    by_column: np.ndarray,
    start: np.ndarray,
    scratch: np.ndarray,
) -> float:
    """Lanczos iteration on f(i) -> E[E[f | j] | i] over functions of mean zero, whose top eigenvalue is MCC².

    The marginals begin at the row and column `low`.
    """
    n, most_steps = len(by_row), scratch.shape[1]
    diagonal, beside, previous, current = scratch[0], scratch[1], scratch[2], scratch[3]
    following, given_column = scratch[4], scratch[5]
    for i in range(n):
        current[i], following[i] = 0.0, start[low + i]
    top, steps = 0.0, 0
    while steps < most_steps:
        mean = variance = 0.0
        for i in range(n):
            mean += by_row[i] * following[i]
        for i in range(n):
            variance += by_row[i] * (following[i] - mean) * (following[i] - mean)
        if variance < 1e-20:
            break
        norm = beside[steps] = math.sqrt(variance)
        for i in range(n):
            previous[i], current[i] = current[i], (following[i] - mean) / norm
            following[i] = given_column[i] = 0.0
        for cell in range(len(shares)):
            given_column[np.uint32(columns[cell] - low)] += shares[cell] * current[np.uint32(rows[cell] - low)]
        along = 0.0
        for j in range(n):
            if by_column[j] > 0:
                given_column[j] /= by_column[j]
                along += by_column[j] * given_column[j] * given_column[j]
        for cell in range(len(shares)):
            following[np.uint32(rows[cell] - low)] += shares[cell] * given_column[np.uint32(columns[cell] - low)]
        for i in range(n):
            following[i] = following[i] / by_row[i] - along * current[i] - norm * previous[i] if by_row[i] > 0 else 0.0
        diagonal[steps] = along
        steps += 1
        if steps % 2 == 0:
            before, top = top, _top_eigenvalue(diagonal[:steps], beside)
            if top - before <= 1e-12 * top:
                return math.sqrt(top)
    return math.sqrt(_top_eigenvalue(diagonal[:steps], beside)) if steps else 0.0


@compiled
def _top_eigenvalue(diagonal: np.ndarray, beside: np.ndarray) -> float:
    """Of a tridiagonal matrix with eigenvalues in [0, 1], by Laguerre's method on its determinant, from above.

    `beside[k]` joins rows k - 1 and k.
    """
    x, n = 1.0 + 1e-9, len(diagonal)
    while True:
        first = second = inverse = slope = curve = 0.0  # `first` and `second` are Σ 1 / (x - λ) and Σ 1 / (x - λ)²
        for k in range(n):  # the determinant is a product of pivots; `slope` and `curve` are derivatives over the pivot
            pull = beside[k] * beside[k] * inverse
            inverse = 1 / (x - diagonal[k] - pull)
            slope, curve = (1 + pull * slope) * inverse, pull * (curve - 2 * slope * slope) * inverse
            first += slope
            second += slope * slope - curve
        if not 0 < first < 1e14:
            return min(max(x, 0.0), 1.0)
        x -= n / (first + math.sqrt(max((n - 1) * (n * second - first * first), 0.0)))
