"""A graded slide as its page, its thumbnail and its GeoJSON show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from scipy import ndimage

from gleason.core.grades import SUSPICIOUS
from gleason.core.scoring import ScoringRules
from gleason.model.card import ModelCard
from gleason.report.outlines import outline_of
from gleason.slides.bag import Scan
from gleason.slides.grid import TileGrid
from gleason.slides.pattern_map import BENIGN_CLASS, NOT_GRADED, PatternMap, Slices, connected
from gleason.slides.scores import ScoredSlide

POSSIBLE, OVERRULED = "possible", "overruled"
LEAST_SHOWN_SHARE = 0.1  # of a cell, for what was left out
NOT_TISSUE = ("ink", "unreadable")  # causes of leaving out that the tissue mask does not hold


@dataclass(frozen=True)
class Region:
    """Cells that touch and are alike."""

    kind: str  # one of `SlideView.kinds`
    box: Slices
    cells: np.ndarray  # within `box`
    outline: shapely.Geometry  # of the tissue in them, in cells
    doubt: str = ""  # POSSIBLE or OVERRULED
    looks_like: str = ""  # given with a doubt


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
    card: ModelCard

    @property
    def patterns(self) -> PatternMap:
        return self.scored.patterns

    @property
    def cores(self) -> Sequence[Mapping[str, Any]]:
        return self.scored.cores

    @property
    def kinds(self) -> list[str]:
        return [*self.patterns.classes, SUSPICIOUS, *self.scan.left_out]

    @cached_property
    def kind_of_cells(self) -> np.ndarray:
        """For each cell a position in `kinds`, or NOT_GRADED where it is background."""
        shares, suspicious = np.array(list(self.scan.left_out.values())), len(self.patterns.classes)
        cause = np.where(shares.sum(axis=0) > LEAST_SHOWN_SHARE, suspicious + 1 + shares.argmax(axis=0), NOT_GRADED)
        graded = np.where(self.patterns.suspicious, suspicious, self.patterns.labels)
        return np.where(graded == NOT_GRADED, cause, graded).astype(np.int8)

    @cached_property
    def looks_like(self) -> np.ndarray:
        """Each cell's class by its own probabilities: benign unless cancer is likelier, then the likeliest pattern."""
        chances = self.patterns.probabilities
        likeliest = 1 + chances[..., 1:].argmax(axis=2)
        is_benign = (chances[..., BENIGN_CLASS] > 0.5) & ~self.patterns.possible
        return np.where(is_benign, BENIGN_CLASS, likeliest).astype(np.int8)

    @cached_property
    def doubts(self) -> dict[str, np.ndarray]:
        """The cells that speak against what they count as, beside the suspicious ones."""
        labels, possible = self.patterns.labels, self.patterns.possible
        differs = (labels != NOT_GRADED) & (labels != self.looks_like)
        return {POSSIBLE: possible, OVERRULED: differs & ~possible & ~self.patterns.suspicious}

    @cached_property
    def extent(self) -> tuple[int, int, int, int]:
        """Top, bottom, left and right of all that is not background, in cells."""
        ((rows, columns),) = ndimage.find_objects((self.kind_of_cells != NOT_GRADED).view(np.uint8))
        return rows.start, rows.stop, columns.start, columns.stop

    @cached_property
    def core_outlines(self) -> list[shapely.Geometry]:
        boxes = enumerate(ndimage.find_objects(self.grid.cores), start=1)
        return [self._outline(self.grid.cores[box] == number, box) for number, box in boxes]

    @cached_property
    def regions(self) -> list[Region]:
        """First those that tile all but the background, and then the doubts, each of which lies within one of them."""
        kinds, classes = self.kinds, self.patterns.classes
        found = [
            Region(kind, box, cells, self._outline(cells, box, kind not in NOT_TISSUE))
            for at, kind in enumerate(kinds)
            for box, cells in connected(self.kind_of_cells == at)
        ]
        for doubt, doubted in self.doubts.items():
            pairs = np.unique([self.kind_of_cells[doubted], self.looks_like[doubted]], axis=1)
            found += [
                Region(kinds[kind], box, cells, self._outline(cells, box), doubt, classes[like])
                for kind, like in pairs.T
                for box, cells in connected(doubted & (self.kind_of_cells == kind) & (self.looks_like == like))
                # Specks that look milder line every border between two patterns.
                if doubt == POSSIBLE or like > kind or cells.sum() >= self.grid.tile_cells**2 / 2
            ]
        return found

    def _outline(self, cells: np.ndarray, box: Slices, of_tissue: bool = True) -> shapely.Geometry:
        fineness = len(self.scan.tissue_mask) // len(self.grid.tissue)
        mask = cells.repeat(fineness, axis=0).repeat(fineness, axis=1)
        tissue = mask & self.scan.tissue_mask[tuple(slice(side.start * fineness, side.stop * fineness) for side in box)]
        outline = outline_of(tissue if of_tissue and tissue.any() else mask)
        return shapely.transform(outline, lambda xy: xy / fineness + (box[1].start, box[0].start))
