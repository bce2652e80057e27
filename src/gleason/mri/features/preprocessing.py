"""What happens before filters and features, in PyRadiomics' order: normalise, resample or crop, resegment."""

import math

import numpy as np

from gleason.core.errors import InputError
from gleason.mri.features.settings import MAX_REGION_VOXELS, Setting
from gleason.mri.geometry.alignment import Outline, align
from gleason.mri.geometry.resampling import interpolate, new_grid, source_box
from gleason.mri.geometry.volume import Volume, grown, shifted

_VOXELS_AT_ONCE = 2**16


def prepare(image: Volume, outline: Outline, setting: Setting, filtered: bool) -> tuple[Volume, Outline, np.ndarray]:
    """The image as filters see it, the outline of the voxels to describe, and the voxels whose shape is measured.

    Only if it is to be `filtered` does the image matter beyond the outline.
    """
    whole, aligned = image, align(outline, image)
    _require_workable(aligned, outline.grid.name)
    require_finite(image, aligned)
    resamples = setting.resampledPixelSpacing is not None and setting.interpolator is not None
    if resamples and (resampled := new_grid(image, outline, aligned, setting)):
        source = _normalised(image.crop(source_box(image, resampled.grid, setting)), whole, setting)
        image, outline = interpolate(_without_gaps(source), whole, resampled.grid, setting), resampled
    else:
        outline = aligned
        if resamples or setting.preCrop or (setting.normalize and not filtered):
            outline = outline.within(grown(outline.box, setting.padDistance, image.array.shape), image)
        image = _normalised(outline.grid, whole, setting)
        image = _without_gaps(image) if filtered else image
    _require_size(outline, setting, aligned.grid.name)
    if setting.resegmentRange is None:
        return image, outline, outline.inside
    kept = _resegmented(image, outline, setting.resegmentRange, setting.resegmentMode)
    _require_size(kept, setting, aligned.grid.name)
    if setting.resegmentShape:
        return image, kept, kept.inside
    if setting.rules.whole_outline:
        return image, kept, outline.inside
    return image, kept, np.ascontiguousarray(outline.inside[shifted(kept.box, outline.box, -1)])


def _require_workable(outline: Outline, name: str) -> None:
    if outline.inside.size > MAX_REGION_VOXELS:
        raise InputError(
            f"{name}: the box around the region has {outline.inside.size:,} voxels, above the limit of "
            f"{MAX_REGION_VOXELS:,}. Is it the right mask, and free of stray voxels?"
        )


def require_finite(image: Volume, outline: Outline) -> None:
    if image.array.dtype.kind == "f" and (bad := np.count_nonzero(~np.isfinite(outline.values_in(image)))):
        raise InputError(
            f"{image.name} is NaN or infinite in {bad:,} of the lesion's {outline.voxels:,} voxels. "
            "Mend them, or leave them out of the mask."
        )


def _require_size(outline: Outline, setting: Setting, name: str) -> None:
    if setting.minimumROISize and (voxels := outline.voxels) <= setting.minimumROISize:
        raise InputError(
            f"{name}: the region has {voxels:,} voxels, not above minimumROISize {setting.minimumROISize}."
        )
    least = setting.minimumROIDimensions
    if least and (extents := sum(n > 1 for n in outline.inside.shape)) < least:
        raise InputError(f"{name}: the region extends in {extents} dimensions, under minimumROIDimensions {least}.")


def _normalised(part: Volume, whole: Volume, setting: Setting) -> Volume:
    """`part` in standard deviations from the mean of the `whole` image, clipped and scaled as the settings say."""
    if not setting.normalize:
        return part
    mean, deviation = _mean_and_deviation(whole.array)
    if not deviation > 0:
        raise InputError(f"{whole.name} is {mean:g} everywhere, so it cannot be normalised. Is it the right image?")
    scores = np.subtract(part.array, mean, dtype=np.float64)
    scores *= 1 / deviation
    if setting.removeOutliers is not None:
        scores.clip(-setting.removeOutliers, setting.removeOutliers, out=scores)
    scores *= setting.normalizeScale
    return part.with_array(scores)


def _mean_and_deviation(array: np.ndarray) -> tuple[float, float]:
    """Of the finite values, in double precision, a cache's worth at a time."""
    flat, count, totals, squares = array.ravel(), 0, [], []
    for start in range(0, len(flat), _VOXELS_AT_ONCE):
        values = flat[start : start + _VOXELS_AT_ONCE].astype(np.float64)
        if not math.isfinite(square := values @ values):
            values = values[np.isfinite(values)]
            square = values @ values
        count += len(values)
        totals.append(values.sum())
        squares.append(square)
    total = math.fsum(totals)
    return total / count, math.sqrt(max(math.fsum(squares) - total * total / count, 0) / max(count - 1, 1))


def _without_gaps(image: Volume) -> Volume:
    """NaN and infinity replaced by the nearest finite value, so that filters and splines do not spread them."""
    if image.array.dtype.kind != "f" or (finite := np.isfinite(image.array)).all():
        return image
    from scipy.ndimage import distance_transform_edt

    nearest = distance_transform_edt(~finite, image.spacing[::-1], return_distances=False, return_indices=True)
    return image.with_array(image.array[tuple(nearest)])


def _resegmented(image: Volume, outline: Outline, limits: tuple[float, ...], mode: str) -> Outline:
    """The voxels from the lower limit up to the upper one, if there is one."""
    array = image.array[outline.box]
    values = array[outline.inside]
    zero, unit = {"absolute": (0, 1), "relative": (0, values.max()), "sigma": (values.mean(), values.std())}[mode]
    low, high, *_ = (*(float(zero) + float(unit) * limit for limit in sorted(limits)), math.inf)
    kept = Outline.around(image, outline.box, outline.inside & (array >= low) & (array <= high))
    if kept is None:
        raise InputError(
            f"{image.name}: resegmentRange keeps {low:g} to {high:g}, but the lesion lies between {values.min():g} and "
            f"{values.max():g}. Widen the range."
        )
    return kept
