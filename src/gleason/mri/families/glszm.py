"""Grey level size zones: connected patches of one level, touching by face, edge or corner."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from gleason.mri.families.emphasis import emphasis_features, labels
from gleason.mri.families.region import Region

_LABELS = labels(small="SmallArea", large="LargeArea", of="Zone", size="SizeZone", thing="Zone")
NAMES = tuple(sorted(_LABELS))


def features(region: Region, _wanted: Sequence[str]) -> dict[str, float]:
    grid, counts = region.levels
    levels, sizes = _zones(
        grid.copy(), region.lattice.voxels, region.lattice.neighbours((1,), region.setting.flat_axis)
    )
    occurring = np.flatnonzero(np.bincount(sizes))  # a column for each, since one zone may fill the region
    cells = (levels - 1) * len(occurring) + occurring.searchsorted(sizes)
    zones = np.bincount(cells, minlength=len(counts) * len(occurring))
    return emphasis_features(_LABELS, zones.reshape(1, len(counts), -1), occurring)


@njit(cache=True, nogil=True)
def _zones(unseen: np.ndarray, voxels: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each zone's level and size, by flood fill. A voxel is wiped from `unseen` as it joins the queue."""
    levels, sizes = np.empty(len(voxels), np.int64), np.empty(len(voxels), np.int64)
    queue, zones = np.empty(len(voxels) + 1, np.uint32), 0
    for seed in voxels:
        level = unseen[seed]
        if level == 0:
            continue
        unseen[seed], queue[0] = 0, seed
        done, size = np.uint64(0), np.uint64(1)
        while done < size:
            voxel = queue[done]
            done += np.uint64(1)
            for offset in neighbours:
                other = np.uint32(voxel + offset)
                found = unseen[other]
                queue[size] = other  # kept only if it joins: cheaper than a branch
                size += np.uint64(found == level)
                unseen[other] = found * (found != level)
        levels[zones], sizes[zones] = level, size
        zones += 1
    return levels[:zones], sizes[:zones]
