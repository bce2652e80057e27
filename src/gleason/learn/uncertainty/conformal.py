"""Sets of grades that hold the truth a stated share of the time (split conformal prediction)."""

import numpy as np


def conformal_threshold(probabilities: np.ndarray, labels: np.ndarray, coverage: float) -> float:
    """The probability that the true class reaches in `coverage` of these out-of-fold rows."""
    of_truth = np.sort(probabilities[np.arange(len(labels)), labels])
    rank = int(round((1 - coverage) * (len(labels) + 1), 9))
    return float(of_truth[rank - 1]) if rank else 0.0


def conformal_sets(probabilities: np.ndarray, threshold: float | np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """(rows, classes) booleans. The likeliest class is always in, and so is the `predicted` one."""
    sets = probabilities >= np.minimum(threshold, probabilities.max(axis=1, keepdims=True))
    sets[np.arange(len(sets)), predicted] = True
    return sets
