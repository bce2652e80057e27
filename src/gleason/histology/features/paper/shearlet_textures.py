"""Texture features of shearlet bands: the paper's co-occurrence statistics, and three rivals on the same bands."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from math import sqrt
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from gleason.core.case import Picture
from gleason.core.compiled import compiled
from gleason.core.cooccurrence import TEXTBOOK_TWENTY, cooccurrence_statistics
from gleason.histology.features.group import FeatureGroup, Tile, some_of
from gleason.histology.features.paper.grey import grey_of
from gleason.histology.shearlet import DIRECTIONS, level_bands, spectrum_of

SPAN_SD = 3.0  # a band's grey levels span this many of its standard deviations either side of zero
FLAT_SD = 1e-3  # a band that varies by less, in grey values, holds only rounding
DRAWN_LEVEL = 3  # as in the paper's Figure 6

Statistics = Annotated[tuple[str, ...], some_of(TEXTBOOK_TWENTY, "statistic")]


class _ShearletGroup(FeatureGroup):
    levels: int = Field(5, ge=2, le=len(DIRECTIONS))
    square: bool = True  # as the paper does, for a toolbox that takes nothing else

    def _levels(self) -> range:
        return range(1, self.levels + 1)

    def _bands(self, tile: Tile, level: int, decimated: bool = True) -> Iterator[np.ndarray]:
        spectrum, shape = tile.shared(_squared_spectrum if self.square else _spectrum)
        return level_bands(spectrum, shape, level, decimated)


class ShearletCooccurrence(_ShearletGroup):
    """For each level, the mean and spread over directions of statistics of the bands' co-occurrence matrices."""

    grey_levels: int = Field(8, ge=2, le=256)
    statistics: Statistics = Field(tuple(TEXTBOOK_TWENTY), min_length=1)

    def names(self) -> Sequence[str]:
        parts = product(self._levels(), ("mean", "sd"), self.statistics)
        return [f"level{level}_{statistic}_{pooled}" for level, pooled, statistic in parts]

    def measure(self, tile: Tile) -> np.ndarray:
        names, pooled = [TEXTBOOK_TWENTY[name] for name in self.statistics], []
        for level in self._levels():
            matrices = [
                cooccurrence(quantise(band, self.grey_levels), self.grey_levels) for band in self._bands(tile, level)
            ]
            values = cooccurrence_statistics(np.stack(matrices), names)
            pooled += [values.mean(axis=0), values.std(axis=0)]
        return np.concatenate(pooled)

    def draw(self, tile: Tile) -> list[Picture]:
        level = min(DRAWN_LEVEL, self.levels)
        size = np.sqrt(sum(np.square(band) for band in self._bands(tile, level, decimated=False)))
        shade = (size * (255 / max(np.percentile(size, 99.5), FLAT_SD))).clip(0, 255).astype(np.uint8)
        return [Picture(np.dstack([shade] * 3), f"Shearlet coefficients, level {level}")]


class ZhouCooccurrence(ShearletCooccurrence):
    """The four classic statistics on three levels: a plain reading of Zhou et al. (2013)."""

    levels: int = Field(3, ge=2, le=len(DIRECTIONS))
    statistics: Statistics = Field(("energy", "correlation", "entropy", "contrast"), min_length=1)


class ShearletHistogram(_ShearletGroup):
    """One histogram of all coefficients, in which every band weighs the same. The outer bins are open."""

    bins: int = Field(60, ge=2, le=256)
    limit: float = Field(15.0, gt=0, le=255)  # in grey values, either side of zero

    def names(self) -> Sequence[str]:
        return [f"bin{number:02}" for number in range(self.bins)]

    def measure(self, tile: Tile) -> np.ndarray:
        shares = [
            np.bincount(_bin(band, self.limit, self.bins).ravel(), minlength=self.bins) / band.size
            for level in self._levels()
            for band in self._bands(tile, level)
        ]
        return np.mean(shares, axis=0)


class ShearletDirections(_ShearletGroup):
    """A bin for each direction of each level, holding its mean absolute coefficient (Schwartz et al. 2011)."""

    def names(self) -> Sequence[str]:
        return [f"level{level}_direction{each:02}" for level in self._levels() for each in range(DIRECTIONS[level - 1])]

    def measure(self, tile: Tile) -> np.ndarray:
        bands = (band for level in self._levels() for band in self._bands(tile, level))
        sizes = np.array([np.abs(band).mean() for band in bands], dtype=float)
        return sizes / max(float(np.linalg.norm(sizes)), FLAT_SD)


def quantise(band: np.ndarray, grey_levels: int) -> np.ndarray:
    """Equal steps over three standard deviations either side of zero, which is every band's mean."""
    sd = sqrt(np.vdot(band, band) / band.size)
    return _bin(band, SPAN_SD * sd, grey_levels) if sd > FLAT_SD else np.full(band.shape, grey_levels // 2, np.uint8)


@partial(compiled, fastmath=True)
def _bin(band: np.ndarray, limit: float, bins: int) -> np.ndarray:
    values, binned = band.reshape(-1), np.empty(band.size, np.uint8)
    scale, middle, last = np.float32(bins / (2 * limit)), np.float32(bins / 2), np.float32(bins - 1)
    for i in range(len(values)):
        binned[i] = np.int32(min(max(values[i] * scale + middle, np.float32(0)), last))
    return binned.reshape(band.shape)


@compiled
def cooccurrence(image: np.ndarray, grey_levels: int) -> np.ndarray:
    """How often two grey levels share a pixel's side, across or down and in either order."""
    rows, columns = image.shape
    counts, cells = np.zeros((2, grey_levels * grey_levels), np.uint32), np.empty(columns, np.uint16)
    for row in range(rows):
        for down in range(2 if row + 1 < rows else 1):
            here, there = image[row], image[row + down][1 - down :]
            for i in range(len(there)):
                cells[i] = here[i] * grey_levels + there[i]
            for i in range(len(there)):
                counts[i & 1, cells[i]] += 1
    matrix = (counts[0] + counts[1]).reshape(grey_levels, grey_levels)
    return matrix + matrix.T


def _spectrum(tile: Tile, square: bool = False) -> tuple[np.ndarray, tuple[int, int]]:
    """With `square`, of the grey image resized bicubically to the square of its own area."""
    grey = tile.shared(grey_of)
    if square and grey.shape[0] != grey.shape[1]:
        grey = cv2.resize(grey, (round(sqrt(grey.size)),) * 2, interpolation=cv2.INTER_CUBIC)
    # No band holds the mean, and without it float32 keeps more of the rest.
    return spectrum_of(grey - grey.mean()), (grey.shape[0], grey.shape[1])


_squared_spectrum = partial(_spectrum, square=True)
