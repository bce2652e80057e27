"""The regions of a DICOM SEG or RTSTRUCT."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from gleason.core.errors import InputError
from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.volume import Volume, check_layout
from gleason.mri.io.dicom.headers import Frame, Header, opened, shown, without_identity
from gleason.mri.io.dicom.series import stored_pixels
from gleason.mri.io.dicom.stacks import SAME_PLACE_MM
from gleason.mri.io.region import Region

_SAME_PLANE_MM = 0.2  # contour points are often rounded to 0.1 mm
_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")


def seg_regions(header: Header) -> list[Region]:
    """The segments of a binary, fractional (from one half up) or label-map segmentation."""
    source = shown(header.path)
    if not header.frames:
        raise InputError(f"{source} does not say where in the patient its frames lie. Export it again.")
    regions = []
    with opened(header.path, pixels=False) as dataset:
        kind = dataset.get("SegmentationType")
        half = dataset.get("MaximumFractionalValue", 255) / 2 if kind == "FRACTIONAL" else 1
        for segment in dataset.SegmentSequence:
            number = int(segment.SegmentNumber)
            frames = [frame for frame in header.frames if kind == "LABELMAP" or frame.segment == number]
            if frames and number > 0:
                values = (number, number) if kind == "LABELMAP" else (half, np.inf)
                names = [str(segment.get(keyword) or "") for keyword in ("SegmentLabel", "SegmentDescription")]
                draw = partial(_draw_segment, source, frames, values)
                name = without_identity(names[0], dataset)
                regions.append(Region(source, number, draw, name, tuple(names), header.frame_of_reference))
    return regions


def _draw_segment(source: str, frames: Sequence[Frame], values: tuple[float, float], image: Volume) -> Outline | None:
    """The frames on a grid of their own. Writers leave out empty frames, so the step is not simply their distance."""
    first = frames[0]
    offsets = (np.array([frame.position for frame in frames]) - first.position) @ first.axes
    if np.abs(offsets[:, :2]).max() > 0.5 * min(first.spacing):
        raise InputError(f"{source}: its frames do not lie over one another. Export it on the image's grid.")
    depths = offsets[:, 2] - offsets[:, 2].min()
    gaps = np.diff(np.sort(depths))
    image_step_mm, parallel = _step_along(first.axes[:, 2], image)
    steps = [first.slice_spacing, image_step_mm if parallel else None, first.thickness]
    steps += [min(gaps[gaps > SAME_PLACE_MM], default=1.0)]
    step_mm = next((s for s in steps if s and np.abs(depths / s - np.rint(depths / s)).max() < 0.2), None)
    if step_mm is None:
        raise InputError(f"{source}: its frames are unevenly spaced. Export it on the image's grid.")
    slices = np.rint(depths / step_mm).astype(int)
    check_layout((*first.shape[::-1], int(slices.max()) + 1), 1, source)
    inside = np.zeros((slices.max() + 1, *first.shape), bool)
    for index, pixels in zip(slices, stored_pixels(frames), strict=True):
        inside[index] |= (pixels >= values[0]) & (pixels <= values[1])
    origin, direction = frames[int(depths.argmin())].position, tuple(first.axes.ravel().tolist())
    return _outline(Volume(inside, origin, (*first.spacing, float(step_mm)), direction, source))


def _step_along(normal: np.ndarray, image: Volume) -> tuple[float, bool]:
    """The image's spacing on its axis nearest to `normal`, and whether the two are parallel."""
    cosines = np.abs(normal @ np.reshape(image.direction, (3, 3)))
    return image.spacing[int(cosines.argmax())], bool(cosines.max() >= 0.9999)


def _outline(mask: Volume) -> Outline | None:
    return Outline.around(mask, tuple(slice(0, size) for size in mask.array.shape), mask.array)


