"""Read the usual NIfTI-1 files without ITK, which is left the rare layouts and the contested geometries.

ITK pads a truncated file with zeros and turns NaN into 0. It also inflates at half of libdeflate's speed, and takes
longer over a header than a lesion's features take.
"""

import math
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import deflate
import numpy as np

from gleason.core.errors import InputError

_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_HEADER_BYTES = 348
_MAX_EXTENSION_BYTES = 2**26
_GZIP = b"\x1f\x8b"
_SCANNER = 1  # the code of a transform to the scanner's coordinates

Geometry = tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]]  # origin, spacing and direction, as in ITK


@dataclass(frozen=True)
class Nifti:
    """A single file that holds one grey volume, by its header."""

    path: Path
    header: bytes
    order: str

    @classmethod
    def open(cls, path: Path) -> Self | None:
        """None for any other file."""
        with path.open("rb") as file:
            header = file.read(4096)
        if header.startswith(_GZIP):
            try:
                header = zlib.decompressobj(zlib.MAX_WBITS + 16).decompress(header, _HEADER_BYTES)
            except zlib.error:
                return None
        if header[344:348] != b"n+1\0":
            return None
        nifti = cls(path, header, "<" if header[:4] == _HEADER_BYTES.to_bytes(4, "little") else ">")
        (rank, *sizes), (datatype,), (start,) = nifti._at(40, "8h"), nifti._at(70, "h"), nifti._at(108, "f")
        one_volume = 2 <= rank <= 7 and min(sizes[:rank]) > 0 and math.prod(sizes[3:rank]) == 1
        usual = datatype in _TYPES and _HEADER_BYTES <= start <= _MAX_EXTENSION_BYTES
        return nifti if one_volume and usual else None

    def _at(self, offset: int, layout: str) -> tuple[Any, ...]:
        return struct.unpack_from(self.order + layout, self.header, offset)

    @property
    def size(self) -> tuple[int, ...]:
        rank, *sizes = self._at(40, "8h")
        return tuple(sizes[: min(rank, 3)])

    @property
    def steps(self) -> tuple[float, ...]:
        return self._at(80, "3f")[: len(self.size)]

    def plain_geometry(self) -> Geometry | None:
        """ITK's, to the last bit, where it is sure to take the `sform`: that is orthogonal, in mm, and uncontested."""
        (qform, sform), (units,), steps = self._at(252, "2h"), self._at(123, "B"), self.steps
        if len(steps) < 3 or units & 7 not in (0, 2) or not (sform == _SCANNER or (sform > 0 and qform == 0)):
            return None
        rows = self._at(280, "12f")
        *axes, origin = ((-rows[k], -rows[4 + k], rows[8 + k]) for k in range(4))  # from RAS to LPS
        lengths = [math.sqrt(x * x + y * y + z * z) for x, y, z in axes]
        if not all(abs(length - step) < 1e-4 * step for length, step in zip(lengths, steps, strict=True)):
            return None
        direction = np.array(axes).T / lengths
        if not (np.abs(direction @ direction.T - np.eye(3)).max() < 1e-5 and math.isfinite(sum(origin))):
            return None
        return origin, steps, tuple(direction.ravel().tolist())

    def voxels(self) -> np.ndarray:
        """Rescaled as the header says, and indexed (z, y, x)."""
        kind, (start, slope, intercept) = _TYPES[self._at(70, "h")[0]], self._at(108, "3f")
        needed = int(start) + math.prod(self.size) * np.dtype(kind).itemsize
        stored = self.path.read_bytes()
        content = _inflate(stored, needed) if stored.startswith(_GZIP) else stored
        if len(content) < needed:
            raise InputError(
                f"{self.path} is cut short or damaged: its header promises {needed:,} bytes. Copy it again."
            )
        voxels = np.ndarray(self.size[::-1], self.order + kind, content, int(start)).astype(kind, copy=False)
        slope = slope if math.isfinite(slope) and slope else 1.0  # as ITK takes an unset one
        intercept = intercept if math.isfinite(intercept) else 0.0
        if (slope, intercept) == (1, 0):
            return voxels
        return (voxels.astype(np.float64) * slope + intercept).astype("f8" if kind == "f8" else "f4")


def _inflate(packed: bytes, size: int) -> bytes | bytearray:
    """The first `size` bytes, or fewer if the stream is broken."""
    try:
        if len(content := deflate.gzip_decompress(packed, size)) == size:
            return content
    except deflate.DeflateError:
        pass
    import gzip  # libdeflate takes one member of a known size; parallel compressors write several
    import io

    try:
        return gzip.GzipFile(fileobj=io.BytesIO(packed)).read(size + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        return b""
