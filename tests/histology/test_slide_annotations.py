import gzip
import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from slide_files import feature, polygon, ring

from gleason.core.errors import InputError
from gleason.histology.io.outlines import read_outlines
from gleason.histology.scan.annotations import Annotation, cell_shares, label_tiles
from gleason.histology.scan.layout import Layout
from gleason.slides.grid import TileGrid
from gleason.slides.scene import Scene

# Cells of 100 of the slide's pixels, and four tiles side by side that do not overlap.
LAYOUT = Layout(800, 200, 0.5, 1.0, 100)
GRID = TileGrid(50, 2, np.ones((2, 8)), np.ones((2, 8), int), np.array([[0, 0], [0, 2], [0, 4], [0, 6]]))
GEOJSON = json.dumps([feature(polygon(ring(0, 0, 400, 200), ring(10, 10, 20, 20)), "Gleason 4")])
XML = """<Annotations><Annotation Name="G3"><Regions>
<Region Type="0"><Vertices><Vertex X="0" Y="0"/><Vertex X="600" Y="0"/><Vertex X="600" Y="200"/><Vertex X="0" Y="200"/>
</Vertices></Region>
<Region Type="1" NegativeROA="1"><Vertices><Vertex X="200" Y="0"/><Vertex X="400" Y="200"/></Vertices></Region>
<Region Type="2" Text="benign"><Vertices><Vertex X="600" Y="0"/><Vertex X="800,0" Y="200"/></Vertices></Region>
</Regions></Annotation></Annotations>"""


def labels(path, content=None, **row):
    if content is not None:
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return label_tiles(Annotation(path, **row), LAYOUT, GRID)[0].tolist()


def band(tile, name):
    return feature(polygon(ring(200 * tile, 0, 200 * tile + 200, 200)), name)


def mask(*values):
    return np.array([values], np.uint8).repeat(200, 0).repeat(200, 1)


def test_holes_multipolygons_points_and_regions_without_a_class(tmp_path):
    parts = [[ring(0, 0, 200, 200)], [ring(390, -10, 810, 210), ring(400, 0, 600, 200)]]
    features = [
        feature({"type": "MultiPolygon", "coordinates": parts}, "Gleason 4"),
        feature({"type": "Point", "coordinates": [300, 100]}, "G5"),
        band(1, None),
    ]
    path = tmp_path / "a.geojson"
    assert labels(path, {"type": "FeatureCollection", "features": features}) == ["G4", "", "", "G4"]
    assert "no class" in label_tiles(Annotation(path), LAYOUT, GRID)[1]


def test_a_line_that_crosses_itself_keeps_both_loops(tmp_path):
    (path := tmp_path / "a.json").write_text(json.dumps(feature(polygon([[0, 0], [40, 20], [40, 0], [0, 20]]), "G3")))
    (outline,) = read_outlines(path)
    assert outline.shape.is_valid and outline.shape.area == 400


def test_an_inner_region_wins_and_tumour_takes_the_slides_score(tmp_path):
    features = [band(1, "Stroma"), band(2, "Tumor: Gleason 5"), feature(polygon(ring(0, 0, 800, 200)), "Tumor")]
    assert labels(tmp_path / "a.geojson", features, label="4+5") == ["4+5", "benign", "G5", "4+5"]
    assert labels(tmp_path / "a.geojson", label="G3", roi="stroma") == ["", "G3", "", ""]


def test_imagescope_with_a_negative_region_and_an_ellipse(tmp_path):
    assert labels(tmp_path / "a.xml", XML) == ["G3", "", "G3", "benign"]


def test_masks_as_pandas_two_centres_write_them(tmp_path):
    path = tmp_path / "a.tiff"
    tifffile.imwrite(path, np.dstack([mask(2, 3, 0, 5), *[mask(0, 0, 0, 0)] * 2]), tile=(64, 64), resolution=(1, 1))
    assert labels(path) == ["benign", "G3", "", "G5"]
    Image.fromarray(mask(1, 2, 2, 0)[::4, ::4]).save(path := tmp_path / "a.png")
    assert labels(path, label="3+4", site="Karolinska") == ["benign", "3+4", "3+4", ""]
    assert labels(path, label="3+4", site="radboud") == ["benign", "benign", "benign", ""]
    with pytest.raises(InputError, match="column `site`"):
        labels(path, label="3+4")


