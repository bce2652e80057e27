"""The scenes of one file as one slide: each below the last, with glass between."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil
from pathlib import Path

import numpy as np

from gleason.core.errors import InputError
from gleason.histology.io.images import CONVERT, MAX_IMAGE_PIXELS, Header
from gleason.histology.io.pyramid import Pyramid
from gleason.slides.scene import Scene

GAP_UM = 1000  # so that no tile, core or focus spans two scenes
FINEST_MPP = 0.25  # sets the gap where no scale is stated
ALIGNED_PX = 1024


def together(path: Path, scenes: Sequence[Pyramid]) -> Pyramid:
    if len(scenes) == 1:
        return scenes[0]
    if sum(each.header.width * each.header.height for each in scenes if not each.streams) > MAX_IMAGE_PIXELS:
        raise InputError(f"{path.name} has over {MAX_IMAGE_PIXELS:,} pixels, too many to read whole. {CONVERT}")
    return Scenes(scenes)


class Scenes(Pyramid):
    """Its pixels are those of the finest scene."""

    def __init__(self, parts: Sequence[Pyramid]) -> None:
        self.parts = parts
        mpp = min((part.header.mpp for part in parts if part.header.mpp), default=None)
        scenes, top = [], 0
        for header in (part.header for part in parts):
            scenes.append(Scene(top, header.width, header.height, header.mpp / mpp if mpp and header.mpp else 1.0))
            top = ceil((scenes[-1].bottom + GAP_UM / (mpp or FINEST_MPP)) / ALIGNED_PX) * ALIGNED_PX
        self.scenes = tuple(scenes)
        remarks = [f"its {len(parts)} scenes are graded together", *parts[0].header.remarks]
        if mpp and (unscaled := [str(number) for number, part in enumerate(parts, 1) if not part.header.mpp]):
            remarks.append(f"scene {', '.join(unscaled)} states no scale, and is read at the others'")
        width, height = ceil(max(each.width * each.zoom for each in scenes)), ceil(scenes[-1].bottom)
        self.header = Header(width, height, mpp, any(part.header.pyramid for part in parts), len(parts), tuple(remarks))
        # The coarsest scene's, so that enlarging it is not taken for blur.
        scene, part = max(zip(scenes, parts, strict=True), key=lambda pair: pair[0].zoom)
        self.levels = tuple(replace(level, downsample=level.downsample * scene.zoom) for level in part.levels)
        self.streams = all(part.streams for part in parts)

    @property
    def remarks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(remark for part in self.parts for remark in part.remarks))

    def channels(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        step = self.levels[level].downsample
        return self.read(x * step, y * step, step, width, height)[0]

    def holds(self, x: float, y: float, width: float, height: float) -> bool:
        return any(
            part.holds(*(each / scene.zoom for each in (x, max(y - scene.top, 0), width, height)))
            for scene, part in self._meeting(x, y, height)
        )

    def read(self, x: float, y: float, step: float, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
        rgb, unreadable = np.full((height, width, 3), 255, np.uint8), np.zeros((height, width), bool)
        for scene, part in self._meeting(x, y, height * step):
            first = max(ceil((scene.top - y) / step), 0)
            last = min(ceil((scene.bottom - y) / step), height)
            if first < last:
                left, top = x / scene.zoom, (y + first * step - scene.top) / scene.zoom
                rgb[first:last], unreadable[first:last] = part.read(left, top, step / scene.zoom, width, last - first)
        return rgb, unreadable

    def _meeting(self, x: float, y: float, height: float) -> Iterator[tuple[Scene, Pyramid]]:
        for scene, part in zip(self.scenes, self.parts, strict=True):
            if x < scene.width * scene.zoom and y < scene.bottom and y + height > scene.top:
                yield scene, part
