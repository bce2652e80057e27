"""PyRadiomics' undecimated wavelet bands, within a box.

The sums are PyWavelets' own, term by term and in its order: a flat patch gives ±10⁻¹⁶, and 0 is the edge of a bin.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from gleason.core.compiled import compiled
from gleason.mri.features.settings import Setting
from gleason.mri.geometry.volume import Box, Volume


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
        bands = _bands(low.astype(precision, copy=False), passes)
        low = next(bands)
        if level >= setting.start_level:
            yield from (band[inner] for band in bands)
    yield low


def _bands(array: np.ndarray, passes: list[tuple[int, np.ndarray, np.ndarray]]) -> Iterator[np.ndarray]:
    """Lowest first. One branch at a time, since fresh memory costs more than the sums."""
    if not passes:
        yield array
        return
    for half in _split(array, *passes[0]):
        yield from _bands(half, passes[1:])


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


def _split(array: np.ndarray, axis: int, weights: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The low and the high band along one axis."""
    if axis == 2:  # `_weighted_rows` is quick along the last axis, so filter along another
        return _split(array.swapaxes(1, 2), 1, weights, sources).swapaxes(2, 3)
    before, after = array.shape[:axis], array.shape[axis + 1 :]
    rows = np.ascontiguousarray(array).reshape(*before or (1,), array.shape[axis], -1)
    bands = np.zeros((2, len(rows), len(sources), rows.shape[2]), array.dtype)
    _weighted_rows(rows, weights, sources, bands)
    return bands.reshape(2, *before, len(sources), *after)


@compiled
def _weighted_rows(rows: np.ndarray, weights: np.ndarray, sources: np.ndarray, bands: np.ndarray) -> None:
    for block in range(len(rows)):
        for place in range(len(sources)):
            low, high = bands[0, block, place], bands[1, block, place]
            for term in range(0, sources.shape[1], 2):  # a wavelet's length is even
                first, second = rows[block, sources[place, term]], rows[block, sources[place, term + 1]]
                a, b = weights[0, place, term], weights[0, place, term + 1]
                c, d = weights[1, place, term], weights[1, place, term + 1]
                for k in range(len(low)):
                    u, v = first[k], second[k]
                    low[k], high[k] = low[k] + a * u + b * v, high[k] + c * u + d * v
