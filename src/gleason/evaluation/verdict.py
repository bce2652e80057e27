"""Metrics in plain words."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gleason.core.errors import plural
from gleason.core.grades import SIGNIFICANT
from gleason.evaluation.detection import title_of
from gleason.evaluation.intervals import ENDS
from gleason.model.card import AT_CHANCE

SMALL_COHORT = 20
MANY_UNFAMILIAR = 0.2

SETTING = {
    "patient": "On patients that the model had not seen",
    "site": "On sites that the model had not seen",
    "image": "On images that the model had not seen, from patients that it may have seen",
    "test": "On the external test cohort",
    "labelled": "On these labelled cases, which flatter the model if it learnt from them",
}


def with_interval(estimate: Mapping[str, Any], form: str = "{:.2f} (95% interval {:.2f} to {:.2f})") -> str:
    return "undefined" if estimate["value"] is None else form.format(*(estimate[end] for end in ENDS))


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
    if errors := _errors(metrics["detection"], "slide" if "triage" in metrics else "case"):
        opening = f"{SETTING[metrics['split']]}, {errors} Overall, {judgement}"
    else:
        opening = f"{SETTING[metrics['split']]}, {judgement}"
    text = (
        f"{opening}. It is right for {accuracy['value']:.0%} of "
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
        if cleared["of"]:
            text += (
                f" Of {plural(cleared['of'], 'slide')} with cancer, it called {cleared['count']:,} benign and "
                f"{flagged['count']:,} suspicious."
            )
        if spared["of"]:
            text += f" It spared {spared['count']:,} of {plural(spared['of'], 'benign slide')} a person's look."
    if "by_patient" in metrics and "GG1" in metrics["classes"]:
        text += (
            f" Quadratic kappa over benign and the five grade groups is {with_interval(metrics['quadratic_kappa'])} "
            f"for slides, and {with_interval(metrics['by_patient']['quadratic_kappa'])} for patients."
        )
    return text


def _errors(detection: Mapping[str, Any], case: str) -> str:
    """What a clinician asks first: the cancers missed, the significant ones missed, and the false alarms."""
    if not detection:
        return ""

    def counted(found: Mapping[str, Any], kind: str, of: str, what: str) -> str:
        rate = found["sensitivity" if kind == "missed" else "specificity"]
        if rate["value"] is None:
            return ""
        share = f"{1 - rate['value']:.0%}, 95% interval {1 - rate['high']:.0%} to {1 - rate['low']:.0%}"
        return f"{found[kind]:,} of {plural(found[of], case)} {what} ({share})"

    name, first = next(iter(detection.items()))
    missed = [counted(found, "missed", "positives", f"with {title_of(key)}") for key, found in detection.items()]
    if among := first.get("significant"):
        missed.append(f"{among['missed']:,} of the {among['positives']:,} with significant cancer")
    alarms = counted(first, "false_alarms", "negatives", f"without {title_of(name)}")
    sentences = [f"it missed {' and '.join(filter(None, missed))}"] if any(missed) else []
    sentences += [f"it raised a false alarm in {alarms}"] * bool(alarms)
    text = ", and ".join(sentences) + "."
    if len(detection) > 1 and detection[SIGNIFICANT]["missed"]:
        text += " A significant cancer that is given a low grade counts as missed."
    return text


def findings(metrics: Mapping[str, Any]) -> dict[str, str]:
    """A sentence or two on the chosen threshold and on each analysis that was asked for."""
    found, auc = {}, "AUC over all classes" if len(metrics["classes"]) > 2 else "AUC"
    if (decision := metrics["learnt"].get("decision")) and metrics["detection"] and "triage" not in metrics:
        name, of = next(iter(metrics["detection"].items()))
        mean = " on average" * (metrics["split"] != "test")
        found["threshold"] = (
            f"The threshold for a sensitivity of {decision['sensitivity']:g} to {title_of(name)} was set on training "
            f"patients, at a probability of {decision['threshold']:.2f}{mean}. On held-out cases, sensitivity is "
            f"{with_interval(of['sensitivity'])} and specificity {with_interval(of['specificity'])}."
        )
    if readers := metrics.get("readers"):
        text = f"The model's mean quadratic kappa with the readers is {with_interval(readers['model_with_readers'])}."
        if readers["difference"]["value"] is not None:
            text += (
                f" Theirs with each other is {with_interval(readers['among_readers'])}; the model's minus theirs is "
                f"{with_interval(readers['difference'])}."
            )
        found["readers"] = text
    if test := metrics.get("permutations"):
        area, text = test["roc_area"], "The permutation test has no result."
        if area["p_value"] is not None:
            text = (
                f"With labels shuffled between patients {plural(test['count'], 'time')}, the {auc} averaged "
                f"{area['mean']:.2f}, against {area['value']:.2f} with the true ones (p = {area['p_value']:.2g}; the "
                f"least possible is {1 / (1 + len(area['shuffled'])):.2g})."
            )
        lost = test["asked"] - test["count"]
        found["permutations"] = text + f" {plural(lost, 'shuffle')} allowed no model." * bool(lost)
    if curve := metrics.get("learning_curve"):
        gain, text = (curve["gain_from_half"] or {}).get("roc_area"), "There are too few patients for a learning curve."
        if gain and gain["value"] is not None:
            outlook = "more patients are likely to help" if gain["low"] > 0 else "no gain from more patients is shown"
            text = f"From half of the training patients to all, {auc} changed by {with_interval(gain)}: {outlook}."
        found["learning_curve"] = text
    return found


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
        return f"{text}, by a check that can miss a new stain, scanner or organ."
    return (
        f"{text}, so do not rely on their grades. Check that their scale and preparation are what the model expects; "
        "then label some of them, measure with `gleason evaluate --test`, and run `gleason adapt`."
    )


def grading_cautions(training: Mapping[str, Any], graded: pd.DataFrame) -> list[str]:
    """Why a model's answers for these cases should not be relied on."""
    share = unfamiliar_share(graded) or 0
    return [AT_CHANCE] * bool(training.get("at_chance")) + [unfamiliarity_advice(share)] * (share > MANY_UNFAMILIAR)


def unfamiliar_share(graded: pd.DataFrame) -> float | None:
    known = graded["unfamiliarity"].dropna() if "unfamiliarity" in graded else []
    return float((known > 1).mean()) if len(known) else None  # type: ignore[operator]
