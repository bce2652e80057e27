"""Cohort columns that the user names as features: clinical values, a PyRadiomics table, embeddings."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from gleason.core.errors import InputError
from gleason.core.features import feature_column
from gleason.study.cohort import numbers
from gleason.study.labels import UNKNOWN
from gleason.study.spelling import find_column
from gleason.study.tables import parse_number

GROUP = "table"
MAX_CATEGORIES = 20
NEVER_FEATURES = {"label", "label_given", "case", "patient", "image", "mask", "roi", "status", "message"}

# A column's categories, or none where it holds numbers.
NamedColumns = Mapping[str, tuple[str, ...]]


def match_columns(cohort: pd.DataFrame, patterns: Sequence[str]) -> list[str]:
    """The columns that `patterns` name; `*` stands for any text."""
    found = []
    for pattern in patterns:
        if "*" in pattern:
            matches = [n for n in cohort if fnmatchcase(n.casefold(), pattern.casefold()) and n not in NEVER_FEATURES]
            if not matches:
                raise InputError(f"--features: no column of {cohort.attrs['source']} matches '{pattern}'.")
            found += matches
        elif (name := _header(cohort, pattern)) in NEVER_FEATURES:
            raise InputError(f"--features: the column '{name}' cannot be learnt from.")
        else:
            found.append(name)
    return list(dict.fromkeys(found))


def has_column(cohort: pd.DataFrame, pattern: str) -> bool:
    with suppress(InputError):
        return bool(match_columns(cohort, [pattern]))
    return False


def survey_columns(cohort: pd.DataFrame, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Whether each column holds numbers or categories."""
    surveyed = {}
    for name in names:
        stated = _stated(cohort[name]).dropna()
        if stated.empty:
            raise InputError(f"--features: the column '{name}' is empty.")
        categories = () if stated[:200].map(_is_number).mean() >= 0.5 else tuple(sorted(stated.unique()))
        if len(categories) > MAX_CATEGORIES:
            raise InputError(
                f"--features: the column '{name}' holds {len(categories)} different texts, such as '{categories[0]}'. "
                f"A feature is a number or one of at most {MAX_CATEGORIES} categories."
            )
        surveyed[name] = categories
    return surveyed


def encoded_names(columns: NamedColumns) -> list[str]:
    return [
        feature_column(GROUP, f"{name}={category}" if category else name)
        for name, categories in columns.items()
        for category in categories or [""]
    ]


def with_encoded(cohort: pd.DataFrame, columns: NamedColumns) -> pd.DataFrame:
    """`cohort` with a feature for each column of numbers and for each category. What is missing is NaN."""
    encoded = []
    for name, categories in columns.items():
        header = _header(cohort, name)
        if categories:
            stated = _stated(cohort[header])
            encoded += [np.where(stated.isin(categories), stated == category, np.nan) for category in categories]
        else:
            encoded.append(numbers(cohort, header))
    if not encoded:
        return cohort
    names = encoded_names(columns)
    features = pd.DataFrame(np.column_stack(encoded), cohort.index, names).replace([np.inf, -np.inf], np.nan)
    table = pd.concat([cohort.drop(columns=names, errors="ignore"), features], axis=1)
    table.attrs = cohort.attrs
    return table


def _header(cohort: pd.DataFrame, name: str) -> str:
    return name if name in cohort else find_column(name, list(cohort), cohort.attrs["source"])


def _stated(column: pd.Series) -> pd.Series:
    text = column.astype(str).fillna("").str.strip().str.casefold()
    return text.mask(text.isin(UNKNOWN))


def _is_number(text: str) -> bool:
    with suppress(ValueError):
        parse_number(text)
        return True
    return False
