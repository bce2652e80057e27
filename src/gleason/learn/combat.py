"""ComBat (Johnson, Li and Rabinovic 2007): each site's shift and scale of each feature, by parametric empirical Bayes.

It never sees a label. Missing values are left out of every estimate, and stay missing.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gleason.learn.stored import Stored, require

LEAST_VARIANCE = 1e-2  # of a site, as a share of the pooled one: a feature that is flat there must not be blown up


@dataclass(frozen=True)
class Combat(Stored, tag="combat"):
    effects: np.ndarray  # (1 + covariates, features): the grand mean, then what is kept
    spreads: np.ndarray  # pooled within sites; 0 for a feature that is left as it is
    shifts: np.ndarray  # (sites, features), in spreads
    scales: np.ndarray  # (sites, features)

    def __post_init__(self) -> None:
        fits = self.effects.shape[1:] == self.spreads.shape == self.shifts.shape[1:]
        require(fits and self.shifts.shape == self.scales.shape and (self.scales > 0).all(), "ComBat is inconsistent")

    @classmethod
    def fit(cls, values: np.ndarray, sites: np.ndarray, covariates: np.ndarray) -> Self:
        """`sites` numbers each row's site from 0, and `covariates` (rows, any) are the effects to keep."""
        members = np.eye(sites.max() + 1)[sites]
        design, known = np.hstack([members, covariates]), np.isfinite(values)
        given = np.where(known, values, 0)
        fitted = np.linalg.lstsq(design, given, rcond=None)[0]
        for column in np.flatnonzero(~known.all(axis=0)):
            rows = known[:, column]
            fitted[:, column] = np.linalg.lstsq(design[rows], given[rows, column], rcond=None)[0]
        counts, n_sites = np.maximum(known.sum(axis=0), 1), members.shape[1]
        grand_mean = ((members.T @ known) * fitted[:n_sites]).sum(axis=0) / counts
        spreads = np.sqrt((((given - design @ fitted) * known) ** 2).sum(axis=0) / counts)
        spreads[spreads <= 1e-9 * np.abs(given).max(axis=0)] = 0
        none = np.empty((0, values.shape[1]))
        combat = cls(np.vstack([grand_mean, fitted[n_sites:]]), spreads, none, none)
        for site in range(n_sites):
            combat = combat.with_site(values[sites == site], covariates[sites == site])
        return combat

    def with_site(self, values: np.ndarray, covariates: np.ndarray) -> Self:
        """With one more site, estimated from these rows of it. The other sites and the common scale do not move."""
        standard = self._standard(values, covariates)
        usable = np.isfinite(standard).sum(axis=0) > 1
        shift, variance = np.zeros(len(usable)), np.ones(len(usable))
        shift[usable], variance[usable] = _empirical_bayes(standard[:, usable])
        scale = np.sqrt(np.maximum(variance, LEAST_VARIANCE))
        return replace(self, shifts=np.vstack([self.shifts, shift]), scales=np.vstack([self.scales, scale]))

    def __call__(self, values: np.ndarray, sites: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """The values without their sites' effects. A row of site -1 stays as it is."""
        standard = self._standard(values, covariates)
        moves = ((standard - self.shifts[sites]) / self.scales[sites] - standard) * self.spreads
        return values + np.where(np.isfinite(moves) & (sites >= 0)[:, None], moves, 0)

    def _standard(self, values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        expected = self.effects[0] + covariates @ self.effects[1:]
        return (np.where(np.isfinite(values), values, np.nan) - expected) / np.where(self.spreads, self.spreads, np.nan)


def _empirical_bayes(standard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A site's mean and variance of each column, drawn towards those of its other columns."""
    counts = np.isfinite(standard).sum(axis=0)
    means, variances = np.nanmean(standard, axis=0), np.nanvar(standard, axis=0, ddof=1)
    if len(means) < 2 or not variances.var() > 1e-12:
        return means, variances
    # A normal prior of the means and an inverse gamma prior of the variances, by their moments.
    prior_mean, prior_variance = means.mean(), means.var(ddof=1)
    shape = 2 + variances.mean() ** 2 / variances.var(ddof=1)
    scale = variances.mean() * (shape - 1)
    variance = variances
    for _ in range(100):
        share = counts * prior_variance / np.maximum(counts * prior_variance + variance, 1e-300)
        mean = prior_mean + share * (means - prior_mean)
        squares = (counts - 1) * variances + counts * (means - mean) ** 2
        before, variance = variance, (squares / 2 + scale) / (counts / 2 + shape - 1)
        if np.allclose(before, variance, rtol=1e-9, atol=0):
            break
    return mean, variance
