"""A graded slide as GeoJSON for QuPath: an annotation for each core, and for each region of one kind."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from gleason.report.colours import rgb_of
from gleason.report.slide_view import Region, SlideView
from gleason.run.outputs import write_text
from gleason.slides.scene import Scene

CORE_CLASS = "Region*"  # QuPath leaves a class with an asterisk out of its own sums
CORE_RGB = [90, 90, 90]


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
    for number, (core, outline) in enumerate(zip(view.cores, view.core_outlines, strict=True), start=1):
        numbers = {name: value for name, value in core.items() if isinstance(value, float)}
        name = f"Core {number}, {core['predicted']}"
        features.append(_feature(view, outline, name, CORE_CLASS, CORE_RGB, numbers))
    features += [_of_region(view, region) for region in view.regions]
    return {"type": "FeatureCollection", "features": features}


def _of_region(view: SlideView, region: Region) -> dict[str, Any]:
    """Only what is counted has a class without an asterisk, so that a map which is read back teaches no doubt."""
    kind, classes = region.kind, view.patterns.classes
    shares = view.scan.left_out.get(kind, view.grid.tissue)[region.box][region.cells]
    numbers = {"area_mm2": shares.sum() * view.grid.cell_mm2}
    if kind not in view.scan.left_out:
        means = np.average(view.patterns.probabilities[region.box][region.cells], axis=0, weights=shares)
        numbers |= {f"p_{name}": mean for name, mean in zip(classes, means, strict=True)}
    if region.doubt:
        label, rgb = f"{region.doubt} {region.looks_like}*", rgb_of(region.looks_like)
    else:
        label, rgb = kind if kind in classes else f"{kind}*", rgb_of(kind)
    return _feature(view, region.outline, None, label, rgb, numbers)


def _feature(
    view: SlideView,
    outline: shapely.Geometry,
    name: str | None,
    label: str,
    rgb: list[int],
    numbers: Mapping[str, float],
) -> dict[str, Any]:
    properties = {
        "objectType": "annotation",
        "classification": {"name": label, "color": rgb},
        "metadata": {"source": "gleason"},  # so that what a person draws over the map can be told from it
        "measurements": {key: round(float(value), 5) for key, value in numbers.items()},
    }
    size_px = view.scan.width_px, view.scan.height_px
    in_pixels = shapely.transform(outline, lambda xy: np.minimum(xy * view.scan.cell_px, size_px).round(2))
    if not in_pixels.is_valid:  # a part that lay past the slide's edge is now a line
        in_pixels = shapely.make_valid(in_pixels, method="structure", keep_collapsed=False)
    geometry = json.loads(shapely.to_geojson(in_pixels))
    return {"type": "Feature", "geometry": geometry, "properties": properties | ({"name": name} if name else {})}
