"""Dropping constant features, and those that repeat an earlier one."""

import numpy as np
from pydantic import Field

from gleason.learn.base import Sample, Selector
from gleason.learn.folds import subsample

MAX_CORRELATED_ROWS = 5_000
_BLOCK_COLUMNS = 256


class Uncorrelated(Selector):
    """In column order, keeps a feature unless its |Spearman correlation| with a kept one exceeds `threshold`."""

    threshold: float = Field(0.9, gt=0, le=1)

    def select(self, sample: Sample, seed: int) -> tuple[np.ndarray, str]:
        from scipy.stats import rankdata

        values = sample.values
        varying = np.flatnonzero(np.ptp(values, axis=0) > 1e-10 * np.abs(values[0]))
        if not varying.size:
            return np.arange(1), "Every feature is constant in the training rows."
        ranks = rankdata(values[np.ix_(subsample(sample.labels, MAX_CORRELATED_ROWS, seed), varying)].T, axis=1)
        ranks -= ranks.mean(axis=1, keepdims=True)
        ranks /= np.linalg.norm(ranks, axis=1, keepdims=True).clip(1e-12)

        limit = self.threshold + 1e-9
        kept = np.zeros(len(ranks), dtype=bool)
        for start in range(0, len(ranks), _BLOCK_COLUMNS):
            block = ranks[start : start + _BLOCK_COLUMNS]
            repeats = (np.abs(block @ ranks[kept].T) > limit).any(axis=1)
            for position, alike in enumerate(np.abs(block @ block.T) > limit):
                if not repeats[position]:
                    kept[start + position] = True
                    repeats |= alike
        return varying[kept], ""
