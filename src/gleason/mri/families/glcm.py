"""Grey level co-occurrence: how often two levels lie a given step apart."""

from collections.abc import Iterator, Sequence

import numpy as np

from gleason.core.compiled import compiled
from gleason.core.cooccurrence import STATISTICS, cooccurrence_statistics
from gleason.mri.families.region import Region

NAMES = tuple(sorted(STATISTICS, key=lambda name: f"{name}F"))
_CELLS_AT_ONCE = 2**18


def features(region: Region, wanted: Sequence[str]) -> dict[str, float]:
    """The mean over the directions that hold a pair; or, with a `weightingNorm`, those of one merged matrix."""
    setting, lattice = region.setting, region.lattice
    steps = lattice.steps(setting.distances, setting.flat_axis)
    if not len(steps):
        return {}
    if setting.weightingNorm is None:
        values = np.concatenate([cooccurrence_statistics(stack, wanted) for _, stack in _matrices(region, steps)])
    else:
        plain = setting.weightingNorm == "no_weighting"
        weights = np.ones(len(steps)) if plain else np.exp(-(lattice.lengths_mm(steps, setting.weightingNorm) ** 2))
        merged = sum(np.tensordot(weights[part], stack, 1) for part, stack in _matrices(region, steps))
        values = cooccurrence_statistics(np.asarray(merged)[None], wanted)
    values = values[~np.isnan(values[:, 0])]
    if not len(values):
        return {}
    found = dict(zip(wanted, (values.sum(axis=0) / len(values)).tolist(), strict=True))
    if region.levels.counts[-1] == len(region.values):
        found["MCC"] = 1.0  # of a flat region, by convention
    return found


def _matrices(region: Region, steps: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """A few directions at a time, so that many grey levels need little memory."""
    grid, counts = region.levels
    offsets, side = region.lattice.offsets(steps), len(counts) + 1
    at_once = max(1, _CELLS_AT_ONCE // side**2)
    for first in range(0, len(offsets), at_once):
        part = slice(first, first + at_once)
        pairs = np.zeros((len(offsets[part]), side, side), np.int32)
        _count_pairs(grid, region.lattice.voxels, offsets[part], pairs)
        inner = pairs[:, 1:, 1:]  # level 0 took the pairs that leave the region
        yield part, inner + inner.transpose(0, 2, 1) if region.setting.symmetricalGLCM else inner


@compiled
def _count_pairs(grid: np.ndarray, voxels: np.ndarray, offsets: np.ndarray, pairs: np.ndarray) -> None:
    cells, side = pairs.ravel(), np.uint64(pairs.shape[2])
    for voxel in voxels:
        row = grid[voxel] * side
        for offset in offsets:  # innermost, so that the same cell is never counted twice in a row, which stalls
            cells[row + grid[voxel + np.uint64(offset)]] += 1
            row += side * side
