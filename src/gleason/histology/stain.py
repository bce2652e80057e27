"""Haematoxylin, eosin and clear space as maps that do not depend on a laboratory's colours.

Each field supplies its own white, its own two stain colours and its own stain strengths (after Macenko et al. 2009).
In a block of a slide they come from a tile's worth of tissue around each pixel.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from gleason.histology.features.group import Tile
from gleason.histology.quality import ink_marks, tissue_mask
from gleason.histology.scale import zoomed
from gleason.histology.surroundings import LEAST_SHARE, LocalSurroundings, Surroundings

USUAL_WHITE = 238
MAX_OPTICAL_DENSITY = 7.0  # of black, in red and green together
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


def surroundings_of(tile: Tile, shape: tuple[int, ...]) -> Surroundings:
    """For its maps of this shape."""
    return Surroundings() if tile.boxes is None else LocalSurroundings(shape, tile.windows.sides(shape).max())


def separate(tile: Tile) -> Stains:
    rgb = zoomed(tile.rgb, tile.mpp or 1.0)
    around = surroundings_of(tile, rgb.shape)
    stained = around.samples(tissue_mask(rgb))
    channels = cv2.split(_without_ink(rgb, around))[:2]
    red, total = (blur(_optical_density(channel, stained, around), SMOOTHING_UM) for channel in channels)
    total += red
    some_red, some_total = around.samples(red), around.samples(total)
    density = total / around.spread(_strength(some_total, stained if stained.any() else ~stained, 0.6, 0.02, around))
    clear = 0.4 - density
    clear *= 4
    np.clip(clear, 0, 1, out=clear)
    tissue = clear < 0.5
    if not tissue.any():
        tissue = ~tissue

    # Eosin absorbs green and hardly any red; haematoxylin absorbs both. The extreme mixtures stand for the two.
    redness = some_red / np.maximum(some_total, 1e-6)
    of_eosin, of_haematoxylin = around.quantiles(redness, around.samples(density) > 0.7, (0.02, 0.995), top=1)
    of_eosin, of_haematoxylin = np.nan_to_num(of_eosin, nan=0.1), np.nan_to_num(of_haematoxylin, nan=0.45)
    some_tissue = around.samples(tissue)
    haematoxylin = _refocused(_positive(red - around.spread(of_eosin) * total), some_tissue, around)
    eosin = around.spread(np.maximum(of_haematoxylin, of_eosin + 0.05)) * total - red
    for stain in (haematoxylin, eosin):
        stain /= around.spread(_strength(around.samples(_positive(stain)), some_tissue, 0.99, 0.005, around))
    return Stains(rgb, haematoxylin, eosin, density, clear, tissue)


def tissue_um2(tile: Tile) -> np.ndarray:
    """In each window; at least 1, so that it can divide."""
    return np.maximum(tile.windows.sums(tile.shared(separate).tissue), 1)


def _strength(stain: np.ndarray, where: np.ndarray, share: float, least: float, around: Surroundings) -> np.ndarray:
    return np.fmax(around.quantiles(stain, where, (share,), MAX_OPTICAL_DENSITY)[0], least)


def _positive(image: np.ndarray) -> np.ndarray:
    """In place."""
    return cv2.threshold(image, 0, 0, cv2.THRESH_TOZERO, dst=image)[1]


def _without_ink(rgb: np.ndarray, around: Surroundings) -> np.ndarray:
    """With ink in the tissue's median colour, since even a spot of it would pass for the darkest nuclei."""
    if not (ink := ink_marks(rgb)).any():
        return rgb
    ink = cv2.dilate(ink.view(np.uint8), np.ones((7, 7), np.uint8)) > 0
    clean, rest = rgb.copy(), around.samples(tissue_mask(rgb) & ~ink)
    for channel in range(3):
        (median,) = around.quantiles(around.samples(rgb[..., channel]), rest, (0.5,), top=256)
        if not np.isnan(median).any():
            np.copyto(clean[..., channel], around.spread(median), "unsafe", where=ink)
    return clean


def _refocused(image: np.ndarray, tissue: np.ndarray, around: Surroundings) -> np.ndarray:
    """Softened or sharpened towards `SHARPNESS`, so that nuclei measure the same from every scanner. In place."""
    softer = blur(image, 1)
    middle = around.samples(softer)
    beside = around.samples(image), blur(middle, 3 / around.step)
    fine, coarse = (around.mean(cv2.absdiff(middle, each), tissue) for each in beside)
    softening = np.clip((np.nan_to_num(fine / (coarse + 1e-6)) - SHARPNESS) / SHARPNESS_PER_BLUR, -1, 1)
    softer -= image
    softer *= around.spread(softening)
    image += softer
    return image


def _optical_density(channel: np.ndarray, stained: np.ndarray, around: Surroundings) -> np.ndarray:
    """-log(I / white), where white is the median of the glass. Pure white is often a scanner's filling, not glass."""
    levels = around.samples(channel)
    glass = ~stained & (levels < 254)
    (white,) = around.quantiles(levels, glass, (0.5,), top=256)
    white = np.where(around.share(glass) > LEAST_SHARE, np.nan_to_num(white, nan=USUAL_WHITE), USUAL_WHITE)
    density = cv2.LUT(channel, np.log((USUAL_WHITE + 8) / (np.arange(256, dtype=np.float32) + 8)))
    density += around.spread(np.log((white + 8) / (USUAL_WHITE + 8)))
    return _positive(density)
