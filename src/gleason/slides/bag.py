"""A slide as a bag of instances: its tiles' features, with their places."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np

from gleason.core.errors import InputError
from gleason.slides.grid import TileGrid
from gleason.slides.scene import Scene

Box = tuple[int, int, int, int]  # top, bottom, left and right, in cells


@dataclass(frozen=True)
class Scan:
    """What only a slide's file can tell. Lengths in `_px` are in the slide's own pixels."""

    width_px: int
    height_px: int
    mpp: float
    cell_px: float
    tile_px: int
    areas_mm2: Mapping[str, float]  # graded, left out for each cause, and background; as columns
    left_out: Mapping[str, np.ndarray]  # each cause's share of each cell
    tissue_mask: np.ndarray  # booleans over the whole grid, several to a cell's side: tissue, whether graded or not
    model_cell_px: int  # a cell's side at the model's scale
    overview: Sequence[tuple[Box, bytes]]  # JPEGs
    detail: Callable[[], Iterator[tuple[Box, bytes]]]  # JPEGs at the model's scale; none if the overview has it
    tile_jpeg: Callable[[int, int], bytes] | None  # of the tile at this row and column, if finer than the overview
    scenes: Sequence[Scene] = ()  # where its file has several


@dataclass(frozen=True)
class Unread:
    """A slide's values where they lie on disk. NumPy reads them each time that it needs them."""

    read: Callable[[], np.ndarray]
    shape: tuple[int, ...]
    mean: np.ndarray

    def __array__(self, dtype: None = None, copy: None = None) -> np.ndarray:
        if (values := self.read()).shape != self.shape:
            raise InputError("a file of embeddings changed during the run. Start again once all are written.")
        return values

    @property
    def nbytes(self) -> int:
        return 4 * prod(self.shape)


@dataclass(frozen=True)
class Bag:
    names: tuple[str, ...]
    values: np.ndarray | Unread  # (tiles, features)
    grid: TileGrid
    remark: str = ""
    ungraded_share: float = 0.0  # of the slide's tissue: inked, blurred, unreadable or too scant
    annotated: np.ndarray | None = None  # the label that annotations give each tile, or ""
    annotation_remark: str = ""
    scan: Scan | None = None  # kept only while a slide is graded

    def instances(self, names: Sequence[str], of_case: np.ndarray) -> np.ndarray:
        """(tiles, names). A feature that tiles lack, such as the patient's age, has its value in `of_case`."""
        tiles = np.asarray(self.values)
        if tuple(names) == self.names:
            return tiles
        values, own = np.tile(of_case, (len(tiles), 1)), dict(zip(self.names, tiles.T, strict=True))
        for column, name in enumerate(names):
            values[:, column] = own.get(name, of_case[column])
        return values

    def mean(self) -> np.ndarray:
        if isinstance(self.values, Unread):
            return self.values.mean
        return np.ma.masked_invalid(self.values).mean(axis=0, dtype=float).filled(np.nan)

    def annotated_part(self) -> Self:
        assert self.annotated is not None
        kept = self.annotated != ""
        grid = TileGrid.of_tiles(self.grid.cell_um, *(each[kept] for each in self.grid.by_tile()))
        return replace(self, values=np.asarray(self.values)[kept], grid=grid, annotated=self.annotated[kept])
