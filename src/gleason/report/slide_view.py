"""A graded slide as its page and its GeoJSON show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gleason.core.scoring import ScoringRules
from gleason.slides.bag import Scan
from gleason.slides.grid import TileGrid
from gleason.slides.pattern_map import NOT_GRADED, PatternMap
from gleason.slides.scores import ScoredSlide

# Okabe and Ito's colours. The patterns darken as they rise, so their order survives any colour blindness.
COLOURS = {
    "benign": "#56b4e9",
    "G1": "#009e73",
    "G2": "#0072b2",
    "G3": "#f0e442",
    "G4": "#d55e00",
    "G5": "#000000",
    "cancer": "#d55e00",
}
LEFT_OUT_COLOUR = "#999999"
LEAST_SHOWN_SHARE = 0.1


@dataclass(frozen=True)
class TellingTile:
    jpeg: bytes
    label: str
    probability: float
    row: int
    column: int


@dataclass(frozen=True)
class SlideView:
    name: str
    grid: TileGrid
    scan: Scan
    scored: ScoredSlide
    summary: Mapping[str, Any]  # the slide's row of predictions
    rules: ScoringRules
    provenance: Mapping[str, str]
    recipes: str
    geojson: str  # the name of the map's file

    @property
    def patterns(self) -> PatternMap:
        return self.scored.patterns

    @property
    def cores(self) -> Sequence[Mapping[str, Any]]:
        return self.scored.cores

    @property
    def kinds(self) -> list[str]:
        return [*self.patterns.classes, *self.scan.left_out]

    def kind_of_cells(self) -> np.ndarray:
        """For each cell a position in `kinds`, or NOT_GRADED where it is background."""
        shares = np.array(list(self.scan.left_out.values()))
        cause = np.where(shares.sum(axis=0) > LEAST_SHOWN_SHARE, shares.argmax(axis=0), NOT_GRADED)
        cause[cause != NOT_GRADED] += len(self.patterns.classes)
        return np.where(self.patterns.labels == NOT_GRADED, cause, self.patterns.labels)
