"""Read NIfTI-1, NIfTI-2 and Analyze files by their header, which nibabel interprets.

ITK prefers the qform, pads a truncated file with zeros and turns NaN into 0. Both inflate more slowly than libdeflate.
"""

import gzip
import math
import re
import zlib
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import deflate
import nibabel
import numpy as np

from gleason.core.errors import InputError
from gleason.mri.geometry.volume import MOST_COMPRESSED, Volume, check_layout

_MAX_EXTENSION_BYTES = 2**26
_FIRST_READ = 2**16  # bytes; all of a mask or a crop
_GZIP = b"\x1f\x8b"
_PAIR = re.compile(r"\.(hdr|img)(\.gz)?$", re.IGNORECASE)
_QFORM = ("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z")
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # by the code for metres and for microns


def read_nifti(path: Path) -> Volume | None:
    """The one grey volume of a file, or of a pair named by either file; None for another format."""
    header_path, voxel_path = (_half(path, ".hdr"), _half(path, ".img")) if _PAIR.search(path.name) else (path, path)
    with header_path.open("rb") as file:
        stored = file.read(_FIRST_READ)
    paired, name = header_path is not voxel_path, str(path)
    if (header := _header(stored, paired)) is None:
        return None
    size, kind = header.get_data_shape(), header.get_data_dtype()
    start = max(header.get_data_offset(), 0 if paired else header.sizeof_hdr + 4)
    check_layout(size, len(kind) or math.prod(size[4:]), name)
    if kind.kind not in "iuf" or min(size) < 1 or start > _MAX_EXTENSION_BYTES:
        raise ValueError(f"its header gives {size} voxels of type {kind.name}, from byte {start}")
    stored = voxel_path.read_bytes() if paired or len(stored) == _FIRST_READ else stored
    content = _first_bytes(stored, voxel_path, start + math.prod(size) * kind.itemsize)
    voxels = np.ndarray(size[::-1], kind, content, start).astype(kind.newbyteorder("="), copy=False)
    if (scaling := header.get_slope_inter()) not in ((None, None), (1, 0), (1, None)):
        voxels = (voxels.astype("f8") * scaling[0] + (scaling[1] or 0)).astype("f8" if voxels.dtype == "f8" else "f4")
    steps = [abs(step) for step in header["pixdim"].tolist()[1:4]]
    is_nifti = isinstance(header, nibabel.Nifti1Header)
    if math.prod(size[3:]) > 1 or not (is_nifti or header_path.with_suffix(".mat").is_file()):
        return Volume.placed_as(voxels, itk_header(header_path), name)  # neither says where it lies in the patient
    voxels = voxels.reshape((*size, 1, 1)[2::-1])
    if not is_nifti:  # SPM keeps the geometry in a file of its own
        return _placed(
            voxels, nibabel.Spm2AnalyzeImage.from_filename(header_path).affine, steps, 1.0, name, len(size) < 3
        )
    return _placed_by_forms(voxels, header, steps, name, len(size) < 3)


def itk_header(path: Path) -> Any:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _half(path: Path, suffix: str) -> Path:
    stem = _PAIR.sub("", path.name)
    names = [stem + end for end in (suffix, suffix.upper(), f"{suffix}.gz")]
    for each in (path, *map(path.with_name, names)):
        if each.name in names and each.is_file():
            return each
    raise InputError(f"{path} is half of a pair, and {names[0]} is not beside it. Copy both.")


def _header(stored: bytes, paired: bool) -> Any:
    block = zlib.decompressobj(zlib.MAX_WBITS + 16).decompress(stored, 540) if stored.startswith(_GZIP) else stored
    order = "<" if block[:1] != b"\0" else ">"  # the first field is the header's size
    if block[344:348] in (b"n+1\0", b"ni1\0"):
        header = nibabel.Nifti1Header(block[:348], order, check=False)
    elif block[4:8] in (b"n+2\0", b"ni2\0"):
        header = nibabel.Nifti2Header(block[:540], order, check=False)
    else:
        return nibabel.spm2analyze.Spm2AnalyzeHeader(block[:348], order, check=False) if paired else None
    if not math.isfinite(header["scl_inter"]):
        header["scl_inter"] = 0
    return header


