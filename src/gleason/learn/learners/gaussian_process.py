"""One-vs-all Gaussian process classification by Laplace's approximation."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from gleason.learn.base import Sample
from gleason.learn.folds import subsample
from gleason.learn.kernels.bank import KernelBank, KernelScorer, Points, take
from gleason.learn.kernels.machine import MAX_EXACT_ROWS, KernelLearner
from gleason.learn.learners.svm import standardised_space

_ONE_KERNEL = np.ones(1)
_MAX_STEPS = 100


class GaussianProcess(KernelLearner):
    """Scores are the posterior mean log odds. The prior variance is tuned."""

    tunes = "variances"
    variances: tuple[Annotated[float, Field(ge=1e-6, le=1e4)], ...] = Field((1.0, 10.0, 100.0), min_length=1)
    exact_rows: int = Field(2_000, ge=0, le=MAX_EXACT_ROWS)

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[KernelScorer]:
        from gleason.learn.kernels.mkl_objective import one_vs_all

        bank, points = KernelBank.fit([standardised_space(sample.values)], sample.values)
        targets = one_vs_all(sample.labels) > 0
        if len(sample.labels) > self.exact_rows:
            landmarks = take(points, subsample(sample.labels, self.landmarks, seed))
            return _fit_low_rank(bank, points, landmarks, targets, sample.weights, candidates)
        gram = bank.mix(_ONE_KERNEL, points, points)
        scorers = []
        for variance in candidates:
            modes = [variance * _posterior_mode(variance * gram, each, sample.weights) for each in targets]
            scorers.append(KernelScorer(bank, _ONE_KERNEL, points, np.column_stack(modes), np.zeros(len(targets))))
        return scorers


def _posterior_mode(prior: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The a for which f = K a maximises sum_i w_i log p(y_i | f_i) - f' K^-1 f / 2, with a logistic likelihood.

    Newton's method as in Rasmussen and Williams (2006), algorithm 3.1, with row weights and halved steps.
    """
    from scipy.linalg import cho_factor, cho_solve
    from scipy.special import expit

    def log_posterior(coefficients: np.ndarray) -> float:
        latent = prior @ coefficients
        return weights @ (positive * latent - np.logaddexp(0, latent)) - coefficients @ latent / 2

    coefficients = np.zeros(len(weights))
    reached = log_posterior(coefficients)
    for _ in range(_MAX_STEPS):
        latent = prior @ coefficients
        chances = expit(latent)
        roots = np.sqrt(weights * chances * (1 - chances))
        system = prior * roots * roots[:, None]
        system.flat[:: len(system) + 1] += 1
        pull = roots**2 * latent + weights * (positive - chances)
        factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        step = pull - roots * cho_solve(factor, roots * (prior @ pull), check_finite=False) - coefficients
        while (gain := log_posterior(coefficients + step) - reached) < -1e-7:
            step /= 2
        coefficients, reached = coefficients + step, reached + gain
        if gain < 1e-7:
            break
    return coefficients


def _fit_low_rank(
    bank: KernelBank,
    points: Points,
    landmarks: Points,
    targets: np.ndarray,
    weights: np.ndarray,
    variances: Sequence[float],
) -> list[KernelScorer]:
    """Within the landmarks' span the mode is a ridge logistic regression, whose C is the prior variance."""
    from sklearn.linear_model import LogisticRegression

    from gleason.learn.kernels.low_rank import LowRank

    kernel = LowRank.fit(bank, _ONE_KERNEL, points, landmarks)
    scorers = []
    for variance in variances:
        fits = [LogisticRegression(max_iter=1000).fit(kernel.features, y, weights * variance) for y in targets]
        slopes, intercepts = np.vstack([fit.coef_ for fit in fits]).T, np.hstack([fit.intercept_ for fit in fits])
        scorers.append(kernel.scorer(slopes, intercepts))
    return scorers
