"""Shearlet scattering (after Bruna and Mallat 2013) of the separated stains, pooled over position and direction."""

from collections.abc import Iterator
from functools import lru_cache
from typing import ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field
from scipy import fft

from gleason.histology.features.group import FeatureGroup, Tile
from gleason.histology.shearlet import Shape, frequency_windows
from gleason.histology.stain import separate

DIRECTIONS = 8
WAVELENGTHS_UM = (8, 16, 32, 64)  # from a nucleus to a gland; a level is a position in these
FIRST_SHAPE_LEVEL = 1  # the shape of anything finer tells of the scanner's sharpness
FIRST_LAYOUT_LEVEL = 2
MARGIN_UM = 16  # mirrored around the field, so that its opposite edges do not meet
FLOOR = 1e-3  # keeps the logarithm of an empty band finite

Channel = Literal["haematoxylin", "clear", "eosin"]
_ANGLES = 2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS  # doubled, since a direction has no head or tail
_WAVE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32) / DIRECTIONS


class Scattering(FeatureGroup):
    """How much structure each map has at each scale, and how that structure is itself laid out at coarser scales."""

    needs_scale: ClassVar[bool] = True
    # Eosin is told by hue, which JPEG and scanners record coarsely.
    finest_um: dict[Channel, Literal[8, 16, 32, 64]] = Field({"haematoxylin": 8, "clear": 8, "eosin": 32}, min_length=1)

    def names(self) -> list[str]:
        return [f"{channel}_{name}" for channel, first in self._first_levels() for name in _names(first)]

    def measure(self, tile: Tile) -> np.ndarray:
        stains = tile.shared(separate)
        weights = _pooling_weights(stains.tissue)
        # The root keeps a few very dark spots from outweighing the rest.
        maps = [(np.sqrt(getattr(stains, channel) + 0.05), first) for channel, first in self._first_levels()]
        return np.array([value for image, first in maps for value in _scatter(image, weights, first)], dtype=float)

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


def _scatter(image: np.ndarray, weights: list[np.ndarray], first: int) -> Iterator[float]:
    """The values of `_names`."""
    spectrum = fft.fft2(_padded(image, cv2.BORDER_REFLECT), norm="forward")
    for level in range(first, len(WAVELENGTHS_UM)):
        filtered = _cropped(spectrum, weights[level].shape) * _windows(weights[level].shape)
        if level == 0:  # folding the spectrum samples the same bands at every second point, for a quarter of the work
            rows, columns = weights[1].shape
            filtered = filtered[:, :rows] + filtered[:, rows:]
            filtered = filtered[..., :columns] + filtered[..., columns:]
        bands = fft.ifft2(filtered, norm="forward", overwrite_x=True)
        moduli, weight = np.abs(bands), weights[max(level, 1)].ravel()
        flat = moduli.reshape(DIRECTIONS, -1)
        local = flat.mean(axis=0)
        strength = local @ weight + FLOOR
        yield np.log(strength)
        if level >= FIRST_SHAPE_LEVEL:
            yield np.log(np.sqrt(local**2 @ weight + FLOOR**2) / strength)
            yield np.hypot(*(_WAVE @ flat)) @ weight / strength
            signed = bands.real.sum(axis=0).ravel()
            yield (signed * np.abs(signed)) @ weight / (signed**2 @ weight + FLOOR**2)
        if layouts := _layout_levels(level):
            envelopes = fft.fft2(moduli, norm="forward")
            for coarser in layouts:
                along, across = _layout(envelopes, weights[coarser])
                yield from (np.log((along + across) / strength), (along - across) / (along + across))


def _layout(envelopes: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The mean modulus of each envelope's coarser band in the envelope's own direction, and at right angles to it."""
    kept = _cropped(envelopes, weight.shape)
    filtered = np.stack([kept, np.roll(kept, DIRECTIONS // 2, axis=0)]) * _windows(weight.shape)
    moduli = np.abs(fft.ifft2(filtered, norm="forward", overwrite_x=True))
    return (moduli.reshape(2, DIRECTIONS, -1) @ weight.ravel()).mean(axis=1) + FLOOR / 10


def _cropped(spectra: np.ndarray, grid: Shape) -> np.ndarray:
    """The lowest frequencies of `spectra` (..., rows, columns), as many as `grid` has."""
    for axis, side in zip((-2, -1), grid, strict=True):
        spectra = spectra.take((np.arange(side) + side // 2) % side - side // 2, axis)
    return spectra


@lru_cache(maxsize=16)
def _windows(grid: Shape) -> np.ndarray:
    """Level 2 of an image twice the size of `grid`, which holds all of its frequencies."""
    return frequency_windows(grid, 2, DIRECTIONS, one_sided=True, spacing=2)


def _padded(image: np.ndarray, border: int) -> np.ndarray:
    """With a margin, at sides that halve evenly for each scale and are quick to transform."""
    step = 2 ** len(WAVELENGTHS_UM)
    rows, columns = (step * fft.next_fast_len(-(-(side + 2 * MARGIN_UM) // step)) - side for side in image.shape)
    return cv2.copyMakeBorder(image, rows // 2, rows - rows // 2, columns // 2, columns - columns // 2, border)


def _pooling_weights(tissue: np.ndarray) -> list[np.ndarray]:
    """The tissue on each level's grid, summing to 1: glass and the margin do not count."""
    weights = [_padded(tissue.astype(np.float32), cv2.BORDER_CONSTANT)]
    for _ in WAVELENGTHS_UM:
        weights.append(cv2.pyrDown(weights[-1]))
    return [weight / weight.sum() for weight in weights[1:]]
