"""Read a volume from a NIfTI, NRRD or MetaImage file."""

import os
from pathlib import Path

from gleason.core.errors import InputError
from gleason.mri.geometry.volume import Volume, check_layout
from gleason.mri.io.nifti import Nifti


def read_volume(path: str | os.PathLike[str]) -> Volume:
    """The one grey volume in a file, rescaled as its header says. A 2D image becomes one slice, marked `planar`."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} {'is a folder, not a volume file' if path.is_dir() else 'does not exist'}.")
    if path.name.lower().endswith((".zip", ".7z", ".rar", ".tar", ".tar.gz", ".tgz")):
        raise InputError(f"{path} is an archive. Unpack it, and name the folder or the file inside.")
    try:
        return _read(path)
    except (RuntimeError, OSError) as error:
        cause = str(error).strip().splitlines()[-1].rpartition("): ")[2].removeprefix("sitk::ERROR: ")
        raise InputError(f"{path} cannot be read as NIfTI, NRRD or MHA ({cause}). Export it again.") from None


def _read(path: Path) -> Volume:
    nifti = Nifti.open(path)
    if nifti and (geometry := nifti.plain_geometry()):
        check_layout(nifti.size, 1, str(path))
        return Volume(nifti.voxels(), *geometry, str(path))
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    if nifti:
        reader.SetImageIO("NiftiImageIO")  # saves asking every format in turn
    reader.ReadImageInformation()
    check_layout(reader.GetSize(), reader.GetNumberOfComponents(), str(path))
    if nifti and not min(nifti.steps) < 0:  # a negative step is ITK's to interpret
        return Volume.placed_as(nifti.voxels(), reader, str(path))
    return Volume.from_sitk(reader.Execute(), str(path))
