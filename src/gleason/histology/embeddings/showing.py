"""What a page shows of an embedded slide: its map, and under it the slide's pixels where `slide` names them."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from gleason.core.case import Case
from gleason.core.errors import InputError
from gleason.histology.embeddings.files import Embeddings
from gleason.histology.io.opening import open_slide
from gleason.histology.scan.assembly import LEFT_OUT
from gleason.histology.scan.block import as_jpeg
from gleason.histology.scan.layout import Block, Layout
from gleason.slides.bag import Box, Scan
from gleason.slides.grid import TileGrid


@dataclass(frozen=True)
class Pixels:
    path: Path
    size: tuple[int, int]
    offset: tuple[int, int]  # of the scanned area, from which our coordinates start and an .h5 file's do not
    mpp: float | None


def pixels_of(case: Case, header: Embeddings) -> tuple[Pixels | None, str]:
    """Or else a remark, since a slide is graded without them. A `slide` that is only its name is passed over."""
    if case.slide is None or (case.slide.name == case.image.stem and not case.slide.exists()):
        return None, ""
    try:
        slide = open_slide(case.slide)
    except InputError as error:
        return None, f"its pixels are not shown: {str(error).rstrip('.')}"
    size = slide.header.width, slide.header.height
    if slide.scenes or (header.corners - slide.offset >= size).any():
        cause = "has several scenes" if slide.scenes else "is too small for these tiles, so it is another slide"
        return None, f"its pixels are not shown: {case.slide.name} {cause}"
    return Pixels(case.slide, size, slide.offset, slide.header.mpp), ""


def scan_of(grid: TileGrid, layout: Layout, pixels: Pixels | None) -> Scan:
    """The other program chose the tiles, so nothing is known to be left out."""
    slide = cache(partial(open_slide, pixels.path)) if pixels else None
    blocks = [block for block in layout.blocks() if grid.tissue[block.cells].any()] if slide else []

    def jpeg(block: Block, cell_px: int) -> bytes:
        assert slide
        corner = block.left * layout.cell_side, block.top * layout.cell_side
        return as_jpeg(slide().read(*corner, layout.cell_side / cell_px, *block.size(cell_px)[::-1])[0])

    def pictures(cell_px: int, wanted: bool = True) -> Iterator[tuple[Box, bytes]]:
        return ((astuple(block), jpeg(block, cell_px)) for block in blocks if wanted)

    def tile_jpeg(row: int, column: int) -> bytes:
        return jpeg(Block(row, row + grid.tile_cells, column, column + grid.tile_cells), layout.cell_px)

    graded_mm2, nothing = float(grid.tissue.sum()) * grid.cell_mm2, np.zeros(grid.tissue.shape, np.uint8)
    areas = {"graded": graded_mm2, **dict.fromkeys(LEFT_OUT, 0.0), "background": max(layout.area_mm2 - graded_mm2, 0)}
    return Scan(
        layout.width,
        layout.height,
        layout.mpp,
        layout.cell_side,
        round(layout.cell_side * grid.tile_cells),
        {f"{name}_mm2": area for name, area in areas.items()},
        dict.fromkeys(LEFT_OUT, nothing),
        grid.tissue > 0,
        layout.cell_px,
        list(pictures(layout.overview_cell_px)),
        partial(pictures, layout.cell_px, layout.overview_cell_px < layout.cell_px),
        tile_jpeg if slide else None,
    )
