"""Windows of a field, and pooling a map or a set of points over each of them."""

from dataclasses import dataclass

import numpy as np

from gleason.core.compiled import compiled


@dataclass(frozen=True)
class Windows:
    """Rectangles in a field. Their methods take maps of any resolution that span the whole field."""

    field: tuple[int, int]  # its rows and columns of pixels
    boxes: np.ndarray  # (windows, 4): top, left, bottom and right, in those pixels

    def __len__(self) -> int:
        return len(self.boxes)

    def on(self, shape: tuple[int, ...]) -> np.ndarray:
        """The boxes in the pixels of a map of this shape."""
        down, across = shape[0] / self.field[0], shape[1] / self.field[1]
        return (self.boxes * (down, across, down, across) + 0.5).astype(np.intp)

    def sides(self, shape: tuple[int, ...]) -> np.ndarray:
        """(windows, 2): the rows and columns of each, on a map of this shape."""
        boxes = self.on(shape)
        return boxes[:, 2:] - boxes[:, :2]

    def sums(self, image: np.ndarray) -> np.ndarray:
        """Of a map (rows, columns) or (rows, columns, channels), as (windows,) or (windows, channels)."""
        flat = np.ascontiguousarray(image.view(np.uint8) if image.dtype == bool else image).reshape(len(image), -1)
        return _sums(flat, flat.shape[1] // image.shape[1], self.on(image.shape)).reshape(len(self), *image.shape[2:])

    def members(self, points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """(windows, most): the indices of the `points` (y, x on a map of this shape) in each, from the top; then -1."""
        order = np.argsort(points[:, 0], kind="stable")
        (ys, xs), boxes = points[order].T + 0.5, self.on(shape)
        found = _members(np.ascontiguousarray(xs), boxes, *(np.searchsorted(ys, boxes[:, side]) for side in (0, 2)))
        return np.append(order, -1)[found]


@compiled
def _sums(image: np.ndarray, channels: int, boxes: np.ndarray) -> np.ndarray:
    """A summed-area table, of which only the rows at the boxes' edges are formed."""
    rows, width = image.shape
    is_edge = np.zeros(rows + 1, np.bool_)
    for box in boxes:
        is_edge[box[0]] = is_edge[box[2]] = True
    sums, above, table = np.zeros((len(boxes), channels)), np.zeros(width), np.zeros(width + channels)
    since_edge = np.zeros(width, np.float32)
    for y in range(rows + 1):
        if is_edge[y]:
            for x in range(width):
                above[x], since_edge[x] = above[x] + since_edge[x], 0
            for channel in range(channels):
                total = 0.0
                for x in range(channel, width, channels):
                    total += above[x]
                    table[x + channels] = total
            for i in range(len(boxes)):
                sign = (boxes[i, 2] == y) - (boxes[i, 0] == y)
                if sign != 0:
                    left, right = boxes[i, 1] * channels, boxes[i, 3] * channels
                    for channel in range(channels):
                        sums[i, channel] += sign * (table[right + channel] - table[left + channel])
        if y < rows:
            for x in range(width):
                since_edge[x] += np.float32(image[y, x])
    return sums


@compiled
def _members(xs: np.ndarray, boxes: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """Of the points from each box's first to its last, those between its left and its right."""
    most = 1
    for i in range(len(boxes)):
        level, count = xs[firsts[i] : lasts[i]], 0
        for k in range(len(level)):
            count += (level[k] >= boxes[i, 1]) & (level[k] < boxes[i, 3])
        most = max(most, count)
    found = np.full((len(boxes), most + 1), -1)
    for i in range(len(boxes)):
        count = 0
        for point in range(firsts[i], lasts[i]):
            found[i, count] = point  # overwritten unless it is inside, which spares a branch
            count += (xs[point] >= boxes[i, 1]) & (xs[point] < boxes[i, 3])
        found[i, count] = -1
    return found
