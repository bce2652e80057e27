"""How good a table of predictions is, with intervals that resample patients and the chance level beside them."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from gleason.cohort.patients import resampling_units
from gleason.core.grades import BENIGN, SET_SEPARATOR, grade_steps
from gleason.learn.pipeline import OutOfFold

RESAMPLES = 1000
BINS = 10
CONFIDENT = 0.8
FEW_PATIENTS, FEW_CASES = 5, 10  # a class with fewer of either has no figure worth trusting
PER_CLASS = ("sensitivity", "specificity", "precision", "false_positive_rate", "f1", "roc_area")
COMPARED = ("balanced_accuracy", "balanced_accuracy_common", "accuracy", "quadratic_kappa", "roc_area", "brier")


def probabilities_of(predictions: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    """(rows, classes). A class that the model never saw has none."""
    return predictions.reindex(columns=[f"p_{name}" for name in classes], fill_value=0.0).to_numpy(float)


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    return np.clip(np.ceil(confidence * BINS).astype(int) - 1, 0, BINS - 1)


class Outcomes:
    """Graded rows, arranged so that every metric follows quickly from any weighting of them."""

    def __init__(self, predictions: pd.DataFrame, classes: Sequence[str]) -> None:
        self.classes, k, rows = list(classes), len(classes), np.arange(len(predictions))
        self.units = resampling_units(predictions).to_numpy(str)
        self.truth = pd.Index(classes).get_indexer(predictions["label"])
        predicted = pd.Index(classes).get_indexer(predictions["predicted"])
        self.probabilities = probabilities_of(predictions, classes)
        self.patients = np.array([len(set(self.units[self.truth == c])) for c in range(k)])
        self.cases = np.array([predictions["case"][self.truth == c].nunique() for c in range(k)])
        self.common = (self.patients >= FEW_PATIENTS) & (self.cases >= FEW_CASES)

        confidence, right = self.probabilities[rows, predicted], predicted == self.truth
        bins = confidence_bins(confidence)
        self._cells = csr_array((np.ones(len(rows)), (rows, self.truth * k + predicted)), shape=(len(rows), k * k))
        self._gaps = csr_array((right - confidence, (rows, bins)), shape=(len(rows), BINS))
        self._means = {
            "brier": ((self.probabilities - np.eye(k)[self.truth]) ** 2).sum(axis=1),
            "confident_share": confidence >= CONFIDENT,
            "confident_right": (confidence >= CONFIDENT) & right,
        }
        if "plausible" in predictions:
            sets = [text.split(SET_SEPARATOR) for text in predictions["plausible"]]
            self._means["plausible_coverage"] = [a in b for a, b in zip(predictions["label"], sets, strict=True)]
            self._means["plausible_size"] = [len(each) for each in sets]
        hits, sizes = np.bincount(self.truth[right], minlength=k), np.bincount(self.truth, minlength=k)
        self._recall = np.divide(hits, sizes, out=np.full(k, np.nan), where=sizes > 0)
        self._rankings = [_Ranking(self.probabilities[:, c], self.truth == c) for c in range(k)]

    def confusion(self, weights: np.ndarray) -> np.ndarray:
        """(weightings, true class, predicted class)."""
        return (weights @ self._cells).reshape(len(weights), len(self.classes), -1)

    def statistics(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Each metric under each row of `weights` (weightings, rows); NaN where it is undefined."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            confusion, total = self.confusion(weights), weights.sum(axis=1)
            actual, called, hits = confusion.sum(axis=2), confusion.sum(axis=1), np.einsum("bii->bi", confusion)
            recall = hits / actual
            # A rare class that a resampling misses keeps its recall, or the mean would jump to the other classes'.
            steady = np.where(actual > 0, recall, self._recall)
            false_positive_rate = (called - hits) / (total[:, None] - actual)
            areas = np.column_stack([ranking.roc_area(weights) for ranking in self._rankings])
            distance = np.subtract.outer(*[np.array(grade_steps(self.classes))] * 2) ** 2
            by_luck = np.einsum("bi,bj,ij->b", actual, called, distance) / total
            found = {name: weights @ np.asarray(values, float) / total for name, values in self._means.items()}
            found["confident_accuracy"] = found.pop("confident_right") / found["confident_share"]
            if BENIGN in self.classes:
                found["cancer_roc_area"] = areas[:, self.classes.index(BENIGN)]
            if 2 <= self.common.sum() < (self.patients > 0).sum():
                found["balanced_accuracy_common"] = np.nanmean(steady[:, self.common], axis=1)
            return found | {
                "accuracy": hits.sum(axis=1) / total,
                "balanced_accuracy": np.nanmean(steady, axis=1),
                "quadratic_kappa": 1 - (confusion * distance).sum(axis=(1, 2)) / by_luck,
                "roc_area": np.nansum(areas * actual, axis=1) / (np.isfinite(areas) * actual).sum(axis=1),
                "calibration_error": np.abs(weights @ self._gaps).sum(axis=1) / total,
                "class_sensitivity": recall,
                "class_specificity": 1 - false_positive_rate,
                "class_precision": hits / called,
                "class_false_positive_rate": false_positive_rate,
                "class_f1": 2 * hits / (actual + called),
                "class_roc_area": areas,
            }

    def resampled(self, patients: np.ndarray, seed: int) -> dict[str, np.ndarray]:
        """Each metric as observed, then under each resampling of `patients` (sorted, and holding all of ours)."""
        position = np.searchsorted(patients, self.units)
        chunks = [self.statistics(counts[:, position]) for counts in _draws(len(patients), len(position), seed)]
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


class _Ranking:
    """One class against the rest, with ties counted as half."""

    def __init__(self, scores: np.ndarray, positive: np.ndarray) -> None:
        levels, rank = np.unique(scores, return_inverse=True)
        rows, shape = np.arange(len(scores)), (len(scores), len(levels))
        self._positive = csr_array((positive.astype(float), (rows, rank)), shape=shape)
        self._negative = csr_array(((~positive).astype(float), (rows, rank)), shape=shape)

    def roc_area(self, weights: np.ndarray) -> np.ndarray:
        positive, negative = weights @ self._positive, weights @ self._negative
        beaten = negative.cumsum(axis=1) - negative / 2
        return (positive * beaten).sum(axis=1) / (positive.sum(axis=1) * negative.sum(axis=1))


def _draws(n_patients: int, n_rows: int, seed: int) -> Iterator[np.ndarray]:
    """How often each patient is drawn: once each at first, then at random, in chunks of bounded memory."""
    yield np.ones((1, n_patients))
    random, chunk = np.random.default_rng(seed), max(1, 2_000_000 // max(n_rows, n_patients))
    for start in range(0, RESAMPLES, chunk):
        picks = [random.integers(n_patients, size=n_patients) for _ in range(min(chunk, RESAMPLES - start))]
        yield np.array([np.bincount(each, minlength=n_patients) for each in picks], dtype=float)


def _estimate(series: np.ndarray, chance: float | None = None) -> dict[str, float | None]:
    value, draws = series[0], series[1:][np.isfinite(series[1:])]
    if not np.isfinite(value) or not len(draws):
        return {"value": None, "low": None, "high": None, "chance": chance}
    low, high = np.quantile(draws, [0.025, 0.975])
    return {"value": float(value), "low": float(low), "high": float(high), "chance": chance}


def measure(predictions: pd.DataFrame, classes: Sequence[str], seed: int = 0) -> dict[str, Any]:
    """The metrics of graded rows, which have `case`, `label`, `predicted`, `p_<class>` and perhaps `patient`.

    Each is {"value", "low", "high", "chance"}, with a 95% percentile interval. Repeats are pooled.
    """
    outcomes = Outcomes(predictions, classes)
    patients = np.unique(outcomes.units)
    series = outcomes.resampled(patients, seed)
    confusion = outcomes.confusion(np.ones((1, len(predictions))))[0]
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
    overall = {name: _estimate(each, chance.get(name)) for name, each in sorted(series.items()) if each.ndim == 1}
    ranks = (overall["roc_area"]["low"] or 0) > 0.5
    grades = (overall["balanced_accuracy"]["low"] or 0) > chance["balanced_accuracy"]

    per_class = {}
    for c, name in enumerate(classes):
        # What a guesser would score who names each class as often as the model does.
        share, rate = float(shares[c]), float(called[c])
        guessed = (rate, 1 - rate, share, rate, 2 * share * rate / (share + rate or 1), 0.5)
        per_class[name] = {
            "cases": int(outcomes.cases[c]),
            "patients": int(outcomes.patients[c]),
        } | {key: _estimate(series[f"class_{key}"][:, c], g) for key, g in zip(PER_CLASS, guessed, strict=True)}
    return {
        "classes": list(classes),
        "common_classes": [name for name, kept in zip(classes, outcomes.common, strict=True) if kept],
        "cases": predictions["case"].nunique(),
        "patients": len(patients),
        "ranks_above_chance": ranks,
        "grades_above_chance": ranks and grades,
        **overall,
        "per_class": per_class,
        "confusion": confusion.astype(int).tolist(),
    }


def paired_differences(
    predictions: pd.DataFrame, reference: pd.DataFrame, classes: Sequence[str], seed: int = 0, alike: bool = True
) -> dict[str, dict[str, float | None]]:
    """`predictions` minus `reference` for each metric, both resampled with the same patients.

    Only the cases that both graded count; or, where their rows are not `alike` (lesions, slices), the patients.
    """
    keys = [table["case"] for table in (predictions, reference)]
    if not alike or not keys[0].isin(keys[1]).any():
        keys = [resampling_units(table) for table in (predictions, reference)]
    pair = [
        Outcomes(predictions[keys[0].isin(keys[1])], classes),
        Outcomes(reference[keys[1].isin(keys[0])], classes),
    ]
    patients = np.union1d(pair[0].units, pair[1].units)
    ours, theirs = (outcomes.resampled(patients, seed) for outcomes in pair)
    return {name: _estimate(ours[name] - theirs[name], 0.0) for name in COMPARED if name in ours and name in theirs}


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
