"""Labelled regions of a map at 1 µm per pixel, and the ellipses that match them."""

from dataclasses import dataclass

import cv2
import numpy as np

from gleason.core.compiled import compiled


@dataclass(frozen=True)
class Regions:
    found: np.ndarray  # a map of numbered regions, those that are too small among them
    kept: np.ndarray  # for each number
    area: np.ndarray
    centre: np.ndarray  # (regions, 2) as y, x
    length: np.ndarray  # the axes of the ellipse with the same second moments
    width: np.ndarray
    axis: np.ndarray  # exp(2i × the angle of the long axis from x), the same for both of its ends

    @property
    def labels(self) -> np.ndarray:
        """A map: 0 outside, else 1 + the region's place in the arrays of measurements."""
        return (np.cumsum(self.kept, dtype=np.int32) * self.kept)[self.found]

    @property
    def elongation(self) -> np.ndarray:
        return np.log(self.length / self.width)


def measure_regions(labels: np.ndarray, min_area: float) -> Regions:
    """The regions of `labels` (0 is outside) that have at least `min_area` pixels."""
    moments = _moments(labels, int(labels.max()) + 1)
    kept = moments[:, 0] >= max(min_area, 1)
    return Regions(labels, kept, *ellipses(moments[kept]))


def ellipses(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Regions` from `area` on, given each region's sums of 1, y, x, y², x² and xy."""
    area = moments[:, 0]
    my, mx, yy, xx, xy = moments[:, 1:].T / area
    spread = yy - my**2 + xx - mx**2 + 1 / 6  # a pixel is a unit square, with a variance of 1/12 each way
    stretch = (xx - mx**2) - (yy - my**2) + 2j * (xy - mx * my)
    length, width = (np.sqrt(8 * (spread + sign * np.abs(stretch))) for sign in (1, -1))
    return area, np.column_stack([my, mx]), length, width, stretch / (np.abs(stretch) + 1e-6)


def without_small(mask: np.ndarray, min_area: float, diagonal: bool = False) -> np.ndarray:
    """With `diagonal`, pixels that touch at a corner are connected."""
    runs, kept = _runs(mask), mask.copy()
    regions = _connect(runs, diagonal)
    _erase(kept, runs[np.bincount(regions, runs[:, 2] - runs[:, 1])[regions] < min_area])
    return kept


def pieces_in_boxes(mask: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The regions of `mask` as each box alone shows them: its index, their moments, and their pixels on its edge."""
    runs = _runs(mask)
    pieces = _pieces(runs, np.searchsorted(runs[:, 0], np.arange(len(mask) + 1)), boxes)
    return pieces[:, 7], pieces[:, :6], pieces[:, 6]


def outlined(rgb: np.ndarray, regions: Regions, colour: tuple[int, int, int]) -> np.ndarray:
    """`rgb` with each region's edge drawn on it."""
    from skimage.segmentation import find_boundaries

    drawn = rgb.copy()
    drawn[find_boundaries(regions.labels, mode="inner")] = colour
    return drawn


@compiled
def _moments(labels: np.ndarray, count: int) -> np.ndarray:
    moments = np.zeros((count, 6), np.int64)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x] > 0:
                for index, term in enumerate((1, y, x, y * y, x * x, x * y)):
                    moments[labels[y, x], index] += term
    return moments


def _runs(mask: np.ndarray) -> np.ndarray:
    """(runs, 3): the row, start and stop of each stretch of `mask` along a row, in reading order."""
    framed = cv2.copyMakeBorder(mask.view(np.uint8), 0, 0, 1, 1, cv2.BORDER_CONSTANT).ravel()
    changes = np.flatnonzero(framed[1:] != framed[:-1])
    row = changes[::2] // (mask.shape[1] + 2)
    return np.column_stack([row, *(changes[end::2] - row * (mask.shape[1] + 2) for end in (0, 1))])


@compiled
def _erase(mask: np.ndarray, runs: np.ndarray) -> None:
    for i in range(len(runs)):
        mask[runs[i, 0], runs[i, 1] : runs[i, 2]] = False


@compiled
def _connect(runs: np.ndarray, diagonal: bool) -> np.ndarray:
    """The region of each run, numbered from 0 in reading order. A union-find, whose roots are the first runs."""
    parent, above = np.arange(len(runs)), 0
    for i in range(len(runs)):
        row, start, stop = runs[i, 0] - 1, runs[i, 1] - diagonal, runs[i, 2] + diagonal
        while runs[above, 0] < row or (runs[above, 0] == row and runs[above, 2] <= start):
            above += 1
        other, root = above, i
        while runs[other, 0] == row and runs[other, 1] < stop:
            met = other
            while parent[met] != met:
                parent[met] = parent[parent[met]]
                met = parent[met]
            parent[max(root, met)] = min(root, met)
            other, root = other + 1, min(root, met)
    count = 0
    for i in range(len(runs)):
        is_root = parent[i] == i
        parent[i] = count if is_root else parent[parent[i]]
        count += is_root
    return parent


@compiled
def _pieces(runs: np.ndarray, row_starts: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """A row for each region in each box: its six moments, its pixels on the box's edge, and the box's index."""
    clipped, pieces, used = np.empty_like(runs), np.zeros((0, 8), np.int64), 0
    for index in range(len(boxes)):
        top, left, bottom, right = boxes[index]
        count = 0
        for i in range(row_starts[top], row_starts[bottom]):
            start, stop = max(runs[i, 1], left), min(runs[i, 2], right)
            clipped[count, 0], clipped[count, 1], clipped[count, 2] = runs[i, 0], start, stop
            count += start < stop
        if used + count > len(pieces):
            pieces = np.concatenate((pieces, np.zeros((used + count, 8), np.int64)))
        regions, first = _connect(clipped[:count], True), used
        for i in range(count):
            y, start, stop = clipped[i, 0], clipped[i, 1], clipped[i, 2]
            n = stop - start
            x, xx = n * (start + stop - 1) // 2, n * start * (stop - 1) + n * (n - 1) * (2 * n - 1) // 6
            edge = n * (y == top) + n * (y == bottom - 1) + (start == left) + (stop == right)
            piece = first + regions[i]
            for column, term in enumerate((n, n * y, x, n * y * y, xx, x * y, edge)):
                pieces[piece, column] += term
            pieces[piece, 7], used = index, max(used, piece + 1)
    return pieces[:used]
