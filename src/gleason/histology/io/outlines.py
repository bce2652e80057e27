"""Regions drawn in QuPath (GeoJSON), ImageScope, HALO or ASAP (XML), repaired into valid polygons."""

import gzip
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import shapely

from gleason.core.errors import InputError

MAX_OUTLINE_BYTES = 200_000_000
INSIDE_SHARE = 0.9  # a hand strays over the line
_POLYGON, _RECTANGLE, _ELLIPSE = ("0", "Polygon"), ("1", "Rectangle"), ("2", "Ellipse")  # ImageScope's type, and HALO's
_TO_GEOJSON = "Open it in QuPath, and choose File > Export objects as GeoJSON"


@dataclass(frozen=True)
class Outline:
    names: tuple[str, ...]  # whatever may say what it is, the most telling first
    shape: shapely.Geometry
    of_map: bool = False  # a region of a map that `grade` wrote, whose outline nobody has redrawn
    detected: bool = False  # by a program, as a nucleus or a superpixel is


def read_outlines(path: Path, offset: tuple[int, int] = (0, 0)) -> list[Outline]:
    """The regions that have an area, from the corner of the scanned area, which lies at `offset` in the slide's file.

    Points and lines are passed over.
    """
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(MAX_OUTLINE_BYTES + 1)
        if len(content) > MAX_OUTLINE_BYTES:
            raise ValueError(f"it has over {MAX_OUTLINE_BYTES:,} bytes. Export the annotations without the cells")
        if content.startswith(b"\xac\xed"):
            raise ValueError(f"it is QuPath's own data file. {_TO_GEOJSON}")
        if content[:1000].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
            outlines = list(_from_xml(ElementTree.fromstring(content), offset))
        else:
            outlines = list(_from_geojson(json.loads(content)))
    except Exception as error:  # a file of another shape fails in a dozen ways
        raise InputError(
            f"{path.name} cannot be read as QuPath, ImageScope, HALO or ASAP annotations: {str(error).rstrip('.')}."
        ) from None
    return [outline for outline in outlines if outline.shape.area > 0]


def lies_inside(inner: shapely.Geometry, outer: shapely.Geometry) -> bool:
    """Whether `inner` was drawn as a part of `outer`, and not across its edge or over the whole of it."""
    return INSIDE_SHARE * inner.area <= (inner & outer).area < 0.99 * outer.area


def _from_geojson(content: Any) -> Iterator[Outline]:
    for feature in content if isinstance(content, list) else content.get("features", [content]):
        properties = feature.get("properties") or {}
        given = properties.get("classification") or {}
        classes = [given] if isinstance(given, str) else given.get("names") or given.get("name", "").split(":")
        names = _texts(*reversed(classes), properties.get("name"))  # of "Tumor: G4", the last part says most
        kind = properties.get("objectType") or properties.get("object_type")
        if kind not in ("cell", "tmaCore"):
            shape = _polygons(feature.get("geometry") or {})
            yield Outline(names, shape, _has_our_mark(properties) and _on_a_grid(shape), kind in ("detection", "tile"))
        yield from _from_geojson(properties.get("childObjects", []))


def _has_our_mark(properties: dict[str, Any]) -> bool:
    """QuPath keeps metadata or measurements, by its version and the export's options. Older maps have only the last."""
    measured = properties.get("measurements") or {}
    names = set(measured) if isinstance(measured, dict) else {each.get("name") for each in measured}
    return (properties.get("metadata") or {}).get("source") == "gleason" or bool(names & {"area_mm2", "graded_mm2"})


def _on_a_grid(shape: shapely.Geometry) -> bool:
    rings = shapely.get_rings(shapely.get_parts(shape))
    return all((np.abs(np.diff(ring.coords, axis=0)).min(axis=1) < 0.02).all() for ring in rings)


def _polygons(geometry: dict[str, Any]) -> shapely.Geometry:
    kind = geometry.get("type")
    if kind == "GeometryCollection":
        return _united([_polygons(part) for part in geometry["geometries"]])
    if kind not in ("Polygon", "MultiPolygon"):
        return shapely.Polygon()
    parts = [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]
    return _united([_ring(rings[0]) - _united([*map(_ring, rings[1:])]) for rings in parts if rings])


