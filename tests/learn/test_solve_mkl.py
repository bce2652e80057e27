import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from learn_samples import blobs
from scipy.optimize import minimize
from sklearn.metrics.pairwise import euclidean_distances, polynomial_kernel, rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from gleason.core.errors import InputError
from gleason.learn import solve_mkl
from gleason.learn.kernels.mkl_objective import Objective, one_vs_all
from gleason.learn.kernels.mkl_solvers import solve_path
from gleason.learn.kernels.stack import KernelStack

SOLVERS = ["newton", "reduced-gradient"]


def problem(n=45, classes=3, seed=0):
    """Four kernels on the signal, then four on the noise, each with a mean diagonal of 1."""
    sample = blobs(n, classes, seed, apart=2)
    kernels = []
    for part in np.hsplit(scale(sample.values), 2):
        kernels += [rbf_kernel(part, gamma=gamma) for gamma in (0.01, 0.1, 0.5)] + [polynomial_kernel(part, degree=2)]
    return np.array([kernel / kernel.diagonal().mean() for kernel in kernels]), sample.labels


def signs_of(labels):
    return np.array([np.where(labels == k, 1.0, -1) for k in range(int(labels.max() == 1), labels.max() + 1)])


def bounds_on_optimum(kernels, labels, costs, found):
    """The dual and the primal objective, from their definitions. The optimum lies between them."""
    signs, duals = signs_of(labels), found.coefficients.T
    alphas = signs * duals
    assert (alphas >= 0).all() and (alphas <= costs * (1 + 1e-12)).all()
    np.testing.assert_allclose(duals.sum(axis=1), 0, atol=1e-8 * np.max(costs))
    assert (found.weights >= 0).all() and found.weights.sum() == pytest.approx(1)
    norms = np.einsum("pi,mij,pj->m", duals, kernels, duals)
    margins = signs * (duals @ np.tensordot(found.weights, kernels, 1) + found.intercepts[:, None])
    return alphas.sum() - norms.max() / 2, found.weights @ norms / 2 + (costs * (1 - margins).clip(0)).sum()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_the_duality_gap_closes(solver, classes, C):
    kernels, labels = problem(classes=classes)
    found = solve_mkl(kernels, labels, C, solver=solver, tolerance=1e-3)
    dual, primal = bounds_on_optimum(kernels, labels, C, found)
    assert primal == pytest.approx(dual, rel=0.01)
    assert dual == pytest.approx(found.objective * (1 - found.duality_gap), rel=1e-4)
    assert found.duality_gap <= 1e-3


@given(st.integers(4, 40), st.integers(2, 3), st.floats(-3, 3), st.integers(0, 999), st.booleans())
def test_any_problem_is_solved_to_the_default_gap(n, classes, log_cost, seed, twins):
    kernels, labels = problem(n, classes, seed)
    if twins:  # repeated rows, some with another label, and repeated kernels
        rows = np.arange(n) // 2
        kernels = kernels[np.ix_([0, 0, 1, 3, 3, 5], rows, rows)]
    weights = np.random.default_rng(seed).uniform(0.2, 3, n)
    found = solve_mkl(kernels, labels, 10**log_cost, sample_weight=weights)
    dual, _ = bounds_on_optimum(kernels, labels, 10**log_cost * weights, found)
    assert dual >= 0.989 * found.objective


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_optimum_is_that_of_a_generic_solver(solver):
    """SLSQP maximises sum(alpha) - t, where t is at least each kernel's quadratic term. Its multipliers are d."""
    kernels, labels = problem(18)
    signs = signs_of(labels)

    def slack(x):
        duals = signs * x[:-1].reshape(signs.shape)
        return x[-1] - np.einsum("pi,mij,pj->m", duals, kernels, duals) / 2

    generic = minimize(
        lambda x: x[-1] - x[:-1].sum(),
        np.zeros(signs.size + 1),
        method="SLSQP",
        bounds=[(0, 2)] * signs.size + [(None, None)],
        constraints=[
            {"type": "eq", "fun": lambda x: (signs * x[:-1].reshape(signs.shape)).sum(axis=1)},
            {"type": "ineq", "fun": slack},
        ],
        options={"ftol": 1e-9, "maxiter": 500},
    )
    found = solve_mkl(kernels, labels, 2, solver=solver, tolerance=1e-5)
    assert found.objective == pytest.approx(-generic.fun, rel=1e-5)
    np.testing.assert_allclose(found.weights, generic.multipliers[len(signs) :], atol=2e-3)
    assert np.count_nonzero(found.weights) > 1


def test_both_solvers_reach_one_optimum_and_newton_in_fewer_steps():
    kernels, labels = problem(90)
    newton, reduced = (solve_mkl(kernels, labels, solver=solver, tolerance=1e-4) for solver in SOLVERS)
    assert newton.objective == pytest.approx(reduced.objective, rel=1e-5)
    np.testing.assert_allclose(newton.weights, reduced.weights, atol=2e-3)
    assert newton.steps < min(reduced.steps, 10)


