"""Which rows are held out together."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from gleason.cohort.problems import Problem, stop_on_errors
from gleason.cohort.reading import locate
from gleason.core.errors import InputError
from gleason.features.recipe import Validation
from gleason.learn.folds import assign_folds

Split = Literal["patient", "site", "image"]

HELD_TOGETHER = {"patient": "patient", "site": "site", "image": "case"}
REMEDIES = {
    "patient": "Add a column 'patient', or take patients from file names with --patient-pattern. If every image "
    "truly is another patient's, say --split image; otherwise that scores far too high.",
    "site": "Add a column 'site', or split by patient.",
}
# `NA` is not among these, since it may be someone's initials.
NOBODY = re.compile(r"[\W_]+|#?n/a|#(ref|value|name)[!?]|unknown|missing|ditto|same|(same )?as above", re.IGNORECASE)
ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


def doubtful_patients(cohort: pd.DataFrame) -> Iterator[tuple[int, str]]:
    """The rows whose `patient` is no one's id, and why. Split as written, one patient could lie on both sides."""
    reasons = {}
    for name in cohort["patient"].unique():
        if NOBODY.fullmatch(name):
            reasons[name] = f"the patient '{name}' is no id. Write the patient's id in every row, or remove the row."
        elif ROUNDED.fullmatch(name):
            reasons[name] = (
                f"the patient '{name}' is a long id that a spreadsheet has rounded, so that patients run together. "
                "Format the column as text and enter the ids again."
            )
    yield from cohort["patient"].map(reasons).dropna().items()


def require_column(cohort: pd.DataFrame, column: str) -> None:
    if column not in cohort:
        source = cohort.attrs.get("source", "the cohort")
        raise InputError(f"{source} does not say which {column} each case is from. {REMEDIES[column]}")
    if (empty := cohort[column] == "").any():
        raise InputError(
            f"{locate(cohort, empty.idxmax())}: the {column} is empty ({empty.sum()} such in all). "
            "Fill it in, or remove the row."
        )
    if column == "patient":
        stop_on_errors([Problem("error", locate(cohort, index), why) for index, why in doubtful_patients(cohort)])


def require_splittable(cohort: pd.DataFrame, split: Split) -> None:
    for column in {"patient": ["patient"], "site": ["patient", "site"], "image": []}[split]:
        require_column(cohort, column)
        if cohort[column].nunique() < 2:
            raise InputError(f"the cohort has only one {column}, so none can be held out.")


def patients_of(table: pd.DataFrame, split: Split) -> np.ndarray:
    """A number for each row. Rows that share one stay together in the folds that tune and calibrate."""
    return pd.factorize(table["case" if split == "image" else "patient"], sort=True)[0]


def draw_folds(tables: Sequence[pd.DataFrame], split: Split, validation: Validation, seed: int) -> list[pd.Series]:
    """For each repeat, the fold of each patient, site or case. All `tables` share them."""
    rows = pd.concat([table[[HELD_TOGETHER[split], "label"]] for table in tables])
    codes, keys = pd.factorize(rows[HELD_TOGETHER[split]], sort=True)
    if split == "site":
        return [pd.Series(np.arange(len(keys)), index=keys)]
    first_rows = np.unique(codes, return_index=True)[1]
    labels = rows["label"].to_numpy(str)
    return [
        pd.Series(assign_folds(labels, codes, validation.folds, seed + repeat)[first_rows], index=keys)
        for repeat in range(validation.repeats)
    ]


def training_and_held_out(
    table: pd.DataFrame, split: Split, folds: pd.Series
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each fold's number, with masks of its training rows and its held-out rows."""
    fold_of_row = table[HELD_TOGETHER[split]].map(folds).to_numpy()
    patients = patients_of(table, split)
    for fold in np.unique(fold_of_row):
        held = fold_of_row == fold
        # A patient seen at two sites must not train the model that grades them.
        yield int(fold), ~np.isin(patients, patients[held]), held
