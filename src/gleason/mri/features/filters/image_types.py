"""PyRadiomics' image types. Each is computed within the lesion's box only, from as much around it as it can feel."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product

import numpy as np

from gleason.mri.features.filters.laplacian import laplacians
from gleason.mri.features.filters.wavelets import wavelet_bands
from gleason.mri.features.settings import Setting
from gleason.mri.geometry.volume import Box, Volume, grown, shifted

Images = Iterable[np.ndarray | None]  # None where the image is too small for the filter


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


def _gradient(image: Volume, box: Box, setting: Setting) -> Images:
    import SimpleITK as sitk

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
    "LoG": laplacians,
    "Wavelet": wavelet_bands,
    "Square": _pointwise(lambda x, peak: (1 / np.sqrt(peak) * x) ** 2),
    "SquareRoot": _pointwise(lambda x, peak: np.sign(x) * np.sqrt(np.abs(x) * peak)),
    "Logarithm": _pointwise(lambda x, peak: np.sign(x) * np.log(np.abs(x) + 1) * (peak / np.log(peak + 1))),
    "Exponential": _pointwise(lambda x, peak: np.exp(np.log(peak) / peak * x)),
    "Gradient": _gradient,
}
