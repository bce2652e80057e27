"""PyRadiomics' image types. Each is computed within the lesion's box only, from as much around it as it can feel."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import product

import numpy as np
import SimpleITK as sitk

from gleason.mri.settings import Setting
from gleason.mri.volume import Box, Volume, grown, shifted

Images = Iterable[np.ndarray | None]  # None where the image is too small for the filter

_FELT_SIGMAS = 17  # a recursive Gaussian's weights are down to 10⁻¹⁰ here, far below its result's single precision


def image_names(kind: str, setting: Setting) -> list[str]:
    """What an image type's feature names start with, in the order of its images."""
    if kind == "LoG":
        return [f"log-sigma-{str(sigma).replace('.', '-')}-mm-3D" for sigma in dict.fromkeys(setting.sigma)]
    if kind == "Wavelet":
        low, *details = map("".join, product("LH", repeat=2 if setting.force2D else 3))
        prefixes = ["wavelet", *(f"wavelet{level}" for level in range(2, setting.level + 1))]
        return [*(f"{prefix}-{band}" for prefix in prefixes for band in details), f"{prefixes[-1]}-{low}"]
    return [kind.lower()]


def filtered_images(kind: str, image: Volume, box: Box, setting: Setting) -> Iterator[tuple[str, np.ndarray | None]]:
    """Each image of this type, by name, within the box."""
    return zip(image_names(kind, setting), FILTERS[kind](image, box, setting), strict=True)


def _laplacians(image: Volume, box: Box, setting: Setting) -> Images:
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


def _wavelets(image: Volume, box: Box, setting: Setting) -> Images:
    """Undecimated and periodic, odd axes lengthened by their first voxel. Each level filters the last one's low band."""
    import pywt

    wavelet = pywt.Wavelet(setting.wavelet)
    axes = [axis for axis in (2, 1, 0) if axis != setting.flat_axis]
    reach = wavelet.dec_len // 2 * (setting.start_level + setting.level)
    felt, inner = [], []
    for axis, (side, n) in enumerate(zip(box, image.array.shape, strict=True)):
        period, margin, length = n + n % 2, reach if axis in axes else 0, side.stop - side.start
        start, stop = side.start - margin, side.stop + margin + (length % 2 if margin else 0)
        if margin and (start < 0 or stop > n):  # the whole period, since PyWavelets sums in another order at its ends
            start, stop = 0, period
        felt.append(np.arange(start, stop) % n)
        inner.append(slice(side.start - start, side.stop - start))
    low = image.array[np.ix_(*felt)]
    for level in range(setting.start_level + setting.level):
        bands = pywt.swtn(low, wavelet, level=1, axes=axes)[0]
        low, *details = (bands[name] for name in sorted(bands))
        if level >= setting.start_level:
            yield from (band[tuple(inner)] for band in details)
    yield low[tuple(inner)]


def _gradient(image: Volume, box: Box, setting: Setting) -> Images:
    felt = grown(box, 1, image.array.shape)
    magnitude = sitk.GradientMagnitude(image.crop(felt).to_sitk(), setting.gradientUseSpacing)
    yield sitk.GetArrayFromImage(magnitude)[shifted(box, felt, -1)]


def _pointwise(function: Callable[[np.ndarray, float], np.ndarray]) -> Callable[[Volume, Box, Setting], Images]:
    """A function of the intensities and of the image's largest magnitude, which it leaves in place."""

    def apply(image: Volume, box: Box, _setting: Setting) -> Images:
        peak = max(-float(image.array.min()), float(image.array.max()))
        yield function(image.array[box].astype(np.float64), peak) if peak else None

    return apply


FILTERS: dict[str, Callable[[Volume, Box, Setting], Images]] = {
    "Original": lambda image, box, _: [image.array[box]],
    "LoG": _laplacians,
    "Wavelet": _wavelets,
    "Square": _pointwise(lambda x, peak: (1 / np.sqrt(peak) * x) ** 2),
    "SquareRoot": _pointwise(lambda x, peak: np.sign(x) * np.sqrt(np.abs(x) * peak)),
    "Logarithm": _pointwise(lambda x, peak: np.sign(x) * np.log(np.abs(x) + 1) * (peak / np.log(peak + 1))),
    "Exponential": _pointwise(lambda x, peak: np.exp(np.log(peak) / peak * x)),
    "Gradient": _gradient,
}
