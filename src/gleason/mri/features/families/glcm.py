"""Grey level co-occurrence: how often two levels lie a given step apart."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gleason.core.compiled import compiled
from gleason.core.cooccurrence import STATISTICS, Cells, cell_statistics, cooccurrence_statistics
from gleason.mri.features.families.kernels import Kernels
from gleason.mri.features.families.region import Region

NAMES = tuple(sorted(STATISTICS, key=lambda name: f"{name}F"))
_CELLS_AT_ONCE = 2**18
_SPARSE_FROM = 4  # cells to a voxel, past which it is quicker to visit the voxels again than every cell


def features(region: Region, wanted: Sequence[str]) -> dict[str, float]:
    """The mean over the directions that hold a pair; or, with a `weightingNorm`, those of one merged matrix."""
    setting, lattice = region.setting, region.lattice
    steps = lattice.steps(setting.distances, setting.flat_axis)
    if not len(steps):
        return {}
    levels = len(region.levels.counts)
    if setting.weightingNorm is None and levels**2 > _SPARSE_FROM * len(region.values):
        values = np.concatenate([cell_statistics(cells, levels, wanted) for cells in _cells(region, steps)])
    elif setting.weightingNorm is None:
        values = np.concatenate([cooccurrence_statistics(stack, wanted) for _, stack in _matrices(region, steps)])
    else:
        weights = _weights(region, steps)
        merged = sum(np.tensordot(weights[part], stack, 1) for part, stack in _matrices(region, steps))
        values = cooccurrence_statistics(np.asarray(merged)[None], wanted)
    values = values[~np.isnan(values[:, 0])]
    if not len(values):
        return {}
    found = dict(zip(wanted, (values.sum(axis=0) / len(values)).tolist(), strict=True))
    return found | _if_flat(region)


def kernel_features(kernels: Kernels, wanted: Sequence[str]) -> Mapping[str, np.ndarray | float]:
    region, setting, steps = kernels.region, kernels.setting, kernels.steps(kernels.setting.distances)
    if not len(steps):
        return {}
    pairs, of_step = kernels.pairs(steps)
    stops = of_step.cumsum()[0 if setting.weightingNorm is None else -1 :]
    grey, levels = kernels.levels, len(region.levels.counts)
    weights, scratch = _weights(region, steps).repeat(of_step), np.zeros(4 ** levels.bit_length())
    cells = Cells(
        *_list_kernel_pairs(grey, pairs, weights, stops, setting.symmetricalGLCM, levels.bit_length(), scratch)
    )
    values = cell_statistics(cells, levels, wanted).reshape(kernels.count, len(stops), -1)
    return dict(zip(wanted, _mean_over_directions(values).T, strict=True)) | _if_flat(region)


def _weights(region: Region, steps: np.ndarray) -> np.ndarray:
    norm = region.setting.weightingNorm
    if norm is None or norm == "no_weighting":
        return np.ones(len(steps))
    return np.exp(-(region.lattice.lengths_mm(steps, norm) ** 2))


def _if_flat(region: Region) -> dict[str, float]:
    return {"MCC": 1.0} if region.levels.counts[-1] == len(region.values) else {}  # by convention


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


def _cells(region: Region, steps: np.ndarray) -> Iterator[Cells]:
    (grid, counts), voxels, offsets = region.levels, region.lattice.voxels, region.lattice.offsets(steps)
    scratch, at_once = np.zeros((len(counts) + 1,) * 2, np.int32), max(1, _CELLS_AT_ONCE // len(voxels))
    for first in range(0, len(offsets), at_once):
        part = offsets[first : first + at_once]
        yield Cells(*_list_pairs(grid, voxels, part, region.setting.symmetricalGLCM, scratch))


@compiled
def _list_pairs(
    grid: np.ndarray, voxels: np.ndarray, offsets: np.ndarray, symmetrical: bool, scratch: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Count each direction's pairs in `scratch`, then go over them again to list the cells and wipe them."""
    most = 2 * len(offsets) * len(voxels)
    rows, columns, counts = np.empty(most, np.uint32), np.empty(most, np.uint32), np.empty(most)
    bounds, cell = np.zeros(len(offsets) + 1, np.int64), np.uint64(0)
    for d in range(len(offsets)):
        ahead = grid[offsets[d] :]
        for voxel in voxels:
            scratch[grid[voxel], ahead[voxel]] += 1
            scratch[ahead[voxel], grid[voxel]] += symmetrical
        for voxel in voxels:
            i, j = grid[voxel], ahead[voxel]
            for _ in range(1 + symmetrical):
                rows[cell], columns[cell], counts[cell] = i - 1, j - 1, scratch[i, j]
                cell += np.uint64((scratch[i, j] > 0) & (ahead[voxel] > 0))
                scratch[i, j] = 0
                i, j = j, i
        bounds[d + 1] = cell
    return rows, columns, counts, bounds


