"""A kernel as explicit features in the span of some landmark rows (Williams and Seeger 2001), and an SVM on them."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from gleason.core.compiled import compiled
from gleason.learn.kernels.bank import KernelBank, KernelScorer, Points, row_blocks, take

_MAX_PASSES = 300
_TOLERANCE = 0.05
_ROWS_PER_PRODUCT = 2_048


@dataclass(frozen=True)
class LowRank:
    """With the landmarks' mean as the origin, the kernel is taken to be features @ features.T + diag(residuals)."""

    bank: KernelBank
    weights: np.ndarray
    landmarks: Points
    origin: np.ndarray  # the mean kernel value of each landmark
    whitening: np.ndarray  # (landmarks, rank)
    features: np.ndarray  # (rows, rank)
    residuals: np.ndarray

    @classmethod
    def fit(cls, bank: KernelBank, weights: np.ndarray, points: Points, landmarks: Points) -> Self:
        gram = bank.mix(weights, landmarks, landmarks)
        origin = gram.mean(axis=0)
        energies, axes = np.linalg.eigh(gram - origin - origin[:, None] + origin.mean())
        kept = energies > max(1e-8 * energies[-1], 1e-9)
        whitening = axes[:, kept] / np.sqrt(energies[kept]) if kept.any() else np.zeros((len(gram), 1))
        whitening -= whitening.mean(axis=0)

        n = len(points[0])
        single = whitening.astype(np.float32)
        features = np.empty((n, single.shape[1]), dtype=np.float32)
        residuals = bank.mix_diagonal(weights, points) + origin.mean()
        for start in range(0, n, _ROWS_PER_PRODUCT):
            part = slice(start, start + _ROWS_PER_PRODUCT)
            centred = np.empty((len(features[part]), len(origin)), dtype=np.float32)
            for rows in row_blocks(*centred.shape):
                block = bank.mix(weights, take(take(points, part), rows), landmarks)
                means = block.mean(axis=1)
                residuals[part][rows] -= 2 * means
                block -= origin
                np.subtract(block, (means - origin.mean())[:, None], out=centred[rows])
            np.matmul(centred, single, out=features[part])
        residuals -= np.einsum("ij,ij->i", features, features)
        return cls(bank, weights, landmarks, origin, whitening, features, residuals.clip(0))

    def scorer(self, slopes: np.ndarray, intercepts: np.ndarray, weights_learnt: bool = False) -> KernelScorer:
        """The scorer of features @ slopes + intercepts."""
        coefficients = self.whitening @ slopes
        intercepts = intercepts - self.origin @ coefficients
        return KernelScorer(self.bank, self.weights, self.landmarks, coefficients, intercepts, weights_learnt)

    def solve_svms(self, signs: np.ndarray, costs: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Slopes (rank, problems) and intercepts of the SVM of each row of `signs`."""
        order = np.random.default_rng(seed).permutation(len(costs))
        curvatures = np.einsum("ij,ij->i", self.features, self.features) + self.residuals
        # The intercept is the slope of a constant feature, large enough for its penalty not to matter.
        constant = max(curvatures.mean() / 4, 100 / costs.sum())
        slopes = np.zeros((len(signs), self.features.shape[1]), dtype=np.float32)
        intercepts = [
            _descend(self.features, self.residuals, curvatures, constant, each, costs, order.copy(), found)
            for each, found in zip(signs, slopes, strict=True)
        ]
        return slopes.T.astype(float), np.array(intercepts)


@partial(compiled, fastmath=True)
def _descend(
    features: np.ndarray,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    constant: float,
    signs: np.ndarray,
    costs: np.ndarray,
    order: np.ndarray,
    slopes: np.ndarray,
) -> float:
    """Dual coordinate descent with shrinking (Hsieh et al. 2008). Fills `slopes` and returns the intercept.

    The work is bounded by `_MAX_PASSES` visits of each row, so it grows no faster than the rows.
    """
    n = len(signs)
    alphas = np.zeros(n)
    intercept, active, visits, slack, state = 0.0, n, 0, 1e30, 1
    aim, since_all = 0.5, 0
    while visits < _MAX_PASSES * n:
        all_active, worst, position = active == n, 0.0, 0
        visits += active + 1
        since_all += active + 1
        while position < active:
            state = state * 48271 % 2147483647  # a fresh random order for every pass
            drawn = position + state % (active - position)
            order[position], order[drawn] = order[drawn], order[position]
            i = order[position]
            row, dot = features[i], np.float32(0)
            for k in range(len(row)):
                dot += row[k] * slopes[k]
            gradient = signs[i] * (dot + intercept) - 1 + residuals[i] * alphas[i]
            if (alphas[i] == 0 and gradient >= 0) or (alphas[i] == costs[i] and gradient <= 0):
                if abs(gradient) > slack:  # firmly at its bound: set it aside
                    active -= 1
                    order[position], order[active] = order[active], i
                    continue
            else:
                worst = max(worst, abs(gradient))
                alpha = min(max(alphas[i] - gradient / (curvatures[i] + constant), 0.0), costs[i])
                change = np.float32((alpha - alphas[i]) * signs[i])
                alphas[i] = alpha
                intercept += float(change * constant)
                for k in range(len(row)):
                    slopes[k] += change * row[k]
            position += 1
        if all_active and worst < _TOLERANCE:
            break
        slack = worst / 2
        if worst < aim or since_all > 10 * n:
            active, since_all, aim = n, 0, max(min(aim, worst) / 2, _TOLERANCE / 2)
    return intercept
