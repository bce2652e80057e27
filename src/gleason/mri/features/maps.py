"""Voxel maps: at each voxel of a region, the features of the kernel around it."""

import math
from collections.abc import Iterator

import numpy as np

from gleason.core.errors import InputError
from gleason.mri.features.families import SHAPE_FAMILIES, family
from gleason.mri.features.families.kernels import Kernels
from gleason.mri.features.families.lattice import Lattice
from gleason.mri.features.families.region import Region
from gleason.mri.features.filters.image_types import filtered_images
from gleason.mri.features.params import Params
from gleason.mri.features.preprocessing import prepare
from gleason.mri.features.settings import VoxelSetting
from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.volume import Volume, grown

MAX_MAPPED_VOXELS = 2**22  # a family's 24 features then take 0.8 GB
MAX_KERNEL_PAIRS = 2**22
_PAIRS_AT_ONCE = 2**17  # of places and directions, in a batch of kernels


class Maps:
    """The maps of one region, named as its features are. They are computed as they are iterated, a family at a time.

    Like PyRadiomics', they cover the region's box and a kernel's radius around it.
    """

    def __init__(self, image: Volume, outline: Outline, params: Params, voxel_setting: VoxelSetting) -> None:
        self._params, self._voxel_setting = params, voxel_setting
        self._families = {name: wanted for name, wanted in params.by_family.items() if name not in SHAPE_FAMILIES}
        if not self._families:
            raise InputError("featureClass names only shape, which has no voxel maps. Add a family such as firstorder.")
        self.names = [name for name in params.names if name.split("_")[-2] in self._families]
        mask_name = outline.grid.name
        self._image, outline, _ = prepare(image, outline, params.setting, filtered=True)
        if (voxels := outline.voxels) > MAX_MAPPED_VOXELS:
            raise InputError(
                f"{mask_name}: the region has {voxels:,} voxels, above the limit of {MAX_MAPPED_VOXELS:,} for voxel "
                "maps. Map a part of it, or use a coarser resampledPixelSpacing."
            )
        self._box = grown(outline.box, voxel_setting.kernelRadius, self._image.array.shape)
        near = outline.within(self._box, self._image)
        self.grid, self._mapped = near.grid, near.as_mask().array

    def __iter__(self) -> Iterator[tuple[str, Volume]]:
        radius, settings = self._voxel_setting.kernelRadius, self._params.by_image_type
        seen = self._mapped if self._voxel_setting.maskedKernel else np.ones_like(self._mapped)
        lattice = Lattice(seen, self.grid.spacing[::-1], radius)
        centres, places = lattice.voxels[self._mapped[seen]], np.flatnonzero(self._mapped)
        for kind, setting in settings.items():
            for image_name, array in filtered_images(kind, self._image, self._box, setting):
                defined = array is not None and np.isfinite(intensities := array[seen]).all()
                for name, wanted in self._families.items():
                    columns = np.full((len(wanted), len(centres)), np.nan)
                    if defined:
                        # PyRadiomics bins in double precision for a first-order map, whatever the image's.
                        own = intensities.astype(np.float64) if name == "firstorder" else intensities
                        _fill(columns, name, wanted, Region(own, lattice, setting, image_name), centres, radius)
                    for feature, column in zip(wanted, columns, strict=True):
                        voxels = np.full(self._mapped.shape, self._voxel_setting.initValue)
                        voxels.ravel()[places] = column
                        yield f"{image_name}_{name}_{feature}", self.grid.with_array(voxels)


def _fill(
    columns: np.ndarray, name: str, wanted: tuple[str, ...], region: Region, centres: np.ndarray, radius: int
) -> None:
    """One family's features, [feature, centre], a batch of kernels at a time."""
    setting, lattice = region.setting, region.lattice
    radii = tuple(0 if axis == setting.flat_axis else min(radius, n - 1) for axis, n in enumerate(lattice.shape))
    places = math.prod(2 * each + 1 for each in radii)
    pairs = places * max(len(lattice.steps(distances, setting.flat_axis)) for distances in ((1,), setting.distances))
    if pairs > MAX_KERNEL_PAIRS:
        raise InputError(
            f"kernelRadius {radius} and distances {list(setting.distances)} give {pairs:,} pairs of voxels to a "
            f"kernel, above the limit of {MAX_KERNEL_PAIRS:,}. Lower either, or set `force2D: true`."
        )
    at_once = max(_PAIRS_AT_ONCE // max(pairs, 1), 1)
    for first in range(0, len(centres), at_once):
        batch = slice(first, first + at_once)
        found = family(name).kernel_features(Kernels(region, centres[batch], radii), wanted)
        for feature, column in zip(wanted, columns, strict=True):
            column[batch] = found.get(feature, np.nan)
