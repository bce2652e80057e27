"""First-order features: the distribution of the intensities, wherever they lie."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from gleason.core.compiled import compiled
from gleason.core.cooccurrence import entropy_bits
from gleason.mri.features.families.region import Region

NAMES = (
    *("10Percentile", "90Percentile", "Energy", "Entropy", "InterquartileRange", "Kurtosis", "Maximum"),
    *("MeanAbsoluteDeviation", "Mean", "Median", "Minimum", "Range", "RobustMeanAbsoluteDeviation"),
    *("RootMeanSquared", "Skewness", "TotalEnergy", "Uniformity", "Variance"),
)
ON_REQUEST = ("StandardDeviation",)


def features(region: Region, wanted: Sequence[str]) -> dict[str, float]:
    """Moments divide by N, percentiles interpolate linearly, and a flat region has skewness and kurtosis 0."""
    ordered = np.sort(region.values)
    low, high = ordered[0], ordered[-1]
    tenth, quarter, median, three_quarters, ninetieth = (_quantile(ordered, q) for q in (0.1, 0.25, 0.5, 0.75, 0.9))
    mean, deviation, variance, third, fourth = _central_moments(ordered)
    middle = ordered[ordered.searchsorted(tenth) : ordered.searchsorted(ninetieth, "right")]
    mean_square = variance + (mean + region.setting.voxelArrayShift) ** 2
    varies = low < high and variance * variance > 0
    found = {
        "10Percentile": tenth,
        "90Percentile": ninetieth,
        "Energy": mean_square * len(ordered),
        "InterquartileRange": three_quarters - quarter,
        "Kurtosis": fourth / (variance * variance) - region.setting.rules.kurtosis_offset if varies else 0.0,
        "Maximum": high,
        "MeanAbsoluteDeviation": deviation,
        "Mean": mean,
        "Median": median,
        "Minimum": low,
        "Range": high - low,
        "RobustMeanAbsoluteDeviation": _central_moments(middle)[1] if len(middle) else math.nan,
        "RootMeanSquared": math.sqrt(mean_square),
        "Skewness": third / variance**1.5 if varies else 0.0,
        "StandardDeviation": math.sqrt(variance),
        "TotalEnergy": mean_square * len(ordered) * math.prod(region.lattice.spacing_mm),
        "Variance": variance,
    }
    if "Entropy" in wanted or "Uniformity" in wanted:
        shares = region.levels.counts / len(ordered)
        found |= {"Entropy": entropy_bits(shares), "Uniformity": shares @ shares}
    return found


def _quantile(ordered: np.ndarray, share: float) -> float:
    below, beyond = divmod(share * (len(ordered) - 1), 1)
    first, second = ordered.item(int(below)), ordered.item(int(below) + (beyond > 0))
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
