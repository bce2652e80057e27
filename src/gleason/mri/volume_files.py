"""Read a volume from a NIfTI, NRRD or MetaImage file."""

import math
import os
from pathlib import Path

import deflate
import numpy as np
import SimpleITK as sitk

from gleason.core.errors import InputError
from gleason.mri.volume import Volume, check_layout

_NIFTI_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_MAX_HEADER_BYTES = 2**26


def read_volume(path: str | os.PathLike[str]) -> Volume:
    """The one grey volume in a file, rescaled as its header says. A 2D image becomes one slice, marked `planar`."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} {'is a folder, not a volume file' if path.is_dir() else 'does not exist'}.")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    if nifti := path.name.lower().endswith((".nii", ".nii.gz")):
        reader.SetImageIO("NiftiImageIO")  # saves asking every format in turn
    try:
        reader.ReadImageInformation()
        check_layout(reader.GetSize(), reader.GetNumberOfComponents(), str(path))
        voxels = _nifti_voxels(path, reader) if nifti else None
        if voxels is None:
            return Volume.from_sitk(reader.Execute(), str(path))
        return Volume.placed_as(voxels, reader, str(path))
    except (RuntimeError, OSError) as error:
        cause = str(error).strip().splitlines()[-1].rpartition("): ")[2].removeprefix("sitk::ERROR: ")
        raise InputError(f"{path} cannot be read as NIfTI, NRRD or MHA ({cause}). Export it again.") from None


def _nifti_voxels(path: Path, header: sitk.ImageFileReader) -> np.ndarray | None:
    """The voxels of a NIfTI-1 file, or None for the rare layouts that are left to ITK.

    ITK inflates three times slower than libdeflate, pads a truncated file with zeros and turns NaN into 0.
    """
    field = header.GetMetaData
    kind = _NIFTI_TYPES.get(int(field("datatype")))
    if kind is None:
        return None
    count, start = math.prod(header.GetSize()), int(float(field("vox_offset")))
    needed = start + count * np.dtype(kind).itemsize
    if not 348 <= start <= _MAX_HEADER_BYTES:
        return None
    content = path.read_bytes()
    if content[:2] == b"\x1f\x8b":
        content = _inflate(content, needed)
    if len(content) < needed:
        raise InputError(f"{path} is cut short or damaged: its header promises {needed:,} bytes. Copy it again.")
    if min(float(field(f"pixdim[{axis}]")) for axis in (1, 2, 3)) < 0:
        return None
    order = "<" if content[:4] == (348).to_bytes(4, "little") else ">"
    voxels = np.frombuffer(content, order + kind, count, start).astype(kind, copy=False)
    slope, intercept = np.frombuffer(content, order + "f4", 2, 112).tolist()
    if not math.isfinite(slope + intercept) or slope == 0 or (slope, intercept) == (1, 0):
        return voxels
    return (voxels.astype(np.float64) * slope + intercept).astype("f8" if kind == "f8" else "f4")


def _inflate(packed: bytes, size: int) -> bytes:
    """The first `size` bytes, or fewer if the stream is broken."""
    try:
        if len(content := deflate.gzip_decompress(packed, size)) == size:
            return content
    except deflate.DeflateError:
        pass
    import gzip  # libdeflate takes one member of a known size; parallel compressors write several
    import io
    import zlib

    try:
        return gzip.GzipFile(fileobj=io.BytesIO(packed)).read(size + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        return b""
