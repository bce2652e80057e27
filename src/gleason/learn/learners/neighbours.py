"""k nearest neighbours with feature weights found by simulated annealing.

The plain reading of the classifier of Jafari-Khouzani and Soltanian-Zadeh (2003).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from gleason.learn.base import Learner, Sample, Scorer
from gleason.learn.folds import subsample
from gleason.learn.kernels.bank import row_blocks
from gleason.learn.kernels.functions import Pairs
from gleason.learn.scaling import Standardiser
from gleason.learn.stored import require

MAX_REFERENCE_ROWS = 5_000
MAX_ANNEALING_ROWS = 300
_TEMPERATURES = (0.02, 0.0005)  # first and last, in units of the error rate


@dataclass(frozen=True)
class NeighbourScorer(Scorer, tag="neighbours"):
    holds_rows = True

    standardise: Standardiser
    stretch: np.ndarray  # the square roots of the feature weights
    references: np.ndarray  # standardised and stretched
    masses: np.ndarray  # (references, classes): each one's weight, in its class's column
    k: int

    def __post_init__(self) -> None:
        shape = self.standardise.mean.shape
        require(self.stretch.shape == self.references.shape[1:] == shape, "the neighbours do not fit the features")
        require(self.masses.shape[:-1] == self.references.shape[:1], "the neighbours lack their classes")
        require(isinstance(self.k, int) and 1 <= self.k <= len(self.references), "the number of neighbours is wrong")

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Shares of the vote."""
        votes = np.empty((len(values), self.masses.shape[1]))
        for rows in row_blocks(len(values), len(self.references)):
            pairs = Pairs.between(self.standardise(values[rows]) * self.stretch, self.references)
            votes[rows] = _vote(pairs.squared_distances, self.masses, self.k)
        return votes / votes.sum(axis=1, keepdims=True).clip(1e-300)


def _vote(distances: np.ndarray, masses: np.ndarray, k: int) -> np.ndarray:
    return masses[np.argpartition(distances, k - 1, axis=1)[:, :k]].sum(axis=1)


class AnnealedNeighbours(Learner):
    k: tuple[Annotated[int, Field(ge=1, le=100)], ...] = Field((5, 3, 1), min_length=1)
    steps: int = Field(1_000, ge=0, le=100_000)

    def candidates(self) -> Sequence[float]:
        return sorted(set(self.k), reverse=True)

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[NeighbourScorer]:
        sample = sample.rows(subsample(sample.labels, MAX_REFERENCE_ROWS, seed))
        standardise = Standardiser.fit(sample.values)
        values = standardise(sample.values)
        masses = np.eye(sample.n_classes)[sample.labels] * sample.weights[:, None]
        few = subsample(sample.labels, MAX_ANNEALING_ROWS, seed)
        scorers = []
        for candidate in candidates:
            k = min(max(round(candidate), 1), len(few))
            stretch = np.sqrt(anneal_weights(values[few], masses[few], sample.patients[few], k, self.steps, seed))
            scorers.append(NeighbourScorer(standardise, stretch, values * stretch, masses, k))
        return scorers


def anneal_weights(
    values: np.ndarray, masses: np.ndarray, patients: np.ndarray, k: int, steps: int, seed: int
) -> np.ndarray:
    """Feature weights in [0, 1] with the least leave-one-patient-out error met in `steps` Metropolis steps.

    All start at 1, and each step redraws one of them.
    """
    random = np.random.default_rng(seed)
    truth, row_weights = masses.argmax(axis=1), masses.sum(axis=1) / masses.sum()

    def error(distances: np.ndarray) -> float:
        return row_weights @ (_vote(distances, masses, k).argmax(axis=1) != truth)

    distances = Pairs.between(values, values).squared_distances
    distances[patients[:, None] == patients] = np.inf
    weights = best = np.ones(values.shape[1])
    current = least = error(distances)
    for temperature in np.geomspace(*_TEMPERATURES, steps):
        feature, weight = random.integers(len(weights)), max(random.uniform(-0.25, 1), 0)
        moved = distances + (weight - weights[feature]) * np.subtract.outer(values[:, feature], values[:, feature]) ** 2
        trial = error(moved)
        if trial - current <= temperature * random.exponential():
            weights, distances, current = weights.copy(), moved, trial
            weights[feature] = weight
            if current < least:
                best, least = weights, current
    return best
