"""A support vector machine on a given kernel matrix, by sequential minimal optimisation.

With b_i = y_i alpha_i, the dual is: maximise y.b - b'Kb / 2, where sum(b) = 0 and b_i lies between 0 and y_i C_i.
Pairs are chosen by second-order gain (Fan, Chen and Lin 2005).
"""

from functools import partial

import numpy as np

from gleason.core.compiled import compiled

# Bounds the time spent on a nearly singular kernel with a huge C.
_MAX_STEPS_PER_ROW = 2_000
_BARRED = 1e30
_POSITION_BITS = 2**20 - 1
_LEAST_KEY = -(2**63)


@partial(compiled, fastmath=True)
def solve_svm(
    gram: np.ndarray, signs: np.ndarray, costs: np.ndarray, duals: np.ndarray, tolerance: float
) -> tuple[float, float]:
    """Improve the feasible `duals` in place until no pair violates optimality by `tolerance`.

    Returns the dual objective and the intercept.
    """
    n = len(signs)
    slopes = np.empty(n)
    diagonal = np.empty(n)
    no_rise = np.empty(n)  # _BARRED where a dual is at its upper bound, else 0
    no_fall = np.empty(n)
    reach = 0.0  # roughly how far the scores can differ from each other
    for k in range(n):
        slopes[k] = signs[k]
        diagonal[k] = gram[k, k]
        reach += costs[k] * abs(diagonal[0] + diagonal[k] - 2 * gram[0, k]) / 20
        _mark_bounds(k, signs, costs, duals, no_rise, no_fall)
    for i in range(n):
        if duals[i] != 0:
            row, dual = gram[i], duals[i]
            for k in range(n):
                slopes[k] -= dual * row[k]

    # Under a small C the scores hardly differ, and a fixed tolerance would leave their order to chance.
    tolerance = max(tolerance * min(reach, 1.0), 1e-9)
    top = bottom = 0.0
    for _ in range(_MAX_STEPS_PER_ROW * n):
        highest = lowest = _LEAST_KEY
        for k in range(n):
            highest = max(highest, _key(slopes[k] - no_rise[k], k))
            lowest = max(lowest, _key(-slopes[k] - no_fall[k], k))
        i, j = highest & _POSITION_BITS, lowest & _POSITION_BITS
        top, bottom = slopes[i] - no_rise[i], slopes[j] + no_fall[j]
        if not top - bottom >= tolerance:
            break
        row, own, best = gram[i], diagonal[i], _LEAST_KEY
        for k in range(n):
            excess = max(top - slopes[k] - no_fall[k], 0.0)
            best = max(best, _key(excess * excess / max(own + diagonal[k] - 2 * row[k], 1e-30), k))
        j = best & _POSITION_BITS

        ceiling, floor = max(signs[i] * costs[i], 0.0), min(signs[j] * costs[j], 0.0)
        room_i, room_j = ceiling - duals[i], duals[j] - floor
        step = min((top - slopes[j]) / max(own + diagonal[j] - 2 * row[j], 1e-30), min(room_i, room_j))
        duals[i] = ceiling if step == room_i else duals[i] + step
        duals[j] = floor if step == room_j else duals[j] - step
        _mark_bounds(i, signs, costs, duals, no_rise, no_fall)
        _mark_bounds(j, signs, costs, duals, no_rise, no_fall)
        other = gram[j]
        for k in range(n):
            slopes[k] -= step * (np.float64(row[k]) - np.float64(other[k]))

    objective, free_slopes, n_free = 0.0, 0.0, 0
    for k in range(n):
        objective += duals[k] * (signs[k] + slopes[k]) / 2
        if no_rise[k] == 0 and no_fall[k] == 0:
            free_slopes += slopes[k]
            n_free += 1
    return objective, free_slopes / n_free if n_free else (max(top, -1e3) + min(bottom, 1e3)) / 2


@compiled
def _mark_bounds(
    k: int, signs: np.ndarray, costs: np.ndarray, duals: np.ndarray, no_rise: np.ndarray, no_fall: np.ndarray
) -> None:
    no_rise[k] = 0.0 if duals[k] < max(signs[k] * costs[k], 0.0) else _BARRED
    no_fall[k] = 0.0 if duals[k] > min(signs[k] * costs[k], 0.0) else _BARRED


@compiled
def _key(value: float, position: int) -> int:
    """An integer that sorts like `value`, with `position` in its last bits. Numba vectorises only integer maxima."""
    bits = np.float64(value).view(np.int64)
    return (bits ^ ((bits >> 63) & ~_LEAST_KEY)) & ~_POSITION_BITS | position  # type: ignore[return-value]
