"""`grade` on synthetic slides, whose every patch is known."""

import json
import re

import cv2
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image
from slide_files import RECIPE, corrupt, mosaic, write_dicom, write_pyramid, write_scn, write_svs, write_tiles

import gleason
from gleason.cli import run

QUIET = {"jobs": 1, "quiet": True}
PATCH_MM2 = 0.064**2
MIXED = "bbbbbb bbbbbb 333333 333333 333333 333333 444444 444444"
ACCOUNTS = [f"{name}_mm2" for name in ("graded", "ink", "blur", "unreadable", "other", "background")]


def train(folder, letters="b345", **changes):
    return gleason.train(write_tiles(folder, letters), recipe=gleason.Recipe(**RECIPE | changes), **QUIET)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(tmp_path_factory.mktemp("tiles"))


@pytest.fixture
def grade(model, tmp_path):
    def one(rgb, mpp=1.0, **options):
        return model.grade(write_pyramid(tmp_path / "slide.tiff", rgb, mpp), **QUIET | options).iloc[0]

    return one


@pytest.mark.parametrize(
    ("bands", "score", "group"),
    [
        ("bbbbbb", "benign", ""),
        ("bbb333", "3+3", "GG1"),
        ("b33344", "3+4", "GG2"),
        ("b44433", "4+3", "GG3"),
        ("444455", "4+5", "GG5"),
    ],
)
def test_known_mixtures_get_their_score_and_areas(grade, bands, score, group):
    row = grade(mosaic(" ".join([bands] * 5)))
    assert (row["status"], row["predicted"], row["grade_group"]) == ("ok", score, group)
    cancer = len(bands.replace("b", ""))
    assert row["cancer_mm2"] == pytest.approx(5 * cancer * PATCH_MM2, rel=0.1)
    for pattern in "345":
        assert row[f"pct_G{pattern}"] == pytest.approx(100 * bands.count(pattern) / (cancer or 1), abs=8)


def test_a_stray_tile_neither_makes_cancer_nor_upgrades_and_is_pointed_out(grade):
    row = grade(mosaic("bbbbb bbbbb bbb4b bbbbb bbbbb"))
    assert (row["predicted"], row["grade_group"]) == ("suspicious", "") and "benign|" in row["plausible"]
    assert "0.2 mm from the left and 0.2 mm from the top" in row["message"]
    row = grade(mosaic("33333 33333 33533 33333 33333"))
    assert (row["predicted"], row["possible_pattern"]) == ("3+3", "G5") and "GG4" in row["plausible"]
    assert re.match(r"possible G5 in core 1, 0.[12] mm from the left and 0.[12] mm from the top", row["message"])


def test_the_specimen_chooses_the_rules(grade):
    rgb = mosaic(" ".join(["3333333333444455"] * 3 + ["3333333333444444"] * 7))
    assert grade(rgb)["predicted"] == "3+5"
    assert list(grade(rgb, specimen="prostatectomy")[["predicted", "minor_pattern"]]) == ["3+4", "G5"]


def test_scale_is_true_and_never_assumed(grade):
    rgb = mosaic(MIXED)
    fine = grade(cv2.resize(rgb, None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST), 0.25)
    assert (fine["predicted"], fine["graded_mm2"]) == ("3+4", pytest.approx(48 * PATCH_MM2, rel=0.01))
    coarse = grade(cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2.0)
    assert (coarse["status"], coarse["blur_mm2"]) == ("ok", 0) and "upsampled 2.00" in coarse["message"]
    for mpp, words in [(2.6, "too coarse"), (None, "--mpp"), (25400 / 72, "--mpp")]:
        row = grade(rgb, mpp)
        assert (row["status"], row["predicted"]) == ("failed", "") and words in row["message"]


def test_sixteen_tiles_are_a_tile_and_more_are_a_slide(grade):
    assert grade(mosaic("3333 " * 4))["predicted"] == "G3"
    assert grade(mosaic("3333 " * 4), treat_as="slide")["predicted"] == "3+3"
    assert grade(mosaic("33333 " * 4))["predicted"] == "3+3"
    assert grade(mosaic("33333 " * 4), treat_as="tile")["predicted"] == "G3"
    assert grade(mosaic("3"), treat_as="slide")["predicted"] == "3+3"


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda rgb: np.full_like(rgb, 244), "no tissue"),
        (lambda rgb: rgb[..., [1, 1, 1]], "greyscale"),
        (lambda rgb: rgb[..., [2, 0, 1]], "not H&E|ink"),
        (lambda rgb: cv2.GaussianBlur(rgb, None, 6), "blurred"),
        (lambda rgb: np.vstack([rgb[:32], cv2.GaussianBlur(rgb[32:], None, 6)]), "blurred"),
    ],
)
def test_what_cannot_be_graded_is_never_benign(grade, spoil, reason):
    row = grade(np.ascontiguousarray(spoil(mosaic("bbbbb " * 5))))
    assert (row["status"], row["predicted"], row["grade_group"]) == ("not_gradable", "", "")
    assert row["message"].startswith(tuple(reason.split("|")))


