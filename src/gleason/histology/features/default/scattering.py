"""Shearlet scattering (after Bruna and Mallat 2013) of the separated stains, pooled over position and direction."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field
from scipy import fft

from gleason.core.compiled import compiled
from gleason.histology.features.group import DenseGroup, Tile
from gleason.histology.shearlet import Shape, paired_windows
from gleason.histology.stain import separate
from gleason.histology.windows import Windows

DIRECTIONS = 8
WAVELENGTHS_UM = (8, 16, 32, 64)  # from a nucleus to a gland; a level is a position in these
FIRST_SHAPE_LEVEL = 1  # the shape of anything finer tells of the scanner's sharpness
FIRST_LAYOUT_LEVEL = 2
MARGIN_UM = 16  # mirrored around the field, so that its opposite edges do not meet
FLOOR = 1e-3  # keeps the logarithm of an empty band finite

Channel = Literal["haematoxylin", "clear", "eosin"]
_ANGLES = 2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS  # doubled, since a direction has no head or tail
_WAVE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32) / DIRECTIONS


class Scattering(DenseGroup):
    """How much structure each map has at each scale, and how that structure is itself laid out at coarser scales."""

    needs_scale: ClassVar[bool] = True
    # Eosin is told by hue, which JPEG and scanners record coarsely.
    finest_um: dict[Channel, Literal[8, 16, 32, 64]] = Field({"haematoxylin": 8, "clear": 8, "eosin": 32}, min_length=1)

    def names(self) -> list[str]:
        return [f"{channel}_{name}" for channel, first in self._first_levels() for name in _names(first)]

    def measure_windows(self, block: Tile) -> np.ndarray:
        stains = block.shared(separate)
        pools = _pools(stains.tissue, block.windows)
        values: list[np.ndarray] = []
        for channel, first in self._first_levels():
            image = _padded(getattr(stains, channel), cv2.BORDER_REFLECT)
            image += 0.05
            # The root keeps a few very dark spots from outweighing the rest.
            values += _scatter(np.sqrt(image, out=image), pools, first)
        return np.column_stack(values)

    def _first_levels(self) -> list[tuple[str, int]]:
        return sorted((channel, WAVELENGTHS_UM.index(finest)) for channel, finest in self.finest_um.items())


def _layout_levels(level: int) -> range:
    return range(max(level + 1, FIRST_LAYOUT_LEVEL), len(WAVELENGTHS_UM))


def _names(first: int) -> Iterator[str]:
    for level, wavelength in list(enumerate(WAVELENGTHS_UM))[first:]:
        yield f"{wavelength}um_strength"
        if level >= FIRST_SHAPE_LEVEL:
            yield from (f"{wavelength}um_{name}" for name in ("sparsity", "order", "skew"))
        for coarser in _layout_levels(level):
            yield from (f"{wavelength}um_in_{WAVELENGTHS_UM[coarser]}um_{name}" for name in ("strength", "along"))


@dataclass(frozen=True)
class _Pool:
    """The tissue on one level's grid: glass and the margin do not count."""

    tissue: np.ndarray
    windows: Windows
    totals: np.ndarray

    @property
    def grid(self) -> Shape:
        return self.tissue.shape[0], self.tissue.shape[1]

    def mean(self, image: np.ndarray) -> np.ndarray:
        return self.windows.sums(image * self.tissue) / self.totals


