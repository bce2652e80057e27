"""The few measurements that are known to tell of a lesion's grade. All are taken on the image's own voxels."""

import numpy as np

from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.volume import Volume
from gleason.mri.normalisation import PER_DEVIATION, surroundings

RING_MM = 6.0  # wide enough for three voxels of ADC, and mostly still within the gland
FOCUS_MM = 2.0  # the sigma of a Gaussian as wide as the small region in which a radiologist reads the ADC

NAMES = {
    "adc": ("marker_adc_p10", "marker_adc_focus", "marker_adc_ratio"),
    "t2": ("marker_t2_contrast",),
    "dwi": ("marker_dwi_contrast",),
    "other": ("marker_contrast",),
}
VOLUME = "marker_volume_ml"


def markers(near: Volume, outline: Outline, is_adc: bool) -> list[float]:
    """The values of `NAMES`, then the volume. `near` is normalised and upright, with NaN for what is missing."""
    lesion, ring = (each[np.isfinite(each)] for each in (outline.values_in(near), _ring(near, outline)))
    low, middle = np.percentile(lesion, (10, 50)) if len(lesion) else (np.nan, np.nan)
    around = np.median(ring) if len(ring) else np.nan
    if is_adc:
        return [low, _darkest_focus(near, outline), low / around if around > 0 else np.nan, outline.volume_ml]
    return [(middle - around) / PER_DEVIATION, outline.volume_ml]


def _darkest_focus(near: Volume, outline: Outline) -> float:
    """The lowest local mean of the lesion's measured voxels, within a slice."""
    from scipy.ndimage import gaussian_filter

    values = near.array[outline.box]
    if not (measured := outline.inside & np.isfinite(values)).any():
        return np.nan
    sigmas = (0, FOCUS_MM / near.spacing[1], FOCUS_MM / near.spacing[0])
    sums, counts = (gaussian_filter(np.where(measured, each, 0.0), sigmas, mode="constant") for each in (values, 1))
    return float((sums[measured] / counts[measured]).min())


def _ring(near: Volume, outline: Outline) -> np.ndarray:
    """The voxels within `RING_MM` of the lesion, in its own slices: the next ones may hold bladder or muscle."""
    from scipy.ndimage import distance_transform_edt

    box = (outline.box[0], *surroundings(outline, RING_MM + max(near.spacing[:2]))[1:])
    outside = ~outline.within(box, near).as_mask().array
    distance_mm = distance_transform_edt(outside, (2 * RING_MM, *near.spacing[1::-1]))
    return near.array[box][outside & (distance_mm <= RING_MM + 0.01)]  # no tie at the usual spacings
