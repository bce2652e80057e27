"""The intensities of one image within an outline, and their grey levels."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gleason.core.compiled import compiled
from gleason.core.errors import InputError
from gleason.mri.features.families.lattice import Lattice
from gleason.mri.features.settings import MAX_GREY_LEVELS, Setting


class Levels(NamedTuple):
    grid: np.ndarray  # on the lattice: 1, 2, ... within the region and 0 outside
    counts: np.ndarray  # of level 1, 2, ... up to the highest that occurs


class Region:
    def __init__(self, values: np.ndarray, lattice: Lattice, setting: Setting, name: str) -> None:
        self.values = values.astype(np.float64, copy=False)  # in the lattice's order
        self.lattice, self.setting, self.name = lattice, setting, name
        self._as_given = values

    @cached_property
    def levels(self) -> Levels:
        edges = self._bin_edges()
        grid, counts = np.zeros(self.lattice.size, np.uint16), np.zeros(len(edges), np.int64)
        highest = _digitise(self.values, edges, self.lattice.voxels, grid, counts)
        return Levels(grid, counts[:highest])

    def sorted_values(self) -> np.ndarray:
        narrow = np.can_cast(self._as_given.dtype, np.float32)  # these sort in half the time
        return np.sort(self._as_given.astype(np.float32) if narrow else self.values).astype(np.float64, copy=False)

    @cached_property
    def value_grid(self) -> np.ndarray:
        """The intensities on the lattice, and infinity outside."""
        grid = np.full(self.lattice.size, np.inf)
        grid[self.lattice.voxels] = self.values
        return grid

    def _bin_edges(self) -> np.ndarray:
        """Each bin's lower edge, rounded as PyRadiomics rounds it, since values often lie right on one."""
        setting = self.setting
        low, high = float(self.values.min()), float(self.values.max())
        if setting.binCount is not None:
            low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
            edges = np.arange(setting.binCount) * ((high - low) / setting.binCount) + low
            return edges.astype(np.float32).astype(np.float64) if self._as_given.dtype == np.float32 else edges
        start, width = low - low % setting.binWidth, setting.binWidth
        if setting.rules.bins_start_at_limit:
            limits = setting.resegmentRange if setting.resegmentMode == "absolute" else None
            start = min(low, *limits) if limits and self.name == "original" else low
        if not (high - start) / width < MAX_GREY_LEVELS:
            raise InputError(
                f"binWidth {width:g} cuts the {self.name} intensities ({low:g} to {high:g}) into "
                f"{(high - start) / width + 1:,.0f} grey levels, above the limit of {MAX_GREY_LEVELS:,}. "
                "Use a larger binWidth, or binCount."
            )
        return start + np.arange(int((high - start) / width) + 2) * ((start + width) - start)


@compiled
def _digitise(values: np.ndarray, edges: np.ndarray, voxels: np.ndarray, grid: np.ndarray, counts: np.ndarray) -> int:
    last, highest = len(edges) - 1, 0
    per_unit = last / (edges[last] - edges[0]) if edges[last] > edges[0] else 0.0
    for k in range(len(values)):
        found = min(max(int((values[k] - edges[0]) * per_unit), 0), last)
        while found > 0 and values[k] < edges[found]:
            found -= 1
        while found < last and values[k] >= edges[found + 1]:
            found += 1
        grid[voxels[k]] = found + 1
        counts[found] += 1
        highest = max(highest, found + 1)
    return highest
