"""What is wrong with a cohort, found without computing a feature."""

import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from gleason.cohort.cohort import Cohort
from gleason.cohort.confounding import site_leak
from gleason.cohort.copies import originals, shows_nothing
from gleason.cohort.patients import doubtful_patients
from gleason.cohort.problems import Problem, stop_on_errors
from gleason.cohort.targets import wants_groups
from gleason.core.case import Case
from gleason.core.errors import plural
from gleason.core.grades import grade_group, in_order
from gleason.core.reasons import Reason

MOST_ROWS_NAMED = 4


@dataclass(slots=True)
class _Row:
    cohort: Cohort
    index: int
    in_test: bool
    case: Case
    patient: str
    site: str
    label: str
    part: Hashable


def require_sound(cohort: Cohort, test: Cohort | None = None) -> None:
    """Stop on what would make any result wrong. A missing or unreadable file is not that: it fails alone."""
    stop_on_errors(conflicts(cohort, test))


def conflicts(cohort: Cohort, test: Cohort | None = None) -> list[Problem]:
    """Rows that contradict or repeat each other, and patients or images on both sides of a test."""
    rows = [*_rows(_telling(cohort), False), *(() if test is None else _rows(_telling(test), True))]
    return [*_name_conflicts(rows), *_image_conflicts(rows)]


def copy_conflicts(
    cohort: Cohort, test: Cohort | None, marks: Sequence[Hashable], what: str, one_label: bool = False
) -> Iterator[Problem]:
    """Rows of the cohort and then the test set that share a mark, other than an empty one, and must not.

    `what` they share reads like "the same image is". With `one_label`, they must not differ in label either.
    """
    counts, size = Counter(marks), len(cohort.rows)
    shared = np.array([bool(mark) and counts[mark] > 1 for mark in marks], bool)
    rows = [*_rows(cohort.with_rows(cohort.rows[shared[:size]]), False)]
    rows += [] if test is None else _rows(test.with_rows(test.rows[shared[size:]]), True)
    fields = ("in_test", "patient", "label") if one_label else ("in_test", "patient")
    for group in _sharing(zip(compress(marks, shared), rows, strict=True)):
        if problem := _contradiction(group, what, *fields):
            yield problem


def _contradiction(group: list[_Row], what: str, *fields: str) -> Problem | None:
    """The first of `fields` in which rows differ that share `what`."""
    for field in fields:
        if len(culprits := _one_of_each(group, field)) > 1:
            if field == "in_test":
                message = f"{what} in both the cohort and the test set. Remove it from one."
            else:
                message = f"{what} under the {field}s {_values(culprits, field)}. Correct or remove one."
            return Problem("error", _where(culprits), message, Reason.COPY)
    return None


def _telling(cohort: Cohort) -> Cohort:
    """Without files, only names can conflict, so one row of each will do."""
    if cohort.image_columns:
        return cohort
    names = cohort.rows.reindex(columns=["patient", "site"])
    return cohort.with_rows(cohort.rows[~names.duplicated()])


def _rows(cohort: Cohort, in_test: bool) -> Iterator[_Row]:
    for index, case, (patient, site, label), part in zip(
        cohort.rows.index, cohort.cases(), cohort.cells("patient", "site", "label"), cohort.part_of_rows(), strict=True
    ):
        yield _Row(cohort, index, in_test, case, patient, site, label, tuple(part.items()))


def _sharing(keyed: Iterable[tuple[Hashable, _Row]]) -> Iterator[list[_Row]]:
    groups: dict[Hashable, list[_Row]] = {}
    for key, row in keyed:
        groups.setdefault(key, []).append(row)
    return (group for group in groups.values() if len(group) > 1)


def _one_of_each(group: list[_Row], field: str) -> list[_Row]:
    """The first row with each value of `field`."""
    first: dict[object, _Row] = {}
    for row in group:
        if (value := getattr(row, field)) != "":
            first.setdefault(value, row)
    return list(first.values())


def _where(rows: list[_Row]) -> str:
    places = [row.cohort.locate(row.index) + " of the test set" * row.in_test for row in rows[:MOST_ROWS_NAMED]]
    return " and ".join(places + [f"{len(rows) - MOST_ROWS_NAMED:,} more"] * (len(rows) > MOST_ROWS_NAMED))


