"""Nuclei, found in the haematoxylin map: how much of the tissue they fill, their size, shape and spacing."""

from typing import ClassVar

import cv2
import numpy as np
from scipy.spatial import KDTree

from gleason.core.case import Picture
from gleason.core.compiled import compiled
from gleason.histology.features.default.regions import Regions, measure_regions, outlined, without_small
from gleason.histology.features.group import FeatureGroup, Tile
from gleason.histology.stain import blur, quantiles, separate

MIN_AREA_UM2 = 12
MAX_HOLE_UM2 = 40  # the pale centre of a vesicular nucleus
MAX_ROUND_ELONGATION = 0.45  # the logarithm of length over width
MIN_LARGE_WIDTH_UM = 6.5
NEIGHBOURS = 6

_AMOUNTS = ("area_share_root", "round_density_root", "large_round_density_root")
_SHAPES = ("median_log_area", "median_log_width", "median_elongation")
_SPACING = ("median_log_spacing", "in_rows", "one_sided", "end_to_end")


class Nuclei(FeatureGroup):
    needs_scale: ClassVar[bool] = True

    def names(self) -> list[str]:
        return [*_AMOUNTS, *_SHAPES, *_SPACING]

    def measure(self, tile: Tile) -> np.ndarray:
        nuclei, tissue_um2 = tile.shared(find_nuclei), np.count_nonzero(tile.shared(separate).tissue)
        is_round = nuclei.elongation < MAX_ROUND_ELONGATION
        amounts = [nuclei.area.sum(), is_round.sum(), (is_round & (nuclei.width > MIN_LARGE_WIDTH_UM)).sum()]
        shapes = [quantiles(each, (0.5,)) for each in (np.log(nuclei.area), np.log(nuclei.width), nuclei.elongation)]
        return np.concatenate([np.sqrt(np.divide(amounts, tissue_um2)), *shapes, spacing(nuclei)])

    def draw(self, tile: Tile) -> list[Picture]:
        nuclei = tile.shared(find_nuclei)
        return [Picture(outlined(tile.shared(separate).rgb, nuclei, (255, 230, 0)), f"{len(nuclei.area)} nuclei")]


def spacing(nuclei: Regions) -> np.ndarray:
    """How nuclei stand to their nearest neighbours: the values of `_SPACING`.

    A gland's lining is a row of nuclei that stand abreast; in a sheet they surround one another.
    """
    if len(nuclei.area) <= NEIGHBOURS:
        return np.full(len(_SPACING), np.nan)
    distances, neighbours = KDTree(nuclei.centre).query(nuclei.centre, range(2, NEIGHBOURS + 2))
    places = nuclei.centre @ [1j, 1]
    bearings = (places[neighbours] - places[:, None]) / np.maximum(distances, 1e-6)
    long_axes = nuclei.axis * np.minimum(nuclei.elongation, 0.8)
    return np.array(
        [
            np.log(quantiles(distances[:, 2], (0.5,))[0]),
            np.abs((bearings[:, :4] ** 2).mean(axis=1)).mean(),
            np.abs(bearings.mean(axis=1)).mean(),
            (long_axes.conj()[:, None] * bearings[:, :2] ** 2).real.mean(),
        ]
    )


def nuclear_mask(tile: Tile) -> np.ndarray:
    """Pixels of nuclei, at 1 µm per pixel."""
    haematoxylin = tile.shared(separate).haematoxylin
    crisp = cv2.addWeighted(haematoxylin, 3, blur(haematoxylin, 1), -2, 0)  # shows the thin rim of a pale nucleus
    # The threshold rises beside a dark nucleus, whose halo is not part of it, and in a dark neighbourhood.
    peak = cv2.dilate(np.minimum(haematoxylin, 1), np.ones((7, 7), np.uint8))
    dark = crisp > 0.23 + 0.15 * (peak + blur(haematoxylin, 8))
    filled = ~without_small(~dark, MAX_HOLE_UM2)
    return cv2.morphologyEx(filled.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0


def find_nuclei(tile: Tile) -> Regions:
    """Touching nuclei are parted where the mask narrows or the stain thins."""
    mask = tile.shared(nuclear_mask)
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    relief = blur(np.minimum(depth, 5) + 3 * tile.shared(separate).haematoxylin, 1.2)
    return measure_regions(_basins(relief, mask), MIN_AREA_UM2)


@compiled
def _basins(relief: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A label from 1 for each pixel of `mask`: that of the summit reached by the steepest steps."""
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
