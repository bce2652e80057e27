"""The outlines that go to QuPath and to the page."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from slide_files import mosaic, write_pyramid

from gleason.core.scoring import ScoringRules
from gleason.report.outlines import outline_of
from gleason.report.places import places_of
from gleason.report.slide_view import SlideView
from gleason.report.writers.qupath import as_geojson
from gleason.report.writers.viewer_data import map_data
from gleason.slides.grid import TileGrid
from gleason.slides.pattern_map import PatternMap


def shapes_in(path):
    features = json.loads(path.read_text())["features"]
    return [
        (each["properties"]["classification"]["name"], shapely.geometry.shape(each["geometry"])) for each in features
    ]


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12), fill=st.nothing()).filter(np.any))
def test_an_outline_is_the_union_of_its_pixels(mask):
    rows, columns = np.nonzero(mask)
    outline = outline_of(mask)
    assert outline.is_valid and outline.equals(shapely.union_all(shapely.box(columns, rows, columns + 1, rows + 1)))


def test_suspicious_tissue_goes_to_qupath_and_is_not_benign_there(graded):
    focus = shapely.Point(3.5 * 64, 2.5 * 64)
    over = {name for name, shape in shapes_in(graded / "slides/focus.map.geojson") if shape.intersects(focus)}
    assert over == {"Region*", "suspicious*"}


def test_outlines_follow_the_tissue_and_not_the_cells(model, tmp_path):
    """The tissue ends 12 px into a cell of 32."""
    rgb = mosaic("333333 " * 6)
    rgb[:, 268:] = 245
    model.grade(write_pyramid(tmp_path / "a.tiff", rgb), out=tmp_path / "out", jobs=1, quiet=True)
    shapes = dict(shapes_in(tmp_path / "out/slides/a-tiff.map.geojson"))
    assert abs(shapes["G3"].bounds[2] - 268) <= 4 and abs(shapes["Region*"].bounds[2] - 268) <= 4


def test_a_possible_pattern_is_explained_and_goes_to_qupath(model, tmp_path):
    rgb = mosaic("333333333 " * 4 + "333353333 " + "333333333 " * 4)
    model.grade(write_pyramid(tmp_path / "a.tiff", rgb), out=tmp_path / "out", jobs=1, quiet=True)
    possible = dict(shapes_in(tmp_path / "out/slides/a-tiff.map.geojson"))["possible G5*"]
    assert possible.intersects(shapely.Point(4.5 * 64, 4.5 * 64))
    assert "Counted as G3. Possible G5: too little" in (tmp_path / "out/slides/a-tiff.html").read_text()


def test_an_overruled_spot_is_a_place_and_a_region_and_is_explained():
    """By hand: four cells of 10 px that count as G3, of which the third looks like G4."""
    tissue, nowhere = np.ones((1, 4)), np.zeros((1, 4), bool)
    chances = np.array([[[0.1, 0.8, 0.1], [0.1, 0.8, 0.1], [0.15, 0.21, 0.64], [0.4, 0.35, 0.25]]])
    patterns = PatternMap(("benign", "G3", "G4"), chances, np.ones((1, 4), int), nowhere, nowhere, ())
    scored = SimpleNamespace(patterns=patterns, cores=[{"predicted": "3+3"}], places=[])
    scan = SimpleNamespace(width_px=40, height_px=10, cell_px=10, left_out={"ink": 0 * tissue}, tissue_mask=~nowhere)
    grid = TileGrid(100, 1, tissue, np.ones((1, 4), int), np.argwhere(tissue))
    view = SlideView("a", grid, scan, scored, {}, ScoringRules(), {}, "", "", card=None)

    assert places_of(view) == [("overruled G4", 1, 0, 2, pytest.approx(0.01), 0.64)]
    *_, region = as_geojson(view)["features"]
    assert region["properties"]["classification"]["name"] == "overruled G4*"
    assert shapely.geometry.shape(region["geometry"]).bounds == (20, 0, 30, 10)
    plain, overruled = (state["text"] for state in map_data(view)["states"])
    assert plain == "Counted as G3." and overruled.startswith("Counted as G3, though it looks like G4: the core's")
