"""The texture features, other than shearlets, against which the paper compares itself."""

from collections.abc import Sequence
from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field

from gleason.histology.features.group import FeatureGroup, Tile
from gleason.histology.features.paper.grey import grey_of

_ROOT2 = np.sqrt(2)
# The four taps of the Geronimo-Hardin-Massopust multiwavelet (Strela et al. 1999). Each maps a pair of samples to
# two scaling coefficients (rows 0 and 1) and two wavelet coefficients (rows 2 and 3).
GHM_TAPS = (
    np.array(
        [
            [[6 * _ROOT2, 16], [-1, -3 * _ROOT2], [-1, -3 * _ROOT2], [_ROOT2, 6]],
            [[6 * _ROOT2, 0], [9, 10 * _ROOT2], [9, -10 * _ROOT2], [-9 * _ROOT2, 0]],
            [[0, 0], [9, -3 * _ROOT2], [9, -3 * _ROOT2], [9 * _ROOT2, -6]],
            [[0, 0], [-1, 0], [-1, 0], [-_ROOT2, 0]],
        ]
    )
    / 20
)
_BANDS = ("L1", "L2", "H1", "H2")


class Multiwavelet(FeatureGroup):
    """The energy and entropy of each subband of the GHM multiwavelet transform."""

    levels: int = Field(2, ge=1, le=4)

    def names(self) -> Sequence[str]:
        return [
            f"level{level}_{_BANDS[down]}{_BANDS[across]}_{statistic}"
            for level, down, across in self._subbands()
            for statistic in ("energy", "entropy")
        ]

    def measure(self, tile: Tile) -> np.ndarray:
        levels = multiwavelet_transform(tile.shared(grey_of), self.levels)
        return np.ravel(
            [_energy_and_entropy(levels[level - 1][down, across]) for level, down, across in self._subbands()]
        )

    def _subbands(self) -> list[tuple[int, int, int]]:
        """All but the low-pass ones that the next level splits."""
        everything = product(range(1, self.levels + 1), range(4), range(4))
        return [subband for subband in everything if subband[0] == self.levels or max(subband[1:]) > 1]


def multiwavelet_transform(image: np.ndarray, levels: int) -> list[np.ndarray]:
    """The 16 subbands of each level, as (4, 4, rows, columns), of an image taken as periodic.

    A multiwavelet takes pairs of samples. Each sample x becomes (√2 x, x) / √3, which keeps its energy and turns a
    constant into one that has no detail. Rows and columns beyond a multiple of 2^levels are left out.
    """
    rows, columns = (side - side % 2**levels for side in image.shape)
    repeat = np.array([_ROOT2, 1], np.float32) / np.float32(np.sqrt(3))
    coarse, found = np.multiply.outer(np.outer(repeat, repeat), image[:rows, :columns]), []
    for _ in range(levels):
        for _ in range(2):  # down, then across: each pass ends by swapping the two
            coarse = _split_rows(coarse).transpose(1, 0, 3, 2)
        found.append(coarse)
        coarse = coarse[:2, :2]
    return found


def _split_rows(pairs: np.ndarray) -> np.ndarray:
    even, odd = pairs[:, :, ::2], pairs[:, :, 1::2]
    samples = np.stack([even, odd, np.roll(even, -1, axis=2), np.roll(odd, -1, axis=2)])
    return np.tensordot(GHM_TAPS.astype(pairs.dtype), samples, axes=([0, 2], [0, 1]))


def _energy_and_entropy(band: np.ndarray) -> tuple[float, float]:
    """The mean square, and the entropy in bits of the squares' shares less its greatest, so that size is no matter."""
    squares = np.square(band, dtype=float)
    energy = squares.mean()
    ratios = squares[squares > 0] / energy
    return energy, -(ratios * np.log2(ratios)).sum() / band.size


class Gabor(FeatureGroup):
    """The mean and spread of the modulus of scikit-image's Gabor filters, each an octave wide."""

    wavelengths_px: tuple[Annotated[int, Field(ge=2, le=128)], ...] = Field((4, 8, 16, 32), min_length=1, max_length=16)
    directions: int = Field(6, ge=1, le=36)

    def names(self) -> Sequence[str]:
        return [f"{length}px_{degrees:.0f}deg_{part}" for length, degrees in self._filters() for part in ("mean", "sd")]

    def measure(self, tile: Tile) -> np.ndarray:
        from scipy import fft
        from skimage.filters import gabor_kernel

        grey = tile.shared(grey_of)
        rows, columns = grey.shape
        kernels = [gabor_kernel(1 / length, np.radians(degrees)) for length, degrees in self._filters()]
        margin = max(max(kernel.shape) for kernel in kernels) // 2
        padded = np.pad(grey - grey.mean(), margin, "symmetric")  # the kernels would let a little of the mean through
        shape = [fft.next_fast_len(side) for side in padded.shape]
        spectrum, values = fft.fft2(padded, shape), []
        for kernel in kernels:
            top, left = (margin + side // 2 for side in kernel.shape)
            response = fft.ifft2(spectrum * fft.fft2(kernel.astype(np.complex64), shape), overwrite_x=True)
            modulus = np.abs(response[top : top + rows, left : left + columns])
            values += [modulus.mean(), modulus.std()]
        return np.array(values)

    def _filters(self) -> list[tuple[int, float]]:
        return list(product(dict.fromkeys(self.wavelengths_px), np.arange(self.directions) * 180 / self.directions))


class OrientedGradients(FeatureGroup):
    """The mean and spread, over the image, of scikit-image's HOG blocks of 2 × 2 cells."""

    cell_px: int = Field(8, ge=2, le=128)
    directions: int = Field(9, ge=2, le=36)

    def names(self) -> Sequence[str]:
        cells = product(("mean", "sd"), range(4), range(self.directions))
        return [f"cell{cell}_direction{direction}_{part}" for part, cell, direction in cells]

    def measure(self, tile: Tile) -> np.ndarray:
        from skimage.feature import hog

        grey = tile.shared(grey_of)
        if min(grey.shape) < 2 * self.cell_px:
            return np.full(8 * self.directions, np.nan)
        blocks = hog(grey, self.directions, (self.cell_px,) * 2, (2, 2)).reshape(-1, 4 * self.directions)
        return np.concatenate([blocks.mean(axis=0, dtype=float), blocks.std(axis=0, dtype=float)])
