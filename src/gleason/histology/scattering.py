"""Shearlet scattering (after Bruna and Mallat 2013) of the separated stains, pooled over position and direction."""

from collections.abc import Iterator
from functools import lru_cache
from typing import ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field
from scipy import fft

from gleason.histology.group import FeatureGroup, Tile
from gleason.histology.shearlet import Shape, frequency_windows
from gleason.histology.stain import Stains, separate

DIRECTIONS = 8
WAVELENGTHS_UM = (8, 16, 32, 64)  # from a nucleus to a gland
MARGIN_UM = 16  # mirrored around the field, so that its opposite edges do not meet
FLOOR = 1e-3  # keeps the logarithm of an empty band finite

Channel = Literal["haematoxylin", "eosin", "density", "clear"]
_TURNS = np.arange(DIRECTIONS)[None, :] - np.arange(DIRECTIONS)[:, None]
# The mean and the first two harmonics in the angle between two directions, whatever the directions themselves.
_HARMONICS = np.stack([np.cos(2 * np.pi * order * _TURNS / DIRECTIONS) for order in range(3)])


class Scattering(FeatureGroup):
    """How much structure each stain has at each scale, and how that structure is itself laid out at coarser scales."""

    needs_scale: ClassVar[bool] = True
    channels: tuple[Channel, ...] = Field(("haematoxylin", "clear"), min_length=1)

    def names(self) -> list[str]:
        return [f"{channel}_{name}" for channel in self.channels for name in _names()]

    def measure(self, tile: Tile) -> np.ndarray:
        stains = tile.shared(separate)
        weights = _pooling_weights(stains)
        return np.concatenate(
            [list(_scatter(np.sqrt(getattr(stains, channel) + 0.05), weights)) for channel in self.channels]
        )


def _names() -> Iterator[str]:
    for level, wavelength in enumerate(WAVELENGTHS_UM):
        yield from (f"{wavelength}um_{name}" for name in ("strength", "sparsity", "local_order", "order", "skew"))
        for coarser in WAVELENGTHS_UM[level + 1 :]:
            yield from (f"{wavelength}um_in_{coarser}um_{name}" for name in ("strength", "along", "square"))


def _scatter(image: np.ndarray, weights: list[np.ndarray]) -> Iterator[float]:
    """The values of `_names`."""
    spectrum = fft.fft2(_padded(image, cv2.BORDER_REFLECT), norm="forward")
    for level, weight in enumerate(weights):
        bands = _bands(spectrum, weight.shape)
        moduli = np.abs(bands)
        flat, weight = moduli.reshape(DIRECTIONS, -1), weight.ravel()
        by_direction = flat @ weight + FLOOR
        strength = by_direction.mean()
        local = flat.mean(axis=0)
        yield np.log(strength)
        yield np.log(np.sqrt(local**2 @ weight + FLOOR**2) / strength)
        yield np.hypot(*(_WAVE @ flat)) @ weight / strength
        yield np.hypot(*(_WAVE @ by_direction)) / strength
        signed = bands.real.sum(axis=0).ravel()
        yield (signed * np.abs(signed)) @ weight / (signed**2 @ weight + FLOOR**2)
        if level + 1 < len(weights):
            envelopes = fft.fft2(moduli, norm="forward")
        for coarser in weights[level + 1 :]:
            second = np.abs(_bands(envelopes, coarser.shape)).reshape(DIRECTIONS, DIRECTIONS, -1) @ coarser.ravel()
            total, along, square = (_HARMONICS * (second + FLOOR / 10)).mean(axis=(1, 2))
            yield from (np.log(total / strength), along / total, square / total)


_WAVE = (
    np.stack([f(2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS) for f in (np.cos, np.sin)]).astype(np.float32)
    / DIRECTIONS
)


def _bands(spectra: np.ndarray, grid: Shape) -> np.ndarray:
    """The complex bands (..., directions, *grid) of the finest scale that `grid` can hold."""
    rows, columns = (fft.ifftshift(np.arange(side) - side // 2) for side in grid)
    kept = spectra[..., rows, :][..., columns]
    return fft.ifft2(kept[..., None, :, :] * _windows(grid), norm="forward", overwrite_x=True)


@lru_cache(maxsize=16)
def _windows(grid: Shape) -> np.ndarray:
    """Level 2 of an image twice the size of `grid`, which holds all of its frequencies."""
    rows, columns = (fft.ifftshift(np.arange(side) - side // 2) for side in grid)
    return frequency_windows((2 * grid[0], 2 * grid[1]), 2, DIRECTIONS, one_sided=True)[:, rows][:, :, columns].copy()


def _padded(image: np.ndarray, border: int) -> np.ndarray:
    """With a margin, at sides that halve evenly for each scale and are quick to transform."""
    step = 2 ** len(WAVELENGTHS_UM)
    rows, columns = (step * fft.next_fast_len(-(-(side + 2 * MARGIN_UM) // step)) - side for side in image.shape)
    return cv2.copyMakeBorder(image, rows // 2, rows - rows // 2, columns // 2, columns - columns // 2, border)


def _pooling_weights(stains: Stains) -> list[np.ndarray]:
    """The tissue on each scale's grid, summing to 1: glass and the margin do not count."""
    weights = [_padded(stains.tissue.astype(np.float32), cv2.BORDER_CONSTANT)]
    for _ in WAVELENGTHS_UM:
        weights.append(cv2.pyrDown(weights[-1]))
    return [weight / weight.sum() for weight in weights[1:]]
