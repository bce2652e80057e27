"""A real, cone-adapted, band-limited discrete shearlet transform that is a Parseval frame on any image size.

The windows follow Easley, Labate and Lim (2008): Meyer-type square rings split the scales, and Meyer-type bumps
in the slope of the frequency, which are shears of one another, split each ring into directions.
Level 1 is the finest. Level j holds frequencies from 2^-(j+2) to 2^-j cycles per pixel.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from scipy import fft

# Finest level first. Doubling the directions at every second level is parabolic scaling: width = length².
DIRECTIONS = (16, 16, 8, 8, 4)
SMALLEST_BAND_PX = 16

Shape = tuple[int, int]


def _fade(x: np.ndarray) -> np.ndarray:
    """Meyer's smooth step from 1 at x <= 0 to 0 at x >= 1, such that fade(x) + fade(1 - x) = 1."""
    x = np.clip(x, 0, 1)
    return (1 + np.cos(np.pi * x * x * (3 - 2 * x))) / 2


def _lowpass_power(fy: np.ndarray, fx: np.ndarray, level: int) -> np.ndarray:
    """The squared window of all that is coarser than `level`."""
    return _fade(2 ** (level + 2) * np.abs(fy) - 1) * _fade(2 ** (level + 2) * np.abs(fx) - 1)


def _ring(fy: np.ndarray, fx: np.ndarray, level: int) -> np.ndarray:
    """The squared window of a whole level."""
    finer = 1.0 if level == 1 else _lowpass_power(fy, fx, level - 1)
    return np.maximum(finer - _lowpass_power(fy, fx, level), 0).astype(np.float32)


def _shares(fy: np.ndarray, fx: np.ndarray, directions: int) -> tuple[np.ndarray, np.ndarray]:
    """A frequency lies in two neighbouring directions only: the first of them, and its share of the power."""
    flat = np.abs(fy) <= np.abs(fx)
    larger = np.where(flat, fx, fy)
    ratio = np.where(flat, fy, fx) / np.where(larger == 0, 1, larger)
    # A position around the square that grows with the angle: fy/fx in one cone, 2 - fx/fy in the other. Period 4.
    position = np.where(flat, ratio, 2 - ratio) * (directions / 4)
    below = np.floor(position)
    return below.astype(np.int8) % directions, _fade(position - below).astype(np.float32)


def _band_powers(fy: np.ndarray, fx: np.ndarray, level: int, directions: int) -> Iterator[np.ndarray]:
    """The squared windows of a level on the grid of column `fy` and row `fx`, in cycles per pixel."""
    ring = _ring(fy, fx, level)

    def power(below: np.ndarray, share: np.ndarray, direction: int) -> np.ndarray:
        return share * (below == direction) + (1 - share) * (below == (direction - 1) % directions)

    # Half a cycle per pixel is its own alias, so it lies in two mirrored directions. Sharing it keeps bands real.
    rows, columns = np.nonzero((np.abs(fy) == 0.5) | (np.abs(fx) == 0.5))
    everywhere, mirrored = _shares(fy, fx, directions), _shares(-fy[rows, 0], fx[0, columns], directions)
    for direction in range(directions):
        wedge = power(*everywhere, direction)
        wedge[rows, columns] = (wedge[rows, columns] + power(*mirrored, direction)) / 2
        yield ring * wedge


def paired_windows(fy: np.ndarray, fx: np.ndarray, level: int, directions: int) -> tuple[np.ndarray, np.ndarray]:
    """The windows of a level in brief: each frequency's first direction, and (2, ...) its gains in both."""
    ring, (first, share) = _ring(fy, fx, level), _shares(fy, fx, directions)
    return first, np.sqrt([ring * share, ring * (1 - share)])


def band_shape(shape: Shape, level: int) -> Shape:
    """A small grid, quick to transform, that holds a level's frequencies without loss."""
    if level == 1:
        return shape
    rows, columns = (
        min(side, fft.next_fast_len(max(-(-side // 2 ** (level - 1)), SMALLEST_BAND_PX), real=True)) for side in shape
    )
    return rows, columns


@lru_cache(maxsize=20)
def _bank(shape: Shape, grid: Shape, level: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each window on the half spectrum of `grid`, as the flat positions and the values where it is not zero."""
    fy = _row_frequencies(grid[0])[:, None] / shape[0]
    fx = np.arange(grid[1] // 2 + 1)[None, :] / shape[1]
    bank = []
    for power in _band_powers(fy, fx, level, DIRECTIONS[level - 1]):
        support = np.flatnonzero(power > 0)
        bank.append((support, np.sqrt(power.ravel()[support])))
    return bank


def _row_frequencies(rows: int) -> np.ndarray:
    return fft.ifftshift(np.arange(rows) - rows // 2)


def _lowpass(shape: Shape, levels: int) -> np.ndarray:
    power = _lowpass_power(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])[None, :], levels)
    return np.sqrt(power, dtype=np.float32)


def spectrum_of(image: np.ndarray) -> np.ndarray:
    """The half spectrum that `level_bands` takes."""
    return fft.rfft2(image.astype(np.float32, copy=False), norm="forward")


def level_bands(spectrum: np.ndarray, shape: Shape, level: int, decimated: bool = False) -> Iterator[np.ndarray]:
    """The bands of one level, a direction at a time. `decimated` samples the same bands on `band_shape`."""
    grid = band_shape(shape, level) if decimated else shape
    kept = spectrum if grid == shape else spectrum[_row_frequencies(grid[0]), : grid[1] // 2 + 1]
    source, wedge = kept.ravel(), np.zeros(kept.size, np.complex64)
    for support, window in _bank(shape, grid, level):
        wedge[support] = source[support] * window
        yield fft.irfft2(wedge.reshape(kept.shape), grid, norm="forward")
        wedge[support] = 0


def transform(image: np.ndarray, levels: int = 5) -> tuple[list[np.ndarray], np.ndarray]:
    """The undecimated bands of each level, as (directions, rows, columns), and the coarse remainder.

    The image is taken as periodic. The squares of all coefficients sum to the squares of the image.
    """
    spectrum, shape = spectrum_of(image), (image.shape[0], image.shape[1])
    bands = [np.stack(list(level_bands(spectrum, shape, level))) for level in range(1, levels + 1)]
    return bands, fft.irfft2(spectrum * _lowpass(shape, levels), shape, norm="forward")


def reconstruct(bands: Sequence[np.ndarray], coarse: np.ndarray) -> np.ndarray:
    """The image from what `transform` gave. The frame is Parseval, so its inverse is its adjoint."""
    shape = (coarse.shape[0], coarse.shape[1])
    spectrum = spectrum_of(coarse) * _lowpass(shape, len(bands))
    for level, directions in enumerate(bands, 1):
        for band, (support, window) in zip(directions, _bank(shape, shape, level), strict=True):
            spectrum.flat[support] += spectrum_of(band).flat[support] * window
    return fft.irfft2(spectrum, shape, norm="forward")
