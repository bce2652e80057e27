"""Copies of one case among feature tables, found by decoded content and by feature rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gleason.cohort.checks import copy_conflicts
from gleason.cohort.problems import Problem
from gleason.features.table import FeatureTable

MOST_COLUMNS = 96  # that are compared, evenly spaced
# Equal rows of a few clinical values are chance. These are not: so many rare values, or so many with many digits.
RARE_VALUES, LONG_VALUES = 10, 3
PROJECTED_AXES = 6
STRAY_SHARE = 0.005
ROUNDED, RECOMPRESSED = 0.01, 0.12  # distances between copies, as a share of the usual one between neighbours


def copies_in(
    table: FeatureTable, test: FeatureTable | None, features: Sequence[str]
) -> tuple[list[Problem], list[str]]:
    """Errors for the same image or features on two sides of any split, and warnings for features that nearly are.

    Also the cases to leave out: a stray repeated row, with its original's label, does not stop a large table.
    """
    tables = [table.usable, *([test.usable] if test else [])]
    sides = tables[0], tables[1] if test else None
    marks = [each.fingerprints.get(case) for each in tables for case in each.rows["case"]]
    if (images := list(copy_conflicts(*sides, marks, "the same image is"))) or not marks:
        return images, []
    columns = list(features[:: len(features) // MOST_COLUMNS + 1])
    values = np.concatenate([each.rows[columns].to_numpy(float) for each in tables])
    same, nearly = _alike(values)
    # One image's features may stand beside two patients' clinical values, or have lost a cell.
    whole = values[:, np.isfinite(values).all(axis=0)]
    measured = whole[:, ~_is_short(whole).all(axis=0)]
    if RARE_VALUES <= measured.shape[1] < values.shape[1]:
        nearly = _alike(measured)[1]
    same = _confirmed(same, tables, list(features))
    problems = list(copy_conflicts(*sides, same.tolist(), "the same row of features is", one_label=True))
    rows = tables[0].rows.assign(_mark=same[: len(tables[0].rows)])
    strays = rows["case"][rows.duplicated(rows.columns.intersection(["_mark", "label"])) & (rows["_mark"] > 0)]
    if problems and not test and len(strays) == pd.Series(same[same > 0]).duplicated().sum() <= STRAY_SHARE * len(rows):
        message = "these have the same features and label, so only the first is used."
        return [replace(each, severity="warning", message=message) for each in problems], list(strays)
    alike = copy_conflicts(*sides, nearly.tolist(), "what may be one image, saved twice, is")
    return problems or [replace(each, severity="warning") for each in alike], []


def _confirmed(marks: np.ndarray, tables: list[FeatureTable], features: list[str]) -> np.ndarray:
    """The marks of the rows that equal their first in every feature, but for rounding; else 0."""
    shared = pd.Series(marks).duplicated(keep=False).to_numpy() & (marks > 0)
    if not shared.any():
        return marks
    parts = np.split(shared, [len(tables[0].rows)])
    values = pd.concat([t.rows[part][features] for t, part in zip(tables, parts, strict=False)]).astype(float).fillna(0)
    gaps = (values - values.groupby(marks[shared]).transform("first").to_numpy()).abs()
    shared[shared] = (gaps <= ROUNDED * (values.abs() + tables[0].rows[:1000][features].std().fillna(0))).all(axis=1)
    return marks * shared


def _alike(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, a number that it shares with its copies, and one with its near copies; 0 if equality is chance."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    values = np.ascontiguousarray(np.nan_to_num(values) + 0.0)
    distinct, number = np.unique(values.view(f"V{8 * values.shape[1]}").ravel(), return_inverse=True)
    distinct = distinct.view(float).reshape(len(distinct), -1)
    rare = np.column_stack([_count_of_each(column) <= 2 + len(distinct) // 100 for column in distinct.T])
    long = rare & ~_is_short(distinct)
    telling = (_different(distinct, rare) >= RARE_VALUES) | (_different(distinct, long) >= LONG_VALUES)
    low, high = np.quantile(distinct, [0.1, 0.9], axis=0)
    standard = (distinct[:, high > low] / (high - low)[high > low])[telling]
    marks = np.zeros((2, len(distinct)), int)
    marks[:, telling] = np.arange(telling.sum()) + 1
    if min(standard.shape) >= RARE_VALUES:
        # In a few random directions a tree finds neighbours in time that barely outgrows the cohort.
        points = standard @ np.random.default_rng(0).normal(size=(standard.shape[1], PROJECTED_AXES))
        neighbours = KDTree(points).query(points, [2, 4])[1]
        nearest, third = (np.sqrt(((standard - standard[each]) ** 2).mean(axis=1)) for each in neighbours.T)
        for mark, share in zip(marks, (ROUNDED, RECOMPRESSED), strict=True):
            # Where rows crowd along a line, even near ones are chance.
            rows = np.flatnonzero((nearest < share * np.median(third)) & (np.median(third) > 0.1))
            links = coo_array((np.ones(len(rows)), (rows, neighbours[rows, 0])), shape=(len(points),) * 2)
            mark[telling] = connected_components(links, directed=False)[1] + 1
    return marks[0, number], marks[1, number]


def _count_of_each(column: np.ndarray) -> np.ndarray:
    _, position, counts = np.unique(column, return_inverse=True, return_counts=True)
    return counts[position]


def _is_short(values: np.ndarray) -> np.ndarray:
    """Whether each has at most the five digits that a person might type."""
    unit = 10.0 ** (4 - np.floor(np.log10(np.abs(values).clip(1e-30, 1e30))))
    return np.abs(np.rint(values * unit) - values * unit) < 1e-6


def _different(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """How many different values each row has `among` these."""
    return (np.diff(np.sort(np.where(among, values, np.nan), axis=1), axis=1) > 0).sum(axis=1) + among.any(axis=1)
