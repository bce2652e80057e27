"""How much evidence a slide must show before cancer, or a second pattern, counts.

A tile model errs in two ways. All of a patient's tiles are biased one way, which no amount of tissue averages out; and
single tiles stray, the further the more tiles there are to choose from. Both are measured on out-of-fold
predictions: the first sets a level, and the second a margin above it.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gleason.core.grades import BENIGN, CANCER, INSIGNIFICANT, SIGNIFICANT, in_order
from gleason.slides.weak_labels import USUAL_SHARES, patterns_of

# The share of patients without the finding whose mean probability of it stays below the level.
CANCER_SPECIFICITY = 0.9
PATTERN_SPECIFICITY = 0.6
WINDOWS_CELLS = (4, 8, 16, 32)
CELLS_PER_TILE = 4
LEAST_WINDOW_TILES = 3  # a window with less tissue is filled up with no evidence, so one tile cannot carry it
DRIFT = "drift"


def pattern_shares(classes: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Benign and the patterns that `classes` name, and (classes, patterns): a tile labelled 3+4 holds some of each."""
    held = [patterns_of(name) or (BENIGN,) for name in classes]
    patterns = in_order(pattern for each in held for pattern in each)
    shares = np.zeros((len(classes), len(patterns)))
    for row, each in zip(shares, held, strict=True):
        row[[patterns.index(pattern) for pattern in each]] = USUAL_SHARES[len(each)]
    return patterns, shares


def choose_evidence(
    probabilities: np.ndarray, classes: Sequence[str], given: np.ndarray, patients: np.ndarray
) -> dict[str, float]:
    """Levels and spreads from tiles' out-of-fold `probabilities`; `given` are the labels that people gave.

    Cancer is measured on benign tiles. A pattern is measured on tiles of the other patterns, as its share of the
    probability of cancer. `drift` is how far patients differ in each class's log probability.
    """
    if BENIGN not in classes or {SIGNIFICANT, INSIGNIFICANT} & set(classes):
        return {}
    classes, shares = pattern_shares(classes)
    kinds, kind_of_row = np.unique(given.astype(str), return_inverse=True)
    stated = pattern_shares([*kinds.tolist(), *classes])[1][kind_of_row]
    probabilities, held, labels = probabilities @ shares, stated > 0, stated.argmax(axis=1)
    benign = classes.index(BENIGN)
    cancer = 1 - probabilities[:, benign]
    evidence = _level_and_spread(CANCER, cancer[labels == benign], patients[labels == benign], CANCER_SPECIFICITY)
    for index, pattern in enumerate(classes):
        others = (labels != benign) & ~held[:, index]
        if index != benign and others.any():
            share = probabilities[others, index] / np.maximum(cancer[others], 1e-9)
            evidence |= _level_and_spread(pattern, share, patients[others], PATTERN_SPECIFICITY)
    right = probabilities[np.arange(len(labels)), labels].clip(0.01, 0.99)
    log_odds = pd.Series(np.log(right / (1 - right))).groupby([labels, patients]).mean()
    return evidence | {DRIFT: _spread_within(log_odds, log_odds.index.get_level_values(0)) / 2**0.5}


def _level_and_spread(finding: str, values: np.ndarray, patients: np.ndarray, specificity: float) -> dict[str, float]:
    means = pd.Series(values).groupby(patients).mean()
    return {
        f"{finding}_level": float(np.quantile(means, specificity, method="weibull")),
        f"{finding}_spread": _spread_within(pd.Series(values), patients),
    }


def _spread_within(values: pd.Series, groups: np.ndarray) -> float:
    """The pooled standard deviation about each group's mean."""
    grouped = values.groupby(groups)
    return float(np.sqrt(((values - grouped.transform("mean")) ** 2).sum() / max(len(values) - grouped.ngroups, 1)))


def supported(
    finding: str,
    candidates: np.ndarray,
    values: np.ndarray,
    tissue: np.ndarray,
    slide_tiles: float,
    evidence: Mapping[str, float],
) -> np.ndarray:
    """The connected regions of `candidates` that hold the centre of a window with enough evidence.

    Arrays are (maps, rows, columns) of cells; `tissue` is each cell's filled share. A window with n tiles' worth
    of tissue, on a slide with N, has enough when its mean value reaches one half and also

        level + spread · sqrt(2 ln(e N / n) / n).

    The margin is about the largest mean that noise gives among N / n windows of that size.
    """
    from scipy import ndimage

    if not candidates.any():
        return candidates
    level, spread = evidence.get(f"{finding}_level", 0.0), evidence.get(f"{finding}_spread", 0.0)
    enough = np.zeros_like(candidates)
    for side in WINDOWS_CELLS:
        total, tiles = (
            ndimage.uniform_filter(each, (1, side, side), mode="constant") * (side**2 / CELLS_PER_TILE)
            for each in (values * tissue, tissue)
        )
        tiles = np.maximum(tiles, min(LEAST_WINDOW_TILES, slide_tiles))  # or a tiny slide would always be benign
        margin = spread * np.sqrt(2 * (1 + np.log(np.maximum(slide_tiles / tiles, 1))) / tiles)
        enough |= total / tiles >= np.maximum(level + margin, 0.5)
    within_one_map = np.pad(np.ones((1, 3, 3)), [(1, 1), (0, 0), (0, 0)])
    regions, _ = ndimage.label(candidates, within_one_map)
    return np.isin(regions, np.unique(regions[enough & candidates]))
