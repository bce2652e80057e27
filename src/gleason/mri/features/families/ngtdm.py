"""Neighbouring grey tone difference (Amadasun and King 1989): how far each level lies from its neighbours' mean."""

from collections.abc import Sequence

import numpy as np

from gleason.core.compiled import compiled
from gleason.mri.features.families.region import Region

NAMES = ("Busyness", "Coarseness", "Complexity", "Contrast", "Strength")


def features(region: Region, _wanted: Sequence[str]) -> dict[str, float]:
    setting, (grid, counts) = region.setting, region.levels
    neighbours = region.lattice.neighbours(setting.distances, setting.flat_axis)
    differences, lone = _differences(grid, region.lattice.voxels, neighbours, len(counts))
    if lone.sum() == len(region.values) and (len(region.values) == 1 or setting.rules.drops_lone_voxels):
        return {}
    found = _statistics(counts - lone if setting.rules.drops_lone_voxels else counts, differences)
    return dict(zip(NAMES, found, strict=True))


@compiled
def _differences(
    grid: np.ndarray, voxels: np.ndarray, neighbours: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each level, Σ |level - mean of the neighbours|, and how many of its voxels have no neighbour."""
    first, stop = np.int64(voxels[0]), np.int64(voxels[-1]) + 1
    sums, counts = np.zeros(len(grid), np.uint32), np.zeros(len(grid), np.uint16)
    own_sums, own_counts = sums[first:stop], counts[first:stop]
    for offset in neighbours:  # whole rows, outside voxels too, so that the loop is vectorised
        other = grid[first + offset : stop + offset]
        for k in range(len(other)):
            own_sums[k] += other[k]
            own_counts[k] += other[k] != 0
    differences, lone = np.zeros(levels), np.zeros(levels, np.int64)
    for voxel in voxels:
        if counts[voxel]:
            differences[grid[voxel] - 1] += abs(grid[voxel] - sums[voxel] / counts[voxel])
        else:
            lone[grid[voxel] - 1] += 1
    return differences, lone


@compiled
def _statistics(counts: np.ndarray, differences: np.ndarray) -> tuple[float, float, float, float, float]:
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
                q, gap = counts[j] / voxels, i - j
                imbalance += 2 * abs((i + 1) * counts[i] - (j + 1) * counts[j]) / voxels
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
