"""A linear term added to a classifier's log probabilities, under a Gaussian prior about no change.

The fit answers to P(label | row), proportional to (the label's rows) x (its classes' probability over their prior).
So a coarse label needs no guess at its class, and how many cases of each label someone chose to give teaches nothing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, log_softmax, softmax

from gleason.learn.adaptation.evidence import Evidence
from gleason.learn.base import Scorer
from gleason.learn.scaling import Standardiser
from gleason.learn.stored import Stored, require
from gleason.learn.uncertainty.calibration import Calibrator
from gleason.learn.uncertainty.out_of_distribution import Gaussian

MAX_SPREADS = 4  # a value further from the laboratory's mean counts as this far
WHITENING_FROM = 3  # axes of more variance than this many features' are scaled down, so that they do not drown the rest
LEAST_PROBABILITY = 1e-6
SHARE_DEVIATION = 1.5  # of the prior on the log odds that a scored slide's tile is cancer


@dataclass(frozen=True)
class Correction(Stored, tag="correction"):
    standardise: Standardiser
    coefficients: np.ndarray  # (features + 1, classes); the last row holds the intercepts
    kept: np.ndarray  # a boolean for each class: no label told of it, so its probability stays

    def __post_init__(self) -> None:
        fits = self.coefficients.shape == (self.standardise.mean.size + 1, self.kept.size)
        require(fits and self.kept.dtype == bool and not self.kept.all(), "the adaptation is inconsistent")

    @classmethod
    def fit(
        cls, evidence: Evidence, probabilities: np.ndarray, prior: np.ndarray, gaussian: Gaussian, deviation: float
    ) -> Self:
        """`probabilities` were made under `prior`. A typical row's features may move a logit by about `deviation`."""
        from scipy.optimize import minimize

        centre = np.average(evidence.values, axis=0, weights=evidence.weights)
        standardise = Standardiser(centre, gaussian.standardise.spread)
        damping = 1 - (1 + gaussian.variances[:-1] / WHITENING_FROM) ** -0.5

        def whitened(rows: np.ndarray) -> np.ndarray:
            return rows - rows @ gaussian.axes.T * damping @ gaussian.axes

        design = whitened(standardise(evidence.values).clip(-MAX_SPREADS, MAX_SPREADS))
        # Of a few features, each would otherwise be free to move the logits by the whole deviation.
        scale = deviation / np.sqrt(max((design**2).sum(axis=1).mean(), 10))
        design = np.column_stack([design * scale, np.full(len(design), offset := 1 + deviation / 4)])
        tied, logs = _tied(evidence), np.log(np.maximum(probabilities, LEAST_PROBABILITY))
        size = design.shape[1] * len(tied)

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            logits = logs + design @ parameters[:size].reshape(-1, len(tied)) @ tied
            value, by_logit, by_share = label_loss(evidence, logits, prior, parameters[size:] * SHARE_DEVIATION)
            slopes = np.append(design.T @ by_logit @ tied.T, by_share * SHARE_DEVIATION)
            return value + parameters @ parameters / 2, slopes + parameters

        start = np.zeros(size + len(evidence.members))
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-7, "maxiter": 200}).x
        weights = found[:size].reshape(-1, len(tied)) @ tied
        return cls(
            standardise, np.vstack([whitened(weights[:-1].T).T * scale, weights[-1] * offset]), tied.sum(axis=0) == 0
        )

    def __call__(self, values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """The corrected log probabilities."""
        logs = np.log(np.maximum(probabilities, LEAST_PROBABILITY))
        moves = self.standardise(values).clip(-MAX_SPREADS, MAX_SPREADS) @ self.coefficients[:-1]
        moved = log_softmax(np.where(self.kept, -np.inf, logs + moves + self.coefficients[-1]), axis=1)
        return np.where(self.kept, logs, moved + np.log(np.exp(logs) @ ~self.kept)[:, None])


@dataclass(frozen=True)
class CorrectedScorer(Scorer, tag="corrected"):
    scorer: Scorer
    calibrate: Calibrator
    shift: np.ndarray  # of each feature in the new laboratory, which is taken off before `scorer` sees it
    correct: Correction

    def __post_init__(self) -> None:
        require(self.shift.shape == self.correct.standardise.mean.shape, "the adaptation is inconsistent")

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Log probabilities."""
        return self.correct(values, self.calibrate(self.scorer.scores(values - self.shift)))

    def kernel_weights(self) -> dict[str, dict[str, float]]:
        return self.scorer.kernel_weights()


def label_loss(
    evidence: Evidence, logits: np.ndarray, prior: np.ndarray, share_logits: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """-log P(labels), with its slopes by the logits and by the log odds of each diluted label's own classes."""
    weights, own = evidence.weights[:, None], np.eye(len(evidence.members))[evidence.labels]
    shares = np.where(evidence.diluted, expit(share_logits), 1)[:, None]
    pure, diluent = evidence.members / (evidence.members @ prior)[:, None], np.eye(len(prior))[0] / prior[0]
    totals = np.bincount(evidence.labels, weights[:, 0])[:, None]
    mixing, chances = totals * (shares * pure + (1 - shares) * diluent), softmax(logits, axis=1)
    odds = chances @ mixing.T + 1e-300
    whole, given = odds.sum(axis=1, keepdims=True), (odds * own).sum(axis=1, keepdims=True)
    by_odds = weights * (1 / whole - own / given)
    by_share = (by_odds.T @ chances * totals * (pure - diluent) * shares * (1 - shares)).sum(axis=1)
    return float((weights * np.log(whole / given)).sum()), by_odds @ mixing * chances, by_share


def _tied(evidence: Evidence) -> np.ndarray:
    """(free terms, classes). Classes that no label tells apart move as one."""
    told = np.vstack([evidence.members, np.eye(evidence.members.shape[1])[0] * evidence.diluted.any()]) > 0
    kind = np.unique(told, axis=1, return_inverse=True)[1].ravel()
    known = np.flatnonzero(told.any(axis=0))
    return (np.unique(kind[known])[:, None] == kind) * 1.0
