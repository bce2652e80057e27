"""`grade` on slides as people bring them. The tissue is synthetic."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from capped import capped
from PIL import Image
from slide_files import (
    RECIPE,
    feature,
    mosaic,
    polygon,
    ring,
    write_dicom,
    write_ome_images,
    write_pages,
    write_pyramid,
    write_tiles,
)

import gleason

QUIET = {"jobs": 1, "quiet": True}
BENIGN, CANCER = mosaic(" ".join(["bbbbbb"] * 6)), mosaic(" ".join(["444444"] * 6))
AREA_MM2 = 0.384**2


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return gleason.train(write_tiles(tmp_path_factory.mktemp("tiles")), recipe=gleason.Recipe(**RECIPE), **QUIET)


def regions(path, name):
    features = json.loads(path.read_text())["features"]
    named = [each for each in features if each["properties"]["classification"]["name"] == name]
    return shapely.union_all([shapely.Polygon(), *(shapely.geometry.shape(each["geometry"]) for each in named)])


def test_cancer_in_the_second_scene_is_scored_and_placed_in_that_scene(model, tmp_path):
    finer = BENIGN.repeat(2, 0).repeat(2, 1)
    path = write_ome_images(tmp_path / "a.ome.tif", ("label", BENIGN, None), (None, finer, 0.5), (None, CANCER, 1.0))
    row = model.grade(path, out=tmp_path / "out", **QUIET).iloc[0]
    assert (row["predicted"], row["cores"]) == ("4+4", 2)
    assert "its 2 scenes are graded together; set aside its label image" in row["message"]
    assert row["cancer_mm2"] == pytest.approx(AREA_MM2, rel=0.05)
    assert row["graded_mm2"] + row["background_mm2"] == pytest.approx(2 * AREA_MM2, rel=0.01)
    tiles = pd.read_csv(tmp_path / "out" / "tiles.csv").groupby("scene")
    assert tiles["counted_as"].agg(set).tolist() == [{"benign"}, {"G4"}]
    assert tiles["side_px"].max().tolist() == [128, 64]
    # A tile may reach over a scene's edge by half.
    assert tiles["y_px"].min().between(-32, 0).all()
    assert tiles["x_px"].max().tolist() == [640, 320] and 320 <= tiles["y_px"].max()[2] <= 352
    first, second = sorted((tmp_path / "out" / "slides").glob("*.scene?.map.geojson"))
    assert regions(first, "G4").is_empty and regions(second, "G4").bounds == (0, 0, 384, 384)
    for mask in (second, second.with_name(second.name.replace(".scene2", ""))):
        assert model.grade(path, mask=mask, **QUIET).iloc[0]["agreement"] == 1


def test_pages_of_a_tiles_size_are_never_answered_by_the_first(model, tmp_path):
    row = model.grade(write_pages(tmp_path / "a.tif", BENIGN[:64, :64], CANCER[:64, :64]), **QUIET).iloc[0]
    assert row["status"] == "failed" and "holds 2 images" in row["message"]


def test_the_pictures_of_an_earlier_run_are_not_graded(model, tmp_path):
    path = write_pyramid(tmp_path / "a.tif", CANCER, 1.0)
    model.grade(tmp_path, out=tmp_path / "grades", **QUIET)
    assert list(tmp_path.rglob("*.jpg"))
    for name in ("figures", "slides/a-tif.zoom"):
        (tmp_path / "grades" / name).mkdir(exist_ok=True)
        Image.fromarray(BENIGN).save(tmp_path / "grades" / name / "0.png")
    assert model.grade(tmp_path, **QUIET)["image"].tolist() == [path.as_posix()]


def test_a_folder_has_a_row_for_every_slide_read_or_not(model, tmp_path):
    write_dicom(tmp_path / "dicom" / "a", BENIGN, 1.0)
    write_dicom(tmp_path / "dicom" / "b", CANCER, 1.0)
    write_dicom(tmp_path / "one" / "level0.dcm", CANCER, 1.0)
    write_pages(tmp_path / "scan.vsi", BENIGN)
    rows = model.grade(tmp_path, **QUIET).sort_values("image")
    assert rows["predicted"].tolist() == ["benign", "4+4", "4+4", ""]
    assert "OME-TIFF" in rows["message"].iloc[-1]
    assert model.grade(tmp_path / "one", **QUIET)["predicted"].tolist() == ["4+4"]
    assert model.grade(tmp_path / "dicom", **QUIET)["predicted"].tolist() == ["benign", "4+4"]


@pytest.mark.parametrize("side", [64, 384])
def test_a_given_scale_far_from_the_files_is_used_and_both_are_in_the_message(model, tmp_path, side):
    row = model.grade(write_pyramid(tmp_path / "a.tif", CANCER[:side, :side], 0.5), mpp=1.0, **QUIET).iloc[0]
    assert row["predicted"] == ("G4" if side == 64 else "4+4")
    assert "given 1 µm per pixel, though the file states 0.5" in row["message"]


def test_black_surroundings_and_a_warm_lamp_change_no_score(model, tmp_path):
    glass = np.pad(CANCER, [(64, 64), (64, 64), (0, 0)], constant_values=245)
    warm = (glass * np.array([1, 0.88, 0.65])).round().astype(np.uint8)
    margin = [(64, 64), (64, 64), (0, 0)]
    Image.fromarray(np.pad(glass, margin, constant_values=255)).save(tmp_path / "a.png")
    Image.fromarray(np.pad(warm, margin)).save(tmp_path / "b.png")
    plain, row = model.grade(tmp_path, mpp=1.0, **QUIET).to_dict("records")
    assert row["predicted"] == plain["predicted"] and row["predicted"].startswith("4+")
    assert row["ink_mm2"] == 0 and "colour of the light" in row["message"]
    assert row["cancer_mm2"] == pytest.approx(AREA_MM2, rel=0.1)


def test_a_correction_drawn_over_the_exported_map_labels_the_tiles(model, tmp_path):
    path = write_pyramid(tmp_path / "a.tif", CANCER)
    model.grade(path, out=tmp_path / "first", **QUIET)
    content = json.loads(next((tmp_path / "first" / "slides").glob("*.geojson")).read_text())
    for region in content["features"]:
        del region["properties"]["measurements"]
    content["features"].append(feature(polygon(ring(-900, -900, 192, 900)), "benign"))
    (tmp_path / "corrected.geojson").write_text(json.dumps(content))
    model.grade(path, mask=tmp_path / "corrected.geojson", out=tmp_path / "second", **QUIET)
    tiles = pd.read_csv(tmp_path / "second" / "tiles.csv")
    assert set(tiles["annotated"][tiles["x_px"] <= 128]) == {"benign"}
    assert set(tiles["annotated"][tiles["x_px"] >= 192]) == {"G4"}


@pytest.mark.slow
def test_a_tiff_that_claims_150000_pixels_a_side_and_holds_two_tiles_is_quick(model, tmp_path):
    (folder := tmp_path / "slides").mkdir()
    tile, count = CANCER[:128, :128].repeat(4, 0).repeat(4, 1), 293**2
    options = {"shape": (150_000, 150_000, 3), "dtype": "u1", "tile": (512, 512), "compression": "zlib"}
    options |= {"resolution": (4e4, 4e4), "resolutionunit": "CENTIMETER", "metadata": None, "bigtiff": True}
    tifffile.imwrite(folder / "a.tif", (tile if index in (0, 40_000) else None for index in range(count)), **options)
    write_pyramid(folder / "b.tif", np.hstack([tile, tile]), 0.25, levels=(1,), tile=512)
    with tifffile.TiffFile(folder / "b.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[tag].overwrite(150_000)
    model.save(tmp_path / "a.gleason")
    call = "gleason.load('a.gleason').grade('slides', out='out', jobs=1, quiet=True).to_json(orient='records')"
    sparse, cut = json.loads(capped([call], tmp_path, seconds=30)[-1])
    assert sparse["status"] == "ok" and sparse["graded_mm2"] == pytest.approx(2 * 0.128**2, rel=0.2)
    assert cut["status"] == "failed" and "lists only 2 tiles" in cut["message"]
