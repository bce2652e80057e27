"""Whether a core holds cancer: counted, ruled out, or neither.

A classifier of tiles errs in two ways. All of a patient's tiles are biased one way, which no amount of tissue averages
out; and single tiles stray, the further the more tiles there are to choose from. So the thresholds are chosen on
virtual cores, put together from the out-of-fold probabilities of one patient's benign tiles and another's cancer.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import scipy
from scipy.special import expit, softmax

from gleason.learn.stored import Stored, require

# Gaussian windows, in tiles. With the blur of the tiles themselves, they match foci of 2, 4 and 8 tiles a side.
WINDOW_SIGMAS = (0.4, 1.0, 2.2)
TILE_VARIANCE = 1 / 6  # of a cell's mean over the tiles that cover it
LEAST_TILES = 3  # a window with less tissue is filled up with no evidence, so that one tile cannot carry a score
CORE_TILES = (4, 11)  # 1 by 2.8 mm, in tiles of 256 µm
FOCUS_TILES = (2, 4)
VIRTUAL_CORES = 400  # benign ones, and as many with each kind of cancer
# Shares of the way from benign tissue's usual probability of cancer to certainty.
LEAST_FLAGGED, LEAST_COUNTED = 0.25, 0.5
RARELY = 0.99  # a classifier that clears this share of benign cores with room to spare flags smaller foci too


class Evidence(NamedTuple):
    """For each cell of a core; 0 outside it."""

    local: np.ndarray  # the mean probability of cancer in the smallest window
    firm: np.ndarray  # the highest such mean in any window, less what noise could add to it


def window_means(values: np.ndarray, tissue: np.ndarray, sigma_cells: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean of `values` over the tissue around each cell of tissue, and the share of that window that it fills."""
    blurred = partial(scipy.ndimage.gaussian_filter, sigma=sigma_cells, mode="constant", axes=(-2, -1))
    total, filled = blurred(values * tissue), blurred(tissue)
    return total / np.maximum(filled, 1e-6) * (tissue > 0), filled


def evidence_of(
    cancer: np.ndarray, tissue: np.ndarray, tile_cells: int, slide_tiles: float, benign: tuple[float, float]
) -> Evidence:
    """`cancer` and `tissue` are (..., rows, columns), and `benign` is as in `Detector`.

    Among N tiles, noise lifts the highest mean of n by about spread · sqrt(2 ln(e N / n) / n).
    """
    (usual, spread), means, firm = benign, [], np.zeros_like(cancer)
    for sigma in WINDOW_SIGMAS:
        mean, filled = window_means(cancer, tissue, sigma * tile_cells)
        means.append(mean)
        tiles = np.maximum(filled * 4 * np.pi * (sigma**2 + TILE_VARIANCE), 1e-6)
        mean = mean * np.minimum(tiles / min(LEAST_TILES, slide_tiles / 2), 1)
        margin = spread * np.sqrt(2 * (1 + np.log(np.maximum(slide_tiles / tiles, 1))) / tiles)
        firm = np.maximum(firm, (mean - margin) * (mean >= usual + LEAST_COUNTED * (1 - usual)))
    return Evidence(means[0], firm)


