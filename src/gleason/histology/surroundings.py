"""Statistics of what surrounds each pixel: of the whole of a lone tile, and in a block of a tile's worth around it.

They vary smoothly over a slide, and do not depend on where its blocks begin.
"""

import cv2
import numpy as np

from gleason.core.compiled import compiled

BINS = 384
LEAST_SHARE = 0.01  # of the surroundings: less gives no estimate
# The weights of the neighbouring cells each way. Together they are as wide as a tile.
_REACH = np.array([0.5, 1, 1, 1, 0.5], np.float32)
_MEAN = _REACH / _REACH.sum()


class Surroundings:
    """Of a lone tile. Statistics are taken of `samples`, and come as grids (of one value) that `spread` enlarges."""

    step = 1  # between samples, in pixels

    def samples(self, image: np.ndarray) -> np.ndarray:
        return image

    def enlarged(self, samples: np.ndarray) -> np.ndarray:
        return samples

    def spread(self, grid: np.ndarray) -> np.ndarray:
        """Something that broadcasts against the field's maps."""
        return grid

    def share(self, where: np.ndarray) -> np.ndarray:
        return np.full((1, 1), np.count_nonzero(where) / where.size)

    def mean(self, values: np.ndarray, where: np.ndarray) -> np.ndarray:
        return np.full((1, 1), cv2.mean(values, where.view(np.uint8))[0], np.float32)

    def quantiles(self, values: np.ndarray, where: np.ndarray, shares: tuple[float, ...], top: float) -> np.ndarray:
        """A grid for each share; NaN where there are no values. These lie between 0 and `top`."""
        ordered = np.sort(values[where])  # for a tile, quicker than `np.quantile`
        nearest = [ordered[round(share * (len(ordered) - 1))] if len(ordered) else np.nan for share in shares]
        return np.array(nearest, np.float32)[:, None, None]


class LocalSurroundings(Surroundings):
    """Of a block, on a grid of cells that are a quarter of a tile wide, from every second pixel each way."""

    step = 2

    def __init__(self, shape: tuple[int, ...], tile_px: float) -> None:
        self._size = shape[1], shape[0]
        self._cells = tuple(max(round(side * float(_REACH.sum()) / tile_px), 1) for side in self._size)

    def samples(self, image: np.ndarray) -> np.ndarray:
        return every_second(image)

    def enlarged(self, samples: np.ndarray) -> np.ndarray:
        return cv2.resize(samples, self._size)

    def spread(self, grid: np.ndarray) -> np.ndarray:
        """A pixel takes the mean of the tiles that hold it, which is nearest to what each would find alone."""
        return cv2.resize(cv2.sepFilter2D(grid, -1, _MEAN, _MEAN, borderType=cv2.BORDER_REFLECT), self._size)

    def share(self, where: np.ndarray) -> np.ndarray:
        return self._around(where.astype(np.float32))

    def mean(self, values: np.ndarray, where: np.ndarray) -> np.ndarray:
        share = self.share(where)
        return _filled(self._around(values * where) / np.where(share > LEAST_SHARE, share, np.nan))

    def quantiles(self, values: np.ndarray, where: np.ndarray, shares: tuple[float, ...], top: float) -> np.ndarray:
        # Bins are even in the root, so that pale stains are resolved as well as dark ones.
        bins = np.sqrt(np.clip(values * np.float32(BINS**2 / top), 0, (BINS - 1) ** 2, dtype=np.float32))
        across, down = (
            cv2.filter2D(np.eye(n, dtype=np.float32), -1, _REACH, borderType=cv2.BORDER_CONSTANT) for n in self._cells
        )
        counts = across @ np.tensordot(down, _histograms(bins.astype(np.uint16), where, len(down), len(across)), 1)
        totals = counts.sum(axis=2)
        enough = totals > LEAST_SHARE * _REACH.sum() ** 2 * values.size / totals.size
        found = (np.where(enough, _position(counts, share * totals), np.nan) for share in shares)
        return np.array([_filled(top * (each / BINS) ** 2) for each in found], np.float32)

    def _around(self, samples: np.ndarray) -> np.ndarray:
        cells = cv2.resize(samples, self._cells, interpolation=cv2.INTER_AREA)
        return cv2.sepFilter2D(cells, -1, _MEAN, _MEAN, borderType=cv2.BORDER_CONSTANT)


def every_second(image: np.ndarray) -> np.ndarray:
    """`image[::2, ::2]` as an array of its own, several times as quickly."""
    halved = np.empty(((image.shape[0] + 1) // 2, (image.shape[1] + 1) // 2), image.dtype)
    plain = np.uint8 if image.dtype == bool else image.dtype
    _halve(np.ascontiguousarray(image).view(plain), halved.view(plain))
    return halved


@compiled
def _halve(image: np.ndarray, halved: np.ndarray) -> None:
    for y in range(halved.shape[0]):
        for x in range(halved.shape[1]):
            halved[y, x] = image[2 * y, 2 * x]


def _filled(grid: np.ndarray) -> np.ndarray:
    """Far from any tissue, the block's usual value: it only has to keep glass clear."""
    known = ~np.isnan(grid)
    return np.where(known, grid, np.median(grid[known])) if known.any() else grid


@compiled
def _histograms(bins: np.ndarray, where: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """(rows, columns, BINS): of each cell."""
    height, width = bins.shape
    own = np.zeros((rows, columns, BINS), np.float32)
    for row in range(rows):
        for column in range(columns):
            counts, left, right = own[row, column], column * width // columns, (column + 1) * width // columns
            for y in range(row * height // rows, (row + 1) * height // rows):
                line, counted = bins[y, left:right], where[y, left:right]
                for x in range(len(line)):
                    counts[line[x]] += np.float32(counted[x])
    return own


@compiled
def _position(counts: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Of each cell's rank, in bins, taking the values in each to be evenly spread."""
    positions = np.zeros(ranks.shape, np.float32)
    for row in range(ranks.shape[0]):
        for column in range(ranks.shape[1]):
            rest, each = ranks[row, column], 0
            while each < BINS - 1 and rest > counts[row, column, each]:
                rest -= counts[row, column, each]
                each += 1
            positions[row, column] = each + rest / counts[row, column, each]
    return positions
