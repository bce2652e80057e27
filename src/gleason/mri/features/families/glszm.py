"""Grey level size zones: connected patches of one level, touching by face, edge or corner."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from gleason.core.compiled import compiled
from gleason.mri.features.families.emphasis import emphasis_features, kernel_emphasis, labels
from gleason.mri.features.families.kernels import Kernels
from gleason.mri.features.families.region import Region

_LABELS = labels(small="SmallArea", large="LargeArea", of="Zone", size="SizeZone", thing="Zone")
NAMES = tuple(sorted(_LABELS))


def features(region: Region, _wanted: Sequence[str]) -> dict[str, float]:
    (grid, counts), lattice = region.levels, region.lattice
    steps = lattice.steps((1,), region.setting.flat_axis)
    levels, sizes = _zones(grid, lattice.voxels, lattice.offsets(steps), _links(tuple(map(tuple, steps.tolist()))))
    column_of = np.bincount(sizes)
    occurring = np.flatnonzero(column_of > 0)  # a column for each, since one zone may fill the region
    column_of[occurring] = np.arange(len(occurring))
    cells = (levels - 1) * len(occurring) + column_of[sizes]
    zones = np.bincount(cells, minlength=len(counts) * len(occurring))
    return emphasis_features(_LABELS, zones.reshape(1, len(counts), -1), occurring)


def kernel_features(kernels: Kernels, _wanted: Sequence[str]) -> dict[str, np.ndarray]:
    (here, there), _ = kernels.pairs(kernels.steps((1,)))
    return kernel_emphasis(_LABELS, kernels, _kernel_zones(kernels.levels, here, there)[None])


@cache
def _links(steps: tuple[tuple[int, ...], ...]) -> np.ndarray:
    """For each set of a voxel's earlier neighbours, as bits, one from each cluster of them: up to 4 numbers from 1.

    Earlier neighbours that touch are in one zone already, so most voxels need a single link.
    """
    touched = np.zeros(1, np.int64)  # by each set
    for step in steps:
        beside = sum(1 << k for k, other in enumerate(steps) if np.abs(np.subtract(step, other)).max() <= 1)
        touched = np.concatenate((touched, touched | beside))
    left, links = np.arange(len(touched)), np.zeros((len(touched), 4), np.uint8)
    for column in links.T:
        cluster = left & -left
        column[:] = np.frexp(cluster)[1]
        for _ in steps:
            cluster = touched[cluster] & left
        left ^= cluster
    return links


@compiled
def _zones(
    grid: np.ndarray, voxels: np.ndarray, offsets: np.ndarray, links: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each zone's level and size, by union and find. A parent never comes after its child."""
    first, stop = np.int64(voxels[0]), np.int64(voxels[-1]) + 1
    alike, back = np.zeros(len(grid), np.uint16), np.zeros(len(offsets) + 1, np.uint32)
    own, bits = grid[first:stop], alike[first:stop]
    for d in range(len(offsets)):  # whole rows, outside voxels too, so that the loop is vectorised
        back[d + 1], bit, other = offsets[d], np.uint16(1 << d), grid[first - offsets[d] : stop - offsets[d]]
        for k in range(len(own)):
            bits[k] |= bit if own[k] == other[k] else np.uint16(0)

    parent, listed, count = np.empty(len(grid), np.uint32), np.empty(len(voxels), np.uint32), np.uint64(0)
    for voxel in voxels:
        parent[voxel] = listed[count] = voxel  # stays listed only if it bridges clusters: cheaper than a branch
        parent[voxel] = parent[np.uint32(voxel - back[links[alike[voxel], 0]])]
        count += np.uint64(links[alike[voxel], 1] != 0)
    for voxel in listed[:count]:
        for link in links[alike[voxel], 1:]:
            if link == 0:
                break
            _unite(parent, voxel, np.uint32(voxel - back[link]))

    size, count = np.zeros(len(grid), np.uint32), np.uint64(0)
    for voxel in voxels:
        root = parent[voxel] = parent[parent[voxel]]
        size[root] += 1
        listed[count] = voxel
        count += np.uint64(root == voxel)
    levels, sizes = np.empty(count, np.int64), np.empty(count, np.int64)
    for k in range(len(levels)):
        levels[k], sizes[k] = grid[listed[k]], size[listed[k]]
    return levels, sizes


@compiled
def _kernel_zones(grey: np.ndarray, here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """[place, kernel]: each zone's size at its first voxel, by union and find."""
    places, kernels = grey.shape
    sizes, own = np.zeros(grey.shape, np.uint16), np.empty(places, np.uint16)
    parent, joined = np.empty(places, np.uint32), np.empty(len(here) + 1, np.uint32)
    for k in range(kernels):
        for place in range(places):
            own[place], parent[place] = grey[place, k], place
        count = np.uint64(0)
        for pair in range(len(here)):
            joined[count] = pair
            count += np.uint64((own[here[pair]] == own[there[pair]]) & (own[here[pair]] > 0))
        for each in range(count):
            _unite(parent, here[joined[each]], there[joined[each]])
        for place in range(places):
            root = parent[place] = parent[parent[place]]
            sizes[root, k] += own[place] > 0
    return sizes


@partial(compiled, inline="always")
def _unite(parent: np.ndarray, first: np.uint32, second: np.uint32) -> None:
    """Rem's algorithm: climb on the later side, and hang it on the earlier one."""
    a, b = parent[first], parent[second]
    while a != b:
        a, b = max(a, b), min(a, b)
        above, parent[a] = parent[a], min(parent[a], b)
        a = b if above == a else above