def _placed_by_forms(voxels: np.ndarray, header: Any, steps: list[float], name: str, planar: bool) -> Volume:
    """By the sform, which a registration updates, and else by the qform."""
    mm, (sform, _) = _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0), header.get_sform(coded=True)
    if sform is not None and _repeats_in_qform(sform.tolist(), header, max(voxels.shape)):
        return _placed(voxels, sform, steps, mm, name, planar)
    header["pixdim"][:4] = -1 if header["pixdim"][0] < 0 else 1, *(step or 1.0 for step in steps)
    if sform is None:
        bare = np.diag([*header["pixdim"][1:4] * (-1, -1, 1), 1])
        return _placed(voxels, header.get_qform() if header["qform_code"] else bare, steps, mm, name, planar)
    volume = _placed(voxels, sform, steps, mm, name, planar)
    with suppress(ValueError):  # a qform that is no rotation says nothing
        other = _placed(voxels, header.get_qform(), steps, mm, name, planar).affine
        corners = np.array(list(product(*((0, size - 1) for size in voxels.shape), [1])))
        if (apart_mm := np.linalg.norm(corners @ (volume.affine - other).T, axis=1).max()) > min(volume.spacing) / 2:
            remark = f"has an sform and a qform that lie up to {apart_mm:.3g} mm apart; the sform is used"
            return replace(volume, remarks=(remark,), qform=other)
    return volume


def _repeats_in_qform(sform: list[list[float]], header: Any, longest_side: int) -> bool:
    """True for the usual file, whose qform is unset or the same. nibabel takes longer over it than over the voxels."""
    if not int(header["qform_code"]):
        return True
    b, c, d, *origin = (float(header[field]) for field in _QFORM)
    a, (handed, x, y, z, *_) = math.sqrt(max(1 - b * b - c * c - d * d, 0)), header["pixdim"].tolist()
    z *= -1 if handed < 0 else 1
    rows = (
        (x * (1 - 2 * (c * c + d * d)), y * 2 * (b * c - a * d), z * 2 * (b * d + a * c), origin[0]),
        (x * 2 * (b * c + a * d), y * (1 - 2 * (b * b + d * d)), z * 2 * (c * d - a * b), origin[1]),
        (x * 2 * (b * d - a * c), y * 2 * (c * d + a * b), z * (1 - 2 * (b * b + c * c)), origin[2]),
    )
    return sum(map(math.dist, rows, sform)) * longest_side < x / 2


def _placed(voxels: np.ndarray, ras: np.ndarray, steps: list[float], mm: float, name: str, planar: bool) -> Volume:
    """The geometry is ITK's to the last bit wherever both take the same form, since that decides ties in resampling."""
    *axes, origin = [(-x, -y, z) for x, y, z, _ in ras.T.tolist()]
    if planar:
        axes[2] = tuple(np.cross(axes[0], axes[1]))
    lengths = [math.sqrt(x * x + y * y + z * z) for x, y, z in axes]
    if not (min(lengths) > 0 and math.isfinite(sum(lengths) + sum(origin))):
        raise ValueError(f"its header gives voxels of {lengths} mm at {origin}")
    steps = [step if abs(own - step) < 1e-4 * step else own for own, step in zip(lengths, steps, strict=True)]
    spacing = tuple(step * mm for step in steps[: 3 - planar]) + (1.0,) * planar
    direction = tuple([axes[column][row] / lengths[column] for row in range(3) for column in range(3)])
    return Volume(voxels, tuple(place * mm for place in origin), spacing, direction, name, planar)


def _first_bytes(content: bytes | bytearray, path: Path, size: int) -> bytes | bytearray:
    is_raw = path.suffix.lower() == ".img"  # whose first voxel may look like gzip's mark
    if content.startswith(_GZIP) and not is_raw and size < MOST_COMPRESSED * len(content):
        with suppress(deflate.DeflateError):
            if len(content := deflate.gzip_decompress(content, size)) == size:
                return content
        content = b""  # libdeflate takes one member of a known size; parallel compressors write several
        with suppress(EOFError, gzip.BadGzipFile, zlib.error), gzip.open(path) as members:
            content = members.read(size + 1)
    if len(content) < size:
        raise InputError(f"{path} is cut short or damaged: its header promises {size:,} bytes. Copy it again.")
    return content