def _scatter(image: np.ndarray, pools: list[_Pool], first: int) -> Iterator[np.ndarray]:
    """The values of `_names`, for each window."""
    spectrum = _half_spectra(image[None], pools[first].grid)
    for level in range(first, len(WAVELENGTHS_UM)):
        pool = pools[max(level, 1)]  # the finest bands are sampled at every second point, for a quarter of the work
        bands = _bands(spectrum, pools[level].grid, pool.grid)
        moduli = np.abs(bands)
        local = moduli.mean(axis=0)
        strength = pool.mean(local) + FLOOR
        yield np.log(strength)
        if level >= FIRST_SHAPE_LEVEL:
            yield np.log(np.sqrt(pool.mean(local**2) + FLOOR**2) / strength)
            # Not cv2.magnitude, whose rounding depends on where the array lies in memory.
            yield pool.mean(np.sqrt((np.tensordot(_WAVE, moduli, 1) ** 2).sum(axis=0))) / strength
            signed = bands.sum(axis=0).real
            yield pool.mean(signed * np.abs(signed)) / (pool.mean(signed**2) + FLOOR**2)
        if layouts := _layout_levels(level):
            envelopes = _half_spectra(moduli, pools[layouts[0]].grid)
            for coarser in layouts:
                along, across = (_layout(envelopes, pools[coarser], turn) for turn in (0, DIRECTIONS // 2))
                yield from (np.log((along + across) / strength), (along - across) / (along + across))


def _layout(envelopes: np.ndarray, pool: _Pool, turn: int) -> np.ndarray:
    """The mean modulus of each envelope's coarser band, `turn` directions from the envelope's own."""
    return pool.mean(np.abs(_bands(envelopes, pool.grid, pool.grid, turn)).sum(axis=0)) / DIRECTIONS + FLOOR / 10


def _half_spectra(images: np.ndarray, grid: Shape) -> np.ndarray:
    """Of `images` (images, rows, columns): the frequencies along x from 0 up to the highest that `grid` has."""
    packed = cv2.dft(images.reshape(-1, images.shape[2]), flags=cv2.DFT_ROWS | cv2.DFT_SCALE).reshape(images.shape)
    count = (grid[1] + 1) // 2
    pairs = np.zeros((*images.shape[:2], 2 * count), np.float32)
    # OpenCV leaves out the first's imaginary part, which is 0.
    pairs[..., 0], pairs[..., 2:] = packed[..., 0], packed[..., 1 : 2 * count - 1]
    return fft.fft(pairs.view(np.complex64), axis=1, norm="forward", overwrite_x=True)


def _bands(spectra: np.ndarray, grid: Shape, sampled: Shape, turn: int = 0) -> np.ndarray:
    """(directions, *sampled): the level that fills `grid`, of one image or of an image for each direction."""
    bands = np.zeros((DIRECTIONS, *sampled), np.complex64)
    _add_wedges(spectra, turn, *_filters(grid), bands)
    for band in bands.view(np.float32).reshape(*bands.shape, 2):
        cv2.dft(band, band, cv2.DFT_INVERSE)
    return bands


@lru_cache(maxsize=16)
def _filters(grid: Shape) -> tuple[np.ndarray, np.ndarray]:
    """Level 2 of an image twice the size of `grid`, which holds all of its frequencies, on the half spectrum."""
    fy, fx = (fft.fftfreq(side, 2).astype(np.float32) for side in grid)
    return paired_windows(fy[:, None], fx[None, : (grid[1] + 1) // 2], 2, DIRECTIONS)


@compiled
def _add_wedges(spectra: np.ndarray, turn: int, firsts: np.ndarray, gains: np.ndarray, bands: np.ndarray) -> None:
    """One of each direction's two wedges of the spectrum, so that its band is complex and has a smooth modulus.

    Frequencies beyond the size of `bands` fold over, which samples the same bands more coarsely.
    """
    rows, columns = firsts.shape
    for fy in range(-((rows - 1) // 2), (rows + 1) // 2):
        start = 1 if fy < 0 else 0  # or the column that is its own mirror would count twice
        while start < columns:
            stop = start + 1
            while stop < columns and firsts[fy, stop] == firsts[fy, start]:
                stop += 1
            for second in range(2):
                direction = (firsts[fy, start] + second) % DIRECTIONS
                source, gain = spectra[(direction + turn) % len(spectra), fy, start:stop], gains[second, fy, start:stop]
                if fy < 0 and direction > 0:  # this wedge lies in the other half, which mirrors the one at hand
                    mirrored = bands[direction, -fy, ::-1][start - 1 :]
                    for x in range(stop - start):
                        mirrored[x] += source[x].conjugate() * gain[x]
                else:
                    target = bands[direction, fy, start:]
                    for x in range(stop - start):
                        target[x] += source[x] * gain[x]
            start = stop


def _padded(image: np.ndarray, border: int) -> np.ndarray:
    """With a margin, at sides that halve evenly for each scale and are quick to transform."""
    step = 2 ** len(WAVELENGTHS_UM)
    rows, columns = (step * fft.next_fast_len(-(-(side + 2 * MARGIN_UM) // step)) - side for side in image.shape)
    return cv2.copyMakeBorder(image, rows // 2, rows - rows // 2, columns // 2, columns - columns // 2, border)


def _pools(tissue: np.ndarray, windows: Windows) -> list[_Pool]:
    weights, pools = _padded(tissue.view(np.uint8), cv2.BORDER_CONSTANT).astype(np.float32), []
    boxes, inner, outer = windows.on(tissue.shape), np.tile(tissue.shape, 2), np.tile(weights.shape, 2)
    # Reducing the tissue smears it into the margin, so a window at the field's edge takes that in.
    boxes = np.select([boxes == 0, boxes == inner], [0, outer], boxes + (outer - inner) // 2)
    windows = Windows((weights.shape[0], weights.shape[1]), boxes)
    for _ in WAVELENGTHS_UM:
        weights = cv2.pyrDown(weights)
        pools.append(_Pool(weights, windows, np.maximum(windows.sums(weights), 1e-9)))
    return pools