@dataclass(frozen=True)
class Detector(Stored, tag="detector"):
    cleared_below: float  # a core whose `local` evidence stays below this is benign
    counted_above: float  # cancer counts where `firm` evidence passes this
    benign: tuple[float, float]  # its tiles' median probability of cancer, and their spread about a patient's mean
    log_odds: tuple[float, float, float]  # of cancer in a core: intercept, and slopes on its highest evidence
    sensitivity: float | None  # the share of virtual cores with a small focus that were not cleared
    specificity: float | None  # the share of benign ones that were

    def __post_init__(self) -> None:
        shares = 0 <= self.cleared_below <= 1 and 0 <= self.counted_above <= 1 and len(self.benign) == 2
        require(shares and len(self.log_odds) == 3, "the thresholds for slides are inconsistent")

    def evidence(self, cancer: np.ndarray, tissue: np.ndarray, tile_cells: int, slide_tiles: float) -> Evidence:
        return evidence_of(cancer, tissue, tile_cells, slide_tiles, self.benign)

    def probability(self, local: float, firm: float) -> float:
        return float(expit(np.dot(self.log_odds, [1, local, firm])))

    @classmethod
    def fit(
        cls, chances: np.ndarray, is_cancer: np.ndarray, patients: np.ndarray, targets: tuple[float, float], seed: int
    ) -> Self:
        """From tiles' out-of-fold probabilities, benign first, and the labels that people gave.

        `targets` are the share of small foci not to clear, and the share of benign cores that may get a score.
        """
        from sklearn.linear_model import LogisticRegression

        (sensitivity, false_scores), cancer = targets, 1 - chances[:, 0]
        benign = pd.Series(cancer[~is_cancer]).groupby(patients[~is_cancer])
        squares = ((cancer[~is_cancer] - benign.transform("mean")) ** 2).sum()
        spread = math.sqrt(squares / max(sum(~is_cancer) - benign.ngroups, 1))
        usual = float(np.median(cancer[~is_cancer]))
        logs = np.log(chances + 0.002, dtype=np.float32)
        cores = _virtual_cores(logs, is_cancer, patients, np.random.default_rng(seed))
        found = evidence_of(cores, np.ones_like(cores), 2, math.prod(CORE_TILES), (usual, spread))
        local, firm = (each.max(axis=(2, 3)) for each in found)  # (benign, each focus, all cancer; cores)
        foci = local[1:-1].ravel()
        enough = max(np.quantile(local[0], RARELY), usual + LEAST_FLAGGED * (1 - usual))
        cleared_below = min(np.quantile(foci, 1 - sensitivity), enough)
        counted_above = max(np.quantile(firm[0], 1 - false_scores), 1e-6)
        kind = np.arange(len(local)).repeat(VIRTUAL_CORES)
        weights = np.where(kind == 0, 1, 1 / (len(local) - 1))  # half of the cores are taken to hold cancer
        fitted = LogisticRegression().fit(np.column_stack([local.ravel(), firm.ravel()]), kind > 0, weights)
        log_odds = float(fitted.intercept_[0]), float(fitted.coef_[0, 0]), float(fitted.coef_[0, 1])
        reached = float(np.mean(foci >= cleared_below)), float(np.mean(local[0] < cleared_below))
        return cls(float(cleared_below), float(counted_above), (usual, spread), log_odds, *reached)


def _virtual_cores(
    logs: np.ndarray, is_cancer: np.ndarray, patients: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """(benign, each size of focus, all cancer; cores; rows; columns): probabilities in cells of half a tile."""

    def drawn(rows: np.ndarray) -> np.ndarray:
        values = logs[rows][np.argsort(patients[rows], kind="stable")]
        counts = np.unique(patients[rows], return_counts=True)[1]
        shape = len(FOCUS_TILES) + 2, VIRTUAL_CORES
        donor = random.choice(len(counts), (*shape, 1, 1), p=np.sqrt(counts) / np.sqrt(counts).sum())
        return values[(np.cumsum(counts) - counts)[donor] + random.integers(counts[donor], size=(*shape, *CORE_TILES))]

    tiles, tumour = drawn(~is_cancer), drawn(is_cancer)
    for kind, side in enumerate((*FOCUS_TILES, max(CORE_TILES)), start=1):
        starts = (random.integers(max(length - side, 0) + 1, size=(VIRTUAL_CORES, 1)) for length in CORE_TILES)
        down, across = (
            (np.arange(n) >= at) & (np.arange(n) < at + side) for n, at in zip(CORE_TILES, starts, strict=True)
        )
        tiles[kind] = np.where((down[:, :, None] & across[:, None])[..., None], tumour[kind], tiles[kind])
    # A window that straddles tiles has about the mean of their features, and so of their log probabilities.
    windows = 1 - softmax(_pairs_averaged(np.moveaxis(tiles, 4, 0).repeat(2, axis=3).repeat(2, axis=4)), axis=0)[0]
    return _pairs_averaged(np.pad(windows, [(0, 0), (0, 0), (1, 1), (1, 1)], "edge")).astype(np.float32)


def _pairs_averaged(maps: np.ndarray) -> np.ndarray:
    return (maps[..., :-1, :-1] + maps[..., 1:, :-1] + maps[..., :-1, 1:] + maps[..., 1:, 1:]) / 4
