"""Logistic regression on normal scores, for skewed columns: a PSA of 200 must not count as fifty times one of 4."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
        # `np.quantile`, but one sort is many times faster than its 42 partitions.
        ordered, places = np.sort(values.T, axis=1), ndtr(NORMAL_SCORES) * (len(values) - 1)
        below, above = ordered[:, np.floor(places).astype(int)], ordered[:, np.ceil(places).astype(int)]
        return cls(below + (above - below) * (places % 1))

    @cached_property
    def _segments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each column and quantile, flat: the quantile, its score, and the slope up to the next."""
        steps, places = np.diff(self.quantiles, axis=1), np.arange(len(NORMAL_SCORES))
        rises = np.pad(steps > 0, ((0, 0), (1, 1)), constant_values=True)
        first = np.maximum.accumulate(np.where(rises[:, :-1], places, 0), axis=1)
        last = np.minimum.accumulate(np.where(rises[:, 1:], places, places[-1])[:, ::-1], axis=1)[:, ::-1]
        scores = (NORMAL_SCORES[first] + NORMAL_SCORES[last]) / 2  # tied quantiles share their mean score
        slopes = np.zeros(scores.shape)
        np.divide(np.diff(scores, axis=1), steps, out=slopes[:, :-1], where=steps > 1e-300)
        return self.quantiles.ravel(), scores.ravel(), slopes.ravel()

    def __call__(self, values: np.ndarray) -> np.ndarray:
        edges = np.ascontiguousarray(self.quantiles.T)
        held = np.ascontiguousarray(values).clip(edges[0], edges[-1])
        passed = np.zeros(held.shape, np.uint8)
        for edge in edges[1:]:
            passed += held >= edge
        at = passed + np.arange(0, edges.size, len(edges))
        starts, scores, slopes = self._segments
        return scores[at] + (held - starts[at]) * slopes[at]


@dataclass(frozen=True)
class RankScorer(Scorer, tag="rank-linear"):
    normalise: NormalScores
    linear: LinearScorer

    def __post_init__(self) -> None:
        require(len(self.normalise.quantiles) == len(self.linear.coefficients), "the quantiles do not fit the features")

    def scores(self, values: np.ndarray) -> np.ndarray:
        return self.linear.scores(self.normalise(values))


class RankLogistic(Learner):
    tunes = "C"
    C: tuple[PositiveFloat, ...] = Field((0.003, 0.01, 0.03, 0.1, 0.3, 1, 10), min_length=1)

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[RankScorer]:
        normalise = NormalScores.fit(sample.values)
        linear = Logistic().fit(replace(sample, values=normalise(sample.values)), candidates, seed)
        return [RankScorer(normalise, each) for each in linear]
