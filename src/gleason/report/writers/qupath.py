"""A graded slide as GeoJSON for QuPath: an annotation for each core, and for each region of one class."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from scipy import ndimage

from gleason.report.slide_view import COLOURS, LEFT_OUT_COLOUR, SlideView
from gleason.run.outputs import write_text
from gleason.slides.scene import Scene

CORE_CLASS = "Region*"  # QuPath leaves a class with an asterisk out of its own sums


def write_geojson(path: Path, view: SlideView, scene: Scene | None = None) -> None:
    """The map of the whole slide, or of one of its scenes in that scene's own pixels."""
    content = as_geojson(view)
    if scene:
        content["features"] = list(_in_scene(content["features"], scene))
    write_text(path, json.dumps(content, separators=(",", ":")))


def _in_scene(features: list[dict[str, Any]], scene: Scene) -> Iterator[dict[str, Any]]:
    for feature in features:
        outline = shapely.transform(shapely.geometry.shape(feature["geometry"]), scene.from_slide)
        if (outline := shapely.clip_by_rect(outline, 0, 0, scene.width, scene.height)).area:
            yield feature | {"geometry": shapely.geometry.mapping(outline)}


def as_geojson(view: SlideView) -> dict[str, Any]:
    """Coordinates are the slide's own pixels, from the corner of the scanned area."""
    features = []
    for number, (core, box) in enumerate(zip(view.cores, ndimage.find_objects(view.grid.cores), strict=True), start=1):
        numbers = {name: value for name, value in core.items() if isinstance(value, float)}
        outline = _outline(view, view.grid.cores[box] == number, box)
        features.append(_feature(outline, f"Core {number}, {core['predicted']}", CORE_CLASS, "#000080", numbers))
    kind_of_cells = view.kind_of_cells()
    for index, kind in enumerate(view.kinds):
        for cells, box in _regions(kind_of_cells == index):
            shares = view.scan.left_out.get(kind, view.grid.tissue)[box][cells]
            numbers = {"area_mm2": shares.sum() * view.grid.cell_mm2}
            if kind in view.scan.left_out:
                label, colour = f"{kind}*", LEFT_OUT_COLOUR
            else:
                label, colour = kind, COLOURS[kind]
                means = np.average(view.patterns.probabilities[box][cells], axis=0, weights=shares)
                numbers |= {f"p_{name}": mean for name, mean in zip(view.patterns.classes, means, strict=True)}
            features.append(_feature(_outline(view, cells, box), None, label, colour, numbers))
    return {"type": "FeatureCollection", "features": features}


def _regions(mask: np.ndarray) -> Iterator[tuple[np.ndarray, tuple[slice, slice]]]:
    regions, _ = ndimage.label(mask)
    for number, box in enumerate(ndimage.find_objects(regions), start=1):
        yield regions[box] == number, box


def _outline(view: SlideView, cells: np.ndarray, box: tuple[slice, slice]) -> shapely.Geometry:
    rows, edges = np.nonzero(np.diff(cells, axis=1, prepend=False, append=False))
    rows, edges = rows[::2] + box[0].start, edges + box[1].start
    runs = shapely.union_all(shapely.box(edges[::2], rows, edges[1::2], rows + 1)).simplify(0)
    return shapely.transform(
        runs, lambda xy: np.minimum(xy * view.scan.cell_px, [view.scan.width_px, view.scan.height_px]).round(2)
    )


def _feature(
    outline: shapely.Geometry, name: str | None, label: str, colour: str, numbers: Mapping[str, float]
) -> dict[str, Any]:
    properties = {
        "objectType": "annotation",
        "classification": {"name": label, "color": list(bytes.fromhex(colour[1:]))},
        "metadata": {"source": "gleason"},  # so that what a person draws over the map can be told from it
        "measurements": {key: round(float(value), 5) for key, value in numbers.items()},
    }
    geometry = shapely.geometry.mapping(outline)
    return {"type": "Feature", "geometry": geometry, "properties": properties | ({"name": name} if name else {})}
