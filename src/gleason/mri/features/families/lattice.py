"""A region's voxels in a flat, padded grid, so that a neighbour is a fixed offset away and needs no bounds check."""

from functools import cache

import numpy as np

from gleason.core.compiled import compiled


class Lattice:
    """Built once per outline, and shared by every filtered image."""

    def __init__(self, inside: np.ndarray, spacing_mm: tuple[float, ...], reach: int) -> None:
        self.shape, self.spacing_mm = inside.shape, spacing_mm  # both (z, y, x)
        # One gap serves the end of a row and the start of the next; likewise for slices.
        depth, height, width = (n + min(reach, n - 1) for n in inside.shape)
        self._strides = np.array([height * width, width, 1])
        margin = reach * (height * width + width + 1)
        self._inside = inside
        self.size = depth * height * width + 2 * margin
        padded = np.zeros((depth, height, width), bool)
        padded[: len(inside), : inside.shape[1], : inside.shape[2]] = inside
        self.voxels = (np.flatnonzero(padded) + margin).astype(np.uint32)
        self._joined: dict[int | None, np.ndarray] = {}

    def steps(self, distances: tuple[int, ...], flat_axis: int | None) -> np.ndarray:
        """One (z, y, x) step of each opposite pair at these Chebyshev distances, among those that fit the box."""
        reach = max(distances)
        return _steps(tuple(0 if a == flat_axis else min(reach, n - 1) for a, n in enumerate(self.shape)), distances)

    def offsets(self, steps: np.ndarray) -> np.ndarray:
        return steps @ self._strides

    def lengths_mm(self, steps: np.ndarray, norm: str) -> np.ndarray:
        order = {"manhattan": 1, "euclidean": 2, "infinity": np.inf}[norm]
        return np.linalg.norm(steps * self.spacing_mm, order, axis=1)

    def run_steps(self, flat_axis: int | None) -> np.ndarray:
        """The unit steps along which some line meets the region more than once."""
        if flat_axis not in self._joined:
            steps = self.steps((1,), flat_axis)
            self._joined[flat_axis] = steps[_meets_twice(self._inside, steps)]
        return self._joined[flat_axis]


@cache
def _steps(reach: tuple[int, ...], distances: tuple[int, ...]) -> np.ndarray:
    every = np.indices([2 * r + 1 for r in reach]).reshape(3, -1).T - reach
    forward = every[len(every) // 2 + 1 :]
    return np.ascontiguousarray(forward[np.isin(np.abs(forward).max(axis=1), distances)])


@compiled
def _meets_twice(inside: np.ndarray, steps: np.ndarray) -> np.ndarray:
    depth, height, width = inside.shape
    flat, meets = inside.ravel(), np.zeros(len(steps), np.bool_)
    for s in range(len(steps)):
        for voxel in range(len(flat)):
            if not flat[voxel]:
                continue
            z, y, x = voxel // (height * width), voxel // width % height, voxel % width
            while not meets[s]:
                z, y, x = z + steps[s, 0], y + steps[s, 1], x + steps[s, 2]
                if not (0 <= z < depth and 0 <= y < height and 0 <= x < width):
                    break
                meets[s] = inside[z, y, x]
            if meets[s]:
                break
    return meets
