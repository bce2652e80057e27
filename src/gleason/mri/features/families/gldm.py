"""Grey level dependence: for each voxel, one plus the neighbours within `gldm_a` levels of it."""

from collections.abc import Sequence

import numpy as np

from gleason.core.compiled import compiled
from gleason.mri.features.families.emphasis import emphasis_features, labels
from gleason.mri.features.families.region import Region

_LABELS = labels(small="SmallDependence", large="LargeDependence", of="", size="Dependence", thing="Dependence")
NAMES = tuple(sorted(set(_LABELS) - {"GrayLevelNonUniformityNormalized", "DependencePercentage"}))


def features(region: Region, _wanted: Sequence[str]) -> dict[str, float]:
    setting, (grid, counts) = region.setting, region.levels
    neighbours = region.lattice.neighbours(setting.distances, setting.flat_axis)
    tolerance = min(setting.gldm_a, len(counts))
    return emphasis_features(
        _LABELS, _dependences(grid, region.lattice.voxels, neighbours, tolerance, len(counts))[None]
    )


@compiled
def _dependences(
    grid: np.ndarray, voxels: np.ndarray, neighbours: np.ndarray, tolerance: int, levels: int
) -> np.ndarray:
    first, stop = np.int64(voxels[0]), np.int64(voxels[-1]) + 1
    alike = np.zeros(len(grid), np.uint16)
    own, tally, within = grid[first:stop], alike[first:stop], np.int16(tolerance)
    for offset in neighbours:  # whole rows, outside voxels too, so that the loop is vectorised
        other = grid[first + offset : stop + offset]
        for k in range(len(own)):
            gap = np.int16(own[k] - other[k])
            tally[k] += (other[k] != 0) & (gap <= within) & (gap >= np.int16(-within))
    matrix = np.zeros((levels, len(neighbours) + 1), np.int32)
    for voxel in voxels:
        matrix[grid[voxel] - 1, alike[voxel]] += 1
    return matrix
