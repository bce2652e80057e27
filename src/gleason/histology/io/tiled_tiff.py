"""Generic and OME TIFF in tiles. OpenSlide would read 12 bits as near black, and miss an OME pyramid."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from gleason.core.errors import InputError
from gleason.histology.io.images import read_header, significant_bits
from gleason.histology.io.pyramid import Level, Pyramid, chunks
from gleason.histology.io.tiff import interpreted

MAX_CHUNK_PIXELS = 8192**2
DEPTH_SAMPLES = 8  # a side: so many of the file's tiles are looked at to learn its depth


class TiledTiff(Pyramid):
    def __init__(self, path: Path, tiff: TiffFile) -> None:
        self.path = path
        self.header = read_header(path)
        found = _levels_of(tiff)
        self._keyframes: list[Any] = [series.keyframe for series in found]
        for page in self._keyframes:
            _ = page.colormap  # read while the file is open
        self._decoders = [page.decode for page in self._keyframes]
        self._planes: list[list[Any]] = [list(series) for series in found]
        self.levels = tuple(
            Level(self._downsample(page), page.imagewidth, page.imagelength, (page.tilewidth, page.tilelength))
            for page in self._keyframes
        )
        if any(np.prod(level.chunk) > MAX_CHUNK_PIXELS for level in self.levels):
            raise InputError(f"{path.name} has tiles of over {MAX_CHUNK_PIXELS:,} pixels. Save it with smaller ones.")
        first, planes = self._keyframes[0], len(self._planes[0])
        # Bio-Formats saves a colour image as three grey planes.
        if planes > 1 and (planes != 3 or first.samplesperpixel > 1 or set(found[0].axes) & set("ZT")):
            raise InputError(f"{path.name} holds a stack of {planes} images. Save the H&E image on its own.")
        if first.dtype != np.uint8 and first.dtype.kind in "ui":
            self.bits = significant_bits(self._lightest())

    def channels(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        return interpreted(self.samples(level, x, y, width, height), self._keyframes[level])

    def samples(self, level: int, x: int, y: int, width: int, height: int, absent: int | None = None) -> np.ndarray:
        """The values as stored. Tiles that the file leaves out hold `absent`, by default white."""
        page, (chunk_width, chunk_height) = self._keyframes[level], self.levels[level].chunk
        across, down = -(-page.imagewidth // chunk_width), -(-page.imagelength // chunk_height)
        separate, *_, contiguous = page.shaped
        layers = list(product(self._planes[level], range(separate)))
        if absent is None:
            absent = np.iinfo(page.dtype).max if page.dtype.kind in "ui" else 1
        values = np.full((height, width, len(layers), contiguous), absent, page.dtype)
        with self.path.open("rb") as stream:
            for (layer, (plane, sample)), (top, bottom), (left, right) in product(
                enumerate(layers), chunks(y, y + height, chunk_height), chunks(x, x + width, chunk_width)
            ):
                index = (sample * down + top // chunk_height) * across + left // chunk_width
                if size := plane.databytecounts[index]:
                    stream.seek(plane.dataoffsets[index])
                    chunk = self._decoders[level](stream.read(size), index, jpegtables=plane.jpegtables)[0][0]
                    chunk = chunk[top % chunk_height :, left % chunk_width :][: bottom - top, : right - left]
                    values[top - y : bottom - y, left - x : right - x, layer] = chunk
        return values.reshape(height, width, -1)

    def _downsample(self, page: Any) -> float:
        """Levels' sizes are rounded, so a ratio within a pixel of a whole number is that number."""
        sides = [(self.header.width, page.imagewidth), (self.header.height, page.imagelength)]
        ratio = max(sides)[0] / max(sides)[1]
        return round(ratio) if all(abs(full / round(ratio) - side) < 1 for full, side in sides) else ratio

    def _lightest(self) -> int:
        """One depth must serve the whole slide, or a dark part would be brightened on its own."""
        index, level = len(self.levels) - 1, self.levels[-1]
        rows, columns = chunks(0, level.height, level.chunk[1]), chunks(0, level.width, level.chunk[0])
        lightest = 0
        for (top, bottom), (left, right) in product(*(c[:: len(c) // DEPTH_SAMPLES + 1] for c in (rows, columns))):
            try:
                lightest = max(lightest, self.samples(index, left, top, right - left, bottom - top, 0)[..., :3].max())
            except Exception:  # a damaged tile is counted when it is read for grading
                continue
        return lightest or 2 ** self._keyframes[0].bitspersample - 1


def _levels_of(tiff: TiffFile) -> list[TiffPageSeries]:
    """The first image and its reductions. An OME file's other images are other scenes, never reductions."""
    first = tiff.series[0]
    width, height = first.keyframe.imagewidth, first.keyframe.imagelength
    by_width: dict[int, TiffPageSeries] = {}
    for series in [*first.levels, *([] if tiff.is_ome else tiff.series[1:])]:
        page = series.keyframe
        alike = abs(page.imagewidth * height - page.imagelength * width) <= width + height
        if page.is_tiled and alike and page.imagewidth <= width and len(series) == len(first):
            by_width.setdefault(page.imagewidth, series)
    return [by_width[key] for key in sorted(by_width, reverse=True)]


def require_complete(path: Path, tiff: TiffFile) -> None:
    file = tiff.filehandle
    missing = "its directory of images"
    if tiff.pages:
        file.seek(tiff.pages.next_page_offset or 0)
        pointer = file.read(tiff.tiff.offsetsize)
        pages = [page for series in tiff.series for level in series.levels for page in level if page]
        end = max(max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0) for page in pages)
        pointers = [
            *(tiff.pages.first.subifds or ()),
            int.from_bytes(pointer, "little" if tiff.byteorder == "<" else "big"),
        ]
        if end > file.size:
            missing = f"the last {end - file.size:,} bytes of its pixels"
        elif max(pointers) >= file.size:
            missing = "some of its levels"
        else:
            return
    raise InputError(f"{path.name} is truncated: it lacks {missing}. Copy or download it again.")
