"""The outlines that go to QuPath and to the page."""

import json

import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from slide_files import mosaic, write_pyramid

from gleason.report.outlines import outline_of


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
