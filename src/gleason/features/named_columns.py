"""Cohort columns that the user names as features: clinical values, a PyRadiomics table, embeddings."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import compress
from typing import TypeVar

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.columns import MAX_CATEGORIES, categories_of, holds_texts, identifies, stated_in
from gleason.cohort.headers import squeezed
from gleason.cohort.labels import UNKNOWN
from gleason.cohort.spelling import find_column
from gleason.cohort.tables import parse_number
from gleason.cohort.zones import ZONE, ZONES, zone_header, zones_of
from gleason.core.errors import InputError
from gleason.core.features import feature_column, feature_columns
from gleason.core.reasons import Reason

GROUP = "table"
NEVER_FEATURES = {"label", "label_given", "label_other", "case", "patient", "image", "mask", "roi", "status", "message"}
# Spreadsheets state the grade in several ways, such as `lesion_GS` beside `ISUP`.
_GRADE = re.compile(
    r"gleason|isup|cspca|gradegroup|(?<![a-z])(gs|ggg?|grade|label|significant)(?![a-z])", re.IGNORECASE
)
_UNIT = re.compile(r"\s*(\(.*\)|\[.*\]|, .*)\s*$")
_PYRADIOMICS = re.compile(r"(original|wavelet|log|square|exponential|gradient)[^_]*_(shape|firstorder|gl[a-z]+m|ngtdm)")
_LISTS = re.compile(r"pi.?rads|lesion|score|pattern", re.IGNORECASE)
_MOST_LISTED = 5

# A column's categories, or none where it holds numbers.
NamedColumns = Mapping[str, tuple[str, ...]]
AnyCohort = TypeVar("AnyCohort", bound=Cohort)


def match_columns(cohort: Cohort, patterns: Sequence[str]) -> list[str]:
    """The columns that `patterns` name. `*` stands for any text; it finds a grade only if the pattern names one.

    It passes over the columns that number the rows or name people.
    """
    found = []
    for pattern in patterns:
        if "*" in pattern:
            matches = [name for name in _matching(cohort, pattern) if not identifies(cohort, name)]
            if not matches:
                raise InputError(f"--features: no column of {cohort.name} matches '{pattern}'.")
            found += matches
        elif (name := _header(cohort, pattern)) in NEVER_FEATURES:
            raise InputError(f"--features: the column '{name}' cannot be learnt from.")
        else:
            found.append(name)
    return list(dict.fromkeys(found))


def _matching(cohort: Cohort, wildcard: str) -> list[str]:
    barred = NEVER_FEATURES | set(cohort.image_columns.values())
    matches = [name for name in cohort.rows if fnmatchcase(name.casefold(), wildcard.casefold()) and name not in barred]
    return matches if is_grade(wildcard) else [name for name in matches if not is_grade(name)]


def unusable_columns(cohort: Cohort, patterns: Sequence[str]) -> list[str]:
    """Those that only a wildcard names, and that cannot be features, such as lists and empty columns.

    A column of numbers with a bad cell is not among them: one slip must not cost a model its PSA.
    """
    outright = {_header(cohort, each) for each in patterns if "*" not in each and has_column(cohort, each)}
    matches = dict.fromkeys(name for each in patterns if "*" in each for name in _matching(cohort, each))
    unusable = []
    for name in matches:
        try:
            if name not in outright and not feature_columns([name]):
                survey_columns(cohort, [name])
        except InputError as refusal:
            unusable += [name] * (refusal.reason is not Reason.BAD_CELL)
    return [name for name in unusable if not identifies(cohort, name)]


def is_grade(header: str) -> bool:
    return bool(_GRADE.search(header)) and not feature_columns([header])


def has_column(cohort: Cohort, pattern: str) -> bool:
    with suppress(InputError):
        return bool(match_columns(cohort, [pattern]))
    return False


def names_radiomics(cohort: Cohort, patterns: Sequence[str]) -> bool:
    """Whether `patterns` name PyRadiomics' output, which lists the images that it was made from."""
    return any(is_radiomic(name) and not feature_columns([name]) for name in match_columns(cohort, patterns))


def is_radiomic(header: str) -> bool:
    return bool(_PYRADIOMICS.search(header))


