"""A support vector machine on a given kernel matrix, by sequential minimal optimisation.

With b_i = y_i alpha_i, the dual is: maximise y.b - b'Kb / 2, where sum(b) = 0 and b_i lies between 0 and y_i C_i.
Pairs are chosen by second-order gain (Fan, Chen and Lin 2005).
"""

import numpy as np
from numba import njit

# Bounds the time spent on a nearly singular kernel with a huge C.
_MAX_STEPS_PER_ROW = 2_000
_BARRED = 1e30


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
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
    gains = np.empty(n)
    for k in range(n):
        slopes[k] = signs[k]
        diagonal[k] = gram[k, k]
        _mark_bounds(k, signs, costs, duals, no_rise, no_fall)
    for i in range(n):
        if duals[i] != 0:
            row, dual = gram[i], duals[i]
            for k in range(n):
                slopes[k] -= dual * row[k]

    top = bottom = 0.0
    for _ in range(_MAX_STEPS_PER_ROW * n):
        top, bottom = -_BARRED, _BARRED
        for k in range(n):
            gains[k] = slopes[k] - no_rise[k]
            top = max(top, gains[k])
            bottom = min(bottom, slopes[k] + no_fall[k])
        if top - bottom < tolerance:
            break
        i = _position(gains, top)
        row, own, best = gram[i], diagonal[i], 0.0
        for k in range(n):
            excess = max(top - slopes[k] - no_fall[k], 0.0)
            gains[k] = excess * excess / max(own + diagonal[k] - 2 * row[k], 1e-30)
            best = max(best, gains[k])
        j = _position(gains, best)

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


@njit(cache=True, nogil=True)
def _mark_bounds(
    k: int, signs: np.ndarray, costs: np.ndarray, duals: np.ndarray, no_rise: np.ndarray, no_fall: np.ndarray
) -> None:
    no_rise[k] = 0.0 if duals[k] < max(signs[k] * costs[k], 0.0) else _BARRED
    no_fall[k] = 0.0 if duals[k] > min(signs[k] * costs[k], 0.0) else _BARRED


@njit(cache=True, nogil=True)
def _position(values: np.ndarray, wanted: float) -> int:
    found = 0
    for k in range(len(values)):  # without an early exit, this loop is vectorised
        found = max(found, k if values[k] == wanted else 0)
    return found
