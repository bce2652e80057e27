"""The metrics within each value of a column."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.columns import holds_texts, stated_in
from gleason.core.errors import InputError
from gleason.evaluation.detection import detection
from gleason.evaluation.metrics import measure
from gleason.features.named_columns import numbers

STRATA = ("site", "scanner")  # taken unasked
MAX_GROUPS = 30
MAX_CODES = 6  # numbers with no more values are categories, such as PI-RADS
UNSTATED = "unstated"


def measurements(cohort: Cohort, column: str) -> np.ndarray | None:
    """A column's numbers; None if it holds categories."""
    stated = stated_in(cohort.rows[column]).dropna()
    if column.lower() in STRATA or stated.nunique() <= MAX_CODES or holds_texts(stated):
        return None
    return np.where(np.isfinite(values := numbers(cohort, column)), values, np.nan)


def groups_of(cohort: Cohort, column: str) -> pd.Categorical:
    """Each row's subgroup. Measurements are cut into thirds."""
    if (values := measurements(cohort, column)) is None:
        texts = cohort.rows[column].astype(str).fillna("").str.strip().replace("", UNSTATED)
        return pd.Categorical(texts, sorted(set(texts), key=lambda text: (text == UNSTATED, text)))
    cuts = np.unique(np.nanquantile(values, [1 / 3, 2 / 3], method="lower"))
    names = [f"up to {cuts[0]:g}", *(f"over {a:g} to {b:g}" for a, b in pairwise(cuts)), f"over {cuts[-1]:g}", UNSTATED]
    codes = np.where(np.isnan(values), len(names) - 1, np.searchsorted(cuts, values))
    return pd.Categorical.from_codes(codes.tolist(), pd.Index(names)).remove_unused_categories()


def require_groups(cohort: Cohort, column: str) -> None:
    if column in ("patient", "case"):
        raise InputError(f"--by: one {column} is no subgroup. Name a column such as site, age or scanner.")
    if (count := len(groups_of(cohort, column).categories)) > MAX_GROUPS:
        raise InputError(
            f"--by: the column '{column}' holds {count:,} different texts, and at most {MAX_GROUPS} subgroups are "
            "compared. Add a column that merges them."
        )


def subgroups(
    graded: pd.DataFrame, columns: Sequence[str], asked: Sequence[str], classes: Sequence[str], seed: int
) -> dict[str, Any]:
    """`by_<column>` for each column, and their names as `subgroups`. Unless `asked` for, one needs several groups."""
    found: dict[str, Any] = {}
    for column in columns:
        groups = groups_of(Cohort(graded), column)
        if column in asked or 1 < len(groups.categories) <= MAX_GROUPS:
            found[column.lower() if column.lower() in STRATA else column] = {
                name: measure(rows, classes, seed) | {"detection": detection(rows, classes, seed, curves=False)}
                for name, rows in graded.groupby(groups, observed=True)
            }
    return {"subgroups": list(found)} | {f"by_{column}": each for column, each in found.items()}
