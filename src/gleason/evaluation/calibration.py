"""How far stated probabilities are from the truth, as the slope and the intercept of a logistic recalibration."""

import numpy as np
from scipy.special import expit, logit, stdtrit

from gleason.evaluation.intervals import Estimate

SUREST = 1e-6  # a probability of 0 or 1 has no log odds
UNDEFINED = {"value": None, "low": None, "high": None, "chance": None}
STEPS = 100


def calibration_line(truth: np.ndarray, risk: np.ndarray, patient_of_row: np.ndarray) -> dict[str, Estimate]:
    """The slope is ideally 1, and the intercept, which is fitted with the slope held at 1, is ideally 0.

    Their intervals are from standard errors that are robust to a patient's rows being alike.
    """
    log_odds, ones = logit(risk.clip(SUREST, 1 - SUREST)), np.ones(len(risk))
    slope = intercept = UNDEFINED
    if truth.any() and not truth.all() and patient_of_row.max() >= 2:
        intercept = _last_coefficient(ones[:, None], log_odds, truth, patient_of_row)
        positive, negative = log_odds[truth], log_odds[~truth]
        if positive.min() < negative.max() and negative.min() < positive.max():  # or no slope is steep enough
            slope = _last_coefficient(
                np.column_stack([ones, log_odds - log_odds.mean()]), 0 * ones, truth, patient_of_row
            )
    return {"calibration_slope": dict(slope), "calibration_intercept": dict(intercept)}


def _last_coefficient(terms: np.ndarray, offset: np.ndarray, truth: np.ndarray, patient_of_row: np.ndarray) -> Estimate:
    """Of a logistic regression, by Newton's method."""

    def loss(coefficients: np.ndarray) -> float:
        return np.logaddexp(0, np.where(truth, -1, 1) * (terms @ coefficients + offset)).sum()

    coefficients = np.zeros(terms.shape[1])
    for _ in range(STEPS):
        fitted = expit(terms @ coefficients + offset)
        inverse = np.linalg.pinv(terms.T @ (terms * (fitted * (1 - fitted))[:, None]))
        step, before = inverse @ terms.T @ (truth - fitted), loss(coefficients)
        if np.abs(step).max() < 1e-8:
            break
        while loss(coefficients + step) > before + 1e-9:
            step /= 2
        coefficients += step
    else:
        return UNDEFINED
    scores = np.column_stack([np.bincount(patient_of_row, term * (truth - fitted)) for term in terms.T])
    patients, value = len(scores), float(coefficients[-1])
    variance = patients / (patients - 1) * ((scores @ inverse[-1]) ** 2).sum()
    margin = float(stdtrit(patients - 1, 0.975) * np.sqrt(variance))
    return {"value": value, "low": value - margin, "high": value + margin, "chance": None}
