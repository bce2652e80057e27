"""Generic and OME TIFF in tiles. OpenSlide would read 12 bits as near black, and miss an OME pyramid."""

from itertools import product
from pathlib import Path

import numpy as np
from tifffile import TiffFile

from gleason.core.errors import InputError
from gleason.histology.io.images import Header, as_rgb, significant_bits
from gleason.histology.io.pyramid import Level, Pyramid, chunks
from gleason.histology.io.tiff import TiffImage, interpreted

DEPTH_SAMPLES = 8  # a side: so many of the file's tiles are looked at to learn its depth
MOST_REPEATS = 1000  # of one tile that is not blank
BLANK_LEVELS = 8


class TiledTiff(Pyramid):
    def __init__(self, image: TiffImage, remarks: tuple[str, ...] = ()) -> None:
        by_width = {each.width: each for each in [*image.reductions, image] if each.page.is_tiled}
        self.images = [by_width[width] for width in sorted(by_width, reverse=True)]
        for each in self.images:
            each.require_readable()
        self.header = Header(image.width, image.height, image.mpp, len(self.images) > 1, remarks=remarks)
        self.levels = tuple(Level(self._downsample(each), each.width, each.height, each.chunk) for each in self.images)
        self.stored = stored_tiles(image)
        if image.page.dtype != np.uint8 and image.page.dtype.kind in "ui":
            self.bits = significant_bits(self._lightest())

    def channels(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        return interpreted(self.images[level].samples(x, y, width, height), self.images[level].page)

    def _downsample(self, image: TiffImage) -> float:
        """Levels' sizes are rounded, so a ratio within a pixel of a whole number is that number."""
        sides = [(self.header.width, image.width), (self.header.height, image.height)]
        ratio = max(sides)[0] / max(sides)[1]
        return round(ratio) if all(abs(full / round(ratio) - side) < 1 for full, side in sides) else ratio

    def _lightest(self) -> int:
        """One depth must serve the whole slide, or a dark part would be brightened on its own."""
        image = self.images[-1]
        rows, columns = chunks(0, image.height, image.chunk[1]), chunks(0, image.width, image.chunk[0])
        lightest = 0
        for (top, bottom), (left, right) in product(*(c[:: len(c) // DEPTH_SAMPLES + 1] for c in (rows, columns))):
            try:
                lightest = max(lightest, image.samples(left, top, right - left, bottom - top, 0)[..., :3].max())
            except Exception:  # a damaged tile is counted when it is read for grading
                continue
        return lightest or 2**image.page.bitspersample - 1


def stored_tiles(image: TiffImage) -> np.ndarray | None:
    """None where all are. Writers leave a blank tile out, or point all blank tiles at one."""
    plane, count = image.planes[0], np.prod(image.grid)
    offsets, stored = np.array(plane.dataoffsets[:count]), np.array(plane.databytecounts[:count]) > 0
    shared, first, repeats = np.unique(np.where(stored, offsets, 0), return_index=True, return_counts=True)
    for offset, index, times in zip(*(each[repeats > MOST_REPEATS] for each in (shared, first, repeats)), strict=True):
        if stored[index]:
            x, y = index % image.grid[1] * image.chunk[0], index // image.grid[1] * image.chunk[1]
            size = min(image.chunk[0], image.width - x), min(image.chunk[1], image.height - y)
            if np.ptp(as_rgb(image.samples(x, y, *size)), axis=(0, 1)).max() > BLANK_LEVELS:
                raise ValueError(f"it shows one of its tiles {times:,} times, so it is no scan")
            stored &= offsets != offset
    return None if stored.all() else stored.reshape(image.grid)


def require_complete(path: Path, tiff: TiffFile) -> None:
    file = tiff.filehandle
    missing = "its directory of images"
    if tiff.pages:
        file.seek(tiff.pages.next_page_offset or 0)
        pointer = file.read(tiff.tiff.offsetsize)
        pages = [page for series in tiff.series for level in series.levels for page in level if page]
        end = max(max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0) for page in pages)
        following = int.from_bytes(pointer, "little" if tiff.byteorder == "<" else "big")
        if end > file.size:
            missing = f"the last {end - file.size:,} bytes of its pixels"
        elif max([following, *(tiff.pages.first.subifds or ())]) >= file.size:
            missing = "some of its levels"
        else:
            return
    raise InputError(f"{path.name} is truncated: it lacks {missing}. Copy or download it again.")
