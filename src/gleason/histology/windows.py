"""Windows of a field, and pooling a map or a set of points over each of them."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np


@dataclass(frozen=True)
class Windows:
    """Rectangles in a field. Their methods take maps of any resolution that span the whole field."""

    field: tuple[int, int]  # its rows and columns of pixels
    boxes: np.ndarray  # (windows, 4): top, left, bottom and right, in those pixels

    @classmethod
    def whole(cls, rows: int, columns: int) -> Self:
        return cls((rows, columns), np.array([[0, 0, rows, columns]]))

    def __len__(self) -> int:
        return len(self.boxes)

    def on(self, shape: tuple[int, ...]) -> np.ndarray:
        """The boxes in the pixels of a map of this shape."""
        return np.rint(self.boxes * np.tile(np.divide(shape[:2], self.field), 2)).astype(np.intp)

    def crops(self, image: np.ndarray) -> list[np.ndarray]:
        """Views of each window's part of a map."""
        return [image[top:bottom, left:right] for top, left, bottom, right in self.on(image.shape)]

    def sums(self, image: np.ndarray) -> np.ndarray:
        """Of a map (rows, columns) or (rows, columns, channels), as (windows,) or (windows, channels)."""
        top, left, bottom, right = self.on(image.shape).T
        table = cv2.integral(image.view(np.uint8) if image.dtype == bool else image, sdepth=cv2.CV_64F)
        sums = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
        return sums.reshape(len(self), *image.shape[2:])

    def holding(self, points: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
        """For each window, the indices of those `points` (y, x on a map of this shape) that lie in it."""
        y, x = points.T + 0.5
        return [
            np.flatnonzero((y >= top) & (y < bottom) & (x >= left) & (x < right))
            for top, left, bottom, right in self.on(shape)
        ]
