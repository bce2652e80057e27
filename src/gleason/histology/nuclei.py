"""Nuclei, found in the haematoxylin map: how much of the tissue they fill, their size, shape and spacing."""

from typing import ClassVar

import cv2
import numba
import numpy as np

from gleason.core.case import Picture
from gleason.histology.group import FeatureGroup, Tile
from gleason.histology.regions import Regions, measure_regions, outlined, without_small
from gleason.histology.stain import blur, quantiles, separate

THRESHOLD = 0.37  # of the haematoxylin of the darkest nuclei
MIN_AREA_UM2 = 10
MAX_HOLE_UM2 = 40  # the pale centre of a vesicular nucleus


class Nuclei(FeatureGroup):
    needs_scale: ClassVar[bool] = True

    def names(self) -> list[str]:
        return ["area_share", "per_mm2", "length_um", "width_um"]

    def measure(self, tile: Tile) -> np.ndarray:
        nuclei, tissue = tile.shared(find_nuclei), tile.shared(separate).tissue.sum()
        sizes = [quantiles(axis, (0.5,))[0] for axis in (nuclei.length, nuclei.width)]
        return np.array([nuclei.area.sum() / tissue, 1e6 * len(nuclei.area) / tissue, *sizes])

    def draw(self, tile: Tile) -> list[Picture]:
        nuclei = tile.shared(find_nuclei)
        return [Picture(outlined(tile.shared(separate).rgb, nuclei, (255, 230, 0)), f"{len(nuclei.area)} nuclei")]


def nuclear_mask(tile: Tile) -> np.ndarray:
    """Pixels of nuclei, at 1 µm per pixel."""
    haematoxylin = tile.shared(separate).haematoxylin
    dark = haematoxylin > THRESHOLD + 0.3 * (blur(haematoxylin, 8) - THRESHOLD)
    filled = ~without_small(~dark, MAX_HOLE_UM2)
    return (
        cv2.morphologyEx(filled.view(np.uint8), cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > 0
    )


def find_nuclei(tile: Tile) -> Regions:
    """Touching nuclei are parted where the mask narrows or the stain thins."""
    mask = tile.shared(nuclear_mask)
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    relief = blur(np.minimum(depth, 5) + 3 * tile.shared(separate).haematoxylin, 1.2)
    return measure_regions(_basins(relief, mask), MIN_AREA_UM2)


@numba.njit(cache=True, nogil=True)
def _basins(relief: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A label from 1 for each pixel of `mask`: that of the summit reached by always stepping to the highest neighbour."""
    height, width = mask.shape
    uphill = np.full(height * width, -1, np.int32)
    labels = np.zeros(height * width, np.int32)
    summits = 0
    for y in range(height):
        for x in range(width):
            if mask[y, x]:
                best_y, best_x = y, x
                for v in range(max(y - 1, 0), min(y + 2, height)):
                    for u in range(max(x - 1, 0), min(x + 2, width)):
                        if mask[v, u] and relief[v, u] > relief[best_y, best_x]:
                            best_y, best_x = v, u
                uphill[y * width + x] = best_y * width + best_x
                if best_y == y and best_x == x:
                    summits += 1
                    labels[y * width + x] = summits
    for start in range(height * width):
        if uphill[start] >= 0:
            place = start
            while labels[place] == 0:
                place = uphill[place]
            labels[start] = labels[place]
    return labels.reshape(height, width)
