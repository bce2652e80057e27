"""Metrics in plain words."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gleason.core.errors import plural
from gleason.model.card import AT_CHANCE

SMALL_COHORT = 20
MANY_UNFAMILIAR = 0.2

SETTING = {
    "patient": "On patients that the model had not seen",
    "site": "On sites that the model had not seen",
    "image": "On images that the model had not seen, from patients that it may have seen",
    "test": "On the external test cohort",
}


def with_interval(estimate: Mapping[str, Any]) -> str:
    if estimate["value"] is None:
        return "undefined"
    return f"{estimate['value']:.2f} (95% interval {estimate['low']:.2f} to {estimate['high']:.2f})"


def verdict(metrics: Mapping[str, Any]) -> str:
    balanced, accuracy = metrics["balanced_accuracy"], metrics["accuracy"]
    if metrics["roc_area"]["value"] is None:
        judgement = "there is one class only, so the result cannot be told from chance"
    elif metrics["grades_above_chance"]:
        judgement = "it grades better than chance"
    elif metrics["ranks_above_chance"]:
        judgement = "its probabilities rank cases better than chance, but its grades do not clearly beat guessing"
    else:
        judgement = "the result cannot be told from chance"
    text = (
        f"{SETTING[metrics['split']]}, {judgement}. It is right for {accuracy['value']:.0%} of "
        f"{plural(metrics['cases'], 'case')}; always naming the commonest class gives {accuracy['chance']:.0%}. "
        f"Balanced accuracy is {with_interval(balanced)}, where chance is {balanced['chance']:.2f}."
    )
    if common := metrics.get("balanced_accuracy_common"):
        text += (
            f" Over the classes with enough cases to judge ({', '.join(metrics['common_classes'])}) "
            f"it is {with_interval(common)}, where chance is {common['chance']:.2f}."
        )
    if triage := metrics.get("triage"):
        cleared, flagged, spared = (triage[name] for name in ("cancers_cleared", "cancers_suspicious", "benign_spared"))
        text += (
            f" Of {plural(cleared['of'], 'slide')} with cancer, {cleared['count']:,} were cleared and "
            f"{flagged['count']:,} called suspicious. Of {spared['of']:,} without, {spared['count']:,} were spared "
            "a person's look."
        )
    if "by_patient" in metrics and "GG1" in metrics["classes"]:
        text += (
            f" Quadratic kappa over benign and the five grade groups is {with_interval(metrics['quadratic_kappa'])} "
            f"for slides, and {with_interval(metrics['by_patient']['quadratic_kappa'])} for patients."
        )
    return text


def cautions(metrics: Mapping[str, Any]) -> list[str]:
    """What limits the figures."""
    found = []
    if metrics["split"] == "image":
        found.append(
            "Split by image: a patient's images lie on both sides, so these figures can be far higher than on new "
            "patients. Report the split by patient."
        )
    if not metrics["patients_named"]:
        found.append("The cohort names no patients, so the intervals resample cases and may be too narrow.")
    elif metrics["patients"] < SMALL_COHORT:
        found.append(f"With {plural(metrics['patients'], 'patient')}, the intervals are rough and may be too narrow.")
    for name, of_class in metrics["per_class"].items():
        if of_class["patients"] == 1 and metrics["split"] in ("patient", "site"):
            found.append(f"{name} has one patient, so it cannot be evaluated: no model can both learn and test on it.")
        elif of_class["cases"] and name not in metrics["common_classes"]:
            whose = f" of {plural(of_class['patients'], 'patient')}" if metrics["patients_named"] else ""
            found.append(f"{name} has only {plural(of_class['cases'], 'case')}{whose}: its figures say little.")
    if left_out := [f"{n:,} {status.replace('_', ' ')}" for status, n in metrics["status"].items() if n][1:]:
        found.append(f"Cases that are not in the figures: {' and '.join(left_out)}.")
    if (metrics["unfamiliar_share"] or 0) > MANY_UNFAMILIAR:
        found.append(unfamiliarity_advice(metrics["unfamiliar_share"]))
    return found


def unfamiliarity_advice(share: float) -> str:
    text = f"{share:.0%} of the cases are unlike the model's training data"
    if share <= MANY_UNFAMILIAR:
        return f"{text}: few enough for this to be the kind of material that it learnt from."
    return (
        f"{text}, so do not rely on their grades. Check that their scale and preparation are what the model expects; "
        "then label some of them, and measure with `gleason evaluate --test` or add them to the training cohort."
    )


def grading_cautions(training: Mapping[str, Any], graded: pd.DataFrame) -> list[str]:
    """Why a model's answers for these cases should not be relied on."""
    share = unfamiliar_share(graded) or 0
    return [AT_CHANCE] * bool(training.get("at_chance")) + [unfamiliarity_advice(share)] * (share > MANY_UNFAMILIAR)


def unfamiliar_share(graded: pd.DataFrame) -> float | None:
    known = graded["unfamiliarity"].dropna() if "unfamiliarity" in graded else []
    return float((known > 1).mean()) if len(known) else None  # type: ignore[operator]
