"""Multiple kernel learning on a user's own kernel matrices."""

from functools import partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from gleason.core.compiled import compiled
from gleason.core.errors import InputError, suggest
from gleason.learn.kernels.machine import Solver
from gleason.learn.kernels.mkl_solvers import MAX_STEPS, MKLSolution, solve_path
from gleason.learn.kernels.stack import KernelStack

_ROUNDING = 1e-4


def solve_mkl(
    kernels: ArrayLike,
    y: ArrayLike,
    C: float = 10.0,
    *,
    sample_weight: ArrayLike | None = None,
    solver: Solver = "newton",
    tolerance: float = 0.01,
) -> MKLSolution:
    """Learn one set of kernel weights, on the simplex, for the one-vs-all SVMs of the labels `y`.

    `kernels` (m, n, n) are symmetric and positive semi-definite, and are used as given. Either solver stops at a
    relative duality gap of `tolerance`, or where no step lowers the objective; the result holds the gap reached.

    >>> x = np.array([-2.0, -1, 1, 2])
    >>> solve_mkl([np.outer(x, x), np.ones((4, 4))], ["G3", "G3", "G4", "G4"]).weights.round(2)
    array([1., 0.])
    """
    for name, value in [("C", C), ("tolerance", tolerance)]:
        if not (isinstance(value, Real) and 0 < value < np.inf):
            raise InputError(f"{name} must be one positive number, not {value!r:.60}.")
    if solver not in MAX_STEPS:
        raise InputError(f"unknown solver '{solver}'. {suggest(str(solver), MAX_STEPS)}")
    matrices, labels = _numbers(kernels, "kernels"), np.asarray(y)
    if labels.ndim != 1 or matrices.shape[1:] != 2 * labels.shape or not matrices.size:
        raise InputError(
            f"kernels must have shape (m, n, n) and y shape (n,), not {matrices.shape} and {labels.shape}."
        )
    labels = _class_numbers(labels)
    weights = np.ones(len(labels)) if sample_weight is None else _numbers(sample_weight, "sample_weight").astype(float)
    if weights.shape != labels.shape or not ((weights >= 0) & (weights < np.inf)).all():
        raise InputError("sample_weight must hold one finite number, 0 or more, for each label.")
    if len(np.unique(labels[weights > 0])) < 2:
        raise InputError("y holds one class, and MKL needs at least two.")
    _check_kernels(matrices)
    return next(solve_path(KernelStack.of_squares(matrices), labels, weights, [float(C)], solver, tolerance))


def _numbers(given: ArrayLike, name: str) -> np.ndarray:
    """In double precision, or in single where they come so: a copy of large kernels may not fit in memory."""
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError(f"the parts of {name} differ in size.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be an array of real numbers, or a list of such arrays, not of {array.dtype}.")
    return np.ascontiguousarray(array, dtype=np.float32 if array.dtype == np.float32 else float)


def _class_numbers(labels: np.ndarray) -> np.ndarray:
    try:
        classes, numbers = np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError("y has missing labels, or mixes text and numbers. Drop the rows that have no label.") from None
    if (classes != classes).any():
        raise InputError("y holds NaN. Drop the rows that have no label.")
    if classes.dtype.kind == "f" and len(classes) > 2 and (classes != classes.round()).any():
        raise InputError("y holds fractions, but MKL classifies. Give each row's class as an integer or as text.")
    return numbers


def _check_kernels(kernels: np.ndarray) -> None:
    """The solver reads lower triangles only, and would give an answer whatever the rest holds."""
    probe = np.random.default_rng(0).standard_normal(kernels.shape[1:2])
    right, left = _both_products(kernels, probe)
    diagonals = kernels.diagonal(axis1=1, axis2=2)
    with np.errstate(invalid="ignore"):
        noise = _ROUNDING * np.abs(diagonals).max(axis=1, keepdims=True)
        faults = {
            "holds NaN or infinity.": ~np.isfinite(right),
            "is not positive semi-definite. Does it hold distances? A kernel holds similarities.": (
                diagonals + diagonals[:, :1] - kernels[:, 0] - kernels[:, :, 0] < -noise
            ),
            "is not symmetric. Each kernel compares the training rows with themselves.": np.abs(right - left) > noise,
        }
    for fault, found in faults.items():
        if found.any():
            raise InputError(f"kernels[{found.any(axis=1).argmax()}] {fault}")


@partial(compiled, fastmath={"reassoc", "contract"})
def _both_products(kernels: np.ndarray, probe: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """K v and K'v of each kernel, in one pass over memory. For a random v they agree only if K is symmetric."""
    right, left = np.empty(kernels.shape[:2]), np.zeros(kernels.shape[:2])
    for m in range(len(kernels)):
        column_sums = left[m]
        for i in range(len(probe)):
            row, factor, row_sum = kernels[m, i], probe[i], 0.0
            for j in range(len(probe)):
                row_sum += row[j] * probe[j]
                column_sums[j] += row[j] * factor
            right[m, i] = row_sum
    return right, left