def _values(rows: list[_Row], field: str) -> str:
    return " and ".join(f"'{getattr(row, field)}'" for row in rows[:MOST_ROWS_NAMED])


def _plain(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def _name_conflicts(rows: list[_Row]) -> Iterator[Problem]:
    for field in ("patient", "site"):
        for group in _sharing((_plain(getattr(row, field)), row) for row in rows if getattr(row, field)):
            if field == "patient" and len(sides := _one_of_each(group, "in_test")) > 1:
                message = (
                    f"the patient '{group[0].patient}' is in both the cohort and the test set. Remove them from one; "
                    "if these are two people, give them different ids."
                )
                yield Problem("error", _where(sides), message, Reason.COPY)
            elif len(spellings := _one_of_each(group, field)) > 1:
                message = f"{_values(spellings, field)} look like one {field}. Spell them alike, or clearly apart."
                yield Problem("error", _where(spellings), message, Reason.SPELLING)


def _image_conflicts(rows: list[_Row]) -> Iterator[Problem]:
    original = originals(path for row in rows for path in row.case.paths)

    def images(case: Case) -> list[tuple[str, str]]:
        return [(original[str(path)], case.series.get(sequence, "")) for sequence, path in case.images.items()]

    def region(row: _Row) -> Hashable:
        """One image may rightly hold several lesions, each with a label of its own."""
        return *images(row.case), row.case.mask and original[str(row.case.mask)], row.case.roi, row.part

    def is_real(group: list[_Row]) -> bool:
        paths = {row.case.image for row in group}
        return len(paths) < len(group) or not shows_nothing(group[0].case.image)

    told: set[str] = set()
    for group in _sharing((image, row) for row in rows for image in set(images(row.case))):
        problem = _contradiction(group, "the same image is", "in_test", "patient")
        if problem and problem.where not in told and is_real(group):
            told.add(problem.where)
            yield problem
    for group in filter(is_real, _sharing((region(row), row) for row in rows if row.case.images)):
        if problem := _contradiction(group, "the same image is", "label"):
            yield problem
        elif _where(group) not in told:
            yield Problem(
                "warning", _where(group), "the same image is listed more than once, so it counts double.", Reason.COPY
            )


def design_problems(cohort: Cohort, folds: int) -> Iterator[Problem]:
    """What keeps the cohort from giving a sound estimate: missing patients or labels, rare classes, sites."""
    source, rows = cohort.name, cohort.rows
    remedies = {
        "label": "Add one, or name another column with --label.",
        "patient": "Add one, or take patients from file names with --patient-pattern.",
    }
    for column, remedy in remedies.items():
        if column not in rows:
            yield Problem(
                "warning", source, f"there is no column '{column}', which `evaluate` and `train` need. {remedy}"
            )
    if "patient" in rows:
        for index in rows.index[rows["patient"] == ""]:
            yield Problem(
                "error", cohort.locate(index), "the patient is empty. Fill it in, or remove the row.", Reason.NO_PATIENT
            )
        yield from doubtful_patients(cohort)
    if "label" not in rows:
        return
    labelled = rows[rows["label"] != ""]
    unit = "patient" if "patient" in rows else "case"
    labels = labelled["label"].map(grade_group) if wants_groups(labelled["label"].unique()) else labelled["label"]
    counts = labelled[unit].groupby(labels).nunique()
    if len(counts) < 2:
        found = f"only the class {counts.index[0]}" if len(counts) else "no label"
        yield Problem("warning", source, f"there is {found}, and `evaluate` and `train` need two classes or more.")
        return
    for label in in_order(counts.index[counts < folds]):
        consequence = (
            "It cannot be both learnt and tested, so its sensitivity cannot be measured."
            if counts[label] == 1
            else f"Some of the {folds} folds will not test it, and its figures will be very uncertain."
        )
        yield Problem("warning", source, f"the class {label} has only {plural(counts[label], unit)}. {consequence}")
    if "site" in rows and (leak := site_leak(labels, labelled["site"], labelled[unit])) and leak.gives_label_away:
        yield Problem("warning", source, leak.message)
