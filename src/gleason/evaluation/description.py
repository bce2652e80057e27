"""Who was studied: the rows given and the cases analysed, their characteristics, and what is missing."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.patients import resampling_units
from gleason.core.errors import InputError
from gleason.evaluation.cross_validation import judged
from gleason.evaluation.results import Evaluation
from gleason.evaluation.subgroups import MAX_GROUPS, STRATA, groups_of, measurements
from gleason.features.source import Source
from gleason.features.table import FeatureTable
from gleason.model.dataset import Dataset, measured_by

CLINICAL = re.compile(r"(?<![a-z])(age|psad?|zone|pi.?rads)(?![a-z])", re.IGNORECASE)  # described unasked
MAX_NAMED = 12  # more named columns than this are measurements, such as radiomics, and describe nobody


def description(evaluation: Evaluation, dataset: Dataset, tests: Sequence[FeatureTable]) -> dict[str, Any]:
    """`flow`, `cohort` and `missing`, each a list of a table's rows."""
    tables = {"test": tests[0]} if tests else {}
    if not tests or dataset.table is not tests[0]:
        tables = {"training" if tests else "cohort": dataset.table} | tables
    cases = evaluation.graded.drop_duplicates("case")
    groups = {"All": cases} | {name: cases[cases["label"] == name] for name in evaluation.metrics["classes"]}
    if "training" in tables:
        groups["Training cohort"] = dataset.usable
    named = [name for source in dataset.sources for name in source.named]
    columns = [name for name in cases if name.lower() in STRATA or CLINICAL.search(name)]
    columns += [*evaluation.metrics["subgroups"], *(named if len(named) <= MAX_NAMED else [])]
    return {
        "flow": [step for role, table in tables.items() for step in _flow(role, dataset, table)],
        "cohort": list(_characteristics(groups, [name for name in dict.fromkeys(columns) if name in cases])),
        "missing": [row for role, table in tables.items() for row in _missing(role, table.usable, dataset.sources)],
    }


def _flow(role: str, dataset: Dataset, table: FeatureTable) -> Iterator[dict[str, Any]]:
    """Each step's count. Those that take away are negative, so that the steps add up to the last."""
    intakes, rows = [each for each in dataset.intakes if each.to_test == (role == "test")], table.rows
    given = sum(each.given for each in intakes) if intakes else len(rows)
    unlabelled, outside = sum(each.unlabelled for each in intakes), sum(each.outside_classes for each in intakes)
    change = len(rows) - (given - unlabelled - outside)
    if len(dataset.sources) > 1:
        regrouped = "Pooled into one case for each patient"
    elif change > 0:
        regrouped = "Further lesions or slices in those rows"
    else:
        regrouped = f"Left out: {'no lesion, or ' * bool(table.parts)}a copy of another row"
    usable = table.usable if role == "training" else judged(table.usable)
    changes = {
        "Left out: no label": -unlabelled,
        "Left out: outside the chosen classes": -outside,
        regrouped: change,
        "Left out: not gradable": -(rows["status"] == "not_gradable").sum(),
        "Left out: could not be read or measured": -(rows["status"] == "failed").sum(),
        "Tiles that were learnt from, and not judged": len(usable.rows) - len(table.usable.rows),
    }
    steps = {"Rows given": given, **{step: n for step, n in changes.items() if n}, "Cases analysed": len(usable.rows)}
    yield from ({"cohort": role, "step": step, "count": int(count)} for step, count in steps.items())


def _characteristics(groups: dict[str, pd.DataFrame], columns: Sequence[str]) -> Iterator[dict[str, str]]:
    groups = {name: rows for name, rows in groups.items() if len(rows)}
    yield {"characteristic": "Cases"} | {name: f"{len(rows):,}" for name, rows in groups.items()}
    yield {"characteristic": "Patients"} | {n: f"{resampling_units(rows).nunique():,}" for n, rows in groups.items()}
    group_of_row = np.repeat(list(groups), [len(rows) for rows in groups.values()])
    for column in columns:
        parts = [rows[["case"]].assign(**{column: rows.get(column, "")}) for rows in groups.values()]
        with suppress(InputError):  # a column that nobody asked for may hold anything
            yield from _described(Cohort(pd.concat(parts, ignore_index=True)), column, group_of_row)


def _described(cohort: Cohort, column: str, group_of_row: np.ndarray) -> Iterator[dict[str, str]]:
    members = {str(name): group_of_row == name for name in dict.fromkeys(group_of_row)}

    def counted(title: str, rows: np.ndarray) -> dict[str, str]:
        cells = {name: f"{rows[own].sum():,} ({rows[own].mean():.0%})" for name, own in members.items()}
        return {"characteristic": title} | cells

    if (values := measurements(cohort, column)) is not None:
        cells = {name: _quartiles(values[own & ~np.isnan(values)]) for name, own in members.items()}
        yield {"characteristic": f"{column}, median (quartiles)"} | cells
        if np.isnan(values).any():
            yield counted(f"{column}: missing", np.isnan(values))
    elif len((levels := groups_of(cohort, column)).categories) <= MAX_GROUPS:
        yield from (counted(f"{column}: {level}", np.asarray(levels == level)) for level in levels.categories)


def _quartiles(values: np.ndarray) -> str:
    if not len(values):
        return ""
    quartiles = (f"{each:.3g}" if abs(each) < 100 else f"{each:.0f}" for each in np.percentile(values, [50, 25, 75]))
    return "{} ({} to {})".format(*quartiles)


def _missing(role: str, table: FeatureTable, sources: Sequence[Source]) -> Iterator[dict[str, Any]]:
    for block in measured_by(table.rows, sources):
        counts = block.isna().sum()
        for feature, count in counts[counts > 0].sort_values(ascending=False, kind="stable").items():
            yield {"cohort": role, "feature": feature, "missing": int(count), "of": len(block)}
