"""A recipe's `combat` step: which columns of a table are its sites, its covariates and its features."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.columns import settles_label
from gleason.cohort.patients import resampling_units
from gleason.core.errors import InputError
from gleason.core.features import group_of
from gleason.features.named_columns import (
    NamedColumns,
    encoded_names,
    has_column,
    is_grade,
    match_columns,
    survey_columns,
    with_encoded,
)
from gleason.features.source import Source
from gleason.learn.combat import Combat
from gleason.learn.selection.stability import PERTURBATION
from gleason.learn.stored import Stored, require

LEAST_TRAINING_PATIENTS = 3
LEAST_NEW_PATIENTS = 10  # with fewer, what sets them apart is as likely their cancers as their scanner


@dataclass(frozen=True)
class Harmonisation(Stored, tag="harmonisation"):
    by: str
    sites: tuple[str, ...]  # digests, since a model holds no free text of a cohort
    keep: dict[str, tuple[str, ...]]  # see `NamedColumns`
    usual: np.ndarray  # the mean of each encoded covariate, which stands in for a missing one
    columns: np.ndarray  # among the model's features
    combat: Combat

    def __post_init__(self) -> None:
        fits = self.combat.shifts.shape == (len(self.sites), len(self.columns)) and self.columns.dtype.kind == "i"
        require(fits and len(self.usual) == len(encoded_names(self.keep)), "the harmonisation is inconsistent")

    @classmethod
    def fit(cls, source: Source, positions: range, cohort: Cohort, values: np.ndarray) -> Self:
        """`positions` are those of the source's features among the columns of `values`."""
        assert source.recipe.combat is not None
        by, keep = _columns_named(source.recipe.combat.by, source.recipe.combat.keep, cohort)
        # Of images, what was measured on them; of a table, its numbers.
        wanted = {name for name in source.extracted if group_of(name) != PERTURBATION}
        numbers = {name: () for name, kinds in source.named.items() if not kinds and name not in (by, *keep)}
        wanted = wanted or set(encoded_names(numbers))
        columns = np.array([at for at, name in zip(positions, source.features, strict=True) if name in wanted], int)

        digests = _digests(cohort, by)
        if not (sites := _large_enough(cohort.rows, digests, LEAST_TRAINING_PATIENTS)):
            raise InputError(f"combat: no value of '{by}' has {LEAST_TRAINING_PATIENTS} patients. Is it the site?")
        usual = np.ma.masked_invalid(_covariates(cohort, keep)).mean(axis=0).filled(0)
        numbered = pd.Index(sites).get_indexer(digests)
        known = numbered >= 0
        combat = Combat.fit(values[np.ix_(known, columns)], numbered[known], _centred(cohort, keep, usual)[known])
        return cls(by, sites, keep, usual, columns, combat)

    def with_sites(self, cohort: Cohort, values: np.ndarray) -> Self:
        """Also knowing each new site that has enough patients among these rows. Their labels play no part."""
        digests, covariates = _digests(cohort, self.by), _centred(cohort, self.keep, self.usual)
        new = [site for site in _large_enough(cohort.rows, digests, LEAST_NEW_PATIENTS) if site not in self.sites]
        combat = self.combat
        for rows in (digests == site for site in new):
            combat = combat.with_site(values[np.ix_(rows, self.columns)], covariates[rows])
        return replace(self, sites=(*self.sites, *new), combat=combat)

    def __call__(self, cohort: Cohort, values: np.ndarray) -> np.ndarray:
        whole, result = self.with_sites(cohort, values), values.copy()
        covariates = _centred(cohort, self.keep, self.usual)
        result[:, self.columns] = whole.combat(values[:, self.columns], whole._numbered(cohort), covariates)
        return result

    def remarks(self, cohort: Cohort) -> np.ndarray:
        """For each row, what a reader must know if its site is not the model's; else ""."""
        digests = _digests(cohort, self.by)
        estimated = np.isin(digests, _large_enough(cohort.rows, digests, LEAST_NEW_PATIENTS))
        remarks = [
            "",
            f"Its {self.by} is new, and was harmonised as if its mix of grades were that of the training cohort.",
            f"Not harmonised: its {self.by} is not stated, or is new and has under {LEAST_NEW_PATIENTS} patients.",
        ]
        return np.array(remarks)[np.select([self._numbered(cohort) >= 0, estimated], [0, 1], 2)]

    def _numbered(self, cohort: Cohort) -> np.ndarray:
        return pd.Index(self.sites).get_indexer(_digests(cohort, self.by))


def _columns_named(by: str, keep: tuple[str, ...], cohort: Cohort) -> tuple[str, dict[str, tuple[str, ...]]]:
    for name in (by, *keep):
        if name != "label" and not has_column(cohort, name):
            raise InputError(f"the recipe's `combat` names the column '{name}', which {cohort.name} does not have.")
        if is_grade(name) or (name != by and settles_label(cohort.rows, match_columns(cohort, [name])[0])):
            raise InputError(f"the recipe's `combat` names '{name}', which would leak the grade into the features.")
    return match_columns(cohort, [by])[0], survey_columns(cohort, match_columns(cohort, keep))


def _digests(cohort: Cohort, by: str) -> np.ndarray:
    """Of each row's site; "" where none is stated."""
    texts = cohort.rows[match_columns(cohort, [by])[0]] if has_column(cohort, by) else [""] * len(cohort.rows)
    names = (str(text).strip().casefold() for text in texts)
    return np.array([name and hashlib.sha256(name.encode()).hexdigest()[:16] for name in names], str)


def _large_enough(rows: pd.DataFrame, digests: np.ndarray, least: int) -> tuple[str, ...]:
    patients = pd.Series(np.asarray(resampling_units(rows))).groupby(digests).nunique()
    return tuple(site for site in patients.index[patients >= least] if site)


def _covariates(cohort: Cohort, keep: NamedColumns) -> np.ndarray:
    """NaN where a value is missing, or its whole column."""
    given = {name: categories for name, categories in keep.items() if has_column(cohort, name)}
    return with_encoded(cohort, given).rows.reindex(columns=encoded_names(keep)).to_numpy(float)


def _centred(cohort: Cohort, keep: NamedColumns, usual: np.ndarray) -> np.ndarray:
    return np.nan_to_num(_covariates(cohort, keep) - usual)
