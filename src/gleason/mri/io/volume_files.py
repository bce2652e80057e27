"""Read a volume from a NIfTI, Analyze, NRRD or MetaImage file."""

import math
import os
import re
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from gleason.core.errors import InputError
from gleason.core.file_kinds import Kind, is_second_half, kind_of
from gleason.mri.geometry.volume import MOST_COMPRESSED, Volume, check_layout
from gleason.mri.io.nifti import itk_header, read_nifti

_SLIGHT_SKEW, _MOST_SKEW = 1.0, 15.0  # degrees from a right angle; at the second, a volume is 3.5% too large
_NRRD_UNITS = re.compile(rb'\r?\n(?:space ?)?units: *"([^"]*)"')
_MM_PER_UNIT = {b"m": 1000.0, b"cm": 10.0, b"um": 0.001, b"micron": 0.001, b"microns": 0.001}


def read_volume(path: str | os.PathLike[str]) -> Volume:
    """The one grey volume in a file, rescaled as its header says. A 2D image becomes one slice, marked `planar`."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} {'is a folder, not a volume file' if path.is_dir() else 'does not exist'}.")
    if path.name.lower().endswith((".zip", ".7z", ".rar", ".tar", ".tar.gz", ".tgz")):
        raise InputError(f"{path} is an archive. Unpack it, and name the folder or the file inside.")
    try:
        return _checked_for_skew(read_nifti(path) or _read_with_itk(path))
    except InputError:
        raise
    except (RuntimeError, OSError, ValueError, KeyError, zlib.error, HeaderDataError, WrapStructError) as error:
        cause = str(error).strip().splitlines()[-1].rpartition("): ")[2].removeprefix("sitk::ERROR: ")
        raise InputError(f"{path} cannot be read as NIfTI, NRRD or MHA ({cause}). Export it again.") from None


def volume_files(paths: list[Path]) -> list[Path]:
    """The volumes among these files; of a pair, the header."""
    return [path for path in paths if kind_of(path) is Kind.VOLUME and not is_second_half(path)]


def _read_with_itk(path: Path) -> Volume:
    reader = itk_header(path)
    check_layout(reader.GetSize(), reader.GetNumberOfComponents(), str(path))
    return in_millimetres(Volume.from_sitk(itk_image(reader, path), str(path)), path)


def itk_image(reader: Any, path: Path) -> Any:
    """ITK sets aside all the memory that a header asks for before it looks whether the file holds as much."""
    voxels = math.prod(reader.GetSize()) * reader.GetNumberOfComponents()
    if path.suffix.lower() in (".nrrd", ".mha") and voxels > max(MOST_COMPRESSED * path.stat().st_size, 2**24):
        raise InputError(f"{path} is cut short or damaged: its header promises {voxels:,} voxels. Copy it again.")
    return reader.Execute()


def in_millimetres(volume: Volume, path: Path) -> Volume:
    """ITK takes a NRRD's lengths for millimetres, whatever its `space units` say."""
    with path.open("rb") as file:
        header = file.read(2**16).partition(b"\n\n")[0]
    if not (header.startswith(b"NRRD") and (unit := _NRRD_UNITS.search(header)) and unit[1] in _MM_PER_UNIT):
        return volume
    origin, spacing = (tuple(_MM_PER_UNIT[unit[1]] * x for x in each) for each in (volume.origin, volume.spacing))
    return replace(volume, origin=origin, spacing=spacing)


def _checked_for_skew(volume: Volume) -> Volume:
    """Voxels are placed by their true axes, but shapes are measured as if those were at right angles."""
    a, b, c, d, e, f, g, h, i = volume.direction
    cosine = max(abs(a * b + d * e + g * h), abs(a * c + d * f + g * i), abs(b * c + e * f + h * i))
    if (degrees := math.degrees(math.asin(min(cosine, 1)))) < _SLIGHT_SKEW:
        return volume
    skew = f"has axes that are skewed by {degrees:.2g}°"
    if degrees > _MOST_SKEW or abs(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)) < 0.5:
        raise InputError(f"{volume.name} {skew}. Resample it onto a rectangular grid.")
    return volume.remarking(f"{skew}, which shape features do not allow for")
