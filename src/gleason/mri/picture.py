"""A lesion for a report: its outline on its slice, its size and its ADC."""

import numpy as np

from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.volume import Volume
from gleason.mri.normalisation import cut_out, in_adc_units

SIDE_PX = 720
MARGIN_MM = 30.0
SCALE_BAR_MM = 10
OUTLINE_RGB = (255, 196, 0)


def outlined_slice(image: Volume, outline: Outline) -> np.ndarray:
    """The slice with most of the lesion, as radiologists view it, in square pixels. It is cut to the lesion's
    surroundings, which also leaves out any text burnt into the image's corners.
    """
    from PIL import Image

    near, outline = cut_out(image, outline, MARGIN_MM)
    mask = outline.as_mask().array
    index = int(mask.sum(axis=(1, 2)).argmax())
    grey, inside = near.array[index].astype(np.float64), mask[index]
    if np.abs(near.affine[:3, 1]).argmax() == 2:  # coronal and sagittal slices have the head at the top
        grey, inside = grey[::-1], inside[::-1]
    finite = np.isfinite(grey)
    low, high = np.percentile(grey[finite], (1, 99.5)) if finite.any() else (0, 0)
    grey = np.where(finite, (grey - low) / (high - low or 1), 0).clip(0, 1)

    extent_mm = np.array(grey.shape[::-1]) * near.spacing[:2]
    width, height = np.ceil(extent_mm / extent_mm.max() * SIDE_PX).astype(int).tolist()
    shown = Image.fromarray(np.rint(255 * grey).astype(np.uint8)).resize((width, height), Image.Resampling.BICUBIC)
    inside = np.array(Image.fromarray(inside).resize((width, height), Image.Resampling.NEAREST))
    rgb = np.array(shown.convert("RGB"))
    around = np.pad(inside, 1)
    neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    rgb[np.any([each != inside for each in neighbours], axis=0)] = OUTLINE_RGB
    return _with_scale_bar(rgb, round(SCALE_BAR_MM * width / extent_mm[0]))


def _with_scale_bar(rgb: np.ndarray, length_px: int) -> np.ndarray:
    """White on black. A picture that is narrower than the bar is widened."""
    rgb = np.pad(rgb, [(0, 0), (0, max(length_px + 20 - rgb.shape[1], 0)), (0, 0)])
    rgb[-16:-8, 8 : 12 + length_px] = 0
    rgb[-14:-10, 10 : 10 + length_px] = 255
    return rgb


def size_of(drawn: Outline) -> dict[str, str]:
    """Of the lesion as it was drawn."""
    volume_ml, spacing = drawn.volume_ml, drawn.grid.spacing
    if drawn.grid.planar:
        return {"Area": f"{drawn.voxels * spacing[0] * spacing[1]:,.0f} mm²"}
    return {"Volume": f"{volume_ml:,.2f} ml" if volume_ml >= 0.1 else f"{volume_ml:.2g} ml"}


def adc_of(image: Volume, outline: Outline) -> dict[str, str]:
    """Zeros are failed fits, and are left out."""
    near, outline = cut_out(image, outline)
    values = outline.values_in(in_adc_units(near))
    if not len(values := values[values > 0]):
        return {}
    median, low = np.percentile(values, (50, 10))
    return {"Median ADC": f"{median:,.0f} µm²/s", "10th percentile": f"{low:,.0f} µm²/s"}
