"""How a slide is divided: into cells, in each of which a tile starts, and into blocks that workers take one by one."""

from dataclasses import dataclass, replace
from itertools import product
from math import ceil, sqrt
from typing import NamedTuple, Self

import numpy as np

from gleason.core.errors import InputError
from gleason.histology.io.pyramid import Pyramid, chunks
from gleason.histology.scale import zoom_between
from gleason.slides.scene import Scene

MAX_TILES = 500_000  # side by side: 180 mm square in tiles of 0.25 mm; a whole-mount slide measures 75 by 50
# Cells along a tile's side. Overlap costs little where tiles are windows of one block.
DENSE_TILE_CELLS, LONE_TILE_CELLS = 4, 2
BLOCK_PX = 1536  # a larger one repeats less of its neighbours, and takes more memory
MAX_WINDOW_PX = 1024  # larger tiles are measured alone, since a block of them would fill the memory
MASK_PX = 16  # of the tissue mask, along a tile's side
OVERVIEW_PIXELS = 24_000_000


class Block(NamedTuple):
    """The cells from `top`, `left` up to `bottom`, `right`, and the tiles that start in them."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def cells(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def shape(self) -> tuple[int, int]:
        return self.size(1)

    def size(self, cell_px: int) -> tuple[int, int]:
        """Its rows and columns of pixels."""
        return max(self.bottom - self.top, 0) * cell_px, max(self.right - self.left, 0) * cell_px


@dataclass(frozen=True)
class Layout:
    width: int  # in the slide's own pixels, as are all lengths but `tile_px`
    height: int
    mpp: float
    model_mpp: float
    tile_px: int
    offset: tuple[int, int] = (0, 0)
    scenes: tuple[Scene, ...] = ()
    remarks: tuple[str, ...] = ()  # on how the file is read
    tile_cells: int = LONE_TILE_CELLS

    @classmethod
    def of(
        cls, slide: Pyramid, name: str, mpp: float | None, model_mpp: float, tile_px: int, dense: bool = False
    ) -> Self:
        """`mpp` overrides the file's. `dense` says that the recipe can measure tiles as windows of a block."""
        header = slide.header.with_mpp(mpp)
        zoom = zoom_between(header.mpp, model_mpp, name)
        layout = cls(header.width, header.height, header.mpp or zoom, model_mpp, tile_px, slide.offset, slide.scenes)
        if dense and tile_px * layout.map_zoom <= MAX_WINDOW_PX:
            layout = replace(layout, tile_cells=DENSE_TILE_CELLS)
        if layout.shape[0] * layout.shape[1] > MAX_TILES * layout.tile_cells**2:
            raise InputError(
                f"{name} measures {header.width * layout.mpp / 1000:,.0f} × {header.height * layout.mpp / 1000:,.0f} "
                f"mm at {layout.mpp:g} µm per pixel, which is over {MAX_TILES:,} tiles. Check its `mpp`."
            )
        return replace(layout, remarks=header.remarks + slide.remarks)

    @property
    def step(self) -> float:
        """How many of the slide's pixels one of the model's spans."""
        return self.model_mpp / self.mpp

    @property
    def map_zoom(self) -> float:
        """How much stain maps, which have 1 µm per pixel, enlarge a block."""
        return max(self.model_mpp, 1.0)

    @property
    def is_dense(self) -> bool:
        return self.tile_cells == DENSE_TILE_CELLS

    @property
    def cell_px(self) -> int:
        """At the model's scale."""
        return ceil(self.tile_px / self.tile_cells)

    @property
    def mask_cell_px(self) -> int:
        return MASK_PX // self.tile_cells

    @property
    def cell_side(self) -> float:
        return self.cell_px * self.step

    @property
    def cell_um(self) -> float:
        return self.cell_px * self.model_mpp

    @property
    def cell_mm2(self) -> float:
        return (self.cell_um / 1000) ** 2

    @property
    def area_mm2(self) -> float:
        pixels = sum(each.width * each.height * each.zoom**2 for each in self.scenes) or self.width * self.height
        return pixels * (self.mpp / 1000) ** 2

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = (max(ceil(side / self.cell_side - 0.01), self.tile_cells) for side in (self.height, self.width))
        return rows, columns

    @property
    def overview_cell_px(self) -> int:
        return min(int(sqrt(OVERVIEW_PIXELS / (self.shape[0] * self.shape[1]))), self.cell_px)

    @property
    def needs_detail(self) -> bool:
        """Whether a page needs more than the overview to show the model's scale."""
        return self.overview_cell_px < self.cell_px

    def blocks(self) -> list[Block]:
        cells = max(int(BLOCK_PX / self.map_zoom) // self.cell_px, self.tile_cells)
        rows, columns = (chunks(0, count, cells) for count in self.shape)
        return [Block(*down, *across) for down, across in product(rows, columns)]

    def read(self, slide: Pyramid, cells: Block, cell_px: int) -> tuple[np.ndarray, np.ndarray]:
        """See `Pyramid.read`."""
        corner = cells.left * self.cell_side, cells.top * self.cell_side
        return slide.read(*corner, self.cell_side / cell_px, *cells.size(cell_px)[::-1])
