"""Several people's grades: how well they agree with each other, and the model with each of them."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.labels import holds_sums, parse_label, scale_of
from gleason.cohort.targets import wants_groups
from gleason.core.errors import InputError
from gleason.core.grades import (
    CANCER,
    GROUPS,
    PATTERNS,
    SIGNIFICANT,
    Task,
    for_task,
    grade_group,
    grade_steps,
    in_order,
)
from gleason.evaluation.intervals import Patients, Series, estimate, of_kappa, of_mean, of_share, quadratic_kappa

MODEL = "the model"
# The header under which a bare number, or a yes or no, means what it does among such labels.
HEADERS = {"ISUP": GROUPS, "pattern": PATTERNS, "significant": (SIGNIFICANT,), "cancer": (CANCER,)}


def readings_of(cohort: Cohort, readers: Sequence[str], task: Task) -> pd.DataFrame:
    """A column of classes under the task for each reader; empty where they did not read the case."""
    labels = set(cohort.rows.get(cohort.given_label, ()))
    usual = next((header for header, scale in HEADERS.items() if labels & set(scale)), "Gleason score")
    readings = {}
    for reader in readers:
        cells, parsed = cohort.rows[reader].astype(str).fillna(""), {}
        header, among_sums = reader if scale_of(reader) else usual, holds_sums(cells.unique())
        for index, text in cells.drop_duplicates().items():
            try:
                parsed[text] = (label := parse_label(text, header, among_sums)) and for_task(label, task)
            except InputError as error:
                raise InputError(f"--readers: {cohort.locate(index)}, column '{reader}': {error}") from None
        if not any(parsed.values()):
            raise InputError(f"--readers: the column '{reader}' holds no grade.")
        readings[reader] = cells.map(parsed)
    return pd.DataFrame(readings)


def reader_agreement(graded: pd.DataFrame, readers: Sequence[str], task: Task, seed: int) -> dict[str, Any]:
    """Quadratic kappa and plain agreement of every pair, over the cases that both graded; and the means of kappa."""
    grades = readings_of(Cohort(graded), readers, task).assign(**{MODEL: graded["predicted"]})
    used = set(grades.to_numpy().ravel()) - {""}
    if CANCER in used:  # someone gave no grade, so only that much can be compared
        grades = grades.map(lambda name: name and for_task(name, "cancer"))
    elif SIGNIFICANT in used:
        grades = grades.map(lambda name: name and for_task(name, "significant"))
    elif wants_groups(list(used)):
        grades = grades.map(grade_group)
    classes = in_order(set(grades.to_numpy().ravel()) - {""})
    codes, k = {name: pd.Index(classes).get_indexer(grades[name]) for name in grades}, len(classes)
    pairs = [*combinations(readers, 2), *((MODEL, reader) for reader in readers)]
    both = {(a, b): (codes[a] >= 0) & (codes[b] >= 0) for a, b in pairs}
    (patients,) = Patients.of(graded)
    cells = [patients.sums((codes[a] * k + codes[b]) * both[a, b], k * k, both[a, b]) for a, b in pairs]
    with_model = np.array([a == MODEL for a, _ in pairs])

    def statistics(weights: np.ndarray) -> Series:
        confusions = [(weights @ each).reshape(-1, k, k) for each in cells]
        kappas = np.column_stack([quadratic_kappa(each, grade_steps(classes)) for each in confusions])
        among, model = np.nanmean(kappas[:, ~with_model], axis=1), np.nanmean(kappas[:, with_model], axis=1)
        same = np.column_stack([np.einsum("bii->b", each) / each.sum(axis=(1, 2)) for each in confusions])
        means = {"among_readers": among, "model_with_readers": model, "difference": model - among}
        return {"kappas": kappas, "same": same} | means

    series = patients.resampled(statistics, seed)
    rows = []
    for at, ((a, b), read) in enumerate(both.items()):
        agreement = of_share(estimate(series["same"][:, at]), patients.of_row, codes[a] == codes[b], read)
        ours, theirs = (np.bincount(codes[name][read], minlength=k) / max(read.sum(), 1) for name in (a, b))
        kappa = of_kappa(estimate(series["kappas"][:, at], 0.0), agreement, float(ours @ theirs))
        cases = graded["case"][read].nunique()
        rows.append({"first": a, "second": b, "cases": cases, "quadratic_kappa": kappa, "agreement": agreement})
    means = {name: estimate(each, 0.0) for name, each in series.items() if each.ndim == 1}
    for name, own in (("among_readers", ~with_model), ("model_with_readers", with_model)):
        kappas = [rows[at]["quadratic_kappa"] for at in np.flatnonzero(own)]
        means[name] = of_mean(means[name], kappas)
    return {"names": list(readers), "classes": classes, **means, "pairs": rows}
