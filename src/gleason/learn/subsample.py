"""A bounded share of the training rows, for the steps whose cost grows faster than the rows do."""

import numpy as np

_LEAST_PER_CLASS = 20


def subsample(labels: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Sorted positions of `size` random rows (or all): the first 20 of each class, then classes in proportion."""
    order = np.random.default_rng(seed).permutation(len(labels))
    turns = np.empty(len(labels))
    for label in np.unique(labels):
        rows = order[labels[order] == label]
        ranks = np.arange(len(rows))
        turns[rows] = np.where(ranks < _LEAST_PER_CLASS, ranks - _LEAST_PER_CLASS, ranks / len(rows))
    return np.sort(np.argsort(turns, kind="stable")[:size])
