"""A lone tile that was photographed: under a lamp that is not white, or with black around its field."""

from collections.abc import Collection
from dataclasses import replace

import cv2
import numpy as np

from gleason.core.reasons import Reason
from gleason.histology.features.group import Tile
from gleason.histology.io.lighting import Lighting
from gleason.histology.quality import screen_windows


def well_lit(tile: Tile, checks: Collection[Reason]) -> Tile:
    """The tile under white light and without its black, where those would have it refused.

    Any other is left as it is, since stored models learnt from tiles as they were.
    """
    if not screen_windows(tile, {Reason.INK, Reason.NOT_HE} & set(checks))[0]:
        return tile
    lighting = Lighting.of(tile.rgb)
    unlit = lighting.unlit(tile.rgb)
    if unlit is None and not lighting.lamp:
        return tile
    rgb = lighting.corrected(tile.rgb)
    if unlit is not None:
        if _is_stroke(unlit):
            return tile
        if not unlit.all():
            x, y, width, height = cv2.boundingRect((~unlit).view(np.uint8))
            rgb = _mirrored(rgb[y : y + height, x : x + width], unlit[y : y + height, x : x + width])
    remarks = lighting.remarks or ("its black area is background",)
    return replace(tile, rgb=rgb, remarks=tile.remarks + remarks, _shared={})


def _is_stroke(black: np.ndarray) -> bool:
    """Whether black runs through the field, as pen does, rather than around it or over a quarter of it."""
    mask = black.view(np.uint8)
    side = min(black.shape) // 2 | 1
    beyond = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((side, side), np.uint8)) > 0
    if (lit := cv2.findNonZero(1 - mask)) is not None:
        beyond |= cv2.fillConvexPoly(np.zeros_like(mask), cv2.convexHull(lit), 1) == 0
    return bool(beyond.sum() < 0.5 * black.sum())


def _mirrored(rgb: np.ndarray, unlit: np.ndarray) -> np.ndarray:
    """With the field reflected into what is unlit. White there would measure as a wide lumen, and so as benign."""
    from scipy import ndimage

    rgb, unlit = rgb.copy(), unlit.copy()
    while unlit.any():
        places = np.array(np.nonzero(unlit))
        nearest = ndimage.distance_transform_edt(unlit, return_distances=False, return_indices=True)[:, *places]
        sources = 2 * nearest - places
        known = ((sources >= 0) & (sources < np.array(unlit.shape)[:, None])).all(axis=0)
        known[known] = ~unlit[*sources[:, known]]
        if not known.any():
            sources, known = nearest, ~known
        rgb[*places[:, known]] = rgb[*sources[:, known]]
        unlit[*places[:, known]] = False
    return rgb
