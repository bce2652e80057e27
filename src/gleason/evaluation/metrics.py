"""How good a table of predictions is, with intervals that resample patients and the chance level beside them."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.patients import resampling_units
from gleason.core.grades import BENIGN, SET_SEPARATOR, grade_steps
from gleason.evaluation.intervals import (
    FEW_PATIENTS,
    Estimate,
    Patients,
    Ranking,
    Series,
    estimate,
    of_area,
    of_kappa,
    of_mean,
    of_share,
    quadratic_kappa,
    widened,
)
from gleason.learn.pipeline import OutOfFold

ANSWER = "_answer"  # the column of what was said of a slide, which may be `suspicious`
BINS = 10
CONFIDENT = 0.8
FEW_CASES = 10  # a class with fewer, or with few patients, has no figure worth trusting
PER_CLASS = ("sensitivity", "specificity", "precision", "false_positive_rate", "f1", "roc_area")
COMPARED = ("balanced_accuracy", "balanced_accuracy_common", "accuracy", "quadratic_kappa", "roc_area", "brier")


def probabilities_of(predictions: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    """(rows, classes). A class that the model never saw has none."""
    return predictions.reindex(columns=[f"p_{name}" for name in classes], fill_value=0.0).to_numpy(float)


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    return np.clip(np.ceil(confidence * BINS).astype(int) - 1, 0, BINS - 1)


class Outcomes:
    """Graded rows, arranged so that every metric follows quickly from any weighting of their patients."""

    def __init__(self, predictions: pd.DataFrame, classes: Sequence[str], patients: Patients) -> None:
        self.classes, k, rows = list(classes), len(classes), np.arange(len(predictions))
        self.truth = pd.Index(classes).get_indexer(predictions["label"])
        self.predicted = predicted = pd.Index(classes).get_indexer(predictions["predicted"])
        self.probabilities = probabilities_of(predictions, classes)
        self.patients = np.array([len(np.unique(patients.of_row[self.truth == c])) for c in range(k)])
        self.cases = np.array([predictions["case"][self.truth == c].nunique() for c in range(k)])
        self.common = (self.patients >= FEW_PATIENTS) & (self.cases >= FEW_CASES)

        confidence, right = self.probabilities[rows, predicted], predicted == self.truth
        bins = confidence_bins(confidence)
        self._cells = patients.sums(self.truth * k + predicted, k * k)
        self._gaps = patients.sums(bins, BINS, right - confidence)
        self.means: dict[str, Any] = {
            "brier": ((self.probabilities - np.eye(k)[self.truth]) ** 2).sum(axis=1),
            "confident_share": confidence >= CONFIDENT,
            "confident_right": (confidence >= CONFIDENT) & right,
        }
        if "plausible" in predictions:
            labels, sets = predictions["label"].tolist(), predictions["plausible"].str.split(SET_SEPARATOR).tolist()
            self.means["plausible_coverage"] = np.array([a in b for a, b in zip(labels, sets, strict=True)])
            self.means["plausible_size"] = np.array([len(each) for each in sets])
        self._sums = {name: np.bincount(patients.of_row, each, patients.count) for name, each in self.means.items()}
        hits, sizes = np.bincount(self.truth[right], minlength=k), np.bincount(self.truth, minlength=k)
        self._recall = np.divide(hits, sizes, out=np.full(k, np.nan), where=sizes > 0)
        self._rankings = [Ranking(self.probabilities[:, c], self.truth == c, patients) for c in range(k)]

    def confusion(self, weights: np.ndarray) -> np.ndarray:
        """(weightings, true class, predicted class)."""
        return (weights @ self._cells).reshape(len(weights), len(self.classes), -1)

    def statistics(self, weights: np.ndarray) -> Series:
        """Each metric under each row of `weights` (weightings, patients); NaN where it is undefined."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            confusion = self.confusion(weights)
            actual, called, hits = confusion.sum(axis=2), confusion.sum(axis=1), np.einsum("bii->bi", confusion)
            recall, total = hits / actual, actual.sum(axis=1)
            # A rare class that a resampling misses keeps its recall, or the mean would jump to the other classes'.
            steady = np.where(actual > 0, recall, self._recall)
            false_positive_rate = (called - hits) / (total[:, None] - actual)
            areas = np.column_stack([ranking.roc_area(weights) for ranking in self._rankings])
            found = {name: weights @ sums / total for name, sums in self._sums.items()}
            found["confident_accuracy"] = found.pop("confident_right") / found["confident_share"]
            if BENIGN in self.classes:
                found["cancer_roc_area"] = areas[:, self.classes.index(BENIGN)]
            if 2 <= self.common.sum() < (self.patients > 0).sum():
                found["balanced_accuracy_common"] = np.nanmean(steady[:, self.common], axis=1)
            return found | {
                "accuracy": hits.sum(axis=1) / total,
                "balanced_accuracy": np.nanmean(steady, axis=1),
                "quadratic_kappa": quadratic_kappa(confusion, grade_steps(self.classes)),
                "roc_area": np.nansum(areas * actual, axis=1) / (np.isfinite(areas) * actual).sum(axis=1),
                "calibration_error": np.abs(weights @ self._gaps).sum(axis=1) / total,
                "class_sensitivity": recall,
                "class_specificity": 1 - false_positive_rate,
                "class_precision": hits / called,
                "class_false_positive_rate": false_positive_rate,
                "class_f1": 2 * hits / (actual + called),
                "class_roc_area": areas,
            }


