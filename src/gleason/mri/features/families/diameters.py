"""The greatest distances between points of a grid. Only corners of a convex hull can end one."""

import numpy as np

from gleason.core.compiled import compiled


@compiled
def diameters(points: np.ndarray, extent: np.ndarray, step_mm: np.ndarray) -> np.ndarray:
    """Among points that share their place along axis 0, 1 or 2; and among all. `points` are indices within `extent`."""
    found, planes_cornered = np.zeros(4), np.zeros(len(points), np.uint8)
    for axis in range(3):
        j, k = (axis + 1) % 3, (axis + 2) % 3
        # The last point either way on each line along k, as its distance from the far side and then its number.
        ends = np.zeros((extent[axis], 2, extent[j]), np.int64)
        for p in range(len(points)):
            plane, line, place = np.uint32(points[p, axis]), np.uint32(points[p, j]), points[p, k]
            ends[plane, 0, line] = max(ends[plane, 0, line], (place + 1) << 32 | p)
            ends[plane, 1, line] = max(ends[plane, 1, line], (extent[k] - place) << 32 | p)
        corners = np.empty(2 * extent[j], np.int64)
        for sides in ends:
            count = _upper_hull(sides[0], corners)
            count += _upper_hull(sides[1], corners[count:])
            found[axis] = max(found[axis], _widest(points, corners[:count], step_mm))
            for p in corners[:count]:
                planes_cornered[p] |= 1 << axis
    corners, count = np.empty(len(points), np.int64), 0
    for p in range(len(points)):  # a corner in space is a corner in each of its three planes
        corners[count] = p
        count += planes_cornered[p] == 7
    found[3] = _widest(points, corners[:count], step_mm)
    return found


@compiled
def _upper_hull(ends: np.ndarray, corners: np.ndarray) -> int:
    """Andrew's monotone chain over one row of `ends`. Writes the corners' numbers and returns how many there are."""
    count = 0
    for line in range(len(ends)):
        if ends[line] == 0:
            continue
        while count >= 2:
            before, last = corners[count - 2], corners[count - 1]
            base = ends[before] >> 32
            if ((ends[last] >> 32) - base) * (line - before) > ((ends[line] >> 32) - base) * (last - before):
                break
            count -= 1
        corners[count] = line
        count += 1
    for c in range(count):
        corners[c] = ends[corners[c]] & 0xFFFFFFFF
    return count


@compiled
def _widest(points: np.ndarray, chosen: np.ndarray, step_mm: np.ndarray) -> float:
    zs, ys, xs, widest = np.zeros((4, len(chosen)))
    for i in range(len(chosen)):
        p = chosen[i]
        z, y, x = zs[i], ys[i], xs[i] = points[p, 0] * step_mm[0], points[p, 1] * step_mm[1], points[p, 2] * step_mm[2]
        for j in range(i):  # a maximum per place, not a single one, so that the loop is vectorised
            square = (zs[j] - z) * (zs[j] - z) + (ys[j] - y) * (ys[j] - y) + (xs[j] - x) * (xs[j] - x)
            widest[j] = square if square > widest[j] else widest[j]
    best = 0.0
    for square in widest:
        best = max(best, square)
    return np.sqrt(best)
