"""Read a volume from a NIfTI, NRRD or MetaImage file."""

import os
import zlib
from pathlib import Path

from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from gleason.core.errors import InputError
from gleason.mri.geometry.volume import Volume, check_layout
from gleason.mri.io.nifti import read_nifti


def read_volume(path: str | os.PathLike[str]) -> Volume:
    """The one grey volume in a file, rescaled as its header says. A 2D image becomes one slice, marked `planar`."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} {'is a folder, not a volume file' if path.is_dir() else 'does not exist'}.")
    if path.name.lower().endswith((".zip", ".7z", ".rar", ".tar", ".tar.gz", ".tgz")):
        raise InputError(f"{path} is an archive. Unpack it, and name the folder or the file inside.")
    try:
        return read_nifti(path) or _read_with_itk(path)
    except InputError:
        raise
    except (RuntimeError, OSError, ValueError, KeyError, zlib.error, HeaderDataError, WrapStructError) as error:
        cause = str(error).strip().splitlines()[-1].rpartition("): ")[2].removeprefix("sitk::ERROR: ")
        raise InputError(f"{path} cannot be read as NIfTI, NRRD or MHA ({cause}). Export it again.") from None


def _read_with_itk(path: Path) -> Volume:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    check_layout(reader.GetSize(), reader.GetNumberOfComponents(), str(path))
    return Volume.from_sitk(reader.Execute(), str(path))
