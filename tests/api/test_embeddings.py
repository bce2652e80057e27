"""Slides that another program embedded, through every command. They are synthetic."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
import shapely
from embedding_files import BANDS, SIDE, TRIDENT, tiles_of, write_h5, write_job
from PIL import Image
from slide_files import feature, mosaic, polygon, ring, write_pyramid

import gleason
from gleason.cohort.reading import cohort_of_inputs
from gleason.histology.embeddings.files import read_header
from gleason.slides.placing import grid_of

QUIET = {"jobs": 1, "quiet": True}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("job"))


@pytest.fixture(scope="module")
def model(job, tmp_path_factory):
    gleason.train(job, out=(path := tmp_path_factory.mktemp("model") / "a.gleason"), **QUIET)
    return gleason.load(path)


@pytest.mark.slow
def test_a_folder_and_its_sheet_are_checked_and_evaluated(job, tmp_path):
    assert not gleason.check(job, **QUIET).errors
    result = gleason.evaluate(job, out=tmp_path, **QUIET)
    assert list(result.predictions["case"]) == [f"S{n}" for n in range(20)]
    assert result.metrics["quadratic_kappa"]["value"] > 0.85
    assert "multiple-instance" in result.methods and "up to 4 inner folds" in result.methods
    assert "temperature" not in result.methods


def test_the_map_lies_on_the_cancer_in_level_0_pixels(model, tmp_path):
    values, coords, _ = tiles_of("4+4", 100)
    path = write_h5(tmp_path / "in" / "new.h5", values, coords + np.array([10, 4]) * SIDE)
    row = model.grade(path.parent, out=tmp_path / "out", **QUIET).iloc[0]
    assert (row["predicted"], row["graded_mm2"]) == ("4+4", pytest.approx(48 * 0.128**2))
    regions = json.loads((tmp_path / "out/slides/new-h5.map.geojson").read_text())["features"]
    (found,) = (each["geometry"] for each in regions if each["properties"]["classification"]["name"] == "G4")
    assert shapely.geometry.shape(found).bounds == (18 * SIDE, 4 * SIDE, 21 * SIDE, 8 * SIDE)


def test_cancer_counts_however_its_tiles_are_strewn_and_a_focus_is_not_drowned(model, tmp_path):
    values, coords, _ = tiles_of("4+4", 101)
    write_h5(tmp_path / "a.h5", np.random.default_rng(0).permutation(values), coords)
    large = np.concatenate([tiles_of("benign", seed)[0] for seed in range(200, 250)])
    large[[500, 501, 540, 541]] = values[36:40]
    write_h5(tmp_path / "b.h5", large, np.column_stack(np.divmod(np.arange(len(large)), 40)) * SIDE)
    strewn, focus = model.grade(tmp_path, **QUIET)["predicted"]
    assert strewn == "4+4" and focus != "benign"


def test_a_bad_file_fails_alone_and_by_name(model, tmp_path):
    values, coords, _ = tiles_of("3+3", 102)
    write_h5(tmp_path / "good.h5", values, coords, attributes={}, encoder=None)  # as CLAM writes it
    write_h5(tmp_path / "encoder.h5", values, coords, encoder="virchow2")
    write_h5(tmp_path / "width.h5", values[:, :12], coords)
    write_h5(tmp_path / "scale.h5", values, coords * 2, TRIDENT | {"patch_size_level0": 2 * SIDE})
    write_h5(tmp_path / "short.h5", values, coords[1:])
    write_h5(tmp_path / "overflow.h5", np.where(values > 7, np.inf, values), coords)
    write_h5(tmp_path / "empty.h5", values[:0], coords[:0])
    (tmp_path / "cut.h5").write_bytes((tmp_path / "good.h5").read_bytes()[:900])
    with h5py.File(tmp_path / "coords.h5", "w") as file:
        file["coords"] = coords
    rows = model.grade(tmp_path, **QUIET)
    rows = rows.set_index(rows["image"].str.extract(r"(\w+)\.h5")[0])
    assert list(rows["predicted"][rows["status"] == "ok"].items()) == [("good", "3+3")]
    causes = {"encoder": "by virchow2, where embeddings of width 16 by uni_v1", "width": "width 12", "scale": "256 µm"}
    causes |= {
        "short": "48 rows",
        "overflow": "no numbers",
        "empty": "no tile",
        "cut": "damaged",
        "coords": "'features'",
    }
    for name, cause in causes.items():
        assert f"{name}.h5" in rows["message"][name] and cause in rows["message"][name]


@pytest.mark.parametrize(
    ("attributes", "side"),
    [
        ({"patch_size": 256, "level0_magnification": 40, "target_magnification": 20}, 512),
        ({"patch_size": 512, "patch_level": 0}, 512),
        ({"patch_size": 256, "patch_level": 1, "downsample": (4.0, 4.0)}, 1024),
        ({"patch_size": 256, "patch_level": 1}, 512),
        ({"patch_size": 128, "patch_level": 1}, 512),
        ({}, 512),
    ],
)
def test_a_tiles_side_at_level_0(tmp_path, attributes, side):
    assert read_header(write_h5(tmp_path / "a.h5", *tiles_of("3+3", 0)[:2], attributes)).side_px == side


def test_tiles_off_the_grid_keep_their_places_and_their_cores():
    coords = tiles_of("benign", 0)[1]
    coords = np.vstack([coords + 77, coords + np.array([300, 4000])])  # CLAM starts anew at each piece of tissue
    grid = grid_of(coords, SIDE, 0.25, "a")
    assert np.abs(grid.positions[:, ::-1] * SIDE / grid.tile_cells - coords).max() <= SIDE / 4
    assert list(grid.by_tile()[1]) == [1] * 48 + [2] * 48


def test_slide_gives_the_page_its_pixels_and_annotations_are_compared(model, tmp_path):
    values, coords, _ = tiles_of("4+4", 103)
    write_h5(tmp_path / "a.h5", values, coords // 8, {"patch_size": 64, "patch_level": 0})
    write_pyramid(tmp_path / "a.tiff", mosaic(f"{BANDS['4+4']} " * 4, 0))
    (tmp_path / "a.geojson").write_text(json.dumps([feature(polygon(ring(512, 0, 704, 256)), "Gleason 4")]))
    case = {"image": "a.h5", "slide": "a.tiff", "mask": "a.geojson", "mpp": 2}
    pd.DataFrame([case]).to_csv(tmp_path / "manifest.csv", index=False)
    row = model.grade(tmp_path, out=tmp_path / "out", **QUIET).iloc[0]
    assert row["agreement"] > 0.9 and "not shown" not in row["message"]
    assert "data:image/jpeg" in (tmp_path / "out" / row["page"]).read_text()


@pytest.mark.parametrize(("prefix", "features"), [("uni__", None), ("f", "f*")])
def test_a_table_of_tiles_with_a_column_of_slides_holds_slides(prefix, features):
    def table(seeds):
        parts = []
        for seed, score in zip(seeds, np.resize(list(BANDS), len(seeds)), strict=True):
            values, coords, _ = tiles_of(score, seed)
            texts = {"slide": f"S{seed}", "patient": f"P{seed}", "label": score, "x": coords[:, 0], "y": coords[:, 1]}
            parts.append(pd.DataFrame(values).add_prefix(prefix).assign(**texts))
        return pd.concat(parts, ignore_index=True)

    model = gleason.train(table(range(20)), features=features, **QUIET)
    assert model.classes == ("benign", "G3", "G4")
    graded = model.grade(table([50, 51]).drop(columns="label"), **QUIET)
    assert list(graded["predicted"]) == ["benign", "3+3"]


def test_a_sheet_that_names_no_file_or_two_is_refused(tmp_path):
    write_h5(tmp_path / "features_a" / "S0.h5", *tiles_of("3+3", 0)[:2])
    (tmp_path / "scores.csv").write_text("id,patient,label\nT0,P,3+3\n")
    with pytest.raises(gleason.InputError, match=r"no column of scores\.csv names"):
        gleason.read_cohort(tmp_path)
    write_h5(tmp_path / "features_b" / "T0.h5", *tiles_of("3+3", 0)[:2])
    write_h5(tmp_path / "features_a" / "T0.h5", *tiles_of("3+3", 0)[:2])
    with pytest.raises(gleason.InputError, match="both features_a and features_b"):
        gleason.read_cohort(tmp_path)


@pytest.mark.slow
def test_a_model_of_embeddings_is_judged_and_adapted_and_then_claims_no_sensitivity(model, job):
    assert model.card.slide_sensitivity
    adapted = model.adapt(job, **QUIET)
    assert adapted.grader.card.adaptations[0].changed and adapted.card.slide_sensitivity is None
    assert gleason.evaluate(adapted, test=job, **QUIET).metrics["quadratic_kappa"]["value"] > 0.85


def test_a_folder_keeps_its_images_whatever_lies_beside_them(tmp_path):
    write_h5(tmp_path / "features_a" / "S0.h5", *tiles_of("3+3", 0)[:2])
    write_h5(tmp_path / "patches" / "S0_patches.h5", *tiles_of("3+3", 0)[:2])
    Image.new("RGB", (8, 8)).save(tmp_path / "S0.jpg")
    assert [case.image.name for case in cohort_of_inputs([tmp_path]).cases()] == ["S0.h5"]
    Image.new("RGB", (8, 8)).save(tmp_path / "S0.tiff")
    assert [case.image.name for case in cohort_of_inputs([tmp_path]).cases()] == ["S0.jpg", "S0.tiff"]
    (tmp_path / "manifest.csv").write_text("image,label\nS0.tiff,3+3\n")
    assert list(gleason.read_cohort(tmp_path)["image"]) == ["S0.tiff"]
