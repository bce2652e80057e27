"""The Laplacian of a Gaussian, as ITK computes it, within a box."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from gleason.mri.features.settings import Setting
from gleason.mri.geometry.volume import Box, Volume, grown

_FELT_SIGMAS = 17  # a recursive Gaussian's weights are down to 10⁻¹⁰ here, far below its result's single precision


def laplacians(image: Volume, box: Box, setting: Setting) -> Iterator[np.ndarray | None]:
    """ITK's scale-normalised Laplacian of a recursive Gaussian, with each pass as a matrix that yields only the box.

    The passes keep ITK's order and its rounding to single precision, so that no voxel falls into another bin.
    """
    axes = (2, 1) if image.planar else (2, 1, 0)
    shape, spacing = image.array.shape, image.spacing[::-1]
    for sigma in dict.fromkeys(setting.sigma):
        if any(shape[axis] < max(4, math.ceil(sigma / spacing[axis]) + 1) for axis in axes):
            yield None
            continue
        passes, felt = {}, list(box)
        for axis in axes:
            felt[axis], passes[axis] = _gaussian_passes(shape[axis], box[axis], sigma, spacing[axis])
        source = image.array[tuple(felt)].astype(np.float64)
        total = np.zeros((), np.float32)
        for derived in axes:
            term = source
            for axis in (derived, *(other for other in axes if other != derived)):
                term = _along(axis, passes[axis][int(axis == derived)], term).astype(np.float32).astype(np.float64)
            total = (total + term / spacing[derived] ** 2).astype(np.float32)
        yield total


def _along(axis: int, matrix: np.ndarray, array: np.ndarray) -> np.ndarray:
    depth, height, width = array.shape
    if axis == 0:
        return (matrix @ array.reshape(depth, -1)).reshape(-1, height, width)
    return matrix @ array if axis == 1 else (array.reshape(-1, width) @ matrix.T).reshape(depth, height, -1)


def _gaussian_passes(length: int, side: slice, sigma_mm: float, spacing_mm: float) -> tuple[slice, np.ndarray]:
    """The stretch of a line that `side` feels, and the matrices from it to the smoothed and twice-derived `side`.

    Past its ends, the stretch repeats its end values.
    """
    weights, tails = _deriche_kernels(sigma_mm / spacing_mm)
    last = weights.shape[1] - 1
    (felt,) = grown((side,), int(_FELT_SIGMAS * sigma_mm / spacing_mm) + 2, (length,))
    gaps = np.minimum(np.abs(np.arange(side.start, side.stop)[:, None] - np.arange(felt.start, felt.stop)), last)
    matrices = weights.take(gaps, axis=1)
    matrices[:, :, [0, -1]] = tails[:, gaps[:, [0, -1]]]
    matrices[1] *= sigma_mm**2
    return felt, matrices


@lru_cache(maxsize=64)
def _deriche_kernels(sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Weights at 0, 1, 2, ... voxels for a Gaussian and its second derivative, and their sums from there outwards.

    Each is two damped waves (Deriche 1993, with the constants of Farnebäck and Westin 2006), scaled to be exact on a
    parabola.
    """
    steps = np.arange(int(36 * sigma) + 4)
    waves = np.exp(np.outer([-1.3932 - 0.6681j, -1.3732 - 2.0787j], steps / sigma))
    smooth, curved = ([[1.3530 + 1.8151j, -0.3531 + 0.0902j], [-1.3563 + 5.2318j, 0.3446 - 2.2355j]] @ waves).real
    smooth /= 2 * smooth.sum() - smooth[0]
    curved -= smooth * (2 * curved.sum() - curved[0])
    weights = np.array([smooth, curved / (curved @ steps**2)])
    return weights, weights[:, ::-1].cumsum(axis=1)[:, ::-1]
