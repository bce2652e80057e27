"""The paper's colour features: a histogram of each channel of RGB, YCbCr, HSV, CIELAB and CIELUV."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numba import njit
from pydantic import Field

from gleason.core.compiled import compiled
from gleason.histology.features.group import FeatureGroup, Tile, some_of

# What each histogram spans: all that sRGB can reach. Grey lies on no bin's edge, where rounding would decide its bin.
RANGES = {
    "red": (0, 255),
    "green": (0, 255),
    "blue": (0, 255),
    "y": (0, 255),
    "cb": (0, 255),
    "cr": (0, 255),
    "hue": (0, 1),
    "saturation": (0, 1),
    "value": (0, 1),
    "lab_l": (0, 100),
    "lab_a": (-87, 99),
    "lab_b": (-108, 95),
    "luv_l": (0, 100),
    "luv_u": (-84, 176),
    "luv_v": (-135, 108),
}
CHANNELS = tuple(RANGES)

_LIMITS = np.array(list(RANGES.values()), dtype=float)
_SRGB = np.arange(256) * (1 / 255)
_LINEAR = np.where(_SRGB > 0.04045, ((_SRGB + 0.055) / 1.055) ** 2.4, _SRGB / 12.92)
_XN, _ZN = 0.95047, 1.08883  # the D65 white
_UN, _VN = 4 * _XN / (_XN + 15 + 3 * _ZN), 9 / (_XN + 15 + 3 * _ZN)
_RUN = 264  # pixels at a time: few enough to stay in the first cache, and no power of two, which would alias in it

Channels = Annotated[tuple[str, ...], some_of(CHANNELS, "channel")]


class Colour(FeatureGroup):
    channels: Channels = Field(CHANNELS, min_length=1)
    bins: int = Field(30, ge=2, le=256)

    def names(self) -> Sequence[str]:
        return [f"{channel}_{number:02}" for channel in self.channels for number in range(self.bins)]

    def measure(self, tile: Tile) -> np.ndarray:
        return colour_histograms(tile.rgb, self.bins)[[CHANNELS.index(name) for name in self.channels]].ravel()


def colour_histograms(rgb: np.ndarray, bins: int = 30) -> np.ndarray:
    """The share of the pixels in each of `bins` equal bins over `RANGES`, as (15, bins).

    Colours are converted in float64: YCbCr by ITU-R BT.601, CIELAB and CIELUV from sRGB under D65.
    """
    return _count(np.require(rgb, np.uint8, ["C", "W"]).reshape(-1), bins) / (rgb.size // 3)


@njit(inline="always")
def cube_root(t: float) -> float:
    """Exact to rounding for t from 0.008 to 1.1. Unlike the C library's, it runs on several pixels at once."""
    root = 0.1914 + t * (2.3 + t * (-2.95 + t * 1.48))
    for _ in range(3):  # Halley's method triples the digits each time
        cube = root * root * root
        root *= (cube + 2 * t) / (2 * cube + t)
    return root


@njit(inline="always")
def _hue(red: float, green: float, blue: float) -> float:
    """HSV's hue as a share of the circle; 0 for grey."""
    top = max(red, green, blue)
    spread = top - min(red, green, blue)
    sector = 4.0 if blue == top else 2.0 if green == top else 0.0
    lead = red - green if blue == top else blue - red if green == top else green - blue
    hue = (sector + lead / spread) / 6
    return 0.0 if spread == 0 else hue + 1 if hue < 0 else hue


@compiled
def hues(colours: np.ndarray) -> np.ndarray:
    """The hue of each row of RGB."""
    return np.array([_hue(np.float64(colour[0]), np.float64(colour[1]), np.float64(colour[2])) for colour in colours])


@njit(inline="always")
def _lab_curve(t: float) -> float:
    return cube_root(t) if t > 0.008856 else 7.787 * t + 16 / 116


@compiled
def _count(pixels: np.ndarray, bins: int) -> np.ndarray:
    counts = np.zeros(15 * bins, np.int64)
    values, cells = np.zeros((15, _RUN)), np.empty((15, _RUN), np.uint32)
    for start in range(0, len(pixels), 3 * _RUN):
        run = pixels[start : start + 3 * _RUN]
        size = len(run) // 3
        for i in range(size):
            for c in range(3):
                values[c, i], values[9 + c, i] = run[3 * i + c], _LINEAR[run[3 * i + c]]
        _convert(values.reshape(-1))
        for c in range(15):
            low, step = _LIMITS[c, 0], (_LIMITS[c, 1] - _LIMITS[c, 0]) / bins
            per_step = 1 / step
            for i in range(_RUN):
                edge = np.floor((values[c, i] - low) * per_step + 0.5)  # the nearest edge decides, as in NumPy
                below = edge - 1 if values[c, i] < edge * step + low else edge
                cells[c, i] = np.int32(min(max(below, 0.0), bins - 1.0) + c * bins)
        for i in range(size):
            for c in range(15):
                counts[cells[c, i]] += 1
    return counts.reshape(15, bins)


@compiled
def _convert(values: np.ndarray) -> None:
    """Fill 15 runs laid end to end, of which the first three hold RGB and runs 9 to 11 hold linear RGB."""
    for i in range(_RUN):
        r, g, b = values[i] * (1 / 255), values[_RUN + i] * (1 / 255), values[2 * _RUN + i] * (1 / 255)
        top = max(r, g, b)
        values[3 * _RUN + i] = 65.481 * r + 128.553 * g + 24.966 * b + 16
        values[4 * _RUN + i] = -37.797 * r - 74.203 * g + 112.0 * b + 128
        values[5 * _RUN + i] = 112.0 * r - 93.786 * g - 18.214 * b + 128
        values[6 * _RUN + i] = _hue(r, g, b)
        values[7 * _RUN + i] = (top - min(r, g, b)) / top if top > 0 else 0.0
        values[8 * _RUN + i] = top
    for i in range(_RUN):
        r, g, b = values[9 * _RUN + i], values[10 * _RUN + i], values[11 * _RUN + i]
        x = 0.412453 * r + 0.357580 * g + 0.180423 * b
        y = 0.212671 * r + 0.715160 * g + 0.072169 * b
        z = 0.019334 * r + 0.119193 * g + 0.950227 * b
        fy = _lab_curve(y)
        lightness = 116 * fy - 16 if y > 0.008856 else 903.3 * y
        per_sum = 1 / (x + 15 * y + 3 * z + 2.0**-52)
        values[9 * _RUN + i] = 116 * fy - 16
        values[10 * _RUN + i] = 500 * (_lab_curve(x * (1 / _XN)) - fy)
        values[11 * _RUN + i] = 200 * (fy - _lab_curve(z * (1 / _ZN)))
        values[12 * _RUN + i] = lightness
        values[13 * _RUN + i] = 13 * lightness * (4 * x * per_sum - _UN)
        values[14 * _RUN + i] = 13 * lightness * (9 * y * per_sum - _VN)
