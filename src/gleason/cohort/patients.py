"""Which rows are one patient's, and whether a cohort says so well enough to be split."""

import re
from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.problems import Problem, stop_on_errors
from gleason.core.errors import InputError
from gleason.core.reasons import Reason

Split = Literal["patient", "site", "image"]

REMEDIES = {
    "patient": "Add a column 'patient', or take patients from file names with --patient-pattern. If every image "
    "truly is another patient's, say --split image; otherwise that scores far too high.",
    "site": "Add a column 'site', or split by patient.",
}
# `NA` is not among these, since it may be someone's initials.
NOBODY = re.compile(r"[\W_]+|#?n/a|#(ref|value|name)[!?]|unknown|missing|ditto|same|(same )?as above", re.IGNORECASE)
ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


def doubtful_patients(cohort: Cohort) -> Iterator[Problem]:
    """The rows whose `patient` is no one's id, and why. Split as written, one patient could lie on both sides."""
    reasons = {}
    for name in cohort.rows["patient"].unique():
        if NOBODY.fullmatch(name):
            reasons[name] = f"the patient '{name}' is no id. Write the patient's id in every row, or remove the row."
        elif ROUNDED.fullmatch(name):
            reasons[name] = (
                f"the patient '{name}' is a long id that a spreadsheet has rounded, so that patients run together. "
                "Format the column as text and enter the ids again."
            )
    for index, why in cohort.rows["patient"].map(reasons).dropna().items():
        yield Problem("error", cohort.locate(index), why, Reason.NO_PATIENT)


def require_column(cohort: Cohort, column: str) -> None:
    if column not in cohort.rows:
        raise InputError(f"{cohort.name} does not say which {column} each case is from. {REMEDIES[column]}")
    if (empty := cohort.rows[column] == "").any():
        raise InputError(
            f"{cohort.locate(empty.idxmax())}: the {column} is empty ({empty.sum()} such in all). "
            "Fill it in, or remove the row."
        )
    if column == "patient":
        stop_on_errors(list(doubtful_patients(cohort)))


def require_splittable(cohort: Cohort, split: Split) -> None:
    for column in {"patient": ["patient"], "site": ["patient", "site"], "image": []}[split]:
        require_column(cohort, column)
        if cohort.rows[column].nunique() < 2:
            raise InputError(f"the cohort has only one {column}, so none can be held out.")


def patients_of(table: pd.DataFrame, split: Split) -> np.ndarray:
    """A number for each row. Rows that share one stay together in the folds that tune and calibrate."""
    return pd.factorize(table["case" if split == "image" else "patient"], sort=True)[0]


def resampling_units(predictions: pd.DataFrame) -> pd.Series:
    """The patient of each row, or the case where the cohort names none."""
    if "patient" not in predictions:
        return predictions["case"]
    return predictions["patient"].where(predictions["patient"] != "", "case " + predictions["case"])
