"""Make a lesion's features independent of intensity units, the field of view and the order in which axes are stored."""

import math
from dataclasses import replace

import numpy as np

from gleason.core.errors import InputError
from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.volume import Box, Volume, grown

SURROUNDINGS_MM = 20.0
# Normalised images share ADC's range in µm²/s, so that one bin width suits both.
TYPICAL = 1000.0
PER_DEVIATION = 250.0
_DECILES_IN_DEVIATIONS = 2.5631031  # from the 10th to the 90th percentile of a normal distribution
_THICKER = 1.25


def surroundings(outline: Outline, margin_mm: float) -> Box:
    grid = outline.grid
    margins = [round(margin_mm / step + 0.01) for step in grid.spacing[::-1]]  # no tie at the usual spacings
    return grown(outline.box, margins, grid.array.shape)


def without_failed_fits(near: Volume) -> Volume:
    """An ADC map with NaN where it is not positive: that is how scanners store a failed fit, and padding."""
    return near.with_array(np.where(near.array > 0, near.array, np.nan))


def without_padding(near: Volume) -> Volume:
    """An upright image with NaN for each patch of zeros that reaches its sides. Lone zeros are dark tissue."""
    from scipy.ndimage import binary_opening, binary_propagation

    if not (zero := near.array == 0).any():
        return near
    within_slices = np.ones((1, 3, 3), bool)
    seeds = binary_opening(zero, within_slices)
    sides = np.ones_like(zero)
    sides[:, 1:-1, 1:-1] = False
    padding = binary_propagation(seeds & sides, within_slices, seeds)
    return near.with_array(np.where(padding, np.nan, near.array))


def standardised(near: Volume) -> Volume:
    """Intensities as robust z-scores, on the common scale."""
    values = near.array[np.isfinite(near.array)].astype(np.float64)
    low, centre, high = np.percentile(values, (10, 50, 90)) if len(values) else (0, 0, 0)
    deviation = (high - low) / _DECILES_IN_DEVIATIONS or (values.std() if len(values) else 0)
    if not deviation > 0:
        raise InputError(f"{near.name} is blank in and around the lesion. Is it the right image?")
    return near.with_array(TYPICAL + (near.array.astype(np.float64) - centre) * (PER_DEVIATION / deviation))


def relative_to(near: Volume, reference: np.ndarray) -> Volume:
    """Intensities in thousandths of the mean of a reference region's."""
    values = reference[np.isfinite(reference)]
    if not (len(values) and (mean := values.mean(dtype=np.float64)) > 0):
        raise InputError(f"{near.name} has no positive mean in the reference region. Outline tissue, such as muscle.")
    return near.with_array(near.array.astype(np.float64) * (TYPICAL / mean))


def in_adc_units(near: Volume) -> Volume:
    """An ADC map in µm²/s (10⁻⁶ mm²/s). Its usual units lie a thousandfold apart, so tissue shows which it is in."""
    values = near.array[np.isfinite(near.array) & (near.array > 0)]
    if not len(values):
        raise InputError(f"{near.name} has no positive value in or around the lesion. Is it an ADC map?")
    factor = 1000.0 ** round(math.log(TYPICAL / float(np.median(values)), 1000))
    # Rounding undoes single precision, which would move whole numbers across the edges of bins.
    return near.with_array((near.array.astype(np.float64) * factor).round(2))


def slice_axis(image: Volume) -> int:
    """The array axis across the slices: the thick one, or else the one nearest to head-foot."""
    if image.planar:
        return 0
    steps = np.array(image.spacing[::-1])
    if steps.max() > _THICKER * np.median(steps):
        return int(steps.argmax())
    return int(np.abs(image.direction[6:][::-1]).argmax())


def upright(image: Volume, outline: Outline) -> tuple[Volume, Outline]:
    """The same voxels with slices along the first axis, and every axis running to the head, the back or the left."""
    steps = image.affine[:3, :3]
    nearest = np.abs(steps).argmax(axis=0)
    across = slice_axis(image)
    order = [across, *sorted({0, 1, 2} - {across}, key=lambda axis: -nearest[axis])]
    backwards = steps[nearest, range(3)] < 0

    def turned(array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.flip(array, tuple(np.flatnonzero(backwards))).transpose(order))

    corner = image.affine[:3] @ [*(backwards * (np.array(image.array.shape) - 1)), 1]
    axes = np.reshape(image.direction, (3, 3))[:, ::-1] * np.where(backwards, -1, 1)
    result = replace(
        image,
        array=turned(image.array),
        origin=tuple(corner.tolist()),
        spacing=tuple(image.spacing[::-1][axis] for axis in order[::-1]),
        direction=tuple(axes[:, order[::-1]].ravel().tolist()),
    )
    box = [
        slice(size - side.stop, size - side.start) if back else side
        for side, size, back in zip(outline.box, image.array.shape, backwards, strict=True)
    ]
    return result, Outline(result, tuple(box[axis] for axis in order), turned(outline.inside))


def cut_out(image: Volume, outline: Outline, margin_mm: float = SURROUNDINGS_MM) -> tuple[Volume, Outline]:
    """The surroundings of an outline that lies on the image's grid, upright, and the outline in them."""
    near = outline.within(surroundings(outline, margin_mm), image)
    return upright(near.grid, near)