def test_pen_and_blur_are_left_out_and_every_square_millimetre_is_counted(grade):
    rgb = mosaic("..33333333333333 " * 4)
    rgb[:, 256:320] = (30, 140, 90)
    rgb[:, 768:] = cv2.GaussianBlur(rgb[:, 768:], None, 6)
    row = grade(rgb)
    assert row["predicted"] == "3+3"
    patches = row[ACCOUNTS].to_numpy(float) / PATCH_MM2
    assert patches == pytest.approx([36, 4, 16, 0, 0, 8], abs=2.5) and patches.sum() == pytest.approx(64)


def test_pale_tissue_is_kept(grade):
    row = grade(245 - (245 - mosaic("bbbbb.. " * 5)) // 3)
    assert row["graded_mm2"] == pytest.approx(25 * PATCH_MM2, rel=0.02)


@pytest.mark.parametrize("glass", [(243, 233, 241), (232, 222, 235), (165, 165, 168)])
def test_tinted_or_dim_glass_is_no_tissue(grade, glass):
    rgb = mosaic("....33333.......... " * 5)
    rgb[:, :256] = rgb[:, 576:] = glass
    row = grade((rgb + np.random.default_rng(0).normal(0, 2, rgb.shape)).clip(0, 255).astype(np.uint8))
    assert row["predicted"] == "3+3"
    assert row[ACCOUNTS].to_numpy(float) / PATCH_MM2 == pytest.approx([25, 0, 0, 0, 0, 70], abs=0.5)


def test_black_pen_that_lets_light_through_is_ink(grade):
    rgb = mosaic("33333333.. " * 4)
    rgb[:, 384:] = rgb[:, 384:] * 0.35
    row = grade(rgb)
    assert row[["graded_mm2", "ink_mm2"]].to_numpy(float) / PATCH_MM2 == pytest.approx([24, 16], abs=1)


@pytest.mark.parametrize("speck", ["b", "4"])
def test_a_speck_of_tissue_is_never_benign(grade, speck):
    row = grade(mosaic(f"..... ..... ..{speck}.. ..... ....."))
    assert row["status"] == "not_gradable" and "too small" in row["message"]


def test_maps_are_named_after_their_slides(model, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        for name in ("HE.tiff", f"{folder}.tiff"):
            write_pyramid(tmp_path / folder / name, mosaic("33333 " * 4))
    ids = ["", "", "", "S24/1/A1", "срез 1", "CON"]
    pd.DataFrame({"image": ["b/HE.tiff", "a/HE.tiff", "a/a.tiff", *["b/b.tiff"] * 3], "case": ids}).to_csv(
        tmp_path / "slides.csv", index=False
    )
    pages = model.grade(tmp_path / "slides.csv", out=tmp_path / "out", **QUIET)["page"]
    names = ["b-HE-tiff", "a-HE-tiff", "a-tiff", "S24-1-A1", "срез-1", "slide-CON"]
    assert list(pages) == [f"slides/{name}.html" for name in names]


def test_a_corrupt_tile_is_counted_and_many_fail_the_slide(model, tmp_path):
    one, many = (
        corrupt(write_svs(tmp_path / f"{len(tiles)}.svs", mosaic(MIXED)), tiles) for tiles in ([0], [0, 1, 2, 3])
    )
    rows = model.grade(one, many, **QUIET)
    assert list(rows["status"]) == ["ok", "failed"] and rows["predicted"][0] == "3+4"
    assert rows["unreadable_mm2"][0] == pytest.approx(4 * PATCH_MM2) and "unreadable" in rows["message"][0]
    assert "33%" in rows["message"][1] and "25%" in rows["message"][1]


def test_a_mixed_folder_through_the_command_line(model, tmp_path, capsys):
    folder, rgb = tmp_path / "in", mosaic(MIXED)
    (folder / "other").mkdir(parents=True)
    write_svs(folder / "a.svs", rgb)
    write_svs(folder / "other" / "A.svs", mosaic("bbbbb " * 5))
    write_dicom(folder / "series" / "level.dcm", rgb, 1.0)
    Image.fromarray(rgb).save(folder / "large.png")
    Image.fromarray(mosaic("4")).save(folder / "tile.png")
    Image.fromarray(rgb).save(folder / "lone.mrxs", "JPEG")
    (folder / "cut.svs").write_bytes((folder / "a.svs").read_bytes()[:20_000])
    model.save(tmp_path / "m.gleason")
    words = ["grade", tmp_path / "m.gleason", folder, "--out", tmp_path / "out", "--mpp", 1, "--jobs", 1]
    assert run(list(map(str, words))) == 3
    rows = pd.read_csv(tmp_path / "out" / "predictions.csv", keep_default_na=False)
    rows.index = rows["case"].str.removeprefix(f"{folder.as_posix()}/")
    assert rows["predicted"].to_dict() == {
        "a.svs": "3+4", "cut.svs": "", "large.png": "3+4", "lone.mrxs": "", "tile.png": "G4", "other/A.svs": "benign",
        "series": "3+4",
    }  # fmt: skip
    assert "truncated" in rows["message"]["cut.svs"] and "Slidedat.ini" in capsys.readouterr().err
    pages = [page.lower() for page in rows["page"] if page]
    report = (tmp_path / "out" / "report.html").read_text()
    assert len(set(pages)) == 4 and all(f'href="{page}"' in report.lower() for page in pages)


def test_cores_and_patients_have_scores_of_their_own(model, tmp_path):
    write_pyramid(tmp_path / "two.tiff", mosaic("3333333333 " * 9 + ".......... " * 2 + "4444444444 " * 6))
    write_pyramid(tmp_path / "one.tiff", mosaic("44444444 " * 8))
    (tmp_path / "patients.csv").write_text("case,image,patient\n<b>x</b>,two.tiff,P\n../y,one.tiff,P\nz,gone.svs,P\n")
    with pytest.raises(gleason.InputError, match="overwritten"):
        model.grade(tmp_path / "patients.csv", out=tmp_path, **QUIET)
    rows = model.grade(tmp_path / "patients.csv", out=(out := tmp_path / "out"), **QUIET)
    assert rows[["predicted", "highest_core"]][:2].to_numpy().tolist() == [["3+4", "4+4"], ["4+4", "4+4"]]
    cores, (patient,) = pd.read_csv(out / "cores.csv"), pd.read_csv(out / "patients.csv").to_dict("records")
    assert cores[["core", "predicted"]].to_numpy().tolist() == [[1, "3+3"], [2, "4+4"], [1, "4+4"]]
    assert [patient[name] for name in ("slides", "slides_not_graded", "highest_core", "predicted")] == [
        2,
        1,
        "4+4",
        "4+3",
    ]
    assert patient["cancer_mm2"] == pytest.approx(214 * PATCH_MM2, rel=0.02)
    assert {path.parent for path in out.rglob("*.geojson")} == {out / "slides"}
    assert all("<b>x" not in page.read_text() for page in out.rglob("*.html"))


def test_the_map_lies_where_qupath_expects_it_and_reads_back(model, tmp_path):
    """QuPath's coordinates start at the scanned area, whatever its offset in the file."""
    slide = write_scn(tmp_path / "a.scn", mosaic(MIXED), (3000, 1000))
    model.grade(slide, out=tmp_path, **QUIET)
    (path,) = tmp_path.glob("slides/*.geojson")
    features = {each["properties"]["classification"]["name"]: each for each in json.loads(path.read_text())["features"]}
    shapes = {name: shapely.geometry.shape(each["geometry"]) for name, each in features.items()}
    assert all(shape.is_valid for shape in shapes.values())
    assert shapes["G4"].bounds == pytest.approx((0, 384, 384, 512), abs=32)  # the shares are estimates: a cell's leeway
    assert shapes["Region*"].bounds == (0, 0, 384, 512)
    assert features["G4"]["properties"]["measurements"]["area_mm2"] == pytest.approx(12 * PATCH_MM2, rel=0.1)
    tiles = pd.read_csv(tmp_path / "tiles.csv")
    assert set(tiles["counted_as"][tiles["y_px"] >= 384]) == {"G4"} and set(tiles["side_px"]) == {64}
    assert model.grade(slide, mask=path, **QUIET)["agreement"][0] == 1


def test_a_model_says_what_it_cannot_do(tmp_path):
    slide, tile = write_pyramid(tmp_path / "a.tiff", mosaic(MIXED)), tmp_path / "tiles" / "3-0-0.png"
    without_benign = train(tmp_path / "tiles", "34")
    with pytest.raises(gleason.InputError, match="no benign class"):
        without_benign.grade(slide, **QUIET)
    assert list(without_benign.grade(slide, tile, mpp=1, **QUIET)["status"]) == ["failed", "ok"]
    with pytest.raises(gleason.InputError, match="no scale"):
        train(tmp_path / "tiles", "b3", input={"in_pixels": True}).grade(slide, **QUIET)
    row = train(tmp_path / "tiles", "b34").grade(slide, **QUIET).iloc[0]
    assert row["predicted"] == "3+4" and "3+5, 4+5, 5+3, 5+4, 5+5" in row["message"]


def test_the_cache_the_model_file_and_a_table_of_tiles_change_nothing(model, tmp_path):
    slide = write_pyramid(tmp_path / "a.tiff", mosaic(MIXED, seed=5)[:-20, :-45])
    model.save(tmp_path / "m.gleason")
    loaded = gleason.load(tmp_path / "m.gleason")
    assert loaded.grader.slide_scorer == model.grader.slide_scorer is not None
    fresh = model.grade(slide, cache=tmp_path / "cache", **QUIET)
    assert list((tmp_path / "cache").rglob("*.gleason-cache"))
    pd.testing.assert_frame_equal(loaded.grade(slide, cache=tmp_path / "cache", **QUIET), fresh)
    gleason.extract(slide, out=tmp_path / "tiles.csv", recipe=model.recipe, **QUIET)
    slide.unlink()
    columns = ["case", "predicted", "cancer_mm2", "pct_G4", "p_GG2"]
    pd.testing.assert_frame_equal(model.grade(tmp_path / "tiles.csv", **QUIET)[columns], fresh[columns], rtol=1e-3)


@pytest.mark.slow
def test_workers_and_a_cluster_give_the_same_answer(model, tmp_path):
    from distributed import LocalCluster

    slide = write_pyramid(tmp_path / "a.tiff", mosaic(("b" * 20 + "3" * 20 + "4" * 10 + " ") * 3))
    alone = model.grade(slide, cache=False, **QUIET)
    pd.testing.assert_frame_equal(model.grade(slide, cache=False, jobs=2, quiet=True), alone)
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        found = model.grade(slide, cache=False, scheduler=cluster.scheduler_address, quiet=True)
    pd.testing.assert_frame_equal(found, alone)


def test_a_patient_is_benign_only_if_all_their_tissue_was_cleared(model, tmp_path):
    clean, blurred = mosaic("bbbbbbbb " * 6), mosaic("bbbbbbbb " * 6, seed=1)
    blurred[:, 320:] = cv2.GaussianBlur(blurred[:, 320:], None, 6)
    slides = {"a": clean, "b": mosaic("bbbbbbbb " * 6, seed=2), "c": blurred}
    for name, rgb in slides.items():
        write_pyramid(tmp_path / f"{name}.tiff", rgb)
    (tmp_path / "slides.csv").write_text("image,patient\na.tiff,A\nb.tiff,B\ngone.svs,B\nc.tiff,C\n")
    rows = model.grade(tmp_path / "slides.csv", out=tmp_path / "out", **QUIET)
    assert list(rows["predicted"]) == ["benign", "benign", "", "suspicious"]
    assert "ruled out at a sensitivity of 99% for small foci simulated" in rows["message"][0]
    assert "not graded" in rows["message"][3]
    assert rows["length_mm"][0] == pytest.approx(8 * 0.064, abs=0.02) and rows["cancer_length_mm"][0] == 0
    assert list(pd.read_csv(tmp_path / "out/cores.csv")["predicted"]) == ["benign", "benign", "suspicious"]
    assert list(pd.read_csv(tmp_path / "out/patients.csv")["predicted"]) == ["benign", "suspicious", "suspicious"]


def test_evaluate_counts_the_cancers_cleared_and_the_benign_slides_spared(tmp_path):
    plans = [("benign", "bbbbb"), ("benign", "bbbbb"), ("benign", "bb333"), ("3+3", "bbbbb"), ("3+3", "bb333")]
    slides = [mosaic(f"{plan} " * 5, seed) for seed, (_, plan) in enumerate(plans)]
    slides.append(mosaic("bbbbb bbbbb bbb4b bbbbb bbbbb"))
    images = [str(write_pyramid(tmp_path / f"{number}.tiff", rgb)) for number, rgb in enumerate(slides)]
    test = pd.DataFrame({"image": images, "patient": list("ABCDEF"), "label": [*(label for label, _ in plans), "4+4"]})
    result = gleason.evaluate(write_tiles(tmp_path / "tiles"), test=test, recipe=gleason.Recipe(**RECIPE), **QUIET)
    counts = {name: (share["count"], share["of"]) for name, share in result.metrics["triage"].items()}
    cleared, spared = counts["cancers_cleared"], counts["benign_spared"]
    assert f"Of {cleared[1]} slides with cancer, it called {cleared[0]} benign" in result.metrics["verdict"]
    assert f"It spared {spared[0]} of {spared[1]} benign slides" in result.metrics["verdict"]
    assert counts == {
        "cancers_cleared": (1, 3),
        "cancers_suspicious": (1, 3),
        "benign_spared": (2, 3),
        "benign_scored": (1, 3),
    }
    assert result.predictions["predicted"].iloc[-1] == "suspicious"
