"""Haematoxylin, eosin and clear space as maps that do not depend on a laboratory's colours.

Each field supplies its own white, its own two stain colours and its own stain strengths (after Macenko et al. 2009).
"""

from dataclasses import dataclass

import cv2
import numpy as np

from gleason.histology.features.group import Tile
from gleason.histology.quality import ink_marks, tissue_mask
from gleason.histology.scale import zoomed

USUAL_WHITE = 238
SMOOTHING_UM = 0.8  # detail finer than this tells of the scanner and of JPEG
SHARPNESS = 0.37  # of every haematoxylin map: its detail below 1 µm over that from 1 to 3 µm
SHARPNESS_PER_BLUR = 0.2  # about what a blur of 1 µm takes from it


@dataclass(frozen=True)
class Stains:
    """Maps at 1 µm per pixel, so that a pixel is a micrometre in all that follows."""

    rgb: np.ndarray
    haematoxylin: np.ndarray  # about 1 in the darkest nuclei
    eosin: np.ndarray  # about 1 in the densest stroma
    density: np.ndarray  # of both stains; 1 in ordinary tissue
    clear: np.ndarray  # from 0 in tissue to 1 in lumina and on glass
    tissue: np.ndarray  # booleans


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    side = 2 * int(np.ceil(3 * sigma)) + 1
    return cv2.GaussianBlur(image, (side, side), sigma, borderType=cv2.BORDER_REFLECT)


def quantiles(values: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """The nearest order statistics; NaN of no values. For a tile, sorting is quicker than `np.quantile`."""
    if not len(values):
        return np.full(len(shares), np.nan)
    return np.sort(values)[[round(share * (len(values) - 1)) for share in shares]]


def separate(tile: Tile) -> Stains:
    rgb = zoomed(tile.rgb, tile.mpp or 1.0)
    stained, clean = tissue_mask(rgb), _without_ink(rgb)
    red, green = (blur(_optical_density(clean[..., channel], stained), SMOOTHING_UM) for channel in (0, 1))
    if not stained.any():
        stained = ~stained
    total = red + green
    density = total / max(quantiles(total[stained], (0.6,))[0], 0.02)
    clear = np.clip((0.4 - density) / 0.25, 0, 1)
    tissue = clear < 0.5
    if not tissue.any():
        tissue = ~tissue

    # Eosin absorbs green and hardly any red; haematoxylin absorbs both. The extreme mixtures stand for the two.
    dense = density > 0.7
    redness = red[dense] / total[dense] if dense.any() else np.array([0.1, 0.45], np.float32)
    of_eosin, of_haematoxylin = quantiles(redness, (0.02, 0.995))
    haematoxylin = _refocused(np.maximum(red - of_eosin * total, 0), tissue)
    eosin = max(of_haematoxylin, of_eosin + 0.05) * total - red
    haematoxylin, eosin = (
        np.maximum(stain, 0) / max(quantiles(stain[tissue], (0.99,))[0], 0.005) for stain in (haematoxylin, eosin)
    )
    return Stains(rgb, haematoxylin, eosin, density, clear, tissue)


def _without_ink(rgb: np.ndarray) -> np.ndarray:
    """With ink in the tissue's median colour, since even a spot of it would pass for the darkest nuclei."""
    if not (ink := ink_marks(rgb)).any():
        return rgb
    ink = cv2.dilate(ink.view(np.uint8), np.ones((7, 7), np.uint8)) > 0
    rest = rgb[tissue_mask(rgb) & ~ink]
    return np.where(ink[..., None], np.median(rest, axis=0).astype(np.uint8), rgb) if len(rest) else rgb


def _refocused(image: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """Softened or sharpened towards `SHARPNESS`, so that nuclei measure the same from every scanner."""
    softer = blur(image, 1)
    fine, coarse = (cv2.mean(cv2.absdiff(softer, each), tissue.view(np.uint8))[0] for each in (image, blur(softer, 3)))
    softening = min(max((fine / (coarse + 1e-6) - SHARPNESS) / SHARPNESS_PER_BLUR, -1), 1)
    return cv2.addWeighted(image, 1 - softening, softer, softening, 0)


def _optical_density(channel: np.ndarray, stained: np.ndarray) -> np.ndarray:
    """-log(I / white), where white is the median of the glass. Pure white is often a scanner's filling, not glass."""
    glass = channel[~stained & (channel < 254)]
    white = quantiles(glass, (0.5,))[0] if len(glass) > 0.01 * channel.size else USUAL_WHITE
    levels = np.arange(256, dtype=np.float32)
    return cv2.LUT(channel, np.maximum(np.log((np.float32(white) + 8) / (levels + 8)), 0))
