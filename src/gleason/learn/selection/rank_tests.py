"""The Wald-Wolfowitz and Mann-Whitney tests, and the selector that asks for both, as in the radiomics paper."""

from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from gleason.core.errors import InputError
from gleason.learn.base import Sample, Selector


def runs_test(first: ArrayLike, second: ArrayLike, seed: int = 0) -> np.ndarray:
    """The Wald-Wolfowitz p-value of two samples, or of each column of two tables.

    Sort the pooled values and count the runs R of values from one sample. The p-value is the exact chance of at
    most R runs when every order is equally likely (Wald and Wolfowitz 1940). Tied values are put in random order,
    which keeps every order equally likely under the null hypothesis, so ties do not change the test's level.
    """
    first, second = _samples(first, second)
    pooled = np.concatenate([np.sort(first, axis=0), np.sort(second, axis=0)])
    shuffle = np.random.default_rng(seed).permutation(len(pooled))
    from_first = shuffle[np.argsort(pooled[shuffle], axis=0, kind="stable")] < len(first)
    runs = 1 + (from_first[1:] != from_first[:-1]).sum(axis=0)
    return _runs_distribution(len(first), len(second))[runs]


def _runs_distribution(m: int, n: int) -> np.ndarray:
    """P(R <= r), by r. m values can be cut into j runs in C(m - 1, j - 1) ways."""
    from scipy.special import gammaln

    def log_cuts(size: int, pieces: np.ndarray) -> np.ndarray:
        return gammaln(size) - gammaln(pieces) - gammaln((size - pieces + 1).clip(0))  # gammaln(0) is infinite

    runs = np.arange(m + n + 1)
    fewer, more = runs // 2, (runs + 1) // 2
    log_ways = np.logaddexp(log_cuts(m, fewer) + log_cuts(n, more), log_cuts(m, more) + log_cuts(n, fewer))
    ways = np.exp(log_ways - log_ways.max()).cumsum()
    return ways / ways[-1]


def mann_whitney_test(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The two-sided Mann-Whitney p-value of two samples, or of each column of two tables.

    From the normal approximation to U, corrected for ties and continuity. It is 1 where all values are equal.
    """
    from scipy.stats import mannwhitneyu

    return np.nan_to_num(mannwhitneyu(*_samples(first, second), method="asymptotic").pvalue, nan=1.0)[()]


def _samples(first: ArrayLike, second: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.atleast_1d(np.asarray(first, dtype=float), np.asarray(second, dtype=float))
    if not (len(first) and len(second)) or np.isnan(first).any() or np.isnan(second).any():
        raise InputError("a two-sample test needs at least one value in each sample, and no NaN.")
    return first, second


def pairwise_tests(values: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """P-values (2, pairs of classes, features): Wald and Wolfowitz's, then Mann and Whitney's."""
    pairs = list(combinations([values[labels == label] for label in np.unique(labels)], 2))
    return np.array([[runs_test(*pair, seed) for pair in pairs], [mann_whitney_test(*pair) for pair in pairs]])


class RankTests(Selector):
    """Keeps a feature if both tests reject for one and the same pair of classes, or with `all` for every pair."""

    level: float = Field(0.05, gt=0, lt=1)
    pairs: Literal["any", "all"] = "any"

    def select(self, sample: Sample, seed: int) -> tuple[np.ndarray, str]:
        rejected = pairwise_tests(sample.values, sample.labels, seed).max(axis=0) < self.level
        passed = rejected.any(axis=0) if self.pairs == "any" else rejected.all(axis=0)
        if passed.any():
            return np.flatnonzero(passed), ""
        note = f"No feature passed both the Wald-Wolfowitz and the Mann-Whitney test at {self.level:g}"
        return np.arange(len(sample.names)), f"{note}, so all were kept."
