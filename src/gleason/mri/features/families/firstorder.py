"""First-order features: the distribution of the intensities, wherever they lie."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from gleason.core.compiled import compiled
from gleason.core.cooccurrence import entropy_bits
from gleason.mri.features.families.kernels import Kernels
from gleason.mri.features.families.region import Region

NAMES = (
    *("10Percentile", "90Percentile", "Energy", "Entropy", "InterquartileRange", "Kurtosis", "Maximum"),
    *("MeanAbsoluteDeviation", "Mean", "Median", "Minimum", "Range", "RobustMeanAbsoluteDeviation"),
    *("RootMeanSquared", "Skewness", "TotalEnergy", "Uniformity", "Variance"),
)
ON_REQUEST = ("StandardDeviation",)
_COLUMNS = (*NAMES, *ON_REQUEST)  # in `_statistics`' order


def features(region: Region, wanted: Sequence[str]) -> dict[str, float]:
    """Moments divide by N, percentiles interpolate linearly, and a flat region has skewness and kurtosis 0."""
    counts = region.levels.counts if _binned(wanted) else np.zeros(0, np.int64)
    found = _statistics(region.sorted_values()[None], counts[None], *_constants(region))
    return dict(zip(_COLUMNS, found[:, 0].tolist(), strict=True))


def kernel_features(kernels: Kernels, wanted: Sequence[str]) -> dict[str, np.ndarray]:
    counts = kernels.histograms.counts if _binned(wanted) else np.zeros((kernels.count, 0), np.int64)
    found = _statistics(kernels.sorted_values(), counts, *_constants(kernels.region))
    return dict(zip(_COLUMNS, found, strict=True))


def _binned(wanted: Sequence[str]) -> bool:
    return "Entropy" in wanted or "Uniformity" in wanted


def _constants(region: Region) -> tuple[float, float, float]:
    setting = region.setting
    return float(setting.voxelArrayShift), float(math.prod(region.lattice.spacing_mm)), setting.rules.kurtosis_offset


@compiled
def _statistics(
    values: np.ndarray, counts: np.ndarray, shift: float, voxel_mm3: float, kurtosis_offset: float
) -> np.ndarray:
    """[feature, region], from a row of sorted values (infinite past the last) and of level counts for each region."""
    columns, shares = np.empty((len(_COLUMNS), len(values))), np.empty(counts.shape[1])
    for k in range(len(values)):
        n = values.shape[1]
        while values[k, n - 1] == np.inf:
            n -= 1
        ordered = values[k, :n]
        low, high, tenth, ninetieth = ordered[0], ordered[n - 1], _quantile(ordered, 0.1), _quantile(ordered, 0.9)
        mean, deviation, variance, third, fourth = _central_moments(ordered)
        first, stop = 0, n
        while first < n and ordered[first] < tenth:
            first += 1
        while stop > first and ordered[stop - 1] > ninetieth:
            stop -= 1
        robust_deviation = _central_moments(ordered[first:stop])[1] if first < stop else np.nan
        mean_square = variance + (mean + shift) * (mean + shift)
        skewness = kurtosis = uniformity = 0.0
        if low < high and variance * variance > 0:
            skewness, kurtosis = third / variance**1.5, fourth / (variance * variance) - kurtosis_offset
        for level in range(len(shares)):
            shares[level] = counts[k, level] / n
            uniformity += shares[level] * shares[level]
        interquartile = _quantile(ordered, 0.75) - _quantile(ordered, 0.25)
        found = (
            tenth, ninetieth, mean_square * n, entropy_bits(shares), interquartile, kurtosis, high,
            deviation, mean, _quantile(ordered, 0.5), low, high - low, robust_deviation,
            math.sqrt(mean_square), skewness, mean_square * n * voxel_mm3, uniformity, variance,
            math.sqrt(variance),
        )  # fmt: skip
        for column in range(len(found)):
            columns[column, k] = found[column]
    return columns


@compiled
def _quantile(ordered: np.ndarray, share: float) -> float:
    place = share * (len(ordered) - 1)
    below, beyond = int(place), place - int(place)
    first, second = ordered[below], ordered[below + (beyond > 0)]
    return first + (second - first) * beyond


@partial(compiled, fastmath={"reassoc"})
def _central_moments(values: np.ndarray) -> tuple[float, float, float, float, float]:
    """The mean, the mean absolute deviation, and the second to fourth central moments."""
    n = len(values)
    total = absolute = second = third = fourth = 0.0
    for k in range(n):
        total += values[k]
    mean = values[0] if values[0] == values[n - 1] else total / n  # sorted, so this keeps a flat region exact
    for k in range(n):
        offset = values[k] - mean
        square = offset * offset
        absolute += abs(offset)
        second += square
        third += square * offset
        fourth += square * square
    return mean, absolute / n, second / n, third / n, fourth / n
