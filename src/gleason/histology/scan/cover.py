"""What covers a part of a slide: tissue, ink, what could not be read, or glass."""

import cv2
import numpy as np

from gleason.histology.quality import MIN_INK_WIDTH_PX, ink_mask, tissue_mask
from gleason.histology.scale import resize

LUMEN_UM = 60  # narrower gaps belong to the tissue around them
# Scanners leave glass tinted or dim, like pale tissue; but no tissue is this even over the width of a few nuclei.
EVEN_UM, EVEN_LEVELS = 36, 8
NOISE_UM = 4  # finer variation is averaged out first
GLASS_LEAST_LEVEL, GLASS_MAX_CHROMA = 140, 30
# Black pen lets some light through. Crowded nuclei can be as dark, but they are purple.
PEN_MAX_LEVEL, PEN_MAX_CHROMA = 115, 40

TISSUE, INK, UNREADABLE = range(3)


def find_cover(rgb: np.ndarray, unreadable: np.ndarray, size: tuple[int, int], pixel_um: float) -> np.ndarray:
    """(*size, 3): 1 where a pixel of that size is TISSUE, INK or UNREADABLE, and else 0."""
    small = resize(rgb, *size)
    lost = resize(unreadable.view(np.uint8), *size) > 0 if unreadable.any() else np.zeros(size, bool)
    darkest, brightest = _channel_range(small)
    pen = _reshaped(
        (brightest < PEN_MAX_LEVEL) & (brightest - darkest < PEN_MAX_CHROMA), cv2.MORPH_OPEN, LUMEN_UM / pixel_um
    )
    ink = (_reshaped(ink_mask(small), cv2.MORPH_OPEN, MIN_INK_WIDTH_PX / pixel_um) | pen) & ~lost
    tissue = _reshaped(not_glass(small, pixel_um), cv2.MORPH_CLOSE, LUMEN_UM / pixel_um) & ~ink & ~lost
    return cv2.merge([mask.view(np.uint8) for mask in (tissue, ink, lost)]).astype(np.float32)


def not_glass(rgb: np.ndarray, pixel_um: float) -> np.ndarray:
    darkest, brightest = _channel_range(rgb)
    window = np.ones((2 * max(round(EVEN_UM / pixel_um) // 2, 1) + 1,) * 2, np.uint8)
    green = cv2.blur(cv2.extractChannel(rgb, 1), (max(round(NOISE_UM / pixel_um), 1),) * 2)
    even = cv2.morphologyEx(green, cv2.MORPH_GRADIENT, window) <= EVEN_LEVELS
    glass = even & (darkest >= GLASS_LEAST_LEVEL) & (brightest - darkest <= GLASS_MAX_CHROMA)
    return tissue_mask(rgb) & (cv2.dilate(glass.view(np.uint8), window) == 0)


def _channel_range(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    channels = np.array(cv2.split(rgb))
    return channels.min(axis=0), channels.max(axis=0)


def _reshaped(mask: np.ndarray, operation: int, width_px: float) -> np.ndarray:
    """Opened or closed, with the mask's edge continued outwards so that the edge itself changes nothing."""
    reach = max(round((width_px - 1) / 2), 1)
    padded = np.pad(mask, reach, mode="edge").view(np.uint8)
    return cv2.morphologyEx(padded, operation, np.ones((2 * reach + 1,) * 2, np.uint8))[reach:-reach, reach:-reach] > 0
