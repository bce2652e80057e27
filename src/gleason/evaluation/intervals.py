"""95% intervals that take the patient for the unit."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import betaincinv, ndtri

from gleason.cohort.patients import resampling_units

RESAMPLES = 1000
FEW_PATIENTS = 5  # resampling fewer says nothing of the patients who were not seen
Z = float(ndtri(0.975))
ENDS = ("value", "low", "high")

Estimate = dict[str, Any]  # `value`, `low`, `high` and `chance`; None where undefined
Series = dict[str, np.ndarray]  # each statistic as observed, then under each resampling


@dataclass(frozen=True)
class Patients:
    """Whose each row is. A statistic takes `weights` (weightings, patients), which say how often each was drawn."""

    of_row: np.ndarray
    count: int

    @classmethod
    def of(cls, *tables: pd.DataFrame) -> list[Self]:
        """For each table, numbered alike in all."""
        units = [resampling_units(table).to_numpy(str) for table in tables]
        everyone = np.unique(np.concatenate(units))
        return [cls(np.searchsorted(everyone, own), len(everyone)) for own in units]

    def sums(self, columns: np.ndarray, width: int, values: np.ndarray | float = 1.0) -> csr_array:
        """(patients, width), so that `weights @` it sums the `values` of each column's rows."""
        each = np.broadcast_to(values, columns.shape).astype(float)
        found = csr_array((each, (self.of_row, columns)), shape=(self.count, width))
        found.eliminate_zeros()
        return found

    def resampled(self, statistics: Callable[[np.ndarray], Series], seed: int) -> Series:
        """What is undefined comes as NaN."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            chunks = list(map(statistics, self._draws(seed)))
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def _draws(self, seed: int) -> Iterator[np.ndarray]:
        """Once each at first, then at random, in chunks of bounded memory."""
        yield np.ones((1, self.count))
        random, chunk = np.random.default_rng(seed), max(16, 500_000 // max(len(self.of_row), self.count))
        for start in range(0, RESAMPLES, chunk):
            picks = random.integers(self.count, size=(min(chunk, RESAMPLES - start), self.count))
            picks += self.count * np.arange(len(picks))[:, None]
            # In Fortran's order, multiplying by sparse matrices copies nothing more.
            yield np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(float, order="F")


def estimate(series: np.ndarray, chance: float | None = None) -> Estimate:
    """With the percentile interval."""
    value, draws = series[0], series[1:][np.isfinite(series[1:])]
    if not np.isfinite(value) or not len(draws):
        return dict.fromkeys(ENDS) | {"chance": chance}
    low, high = np.quantile(draws, [0.025, 0.975])
    return {"value": float(value), "low": float(low), "high": float(high), "chance": chance}


def is_degenerate(found: Estimate) -> bool:
    return found["value"] is not None and found["high"] - found["low"] < 1e-9


def widened(found: Estimate, low: float, high: float) -> Estimate:
    return found | {"low": float(min(found["low"], low)), "high": float(max(found["high"], high))}


def exact_limits(share: float, trials: int) -> tuple[float, float]:
    """Clopper and Pearson's.

    >>> [round(limit, 3) for limit in exact_limits(0, 3)]
    [0.0, 0.708]
    """
    hits, misses = share * trials, (1 - share) * trials
    low = betaincinv(hits, misses + 1, 0.025) if hits > 1e-9 else 0.0
    return float(low), float(betaincinv(hits + 1, misses, 0.975) if misses > 1e-9 else 1.0)


def of_share(found: Estimate, patient_of_row: np.ndarray, hit: np.ndarray, among: np.ndarray | bool = True) -> Estimate:
    """The share of `hit` rows `among` some. Where few patients hit or few miss, it spans the exact interval too."""
    if found["value"] is None:
        return found
    hitting, missing = (set(patient_of_row[among & rows].tolist()) for rows in (hit, ~hit))
    if min(len(hitting), len(missing)) >= FEW_PATIENTS and not is_degenerate(found):
        return found
    return widened(found, *exact_limits(found["value"], len(hitting | missing)))


def of_area(found: Estimate, patient_of_row: np.ndarray, positive: np.ndarray) -> Estimate:
    """An AUC. Where a side has few patients or the sides do not overlap, it spans Newcombe's score interval too."""
    m, n = (len(np.unique(patient_of_row[rows])) for rows in (positive, ~positive))
    if found["value"] is None or (min(m, n) >= FEW_PATIENTS and not is_degenerate(found)):
        return found
    area = np.linspace(0, 1, 2001)
    variance = area * (1 - area) * (1 + ((m + n) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))) / (m * n)
    within = area[np.abs(area - found["value"]) <= Z * np.sqrt(variance) + area[1] / 2]
    return widened(found, within[0], within[-1])


def of_mean(found: Estimate, parts: list[Estimate], weights: list[int] | None = None) -> Estimate:
    """A mean over classes. Where no resampling moves it, the margins of its `parts` are added in quadrature."""
    if not is_degenerate(found):
        return found
    ends = np.array([[part[end] for end in ("low", "value", "high")] for part in parts], float)
    shares = np.isfinite(ends[:, 1]) * np.array(weights or 1)
    below, above = np.sqrt(np.nansum((np.diff(ends) * shares[:, None] / shares.sum()) ** 2, axis=0))
    return widened(found, found["value"] - below, found["value"] + above)


def of_kappa(found: Estimate, agreement: Estimate, by_luck: float) -> Estimate:
    """Where no resampling moves kappa, it takes the margins of plain agreement, on its own scale."""
    if not is_degenerate(found):
        return found
    low, high = (found["value"] + (agreement[end] - agreement["value"]) / (1 - by_luck) for end in ("low", "high"))
    return widened(found, max(low, -1), min(high, 1))


class Ranking:
    """Positive rows against the rest, with ties counted as half."""

    def __init__(self, scores: np.ndarray, positive: np.ndarray, patients: Patients) -> None:
        rank = np.unique(scores, return_inverse=True)[1]
        negatives, has_positives = np.bincount(rank, ~positive), np.bincount(rank, positive) > 0
        below, up_to = negatives.cumsum() - negatives, negatives.cumsum()  # how many negatives, at each rank
        cuts = np.union1d(below[has_positives], up_to[has_positives])  # those between two of these can be summed
        first, last, width = np.searchsorted(cuts, below)[rank], np.searchsorted(cuts, up_to)[rank], len(cuts) + 1
        self._positive = (patients.sums(first, width, positive) + patients.sums(last, width, positive)) / 2
        self._negative = patients.sums(np.searchsorted(cuts, below, "right")[rank], width, ~positive)

    def roc_area(self, weights: np.ndarray) -> np.ndarray:
        positive, beaten = weights @ self._positive, (weights @ self._negative).cumsum(axis=1)
        return np.einsum("wc,wc->w", positive, beaten) / (positive.sum(axis=1) * beaten[:, -1])


def quadratic_kappa(confusion: np.ndarray, steps: list[int]) -> np.ndarray:
    """Of (weightings, one's class, the other's class), whose classes lie at `steps` of their scale."""
    distance = np.subtract.outer(steps, steps) ** 2
    by_luck = ((confusion.sum(axis=2) @ distance) * confusion.sum(axis=1)).sum(axis=1) / confusion.sum(axis=(1, 2))
    return 1 - (confusion * distance).sum(axis=(1, 2)) / by_luck
