"""From the probabilities of a slide's tiles to a map of patterns, and from the map to areas and scores.

A slide is a grid of cells. A tile covers two by two cells, so tiles overlap by half.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from gleason.core.grades import BENIGN, CANCER, GROUPS, SET_SEPARATOR, in_order
from gleason.core.scoring import REPORTED_PATTERNS, Score, ScoringRules, score_areas
from gleason.slides.evidence import CELLS_PER_TILE, DRIFT, supported
from gleason.slides.grid import TileGrid

NOT_GRADED = -1
SMOOTHING_CELLS = 0.7
DRAWS = 100
DRAWN_CELLS_AT_ONCE = 1_000_000
PLAUSIBLE_MASS = 0.9


@dataclass(frozen=True)
class Areas:
    """The mm² of each class in a core, a slide or a patient. Row 0 is as found; the others are random draws."""

    classes: tuple[str, ...]
    mm2: np.ndarray

    def __add__(self, other: Self) -> "Areas":
        return Areas(self.classes, self.mm2 + other.mm2)

    def by_class(self, draw: int = 0) -> dict[str, float]:
        return dict(zip(self.classes, self.mm2[draw].tolist(), strict=True))

    def score(self, rules: ScoringRules, draw: int = 0) -> Score:
        return score_areas(self.by_class(draw), rules)

    def group_probabilities(self, rules: ScoringRules) -> dict[str, float]:
        counts = Counter(self.score(rules, draw).group for draw in range(len(self.mm2)))
        groups = (BENIGN, CANCER) if CANCER in self.classes else (BENIGN, *GROUPS)
        return {group: counts[group] / len(self.mm2) for group in groups}

    def summary(self, rules: ScoringRules) -> dict[str, Any]:
        """The columns that the tables of cores, slides and patients share."""
        score, areas, chances = self.score(rules), self.by_class(), self.group_probabilities(rules)
        graded_mm2 = sum(areas.values())
        cancer_mm2 = sum(area for name, area in areas.items() if name != BENIGN)
        patterns = [] if CANCER in areas else in_order({*REPORTED_PATTERNS, *areas} - {BENIGN})
        row = {
            "predicted": score.label,
            "grade_group": score.group if score.group in GROUPS else "",
            "plausible": SET_SEPARATOR.join(_plausible(chances, score.group)),
            "minor_pattern": score.minor,
            **{f"p_{group}": chance for group, chance in chances.items()},
            "cancer_mm2": cancer_mm2,
            "pct_cancer": 100 * cancer_mm2 / graded_mm2,
            **{f"pct_{name}": 100 * areas.get(name, 0) / (cancer_mm2 or 1) for name in patterns},
            "graded_mm2": graded_mm2,
        }
        return {name: round(value, 8) if isinstance(value, float) else value for name, value in row.items()}


def _plausible(chances: Mapping[str, float], found: str) -> list[str]:
    """The group that was found, the likeliest others, and every grade group that lies between two of them."""
    ranked = sorted(chances, key=chances.__getitem__, reverse=True)
    kept = {found, *ranked[: np.searchsorted(np.cumsum([chances[group] for group in ranked]), PLAUSIBLE_MASS) + 1]}
    groups = kept & set(GROUPS)
    return in_order(kept | {group for group in GROUPS if groups and min(groups) < group < max(groups)})


@dataclass(frozen=True)
class PatternMap:
    classes: tuple[str, ...]
    probabilities: np.ndarray  # (rows, columns, classes), smoothed
    labels: np.ndarray  # (rows, columns): the class that each cell counts as, or NOT_GRADED
    cores: tuple[Areas, ...]

    @property
    def suspicious(self) -> np.ndarray:
        """The cells whose likeliest class is cancer, and which count as benign for want of evidence."""
        benign = self.classes.index(BENIGN)
        return (self.labels == benign) & (self.probabilities.argmax(axis=2) != benign)

    @property
    def areas(self) -> Areas:
        return sum(self.cores[1:], self.cores[0])


def map_patterns(
    grid: TileGrid, tile_probabilities: np.ndarray, classes: Sequence[str], evidence: Mapping[str, float]
) -> PatternMap:
    """Smooth, decide each cell, and add up each core; then do so again with probabilities that are shifted at random.

    The draws shift as far as patients did in training. Every slide gets the same draws, so a patient's can be added.
    """
    from scipy import ndimage

    classes = tuple(classes)
    shifts = np.random.default_rng(0).normal(0, evidence.get(DRIFT, 0.0), (DRAWS // 2, 1, 1, len(classes)))
    factors = np.exp(np.concatenate([0 * shifts[:1], shifts, -shifts[1:]])).astype(np.float32)
    probabilities = _smooth(grid, tile_probabilities)
    slide_tiles = float(grid.tissue.sum()) / CELLS_PER_TILE
    labels = np.full(grid.tissue.shape, NOT_GRADED)
    cores = []
    for number, box in enumerate(ndimage.find_objects(grid.cores), start=1):
        inside = grid.cores[box] == number
        tissue = (grid.tissue[box] * inside).astype(np.float32)
        step = max(DRAWN_CELLS_AT_ONCE // tissue.size, 1)
        maps = np.concatenate(
            [
                _decide(probabilities[box] * factors[start : start + step], tissue, slide_tiles, classes, evidence)
                for start in range(0, DRAWS, step)
            ]
        )
        labels[box][inside] = maps[0][inside]
        cells = [np.bincount(each[inside], tissue[inside], len(classes)) for each in maps]
        cores.append(Areas(classes, np.array(cells) * grid.cell_mm2))
    return PatternMap(classes, probabilities, labels, tuple(cores))


def _smooth(grid: TileGrid, tile_probabilities: np.ndarray) -> np.ndarray:
    """Each cell's mean over the tiles that cover it and, with less weight, its neighbours."""
    from scipy import ndimage

    sums = np.zeros((*grid.tissue.shape, tile_probabilities.shape[1]), np.float32)
    for corner in product((0, 1), repeat=2):
        sums[tuple((grid.positions + corner).T)] += tile_probabilities
    sums = ndimage.gaussian_filter(sums * (grid.cores > 0)[..., None], (*[SMOOTHING_CELLS] * 2, 0), mode="constant")
    return sums / np.maximum(sums.sum(axis=2, keepdims=True), 1e-12)


def _decide(
    odds: np.ndarray, tissue: np.ndarray, slide_tiles: float, classes: tuple[str, ...], evidence: Mapping[str, float]
) -> np.ndarray:
    """The class of each cell of one core, for each map in `odds` (maps, rows, columns, classes).

    Cancer without enough evidence is benign. A pattern without it falls to the core's commonest.
    """
    benign = classes.index(BENIGN)
    of_patterns = odds * (np.arange(len(classes)) != benign)
    of_cancer = np.maximum(of_patterns.sum(axis=3), 1e-12)
    chance = of_cancer / (of_cancer + odds[..., benign])
    cancer = supported(
        CANCER, (odds.argmax(axis=3) != benign) & (tissue > 0), chance, tissue[None], slide_tiles, evidence
    )
    tumour = tissue * cancer
    likeliest = of_patterns.argmax(axis=3)
    commonest = np.argmax([(tumour * (likeliest == index)).sum(axis=(1, 2)) for index in range(len(classes))], axis=0)
    labels = np.where(cancer, commonest[:, None, None], benign).astype(np.int8)
    for index, pattern in enumerate(classes):
        candidates = cancer & (likeliest == index) & (labels != index)
        labels[supported(pattern, candidates, odds[..., index] / of_cancer, tumour, slide_tiles, evidence)] = index
    return labels
