"""A mask as polygons, and polygons as a path for a page."""

from collections.abc import Iterable

import numpy as np
import shapely


def outline_of(mask: np.ndarray) -> shapely.Geometry:
    """Along the pixels' edges, in (column, row). The right angles tell a map's regions from redrawn ones."""
    edges = np.concatenate([_level_edges(mask), _level_edges(mask.T)[..., ::-1]])
    faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(edges)))
    columns, rows = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(int).T
    parts = faces[mask[rows, columns]]  # the other faces are holes
    return parts[0] if len(parts) == 1 else shapely.multipolygons(parts)


def _level_edges(mask: np.ndarray) -> np.ndarray:
    """(edges, 2 ends, 2). An edge ends where the mask changes sides, so that two which cross share a corner."""
    padded = np.zeros(np.add(mask.shape, 2), np.int8)
    padded[1:-1, 1:-1] = mask
    sides = np.diff(padded, axis=0)
    changes = sides[:, 1:] != sides[:, :-1]
    ends = [np.argwhere(changes & (side != 0)) for side in (sides[:, 1:], sides[:, :-1])]
    return np.stack(ends, axis=1)[..., ::-1]


def svg_path(outlines: Iterable[shapely.Geometry]) -> str:
    """To be filled by the even-odd rule."""
    rings = shapely.get_rings(shapely.get_parts(list(outlines)))
    return "".join(f"M{' '.join(f'{at:.7g}' for at in shapely.get_coordinates(ring)[:-1].flat)}Z" for ring in rings)
