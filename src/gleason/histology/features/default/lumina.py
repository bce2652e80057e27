"""Lumina: the clear spaces of glands, their size and shape, and how nuclei stand around them."""

from itertools import pairwise
from typing import ClassVar

import cv2
import numpy as np

from gleason.core.case import Picture
from gleason.histology.features.default.nuclei import nuclear_mask
from gleason.histology.features.default.regions import (
    Regions,
    ellipses,
    measure_regions,
    outlined,
    pieces_in_boxes,
    without_small,
)
from gleason.histology.features.group import DenseGroup, Tile
from gleason.histology.stain import blur, separate, tissue_um2
from gleason.histology.windows import Windows

MIN_AREA_UM2 = 30
SIZES_UM2 = {"small": MIN_AREA_UM2, "medium": 150, "large": 1200}  # where each begins
RINGS_UM = (0, 4, 9, 16, 28)  # of distance from the nearest clear space
USUAL_SHAPE = {"log_area": 5.0, "elongation": 0.6, "fullness": 0.8}  # what a field with hardly any lumen tends to


class Lumina(DenseGroup):
    needs_scale: ClassVar[bool] = True

    def names(self) -> list[str]:
        return [
            "area_share_root",
            *(f"{size}_density_root" for size in SIZES_UM2),
            *USUAL_SHAPE,
            *(f"nuclei_{near}_to_{far}um" for near, far in pairwise(RINGS_UM)),
        ]

    def measure_windows(self, block: Tile) -> np.ndarray:
        spaces, windows = block.shared(clear_spaces), block.windows
        window, moments, on_edge = pieces_in_boxes(spaces, windows.on(spaces.shape))
        # Glass around the tissue, or a lumen of which too little shows, runs along the window's edge.
        enclosed = (moments[:, 0] >= MIN_AREA_UM2) & (on_edge <= 1.2 * np.sqrt(moments[:, 0]))
        area, _, length, width, _ = ellipses(moments[enclosed])

        def totals(*values: np.ndarray) -> np.ndarray:
            return np.column_stack([np.bincount(window[enclosed], each, len(windows)) for each in values])

        sizes = [(area >= least) & (area < most) for least, most in pairwise([*SIZES_UM2.values(), np.inf])]
        fullness = area / (np.pi / 4 * length * width)  # 1 for an ellipse; less when folded
        weights = np.sqrt(area)
        shapes = totals(weights * np.log(area), weights * np.log(length / width), weights * fullness)
        return np.column_stack(
            [
                np.sqrt(totals(area, *sizes) / block.shared(tissue_um2)[:, None]),
                (shapes + 10 * np.array([*USUAL_SHAPE.values()])) / (totals(weights) + 10),
                _lining(~spaces, block.shared(nuclear_mask), windows),
            ]
        )

    def draw(self, tile: Tile) -> list[Picture]:
        lumina = tile.shared(find_lumina)
        return [Picture(outlined(tile.shared(separate).rgb, lumina, (0, 150, 60)), "lumina and other clear spaces")]


def clear_spaces(tile: Tile) -> np.ndarray:
    """Pixels of lumina, clefts and glass, at 1 µm per pixel."""
    pale = blur(tile.shared(separate).density, 1.5) < 0.5
    opened = cv2.morphologyEx(pale.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return without_small(opened.view(bool), MIN_AREA_UM2, diagonal=True)


def find_lumina(tile: Tile) -> Regions:
    return measure_regions(cv2.connectedComponents(tile.shared(clear_spaces).view(np.uint8))[1], MIN_AREA_UM2)


def _lining(solid: np.ndarray, nuclear: np.ndarray, windows: Windows) -> np.ndarray:
    """In each ring around the clear spaces, the excess of nuclei over the whole tissue's. Small rings count less."""
    distance = cv2.distanceTransform(solid.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)
    beyond = [solid, *(distance > far for far in RINGS_UM[1:])]
    areas = np.column_stack([windows.sums(each) for each in beyond])
    of_nuclei = np.column_stack([windows.sums(each & nuclear) for each in beyond])
    usual = of_nuclei[:, :1] / np.maximum(areas[:, :1], 1) + 0.01
    areas, of_nuclei = -np.diff(areas), -np.diff(of_nuclei)
    return (of_nuclei - usual * areas) / (areas + 300) / np.sqrt(usual)
