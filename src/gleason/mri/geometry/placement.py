"""Masks that can be laid on their image in two ways: by their position in the patient, or voxel for voxel."""

from dataclasses import replace
from itertools import product
from typing import Literal

import numpy as np

from gleason.core.errors import InputError
from gleason.mri.geometry.alignment import Outline, corners_on, outside_by
from gleason.mri.geometry.volume import Volume

Placement = Literal["position", "index"]

_A_VOXEL = 0.99
_HALF_A_VOXEL = 0.49  # below this, both ways give the same voxels
_SAME = 1e-3


def same_grid(mask: Volume, image: Volume) -> bool:
    """Whether the two have the same voxels, though perhaps in another order."""
    return sorted(mask.array.shape) == sorted(image.array.shape) and _voxels_apart(mask, image) < _HALF_A_VOXEL


def placed(outline: Outline, image: Volume, placement: Placement | None, remedy: str) -> Outline:
    """The outline on a grid whose position can be trusted. Without `placement`, one that is in doubt is refused."""
    mask = outline.grid
    if mask.array.shape != image.array.shape or (apart := _voxels_apart(mask, image)) < _HALF_A_VOXEL:
        return outline
    if placement == "index":
        return replace(outline, grid=replace(image, name=mask.name, remarks=("is laid on the image voxel for voxel",)))
    if not (doubt := _doubt(mask, image)):
        return outline
    if placement or apart < _A_VOXEL:
        return replace(outline, grid=mask.remarking(f"{doubt}; it is placed by its position"))
    outside = f" (by position, {where})" if (where := outside_by(outline, image)) else ""
    raise InputError(
        f"{mask.name} {doubt}{outside}. Either its position is right, as after a registration, or its voxels match "
        f"those of {image.name} one for one and a header is wrong. {remedy}"
    )


def _doubt(mask: Volume, image: Volume) -> str:
    """Why a mask of the image's size that lies elsewhere may have been meant for the image's own voxels."""
    if image.qform is not None and np.allclose(mask.affine, image.qform, atol=10 * _SAME):
        return "lies on the image's qform, as ITK's viewers save it, and not on the image's sform"
    if not np.allclose(mask.spacing, image.spacing, rtol=_SAME) or mask.qform is not None or image.qform is not None:
        return ""  # a grid of its own, or one that a registration is known to have moved
    if np.allclose(mask.direction, image.direction, atol=_SAME):
        distance_mm = np.linalg.norm(np.subtract(mask.origin, image.origin))
        return f"has the image's size, spacing and axes, under an origin {distance_mm:.3g} mm away"
    for bare, other in ((mask, image), (image, mask)):
        kept_origin = np.allclose(np.abs(bare.origin), np.abs(other.origin), atol=10 * _SAME)
        if np.array_equal(np.abs(bare.direction), np.eye(3).ravel()) and (kept_origin or not any(bare.origin)):
            return "has the image's size and spacing, but one of the two was saved without its axes' directions"
    return ""


def _voxels_apart(mask: Volume, image: Volume) -> float:
    """The furthest that a corner of the mask lies from the nearest corner of the image."""
    if (mask.origin, mask.spacing, mask.direction) == (image.origin, image.spacing, image.direction):
        return max(abs(a - b) for a, b in zip(mask.array.shape, image.array.shape, strict=True))
    corners = corners_on(image, mask, [(-0.5, size - 0.5) for size in mask.array.shape])
    own = np.array(list(product(*[(-0.5, size - 0.5) for size in image.array.shape])))
    return float(np.abs(corners[:, None] - own).max(axis=2).min(axis=1).max())
