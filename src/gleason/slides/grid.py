"""Where a slide's tiles lie. A slide is a grid of cells, and a tile covers a square of them."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np


@dataclass(frozen=True)
class TileGrid:
    cell_um: float
    tile_cells: int  # along a tile's side
    tissue: np.ndarray  # (rows, columns): the share of each cell that is graded tissue
    cores: np.ndarray  # (rows, columns): the core of each graded cell, from 1; elsewhere 0
    positions: np.ndarray  # (tiles, 2): the row and column of each tile's first cell

    @property
    def cell_mm2(self) -> float:
        return (self.cell_um / 1000) ** 2

    @property
    def cells_of_tiles(self) -> tuple[np.ndarray, ...]:
        """An index that gives (tiles, cells of a tile)."""
        return tuple(np.moveaxis(self.positions[:, None] + list(product(range(self.tile_cells), repeat=2)), 2, 0))

    @classmethod
    def of_tiles(cls, cell_um: float, positions: np.ndarray, cores: np.ndarray, tissue: np.ndarray) -> Self:
        """From each tile's position, its core, and the tissue in each of its cells."""
        side = round(tissue.shape[1] ** 0.5)
        shape = positions.max(axis=0) + side
        grid = cls(cell_um, side, np.zeros(shape), np.zeros(shape, int), positions)
        grid.tissue[grid.cells_of_tiles], grid.cores[grid.cells_of_tiles] = tissue, cores[:, None]
        grid.cores[grid.tissue == 0] = 0
        return replace(grid, cores=np.searchsorted(np.union1d(grid.cores, 0), grid.cores))

    def by_tile(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What `of_tiles` takes."""
        cells = self.cells_of_tiles
        return self.positions, self.cores[cells].max(axis=1), self.tissue[cells]