def survey_columns(cohort: Cohort, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Whether each column holds numbers or categories. A bad cell stops the run here, before the long part."""
    surveyed: dict[str, tuple[str, ...]] = {}
    for name in names:
        if np.isfinite(_plain_numbers(cohort.rows[name])).any():
            surveyed[name] = ()
            continue
        stated = stated_in(cohort.rows[name]).dropna()
        if stated.empty:
            raise InputError(f"--features: the column '{name}' is empty.")
        categories = categories_of(cohort, stated) if (of_texts := holds_texts(stated)) else ()
        if of_texts and identifies(cohort, name):
            raise InputError(
                f"--features: the column '{name}' holds names or free text, which a model must not store. "
                "If it holds categories, give them codes such as 1 and 2, each shared by several patients."
            )
        if len(categories) > MAX_CATEGORIES:
            raise InputError(
                f"--features: the column '{name}' holds {len(categories)} different texts, such as '{categories[0]}'. "
                f"A feature is a number or one of at most {MAX_CATEGORIES} categories."
            )
        if not categories:
            numbers(cohort, name)
        surveyed[name] = categories
    return surveyed


def with_zone(cohort: Cohort, columns: NamedColumns) -> dict[str, tuple[str, ...]]:
    """`columns` with the lesions' zone, if the cohort states any. Its categories are then `ZONES` and no others."""
    if zones_of(cohort.rows).isna().all():
        return dict(columns)
    header = zone_header(cohort.rows)
    return {name: categories for name, categories in columns.items() if name != header} | {ZONE: ZONES}


def absent_columns(cohort: Cohort, columns: NamedColumns) -> list[str]:
    """Those that a cohort to grade must have, and lacks. It may lack the zone."""
    return [name for name, categories in columns.items() if categories != ZONES and not has_column(cohort, name)]


def encoded_names(columns: NamedColumns) -> list[str]:
    return [
        feature_column(GROUP, f"{name}={category}" if category else name)
        for name, categories in columns.items()
        for category in categories or [""]
    ]


def with_encoded(cohort: AnyCohort, columns: NamedColumns) -> AnyCohort:
    """`cohort` with a feature for each column of numbers and for each category. What is missing is NaN."""
    encoded, missing = [], {}
    for name, categories in columns.items():
        header = name if categories == ZONES else _header(cohort, name)
        if categories:
            stated = zones_of(cohort.rows) if categories == ZONES else stated_in(cohort.rows[header])
            encoded += [np.where(stated.isin(categories), stated == category, np.nan) for category in categories]
        else:
            encoded.append(numbers(cohort, header))
        missing[header] = ~np.isfinite(encoded[-1])
    if not encoded:
        return cohort
    names = encoded_names(columns)
    features = pd.DataFrame(np.column_stack(encoded), cohort.rows.index, names).replace([np.inf, -np.inf], np.nan)
    table = pd.concat([cohort.rows.drop(columns=names, errors="ignore"), features], axis=1)
    if "message" in table and "status" in table:
        remarks = [_missing_remark(list(compress(missing, row))) for row in np.column_stack([*missing.values()])]
        table["message"] = table["message"].mask(
            table["status"] == "ok", (table["message"] + " " + remarks).str.strip()
        )
    return cohort.with_rows(table)


def _missing_remark(headers: list[str]) -> str:
    listed = ", ".join(headers[:_MOST_LISTED]) + ", ..." * (len(headers) > _MOST_LISTED)
    return f"No known value for {listed}: the training median stands in." if headers else ""


def _header(cohort: Cohort, name: str) -> str:
    """`psa` also finds `PSA (ng/ml)`, if nothing fits better."""
    if name in cohort.rows:
        return name
    alike = [header for header in cohort.rows if squeezed(header) == squeezed(name)]
    alike = alike or [header for header in cohort.rows if squeezed(_UNIT.sub("", header)) == squeezed(name)]
    return alike[0] if len(alike) == 1 else find_column(name, list(cohort.rows), cohort.name)


def _plain_numbers(column: pd.Series) -> np.ndarray:
    """The cells as numbers, if all are empty or written as programs write them; else none. Wide tables go this way."""
    try:
        return np.array([np.nan if cell == "" else float(cell) for cell in np.asarray(column.array).tolist()])
    except (TypeError, ValueError):
        return np.empty(0)


def numbers(cohort: Cohort, column: str) -> np.ndarray:
    """One of the user's own columns as numbers, with NaN where it is empty. Decimal commas are understood."""
    if len(plain := _plain_numbers(cohort.rows[column])):
        return plain
    texts = ["" if text.strip().casefold() in UNKNOWN else text for text in cohort.rows[column].astype(str).fillna("")]

    def refusal(row: int, cause: str, reason: Reason = Reason.BAD_CELL) -> InputError:
        return InputError(f"{cohort.locate(cohort.rows.index[row])}: {column} is '{texts[row]:.40}', {cause}", reason)

    if (row := _doubtful_thousands(texts)) is not None:
        remedy = "Write the column with a decimal point and no thousands separator."
        raise refusal(row, f"which may have thousands or decimals. {remedy}")
    if (row := _doubtful_list(texts, column)) is not None:
        remedy = "Give one number in each cell, such as the highest, and write decimals with a point."
        raise refusal(row, f"which may be a list or a decimal. {remedy}", Reason.OTHER)
    values = np.empty(len(texts))
    for row, text in enumerate(texts):
        try:
            values[row] = parse_number(text)
        except ValueError:
            raise refusal(row, "not a number. Write the number alone, or leave the cell empty.") from None
    return values


def _doubtful_thousands(texts: list[str]) -> int | None:
    """The first number such as 1,250 whose mark no other number of the column shows to be a decimal one."""
    if not any("," in text for text in texts):
        return None
    for mark in ",.":
        marked = {row: text.strip() for row, text in enumerate(texts) if re.search(rf"[{mark}]\d+\s*$", text)}
        if marked and all(re.fullmatch(r"-?[1-9]\d{0,2}[,.]\d{3}", text) for text in marked.values()):
            return min(marked)
    return None


def _doubtful_list(texts: list[str], header: str) -> int | None:
    """The first cell such as 2,5 in a column that also holds longer lists, or that is one of grades."""
    pairs = [row for row, text in enumerate(texts) if "," in text and re.fullmatch(r"\s*\d\s*,\s*\d\s*", text)]
    if not pairs:
        return None
    of_grades = all(re.fullmatch(r"[0-5]?(,[0-5])*", text.replace(" ", "")) for text in texts)
    listed = any(re.fullmatch(r"\s*\d+(\s*,\s*\d\d?){2,}\s*|\s*\d+, +\d+\s*", text) for text in texts)
    whole = sum(text.strip().isdigit() for text in texts) > len(pairs)
    return pairs[0] if listed or (of_grades and (whole or _LISTS.search(header) or is_grade(header))) else None
