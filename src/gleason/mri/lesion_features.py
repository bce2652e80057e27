"""The features and voxel maps of one lesion, from whatever the user holds."""

import os
import warnings
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from gleason.core.errors import InputError
from gleason.core.public import at_home
from gleason.mri.features.engine import features_within
from gleason.mri.features.maps import Maps
from gleason.mri.features.params import Params, ParamsLike, read_map_params, read_params
from gleason.mri.features.settings import Setting
from gleason.mri.geometry.alignment import Outline, outline_of
from gleason.mri.geometry.placement import placed
from gleason.mri.geometry.volume import Volume
from gleason.mri.io.volume_files import read_volume

if TYPE_CHECKING:
    import SimpleITK as sitk

Source: TypeAlias = "str | os.PathLike[str] | sitk.Image | Volume"

_PLACEMENT_REMEDY = "For the first, set `correctMask: true`; for the second, mend it with SimpleITK's CopyInformation."
MAX_MAP_BYTES = 2**32  # of all the maps that `voxel_maps` returns


def radiomics(
    image: Source, mask: Source, params: ParamsLike = None, label: float | str | None = None
) -> dict[str, float]:
    """PyRadiomics' features under its names, by default its 107. An undefined one is NaN.

    Parameters
    ----------
    image
        A SimpleITK image, or the path of a NIfTI, NRRD or MHA file or of a DICOM folder.
    mask
        The same, or the path of a DICOM SEG, an RTSTRUCT or a `.seg.nrrd`.
    params
        A PyRadiomics parameter file, its content, or just settings, such as `{"binWidth": 10}`.
    label
        The region's number or name. By default the `label` setting, else the mask's only region, else label 1.

    Returns
    -------
    dict
        Each feature's value, under a name such as `original_glcm_Contrast`.

    Examples
    --------
    >>> import numpy as np, SimpleITK as sitk
    >>> image = sitk.GetImageFromArray(np.arange(27.0).reshape(3, 3, 3))
    >>> radiomics(image, image > 10)["original_firstorder_Mean"]
    18.5
    """
    volume, outline, params = _lesion(image, mask, read_params(params), label)
    return dict(zip(params.names, features_within(volume, outline, params).tolist(), strict=True))


def voxel_maps(
    image: Source, mask: Source, params: ParamsLike = None, label: float | str | None = None
) -> "dict[str, sitk.Image]":
    """PyRadiomics' voxel-based feature maps: at each voxel of the region, the features of the kernel around it.

    Parameters
    ----------
    image, mask, label
        As for `radiomics`.
    params
        As for `radiomics`, with a `voxelSetting`: `kernelRadius` in voxels (1), `maskedKernel` (true: a kernel sees
        only the region) and `initValue` (0: the value outside the region).

    Returns
    -------
    dict
        A SimpleITK image of each feature but shape, by default 93. It covers the region's box and a kernel's radius
        around it, in the image's physical space, and is NaN where a kernel leaves the feature undefined.

    Examples
    --------
    >>> import numpy as np, SimpleITK as sitk
    >>> image = sitk.GetImageFromArray(np.arange(27.0).reshape(3, 3, 3))
    >>> maps = voxel_maps(image, image >= 0, {"featureClass": {"firstorder": ["Range"]}})
    >>> maps["original_firstorder_Range"][1, 1, 1]
    26.0
    """
    maps = lazy_maps(image, mask, params, label)
    if (size := 8 * len(maps.names) * maps.grid.array.size) > MAX_MAP_BYTES:
        raise InputError(
            f"these {len(maps.names):,} maps would take {size / 2**30:.1f} GiB, above the limit of "
            f"{MAX_MAP_BYTES / 2**30:.0f} GiB. Name fewer features, or use `gleason map`, which writes each in turn."
        )
    return {name: volume.to_sitk()[:, :, 0] if volume.planar else volume.to_sitk() for name, volume in maps}


def lazy_maps(
    image: Source, mask: Source, params: ParamsLike = None, label: float | str | None = None, series: str = ""
) -> Maps:
    """The maps of `voxel_maps`, checked and not yet computed. `series` picks among the volumes of a DICOM folder."""
    params, voxel_setting = read_map_params(params)
    return Maps(*_lesion(image, mask, params, label, series), voxel_setting)


def _lesion(
    image: Source, mask: Source, params: Params, label: float | str | None, series: str = ""
) -> tuple[Volume, Outline, Params]:
    if not isinstance(label, Real | str | None):
        raise InputError(f"label is of type {type(label).__name__}. Give one region's number or name.")
    image, mask = (at_home(each) if isinstance(each, str | os.PathLike) else each for each in (image, mask))
    volume = _volume(image, "the image", series)
    params = params.in_plane if volume.planar else params
    return volume, _outline(mask, volume, params.setting, label), params


def _volume(source: Source, name: str, series: str = "") -> Volume:
    if isinstance(source, Volume):
        return source
    if not isinstance(source, str | os.PathLike):
        import SimpleITK as sitk

        if isinstance(source, sitk.Image):
            return Volume.from_sitk(source, name)
        raise InputError(f"{name} is of type {type(source).__name__}. Give a path or a SimpleITK image.")
    if _is_plain(source):
        return read_volume(source)
    from gleason.mri.io.dicom.series import read_image

    return read_image(Path(source), series)


def _outline(mask: Source, image: Volume, setting: Setting, label: float | str | None) -> Outline:
    """With no row to carry them, remarks on how the files were read are warnings."""
    outline, is_raster = _drawn(mask, image, setting.label if label is None else label)
    if is_raster:
        asked = "correctMask" in setting.model_fields_set and setting.correctMask
        outline = placed(outline, image, "position" if asked else None, _PLACEMENT_REMEDY)
    for volume in (image, outline.grid):
        for remark in volume.remarks:
            warnings.warn(f"{volume.name} {remark}.", stacklevel=4)
    return outline


def _drawn(mask: Source, image: Volume, label: float | str | None) -> tuple[Outline, bool]:
    """The region on its mask's grid, and whether the mask is a label image."""
    if isinstance(mask, str | os.PathLike) and (isinstance(label, str) or not _is_plain(mask)):
        from gleason.mri.io.masks import pick, read_regions
        from gleason.mri.io.region import refuse_other_frame

        regions = read_regions(Path(mask), image, named=label is not None)
        is_only = label is None and len(regions) == 1
        region = regions[0] if is_only else pick(regions, str(1 if label is None else label))
        refuse_other_frame(region.source, region.frame_of_reference, image)
        return region.outline(image), region.is_raster
    if isinstance(label, str):
        raise InputError(f"the mask is an image in memory, whose regions have no names. Give a number for '{label}'.")
    return outline_of(_volume(mask, "the mask"), image, label), True


def _is_plain(path: str | os.PathLike[str]) -> bool:
    """Whether the file can be read without importing the DICOM libraries, which take longer than the features."""
    name = os.fspath(path).lower()
    return name.endswith((".nii", ".nii.gz", ".nrrd", ".mha", ".mhd")) and not name.endswith(".seg.nrrd")
