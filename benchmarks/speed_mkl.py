"""MKL beside the same two outer loops over scikit-learn's SVC and BLAS, and the low-rank form's growth.

The data are synthetic: four classes, and three groups of correlated features of which each tells a little.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

import numpy as np
from scipy.linalg import blas, cholesky, solve_triangular
from sklearn import config_context
from sklearn.svm import SVC
from timing import Row, best_seconds

from gleason.learn import solve_mkl
from gleason.learn.base import Sample
from gleason.learn.kernels.bank import KernelBank
from gleason.learn.kernels.functions import Pairs
from gleason.learn.kernels.mkl_objective import Machines, one_vs_all
from gleason.learn.kernels.mkl_solvers import minimise
from gleason.learn.learners.mkl import MKL, PAPER_ROWS

TOLERANCE = 0.01
PAPER_COSTS = np.geomspace(0.01, 1000, 100)
NEWTON = "Newton loop over SVC"


def synthetic_sample(n, widths=(450, 140, 1), seed=0):
    random = np.random.default_rng(seed)
    labels = np.arange(n) % 4
    values = np.empty((n, sum(widths)))
    for end, width in zip(np.cumsum(widths), widths, strict=True):
        rank = min(width, 20)
        centres, mixing = random.normal(0, 0.45, (12, rank)), random.normal(size=(rank, width))
        factors = centres[np.arange(n) % 12] + random.normal(size=(n, rank))  # three clusters to a class
        for column in range(width):
            values[:, end - width + column] = factors @ mixing[:, column] + random.normal(size=n)
    names = tuple(f"group{g}__{i}" for g, width in enumerate(widths) for i in range(width))
    return Sample(values, names, labels, np.arange(n), np.ones(n))


def kernel_matrices(bank, points, others):
    kernels = np.empty((len(bank.scales), len(points[0]), len(others[0])))
    each = iter(zip(kernels, bank.scales, strict=True))
    for space, here, there in zip(bank.spaces, points, others, strict=True):
        pairs = Pairs.between(here, there)
        for kernel, (matrix, scale) in zip(space.kernels, each, strict=False):
            np.multiply(kernel(pairs), scale, out=matrix)
    return kernels


def mix(kernels, weights):
    total = np.zeros(kernels[0].size)
    for m in np.flatnonzero(weights):
        blas.daxpy(kernels[m].ravel(), total, a=weights[m])
    return total.reshape(kernels[0].shape)


@dataclass
class OverSVC:
    """The MKL objective with SVC's input checks off, idle kernels skipped, and BLAS for the rest."""

    kernels: np.ndarray
    signs: np.ndarray
    C: float
    deadline: float = np.inf

    def solve(self, solver, weights=None):
        weights = np.full(len(self.kernels), 1 / len(self.kernels)) if weights is None else weights
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return minimise(self, self.machines(weights, None), solver, TOLERANCE)

    def machines(self, weights, _start):
        if time.process_time() > self.deadline:
            raise TimeoutError
        gram, duals, intercepts = mix(self.kernels, weights), np.zeros_like(self.signs), np.zeros(len(self.signs))
        for p, signs in enumerate(self.signs):
            svc = SVC(C=self.C, kernel="precomputed").fit(gram, signs)
            duals[p, svc.support_], intercepts[p] = svc.dual_coef_[0], svc.intercept_[0]
        return Machines(weights, duals, intercepts, (duals * (self.signs - duals @ gram / 2)).sum(), gram)

    def gradient(self, at):
        m, n, _ = self.kernels.shape
        products = (self.kernels.reshape(-1, n) @ at.duals.T).reshape(m, n, -1)
        return products.reshape(m, -1) @ at.duals.T.ravel() / -2, products

    def hessian(self, at, products):
        hessian = np.zeros((len(products), len(products)))
        for p, duals in enumerate(at.duals):
            free = np.flatnonzero((duals != 0) & (np.abs(duals) < self.C))
            if len(free) > 1:
                gram = at.gram.take(free, axis=0).take(free, axis=1)
                gram.flat[:: len(free) + 1] *= 1 + 1e-8
                factor = cholesky(gram.T, overwrite_a=True, check_finite=False)
                pulls = np.vstack([products[:, free, p], np.ones(len(free))]).T
                half = solve_triangular(factor, pulls, trans=1, check_finite=False)
                full = half.T @ half
                hessian += full[:-1, :-1] - np.outer(full[-1, :-1], full[-1, :-1]) / full[-1, -1]
        return hessian


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def agreement(ours, theirs):
    difference = np.max(np.abs(np.divide(ours, theirs) - 1))
    assert difference < TOLERANCE, f"the objectives differ by {difference:.1%}"
    return f"objectives within {difference:.0e}"


