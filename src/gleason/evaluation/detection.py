"""The yes-or-no questions within a grading: is there cancer, and is it significant?"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gleason.core.grades import BENIGN, CANCER, INSIGNIFICANT, SIGNIFICANT, SUSPICIOUS, for_task
from gleason.evaluation.calibration import calibration_line
from gleason.evaluation.intervals import Patients, Ranking, Series, estimate, of_area, of_share
from gleason.evaluation.metrics import ANSWER, probabilities_of

THRESHOLDS = np.arange(1, 100) / 100  # of the decision curve


def questions(classes: Sequence[str]) -> dict[str, list[str]]:
    """The positive classes of each question that these classes can answer. A threshold is chosen for the first.

    >>> questions(["benign", "G3", "G4"]), questions(["GG2", "GG3"])
    ({'cancer': ['G3', 'G4'], 'significant': ['G4']}, {'GG3': ['GG3']})
    """
    found = {}
    if INSIGNIFICANT not in classes:
        found[CANCER] = [name for name in classes if name != BENIGN]
    if CANCER not in classes:
        found[SIGNIFICANT] = [name for name in classes if for_task(name, "significant") == SIGNIFICANT]
    found = {name: positive for name, positive in found.items() if 0 < len(positive) < len(classes)}
    return found or ({classes[1]: [classes[1]]} if len(classes) == 2 else {})


def title_of(question: str) -> str:
    return "significant cancer" if question == SIGNIFICANT else question


def truth_and_risk(graded: pd.DataFrame, positive: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row is positive, and the probability that was stated for that."""
    return graded["label"].isin(positive).to_numpy(), probabilities_of(graded, positive).sum(axis=1).clip(0, 1)


def detection(graded: pd.DataFrame, classes: Sequence[str], seed: int, curves: bool = True) -> dict[str, Any]:
    """Each question's errors, discrimination and calibration; and with `curves`, its decision curve."""
    found = {name: _answered(graded, positive, seed, curves) for name, positive in questions(classes).items()}
    if CANCER in found and SIGNIFICANT not in found and "label_given" in graded:
        grades = graded["label_given"].where(graded["label"] != BENIGN, BENIGN).replace("", CANCER)
        if CANCER not in set(grades):  # the task has merged the grades, which still tell how grave a miss is
            grave = grades.map(lambda name: for_task(name, "significant") == SIGNIFICANT).to_numpy(bool)
            positives, missed = _counts(graded, grave, ~_called(graded, found[CANCER]["classes"]))
            found[CANCER] |= {SIGNIFICANT: {"positives": positives, "missed": missed}} if positives else {}
    return found


def _called(graded: pd.DataFrame, positive: Sequence[str]) -> np.ndarray:
    """A suspicious slide goes to a person, so it is never a miss, and may be a false alarm."""
    return graded.get(ANSWER, graded["predicted"]).isin([*positive, SUSPICIOUS]).to_numpy()


def _counts(graded: pd.DataFrame, among: np.ndarray, wrong: np.ndarray) -> tuple[int, int]:
    """Cases, and wrong ones: their mean over the repeats, rounded up."""
    cases = graded["case"][among].nunique()
    return cases, int(np.ceil(round(cases * wrong[among].mean(), 9))) if cases else 0


def _answered(graded: pd.DataFrame, positive: list[str], seed: int, curves: bool) -> dict[str, Any]:
    (truth, risk), called = truth_and_risk(graded, positive), _called(graded, positive)
    (patients,) = Patients.of(graded)
    cells, ranking = patients.sums(2 * truth + called, 4), Ranking(risk, truth, patients)
    reached = np.searchsorted(THRESHOLDS, risk, side="right")
    sides = [patients.sums(reached, len(THRESHOLDS) + 1, side) for side in (truth, ~truth)]
    odds = THRESHOLDS / (1 - THRESHOLDS)

    def statistics(weights: np.ndarray) -> Series:
        cleared, alarms, missed, hits = (weights @ cells).T
        found = {
            "sensitivity": hits / (hits + missed),
            "specificity": cleared / (cleared + alarms),
            "ppv": hits / (hits + alarms),
            "npv": cleared / (cleared + missed),
            "roc_area": ranking.roc_area(weights),
        }
        if curves:
            true, false = ((weights @ side)[:, :0:-1].cumsum(axis=1)[:, ::-1] for side in sides)
            found["net_benefit"] = (true - false * odds) / (cleared + alarms + missed + hits)[:, None]
        return found

    series = patients.resampled(statistics, seed)
    prevalence, rate = float(truth.mean()), float(called.mean())
    shares = {  # with what a guesser would score who says yes as often as the model does
        "sensitivity": (rate, called, truth),
        "specificity": (1 - rate, ~called, ~truth),
        "ppv": (prevalence, truth, called),
        "npv": (1 - prevalence, ~truth, ~called),
    }
    found: dict[str, Any] = {"classes": positive}
    found["positives"], found["missed"] = _counts(graded, truth, ~called)
    found["negatives"], found["false_alarms"] = _counts(graded, ~truth, called)
    for name, (chance, hit, among) in shares.items():
        found[name] = of_share(estimate(series[name], chance), patients.of_row, hit, among)
    found["roc_area"] = of_area(estimate(series["roc_area"], 0.5), patients.of_row, truth)
    found |= calibration_line(truth, risk, patients.of_row)
    if curves:
        low, high = np.quantile(series["net_benefit"][1:], [0.025, 0.975], axis=0)
        curve = {"threshold": THRESHOLDS, "net_benefit": series["net_benefit"][0], "low": low, "high": high}
        curve["treat_all"] = prevalence - (1 - prevalence) * odds
        found["decision_curve"] = {name: values.round(8).tolist() for name, values in curve.items()}
    return found
