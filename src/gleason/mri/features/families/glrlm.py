"""Grey level run lengths: stretches of one level along a line."""

from collections.abc import Sequence

import numpy as np

from gleason.core.compiled import compiled
from gleason.mri.features.families.emphasis import emphasis_features, labels
from gleason.mri.features.families.region import Region

_LABELS = labels(small="ShortRun", large="LongRun", of="Run", size="RunLength", thing="Run")
NAMES = tuple(sorted(_LABELS))


def features(region: Region, _wanted: Sequence[str]) -> dict[str, float]:
    """The mean over directions; or, with a `weightingNorm`, those of one merged matrix."""
    norm, lattice = region.setting.weightingNorm, region.lattice
    steps = lattice.run_steps(region.setting.flat_axis)
    if not len(steps):
        return {}
    grid, counts = region.levels
    reaching = np.zeros((len(steps), max(lattice.shape) + 2, len(counts) + 1), np.int32)
    longest = _count_reaching(grid, lattice.voxels, lattice.offsets(steps), reaching)
    runs = (reaching[:, 1 : longest + 1, 1:] - reaching[:, 2 : longest + 2, 1:]).transpose(0, 2, 1)
    if norm is not None:
        weights = np.ones(len(steps)) if norm == "no_weighting" else lattice.lengths_mm(steps, norm)
        runs = np.tensordot(weights, runs, 1)[None]
    return emphasis_features(_LABELS, runs)


@compiled
def _count_reaching(grid: np.ndarray, voxels: np.ndarray, offsets: np.ndarray, reaching: np.ndarray) -> int:
    """Count the runs of each level that are at least so long, which takes no branch. Returns the longest."""
    so_far, longest = np.zeros(len(grid), np.uint32), np.uint32(0)
    for d in range(len(offsets)):
        ahead, so_far_ahead, matrix = grid[offsets[d] :], so_far[offsets[d] :], reaching[d]
        for k in range(len(voxels) - 1, -1, -1):
            voxel = voxels[np.uint64(k)]
            level = grid[voxel]
            length = np.uint32(so_far_ahead[voxel] * (ahead[voxel] == level) + 1)
            so_far[voxel] = length
            matrix[length, level] += 1
            longest = max(longest, length)
    return int(longest)
