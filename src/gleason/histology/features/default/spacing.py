"""How nuclei stand to their nearest neighbours.

A gland's lining is a row of nuclei that stand abreast; in a sheet they surround one another.
"""

import numpy as np

from gleason.core.compiled import compiled

NEIGHBOURS = 6
_NO_EDGE = 4  # after a box's four


@compiled
def spacing(
    places: np.ndarray, long_axes: np.ndarray, members: np.ndarray, boxes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of nuclei at x + iy, among the `members` of each of `boxes`, so that a window measures as a lone tile would.

    Gives each member's distance to its third neighbour, and each box's means of how far nuclei are in rows, have their
    neighbours on one side, and stand end to end. All are NaN where a box has too few nuclei.
    """
    apart, layout = np.full(members.shape, np.nan), np.full((len(boxes), 3), np.nan)
    # Windows overlap, and a nucleus keeps its neighbours in all that cut them off by the same edge, or by none.
    known, reach = np.empty((len(places), _NO_EDGE + 2, 4)), np.full((len(places), _NO_EDGE + 2), np.inf)
    edges = np.full((len(places), _NO_EDGE + 2), -1)
    inside, bearings = np.empty(members.shape[1], np.complex128), np.empty(NEIGHBOURS, np.complex128)
    distances = np.empty(NEIGHBOURS)
    for window in range(len(boxes)):
        top, left, bottom, right = boxes[window]
        count = 0
        while members[window, count] >= 0:
            inside[count] = places[members[window, count]] + (0.5 + 0.5j)
            count += 1
        if count <= NEIGHBOURS:
            continue
        layout[window] = 0
        for k in range(count):
            nucleus, y, x = members[window, k], inside[k].imag, inside[k].real
            down, across = min(y - top, bottom - y), min(x - left, right - x)
            edge = (0 if y - top == down else 2) if down < across else (1 if x - left == across else 3)
            room = min(down, across)
            other_room = min(max(down, across), (bottom - top if down < across else right - left) - room)
            if reach[nucleus, _NO_EDGE] < room:
                slot = _NO_EDGE
            elif reach[nucleus, edge] < other_room and edges[nucleus, edge] == boxes[window, edge]:
                slot = edge
            else:
                _nearest(inside, count, k, bearings, distances)
                farthest = distances[NEIGHBOURS - 1]
                slot = _NO_EDGE if farthest < room else edge if farthest < other_room else _NO_EDGE + 1
                reach[nucleus, slot], edges[nucleus, slot] = farthest, boxes[window, edge]
                pair = bearings[0] * bearings[0] + bearings[1] * bearings[1]
                known[nucleus, slot, 0] = distances[2]
                known[nucleus, slot, 1] = (
                    _squared(pair + bearings[2] * bearings[2] + bearings[3] * bearings[3]) ** 0.5 / 4
                )
                known[nucleus, slot, 2] = _squared(bearings.sum()) ** 0.5 / NEIGHBOURS
                known[nucleus, slot, 3] = (long_axes[nucleus].conjugate() * pair).real / 2
            apart[window, k] = known[nucleus, slot, 0]
            for each in range(3):
                layout[window, each] += known[nucleus, slot, each + 1]
        layout[window] /= count
    return apart, layout


@compiled
def _squared(offset: complex) -> float:
    return offset.real**2 + offset.imag**2


@compiled
def _nearest(places: np.ndarray, count: int, own: int, bearings: np.ndarray, distances: np.ndarray) -> None:
    """Fill in the way to the nearest of the first `count` places from one of them. They are in the order of y."""
    distances[:] = np.inf
    for step in range(1, max(own + 1, count - own)):
        within_reach = False
        for other in (own - step, own + step):
            if 0 <= other < count:
                offset = places[other] - places[own]
                within_reach |= offset.imag**2 < distances[NEIGHBOURS - 1]
                squared = _squared(offset)
                if squared < distances[NEIGHBOURS - 1]:
                    slot = NEIGHBOURS - 1
                    while slot > 0 and distances[slot - 1] > squared:
                        distances[slot], bearings[slot] = distances[slot - 1], bearings[slot - 1]
                        slot -= 1
                    distances[slot], bearings[slot] = squared, offset
        if not within_reach:
            break
    for slot in range(NEIGHBOURS):
        distances[slot] = np.sqrt(distances[slot])
        bearings[slot] *= 1 / max(distances[slot], 1e-6)