def solver_rows(n, C=100 / PAPER_ROWS):
    sample = synthetic_sample(n)
    bank, points = KernelBank.fit(MKL().spaces(sample), sample.values)
    kernels, signs, work = kernel_matrices(bank, points, points), one_vs_all(sample.labels), f"MKL, 39 kernels, n = {n}"
    ours = solve_mkl(kernels, sample.labels, C).objective
    seconds = best_seconds(lambda: solve_mkl(kernels, sample.labels, C))
    for solver, peer, goal in [("newton", NEWTON, 2), ("reduced-gradient", "reduced gradient over SVC", 25)]:
        patience = max(1.2 * goal * seconds, 20)
        try:
            theirs, peer_seconds = timed(
                lambda s=solver, p=patience: OverSVC(kernels, signs, C, time.process_time() + p).solve(s)
            )
        except TimeoutError:
            yield Row(work, seconds, peer, patience, goal, "the peer was stopped unfinished, so the ratio is higher")
            continue
        if peer_seconds < 2:
            peer_seconds = best_seconds(lambda s=solver: OverSVC(kernels, signs, C).solve(s), 2)
        yield Row(work, seconds, peer, peer_seconds, goal, agreement(ours, theirs.objective))


def our_scores(training, held):
    return [scorer.scores(held) for scorer in MKL().fit(training, PAPER_COSTS, seed=0)]


def peer_scores(training, held):
    bank, points = KernelBank.fit(MKL().spaces(training), training.values)
    kernels, crossed = kernel_matrices(bank, points, points), kernel_matrices(bank, bank.project(held), points)
    scores, weights = [], None
    for cost in PAPER_COSTS:
        found = OverSVC(kernels, one_vs_all(training.labels), cost / PAPER_ROWS).solve("newton", weights)
        weights = found.weights
        scores.append(mix(crossed, weights) @ found.coefficients + found.intercepts)
    return scores


def protocol_row(repeats=50):
    """Each C's fit on 60 of 100 rows scores the other 40. Both sides start from the last C's kernel weights."""
    sample = synthetic_sample(100)
    orders = [np.random.default_rng(repeat).permutation(100) for repeat in range(repeats)]
    splits = [(sample.rows(order[:PAPER_ROWS]), sample.values[order[PAPER_ROWS:]]) for order in orders]
    our_scores(*splits[0])
    ours, seconds = timed(lambda: [our_scores(*split) for split in splits])
    theirs, peer_seconds = timed(lambda: [peer_scores(*split) for split in splits])
    # Below C = 1 the scores differ by less than SVC's tolerance.
    same = np.mean((np.argmax(ours, axis=-1) == np.argmax(theirs, axis=-1))[:, PAPER_COSTS >= 1])
    assert same > 0.9, f"only {same:.1%} of the predictions agree"
    work = f"the shearlet paper's protocol: {repeats * len(PAPER_COSTS):,} MKL fits, with scoring"
    return Row(work, seconds, NEWTON, peer_seconds, 2, f"{same:.1%} of predictions agree at C of 1 or more")


def fit_and_score(n):
    """Seconds to fit, seconds to grade 2,000 further rows, and a remark. Run it in a process of its own."""
    sample = synthetic_sample(n + 2_000)
    MKL(exact_rows=0, landmarks=20).fit(sample.rows(np.arange(100)), [100], seed=0)
    training, held = sample.rows(slice(n)), sample.rows(slice(n, None))
    (scorer,), seconds = timed(lambda: MKL().fit(training, [100], seed=0))
    accuracy = np.mean(scorer.scores(held.values).argmax(axis=1) == held.labels)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return seconds, best_seconds(lambda: scorer.scores(held.values)), f"peak {peak_gb:.2f} GB, accuracy {accuracy:.3f}"


def growth_rows():
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        small, large = pool.map(fit_and_score, [10_000, 100_000])
    yield Row("low-rank MKL, one fit to 10,000 rows of 591 features", small[0], remark=small[2])
    growth = f"{large[0] / small[0]:.1f} times as long (at most 15), {large[2]}"
    yield Row("the same, 100,000 rows", large[0], remark=growth)
    yield Row("grading 2,000 rows with that model", large[1], remark=f"{large[1] / small[1]:.1f} times the smaller's")


def rows():
    yield from growth_rows()  # first, because a child's peak memory starts from its parent's
    yield protocol_row()
    for n in (60, 1000, 3000):
        yield from solver_rows(n)
