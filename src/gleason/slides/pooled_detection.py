"""Whether a core holds cancer, by thresholds that are set on real slides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gleason.slides.detection import FOCUS_TILES, LEAST_FLAGGED, RARELY, Detector, Evidence, window_means
from gleason.slides.grid import TileGrid
from gleason.slides.pattern_map import highest_evidence

WINDOW_SIGMA = 0.7  # in tiles: a focus of two by two gets twice the mean of one stray tile
IMPLANTS = 200
STRETCH = 10  # of the evidence, so that the ridge of the logistic regression is slight

Mapped = tuple[TileGrid, np.ndarray]  # a slide's grid, and its tiles' out-of-fold probabilities


@dataclass(frozen=True)
class PooledDetector(Detector, tag="pooled-detector"):
    """Cancer counts by the pooled probability of its core, however it is strewn. A compact focus is flagged besides."""

    def evidence(self, cancer: np.ndarray, tissue: np.ndarray, tile_cells: int, slide_tiles: float) -> Evidence:
        mass = cancer * tissue / tile_cells**2
        pooled = (mass * cancer).sum() / (mass.sum() + 1)  # the 1 keeps a lone tile under a half
        firm = np.minimum(cancer, pooled) * (tissue > 0)
        means, _ = window_means(cancer, tissue, WINDOW_SIGMA * tile_cells)
        return Evidence(np.maximum(np.minimum(means, 2 * cancer), firm), firm)  # a clean cell beside a focus is clean

    @classmethod
    def on_slides(
        cls,
        start: Detector,
        benign: Sequence[Mapped],
        cancer: Sequence[Mapped],
        tumours: Sequence[np.ndarray],
        targets: tuple[float, float],
        seed: int,
    ) -> Self:
        """`tumours` are the tiles that look like cancer on each slide with it. For `targets`, see `Detector.fit`."""
        from sklearn.linear_model import LogisticRegression

        (sensitivity, false_scores), detector, usual = targets, cls(**vars(start)), start.benign[0]
        (local, firm), (of_cancers, firm_of_cancers), (of_foci, _) = (
            np.transpose([highest_evidence(*each, detector) for each in slides])
            for slides in (benign, cancer, _with_foci(benign, tumours, np.random.default_rng(seed)))
        )
        odds = LogisticRegression(class_weight="balanced")
        odds.fit(STRETCH * np.append(firm, firm_of_cancers)[:, None], [False] * len(benign) + [True] * len(cancer))
        intercept, slope = float(odds.intercept_[0]), STRETCH * float(odds.coef_[0, 0])
        intercept, slope, even = (intercept, slope, -intercept / slope) if slope > 0 else (0.0, 0.0, 1.0)
        counted_above = min(max(np.quantile(firm, 1 - false_scores), even), 1)
        enough = max(np.quantile(local, RARELY), usual + LEAST_FLAGGED * (1 - usual))
        cleared_below = min(counted_above, enough, *(np.quantile(e, 1 - sensitivity) for e in (of_foci, of_cancers)))
        return replace(
            detector,
            cleared_below=float(cleared_below),
            counted_above=float(counted_above),
            log_odds=(intercept, 0.0, slope),
            sensitivity=float(np.mean(of_foci >= cleared_below)),
            specificity=float(np.mean(local < cleared_below)),
        )


def _with_foci(
    benign: Sequence[Mapped], tumours: Sequence[np.ndarray], random: np.random.Generator
) -> Iterator[Mapped]:
    """Benign slides, each with a small focus of another slide's tumour put in."""
    for side in np.resize(FOCUS_TILES, IMPLANTS):
        (grid, chances), tumour = benign[random.choice(len(benign))], tumours[random.choice(len(tumours))]
        overlap = len(chances) * grid.tile_cells**2 / max(float(grid.tissue.sum()), 1)
        distances = ((grid.positions - random.choice(grid.positions) - 0.4 * grid.tile_cells) ** 2).sum(axis=1)
        focus, chances = np.argsort(distances)[: round(side**2 * overlap)], chances.copy()
        chances[focus] = random.choice(tumour, len(focus))
        yield grid, chances
