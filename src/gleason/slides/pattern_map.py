"""From the probabilities of a slide's tiles to a map of patterns, and a tally of each core."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy

from gleason.core.grades import SUSPICIOUS
from gleason.core.scoring import ScoringRules
from gleason.slides.detection import LEAST_TILES, WINDOW_SIGMAS, Detector, window_means
from gleason.slides.grid import TileGrid
from gleason.slides.lengths import lengths_in_cells
from gleason.slides.mixture import Confusion, Posterior, tumour_weights
from gleason.slides.tally import Tally

NOT_GRADED = -1
BENIGN_CLASS = 0
CERTAIN = 0.9  # a higher pattern that is this likely in one core is no less so in the slide and the patient
UNMISTAKABLE = 0.97  # the probability of a higher pattern that one small window shows beyond doubt
LEAST_SEEN_TILES = 0.5
_TOUCHING = np.ones((3, 3), bool)
Slices = tuple[slice, slice]


class Place(NamedTuple):
    """The most telling cell of one region."""

    kind: str  # `suspicious`, `possible G5`, or a counted pattern
    core: int
    row: int
    column: int
    area_mm2: float
    probability: float  # of cancer where it is suspicious, and else of the pattern


@dataclass(frozen=True)
class PatternMap:
    classes: tuple[str, ...]  # benign first
    probabilities: np.ndarray  # (rows, columns, classes)
    labels: np.ndarray  # (rows, columns): the class that each cell counts as, or NOT_GRADED
    suspicious: np.ndarray  # cells that count as benign, though cancer is not ruled out in them
    possible: np.ndarray  # cells that look like a higher pattern than their core's score counts
    cores: tuple[Tally, ...]

    @property
    def tally(self) -> Tally:
        return sum(self.cores[1:], self.cores[0])

    def places(self, grid: TileGrid) -> list[Place]:
        """What needs a look comes first, and the counted patterns after it, gravest first."""
        patterns = list(enumerate(self.classes))[:BENIGN_CLASS:-1]
        likeliest = self.probabilities.argmax(axis=2)
        kinds = [
            (f"possible {name}", self.possible & (likeliest == at), self.probabilities[..., at])
            for at, name in patterns
        ]
        kinds.append((SUSPICIOUS, self.suspicious, 1 - self.probabilities[..., BENIGN_CLASS]))
        kinds += [(name, self.labels == at, self.probabilities[..., at]) for at, name in patterns]
        return [p for kind in kinds for p in sorted(_places(grid, *kind), key=lambda place: -place.probability)]


def _places(grid: TileGrid, kind: str, cells: np.ndarray, chances: np.ndarray) -> Iterator[Place]:
    for box, region in connected(cells, _TOUCHING):
        peak = np.unravel_index(np.where(region, chances[box] + grid.tissue[box] / 10, -1).argmax(), region.shape)
        row, column = (int(side.start + at) for side, at in zip(box, peak, strict=True))
        area_mm2 = float(grid.tissue[box][region].sum()) * grid.cell_mm2
        yield Place(kind, int(grid.cores[row, column]), row, column, area_mm2, float(chances[row, column]))


def connected(cells: np.ndarray, touching: np.ndarray | None = None) -> Iterator[tuple[Slices, np.ndarray]]:
    """Each region's box, and its cells within that. By default, cells touch only at their sides."""
    if cells.any():
        numbers, _ = scipy.ndimage.label(cells, touching)
        yield from ((box, numbers[box] == at) for at, box in enumerate(scipy.ndimage.find_objects(numbers), start=1))


