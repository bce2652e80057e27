"""The length of a core and of its cancer, along the core's own axis however it bends."""

import numpy as np
import scipy

SLAB_WIDTHS = 2  # the axis runs through the centres of slabs about so many times as long as the core is wide
MAX_TRACED_CELLS = 100_000  # a larger piece is no needle core, and is measured along its longest axis


def lengths_in_cells(tissue: np.ndarray, cancer: np.ndarray) -> tuple[float, float]:
    """Of a core, and of the stretches of it that hold cancer. Its fragments add up; benign gaps between foci do not."""
    pieces, _ = scipy.ndimage.label(tissue > 0, np.ones((3, 3)))
    length = involved = 0.0
    for number, box in enumerate(scipy.ndimage.find_objects(pieces), start=1):
        inside = pieces[box] == number
        along = _along_axis(inside)
        solid = along[tissue[box][inside] >= min(0.5, tissue[box][inside].max())]
        along = along.clip(solid.min(), solid.max())
        length += _covered(along)
        involved += _covered(along[cancer[box][inside]])
    return length, involved


def _covered(along: np.ndarray) -> float:
    """The length that cells at these places cover."""
    gaps = np.diff(np.sort(along))
    return float(np.where(gaps > 2, 1, gaps).sum()) + 1 if len(along) else 0.0


def _along_axis(inside: np.ndarray) -> np.ndarray:
    """How far along the piece each of its cells lies."""
    import shapely
    from skimage.graph import MCP_Geometric

    cells = np.argwhere(inside)
    centred = cells - cells.mean(axis=0)
    straight = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    if len(cells) > MAX_TRACED_CELLS:
        return straight
    paths = MCP_Geometric(np.where(inside, 1.0, -1))
    walks = [straight]
    for _ in range(3):  # to one end, to the other, and back
        walks.append(paths.find_costs([cells[walks[-1].argmax()]])[0][inside])
    progress, span = walks[-1] - walks[-2], walks[-1].max()
    count = round(span**2 / len(cells) / SLAB_WIDTHS)
    if count < 3:
        return straight
    slabs = np.minimum(((progress - progress.min()) / np.ptp(progress) * count).astype(int), count - 1)
    axis = np.array([cells[slabs == slab].mean(axis=0) for slab in np.unique(slabs)])
    ends = 3 * axis[[0, -1]] - 2 * axis[[1, -2]]
    return shapely.line_locate_point(shapely.LineString([ends[0], *axis, ends[1]]), shapely.points(cells))
