"""Logistic regression on normal scores, for skewed columns: a PSA of 200 must not count as fifty times one of 4."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.special import ndtr

from gleason.learn.base import Learner, Sample, Scorer
from gleason.learn.learners.logistic import LinearScorer, Logistic
from gleason.learn.stored import Stored, require

NORMAL_SCORES = np.linspace(-2.5, 2.5, 21)


@dataclass(frozen=True)
class NormalScores(Stored, tag="normal-scores"):
    """Maps each column's training distribution onto the normal one, and holds values beyond it at its ends."""

    quantiles: np.ndarray  # (features, len(NORMAL_SCORES))

    def __post_init__(self) -> None:
        require(self.quantiles.shape[1:] == NORMAL_SCORES.shape, "the quantiles are inconsistent")

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        return cls(np.quantile(values, ndtr(NORMAL_SCORES), axis=0).T)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scores = np.empty(values.shape)
        for column, quantiles in enumerate(self.quantiles):
            levels, level_of = np.unique(quantiles, return_inverse=True)  # tied quantiles share their mean score
            shared = np.bincount(level_of, NORMAL_SCORES) / np.bincount(level_of)
            scores[:, column] = np.interp(values[:, column], levels, shared)
        return scores


@dataclass(frozen=True)
class RankScorer(Scorer, tag="rank-linear"):
    normalise: NormalScores
    linear: LinearScorer

    def __post_init__(self) -> None:
        require(len(self.normalise.quantiles) == len(self.linear.coefficients), "the quantiles do not fit the features")

    def scores(self, values: np.ndarray) -> np.ndarray:
        return self.linear.scores(self.normalise(values))


class RankLogistic(Learner):
    C: tuple[PositiveFloat, ...] = Field((0.003, 0.01, 0.03, 0.1, 0.3, 1, 10), min_length=1)

    def candidates(self) -> Sequence[float]:
        return sorted(self.C)

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[RankScorer]:
        normalise = NormalScores.fit(sample.values)
        linear = Logistic().fit(replace(sample, values=normalise(sample.values)), candidates, seed)
        return [RankScorer(normalise, each) for each in linear]
