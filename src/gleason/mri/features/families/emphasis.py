"""The sixteen statistics of a matrix of grey level by size, be the size a run's length, a zone's or a dependence."""

import numpy as np

from gleason.core.compiled import compiled
from gleason.core.cooccurrence import entropy_bits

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
    return dict(zip(names, _statistics(np.ascontiguousarray(counts, np.float64), sizes).tolist(), strict=True))


@compiled
def _statistics(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    matrices, levels, columns = counts.shape
    means, shares = np.zeros(16), np.empty(levels * columns)
    for m in range(matrices):
        total, cells = 0.0, 0
        for count in counts[m].ravel():
            total += count
        by_level, by_size = np.zeros(levels), np.zeros(columns)
        small = large = low = high = small_low = small_high = large_low = large_high = mean_level = mean_size = 0.0
        for i in range(levels):
            row = row_small = row_large = 0.0
            for k in range(columns):
                if counts[m, i, k] > 0:
                    p = shares[cells] = counts[m, i, k] / total
                    cells += 1
                    by_size[k] += p
                    row += p
                    row_small += p / (sizes[k] * sizes[k])
                    row_large += p * sizes[k] * sizes[k]
                    mean_size += p * sizes[k]
            by_level[i], square = row, (i + 1.0) * (i + 1.0)
            small, large, low, high = small + row_small, large + row_large, low + row / square, high + row * square
            small_low, small_high = small_low + row_small / square, small_high + row_small * square
            large_low, large_high = large_low + row_large / square, large_high + row_large * square
            mean_level += row * (i + 1)
        level_clash = size_clash = level_variance = size_variance = 0.0
        for i in range(levels):
            level_clash += by_level[i] * by_level[i]
            level_variance += by_level[i] * (i + 1 - mean_level) * (i + 1 - mean_level)
        for k in range(columns):
            size_clash += by_size[k] * by_size[k]
            size_variance += by_size[k] * (sizes[k] - mean_size) * (sizes[k] - mean_size)
        found = (
            small, large, low, high, small_low, small_high, large_low, large_high,
            level_clash * total, level_clash, size_clash * total, size_clash,
            level_variance, size_variance, entropy_bits(shares[:cells]), 1 / mean_size,
        )  # fmt: skip
        for k in range(len(found)):
            means[k] += found[k] / matrices
    return means
