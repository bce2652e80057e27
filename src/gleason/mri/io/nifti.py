"""Read NIfTI files by their header, which nibabel interprets.

ITK pads a truncated file with zeros and turns NaN into 0. Both inflate at half of libdeflate's speed.
"""

import gzip
import math
import zlib
from contextlib import suppress
from pathlib import Path

import deflate
import numpy as np
from nibabel import Nifti1Header, Nifti2Header

from gleason.core.errors import InputError
from gleason.mri.geometry.volume import Volume, check_layout

_MAX_EXTENSION_BYTES = 2**26
_FIRST_READ = 2**16  # bytes; all of a mask or a crop
_GZIP = b"\x1f\x8b"
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # by the code for metres and for microns


def read_nifti(path: Path) -> Volume | None:
    """The one grey volume of a NIfTI file; None for a file of another format."""
    with path.open("rb") as file:
        block = stored = file.read(_FIRST_READ)
    if block.startswith(_GZIP):
        block = zlib.decompressobj(zlib.MAX_WBITS + 16).decompress(block, Nifti2Header.sizeof_hdr)
    if not (form := Nifti1Header if block[344:348] == b"n+1\0" else Nifti2Header if block[4:8] == b"n+2\0" else None):
        return None
    header = form(block[: form.sizeof_hdr], "<" if block[0] else ">", check=False)
    size, kind, start = header.get_data_shape(), header.get_data_dtype(), header.get_data_offset()
    check_layout(size, len(kind) or math.prod(size[4:]), str(path))
    if kind.kind not in "iuf" or min(size) < 1 or not form.sizeof_hdr <= start <= _MAX_EXTENSION_BYTES:
        raise ValueError(f"its header gives {size} voxels of type {kind.name}, from byte {start}")
    stored = stored if len(stored) < _FIRST_READ else path.read_bytes()
    content = _first_bytes(stored, path, start + math.prod(size) * kind.itemsize)
    voxels = np.ndarray((*size, 1, 1)[2::-1], kind, content, start).astype(kind.newbyteorder("="), copy=False)
    if (scaling := header.get_slope_inter()) not in ((None, None), (1, 0)):
        voxels = (voxels.astype("f8") * scaling[0] + scaling[1]).astype("f8" if voxels.dtype == "f8" else "f4")
    if voxels.size < math.prod(size):
        raise InputError(f"{path} is a series of {size[3:]} images in time. Save the one that you want as a file.")
    return Volume(voxels, *_geometry(header, len(size) < 3), str(path), planar=len(size) < 3)


def _geometry(header: Nifti1Header, planar: bool) -> tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]]:
    """Origin, spacing and direction in LPS. Where the forms agree these are ITK's to the last bit, and so its ties."""
    steps, mm = header["pixdim"].tolist()[1:4], _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    affine, _ = header.get_sform(coded=True)
    if affine is not None or (affine := header.get_qform(coded=True)[0]) is not None:
        *axes, origin = [(-x, -y, z) for x, y, z, _ in affine.T.tolist()]
    else:
        *axes, origin = np.eye(4, 3) * [abs(step) or 1.0 for step in steps]
    if planar:
        axes[2] = tuple(np.cross(axes[0], axes[1]))
    lengths = [math.sqrt(x * x + y * y + z * z) for x, y, z in axes]
    if not (min(lengths) > 0 and math.isfinite(sum(lengths) + sum(origin))):
        raise ValueError(f"its header gives voxels of {lengths} mm at {origin}")
    steps = [step if abs(own - step) < 1e-4 * step else own for own, step in zip(lengths, steps, strict=True)]
    spacing = tuple(step * mm for step in steps[: 3 - planar]) + (1.0,) * planar
    direction = tuple([axes[column][row] / lengths[column] for row in range(3) for column in range(3)])
    return tuple(place * mm for place in origin), spacing, direction


def _first_bytes(content: bytes | bytearray, path: Path, size: int) -> bytes | bytearray:
    if content.startswith(_GZIP):
        with suppress(deflate.DeflateError):
            if len(content := deflate.gzip_decompress(content, size)) == size:
                return content
        content = b""  # libdeflate takes one member of a known size; parallel compressors write several
        with suppress(EOFError, gzip.BadGzipFile, zlib.error), gzip.open(path) as members:
            content = members.read(size + 1)
    if len(content) < size:
        raise InputError(f"{path} is cut short or damaged: its header promises {size:,} bytes. Copy it again.")
    return content
