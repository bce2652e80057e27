"""Turn closed planar contours into voxels, as DICOM PS3.3 C.8.8.6.3 defines them: a point on the path is inside."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
import shapely

from gleason.core.errors import InputError
from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.volume import Volume, step_along

MAX_CONTOURED_VOXELS = 2**27
_MAX_IN_A_SLICE = 2**22
_SAME_PLANE_MM = 0.2  # contour points are often rounded to 0.1 mm
_ROUNDING_MM = 0.09  # by which that moves a point in space
_ON_THE_PATH_MM = 1e-3
_THICKEST_SLICE_MM = 5.5  # planes that lie further apart have slices between them


@dataclass(frozen=True)
class Contours:
    """The contours of one region, each an array of (x, y, z) in millimetres."""

    paths: Sequence[np.ndarray]
    name: str
    xor: bool = False  # as CLOSEDPLANAR_XOR; otherwise a contour is a hole only if another holds all of it
    slab_mm: float | None = None  # the thickness that each stands for, if the file states it

    def run_through_centres(self, image: Volume) -> bool:
        """Whether every point is the centre of a voxel, as when a mask of this image was traced."""
        return self._off_centres_mm(image) < min(_ROUNDING_MM, 0.2 * min(image.spacing))

    def _off_centres_mm(self, image: Volume) -> float:
        steps = image.affine[:3, :3]
        indices = np.linalg.solve(steps, (np.concatenate(self.paths) - image.origin).T)
        return float(np.linalg.norm(steps @ (indices - np.rint(indices)), axis=0).max())

    def outline(self, image: Volume, drawn_on_it: bool = False) -> Outline | None:
        """The voxels of the image's lattice whose centres lie in the region, each plane standing for a slab.

        The lattice is not cut to the image, so that a region outside it is noticed.
        """
        axes, traced = self._plane_axes(image), self.run_through_centres(image)
        flat = [path @ axes for path in self.paths]
        depths = np.array([path[:, 2].mean() for path in flat])
        order = np.argsort(depths)
        planes = np.split(order, np.flatnonzero(np.diff(depths[order]) > _SAME_PLANE_MM) + 1)
        levels = np.array([depths[plane].mean() for plane in planes])
        slab_mm, slice_mm = min(np.diff(levels), default=math.inf), step_along(axes[:, 2], image)[0]
        if self.slab_mm or drawn_on_it or traced or len(levels) < 3 or slab_mm > _THICKEST_SLICE_MM:
            slab_mm = min(slab_mm, self.slab_mm or slice_mm)
        skips = np.diff(levels).max(initial=0) > 1.5 * slab_mm
        remarks = ("has contours that skip slices; only the slices with a contour are measured",) if skips else ()

        origin, shape = self._lattice(np.concatenate(flat), slab_mm, axes, image)
        inside, steps = np.zeros(shape, bool), axes.T @ image.affine[:3, :3]
        rows, columns = np.indices(shape[1:])
        first = (origin @ axes)[:, None, None] + steps[:, 1, None, None] * rows + steps[:, 2, None, None] * columns
        tolerance_mm = _ON_THE_PATH_MM + (self._off_centres_mm(image) if traced else 0)
        areas = [self._areas([flat[each][:, :2] for each in plane], tolerance_mm) for plane in planes]
        for index, found in enumerate(inside):
            x, y, depth = first + index * steps[:, 0, None, None]
            nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, depth + 1e-3)
            # Between the outer planes, slabs must meet although their distances are rounded.
            slack_mm = np.where((depth > levels[0]) & (depth < levels[-1]), _SAME_PLANE_MM, 0)
            nearest[np.abs(depth + 1e-3 - levels[nearest]) > slab_mm / 2 + slack_mm] = -1
            for plane in np.unique(nearest[nearest >= 0]):
                near = nearest == plane
                for area in areas[plane]:
                    found[near] |= shapely.intersects_xy(area, x[near], y[near])
        grid = Volume(inside, tuple(origin.tolist()), image.spacing, image.direction, self.name, remarks=remarks)
        return Outline.of_all(grid)

    def _areas(self, paths: Sequence[np.ndarray], tolerance_mm: float) -> tuple[shapely.Geometry, ...]:
        """What the contours of one plane enclose, and their paths. Uniting the two takes longer than asking each."""
        rings = [np.concatenate([path, path[:1].repeat(max(4 - len(path), 1), 0)]) for path in paths]
        lines = [shapely.make_valid(shapely.LineString(ring)) for ring in rings]
        # A path that runs back along itself, as a keyhole's channel does, leaves lines beside the areas.
        areas = [shapely.make_valid(shapely.Polygon(ring)).buffer(0) for ring in rings]
        filled = [area for area in areas if not area.is_empty]
        enclosed = reduce(shapely.symmetric_difference, areas) if self.xor else _without_holes(filled)
        return enclosed, shapely.GeometryCollection(lines).buffer(tolerance_mm, quad_segs=4)

    def _lattice(
        self, points: np.ndarray, slab_mm: float, axes: np.ndarray, image: Volume
    ) -> tuple[np.ndarray, tuple[int, ...]]:
        """The origin and shape of the part of the image's lattice that holds the points' slabs."""
        reach = np.array([0, 0, slab_mm / 2])
        corners = np.array(list(product(*zip(points.min(axis=0) - reach, points.max(axis=0) + reach, strict=True))))
        indices = np.linalg.solve(image.affine[:3, :3], (corners @ axes.T - image.origin).T)
        low, high = np.floor(indices.min(axis=1)), np.ceil(indices.max(axis=1))
        shape = tuple(int(size) for size in high - low + 1)
        if math.prod(shape) > MAX_CONTOURED_VOXELS or math.prod(shape[1:]) > _MAX_IN_A_SLICE or shape[0] > 2**12:
            extent = " × ".join(f"{side:,.0f}" for side in np.ptp(points, axis=0))
            raise InputError(f"{self.name}: a region's contours span {extent} mm. Remove any stray point.")
        return image.affine[:3] @ [*low, 1], shape

    def _plane_axes(self, image: Volume) -> np.ndarray:
        """Columns: two directions within the contours' planes, and their normal."""
        centred = np.concatenate([path - path.mean(axis=0) for path in self.paths])
        spread, axes = (each[..., ::-1] for each in np.linalg.eigh(centred.T @ centred / len(centred)))
        slices = np.linalg.qr(np.reshape(image.direction, (3, 3)))[0]
        # Rounded points give the slices' plane less exactly than the image does, and a line or a point gives none.
        if np.abs(centred @ slices[:, 2]).max() < _ROUNDING_MM or spread[1] < _ROUNDING_MM**2:
            axes = slices[:, np.argsort(-np.abs(centred @ slices).max(axis=0).round(1), kind="stable")]
        if np.abs(centred @ axes[:, 2]).max() > 2 * _SAME_PLANE_MM:
            raise InputError(
                f"{self.name}: a region's contours are not in parallel planes. Export it on one series' slices."
            )
        return axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(3)])


def _without_holes(areas: list[shapely.Geometry]) -> shapely.Geometry:
    """An area within another is a hole, and one within a hole an island. Overlaps merge, and a copy counts once."""
    if len(areas) < 2:
        return shapely.union_all(areas)
    grown = shapely.buffer(areas, _ROUNDING_MM)
    outer, inner = shapely.STRtree(areas).query(grown, predicate="covers")
    holds = set(zip(outer, inner, strict=True))
    copies = {later for first, later in holds if first < later and (later, first) in holds}
    depths = np.bincount([b for a, b in holds if a != b and a not in copies], minlength=len(areas))
    enclosed = shapely.Polygon()
    for depth in np.unique(depths):
        layer = shapely.union_all([areas[each] for each in np.flatnonzero(depths == depth) if each not in copies])
        enclosed = enclosed.difference(layer) if depth % 2 else enclosed.union(layer)
    return enclosed
