"""What a slide's page shows: its pixels, and where every square millimetre went."""

import os
import weakref
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import cv2
import numpy as np

from gleason.histology.io.opening import open_slide
from gleason.histology.io.pyramid import Pyramid
from gleason.histology.scan.layout import Block, Layout
from gleason.slides.bag import Box, Scan

MAX_SHOWN_TILE_PX = 1024
THUMBNAIL_PX = 1600

LEFT_OUT = {"ink": "under ink or pen", "blur": "blurred", "unreadable": "unreadable", "other": "too scant or not H&E"}


class Pictures:
    """A slide's JPEGs. Those at the model's scale wait on disk, so that memory does not grow with the slide."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path, self.layout = path, layout
        self.overview: dict[Block, bytes] = {}
        self._places: dict[Block, tuple[int, int]] = {}

    @cached_property
    def _slide(self) -> Pyramid:  # most pages need no more of its pixels
        return open_slide(self.path)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def read(self, area: Block, cell_px: int) -> bytes:
        return as_jpeg(self.layout.read(self._slide, area, cell_px)[0])

    def keep(self, area: Block, overview: bytes, detail: bytes = b"") -> None:
        if overview:
            self.overview[area] = overview
        if detail:
            self._places[area] = self._file.seek(0, os.SEEK_END), self._file.write(detail)

    def detail(self, area: Block) -> bytes:
        if area not in self._places:  # its scan came from the cache, or from another program
            return self.read(area, self.layout.cell_px)
        start, length = self._places[area]
        self._file.seek(start)
        return self._file.read(length)

    def tile(self, row: int, column: int) -> bytes:
        cell, tile_px = self.layout.cell_side, self.layout.tile_cells * self.layout.cell_side
        side_px = min(round(tile_px), MAX_SHOWN_TILE_PX)
        return as_jpeg(self._slide.read(column * cell, row * cell, tile_px / side_px, side_px, side_px)[0], 85)


def scan_of(
    layout: Layout, graded: np.ndarray, left_out: Mapping[str, np.ndarray], mask: np.ndarray, pictures: Pictures | None
) -> Scan:
    """`graded` is each cell's share of graded tissue. The areas add up to the slide's."""
    shares = {"graded": graded, **left_out}
    areas = {f"{name}_mm2": float(share.sum(dtype=float)) * layout.cell_mm2 for name, share in shares.items()}

    def detail() -> Iterator[tuple[Box, bytes]]:
        if pictures and layout.needs_detail:
            for area in pictures.overview:
                if any(share[area.cells].any() for share in shares.values()):
                    yield area, pictures.detail(area)

    return Scan(
        layout.width,
        layout.height,
        layout.mpp,
        layout.cell_side,
        round(layout.tile_px * layout.step),
        areas | {"background_mm2": max(layout.area_mm2 - sum(areas.values()), 0.0)},
        left_out,
        mask,
        layout.cell_px,
        list(pictures.overview.items()) if pictures else [],
        detail,
        pictures.tile if pictures and (layout.needs_detail or layout.step > 1.25) else None,
        layout.scenes,
    )


def as_jpeg(rgb: np.ndarray, quality: int = 75) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def slide_thumbnail(path: Path) -> np.ndarray:
    slide = open_slide(path)
    sides = slide.header.width, slide.header.height
    step = max(max(sides) / THUMBNAIL_PX, 1)
    return slide.read(0, 0, step, *(max(round(side / step), 1) for side in sides))[0]
