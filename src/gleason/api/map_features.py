"""`gleason map`."""

import warnings
from pathlib import Path

from gleason.core.errors import InputError
from gleason.core.public import public
from gleason.features.modalities import ParamsSource
from gleason.run.ownership import Outputs
from gleason.run.progress import progress_bar, warn


@public
def map_features(
    image: str | Path,
    *,
    mask: str | Path,
    out: str | Path,
    params: ParamsSource | None = None,
    roi: str | None = None,
    series: str | None = None,
    quiet: bool = False,
) -> list[Path]:
    """Write a NIfTI map of each radiomic feature. `gleason.mri.voxel_maps` gives them in memory.

    Parameters
    ----------
    image : path
        A NIfTI, NRRD or MHA file, or a DICOM folder.
    mask : path
        The region to map: the same kinds of file, a DICOM SEG, an RTSTRUCT or a `.seg.nrrd`.
    out : path
        The folder for the maps. Those of an earlier run are replaced.
    params : path or dict, optional
        A PyRadiomics parameter file, with its `voxelSetting`. Otherwise its 93 features, in kernels of radius 1.
    roi, series : str, optional
        Which region of the mask, by name or label; and which volume of a DICOM folder.
    quiet : bool
        Show no progress bar.

    Returns
    -------
    list of Path
        The files, such as `out/original_glcm_Contrast.nii.gz`.

    Examples
    --------
    >>> files = gleason.map_features("t2.nii.gz", mask="lesion.nii.gz", out="maps")
    """
    import SimpleITK as sitk

    from gleason.mri.lesion_features import lazy_maps

    with warnings.catch_warnings(record=True) as remarks:  # on how the files were read
        maps = lazy_maps(image, mask, params, roi, series or "")
    for remark in remarks:
        warn(str(remark.message))
    files = {name: f"{name}.nii.gz" for name in maps.names}
    outputs = Outputs.folder(out, files.values(), [image, mask, params])
    with outputs as folder, progress_bar("Maps", len(files), quiet) as advance:
        for name, volume in maps:
            try:
                sitk.WriteImage(volume.with_array(volume.array.astype("float32")).to_sitk(), folder / files[name])
            except RuntimeError:
                raise InputError(f"cannot write {folder / files[name]}. Is the disk full?") from None
            advance(1)
    return [outputs.place / file for file in files.values()]
