"""Scanners' own formats, through OpenSlide."""

from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideError

from gleason.core.errors import InputError
from gleason.histology.io.images import CONVERT, Header, believable_mpp
from gleason.histology.io.pyramid import Level, Pyramid


class ScannerSlide(Pyramid):
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._slide = OpenSlide(path)
        except OpenSlideError as error:
            raise InputError(
                f"{path.name} cannot be opened: {error}. Is a part of it missing or damaged? If not: {CONVERT}"
            ) from None
        stated = {name.removeprefix("openslide."): value for name, value in self._slide.properties.items()}
        self.offset = (int(stated.get("bounds-x", 0)), int(stated.get("bounds-y", 0)))
        width = int(stated.get("bounds-width", self._slide.dimensions[0]))
        height = int(stated.get("bounds-height", self._slide.dimensions[1]))
        mpp = believable_mpp(float(stated[name]) for name in ("mpp-x", "mpp-y") if name in stated)
        self.header = Header(width, height, mpp, self._slide.level_count > 1)
        levels = []
        for index, downsample in enumerate(self._slide.level_downsamples):
            across, down = (int(stated.get(f"level[{index}].tile-{side}", 256)) for side in ("width", "height"))
            sides = (max(round(side / downsample), 1) for side in (width, height))
            levels.append(Level(downsample, next(sides), next(sides), (across, down)))
        self.levels = tuple(levels)

    def channels(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        downsample = self.levels[level].downsample
        corner = (self.offset[0] + round(x * downsample), self.offset[1] + round(y * downsample))
        try:
            return np.asarray(self._slide.read_region(corner, level, (width, height)))
        except OpenSlideError:
            self._slide = OpenSlide(self.path)  # after one error a handle refuses every read
            raise
