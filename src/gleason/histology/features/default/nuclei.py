"""Nuclei, found in the haematoxylin map: how much of the tissue they fill, their size, shape and spacing."""

from typing import ClassVar

import cv2
import numpy as np

from gleason.core.case import Picture
from gleason.core.compiled import compiled
from gleason.histology.features.default.regions import Regions, measure_regions, outlined, without_small
from gleason.histology.features.default.spacing import spacing
from gleason.histology.features.group import DenseGroup, Tile
from gleason.histology.stain import blur, separate, surroundings_of, tissue_um2

MIN_AREA_UM2 = 12
MAX_HOLE_UM2 = 40  # the pale centre of a vesicular nucleus
MAX_ROUND_ELONGATION = 0.45  # the logarithm of length over width
MIN_LARGE_WIDTH_UM = 6.5

_AMOUNTS = ("area_share_root", "round_density_root", "large_round_density_root")
_SHAPES = ("median_log_area", "median_log_width", "median_elongation")
_SPACING = ("median_log_spacing", "in_rows", "one_sided", "end_to_end")


class Nuclei(DenseGroup):
    needs_scale: ClassVar[bool] = True

    def names(self) -> list[str]:
        return [*_AMOUNTS, *_SHAPES, *_SPACING]

    def measure_windows(self, block: Tile) -> np.ndarray:
        nuclei, windows = block.shared(find_nuclei), block.windows
        members = windows.members(nuclei.centre, nuclei.found.shape)
        counts, is_round = (members >= 0).sum(axis=1), nuclei.elongation < MAX_ROUND_ELONGATION
        amounts = [nuclei.area, is_round, is_round & (nuclei.width > MIN_LARGE_WIDTH_UM)]
        shapes = [np.log(nuclei.area), np.log(nuclei.width), nuclei.elongation]
        long_axes = nuclei.axis * np.minimum(nuclei.elongation, 0.8)
        apart, layout = spacing(nuclei.centre @ [1j, 1], long_axes, members, windows.on(nuclei.found.shape))
        return np.column_stack(
            [
                *(np.sqrt(np.append(each, 0)[members].sum(axis=1) / block.shared(tissue_um2)) for each in amounts),
                *(_medians(np.append(each, np.nan)[members], counts) for each in shapes),
                np.log(_medians(apart, counts)),
                layout,
            ]
        )

    def draw(self, tile: Tile) -> list[Picture]:
        nuclei = tile.shared(find_nuclei)
        return [Picture(outlined(tile.shared(separate).rgb, nuclei, (255, 230, 0)), f"{len(nuclei.area)} nuclei")]


def _medians(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The nearest order statistic of each row's first `counts` values, after which it holds NaN."""
    return np.sort(values)[np.arange(len(counts)), np.rint((counts - 1) / 2).astype(int)]


def nuclear_mask(tile: Tile) -> np.ndarray:
    """Pixels of nuclei, at 1 µm per pixel."""
    haematoxylin = tile.shared(separate).haematoxylin
    crisp = cv2.addWeighted(haematoxylin, 3, blur(haematoxylin, 1), -2, 0)  # shows the thin rim of a pale nucleus
    # The threshold rises beside a dark nucleus, whose halo is not part of it, and in a dark neighbourhood.
    threshold = cv2.dilate(haematoxylin, np.ones((7, 7), np.uint8))
    cv2.threshold(threshold, 1, 1, cv2.THRESH_TRUNC, dst=threshold)
    around = surroundings_of(tile, haematoxylin.shape)
    neighbourhood = around.enlarged(blur(around.samples(haematoxylin), 8 / around.step))
    cv2.addWeighted(threshold, 0.15, neighbourhood, 0.15, 0.23, dst=threshold)
    filled = ~without_small(crisp <= threshold, MAX_HOLE_UM2)
    return cv2.morphologyEx(filled.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)).view(bool)


def find_nuclei(tile: Tile) -> Regions:
    """Touching nuclei are parted where the mask narrows or the stain thins."""
    mask = tile.shared(nuclear_mask)
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    cv2.threshold(depth, 5, 5, cv2.THRESH_TRUNC, dst=depth)
    relief = blur(cv2.scaleAdd(tile.shared(separate).haematoxylin, 3, depth, dst=depth), 1.2)
    return measure_regions(_basins(relief, mask), MIN_AREA_UM2)


@compiled
def _basins(relief: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A label from 1 for each pixel of `mask`: that of the summit reached by the steepest steps."""
    height, width = mask.shape
    # First, for all pixels alike, which of the nine is highest: with no branch, this takes many pixels at once.
    rows = np.full((3, width + 2), -np.inf, np.float32)  # above, here and below; nothing is lower than outside
    steps, labels, summits = np.empty((height, width), np.uint8), np.zeros((height, width), np.int32), 0
    for y in range(-1, height):
        above, here, below = rows[(y - 1) % 3], rows[y % 3], rows[(y + 1) % 3]
        if y + 1 < height:
            for x in range(width):
                level = relief[y + 1, x]
                below[x + 1] = level if mask[y + 1, x] else np.float32(-np.inf)
        else:
            below[:] = -np.inf
        if y >= 0:
            for x in range(width):
                best, step = here[x + 1], 4
                best, step = _highest(above, x, 0, best, step)
                best, step = _highest(here, x, 3, best, step)
                steps[y, x] = _highest(below, x, 6, best, step)[1]
            for x in range(width):
                if mask[y, x] & (steps[y, x] == 4):
                    summits += 1
                    labels[y, x] = summits
    offsets = np.array([(step // 3 - 1) * width + step % 3 - 1 for step in range(9)])
    inside, uphill, found = mask.ravel(), steps.ravel(), labels.ravel()
    for start in range(height * width):
        if inside[start]:
            place = start
            while True:
                for _ in range(3):  # a summit leads to itself, and steps in vain cost less than deciding
                    place += offsets[uphill[np.uint64(place)]]
                if found[place]:
                    break
            found[start] = found[place]
    return labels


@compiled
def _highest(row: np.ndarray, x: int, first_step: int, best: float, step: int) -> tuple[float, int]:
    """Of `best` and three pixels of a row, with the step that leads there."""
    for k in range(3):
        is_higher = row[x + k] > best
        best, step = row[x + k] if is_higher else best, first_step + k if is_higher else step
    return best, step
