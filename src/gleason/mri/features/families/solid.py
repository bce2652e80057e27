"""The geometry of an outline: its marching-cubes mesh, diameters and principal axes."""

from functools import cache, cached_property

import numpy as np

from gleason.core.compiled import compiled
from gleason.mri.features.families.diameters import diameters
from gleason.mri.features.settings import Setting


class Solid:
    """`spacing_mm` and every axis here are in array order, (z, y, x). A `planar` one comes from a 2D image."""

    def __init__(self, inside: np.ndarray, spacing_mm: tuple[float, ...], setting: Setting, planar: bool) -> None:
        self.inside, self.spacing_mm, self.setting, self.planar = inside, np.array(spacing_mm), setting, planar
        self.padded = np.zeros([n + 2 for n in inside.shape], np.uint8)
        self.padded[1:-1, 1:-1, 1:-1] = inside
        self.voxels, self._covariance = _scatter(inside)

    def axis_lengths_mm(self) -> list[float]:
        """Four standard deviations along each principal axis, shortest first."""
        correction = self.voxels / max(self.voxels - self.setting.rules.lost_degrees_of_freedom, 1)
        variances = np.linalg.eigvalsh(self._covariance * self.spacing_mm * self.spacing_mm[:, None] * correction)
        return [4 * max(variance, 0.0) ** 0.5 for variance in variances.tolist()]

    def area_and_volume(self) -> tuple[float, float]:
        """Of the mesh, in mm² and mm³. The volume adds up the tetrahedra from the origin to each triangle."""
        tally, _ = self._surface
        return _area_and_volume(tally, *_cube_triangles(), self.spacing_mm)

    @cached_property
    def _surface(self) -> tuple[np.ndarray, np.ndarray]:
        return _march(self.padded)

    @cached_property
    def diameters_mm(self) -> list[float]:
        """The greatest distance between two mesh vertices at the same place along each axis, and between any two."""
        return diameters(self._surface[1], 2 * np.array(self.padded.shape), self.spacing_mm / 2).tolist()


@cache
def _cube_triangles() -> tuple[np.ndarray, np.ndarray]:
    """Every triangle of every corner pattern, as its pattern and its (z, y, x) vertices within a unit cube.

    Bit 4z + 2y + x of a pattern is the corner (z, y, x). These are Lorensen and Cline's triangles. As in PyRadiomics, a
    pattern that holds the corner (1, 1, 0) takes those of its complement, turned over.
    """
    from skimage.measure import marching_cubes

    patterns, triangles = [], []
    for pattern in range(1, 256):
        if not pattern & 64:
            corners = np.array([pattern >> bit & 1 for bit in range(8)], np.float32).reshape(2, 2, 2)
            vertices, faces, _, _ = marching_cubes(corners.T, 0.5, method="lorensen")
            found = vertices[faces][:, :, ::-1]
            triangles += [found, found[:, ::-1]]
            patterns += [pattern] * len(found) + [255 - pattern] * len(found)
    return np.array(patterns), np.ascontiguousarray(np.concatenate(triangles), np.float64)


@compiled
def _march(padded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each corner pattern, the sums of its cubes' z, y and x and their count; and the vertices, in half voxels."""
    depth, height, width = padded.shape
    flat, plane = padded.ravel(), height * width
    patterns = np.zeros(len(flat) - plane - width - 1, np.uint8)
    for bit in range(8):
        corner, weight = flat[(bit >> 2) * plane + (bit >> 1 & 1) * width + (bit & 1) :], np.uint8(1 << bit)
        for k in range(len(patterns)):
            patterns[k] += corner[k] * weight
    crossed = 0
    for k in range(len(patterns)):
        crossed += (patterns[k] != 0) & (patterns[k] != 255)
    tally, vertices, count = np.zeros((256, 4), np.int64), np.empty((3 * crossed + 1, 3), np.int32), np.uint64(0)
    for z in range(depth - 1):
        for y in range(height - 1):
            row = patterns[z * plane + y * width :]
            for x in range(width - 1):
                pattern = row[x]
                if pattern == 0 or pattern == 255:
                    continue
                tally[pattern, 0] += z
                tally[pattern, 1] += y
                tally[pattern, 2] += x
                tally[pattern, 3] += 1
                for axis in range(3):  # a cube owns the three edges at its first corner
                    vertices[count, 0], vertices[count, 1], vertices[count, 2] = 2 * z, 2 * y, 2 * x
                    vertices[count, axis] += 1
                    count += np.uint64((pattern ^ pattern >> (4 >> axis)) & 1)
    return tally, vertices[:count]


@compiled
def _area_and_volume(
    tally: np.ndarray, patterns: np.ndarray, triangles: np.ndarray, spacing: np.ndarray
) -> tuple[float, float]:
    area = volume = 0.0
    for t in range(len(patterns)):
        cubes, square = tally[patterns[t], 3], 0.0
        if cubes == 0:
            continue
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            normal = ((b[j] - a[j]) * (c[k] - a[k]) - (b[k] - a[k]) * (c[j] - a[j])) * spacing[j] * spacing[k]
            square += normal * normal
            volume += normal * spacing[i] * (cubes * a[i] + tally[patterns[t], i])
        area += cubes * np.sqrt(square)
    return area / 2, volume / 6


@compiled
def _scatter(inside: np.ndarray) -> tuple[int, np.ndarray]:
    """The number of voxels and the covariance of their indices."""
    sums = np.zeros((4, 4))  # of the products of z, y, x and 1
    for z in range(inside.shape[0]):
        for y in range(inside.shape[1]):
            count = total = squares = 0
            for x in range(inside.shape[2]):
                count += inside[z, y, x]
                total += inside[z, y, x] * x
                squares += inside[z, y, x] * x * x
            powers, factors = (count, total, squares), (z, y, 1, 1)
            for i in range(4):
                for j in range(4):
                    sums[i, j] += factors[i] * factors[j] * powers[(i == 2) + (j == 2)]
    n, covariance = sums[3, 3], np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            covariance[i, j] = (sums[i, j] - sums[i, 3] * sums[j, 3] / n) / n
    return int(n), covariance
