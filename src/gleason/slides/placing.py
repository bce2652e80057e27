"""Tiles that another program cut, set on a grid; and the cores of a slide."""

import numpy as np
import scipy

from gleason.core.errors import InputError
from gleason.slides.grid import TileGrid

USUAL_TILE_PX, USUAL_MPP = 256, 0.5  # where nothing says
MIN_CORE_MM2 = 0.2
MAX_CELLS = 8_000_000
MOST_ASKEW = 0.05  # of a cell: tiles that lie so close to a grid keep it


def usual_step(corners: np.ndarray) -> float | None:
    """The commonest distance between neighbours in a row or a column."""
    steps = []
    for along, across in (corners.T, corners.T[::-1]):
        order = np.lexsort((along, across))
        steps.append(np.diff(along[order])[np.diff(across[order]) == 0])
    lengths, counts = np.unique(np.concatenate(steps), return_counts=True)
    return float(lengths[lengths > 0][counts[lengths > 0].argmax()]) if lengths.any() else None


def grid_of(corners: np.ndarray, side_px: float, mpp: float, name: str, size_px: tuple[int, int] = (0, 0)) -> TileGrid:
    """`corners` (tiles, 2) are x and y in pixels. The grid covers them and `size_px`.

    Each tile counts as full of tissue, and moves by a quarter of its side at most.
    """
    if len(np.unique(corners @ [1, 1j])) < len(corners):
        raise InputError(f"{name} has several tiles at one place. Does it hold more than one slide?")
    places = np.maximum(corners[:, ::-1] / side_px, 0)
    for cells in (1, 2, 4):
        exact = places * cells
        positions = np.rint(exact).astype(np.int64)
        is_near = cells > 1 or np.abs(exact - positions).max() <= MOST_ASKEW
        if is_near and len(np.unique(positions @ [1, 1j])) == len(positions):
            break
    shape = np.maximum(positions.max(axis=0) + cells, np.ceil(np.array(size_px[::-1]) * cells / side_px).astype(int))
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise InputError(f"{name} spreads its tiles of {side_px:g} px over {corners.max():,.0f} px. Check its coords.")
    # Small types, since a cohort's grids are all held at once.
    grid = TileGrid(side_px / cells * mpp, cells, np.zeros(shape, np.uint8), np.empty(0), positions)
    grid.tissue[grid.cells_of_tiles] = 1
    cores = find_cores(grid.tissue > 0, grid.tissue * grid.cell_mm2)
    return TileGrid(grid.cell_um, cells, grid.tissue, cores.astype(np.min_scalar_type(-1 - cores.max())), positions)


def find_cores(present: np.ndarray, graded_mm2: np.ndarray) -> np.ndarray:
    """Separate pieces of tissue, numbered from the top. A crumb belongs to the nearest larger piece."""
    pieces, count = scipy.ndimage.label(present, np.ones((3, 3)))
    areas = np.bincount(pieces.ravel(), graded_mm2.ravel(), count + 1)[1:]
    if not areas.any() or count == 1:
        return (graded_mm2 > 0).astype(int)
    large = np.append(False, areas >= min(MIN_CORE_MM2, areas.max()))
    nearest = scipy.ndimage.distance_transform_edt(~large[pieces], return_distances=False, return_indices=True)
    return np.cumsum(large)[pieces[tuple(nearest)]] * (graded_mm2 > 0)
