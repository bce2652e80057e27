"""Grey level dependence: for each voxel, one plus the neighbours within `gldm_a` levels of it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gleason.core.compiled import compiled
from gleason.mri.features.families.emphasis import emphasis_features, kernel_emphasis, labels
from gleason.mri.features.families.kernels import Kernels
from gleason.mri.features.families.region import Region

_LABELS = labels(small="SmallDependence", large="LargeDependence", of="", size="Dependence", thing="Dependence")
NAMES = tuple(sorted(set(_LABELS) - {"GrayLevelNonUniformityNormalized", "DependencePercentage"}))


def features(region: Region, _wanted: Sequence[str]) -> dict[str, float]:
    setting, lattice, (grid, counts) = region.setting, region.lattice, region.levels
    offsets = lattice.offsets(lattice.steps(setting.distances, setting.flat_axis))
    tolerance = min(setting.gldm_a, len(counts))
    return emphasis_features(_LABELS, _dependences(grid, lattice.voxels, offsets, tolerance, len(counts))[None])


def kernel_features(kernels: Kernels, _wanted: Sequence[str]) -> dict[str, np.ndarray]:
    pairs, _ = kernels.pairs(kernels.steps(kernels.setting.distances))
    tolerance = min(kernels.setting.gldm_a, len(kernels.region.levels.counts))
    return kernel_emphasis(_LABELS, kernels, _kernel_dependences(kernels.levels, pairs, tolerance)[None])


@partial(compiled, inline="always")
def _depends(level: int, neighbour: int, within: np.int16) -> bool:
    gap = np.int16(level - neighbour)
    return bool((neighbour != 0) & (gap <= within) & (gap >= np.int16(-within)))


@compiled
def _dependences(grid: np.ndarray, voxels: np.ndarray, offsets: np.ndarray, tolerance: int, levels: int) -> np.ndarray:
    first, stop = np.int64(voxels[0]), np.int64(voxels[-1]) + 1
    alike = np.zeros(len(grid), np.uint16)
    own, tally, within = grid[first:stop], alike[first:stop], np.int16(tolerance)
    for offset in offsets:  # whole rows, outside voxels too, so that the loop is vectorised
        ahead, behind = grid[first + offset : stop + offset], grid[first - offset : stop - offset]
        for k in range(len(own)):
            tally[k] += np.uint16(_depends(own[k], ahead[k], within)) + np.uint16(_depends(own[k], behind[k], within))
    matrix = np.zeros((levels, 2 * len(offsets) + 1), np.int32)
    for voxel in voxels:
        matrix[grid[voxel] - 1, alike[voxel]] += 1
    return matrix


@compiled
def _kernel_dependences(grey: np.ndarray, pairs: np.ndarray, tolerance: int) -> np.ndarray:
    """[place, kernel], and 0 outside the region."""
    dependences, within = np.ones(grey.shape, np.uint16), np.int16(tolerance)
    for pair in range(pairs.shape[1]):
        for end in range(2):
            own, other = pairs[end, pair], pairs[1 - end, pair]
            for k in range(grey.shape[1]):
                dependences[own, k] += _depends(grey[own, k], grey[other, k], within)
    for place in range(len(grey)):
        for k in range(grey.shape[1]):
            dependences[place, k] *= grey[place, k] > 0
    return dependences
