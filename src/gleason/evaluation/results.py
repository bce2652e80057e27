"""An evaluation's result: held-out predictions, their metrics, and what a reader must know about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from gleason.cohort.patients import Split, resampling_units
from gleason.core.errors import InputError
from gleason.core.grades import LABELS, SUSPICIOUS, grade_group, in_order
from gleason.evaluation.cross_validation import HeldOut
from gleason.evaluation.detection import detection
from gleason.evaluation.intervals import ENDS
from gleason.evaluation.metrics import ANSWER, measure, paired_differences
from gleason.evaluation.subgroups import STRATA, subgroups
from gleason.evaluation.triage import triage
from gleason.evaluation.verdict import cautions, unfamiliar_share, verdict

Design = Split | Literal["test", "labelled"]  # the last are those given to `grade`


@dataclass(frozen=True)
class Evaluation:
    """`metrics` is what metrics.json holds, and `predictions` what predictions.csv holds."""

    name: str
    metrics: dict[str, Any] = field(repr=False)
    held_out: HeldOut = field(repr=False)
    others: tuple["Evaluation", ...] = ()  # further recipes and rival learners, on the same folds
    report: Path | None = None

    @property
    def verdict(self) -> str:
        return self.metrics["verdict"]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Under the index of the DataFrame that was judged, if it was one."""
        return self.held_out.predictions.to_frame().set_axis(self.held_out.predictions.given_index())

    @property
    def scores(self) -> pd.DataFrame:
        """The learner's own, before calibration."""
        return self.held_out.scores.set_axis(self.predictions.index)

    @cached_property
    def graded(self) -> pd.DataFrame:
        return graded_rows(self.held_out)

    @property
    def comparison(self) -> pd.DataFrame:
        """A row for each metric of each other recipe: its value minus this one's, with a paired 95% interval."""
        rows = [
            (other.name, self.name, metric, other.metrics[metric]["value"], *map(gap.get, ENDS), other.metrics["cases"])
            for other in self.others
            for metric, gap in self.metrics["differences"][other.name].items()
            if metric in other.metrics
        ]
        columns = ["recipe", "reference", "metric", "value", "difference", "low", "high", "cases"]
        return pd.DataFrame(rows, columns=columns)


def graded_rows(held: HeldOut) -> pd.DataFrame:
    """The rows that have an answer. Slides are judged by the grade groups of their scores.

    A suspicious slide counts as its likeliest class, and `ANSWER` keeps what was said of it.
    """
    graded = held.predictions.rows[held.predictions.rows["status"] == "ok"]
    if not held.of_slides:
        return graded
    chances = graded[[f"p_{name}" for name in LABELS if f"p_{name}" in graded]]
    answer = graded["predicted"].map(grade_group)
    predicted = (
        answer.mask(answer == SUSPICIOUS, chances.idxmax(axis=1).str.removeprefix("p_")) if len(graded) else answer
    )
    return graded.assign(label=graded["label"].map(grade_group), predicted=predicted, **{ANSWER: answer})


def classes_of(graded: pd.DataFrame) -> list[str]:
    return in_order([*graded["label"], *(label for label in LABELS if f"p_{label}" in graded)])


def summarise(
    name: str, held: HeldOut, design: Design, notes: Sequence[str], seed: int, by: Sequence[str] = ()
) -> Evaluation:
    """`by` are the columns to form subgroups by, beside site and scanner."""
    predictions, graded = held.predictions.rows, graded_rows(held)
    if graded.empty:
        raise InputError(f"no case could be graded. The first: {predictions['message'].iloc[0]}")
    classes, once = classes_of(graded), predictions.drop_duplicates("case")
    metrics = {"recipe": name, "split": design, "repeats": len(predictions) // len(once)}
    metrics |= measure(graded, classes, seed)
    metrics["status"] = {status: int((once["status"] == status).sum()) for status in ("ok", "not_gradable", "failed")}
    metrics["patients_named"] = "patient" in graded and bool((graded["patient"] != "").any())
    metrics["unfamiliar_share"] = unfamiliar_share(graded)
    metrics["detection"] = detection(graded, classes, seed)
    unasked = graded.columns[graded.columns.str.lower().isin(STRATA)].difference(by, sort=False)
    metrics |= subgroups(graded, [*unasked, *(name for name in by if name in graded)], by, classes, seed)
    metrics["learnt"] = held.learnt
    if held.of_slides:
        metrics["triage"] = triage(graded)
        metrics["by_patient"] = measure(patients := _by_patient(graded), classes, seed) | {"triage": triage(patients)}
    metrics = {"verdict": verdict(metrics), "notes": [*cautions(metrics), *notes, *held.notes]} | metrics
    return Evaluation(name, metrics, held)


def _by_patient(graded: pd.DataFrame) -> pd.DataFrame:
    """A patient has their highest label, and their highest slide's answer."""
    ranks: pd.DataFrame = graded[["label", "predicted", ANSWER]].map(LABELS.index)
    highest = ranks.groupby([resampling_units(graded), graded["repeat"]]).idxmax()
    patients = graded.loc[highest["predicted"]].assign(
        **{name: graded[name][highest[name]].to_numpy() for name in ("label", ANSWER)}
    )
    return patients.assign(case=resampling_units(patients))


def compared(evaluations: Sequence[Evaluation], seed: int) -> Evaluation:
    """The first evaluation, holding the others and their paired differences from it."""
    first, *others = evaluations
    if not others:
        return first
    classes = in_order(name for evaluation in evaluations for name in evaluation.metrics["classes"])
    parts = {each.name: each.held_out.predictions.parts for each in evaluations}
    notes = [
        f"'{other.name}' graded {other.metrics['cases']:,} cases, and '{first.name}' {first.metrics['cases']:,}. "
        "Each has the figures of its own cases, but their differences are of those that both graded."
        for other in others
        if other.metrics["cases"] != first.metrics["cases"]
    ]
    additions = {
        "notes": first.metrics["notes"] + notes,
        "others": {other.name: other.metrics for other in others},
        "differences": {
            other.name: paired_differences(
                other.graded, first.graded, classes, seed, parts[other.name] == parts[first.name]
            )
            for other in others
        },
    }
    return replace(first, metrics=first.metrics | additions, others=tuple(others))