def measure(predictions: pd.DataFrame, classes: Sequence[str], seed: int = 0) -> dict[str, Any]:
    """The metrics of graded rows, which have `case`, `label`, `predicted`, `p_<class>` and perhaps `patient`.

    Each is {"value", "low", "high", "chance"}, with a 95% percentile interval. Repeats are pooled.
    """
    (patients,) = Patients.of(predictions)
    outcomes, patient_of_row = Outcomes(predictions, classes, patients), patients.of_row
    series = patients.resampled(outcomes.statistics, seed)
    confusion = outcomes.confusion(np.ones((1, patients.count)))[0]
    shares, called = confusion.sum(axis=1) / confusion.sum(), confusion.sum(axis=0) / confusion.sum()
    chance = {
        "accuracy": float(shares.max()),
        "balanced_accuracy": 1 / int((shares > 0).sum()),
        "balanced_accuracy_common": 1 / max(int(outcomes.common.sum()), 1),
        "quadratic_kappa": 0.0,
        "roc_area": 0.5,
        "cancer_roc_area": 0.5,
        "brier": float(1 - (shares**2).sum()),
    }
    overall = {name: estimate(each, chance.get(name)) for name, each in sorted(series.items()) if each.ndim == 1}

    per_class: dict[str, dict[str, Any]] = {}
    for c, name in enumerate(classes):
        # What a guesser would score who names each class as often as the model does.
        share, rate = float(shares[c]), float(called[c])
        guessed = (rate, 1 - rate, share, rate, 2 * share * rate / (share + rate or 1), 0.5)
        found = {key: estimate(series[f"class_{key}"][:, c], g) for key, g in zip(PER_CLASS, guessed, strict=True)}
        per_class[name] = {"cases": int(outcomes.cases[c]), "patients": int(outcomes.patients[c])}
        per_class[name] |= _of_class(found, patient_of_row, outcomes.truth == c, outcomes.predicted == c)
    overall = _of_all(overall, list(per_class.values()), outcomes, patient_of_row, float(shares @ called))
    ranks = (overall["roc_area"]["low"] or 0) > 0.5
    grades = (overall["balanced_accuracy"]["low"] or 0) > chance["balanced_accuracy"]
    return {
        "classes": list(classes),
        "common_classes": [name for name, kept in zip(classes, outcomes.common, strict=True) if kept],
        "cases": predictions["case"].nunique(),
        "patients": patients.count,
        "ranks_above_chance": ranks,
        "grades_above_chance": ranks and grades,
        **overall,
        "per_class": per_class,
        "confusion": confusion.astype(int).tolist(),
    }


