"""Bayesian logistic regression that starts from known markers, and adds texture as far as the evidence supports it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.special import expit, softmax

from gleason.learn.base import Learner, Sample
from gleason.learn.known_effects import LOW_ADC, clinical_effects, marker_effects
from gleason.learn.learners.logistic import LinearScorer
from gleason.learn.learners.rank_logistic import NormalScores, RankScorer
from gleason.learn.scaling import Standardiser
from gleason.learn.selection.uncorrelated import Uncorrelated

# Prior standard deviations, in log odds.
INTERCEPT_SD = 10.0
STRENGTH_SD = 0.2  # of the factor by which all the markers' effects differ from the expected ones
MARKER_SD = 0.03  # of each marker's own departure from that
FREED_MARKER_SD = 0.5
NUMBER_SD, CATEGORY_SD = 0.5, 0.7
MAX_CLINICAL = 12  # more columns than this share the variance of so many
MAX_COMPONENTS = 100


@dataclass(frozen=True)
class _Prior:
    """Coefficients are `mean + basis @ u`, with independent standard normal u."""

    mean: np.ndarray
    basis: np.ndarray
    probability: float


class KnownFirst(Learner):
    """Averages models with and without texture by their posterior probabilities, so it has nothing to tune."""

    texture_prior: float = Field(0.5, ge=0, lt=1)  # the probability that texture helps, before seeing the cohort
    texture_prior_without_adc: float = Field(0.98, ge=0, lt=1)  # the other markers say too little to be preferred
    texture_variances: tuple[PositiveFloat, ...] = Field((4, 16, 64), min_length=1)  # of the log odds that it adds

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[RankScorer]:
        normalise = NormalScores.fit(sample.values)
        scores = normalise(sample.values)
        standardise = Standardiser.fit(scores)
        design = standardise(scores)
        priors = self._priors(sample, design, seed)
        # A patient's slices or lesions of one class are one piece of evidence, not several.
        cells = len(np.unique(sample.patients * sample.n_classes + sample.labels))
        weights = sample.weights * cells / len(design)

        # Each class against the rest; the expected effects run from the mildest class to the gravest.
        sides = np.linspace(-1, 1, sample.n_classes)
        classes = [1] if sample.n_classes == 2 else range(sample.n_classes)
        fits = [[_posterior(design, sample.labels == k, weights, p, sides[k]) for k in classes] for p in priors]
        evidence = np.array([np.mean([each for _, each in fit]) * (sample.n_classes - 1) for fit in fits])
        shares = softmax(evidence + np.log([prior.probability for prior in priors]))
        mean = np.einsum("m,mkc->ck", shares, np.array([[each for each, _ in fit] for fit in fits]))
        mean = mean * [-0.5, 0.5] if sample.n_classes == 2 else mean
        return [RankScorer(normalise, LinearScorer(standardise, mean[1:], mean[0]))] * len(candidates)

    def _priors(self, sample: Sample, design: np.ndarray, seed: int) -> list[_Prior]:
        effects, clinical = marker_effects(sample.names), clinical_effects(sample.names)
        stated, spreads = np.zeros((2, len(effects)))
        for column, effect in clinical.items():
            is_category = "=" in sample.names[column]
            unit = 1 / (np.ptp(design[:, column]) or 1) if is_category else 1
            stated[column], spreads[column] = effect * unit, unit * (CATEGORY_SD if is_category else NUMBER_SD)
        spreads *= min(1, np.sqrt(MAX_CLINICAL / max(len(clinical), 1)))

        is_marker = effects != 0
        usual = np.column_stack([STRENGTH_SD * effects, _diagonal(spreads + MARKER_SD * is_marker)])
        freed = _diagonal(spreads + FREED_MARKER_SD * is_marker)  # for a cohort in which they act otherwise
        helps = self.texture_prior_without_adc if LOW_ADC.column(sample.names) is None else self.texture_prior
        priors = [_Prior(stated + effects, usual, 0.9 * (1 - helps)), _Prior(stated, freed, 0.1 * (1 - helps))]
        others = np.flatnonzero(~is_marker & (spreads == 0))
        if len(others) and helps:
            axes = _texture_axes(sample, design, others, seed)
            for variance in self.texture_variances:
                basis = np.column_stack([usual, np.sqrt(variance) * axes])
                priors.append(_Prior(stated + effects, basis, helps / len(self.texture_variances)))
        return priors


def _diagonal(spreads: np.ndarray) -> np.ndarray:
    """The columns of diag(spreads) that are not zero."""
    return (np.arange(len(spreads))[:, None] == np.flatnonzero(spreads)) * spreads[:, None]


def _texture_axes(sample: Sample, design: np.ndarray, columns: np.ndarray, seed: int) -> np.ndarray:
    """A basis for a ridge of total variance 1 on those of `columns` that do not repeat each other."""
    columns = columns[Uncorrelated().select(sample.columns(columns), seed)[0]]
    components = np.linalg.svd(design[:, columns], full_matrices=False)[2][:MAX_COMPONENTS]
    axes = np.zeros((design.shape[1], len(components)))
    axes[columns] = components.T / np.sqrt(len(columns))
    return axes


def _posterior(
    design: np.ndarray, positive: np.ndarray, weights: np.ndarray, prior: _Prior, side: float
) -> tuple[np.ndarray, float]:
    """The likeliest intercept and coefficients, and the log marginal likelihood by Laplace's approximation."""
    offset = side * design @ prior.mean
    terms = np.column_stack([np.full(len(design), INTERCEPT_SD), design @ prior.basis])

    def log_posterior(u: np.ndarray) -> float:
        logits = offset + terms @ u
        return weights @ (positive * logits - np.logaddexp(0, logits)) - u @ u / 2

    u = np.zeros(terms.shape[1])
    for _ in range(50):
        fitted = expit(offset + terms @ u)
        hessian = (terms.T * (weights * fitted * (1 - fitted))) @ terms + np.eye(len(u))
        gradient = terms.T @ (weights * (positive - fitted)) - u
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-8:
            break
        while log_posterior(u + step) < log_posterior(u):  # Newton's step can overshoot where the prior is wrong
            step /= 2
        u = u + step
    coefficients = np.append(INTERCEPT_SD * u[0], side * prior.mean + prior.basis @ u[1:])
    return coefficients, log_posterior(u) - np.linalg.slogdet(hessian)[1] / 2
