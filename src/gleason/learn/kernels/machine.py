"""What the support vector learners share: one-vs-all SVMs over a bank of kernels, exact or in low rank."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from gleason.learn.base import Learner, Sample
from gleason.learn.kernels.bank import KernelBank, KernelScorer, Points, Space, take
from gleason.learn.subsample import subsample

MAX_EXACT_BYTES = 800_000_000
MAX_EXACT_ROWS = 5_000

Cost = Annotated[float, Field(ge=1e-6, le=1e7)]


class KernelLearner(Learner):
    exact_rows: int = Field(3_000, ge=0, le=MAX_EXACT_ROWS)  # more rows than this take the low-rank form
    landmarks: int = Field(1_000, ge=20, le=3_000)

    def for_rows(self, n_rows: int) -> Self:
        return self.model_copy(update={"exact_rows": 0}) if n_rows > self.exact_rows else self


class KernelMachine(KernelLearner):
    C: tuple[Cost, ...] = Field(min_length=1)

    @abstractmethod
    def spaces(self, sample: Sample) -> Sequence[Space]: ...

    def cost(self, candidate: float) -> float:
        """C for kernels whose diagonal averages 1."""
        return candidate

    def candidates(self) -> Sequence[float]:
        return sorted(set(self.C))

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[KernelScorer]:
        bank, points = KernelBank.fit(self.spaces(sample), sample.values)
        costs = [self.cost(candidate) for candidate in candidates]
        affordable = int((MAX_EXACT_BYTES / (2 * len(bank.scales))) ** 0.5)  # a triangle of 4-byte cells a kernel
        if len(sample.labels) <= min(self.exact_rows, affordable):
            exact = self._fit_exact(bank, points, sample.labels, sample.weights, costs)
            return [scorer.without_idle_anchors() for scorer in exact]
        chosen = subsample(sample.labels, min(self.landmarks, affordable), seed)
        drafts = list(self._fit_exact(bank, take(points, chosen), sample.labels[chosen], sample.weights[chosen], costs))
        return [_refit(draft, points, sample, cost, seed) for draft, cost in zip(drafts, costs, strict=True)]

    def _fit_exact(
        self, bank: KernelBank, points: Points, labels: np.ndarray, weights: np.ndarray, costs: Sequence[float]
    ) -> Iterator[KernelScorer]:
        """SVMs on the average of the bank's kernels."""
        from gleason.learn.kernels.mkl_solvers import solve_path
        from gleason.learn.kernels.stack import KernelStack

        stack = KernelStack.of_triangles(bank.triangles(points).mean(axis=0, keepdims=True), len(labels))
        equal = np.full(len(bank.scales), 1 / len(bank.scales))
        for found in solve_path(stack, labels, weights, costs, "newton", 0.01):
            yield KernelScorer(bank, equal, points, found.coefficients, found.intercepts)


def _refit(draft: KernelScorer, points: Points, sample: Sample, cost: float, seed: int) -> KernelScorer:
    """SVMs on every row, with the kernel weights of `draft` and within the span of its anchors."""
    from gleason.learn.kernels.low_rank import LowRank
    from gleason.learn.kernels.mkl_objective import one_vs_all

    kernel = LowRank.fit(draft.bank, draft.weights, points, draft.anchors)
    slopes, intercepts = kernel.solve_svms(one_vs_all(sample.labels), cost * sample.weights, seed)
    return kernel.scorer(slopes, intercepts, draft.weights_learnt)
