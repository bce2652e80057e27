"""Ridge logistic regression whose penalty is lighter on the terms that tell the classes apart by themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat

from gleason.learn.base import Learner, Sample, Scorer
from gleason.learn.learners.logistic import LinearScorer, fit_ridge
from gleason.learn.learners.rank_logistic import NormalScores
from gleason.learn.scaling import Standardiser
from gleason.learn.stored import require

BEND_PRIOR = 0.5  # a V-shaped effect is taken to be half as likely as a straight one
EVEN_SHARE = 0.1  # of the prior variance, so that a column that helps only beside others can still be learnt
MAX_COLUMNS = 2000


@dataclass(frozen=True)
class AdaptiveScorer(Scorer, tag="adaptive-ridge"):
    columns: np.ndarray
    normalise: NormalScores
    linear: LinearScorer  # of the columns' normal scores, then of their absolute values

    def __post_init__(self) -> None:
        require(self.columns.ndim == 1 and self.columns.dtype.kind == "i", "the columns are no positions")
        fits = len(self.columns) == len(self.normalise.quantiles) == len(self.linear.coefficients) / 2
        require(fits and (self.columns >= 0).all(), "the coefficients do not fit the features")

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Log probabilities."""
        return self.linear.scores(_with_bends(self.normalise(values[:, self.columns])))


class AdaptiveRidge(Learner):
    """The terms share a prior `variance` of the log odds, in proportion to their squared F statistics."""

    tunes = "variance"
    variance: tuple[PositiveFloat, ...] = Field((2, 16, 128), min_length=1)
    tune_from_rows: int = Field(500, ge=0)  # with fewer, inner folds choose by chance, so the least variance is taken

    def for_rows(self, n_rows: int) -> Self:
        return self if n_rows >= self.tune_from_rows else self.model_copy(update={"variance": (min(self.variance),)})

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[AdaptiveScorer]:
        normalise = NormalScores.fit(sample.values)
        scores = normalise(sample.values)
        relevance = np.stack([_f_ratios(scores, sample) ** 2, BEND_PRIOR * _f_ratios(np.abs(scores), sample) ** 2])
        columns = np.sort(np.argsort(-relevance.sum(axis=0), kind="stable")[:MAX_COLUMNS])
        relevance = relevance[:, columns].ravel() + 1e-300
        even = np.repeat([1 / len(columns), 0], len(columns))
        scales = np.sqrt((1 - EVEN_SHARE) * relevance / relevance.sum() + EVEN_SHARE * even)

        terms = _with_bends(scores[:, columns])
        standardise, normalise = Standardiser.fit(terms), NormalScores(normalise.quantiles[columns])
        return [
            AdaptiveScorer(columns, normalise, LinearScorer(standardise, coefficients * scales[:, None], intercepts))
            for coefficients, intercepts in fit_ridge(standardise(terms) * scales, sample, candidates)
        ]


def _with_bends(scores: np.ndarray) -> np.ndarray:
    return np.hstack([scores, np.abs(scores)])


def _f_ratios(terms: np.ndarray, sample: Sample) -> np.ndarray:
    """Each column's variance between the classes over that within them: its F statistic, but for a constant."""
    centred = terms - terms.mean(axis=0)
    members = np.eye(sample.n_classes)[sample.labels].T
    between = ((members @ centred) ** 2 / members.sum(axis=1, keepdims=True)).sum(axis=0)
    total = np.einsum("rc,rc->c", centred, centred)
    return between / (np.maximum(total - between, 0.01 * total) + 1e-9)
