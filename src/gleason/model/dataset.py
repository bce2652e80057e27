"""A table of features, with the account of where they come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from gleason.core.grades import Task
from gleason.features.recipe import Recipe
from gleason.features.source import Source, features_of
from gleason.features.table import FeatureTable


@dataclass(frozen=True)
class Intake:
    """What became of one cohort's rows before any was measured."""

    given: int
    unlabelled: int
    outside_classes: int
    to_test: bool

    @classmethod
    def of(cls, given: pd.DataFrame, kept: pd.DataFrame, to_test: bool) -> Self:
        dropped = given[~given.index.isin(kept.index)]
        unlabelled = len(dropped) - sum(map(bool, dropped.get("label", ())))
        return cls(len(given), unlabelled, len(dropped) - unlabelled, to_test)


def measured_by(rows: pd.DataFrame, sources: Sequence[Source]) -> list[pd.DataFrame]:
    """Each source's features. A fused patient who lacks a cohort is not among its rows, since nothing is imputed."""
    if len(sources) == 1:
        return [rows[list(sources[0].features)]]
    return [rows[list(source.fused_features)].dropna(how="all") for source in sources]


@dataclass(frozen=True)
class Dataset:
    """Labelled cases to learn from."""

    table: FeatureTable
    sources: tuple[Source, ...]
    task: Task = "grade"
    notes: tuple[str, ...] = ()
    estimator: Any = None  # the user's own scikit-learn classifier, in place of the recipe's learner
    with_slides: bool = False  # here or in the test set; patterns are then learnt, since scores are made of them
    sensitivity: float | None = None  # for which a threshold is to be chosen
    intakes: tuple[Intake, ...] = ()

    @property
    def name(self) -> str:
        return " + ".join(source.recipe.name for source in self.sources)

    @property
    def recipe(self) -> Recipe:
        return self.sources[0].recipe

    @property
    def features(self) -> tuple[str, ...]:
        return features_of(self.sources)

    @property
    def usable(self) -> pd.DataFrame:
        return self.table.usable.rows
