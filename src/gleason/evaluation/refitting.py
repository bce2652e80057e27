"""What only fitting again can tell: how labels without meaning would score, and what more patients would bring."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.patients import resampling_units
from gleason.core.errors import InputError
from gleason.evaluation.cross_validation import HeldOut, Trial, cross_validate, options_for
from gleason.evaluation.intervals import Patients
from gleason.evaluation.metrics import Outcomes, measure, paired_differences
from gleason.evaluation.results import Evaluation, classes_of, graded_rows
from gleason.features.table import FeatureTable
from gleason.model.dataset import Dataset
from gleason.run.executor import run_each

FOLLOWED = ("roc_area", "balanced_accuracy")
SHARES = (0.125, 0.25, 0.5, 0.75)  # of the training patients


def shuffled(table: FeatureTable, within_sites: bool, random: np.random.Generator) -> FeatureTable:
    """Each patient gets another's labels, spread over their own rows. Slides and tiles are shuffled apart."""
    rows = table.rows
    keys = pd.DataFrame({"slide": table.is_slide, "site": rows["site"].to_numpy() if within_sites else ""})
    patients, donors = resampling_units(rows).to_numpy(str), np.arange(len(rows))
    for places in keys.groupby(["slide", "site"]).indices.values():
        codes = np.unique(patients[places], return_inverse=True)[1]
        sizes, in_turn = np.bincount(codes), np.asarray(places)[np.lexsort((random.random(len(codes)), codes))]
        starts, own = np.cumsum(sizes) - sizes, np.sort(codes)
        other = random.permutation(len(sizes))[own]
        donors[in_turn] = in_turn[starts[other] + (np.arange(len(own)) - starts[own]) * sizes[other] // sizes[own]]
    labels = {column: rows[column].to_numpy()[donors] for column in {"label", table.given_label}}
    # Annotations would go on teaching the true grades.
    slides = {case: bag and replace(bag, annotated=None) for case, bag in table.slides.items()}
    return replace(table, rows=rows.assign(**labels), slides=slides)


def permutation_test(
    evaluation: Evaluation, dataset: Dataset, trial: Trial, tests: Sequence[FeatureTable], count: int
) -> dict[str, Any]:
    """The whole evaluation `count` times over, with shuffled labels. A test cohort keeps its own."""
    usable = replace(dataset, table=dataset.table.usable)
    work = partial(_permuted, usable, _quick(trial), tests)
    found = [each for each in run_each(work, range(count), options_for([usable], trial, count), "Permuting") if each]
    result: dict[str, Any] = {"asked": count, "count": len(found)}
    for name in FOLLOWED:
        value, null = evaluation.metrics[name]["value"], [each[name] for each in found if np.isfinite(each[name])]
        result[name] = {"value": value, "p_value": None, "mean": None, "low": None, "high": None, "shuffled": null}
        if value is not None and null:
            low, high = np.quantile(null, [0.025, 0.975]).tolist()
            p_value = (1 + sum(each >= value - 1e-12 for each in null)) / (1 + len(null))
            result[name] |= {"p_value": p_value, "mean": float(np.mean(null)), "low": low, "high": high}
    return result


def _permuted(dataset: Dataset, trial: Trial, tests: Sequence[FeatureTable], number: int) -> dict[str, float] | None:
    table = shuffled(dataset.table, trial.split == "site", np.random.default_rng([trial.seed, number]))
    if (held := _refitted(replace(dataset, table=table), tests, trial)) is None:
        return None
    graded = graded_rows(held)
    found = Outcomes(graded, classes_of(graded), Patients(np.zeros(len(graded), int), 1)).statistics(np.ones((1, 1)))
    return {name: float(found[name][0]) for name in FOLLOWED}


def learning_curve(
    evaluation: Evaluation, dataset: Dataset, trial: Trial, tests: Sequence[FeatureTable]
) -> dict[str, Any]:
    """The same held-out cases, graded by models of fewer patients; and the paired gain from half of them to all."""
    trials = [replace(_quick(trial), training_share=share) for share in SHARES]
    options = options_for([dataset], trial, len(SHARES))
    refitted = run_each(partial(_refitted, dataset, tests), trials, options, "Learning curve")
    held = {share: each for share, each in zip(SHARES, refitted, strict=True) if each} | {1.0: evaluation.held_out}
    classes, points = evaluation.metrics["classes"], {}
    for share, each in held.items():  # small shares of a small cohort may keep the same patients
        found = measure(graded_rows(each), classes, trial.seed)
        point = {"share": share, "training_patients": each.training_patients}
        points[each.training_patients] = point | {name: found[name] for name in FOLLOWED}
    gain = None
    if 0.5 in held and held[0.5].training_patients < held[1.0].training_patients:
        gaps = paired_differences(evaluation.graded, graded_rows(held[0.5]), classes, trial.seed)
        gain = {name: gaps[name] for name in FOLLOWED}
    return {"points": list(points.values()), "gain_from_half": gain}


def _quick(trial: Trial) -> Trial:
    return replace(trial, options=replace(trial.options, jobs=1, scheduler=None, quiet=True), explain=False)


def _refitted(dataset: Dataset, tests: Sequence[FeatureTable], trial: Trial) -> HeldOut | None:
    """None where so few patients, or such labels, allow no model."""
    try:
        return cross_validate([dataset], trial, tests)[0]
    except InputError:
        return None
