"""Grey level run lengths: stretches of one level along a line."""

from collections.abc import Sequence

import numpy as np

from gleason.core.compiled import compiled
from gleason.mri.features.families.emphasis import emphasis_features, kernel_emphasis, labels
from gleason.mri.features.families.kernels import Kernels
from gleason.mri.features.families.region import Region

_LABELS = labels(small="ShortRun", large="LongRun", of="Run", size="RunLength", thing="Run")
NAMES = tuple(sorted(_LABELS))


def features(region: Region, _wanted: Sequence[str]) -> dict[str, float]:
    """The mean over directions; or, with a `weightingNorm`, those of one merged matrix."""
    lattice = region.lattice
    steps = lattice.run_steps(region.setting.flat_axis)
    if not len(steps):
        return {}
    grid, counts = region.levels
    reaching = np.zeros((len(steps), max(lattice.shape) + 2, len(counts) + 1), np.int32)
    _count_reaching(grid, lattice.voxels, lattice.offsets(steps), reaching)
    longest = np.count_nonzero(reaching.max(axis=0).max(axis=1))
    runs = (reaching[:, 1 : longest + 1, 1:] - reaching[:, 2 : longest + 2, 1:]).transpose(0, 2, 1)
    weights = _weights(region, steps)
    return emphasis_features(_LABELS, runs if weights is None else np.tensordot(weights, runs, 1)[None])


def kernel_features(kernels: Kernels, _wanted: Sequence[str]) -> dict[str, np.ndarray]:
    if not len(steps := kernels.steps((1,))):
        return {}
    (here, there), of_step = kernels.pairs(steps)
    lengths = _kernel_runs(kernels.levels, here, there, of_step)
    return kernel_emphasis(_LABELS, kernels, lengths, _weights(kernels.region, steps))


def _weights(region: Region, steps: np.ndarray) -> np.ndarray | None:
    if (norm := region.setting.weightingNorm) is None:
        return None
    return np.ones(len(steps)) if norm == "no_weighting" else region.lattice.lengths_mm(steps, norm)


@compiled
def _count_reaching(grid: np.ndarray, voxels: np.ndarray, offsets: np.ndarray, reaching: np.ndarray) -> None:
    """Count the runs of each level that are at least so long, which takes no branch."""
    side = np.uint32(reaching.shape[2])
    cell_of = np.zeros(len(grid), np.uint32)  # in the flat matrix: the run's length so far × side + its level
    for d in range(len(offsets)):
        ahead, cell_ahead, cells = grid[offsets[d] :], cell_of[offsets[d] :], reaching[d].ravel()
        for k in range(len(voxels) - 1, -1, -1):
            voxel = voxels[np.uint64(k)]
            level = np.uint32(grid[voxel])
            cell = np.uint32(max(np.uint32(cell_ahead[voxel] * (ahead[voxel] == level)), level) + side)
            cell_of[voxel] = cell
            cells[cell] += 1


@compiled
def _kernel_runs(grey: np.ndarray, here: np.ndarray, there: np.ndarray, of_step: np.ndarray) -> np.ndarray:
    """[direction, place, kernel]: each run's length at its last voxel; none where no line meets the region twice."""
    places, kernels = grey.shape
    lengths, first = np.empty((len(of_step), places, kernels), np.uint16), 0
    met, twice = np.empty(grey.shape, np.bool_), np.empty(kernels, np.bool_)
    for d in range(len(of_step)):
        twice[:] = False
        for place in range(places):
            for k in range(kernels):
                lengths[d, place, k] = met[place, k] = grey[place, k] > 0
        for pair in range(first, first + of_step[d]):  # steps lead forwards, so a run grows in this order
            a, b = here[pair], there[pair]
            for k in range(kernels):
                twice[k] |= met[a, k] & met[b, k]
                met[b, k] |= met[a, k]
            for k in range(kernels):
                carried = lengths[d, a, k] if grey[a, k] == grey[b, k] else np.uint16(0)
                lengths[d, a, k] -= carried
                lengths[d, b, k] += carried
        for place in range(places):
            for k in range(kernels):
                lengths[d, place, k] *= twice[k]
        first += of_step[d]
    return lengths
