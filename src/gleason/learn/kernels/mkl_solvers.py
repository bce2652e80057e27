"""Two ways to minimise the MKL objective over the simplex of kernel weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import nnls

from gleason.learn.kernels.machine import Solver
from gleason.learn.kernels.mkl_objective import Machines, Objective, one_vs_all
from gleason.learn.kernels.stack import KernelStack

MAX_STEPS = {"newton": 100, "reduced-gradient": 2_000}
_MAX_BACKTRACKS = 15


@dataclass(frozen=True)
class MKLSolution:
    """Class p scores a row x with sum_i coefficients[i, p] sum_m weights[m] K_m(x, x_i) + intercepts[p].

    Classes are in sorted order. Two classes have one column, that of the second.
    """

    weights: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    objective: float
    duality_gap: float  # relative: the optimum is at least objective * (1 - duality_gap)
    steps: int


def solve_path(
    stack: KernelStack,
    labels: np.ndarray,
    row_weights: np.ndarray,
    costs: Sequence[float],
    solver: Solver,
    tolerance: float,
) -> Iterator[MKLSolution]:
    """A solution for each value of C in `costs`, each started from the one before."""
    signs = one_vs_all(labels)
    weights = np.full(len(stack.cells), 1 / len(stack.cells))
    duals, bounds = np.zeros_like(signs), row_weights
    for cost in costs:
        objective = Objective(stack, signs, cost * row_weights, svm_tolerance=min(tolerance / 10, 1e-3))
        duals = _carry_over(duals, bounds, objective.costs)
        solution = minimise(objective, objective.machines(weights, duals), solver, tolerance)
        weights, duals, bounds = solution.weights, solution.coefficients.T, objective.costs
        yield solution


def _carry_over(duals: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Feasible duals under new bounds: they grow with C where most are at their bound, and otherwise stay."""
    at_bound = (np.abs(duals) == old) & (duals != 0)
    ratio = new.max() / old.max()
    if ratio > 1 and 2 * np.count_nonzero(at_bound) < np.count_nonzero(duals):
        return duals
    return np.where(at_bound, np.sign(duals) * new, (duals * ratio).clip(-new, new))


def minimise(objective: Objective, at: Machines, solver: Solver, tolerance: float) -> MKLSolution:
    for steps in range(MAX_STEPS[solver] + 1):
        gradient, products = objective.gradient(at)
        gap = max(gradient @ at.weights - gradient.min(), 0.0) / at.objective
        if gap <= tolerance or steps == MAX_STEPS[solver]:
            break
        step = _newton_step if solver == "newton" else _reduced_gradient_step
        if (better := step(objective, at, gradient, products)) is None:
            break
        at = better
    return MKLSolution(at.weights, at.duals.T, at.intercepts, at.objective, float(gap), steps)


def _newton_step(objective: Objective, at: Machines, gradient: np.ndarray, products: np.ndarray) -> Machines | None:
    """Towards the minimum of J's quadratic model on the simplex."""
    hessian = objective.hessian(at, products) / at.objective
    hessian.flat[:: len(hessian) + 1] = hessian.diagonal() * (1 + 1e-9) + 1e-4
    target = _quadratic_minimum(hessian, (gradient - gradient @ at.weights) / at.objective, at.weights)
    return _line_search(objective, at, gradient, target)


def _quadratic_minimum(hessian: np.ndarray, gradient: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """argmin of g.(d - c) + (d - c)' H (d - c) / 2 on the simplex.

    With H = R'R that is the least |M d|, for M = R + (R'^-1 g - R c) 1'. And the u >= 0 that minimises
    |M u|^2 + (sum(u) - 1)^2, a non-negative least-squares problem, is a multiple of that d.
    """
    factor, _ = lapack.dpotrf(hessian)
    system = np.ones((len(centre) + 1, len(centre)))
    system[:-1] = factor + (blas.dtrsv(factor, gradient, trans=True) - factor @ centre)[:, None]
    wanted = np.zeros(len(system))
    wanted[-1] = 1
    multiple, _ = nnls(system, wanted, maxiter=100 * len(centre))
    return multiple / multiple.sum()


def _reduced_gradient_step(
    objective: Objective, at: Machines, gradient: np.ndarray, _products: np.ndarray
) -> Machines | None:
    """SimpleMKL's step: down the reduced gradient, dropping each kernel that reaches 0 while J falls."""
    start, largest = at, at.weights.argmax()
    direction = gradient[largest] - gradient
    while True:
        direction[(at.weights == 0) & (direction < 0)] = 0
        direction[largest] -= direction.sum()
        falling = np.flatnonzero(direction < 0)
        if not falling.size or at.weights[largest] == 0:
            break
        lengths = -at.weights[falling] / direction[falling]
        edge = (at.weights + lengths.min() * direction).clip(0)
        edge[falling[lengths <= lengths.min() * (1 + 1e-9)]] = 0
        at_edge = objective.machines(edge / edge.sum(), at.duals)
        negligible = np.abs(edge - at.weights).max() < 1e-5  # a change within the SVMs' rounding must not block
        if at_edge.objective >= at.objective and not negligible:
            at = _line_search(objective, at, gradient, at_edge.weights, at_edge) or at
            break
        at = at_edge
    return None if at is start else at


def _line_search(
    objective: Objective, at: Machines, gradient: np.ndarray, target: np.ndarray, trial: Machines | None = None
) -> Machines | None:
    """Backtrack from `target` until J has fallen enough (Armijo), each time to the minimum of a parabola."""
    slope, length = gradient @ (target - at.weights), 1.0
    if slope >= 0:
        return None
    trial = trial or objective.machines(target, at.duals)
    for _ in range(_MAX_BACKTRACKS):
        rise = trial.objective - at.objective
        if rise <= 1e-4 * length * slope:
            return trial
        length *= min(max(-slope * length / (2 * (rise - slope * length)), 0.1), 0.5)
        trial = objective.machines(at.weights + length * (target - at.weights), at.duals)
    return None