def _of_class(
    found: dict[str, Estimate], patient_of_row: np.ndarray, actual: np.ndarray, called: np.ndarray
) -> dict[str, Estimate]:
    """A class's estimates, with intervals that allow for few patients."""
    f1 = found["f1"]
    if f1["value"] is not None:  # F1 rises with the share of hits among the rows that are, or are called, the class
        share = f1 | {end: f1[end] / (2 - f1[end]) for end in ("value", "low", "high")}
        share = of_share(share, patient_of_row, actual & called, actual | called)
        f1 = widened(f1, *(2 * share[end] / (1 + share[end]) for end in ("low", "high")))
    return {
        "sensitivity": of_share(found["sensitivity"], patient_of_row, called, actual),
        "specificity": of_share(found["specificity"], patient_of_row, ~called, ~actual),
        "precision": of_share(found["precision"], patient_of_row, actual, called),
        "false_positive_rate": of_share(found["false_positive_rate"], patient_of_row, called, ~actual),
        "f1": f1,
        "roc_area": of_area(found["roc_area"], patient_of_row, actual),
    }


def _of_all(
    found: dict[str, Estimate], per_class: list[dict], outcomes: Outcomes, patient_of_row: np.ndarray, by_luck: float
) -> dict[str, Estimate]:
    """The overall estimates likewise. `by_luck` is how often a guesser would agree with the labels."""
    right, confident = outcomes.truth == outcomes.predicted, outcomes.means["confident_share"]
    shares = {"accuracy": (right, True), "confident_share": (confident, True), "confident_accuracy": (right, confident)}
    if "plausible_coverage" in found:
        shares["plausible_coverage"] = outcomes.means["plausible_coverage"], True
    found = found | {name: of_share(found[name], patient_of_row, *rows) for name, rows in shares.items()}
    recalls, areas, sizes = ([each[key] for each in per_class] for key in ("sensitivity", "roc_area", "cases"))
    found["balanced_accuracy"] = of_mean(found["balanced_accuracy"], recalls)
    found["roc_area"] = of_mean(found["roc_area"], areas, sizes)
    found["quadratic_kappa"] = of_kappa(found["quadratic_kappa"], found["accuracy"], by_luck)
    if common := found.get("balanced_accuracy_common"):
        found["balanced_accuracy_common"] = of_mean(common, recalls, outcomes.common.tolist())
    if "cancer_roc_area" in found:
        found["cancer_roc_area"] = dict(areas[outcomes.classes.index(BENIGN)])
    return found


def paired_differences(
    predictions: pd.DataFrame, reference: pd.DataFrame, classes: Sequence[str], seed: int = 0, alike: bool = True
) -> dict[str, Estimate]:
    """`predictions` minus `reference` for each metric, both resampled with the same patients.

    Only the cases that both graded count; or, where their rows are not `alike` (lesions, slices), the patients.
    """
    keys = [table["case"] for table in (predictions, reference)]
    if not alike or not keys[0].isin(keys[1]).any():
        keys = [resampling_units(table) for table in (predictions, reference)]
    pair = predictions[keys[0].isin(keys[1])], reference[keys[1].isin(keys[0])]
    ours, theirs = (
        patients.resampled(Outcomes(table, classes, patients).statistics, seed)
        for table, patients in zip(pair, Patients.of(*pair), strict=True)
    )
    return {name: estimate(ours[name] - theirs[name], 0.0) for name in COMPARED if name in ours and name in theirs}


def ranks_above_chance(out_of_fold: OutOfFold, classes: Sequence[str], seed: int) -> bool:
    """These answers also tuned the model, so they flatter it: they can condemn it, and cannot vouch for it."""
    judged, chances, names = out_of_fold.judged, out_of_fold.of_judged, np.array(classes)
    rows = pd.DataFrame(chances, columns=[f"p_{name}" for name in classes]).assign(
        case="",
        patient=judged.patients.astype(str),
        label=names[judged.labels],
        predicted=names[chances.argmax(axis=1)],
    )
    return measure(rows, classes, seed)["ranks_above_chance"]