def _ring(points: Any) -> shapely.Geometry:
    """All that the line encloses, however often it crosses itself."""
    if len(points) < 3:
        return shapely.Polygon()
    corners = np.array([point[:2] for point in points], float)
    if not np.isfinite(corners).all():
        raise ValueError("a coordinate is no number")
    return shapely.make_valid(shapely.Polygon(corners), method="structure", keep_collapsed=False)


def _from_xml(root: ElementTree.Element, offset: tuple[int, int]) -> Iterator[Outline]:
    if root.tag == "ASAP_Annotations":
        return _from_asap(root, offset)
    if root.tag == "Annotations":
        return _from_layers(root)
    if root.find("ndpviewstate") is not None:
        raise ValueError("it is Hamamatsu's NDPA, whose places are not in pixels. Convert it to GeoJSON")
    raise ValueError(f"it starts with <{root.tag}>")


def _from_asap(root: ElementTree.Element, offset: tuple[int, int]) -> Iterator[Outline]:
    """ASAP counts from the corner of the file, not of the scanned area."""
    parents = {group.get("Name"): group.get("PartOfGroup") for group in root.iterfind("AnnotationGroups/Group")}
    for region in root.iterfind("Annotations/Annotation"):
        if region.get("Type", "Polygon") in ("Polygon", "Spline", "Rectangle"):
            corners = sorted(region.iter("Coordinate"), key=lambda corner: int(corner.get("Order", 0)))
            groups = [region.get("PartOfGroup"), parents.get(region.get("PartOfGroup"))]
            names = _texts(*(group for group in groups if group != "None"), region.get("Name"))
            yield Outline(names, _ring(_points(corners) - offset))


def _from_layers(root: ElementTree.Element) -> Iterator[Outline]:
    """ImageScope's and HALO's. A negative region is a hole in its layer, and a region within the hole an island."""
    for layer in root.iterfind("Annotation"):
        regions = [(region, _region_shape(region)) for region in layer.iterfind("Regions/Region")]
        holes = shapely.STRtree([shape for region, shape in regions if region.get("NegativeROA") == "1"])
        for region, shape in regions:
            if region.get("NegativeROA") != "1":
                names = _texts(region.get("Text"), *_attributes(region), layer.get("Name"), *_attributes(layer))
                near = holes.geometries[holes.query(shape)]
                yield Outline(names, shape - _united([hole for hole in near if not lies_inside(shape, hole)]))


def _points(corners: list[ElementTree.Element]) -> np.ndarray:
    return np.array([float(each.attrib[axis].replace(",", ".")) for each in corners for axis in "XY"]).reshape(-1, 2)


def _region_shape(region: ElementTree.Element) -> shapely.Geometry:
    points, kind = _points([*region.iter("Vertex"), *region.iter("V")]), region.get("Type", "0")
    if kind in _POLYGON or (kind in _RECTANGLE and len(points) > 2):
        return _ring(points)
    if kind not in (*_RECTANGLE, *_ELLIPSE) or len(points) < 2:
        return shapely.Polygon()  # an arrow, a ruler or a pin
    low, high = points.min(axis=0), points.max(axis=0)
    unit = shapely.box(-1, -1, 1, 1) if kind in _RECTANGLE else shapely.Point(0, 0).buffer(1)
    return shapely.transform(unit, lambda xy: low + (xy + 1) / 2 * (high - low))


def _attributes(element: ElementTree.Element) -> list[str | None]:
    return [attribute.get(key) for attribute in element.iterfind("Attributes/Attribute") for key in ("Value", "Name")]


def _united(shapes: list[shapely.Geometry]) -> shapely.Geometry:
    return shapely.union_all([shapely.Polygon(), *shapes])


def _texts(*given: Any) -> tuple[str, ...]:
    return tuple(text for each in given if (text := str(each or "").strip()))
