"""What the support vector learners share: one-vs-all SVMs over a bank of kernels, exact or in low rank."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from gleason.learn.base import Learner, Sample
from gleason.learn.folds import subsample
from gleason.learn.kernels.bank import KernelBank, KernelScorer, Points, Space, take

MAX_EXACT_BYTES = 800_000_000
MAX_EXACT_ROWS = 5_000

Solver = Literal["newton", "reduced-gradient"]
Cost = Annotated[float, Field(ge=1e-6, le=1e7)]


class KernelLearner(Learner):
    exact_rows: int = Field(3_000, ge=0, le=MAX_EXACT_ROWS)  # more rows than this take the low-rank form
    landmarks: int = Field(1_000, ge=20, le=3_000)

    def for_rows(self, n_rows: int) -> Self:
        return self.model_copy(update={"exact_rows": 0}) if n_rows > self.exact_rows else self


class KernelMachine(KernelLearner):
    tunes = "C"
    C: tuple[Cost, ...] = Field(min_length=1)

    @abstractmethod
    def spaces(self, sample: Sample) -> Sequence[Space]: ...

    def _solver(self) -> tuple[Solver, float] | None:
        """What learns the kernels' weights, and its tolerance. Without one, the kernels are averaged."""
        return None

    def cost(self, candidate: float) -> float:
        """C for kernels whose diagonal averages 1."""
        return candidate

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[KernelScorer]:
        bank, points = KernelBank.fit(self.spaces(sample), sample.values)
        costs = [self.cost(candidate) for candidate in candidates]
        affordable = int((MAX_EXACT_BYTES / (2 * len(bank.scales))) ** 0.5)  # a triangle of 4-byte cells a kernel
        if len(sample.labels) <= min(self.exact_rows, affordable):
            return [scorer.without_idle_anchors() for scorer in self._fit_exact(bank, points, sample, costs)]
        chosen = subsample(sample.labels, min(self.landmarks, affordable), seed)
        drafts = self._fit_exact(bank, take(points, chosen), sample.rows(chosen), costs)
        return [_refit(draft, points, sample, cost, seed) for draft, cost in zip(drafts, costs, strict=True)]

    def _fit_exact(self, bank: KernelBank, points: Points, sample: Sample, costs: list[float]) -> list[KernelScorer]:
        from gleason.learn.kernels.mkl_solvers import solve_path
        from gleason.learn.kernels.stack import KernelStack

        solver, triangles = self._solver(), bank.triangles(points)
        triangles = triangles if solver else triangles.mean(axis=0, keepdims=True)
        stack = KernelStack.of_triangles(triangles, len(sample.labels))
        equal = np.full(len(bank.scales), 1 / len(bank.scales))
        return [
            KernelScorer(bank, at.weights if solver else equal, points, at.coefficients, at.intercepts, bool(solver))
            for at in solve_path(stack, sample.labels, sample.weights, costs, *(solver or ("newton", 0.01)))
        ]


def _refit(draft: KernelScorer, points: Points, sample: Sample, cost: float, seed: int) -> KernelScorer:
    """SVMs on every row, with the kernel weights of `draft` and within the span of its anchors."""
    from gleason.learn.kernels.low_rank import LowRank
    from gleason.learn.kernels.mkl_objective import one_vs_all

    kernel = LowRank.fit(draft.bank, draft.weights, points, draft.anchors)
    slopes, intercepts = kernel.solve_svms(one_vs_all(sample.labels), cost * sample.weights, seed)
    return kernel.scorer(slopes, intercepts, draft.weights_learnt)
