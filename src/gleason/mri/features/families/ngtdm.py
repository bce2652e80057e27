"""Neighbouring grey tone difference (Amadasun and King 1989): how far each level lies from its neighbours' mean."""

from collections.abc import Sequence

import numpy as np

from gleason.core.compiled import compiled
from gleason.mri.features.families.kernels import Kernels
from gleason.mri.features.families.region import Region

NAMES = ("Busyness", "Coarseness", "Complexity", "Contrast", "Strength")


def features(region: Region, _wanted: Sequence[str]) -> dict[str, float]:
    setting, lattice, (grid, counts) = region.setting, region.lattice, region.levels
    offsets = lattice.offsets(lattice.steps(setting.distances, setting.flat_axis))
    differences, lone = _differences(grid, lattice.voxels, offsets, len(counts))
    if lone.sum() == len(region.values) and (len(region.values) == 1 or setting.rules.drops_lone_voxels):
        return {}
    counts = counts - lone if setting.rules.drops_lone_voxels else counts
    return dict(zip(NAMES, _statistics(np.arange(1.0, len(counts) + 1), counts, differences), strict=True))


def kernel_features(kernels: Kernels, _wanted: Sequence[str]) -> dict[str, np.ndarray]:
    pairs, _ = kernels.pairs(kernels.steps(kernels.setting.distances))
    (ranks, levels, _, lengths), neighbours = kernels.histograms, _kernel_neighbours(kernels.levels, pairs)
    found = _kernel_statistics(ranks, levels, lengths, *neighbours, kernels.setting.rules.drops_lone_voxels)
    return dict(zip(NAMES, found, strict=True))


@compiled
def _differences(
    grid: np.ndarray, voxels: np.ndarray, offsets: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each level, Σ |level - mean of the neighbours|, and how many of its voxels have no neighbour."""
    first, stop = np.int64(voxels[0]), np.int64(voxels[-1]) + 1
    sums, counts = np.zeros(len(grid), np.uint32), np.zeros(len(grid), np.uint16)
    own_sums, own_counts = sums[first:stop], counts[first:stop]
    for offset in offsets:  # whole rows, outside voxels too, so that the loop is vectorised
        ahead, behind = grid[first + offset : stop + offset], grid[first - offset : stop - offset]
        for k in range(len(ahead)):
            own_sums[k] += np.uint16(ahead[k] + behind[k])
            own_counts[k] += np.uint16(ahead[k] != 0) + np.uint16(behind[k] != 0)
    differences, lone = np.zeros(levels), np.zeros(levels, np.int64)
    for voxel in voxels:
        if counts[voxel]:
            differences[grid[voxel] - 1] += abs(grid[voxel] - sums[voxel] / counts[voxel])
        else:
            lone[grid[voxel] - 1] += 1
    return differences, lone


@compiled
def _kernel_neighbours(grey: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[place, kernel]: the sum of the neighbours' levels, and their number."""
    sums, counts = np.zeros(grey.shape, np.uint32), np.zeros(grey.shape, np.uint16)
    for pair in range(pairs.shape[1]):
        for end in range(2):
            own, other = pairs[end, pair], pairs[1 - end, pair]
            for k in range(grey.shape[1]):
                sums[own, k] += grey[other, k]
                counts[own, k] += grey[other, k] != 0
    return sums, counts


@compiled
def _kernel_statistics(
    ranks: np.ndarray,
    levels: np.ndarray,
    lengths: np.ndarray,
    sums: np.ndarray,
    neighbours: np.ndarray,
    drops_lone: bool,
) -> np.ndarray:
    columns = np.full((len(NAMES), len(levels)), np.nan)
    counts, differences = np.empty(levels.shape[1], np.int64), np.empty(levels.shape[1])
    for k in range(len(levels)):
        counts[: lengths[k]], differences[: lengths[k]], counted = 0, 0.0, False
        for place in range(len(ranks)):
            row, around = ranks[place, k] - 1, neighbours[place, k]
            if ranks[place, k] and (around or not drops_lone):
                counts[row], counted = counts[row] + 1, True
                differences[row] += abs(levels[k, row] - sums[place, k] / around) if around else 0.0
        if counted:
            found = _statistics(levels[k], counts[: lengths[k]], differences)
            for column in range(len(found)):
                columns[column, k] = found[column]
    return columns


@compiled
def _statistics(levels: np.ndarray, counts: np.ndarray, differences: np.ndarray) -> tuple[float, ...]:
    """Sums over pairs of occurring levels. Where a denominator is 0, coarseness is 10⁶ and the others are 0."""
    voxels = occurring = 0
    for count in counts:
        voxels += count
        occurring += count > 0
    total = weighted = imbalance = complexity = spread = strength = 0.0
    for i in range(len(counts)):
        if counts[i] == 0:
            continue
        p = counts[i] / voxels
        total += differences[i]
        weighted += p * differences[i]
        for j in range(i):
            if counts[j]:
                q, gap = counts[j] / voxels, levels[i] - levels[j]
                imbalance += 2 * abs(levels[i] * counts[i] - levels[j] * counts[j]) / voxels
                complexity += 2 * gap * (p * differences[i] + q * differences[j]) / (p + q)
                spread += 2 * p * q * gap * gap
                strength += 2 * (p + q) * gap * gap
    return (
        weighted / imbalance if imbalance else 0.0,
        1 / weighted if weighted else 1e6,
        complexity / voxels,
        spread * total / voxels / (occurring * (occurring - 1)) if occurring > 1 else 0.0,
        strength / total if total else 0.0,
    )
