"""Regions drawn in QuPath (GeoJSON) or ImageScope (XML), repaired into valid polygons."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import shapely

from gleason.core.errors import InputError

OUTLINE_SUFFIXES = (".geojson", ".json", ".xml")
MAX_OUTLINE_BYTES = 200_000_000
_FREEHAND, _RECTANGLE, _ELLIPSE = "0", "1", "2"


@dataclass(frozen=True)
class Outline:
    names: tuple[str, ...]  # whatever may say what it is, the most telling first
    shape: shapely.Geometry


def read_outlines(path: Path) -> list[Outline]:
    """The regions that have an area. Points and lines are passed over."""
    try:
        if path.stat().st_size > MAX_OUTLINE_BYTES:
            raise ValueError(f"it has over {MAX_OUTLINE_BYTES:,} bytes. Export the annotations without the cells")
        if path.suffix.lower() == ".xml":
            outlines = list(_from_imagescope(ElementTree.parse(path).getroot()))
        else:
            outlines = list(_from_geojson(json.loads(path.read_bytes())))
    except Exception as error:  # a file of another shape fails in a dozen ways
        raise InputError(
            f"{path.name} cannot be read as QuPath GeoJSON or ImageScope XML: {str(error).rstrip('.')}."
        ) from None
    return [outline for outline in outlines if outline.shape.area > 0]


def _from_geojson(content: Any) -> Iterator[Outline]:
    for feature in content if isinstance(content, list) else content.get("features", [content]):
        properties = feature.get("properties") or {}
        given = properties.get("classification") or {}
        classes = [given] if isinstance(given, str) else given.get("names") or given.get("name", "").split(":")
        names = _texts(*reversed(classes), properties.get("name"))  # of "Tumor: G4", the last part says most
        if properties.get("objectType") not in ("cell", "tmaCore"):
            yield Outline(names, _polygons(feature.get("geometry") or {}))
        yield from _from_geojson(properties.get("childObjects", []))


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


def _from_imagescope(root: ElementTree.Element) -> Iterator[Outline]:
    if root.tag != "Annotations":
        raise ValueError(f"it starts with <{root.tag}>, not <Annotations>")
    for layer in root.iterfind("Annotation"):
        regions = [(region, _region_shape(region)) for region in layer.iterfind("Regions/Region")]
        holes = _united([shape for region, shape in regions if region.get("NegativeROA") == "1"])
        for region, shape in regions:
            if region.get("NegativeROA") != "1":
                names = _texts(region.get("Text"), *_attributes(region), layer.get("Name"), *_attributes(layer))
                yield Outline(names, shape - holes)


def _region_shape(region: ElementTree.Element) -> shapely.Geometry:
    points = np.array(
        [[float(vertex.attrib[axis].replace(",", ".")) for axis in "XY"] for vertex in region.iter("Vertex")]
    )
    kind = region.get("Type", _FREEHAND)
    if kind == _FREEHAND or (kind == _RECTANGLE and len(points) > 2):
        return _ring(points)
    if kind not in (_RECTANGLE, _ELLIPSE) or len(points) < 2:
        return shapely.Polygon()  # an arrow or a ruler
    low, high = points.min(axis=0), points.max(axis=0)
    unit = shapely.box(-1, -1, 1, 1) if kind == _RECTANGLE else shapely.Point(0, 0).buffer(1)
    return shapely.transform(unit, lambda xy: low + (xy + 1) / 2 * (high - low))


def _attributes(element: ElementTree.Element) -> list[str | None]:
    return [attribute.get(key) for attribute in element.iterfind("Attributes/Attribute") for key in ("Value", "Name")]


def _united(shapes: list[shapely.Geometry]) -> shapely.Geometry:
    return shapely.union_all([shapely.Polygon(), *shapes])


def _texts(*given: Any) -> tuple[str, ...]:
    return tuple(text for each in given if (text := str(each or "").strip()))
