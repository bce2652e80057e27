"""The sixteen statistics of a matrix of grey level by size, be the size a run's length, a zone's or a dependence."""

import numpy as np

from gleason.core.compiled import compiled
from gleason.core.cooccurrence import entropy_bits
from gleason.mri.features.families.kernels import Kernels

# In `_statistics`' order. With E the mean over the N counted things, i their level and j their size:
_TEMPLATES = (
    "{small}Emphasis",  # E[1 / j²]
    "{large}Emphasis",  # E[j²]
    "LowGrayLevel{of}Emphasis",  # E[1 / i²]
    "HighGrayLevel{of}Emphasis",  # E[i²]
    "{small}LowGrayLevelEmphasis",  # E[1 / (i² j²)]
    "{small}HighGrayLevelEmphasis",  # E[i² / j²]
    "{large}LowGrayLevelEmphasis",  # E[j² / i²]
    "{large}HighGrayLevelEmphasis",  # E[i² j²]
    "GrayLevelNonUniformity",  # N Σ p(i)²
    "GrayLevelNonUniformityNormalized",  # Σ p(i)²
    "{size}NonUniformity",  # N Σ p(j)²
    "{size}NonUniformityNormalized",  # Σ p(j)²
    "GrayLevelVariance",  # var(i)
    "{thing}Variance",  # var(j)
    "{thing}Entropy",  # H(i, j)
    "{thing}Percentage",  # 1 / E[j]
)


def labels(small: str, large: str, of: str, size: str, thing: str) -> tuple[str, ...]:
    """A family's names for the statistics."""
    return tuple(template.format(small=small, large=large, of=of, size=size, thing=thing) for template in _TEMPLATES)


def emphasis_features(names: tuple[str, ...], counts: np.ndarray, sizes: np.ndarray | None = None) -> dict[str, float]:
    """The mean over matrices `counts[m, level - 1, k]`, whose column k holds the size `sizes[k]`, or else k + 1."""
    sizes = np.arange(1.0, counts.shape[2] + 1) if sizes is None else sizes.astype(np.float64)
    return dict(zip(names, _mean_statistics(np.ascontiguousarray(counts, np.float64), sizes).tolist(), strict=True))


def kernel_emphasis(
    names: tuple[str, ...], kernels: Kernels, sizes: np.ndarray, weights: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """For each kernel, the mean over its matrices that count anything; or with `weights`, those of their weighted sum.

    `sizes[m, place, kernel]` is the size of the thing that this voxel stands for in matrix m, or 0 for none.
    """
    ranks, levels, _, lengths = kernels.histograms
    merged, weights = weights is not None, np.ones(len(sizes)) if weights is None else weights
    found = _kernel_statistics(ranks, levels, lengths, sizes, int(sizes.max()), weights, merged)
    return dict(zip(names, found.T, strict=True))


@compiled
def _mean_statistics(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    matrices, rows, columns = counts.shape
    means, levels, scratch = np.zeros(len(_TEMPLATES)), np.empty(rows), np.empty((3, rows * columns))
    for i in range(rows):
        levels[i] = i + 1
    for m in range(matrices):
        found = _statistics(counts[m], levels, sizes, scratch)
        for k in range(len(found)):
            means[k] += found[k] / matrices
    return means


@compiled
def _kernel_statistics(
    ranks: np.ndarray,
    levels: np.ndarray,
    lengths: np.ndarray,
    sizes: np.ndarray,
    largest: int,
    weights: np.ndarray,
    merged: bool,
) -> np.ndarray:
    """A matrix has a row for each level in its kernel and a column for each size that it counts."""
    matrices, places, kernels = sizes.shape
    means, counts = np.zeros((kernels, len(_TEMPLATES))), np.zeros((levels.shape[1], largest))
    scratch, things = np.empty((3, counts.size)), np.empty((places + 1, 2), np.uint32)
    column_of, occurring = np.zeros(largest + 1, np.uint32), np.empty(largest)  # columns from 1, and 0 for none yet
    for k in range(kernels):
        held, columns, own_levels = 0.0, 0, levels[k, : lengths[k]]
        for m in range(matrices):
            listed = np.uint64(0)
            for place in range(places):
                things[listed, 0], things[listed, 1] = ranks[place, k] - 1, sizes[m, place, k]
                listed += np.uint64(sizes[m, place, k] > 0)  # without a branch to mispredict
            for thing in range(listed):
                size = things[thing, 1]
                if column_of[size] == 0:
                    occurring[columns], column_of[size] = size, columns + 1
                    columns += 1
                counts[things[thing, 0], np.uint32(column_of[size] - 1)] += weights[m]
            if columns == 0 or (merged and m < matrices - 1):
                continue
            found = _statistics(counts, own_levels, occurring[:columns], scratch)
            for feature in range(len(found)):
                means[k, feature] += found[feature]
            for column in range(columns):
                column_of[int(occurring[column])] = 0
                for row in range(lengths[k]):
                    counts[row, column] = 0.0
            held, columns = held + 1, 0
        for feature in range(len(_TEMPLATES)):
            means[k, feature] /= held
    return means


@compiled
def _statistics(counts: np.ndarray, levels: np.ndarray, sizes: np.ndarray, scratch: np.ndarray) -> tuple[float, ...]:
    """Of the corner of `counts` that `levels` and `sizes` label."""
    by_level, by_size, shares, total, cells = scratch[0], scratch[1], scratch[2], 0.0, 0
    for i in range(len(levels)):
        for k in range(len(sizes)):
            total += counts[i, k]
    for k in range(len(sizes)):
        by_size[k] = 0.0
    small = large = low = high = small_low = small_high = large_low = large_high = mean_level = mean_size = 0.0
    for i in range(len(levels)):
        row = row_small = row_large = 0.0
        for k in range(len(sizes)):
            if counts[i, k] > 0:
                p = shares[cells] = counts[i, k] / total
                cells += 1
                by_size[k] += p
                row += p
                row_small += p / (sizes[k] * sizes[k])
                row_large += p * sizes[k] * sizes[k]
                mean_size += p * sizes[k]
        by_level[i], square = row, levels[i] * levels[i]
        small, large, low, high = small + row_small, large + row_large, low + row / square, high + row * square
        small_low, small_high = small_low + row_small / square, small_high + row_small * square
        large_low, large_high = large_low + row_large / square, large_high + row_large * square
        mean_level += row * levels[i]
    level_clash = size_clash = level_variance = size_variance = 0.0
    for i in range(len(levels)):
        level_clash += by_level[i] * by_level[i]
        level_variance += by_level[i] * (levels[i] - mean_level) * (levels[i] - mean_level)
    for k in range(len(sizes)):
        size_clash += by_size[k] * by_size[k]
        size_variance += by_size[k] * (sizes[k] - mean_size) * (sizes[k] - mean_size)
    return (
        small, large, low, high, small_low, small_high, large_low, large_high,
        level_clash * total, level_clash, size_clash * total, size_clash,
        level_variance, size_variance, entropy_bits(shares[:cells]), 1 / mean_size,
    )  # fmt: skip
