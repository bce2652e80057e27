"""A slide as levels of pixels, and reading any part of it at any scale."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import ceil
from pathlib import Path

import numpy as np

from gleason.histology.io.images import Header, as_rgb, read_rgb
from gleason.histology.io.lighting import Lighting
from gleason.histology.scale import resize
from gleason.slides.scene import Scene

# A scanner's 4× level at 1.01 µm per pixel serves a model at 0.97, and has a sixteenth of the pixels to decode.
LEVEL_TOLERANCE = 1.1
MAX_PIECE_PX = 4096
# The light is judged from so many patches a side, which are cheap to read even where there is no coarse level.
LIGHT_PATCHES, LIGHT_PATCH_PX = 6, 128


@dataclass(frozen=True)
class Level:
    downsample: float
    width: int
    height: int
    chunk: tuple[int, int] = (256, 256)  # width and height of the file's own tiles


class Pyramid(ABC):
    """Coordinates start at the corner of the scanned area, as they do in QuPath."""

    header: Header
    levels: tuple[Level, ...]  # finest first
    offset: tuple[int, int] = (0, 0)  # of the scanned area within the file
    bits: int | None = None
    streams = True
    stored: np.ndarray | None = None  # which tiles of its finest level a sparse file holds
    scenes: tuple[Scene, ...] = ()  # none where the file has just one

    @abstractmethod
    def channels(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        """Pixels of a rectangle inside a level, as `as_rgb` takes them. Raises any error where they are damaged."""

    def level_for(self, step: float) -> int:
        """The coarsest level that is fine enough when one pixel is to span `step` pixels of the finest."""
        fine = [index for index, level in enumerate(self.levels) if level.downsample <= step * LEVEL_TOLERANCE]
        return max(fine, default=0)

    @property
    def remarks(self) -> tuple[str, ...]:
        """What was done to its pixels, for the row's message. The header has those on the file."""
        return self.lighting.remarks

    def holds(self, x: float, y: float, width: float, height: float) -> bool:
        """Whether the file may store any pixel of this rectangle of the finest level."""
        if self.stored is None:
            return True
        across, down = self.levels[0].chunk
        rows = self.stored[int(y / down) : ceil((y + height) / down)]
        return bool(rows[:, int(x / across) : ceil((x + width) / across)].any())

    @cached_property
    def lighting(self) -> Lighting:
        """One for the whole slide, so that no part is corrected by its own colours."""
        step, sides = self.levels[-1].downsample, (self.header.width, self.header.height)
        width, height = (max(min(int(side / step / LIGHT_PATCHES), LIGHT_PATCH_PX), 1) for side in sides)
        xs, ys = (
            np.linspace(0, side - size * step, LIGHT_PATCHES) for side, size in zip(sides, (width, height), strict=True)
        )
        return Lighting.of(np.vstack([np.hstack([self._raw(x, y, step, width, height)[0] for x in xs]) for y in ys]))

    def read(self, x: float, y: float, step: float, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
        """RGB from the point (x, y) on, in pixels `step` wide, under white light; and which could not be read.

        What is unreadable, was not scanned or lies outside the slide is white.
        """
        rgb, unreadable = self._raw(x, y, step, width, height)
        return self.lighting.corrected(rgb), unreadable

    def _raw(self, x: float, y: float, step: float, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
        index = self.level_for(step)
        level = self.levels[index]
        ratio = step / level.downsample
        x, y = x / level.downsample, y / level.downsample
        rgb, unreadable = np.full((height, width, 3), 255, np.uint8), np.zeros((height, width), bool)
        for (top, bottom, y0, y1), (left, right, x0, x1) in product(
            _pieces(y, ratio, height, level.height), _pieces(x, ratio, width, level.width)
        ):
            if not self.holds(*(each * level.downsample for each in (x0, y0, x1 - x0, y1 - y0))):
                continue
            pixels, damaged = self._read_around_damage(index, x0, y0, x1, y1)
            rgb[top:bottom, left:right] = resize(pixels, bottom - top, right - left)
            if damaged is not None:
                unreadable[top:bottom, left:right] = resize(damaged, bottom - top, right - left) > 127
        return rgb, unreadable

    def _read_around_damage(
        self, level: int, x0: int, y0: int, x1: int, y1: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        try:
            return as_rgb(self.channels(level, x0, y0, x1 - x0, y1 - y0), self.bits), None
        except MemoryError:
            raise
        except Exception:  # each decoder has errors of its own
            rgb, damaged = np.full((y1 - y0, x1 - x0, 3), 255, np.uint8), np.zeros((y1 - y0, x1 - x0), np.uint8)
        chunk_width, chunk_height = self.levels[level].chunk
        for (top, bottom), (left, right) in product(chunks(y0, y1, chunk_height), chunks(x0, x1, chunk_width)):
            place = np.s_[top - y0 : bottom - y0, left - x0 : right - x0]
            try:
                rgb[place] = as_rgb(self.channels(level, left, top, right - left, bottom - top), self.bits)
            except Exception:
                damaged[place] = 255
        return rgb, damaged


def chunks(start: int, stop: int, size: int) -> list[tuple[int, int]]:
    """The range cut at every multiple of `size`."""
    return [(max(edge, start), min(edge + size, stop)) for edge in range(start - start % size, stop, size)]


def _pieces(origin: float, ratio: float, count: int, limit: int) -> list[tuple[int, int, int, int]]:
    """Along one axis: ranges of output pixels, each with the range of a level's pixels that it is made from."""
    inside = min(count, round((limit - origin) / ratio))
    pieces = []
    for start, stop in chunks(0, inside, max(int(MAX_PIECE_PX / ratio), 1)):
        first = min(round(origin + start * ratio), limit - 1)
        pieces.append((start, stop, first, min(max(round(origin + stop * ratio), first + 1), limit)))
    return pieces


class WholeImage(Pyramid):
    """A PNG, a JPEG or a TIFF in strips, which is decoded whole."""

    streams = False

    def __init__(self, path: Path, header: Header, scene: int) -> None:
        self.path, self.header, self.scene = path, header, scene
        self.levels = (Level(1.0, self.header.width, self.header.height),)

    def channels(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        return self._rgb[y : y + height, x : x + width]

    def _raw(self, x: float, y: float, step: float, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
        _ = self._rgb  # damage to such a file is not local: it fails the slide
        return super()._raw(x, y, step, width, height)

    @cached_property
    def _rgb(self) -> np.ndarray:
        return read_rgb(self.path, self.scene)
