"""Two learners, one on a single feature group and one on the rest, whose scores are averaged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator

from gleason.core.errors import InputError, suggest
from gleason.core.settings import build, spelt_out
from gleason.learn.base import Learner, Sample, Scorer
from gleason.learn.catalogue import LEARNERS
from gleason.learn.stored import require


@dataclass(frozen=True)
class BlendScorer(Scorer, tag="blend"):
    n_columns: int
    in_group: np.ndarray  # a boolean for each column
    on_group: Scorer
    on_rest: Scorer
    share: float

    def __post_init__(self) -> None:
        require(self.in_group.shape == (self.n_columns,) and self.in_group.dtype == bool, "a blend is damaged")
        require(isinstance(self.on_group, Scorer) and isinstance(self.on_rest, Scorer), "the blend lacks a learner")
        require(0 <= self.share <= 1, "the blend's share is no share")

    def scores(self, values: np.ndarray) -> np.ndarray:
        require(self.n_columns == values.shape[1], "the blend's columns do not fit the features")
        group, rest = self.on_group.scores(values[:, self.in_group]), self.on_rest.scores(values[:, ~self.in_group])
        return self.share * group + (1 - self.share) * rest


class Blend(Learner):
    """Under one penalty, an embedding's hundreds of columns drown a few dozen good ones. Fitted apart, they do not."""

    group: str | None = None  # by default, the last
    optional: bool = False  # whether features that lack the group, as older tables do, go to `on_rest` alone
    on_group: dict[str, Any] = Field(default={"kind": "logistic", "C": [0.003]}, validate_default=True)
    on_rest: dict[str, Any] = Field(default={"kind": "logistic", "C": [0.03]}, validate_default=True)
    tunes = "share"
    share: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field((0.5,), min_length=1)  # of the group's scores

    @field_validator("on_group", "on_rest")
    @classmethod
    def _nothing_to_tune(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if len(_member(settings).candidates()) > 1:
            raise ValueError("a blend tunes only its `share`, so give this learner one value of C or the like.")
        return spelt_out(_member(settings), settings)

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[Scorer]:
        def fitted(settings: dict[str, Any], columns: np.ndarray) -> Scorer:
            learner = _member(settings)
            return learner.fit(sample.columns(np.flatnonzero(columns)), learner.candidates(), seed)[0]

        groups = sample.groups
        group = self.group or list(groups)[-1]
        if group not in groups and not self.optional:
            raise InputError(f"the blend's group '{group}' is not among the features. {suggest(group, groups)}")
        in_group = np.isin(np.arange(len(sample.names)), groups.get(group, []))
        if not in_group.any():
            return [fitted(self.on_rest, ~in_group)] * len(candidates)
        on_group = fitted(self.on_group, in_group)
        if in_group.all():
            return [on_group] * len(candidates)
        on_rest = fitted(self.on_rest, ~in_group)
        return [BlendScorer(len(in_group), in_group, on_group, on_rest, share) for share in candidates]


def _member(settings: dict[str, Any]) -> Learner:
    return build(LEARNERS, settings, "its learner")
