"""Lumina: the clear spaces of glands, their size and shape, and how nuclei stand around them."""

from itertools import pairwise
from typing import ClassVar

import cv2
import numpy as np

from gleason.core.case import Picture
from gleason.histology.features.default.nuclei import nuclear_mask
from gleason.histology.features.default.regions import Regions, measure_regions, outlined
from gleason.histology.features.group import FeatureGroup, Tile
from gleason.histology.stain import blur, separate

MIN_AREA_UM2 = 30
SIZES_UM2 = {"small": MIN_AREA_UM2, "medium": 150, "large": 1200}  # where each begins
RINGS_UM = (0, 4, 9, 16, 28)  # of distance from the nearest clear space
USUAL_SHAPE = {"log_area": 5.0, "elongation": 0.6, "fullness": 0.8}  # what a field with hardly any lumen tends to


class Lumina(FeatureGroup):
    needs_scale: ClassVar[bool] = True

    def names(self) -> list[str]:
        return [
            "area_share_root",
            *(f"{size}_density_root" for size in SIZES_UM2),
            *USUAL_SHAPE,
            *(f"nuclei_{near}_to_{far}um" for near, far in pairwise(RINGS_UM)),
        ]

    def measure(self, tile: Tile) -> np.ndarray:
        spaces, tissue_um2 = tile.shared(find_lumina), np.count_nonzero(tile.shared(separate).tissue)
        enclosed = _enclosed(spaces)
        counts = np.histogram(spaces.area[enclosed], [*SIZES_UM2.values(), np.inf])[0]
        fullness = spaces.area / (np.pi / 4 * spaces.length * spaces.width)  # 1 for an ellipse; less when folded
        weights = np.sqrt(spaces.area) * enclosed
        shapes = np.column_stack([np.log(spaces.area), spaces.elongation, fullness])
        return np.concatenate(
            [
                np.sqrt(np.array([spaces.area @ enclosed, *counts]) / tissue_um2),
                (weights @ shapes + 10 * np.array([*USUAL_SHAPE.values()])) / (weights.sum() + 10),
                _lining(spaces.labels == 0, tile.shared(nuclear_mask)),
            ]
        )

    def draw(self, tile: Tile) -> list[Picture]:
        lumina = tile.shared(find_lumina)
        return [Picture(outlined(tile.shared(separate).rgb, lumina, (0, 150, 60)), "lumina and other clear spaces")]


def find_lumina(tile: Tile) -> Regions:
    pale = blur(tile.shared(separate).density, 1.5) < 0.5
    opened = cv2.morphologyEx(pale.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return measure_regions(cv2.connectedComponents(opened)[1], MIN_AREA_UM2)


def _enclosed(spaces: Regions) -> np.ndarray:
    """Which are not glass around the tissue, or a lumen of which too little shows: those run along the field's edge."""
    labels = spaces.labels
    edge = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    return np.bincount(edge, minlength=len(spaces.area) + 1)[1:] <= 1.2 * np.sqrt(spaces.area)


def _lining(solid: np.ndarray, nuclear: np.ndarray) -> np.ndarray:
    """In each ring around the clear spaces, the excess of nuclei over the whole tissue's. Small rings count less."""
    distance = cv2.distanceTransform(solid.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)
    within = [distance <= far for far in RINGS_UM]
    areas = np.diff([np.count_nonzero(each) for each in within])
    of_nuclei = np.diff([np.count_nonzero(each & nuclear) for each in within])
    usual = np.count_nonzero(nuclear & solid) / max(int(np.count_nonzero(solid)), 1) + 0.01
    return (of_nuclei - usual * areas) / (areas + 300) / np.sqrt(usual)
