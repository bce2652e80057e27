"""PyRadiomics' undecimated wavelet bands, within a box.

The sums are PyWavelets' own, term by term and in its order: a flat patch gives ±10⁻¹⁶, and 0 is the edge of a bin.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, pairwise

import numpy as np

from gleason.core.compiled import compiled
from gleason.mri.features.settings import Setting
from gleason.mri.geometry.volume import Box, Volume

Pass = tuple[int, np.ndarray, np.ndarray]  # an axis, and for each place its terms' weights and sources


def wavelet_bands(image: Volume, box: Box, setting: Setting) -> Iterator[np.ndarray]:
    """Periodic, with odd axes lengthened by their first voxel. Each level filters the last one's low band."""
    precision = np.float32 if image.array.dtype == np.float32 else np.float64
    filters, shape = _filters(setting.wavelet, precision), image.array.shape
    axes = [axis for axis in (2, 1, 0) if axis != setting.flat_axis]

    # From the box backwards: the places that each level must yield, and the terms that it sums for them.
    places, levels = [np.arange(side.start, side.stop) for side in box], []
    for _ in range(setting.start_level + setting.level):
        inner = tuple(slice(*own.searchsorted([side.start, side.stop])) for own, side in zip(places, box, strict=True))
        passes = []
        for axis in axes:
            taps, sources = _terms(places[axis], shape[axis] + shape[axis] % 2, filters.shape[1])
            places[axis] = np.flatnonzero(np.bincount(sources.ravel()))
            passes.append((axis, np.ascontiguousarray(filters[:, taps]), places[axis].searchsorted(sources)))
        levels.append((inner, passes))

    low = image.array
    for axis, felt in enumerate(places):
        low = low.take(felt, axis, mode="wrap")
    for level, (inner, passes) in enumerate(reversed(levels)):
        bands = _bands(low.astype(precision, copy=False), passes, _workspace(low.shape, passes, precision))
        low = next(bands)
        if level >= setting.start_level:
            yield from (band[inner] for band in bands)
    yield low


def _workspace(shape: tuple[int, ...], passes: list[Pass], precision: type) -> list[np.ndarray]:
    """Room for each pass's two bands, in one block for every branch: fresh memory costs more than the sums."""
    extent, shapes = list(shape), []
    for axis, _, sources in passes:
        extent[axis] = len(sources)
        shapes.append((2, *extent))
    stops = list(accumulate(map(math.prod, shapes), initial=0))
    block: np.ndarray = np.empty(stops[-1], precision)
    return [block[start:stop].reshape(own) for (start, stop), own in zip(pairwise(stops), shapes, strict=True)]


def _bands(array: np.ndarray, passes: list[Pass], workspace: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Lowest first, one branch at a time."""
    if not passes:
        yield array.copy()
        return
    _split(array, *passes[0], workspace[0])
    for half in workspace[0]:
        yield from _bands(half, passes[1:], workspace[1:])


@cache
def _filters(wavelet: str, precision: type) -> np.ndarray:
    """The low and the high pass, as responses to an impulse: in single precision they are not the doubles, rounded."""
    import pywt

    length = pywt.Wavelet(wavelet).dec_len
    return np.array(pywt.swt(np.eye(length, dtype=precision)[length // 2], wavelet, level=1)[0])


def _terms(places: np.ndarray, period: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """For each place, a row of the filter's taps and a row of the places that they weigh."""
    newest, taps = places[:, None] + length // 2, np.arange(length)
    past_end = newest - period
    taps = np.where(taps <= past_end, past_end - taps, taps)
    return taps, (newest - taps) % period


def _split(array: np.ndarray, axis: int, weights: np.ndarray, sources: np.ndarray, bands: np.ndarray) -> None:
    """Write the low and the high band along one axis."""
    array, blocks = np.ascontiguousarray(array), math.prod(array.shape[:axis])
    if axis == 2:
        _weighted_columns(array, weights, sources, bands)
    else:
        rows = array.reshape(blocks, array.shape[axis], -1)
        _weighted_rows(rows, weights, sources, bands.reshape(2, blocks, len(sources), -1))


@compiled
def _weighted_columns(slices: np.ndarray, weights: np.ndarray, sources: np.ndarray, bands: np.ndarray) -> None:
    """`_weighted_rows` is quick only across lines, so each slice is turned for it, and turned back."""
    depth, height, width = slices.shape
    turned, halves = np.empty((1, width, height), slices.dtype), np.empty((2, 1, len(sources), height), slices.dtype)
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                turned[0, x, y] = slices[z, y, x]
        _weighted_rows(turned, weights, sources, halves)
        for half in range(2):
            for y in range(height):
                for x in range(len(sources)):
                    bands[half, z, y, x] = halves[half, 0, x, y]


@compiled
def _weighted_rows(rows: np.ndarray, weights: np.ndarray, sources: np.ndarray, bands: np.ndarray) -> None:
    for block in range(len(rows)):
        for place in range(len(sources)):
            low, high = bands[0, block, place], bands[1, block, place]
            for k in range(len(low)):
                low[k] = high[k] = 0
            for term in range(0, sources.shape[1], 2):  # a wavelet's length is even
                first, second = rows[block, sources[place, term]], rows[block, sources[place, term + 1]]
                a, b = weights[0, place, term], weights[0, place, term + 1]
                c, d = weights[1, place, term], weights[1, place, term + 1]
                for k in range(len(low)):
                    u, v = first[k], second[k]
                    low[k], high[k] = low[k] + a * u + b * v, high[k] + c * u + d * v