def map_patterns(
    grid: TileGrid,
    of_tiles: np.ndarray,
    classes: tuple[str, ...],
    detector: Detector,
    confusion: Confusion | None,
    rules: ScoringRules,
    widening: float = 1.0,
    may_hide_cancer: bool = False,
) -> PatternMap:
    """`of_tiles` are the probabilities of `classes`. For the last two arguments, see `Tally`."""
    probabilities = _of_cells(grid, of_tiles)
    labels = np.full(grid.tissue.shape, NOT_GRADED, np.int8)
    suspicious, possible = np.zeros((2, *labels.shape), bool)
    tile_area, cores = grid.tile_cells**2, []
    slide_tiles = float(grid.tissue.sum()) / tile_area
    for number, box in enumerate(scipy.ndimage.find_objects(grid.cores), start=1):
        inside, chances = grid.cores[box] == number, probabilities[box][..., 1:]
        tissue, cancer = (grid.tissue[box] * inside).astype(np.float32), chances.sum(axis=2)
        local, firm = detector.evidence(cancer, tissue, grid.tile_cells, slide_tiles)
        likely = inside & (cancer >= 0.5)
        counted = scipy.ndimage.binary_propagation(likely & (firm >= detector.counted_above), _TOUCHING, likely)
        # The rim of a counted region is no finding of its own.
        flagged = (
            inside & (local >= detector.cleared_below) & ~scipy.ndimage.maximum_filter(counted, grid.tile_cells + 1)
        )
        suspicious[box] |= flagged

        weights = tissue * tumour_weights(cancer) * (counted if counted.any() else 1)
        likeliest = probabilities[box].argmax(axis=2)
        seen_cells = np.bincount(likeliest[counted | flagged], tissue[counted | flagged], len(classes))[1:]
        required = np.array([name > "G3" and tissue[counted].sum() >= LEAST_TILES * tile_area for name in classes[1:]])
        if confusion and required.any():  # a biopsy's highest pattern counts in any amount
            shares = np.moveaxis(chances, 2, 0) / np.maximum(cancer, 1e-9)
            means, filled = window_means(shares, tissue * counted, WINDOW_SIGMAS[0] * grid.tile_cells)
            required &= confusion.unmistakable((means * (filled > 0.5)).max(axis=(1, 2)), widening)
        graded_mm2, cancer_mm2, suspicious_mm2 = (
            float(tissue[cells].sum(dtype=float)) * grid.cell_mm2 for cells in (inside, counted, flagged)
        )
        length_mm, cancer_length_mm = (cells * grid.cell_um / 1000 for cells in lengths_in_cells(tissue, counted))
        tally = Tally(
            detector,
            confusion,
            graded_mm2,
            cancer_mm2,
            suspicious_mm2,
            length_mm,
            cancer_length_mm,
            cancer_tiles=float(tissue[counted].sum()) / tile_area,
            seen=np.tensordot(weights / np.maximum(cancer, 1e-9), chances, 2),
            local=float(local.max()),
            firm=float(firm.max()),
            widening=widening,
            looks_like=seen_cells >= LEAST_SEEN_TILES * tile_area,
            required=UNMISTAKABLE * required,
            may_hide_cancer=may_hide_cancer,
        )
        labels[box][inside] = BENIGN_CLASS
        if counted.any():
            found = tally.posterior(rules)
            higher = np.array([found.shares.get(name, 1) > 0 and name > "G3" for name in classes[1:]])
            tally = replace(
                tally, required=np.maximum(tally.required, found.present * (higher & (found.present >= CERTAIN)))
            )
            labels[box][counted] = _painted(chances[counted], tissue[counted], classes[1:], found)
            if tally.possible_pattern(found):
                above = max(at for at, name in enumerate(classes) if found.shares.get(name))
                possible[box] |= (
                    (counted | flagged) & (likeliest > above) & np.append(False, tally.looks_like)[likeliest]
                )
        cores.append(tally)
    return PatternMap(classes, probabilities, labels, suspicious, possible, tuple(cores))


def highest_evidence(grid: TileGrid, of_tiles: np.ndarray, detector: Detector) -> np.ndarray:
    """The `local` and `firm` of the slide's tally, without the work of a map."""
    cancer, tiles = _of_cells(grid, of_tiles)[..., 1:].sum(axis=2), float(grid.tissue.sum()) / grid.tile_cells**2
    found = [
        detector.evidence(
            cancer[box], np.float32(1) * grid.tissue[box] * (grid.cores[box] == at), grid.tile_cells, tiles
        )
        for at, box in enumerate(scipy.ndimage.find_objects(grid.cores), start=1)
    ]
    return np.max([[each.max() for each in evidence] for evidence in found], axis=0)


def _of_cells(grid: TileGrid, of_tiles: np.ndarray) -> np.ndarray:
    """Each cell's mean over the tiles that cover it. A tile that is mostly glass has less say."""
    sums = np.zeros((*grid.tissue.shape, of_tiles.shape[1]), np.float32)
    rows, columns = grid.cells_of_tiles
    weighted = of_tiles * (grid.tissue[rows, columns].mean(axis=1, keepdims=True) + 1e-3)
    for cell in zip(rows.T, columns.T, strict=True):
        sums[cell] += weighted
    return sums / np.maximum(sums.sum(axis=2, keepdims=True), 1e-12)


def _painted(chances: np.ndarray, tissue: np.ndarray, patterns: tuple[str, ...], found: Posterior) -> np.ndarray:
    """Classes for a tumour's cells that add up to its shares, in the order of the cells' expected patterns."""
    order = np.argsort(chances @ np.arange(len(patterns)) / chances.sum(axis=1), kind="stable")
    below = np.empty(len(order))
    below[order] = (np.cumsum(tissue[order]) - tissue[order] / 2) / tissue.sum()
    return 1 + np.searchsorted(np.cumsum([found.shares.get(name, 1) for name in patterns])[:-1], below)
