"""The paper's morphological feature: the share of the image that is blue after mean-shift segmentation."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from gleason.core.case import Picture
from gleason.histology.features.group import FeatureGroup, Tile
from gleason.histology.features.paper.colour import hues
from gleason.histology.features.paper.mean_shift import segment


class NucleiArea(FeatureGroup):
    spatial_radius_px: int = Field(2, ge=1, le=16)
    colour_radius: float = Field(6.5, ge=0.1, le=100)
    smallest_region_px: int = Field(20, ge=1, le=1_000_000)
    lowest_hue: float = Field(0.70, ge=0, le=1)
    highest_hue: float = Field(0.88, ge=0, le=1)

    @model_validator(mode="after")
    def _hues_in_order(self) -> Self:
        if self.lowest_hue >= self.highest_hue:
            raise ValueError(f"`lowest_hue` ({self.lowest_hue}) must be below `highest_hue` ({self.highest_hue}).")
        return self

    def names(self) -> Sequence[str]:
        return ["share"]

    def measure(self, tile: Tile) -> np.ndarray:
        mask = self.mask(tile.rgb)
        return np.array([np.count_nonzero(mask) / mask.size])

    def mask(self, rgb: np.ndarray) -> np.ndarray:
        """The pixels that the hue rule takes for nuclei."""
        labels, colours = self._segment(rgb)
        return self._is_blue(colours).take(labels)

    def draw(self, tile: Tile) -> list[Picture]:
        labels, colours = self._segment(tile.rgb)
        white_or_black = np.uint8(255) * self._is_blue(colours)[:, None].repeat(3, axis=1)
        return [
            Picture(colours[labels], "Mean-shift regions"),
            Picture(white_or_black[labels], "Nuclei by the hue rule"),
        ]

    def _segment(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return segment(rgb, self.spatial_radius_px, self.colour_radius, self.smallest_region_px)

    def _is_blue(self, colours: np.ndarray) -> np.ndarray:
        hue = hues(colours)
        return (hue >= self.lowest_hue) & (hue <= self.highest_hue)
