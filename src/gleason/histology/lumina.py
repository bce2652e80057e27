"""Lumina: the clear spaces of glands, their size and shape, and how nuclei stand around them."""

from typing import ClassVar

import cv2
import numpy as np

from gleason.core.case import Picture
from gleason.histology.group import FeatureGroup, Tile
from gleason.histology.regions import Regions, measure_regions, outlined
from gleason.histology.stain import blur, separate

MIN_AREA_UM2 = 30


class Lumina(FeatureGroup):
    needs_scale: ClassVar[bool] = True

    def names(self) -> list[str]:
        return ["per_mm2"]

    def measure(self, tile: Tile) -> np.ndarray:
        return np.array([1e6 * len(tile.shared(find_lumina).area) / tile.shared(separate).tissue.sum()])

    def draw(self, tile: Tile) -> list[Picture]:
        lumina = tile.shared(find_lumina)
        return [Picture(outlined(tile.shared(separate).rgb, lumina, (0, 150, 60)), "lumina and other clear spaces")]


def find_lumina(tile: Tile) -> Regions:
    pale = blur(tile.shared(separate).density, 1.5) < 0.5
    opened = cv2.morphologyEx(pale.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return measure_regions(cv2.connectedComponents(opened)[1], MIN_AREA_UM2)
