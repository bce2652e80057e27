"""95% intervals that take the patient for the unit."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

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


def patient_numbers(graded: pd.DataFrame) -> np.ndarray:
    return np.unique(resampling_units(graded).to_numpy(str), return_inverse=True)[1]


def resampled(
    statistics: Callable[[np.ndarray], Series], patient_of_row: np.ndarray, seed: int, n_patients: int = 0
) -> Series:
    """`statistics` takes (weightings, rows): how often each row's patient was drawn. It gives NaN for undefined."""
    draws = _draws(n_patients or patient_of_row.max() + 1, len(patient_of_row), seed)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        chunks = [statistics(counts[:, patient_of_row]) for counts in draws]
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _draws(n_patients: int, n_rows: int, seed: int) -> Iterator[np.ndarray]:
    """How often each patient is drawn: once each at first, then at random, in chunks of bounded memory."""
    yield np.ones((1, n_patients))
    random, chunk = np.random.default_rng(seed), max(1, 2_000_000 // max(n_rows, n_patients))
    for start in range(0, RESAMPLES, chunk):
        picks = random.integers(n_patients, size=(min(chunk, RESAMPLES - start), n_patients))
        picks += n_patients * np.arange(len(picks))[:, None]
        # In Fortran's order, taking rows' columns and multiplying by sparse matrices copy nothing more.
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


def indicators(columns: np.ndarray, width: int, values: np.ndarray | None = None) -> csr_array:
    """(rows, width), so that `weights @` it sums each column's rows."""
    values = np.ones(len(columns)) if values is None else values.astype(float)
    return csr_array((values, (np.arange(len(columns)), columns)), shape=(len(columns), width))


class Ranking:
    """Positive rows against the rest, with ties counted as half."""

    def __init__(self, scores: np.ndarray, positive: np.ndarray) -> None:
        rank = np.unique(scores, return_inverse=True)[1]
        # Neighbours in rank with no positive between them can be summed, and so can those with no negative.
        kinds = (np.bincount(rank, positive) > 0) + 2 * (np.bincount(rank, ~positive) > 0)
        run = np.cumsum((np.diff(kinds, prepend=0) != 0) | (kinds == 3)) - 1
        self._positive, self._negative = (indicators(run[rank], run[-1] + 1, side) for side in (positive, ~positive))

    def roc_area(self, weights: np.ndarray) -> np.ndarray:
        positive, negative = weights @ self._positive, weights @ self._negative
        beaten = negative.cumsum(axis=1) - negative / 2
        return (positive * beaten).sum(axis=1) / (positive.sum(axis=1) * negative.sum(axis=1))


def quadratic_kappa(confusion: np.ndarray, steps: list[int]) -> np.ndarray:
    """Of (weightings, one's class, the other's class), whose classes lie at `steps` of their scale."""
    distance = np.subtract.outer(steps, steps) ** 2
    by_luck = ((confusion.sum(axis=2) @ distance) * confusion.sum(axis=1)).sum(axis=1) / confusion.sum(axis=(1, 2))
    return 1 - (confusion * distance).sum(axis=(1, 2)) / by_luck
