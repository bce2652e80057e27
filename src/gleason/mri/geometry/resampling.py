"""Interpolate an image and its outline to another voxel size."""

from dataclasses import replace

import numpy as np

from gleason.core.errors import InputError
from gleason.mri.features.settings import MAX_REGION_VOXELS, Setting
from gleason.mri.geometry.alignment import Outline, corners_on, outline_on, reaches_outside, resample_outline
from gleason.mri.geometry.volume import Box, Volume, grown

_SPLINE_REACH = 26  # a cubic spline's coefficients feel a voxel this far off by 0.268²⁶, or 10⁻¹⁵


def new_grid(image: Volume, drawn: Outline, aligned: Outline, setting: Setting) -> Outline | None:
    """The outline on a grid of the asked spacing that covers it, with a margin. None if the image has that spacing.

    An axis keeps its spacing where 0 is asked, and where the outline is one voxel thick.
    """
    centred = setting.rules.centred_grid
    outline = aligned if centred or reaches_outside(drawn, image) else drawn
    old = outline.grid
    asked = setting.resampledPixelSpacing or ()
    if len(asked) == 2 and not image.planar:
        raise InputError(f"resampledPixelSpacing has 2 values, but {image.name} is 3D. Add a 0 to keep its slices.")
    start, stop = np.array([(side.start, side.stop) for side in outline.box[::-1]]).T
    before, size, spacing = np.array(old.spacing), np.array(old.array.shape[::-1]), np.array((*asked, 0.0)[:3])
    spacing = np.where((spacing == 0) | (stop - start == 1), before, spacing)
    if np.allclose(image.spacing, spacing):
        return None

    ratio = before / spacing
    steps = np.ceil(size * ratio)
    zero = (size - 1 - (steps - 1) / ratio) / 2 if centred else 0.5 * (spacing - before) / before  # as an old index
    lag, margin = (zero, setting.padDistance + np.ceil(ratio)) if centred else (0, setting.padDistance)
    first = np.maximum(np.floor((start - 0.5 - lag) * ratio - margin), 0)
    last = np.minimum(np.ceil((stop - 0.5 - lag) * ratio + margin), steps - 1)
    if not (voxels := np.prod(last - first + 1)) <= MAX_REGION_VOXELS:
        raise InputError(
            f"resampledPixelSpacing {list(asked)} would give {voxels:,.0f} voxels around the lesion in {image.name}, "
            f"above the limit of {MAX_REGION_VOXELS:,}. Is it in millimetres?"
        )
    # ITK's own arithmetic, to the last bit, since that decides the ties between two nearest voxels.
    origin = old.with_array(np.zeros((1, 1, 1), np.uint8)).to_sitk()
    grid = replace(
        old,
        array=np.broadcast_to(False, (last - first + 1).astype(int)[::-1].tolist()),
        origin=origin.TransformContinuousIndexToPhysicalPoint((zero + first / ratio).tolist()),
        spacing=tuple(spacing.tolist()),
    )
    if not centred:
        return resample_outline(outline, grid)
    near = outline.as_mask().crop(grown(outline.box, 1, old.array.shape))
    share = _in_doubles(near, grid, "sitkLinear")
    return outline_on(grid, share.round(6) >= 0.5)


def source_box(image: Volume, grid: Volume, setting: Setting) -> Box:
    """The part of the image that interpolation onto the grid can feel.

    It is all of it where a tie at the image's edge decides the result, because cropping moves each position's last bit.
    """
    shape = np.array(image.array.shape)
    corners = corners_on(image, grid, [(0, n - 1) for n in grid.array.shape])
    on_edge = (np.abs(np.abs(corners - (shape - 1) / 2) - shape / 2) < 1e-6).any()
    if on_edge or setting.interpolator not in ("sitkBSpline", "sitkLinear"):
        return image.whole
    felt = tuple(slice(int(low), int(high) + 1) for low, high in zip(corners.min(0), corners.max(0), strict=True))
    return grown(felt, _SPLINE_REACH, image.array.shape)


def interpolate(part: Volume, whole: Volume, grid: Volume, setting: Setting) -> Volume:
    """`part`, the `source_box` of the `whole` image, on the grid."""
    assert setting.interpolator is not None
    if setting.rules.rounds and np.array_equal(part.array, part.array.round()):
        array = _in_doubles(part, grid, setting.interpolator).round()
    elif part.array.dtype.kind == "f" or part.array.shape == whole.array.shape:
        array = part.sampled_on(grid, setting.interpolator)
    else:
        array = _cut_to_whole_numbers(part, whole, grid, setting.interpolator)
    return replace(grid, array=array, name=part.name, planar=part.planar)


def _in_doubles(image: Volume, grid: Volume, interpolator: str) -> np.ndarray:
    return image.with_array(image.array.astype(np.float64)).sampled_on(grid, interpolator)


def _cut_to_whole_numbers(part: Volume, whole: Volume, grid: Volume, interpolator: str) -> np.ndarray:
    """ITK cuts towards zero. Where that hangs on a value's last bits, only the whole image gives ITK's own."""
    exact, limits = _in_doubles(part, grid, interpolator), np.iinfo(part.array.dtype)
    nearest = exact.round()
    if ((nearest != 0) & (np.abs(exact - nearest) < 1e-10 * np.abs(exact).max())).any():
        return whole.sampled_on(grid, interpolator)
    return exact.clip(limits.min, limits.max).astype(part.array.dtype)
