"""Carry an outline from the grid of its mask to the grid of an image, in physical space."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from gleason.core.errors import InputError
from gleason.mri.geometry.labels import labelled
from gleason.mri.geometry.volume import Box, Volume, nonzero_box, shifted

MIN_SHARE_INSIDE = 0.5
_SAME_VOXEL = 0.05  # grids that differ by less than this share of a voxel are one grid


@dataclass(frozen=True, eq=False)
class Outline:
    """A region of `grid`, whose own voxels play no part: `inside` is true for the region's voxels within `box`."""

    grid: Volume
    box: Box
    inside: np.ndarray

    @classmethod
    def around(cls, grid: Volume, box: Box, inside: np.ndarray) -> Self | None:
        """The same region in the smallest box; None if it is empty."""
        tight = nonzero_box(inside)
        return None if tight is None else cls(grid, shifted(tight, box), np.ascontiguousarray(inside[tight]))

    @classmethod
    def of_all(cls, mask: Volume) -> Self | None:
        """The true voxels of a mask; None if it has none."""
        return cls.around(mask, mask.whole, mask.array)

    @property
    def voxels(self) -> int:
        return int(np.count_nonzero(self.inside))

    @property
    def volume_ml(self) -> float:
        return self.voxels * math.prod(self.grid.spacing) / 1000

    @property
    def indices(self) -> np.ndarray:
        """A row (z, y, x) for each voxel, in the grid's array."""
        return np.argwhere(self.inside) + [side.start for side in self.box]

    def values_in(self, image: Volume) -> np.ndarray:
        """The region's voxels of an image on its grid."""
        return image.array[self.box][self.inside]

    def within(self, box: Box, image: Volume) -> Self:
        """The region on the `box` of an image on its grid."""
        return type(self)(image.crop(box), shifted(self.box, box, -1), self.inside)

    def as_mask(self) -> Volume:
        whole = np.zeros(self.grid.array.shape, bool)
        whole[self.box] = self.inside
        return self.grid.with_array(whole)


def outline_of(mask: Volume, image: Volume, label: float | None = None) -> Outline:
    """The region with this label. Without one it is the mask's only region, whatever its value, or else label 1."""
    box, values, labels = labelled(mask, image, named=label is not None)
    if not len(labels):
        raise InputError(f"{mask.name} is empty: every voxel is 0. Was the outline saved?")
    if len(labels) == 1 and label in (None, labels[0]) and values.dtype.kind != "f" and values.min() >= 0:
        return Outline(mask, box, values != 0)
    if label is None:
        label = labels[0] if len(labels) == 1 else 1
    if (outline := Outline.around(mask, box, np.isclose(values, label, rtol=1e-6, atol=0))) is None:
        listed = ", ".join(f"{value:g}" for value in labels[:20]) + (", ..." if len(labels) > 20 else "")
        raise InputError(f"{mask.name} has no label {label:g}. Its labels are {listed}: name one of them.")
    return outline


def align(outline: Outline, image: Volume) -> Outline:
    """The outline on the image's grid, by nearest neighbour. Refused if most of it lies outside the image."""
    grid = outline.grid
    if (grid.origin, grid.spacing, grid.direction, grid.array.shape) == (
        (image.origin, image.spacing, image.direction, image.array.shape)
    ):
        return replace(outline, grid=image)
    refuse_unplaced(grid, image)
    edges = _edges(outline.box)
    corners = corners_on(image, grid, edges)
    if _beyond(corners, image).max() > _SAME_VOXEL:
        if where := outside_by(outline, image):
            raise InputError(f"{grid.name}: {where} ({image.name}). Was it drawn on another series?")
        return resample_outline(outline, image)
    moved_by = corners - list(product(*edges))
    whole_voxels = np.round(moved_by[0])
    if np.abs(moved_by - whole_voxels).max() > _SAME_VOXEL:
        return resample_outline(outline, image)
    return Outline(image, shifted(outline.box, tuple(slice(int(by), None) for by in whole_voxels)), outline.inside)


def corners_on(image: Volume, grid: Volume, ends: Sequence[tuple[float, float]]) -> np.ndarray:
    """The eight corners of a block of the grid, given by its ends along each axis, as indices into the image."""
    return indices_on(image, grid, np.array(list(product(*ends))))


def reaches_outside(outline: Outline, image: Volume) -> bool:
    return bool(_beyond(corners_on(image, outline.grid, _edges(outline.box)), image).max() > _SAME_VOXEL)


def resample_outline(outline: Outline, grid: Volume) -> Outline:
    """Nearest neighbour from whole grid to whole grid: cropping first would move ITK's ties between two voxels."""
    return outline_on(grid, outline.as_mask().sampled_on(grid, "sitkNearestNeighbor").view(bool))


def outline_on(grid: Volume, inside: np.ndarray) -> Outline:
    """What resampling onto the grid left of a region."""
    if (outline := Outline.around(grid, grid.whole, inside)) is None:
        spacing = " × ".join(f"{step:.3g}" for step in grid.spacing)
        raise InputError(
            f"{grid.name}: the region falls between the voxels of a {spacing} mm grid. "
            "Use a finer grid, or a larger outline."
        )
    return outline


def _edges(box: Box) -> list[tuple[float, float]]:
    return [(side.start - 0.5, side.stop - 0.5) for side in box]


def indices_on(image: Volume, grid: Volume, indices: np.ndarray) -> np.ndarray:
    to_image = np.linalg.solve(image.affine, grid.affine)
    return indices @ to_image[:3, :3].T + to_image[:3, 3]


def _beyond(indices: np.ndarray, image: Volume) -> np.ndarray:
    """How many voxels past the image's edge each point lies, along each axis."""
    return np.maximum(np.maximum(-0.5 - indices, indices - image.array.shape + 0.5), 0)


def refuse_unplaced(mask: Volume, image: Volume) -> None:
    """An array saved without its header lies at the origin in 1 mm voxels, which may well be inside the other."""
    for bare, other in ((mask, image), (image, mask)):
        is_bare = set(bare.spacing) == {1} and not any(bare.origin) and bare.array.shape == other.array.shape
        if is_bare and not np.allclose(mask.spacing, image.spacing, rtol=0.01):
            raise InputError(
                f"{bare.name} has the size of {other.name}, but lies at the origin in voxels of 1 mm, so it was "
                "saved without its geometry. Give it the other's, as SimpleITK's CopyInformation does."
            )


def outside_by(outline: Outline, image: Volume) -> str:
    """How far the outline lies outside the image, in words; "" if most of it lies within."""
    indices = indices_on(image, outline.grid, outline.indices)
    distance_mm = np.linalg.norm(_beyond(indices, image) * image.spacing[::-1], axis=1)
    if (share := np.mean(distance_mm == 0)) >= MIN_SHARE_INSIDE:
        return ""
    if share:
        return f"{1 - share:.0%} of the mask lies outside the image, by up to {distance_mm.max():.3g} mm"
    return f"the mask lies {distance_mm.min():.0f} mm outside the image"