def rtstruct_regions(path: Path) -> list[Region]:
    """The structures that have closed contours. Points and open lines enclose nothing, and are left out."""
    regions, source = [], shown(path)
    with opened(path) as dataset:
        contours = {int(item.ReferencedROINumber): _closed_contours(item) for item in dataset.ROIContourSequence}
        for structure in dataset.StructureSetROISequence:
            number, name = int(structure.ROINumber), str(structure.get("ROIName") or "")
            if contours.get(number):
                draw = partial(_draw_contours, contours[number], source)
                frame = str(structure.get("ReferencedFrameOfReferenceUID") or "")
                regions.append(Region(source, number, draw, without_identity(name, dataset), (name,), frame))
    return regions


def _closed_contours(item: Any) -> list[np.ndarray]:
    closed = (contour for contour in item.get("ContourSequence") or () if contour.ContourGeometricType in _CLOSED)
    points = [np.array(contour.ContourData, float).reshape(-1, 3) for contour in closed]
    if not all(np.isfinite(each).all() for each in points):
        raise ValueError("impossible contour")
    return [each for each in points if len(each) >= 3]


def _draw_contours(contours: Sequence[np.ndarray], name: str, image: Volume) -> Outline | None:
    """The voxels of the image's lattice whose centres lie in a contour, each contour standing for a slab.

    A contour inside another is a hole. The lattice is not cut to the image, so that a region outside it is noticed.
    """
    import shapely

    axes = _plane_axes(contours, name)
    flat = [contour @ axes for contour in contours]
    depths = np.array([contour[:, 2].mean() for contour in flat])
    order = np.argsort(depths)
    planes = np.split(order, np.flatnonzero(np.diff(depths[order]) > _SAME_PLANE_MM) + 1)
    levels = np.array([depths[plane].mean() for plane in planes])
    # One or two planes cannot show how thick a slice is.
    slab_mm = min([*np.diff(levels), *([_step_along(axes[:, 2], image)[0]] if len(levels) < 3 else [])])

    points = np.concatenate(flat)
    reach = np.array([0, 0, slab_mm / 2])
    corners = np.array(list(product(*zip(points.min(axis=0) - reach, points.max(axis=0) + reach, strict=True))))
    indices = np.linalg.solve(image.affine[:3, :3], (corners @ axes.T - image.origin).T)
    low, high = np.floor(indices.min(axis=1)), np.ceil(indices.max(axis=1))
    shape = tuple(int(size) for size in high - low + 1)
    check_layout(shape[::-1], 1, name)
    origin = image.affine[:3] @ [*low, 1]

    inside = np.zeros(shape, bool)
    steps = axes.T @ image.affine[:3, :3]
    rows, columns = np.indices(shape[1:])
    first_slice = (origin @ axes)[:, None, None] + steps[:, 1, None, None] * rows + steps[:, 2, None, None] * columns
    polygons = [shapely.Polygon(contour[:, :2]) for contour in flat]
    for index, found in enumerate(inside):
        x, y, depth = first_slice + index * steps[:, 0, None, None]
        nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, depth + 1e-3)
        nearest[np.abs(depth + 1e-3 - levels[nearest]) > slab_mm / 2 + _rounding_mm(levels, depth)] = -1
        for plane in np.unique(nearest[nearest >= 0]):
            near = nearest == plane
            for contour in planes[plane]:
                found[near] ^= shapely.contains_xy(polygons[contour], x[near], y[near])
    return _outline(Volume(inside, tuple(origin.tolist()), image.spacing, image.direction, name))


def _rounding_mm(levels: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Between the outer planes, slabs must meet although their distances are rounded."""
    return np.where((depth > levels[0]) & (depth < levels[-1]), _SAME_PLANE_MM, 0)


def _plane_axes(contours: Sequence[np.ndarray], name: str) -> np.ndarray:
    """Columns: two directions within the contours' planes, and their normal."""
    centred = np.concatenate([contour - contour.mean(axis=0) for contour in contours])
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    if np.abs(centred @ axes[:, 2]).max() > 2 * _SAME_PLANE_MM:
        raise InputError(f"{name}: a region's contours are not in parallel planes. Export it on one series' slices.")
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(3)])
