"""The kernels around a batch of voxels. Each is a small region, and its features are a voxel of each map."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from gleason.core.compiled import compiled
from gleason.mri.features.families.region import Region


class Histograms(NamedTuple):
    """Of the few levels that each kernel holds."""

    ranks: np.ndarray  # [place, kernel]: 1 for its lowest level, 2 for the next, ...; 0 outside the region
    levels: np.ndarray  # [kernel, rank - 1]
    counts: np.ndarray  # [kernel, rank - 1]
    lengths: np.ndarray  # [kernel]: how many levels it holds


class Kernels:
    """Arrays are indexed [place in the kernel, kernel], so that a loop over kernels is vectorised.

    Levels are those of the whole region, whose lattice must reach as far as a kernel does.
    """

    def __init__(self, region: Region, centres: np.ndarray, radii: tuple[int, ...]) -> None:
        self.region, self.setting, self.count = region, region.setting, len(centres)
        self.shape = tuple(2 * radius + 1 for radius in radii)
        self._voxels = region.lattice.offsets(np.indices(self.shape).reshape(3, -1).T - radii)[:, None] + centres

    @cached_property
    def levels(self) -> np.ndarray:
        """0 outside the region."""
        return self.region.levels.grid.take(self._voxels)

    @cached_property
    def histograms(self) -> Histograms:
        return Histograms(*_histograms(self.levels, len(self.region.levels.counts)))

    def sorted_values(self) -> np.ndarray:
        """[kernel, place]: the intensities, ascending, and then infinity for each place outside the region."""
        values = self.region.value_grid.take(self._voxels.T)
        values.sort()
        return values

    def steps(self, distances: tuple[int, ...]) -> np.ndarray:
        """The lattice's steps that fit a kernel."""
        steps = self.region.lattice.steps(distances, self.setting.flat_axis)
        return steps[(np.abs(steps) < self.shape).all(axis=1)]

    def pairs(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[end, pair]: the places a step apart, for each step in turn; and how many pairs each step has."""
        return _pairs(self.shape, tuple(steps.ravel().tolist()))


@lru_cache(maxsize=4)
def _pairs(shape: tuple[int, ...], steps: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    ahead = np.indices(shape).reshape(3, -1).T + np.array(steps, int).reshape(-1, 1, 3)
    fits = ((ahead >= 0) & (ahead < shape)).all(axis=2)
    return np.array([np.nonzero(fits)[1], np.ravel_multi_index(ahead[fits].T, shape)], np.uint32), fits.sum(axis=1)


@compiled
def _histograms(grey: np.ndarray, highest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    places, kernels = grey.shape
    ranks, lengths = np.empty(grey.shape, np.uint16), np.empty(kernels, np.int64)
    levels, counts = np.zeros((kernels, min(places, highest))), np.zeros((kernels, min(places, highest)), np.int64)
    tally, rank_of = np.zeros(highest + 1, np.int64), np.zeros(highest + 1, np.uint16)
    for k in range(kernels):
        low = high = grey[places // 2, k]  # the centre is always inside
        for place in range(places):
            level = grey[place, k]
            tally[level] += 1
            low, high = min(low, level if level else low), max(high, level)
        length = 0
        for level in range(low, high + 1):
            levels[k, length], counts[k, length], rank_of[level] = level, tally[level], length + 1
            length += tally[level] > 0
            tally[level] = 0
        lengths[k] = length
        for place in range(places):
            ranks[place, k] = rank_of[grey[place, k]]
    return ranks, levels, counts, lengths
