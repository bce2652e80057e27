"""Which rows are held out together."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gleason.cohort.patients import Split, patients_of, resampling_units
from gleason.features.recipe import Validation
from gleason.learn.folds import assign_folds

HELD_TOGETHER = {"patient": "patient", "site": "site", "image": "case"}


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


def thinned(rows: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    """The rows of a share of the patients, and of at least two of each label. A larger share holds a smaller one's."""
    if share == 1:
        return rows
    patients = resampling_units(rows)
    labels = rows["label"].groupby(patients).max().sample(frac=1, random_state=seed)
    alike = labels.groupby(labels)
    kept = alike.cumcount() < np.maximum(np.round(share * alike.transform("size")), 2)
    return rows[patients.isin(labels.index[kept])]