def test_one_kernel_gives_libsvms_machine():
    kernels, labels = problem(classes=2)
    weights = np.linspace(0.5, 2, len(labels))
    found = solve_mkl(kernels[1:2], labels, 3, sample_weight=weights, tolerance=1e-5)
    svc = SVC(C=3, kernel="precomputed", tol=1e-7).fit(kernels[1], labels, weights)
    scores = kernels[1] @ found.coefficients + found.intercepts
    np.testing.assert_allclose(scores[:, 0], svc.decision_function(kernels[1]), atol=1e-4)


def test_the_gradient_and_hessian_match_finite_differences():
    kernels, labels = problem()
    signs = one_vs_all(labels)
    objective = Objective(KernelStack.of_squares(kernels), signs, np.full(len(labels), 5.0), 1e-8)
    centre, move = np.full(8, 1 / 8), np.array([1, -1, 2, 0, 0, -2, 1, -1]) * 2e-4
    before, at, after = (objective.machines(centre + k * move, np.zeros_like(signs)) for k in (-1, 0, 1))
    gradient, products = objective.gradient(at)
    assert (after.objective - before.objective) / 2 == pytest.approx(gradient @ move, rel=2e-3)
    change = (objective.gradient(after)[0] - objective.gradient(before)[0]) / 2
    np.testing.assert_allclose(objective.hessian(at, products) @ move, change, atol=0.02 * np.abs(change).max())


@pytest.mark.parametrize("costs", [np.geomspace(0.01, 100, 9), [100, 0.1, 10]])
def test_warm_starts_end_where_cold_ones_do(costs):
    kernels, labels = problem()
    path = solve_path(KernelStack.of_squares(kernels), labels, np.ones(len(labels)), costs, "newton", 1e-4)
    for cost, found in zip(costs, path, strict=True):
        dual, _ = bounds_on_optimum(kernels, labels, cost, found)
        assert dual == pytest.approx(solve_mkl(kernels, labels, cost, tolerance=1e-4).objective, rel=1e-3)


@pytest.mark.parametrize("factor", [1e-6, 1 / 45, 1e6])
def test_kernels_are_used_as_given(factor):
    kernels, labels = problem()
    plain, scaled = (
        solve_mkl(kernels, labels, 1, tolerance=1e-4),
        solve_mkl(kernels * factor, labels, 1 / factor, tolerance=1e-4),
    )
    assert scaled.objective * factor == pytest.approx(plain.objective, rel=1e-4)
    assert solve_mkl([kernels[1], 2 * kernels[1]], labels).weights == pytest.approx([0, 1], abs=0.02)


def test_any_form_of_the_same_input_gives_the_same_weights():
    kernels, labels = problem()
    kept, expected = kernels.copy(), solve_mkl(kernels, labels).weights
    np.testing.assert_array_equal(kernels, kept)
    assert expected[:4].sum() > expected[4:].sum()
    for matrices, y in [
        (list(kernels), np.array(["G3", "G4", "benign"])[labels].tolist()),
        (np.asfortranarray(kernels), pd.Series(labels + 3, dtype="category")),
        (kernels.astype(np.float32), labels * 2.0 - 2),
    ]:
        np.testing.assert_allclose(solve_mkl(matrices, y).weights, expected, atol=1e-3)


def test_kernels_that_tell_nothing_still_give_an_answer():
    found = solve_mkl(np.array([np.zeros((6, 6)), np.ones((6, 6))]), [0, 0, 0, 0, 1, 1], C=1)
    assert (found.objective, found.intercepts[0]) == pytest.approx((4, -1))


KERNELS, LABELS = problem(9)


def altered(cell, value):
    kernels = KERNELS.copy()
    kernels[cell] = value
    return kernels


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kernels": KERNELS[0]}, r"shape \(m, n, n\)"),
        ({"kernels": KERNELS[:0]}, r"shape \(m, n, n\)"),
        ({"kernels": KERNELS.T}, r"shape \(m, n, n\)"),
        ({"kernels": [KERNELS[0], KERNELS[1, 1:, 1:]]}, "differ in size"),
        ({"kernels": {"colour": KERNELS[0]}}, "real numbers"),
        ({"kernels": altered((2, 3, 7), np.nan)}, r"kernels\[2\] holds NaN"),
        ({"kernels": altered((1, 4, 4), np.inf)}, r"kernels\[1\] holds NaN or infinity"),
        ({"kernels": altered((5, 3, 7), 0.123)}, r"kernels\[5\] is not symmetric"),
        ({"kernels": altered(4, euclidean_distances(KERNELS[0]))}, "distances"),
        ({"kernels": KERNELS * 1e60}, "too large"),
        ({"y": LABELS[1:]}, r"not \(8, 9, 9\) and \(8,\)"),
        ({"y": LABELS * 0}, "one class"),
        ({"y": np.where(LABELS, LABELS, np.nan)}, "NaN"),
        ({"y": ["G3", "G4", None] * 3}, "missing labels"),
        ({"y": np.linspace(0, 1, 9)}, "fractions"),
        ({"C": 0}, "C must be one positive"),
        ({"C": [1, 10]}, "C must be one positive"),
        ({"tolerance": np.nan}, "tolerance must be"),
        ({"solver": "Newtn"}, "Did you mean 'newton'"),
        ({"sample_weight": -np.ones(9)}, "sample_weight"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        solve_mkl(**{"kernels": KERNELS, "y": LABELS} | change)