def test_a_mask_of_one_value_marks_the_tumour(tmp_path):
    Image.fromarray(mask(0, 255, 255, 0)).save(path := tmp_path / "a.png")
    assert labels(path, label="G4") == labels(path, label="G4", roi="255") == ["", "G4", "G4", ""]


@pytest.mark.parametrize(
    ("content", "words"),
    [([band(0, "Necrosis")], "It has: Necrosis"), ([band(9, "G3")], "another slide"), ("<html>", "cannot be read")],
)
def test_annotations_that_say_nothing_of_the_slide_are_refused(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        labels(tmp_path / "a.geojson", content)


def test_another_slides_mask_is_refused(tmp_path):
    Image.fromarray(mask(3, 3)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"400 × 200 pixels.*800 × 200"):
        labels(tmp_path / "a.png")


def labels_or_a_clear_error(path):
    try:
        assert len(labels(path)) == 4
    except InputError as error:
        assert path.name in str(error)


@pytest.mark.parametrize("suffix", [".geojson", ".xml", ".png", ".tiff"])
@given(place=st.floats(0, 1), lost=st.sampled_from([0, 1, 7, 10**6]), put=st.binary(max_size=3))
def test_damaged_bytes_give_labels_or_a_clear_error(tmp_path_factory, suffix, place, lost, put):
    path = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    if suffix == ".png":
        Image.fromarray(mask(1, 3, 4, 5)).save(path)
    elif suffix == ".tiff":
        tifffile.imwrite(path, mask(1, 3, 4, 5), tile=(128, 128), compression="zlib")
    else:
        path.write_text(XML if suffix == ".xml" else GEOJSON)
    whole = path.read_bytes()
    cut = int(place * len(whole))
    path.write_bytes(whole[:cut] + put + whole[cut + lost :])
    labels_or_a_clear_error(path)


KEYS = st.sampled_from(["type", "features", "geometry", "coordinates", "properties", "classification", "name", "names"])
JSON = st.recursive(
    st.none() | st.floats() | st.sampled_from(["Polygon", "MultiPolygon", "G3"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(JSON, JSON)
def test_json_of_any_shape_gives_labels_or_a_clear_error(tmp_path_factory, coordinates, properties):
    path = tmp_path_factory.getbasetemp() / "any.geojson"
    for content in (coordinates, feature(polygon(coordinates), "G3"), band(0, "G3") | {"properties": properties}):
        path.write_text(json.dumps(content))
        labels_or_a_clear_error(path)


@given(st.lists(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), max_size=9), min_size=1, max_size=3))
def test_any_scribble_is_repaired(tmp_path_factory, rings):
    (path := tmp_path_factory.getbasetemp() / "scribble.json").write_text(json.dumps(feature(polygon(*rings), "G3")))
    for outline in read_outlines(path):
        assert outline.shape.is_valid and outline.shape.area <= shapely.MultiPoint(rings[0]).convex_hull.area + 1e-9


def test_real_exports_of_qupath_and_imagescope(data):
    path = data / "histology/slides/qupath-export.geojson"
    shapes = [shapely.geometry.shape(each["geometry"]) for each in json.loads(path.read_text())["features"]]
    assert [each.shape.area for each in read_outlines(path)] == pytest.approx([s.area for s in shapes if s.area])
    (xml,) = (data / "histology/monuseg").rglob("*.xml")
    nuclei = xml.with_name(f"{xml.stem}_nuclei.png")
    united = shapely.union_all([each.shape for each in read_outlines(xml)])
    truth = np.atleast_3d(Image.open(nuclei))[::5, ::5, 0] > 0
    rows, columns = 5 * np.indices(truth.shape)
    assert (shapely.contains_xy(united, columns, rows) == truth).mean() > 0.95


def test_the_real_masks_areas_are_those_of_its_pixels(data):
    path = data / "histology/slides/006f6aa35a78965c92fffd1fbd53a058_mask.tiff"
    layout, pixels = Layout(2048, 7680, 0.486, 1.0, 256), tifffile.imread(path)[..., 0]
    shares, _ = cell_shares(Annotation(path), layout, np.ones(layout.shape, bool))
    for value in (3, 4):
        assert shares[f"G{value}"].sum() * layout.cell_side**2 == pytest.approx((pixels == value).sum(), rel=0.05)


def box(left, right, name, top=0, bottom=200, **properties):
    region = feature(polygon(ring(left, top, right, bottom)), name)
    return region | {"properties": region["properties"] | properties}


MAPS = {
    "of 0.1": {"measurements": {"area_mm2": 0.04, "p_G4": 0.8}},
    "through an older QuPath": {"measurements": [{"name": "area_mm2", "value": 0.04}]},
    "without measurements": {"metadata": {"source": "gleason"}},
}


@pytest.mark.parametrize("mark", MAPS.values(), ids=MAPS)
@pytest.mark.parametrize(("name", "expected"), [("benign", "benign"), ("Ignore*", ""), ("Fold", "")])
def test_a_correction_wins_over_our_map_though_it_is_larger(tmp_path, mark, name, expected):
    features = [box(-900, 400, name, -900, 900), box(0, 800, "Region*", **mark), box(0, 800, "G4", **mark)]
    assert labels(tmp_path / "a.geojson", features) == [expected, expected, "G4", "G4"]


def test_what_is_left_of_our_maps_cancer_does_not_label_a_tile_that_was_corrected(tmp_path):
    features = [box(0, 800, "G4", **MAPS["of 0.1"]), box(0, 320, "benign")]
    assert labels(tmp_path / "a.geojson", features) == ["benign", "", "G4", "G4"]


def test_a_region_of_our_map_that_was_redrawn_is_a_persons(tmp_path):
    mark = MAPS["of 0.1"]
    brushed = box(0, 0, "G4", **mark) | {"geometry": polygon([[0, -5], [601, 0], [600, 205], [0, 200]])}
    features = [brushed, box(400, 800, "benign", **mark), box(-50, 850, None, -50, 250)]
    assert labels(tmp_path / "a.geojson", features) == ["G4", "G4", "G4", "benign"]


@pytest.mark.parametrize("second", [box(200, 800, "G4"), box(200, 800, "benign", -900, 900)])
def test_where_two_drawn_regions_cross_there_is_no_label_and_a_remark(tmp_path, second):
    other = second["properties"]["classification"]["name"]
    assert labels(path := tmp_path / "a.geojson", [box(0, 400, "G3"), second]) == ["G3", "", other, other]
    assert (
        label_tiles(Annotation(path), LAYOUT, GRID)[1] == "no label where regions of different grades cross: 0.01 mm²"
    )


def test_regions_that_agree_may_cross_and_two_grades_for_one_outline_do_not(tmp_path):
    path = tmp_path / "a.geojson"
    assert labels(path, [box(0, 400, "G3"), box(200, 800, "G3")]) == ["G3"] * 4
    assert labels(path, [box(0, 400, "G4"), box(200, 800, "Tumor")], label="4+3") == ["G4", "G4", "4+3", "4+3"]
    assert labels(path, [box(0, 400, "G3"), box(0, 400, "G4"), box(400, 800, "G5")]) == ["", "", "G5", "G5"]


@pytest.mark.parametrize("name", ["Ignore*", "Exclude", "Necrosis", None])
@pytest.mark.parametrize("row", [{}, {"label": "G4", "roi": "G4"}])
def test_what_is_ignored_or_unknown_inside_a_region_is_not_learnt_from(tmp_path, name, row):
    assert labels(tmp_path / "a.geojson", [box(0, 800, "G4"), box(0, 320, name)], **row) == ["", "", "G4", "G4"]


def test_a_benign_slide_keeps_what_is_ignored_out(tmp_path):
    assert labels(tmp_path / "a.geojson", [box(0, 200, "Ignore*")], label="benign") == ["", *["benign"] * 3]


def test_frames_and_detections_take_no_label_away(tmp_path):
    others = [box(0, 400, "Region*"), box(400, 600, None, objectType="detection"), box(-9, 809, "Tissue", -9, 209)]
    assert labels(tmp_path / "a.geojson", [box(0, 800, "G4"), *others]) == ["G4"] * 4


def vertices(tag, left, right, margin=0):
    return "".join(f'<{tag} X="{x}" Y="{y}"/>' for x, y in ring(left, -margin, right, 200 + margin))


@pytest.mark.parametrize(("name", "tag", "kind"), [("a.xml", "Vertex", "0"), ("a.annotations", "V", "Polygon")])
def test_an_island_in_a_negative_region_of_imagescope_or_halo_is_kept(tmp_path, name, tag, kind):
    regions = "".join(
        f'<Region Type="{kind}" NegativeROA="{negative}"><Vertices>{vertices(tag, *place)}</Vertices></Region>'
        for negative, place in [(0, (0, 900, 20)), (1, (200, 800, 10)), (0, (400, 600))]
    )
    content = f'<Annotations><Annotation Name="G4"><Regions>{regions}</Regions></Annotation></Annotations>'
    assert labels(tmp_path / name, content) == ["G4", "", "G4", ""]


def test_asap_has_its_groups_its_order_and_the_corner_of_the_file(tmp_path):
    corners = [(2, 1400, 700), (0, 1000, 500), (1, 1400, 500), (3, "1000,0", 700)]
    points = "".join(f'<Coordinate Order="{order}" X="{x}" Y="{y}"/>' for order, x, y in corners)
    (path := tmp_path / "a.xml").write_text(
        f"""<ASAP_Annotations><Annotations><Annotation Name="Annotation 3" Type="Spline" PartOfGroup="fused">
        <Coordinates>{points}</Coordinates></Annotation></Annotations>
        <AnnotationGroups><Group Name="fused" PartOfGroup="G4"/></AnnotationGroups></ASAP_Annotations>"""
    )
    assert label_tiles(Annotation(path), replace(LAYOUT, offset=(1000, 500)), GRID)[0].tolist() == ["G4", "G4", "", ""]


def test_ndpa_is_refused_by_name_and_gzip_is_read(tmp_path):
    with pytest.raises(InputError, match=r"a\.ndpa.*NDPA.*GeoJSON"):
        labels(tmp_path / "a.ndpa", "<annotations><ndpviewstate id='1'/></annotations>")
    (path := tmp_path / "a.geojson.gz").write_bytes(gzip.compress(GEOJSON.encode()))
    assert labels(path) == ["G4", "G4", "", ""]


def test_annotations_lie_on_the_scene_that_their_name_gives(tmp_path):
    layout = replace(LAYOUT, height=600, scenes=(Scene(0, 800, 200), Scene(400, 400, 100, zoom=2.0)))
    cells = np.ones(layout.shape, bool)
    expected = np.zeros(layout.shape)
    expected[4:, :4] = 1
    (tmp_path / "a.scene2.geojson").write_text(json.dumps([box(0, 200, "G4", -300)]))
    Image.fromarray(mask(4, 0)[::2]).save(tmp_path / "a_Scene-2.png")
    for name in ("a.scene2.geojson", "a_Scene-2.png"):
        assert np.array_equal(cell_shares(Annotation(tmp_path / name), layout, cells)[0]["G4"], expected)
    (tmp_path / "a.geojson").write_text(GEOJSON)
    with pytest.raises(InputError, match=r"2 scenes.*a\.scene2\.geojson"):
        cell_shares(Annotation(tmp_path / "a.geojson"), layout, cells)