@compiled
def _count_pairs(grid: np.ndarray, voxels: np.ndarray, offsets: np.ndarray, pairs: np.ndarray) -> None:
    cells, side = pairs.ravel(), np.uint64(pairs.shape[2])
    for voxel in voxels:
        row = grid[voxel] * side
        for offset in offsets:  # innermost, so that the same cell is never counted twice in a row, which stalls
            cells[row + grid[voxel + np.uint64(offset)]] += 1
            row += side * side


@compiled
def _list_kernel_pairs(
    grey: np.ndarray,
    pairs: np.ndarray,
    weights: np.ndarray,
    stops: np.ndarray,
    symmetrical: bool,
    bits: int,
    scratch: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each kernel, the cells of a matrix for each stretch of `pairs`. Symmetry halves the counting."""
    kernels = grey.shape[1]
    codes = np.empty((len(weights), kernels), np.uint32)  # a pair's place in `scratch`; 0 if it leaves the region
    for pair in range(len(weights)):
        first, second, counted = pairs[0, pair], pairs[1, pair], weights[pair] > 0
        for k in range(kernels):
            i, j = grey[first, k], grey[second, k]
            i, j = (min(i, j), max(i, j)) if symmetrical else (i, j)
            codes[pair, k] = (np.uint32(i) << bits | np.uint32(j)) * (counted & (min(i, j) > 0))
    rows, columns = np.empty(2 * codes.size + 1, np.uint32), np.empty(2 * codes.size + 1, np.uint32)
    counts, bounds, cell = np.empty(2 * codes.size + 1), np.zeros(kernels * len(stops) + 1, np.int64), np.uint64(0)
    touched, scratch[0] = np.empty(len(weights) + 1, np.uint32), 1.0
    for k in range(kernels):
        for m in range(len(stops)):
            found = np.uint64(0)
            for pair in range(np.uint64(stops[m - 1] if m else 0), np.uint64(stops[m])):
                code = touched[found] = codes[pair, k]
                found += np.uint64(scratch[code] == 0)  # without a branch to mispredict
                scratch[code] += weights[pair]
            for each in range(found):
                code = touched[each]
                i, j = code >> bits, code & ((1 << bits) - 1)
                count, scratch[code] = scratch[code] * (1 + (symmetrical & (i == j))), 0.0
                rows[cell], columns[cell], counts[cell] = i - 1, j - 1, count
                cell += np.uint64(1)
                rows[cell], columns[cell], counts[cell] = j - 1, i - 1, count
                cell += np.uint64(symmetrical & (i != j))
            bounds[k * len(stops) + m + 1] = cell
    return rows, columns, counts, bounds


@compiled
def _mean_over_directions(values: np.ndarray) -> np.ndarray:
    """Of `values[kernel, direction, feature]`, without the directions that hold no pair."""
    kernels, directions, wanted = values.shape
    means = np.zeros((kernels, wanted))
    for k in range(kernels):
        held = 0.0
        for d in range(directions):
            if not np.isnan(values[k, d, 0]):
                held += 1
                for feature in range(wanted):
                    means[k, feature] += values[k, d, feature]
        for feature in range(wanted):
            means[k, feature] /= held
    return means
