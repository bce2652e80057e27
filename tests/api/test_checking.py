import shutil
import subprocess
import sys

import numpy as np
import pytest
from cohort_files import HEADER, read_text_table, save_manifest, save_tile, tile_rows
from mri_files import SECRETS, lesion, save, save_series
from PIL import Image

import gleason
from gleason.cli import run
from gleason.cohort.confounding import site_leak


def check(cohort, **options):
    return gleason.check(cohort, jobs=1, quiet=True, **options)


def by_case(findings):
    return {p.where.rpartition("(case ")[2].rstrip(")"): f"{p.severity}: {p.message}" for p in findings.problems}


def test_a_sound_cohort_has_no_problems(tmp_path):
    findings = check(save_manifest(tmp_path / "m.csv", tile_rows(tmp_path)), recipe=tmp_path / "recipe.yaml")
    assert str(findings) == "m.csv: 12 cases, 6 patients; 3+4 (6), 4+3 (6).\nNo problems."


def test_every_problem_is_found_at_once(tmp_path):
    rows = tile_rows(tmp_path)
    (tmp_path / "recipe.yaml").write_text((tmp_path / "recipe.yaml").read_text().replace("[]", "[no_tissue]"))
    (tmp_path / "tiles/0.png").unlink()
    (tmp_path / "tiles/1.png").write_bytes((tmp_path / "tiles/1.png").read_bytes()[:900])
    Image.new("RGB", (32, 32), "white").save(tmp_path / "tiles/2.png")
    rows[3][2], rows[4][3], rows[5][3], rows[6][3], rows[7][1] = "7", "", "8", "20x", ""
    shutil.copy(tmp_path / "tiles/8.png", tmp_path / "tiles/10.png")
    findings = check(save_manifest(tmp_path / "m.csv", rows), recipe=tmp_path / "recipe.yaml", out=tmp_path / "p.csv")
    expected = [
        ("error", 0, "does not exist"),
        ("error", 1, "truncated"),
        ("warning", 2, "no tissue"),
        ("error", 3, "ambiguous"),
        ("error", 4, "does not state its scale"),
        ("error", 5, "too coarse"),
        ("error", 6, "mpp is '20x'"),
        ("error", 7, "the patient is empty"),
        ("error", 10, "the same image is under the patients"),
        ("error", 10, "the same image is under the labels"),
    ]
    for severity, number, words in expected:
        where = f"m.csv row {number + 2} (case tiles/{number}.png)"
        assert any(p.severity == severity and where in p.where and words in p.message for p in findings.problems), words
    assert not any("tiles/9.png" in problem.where for problem in findings.problems)
    assert read_text_table(tmp_path / "p.csv").equals(findings.table)


def test_a_misnamed_class_folder_is_named_and_loose_images_need_no_class(tmp_path):
    tile_rows(tmp_path, 2)
    options = {"recipe": tmp_path / "recipe.yaml", "mpp": 1}
    assert ["'tiles' is no grade" in error.message for error in check(tmp_path, **options).errors] == [True, True]
    assert not check(tmp_path / "tiles", **options).errors
    assert gleason.extract(tmp_path / "tiles", jobs=1, quiet=True, **options)["status"].tolist() == ["ok", "ok"]


def test_many_problems_of_one_kind_do_not_bury_another(tmp_path, capsys):
    rows = [[f"gone/{number}.png", f"P{number}", "G3", "1"] for number in range(50)] + [["", "P", "G4", "1"]]
    tile_rows(tmp_path, 0)
    words = ["check", save_manifest(tmp_path / "m.csv", rows), "--recipe", tmp_path / "recipe.yaml", "--jobs", 1]
    assert run(list(map(str, words))) == 1
    text = capsys.readouterr().out
    assert text.count("does not exist") == 20
    assert "And 30 more like it" in text and "names no image" in text and "51 errors" in text


def test_a_site_that_gives_the_label_away(tmp_path):
    def warnings(site_of):
        rows = [[f"P{number}", f"G{3 + number % 2}", site_of(number), number] for number in range(40)]
        return check(save_manifest(tmp_path / "m.csv", rows, ["patient", "label", "site", "own__x"])).problems

    (warning,) = warnings(lambda number: "AB"[number % 2])
    assert "1.00" in warning.message and "Every G3 case is from A" in warning.message
    assert not warnings(lambda number: "AB"[number // 20])


def test_the_site_statistics_agree_with_scipy():
    from scipy.stats import contingency

    rng = np.random.default_rng(0)
    sites = rng.integers(0, 3, 200)
    labels = np.where(rng.random(200) < 0.3, sites, rng.integers(0, 4, 200))
    leak, table = (
        site_leak(labels.astype(str), sites.astype(str), range(200)),
        contingency.crosstab(sites, labels).count,
    )
    assert leak.cramers_v == pytest.approx(contingency.association(table))
    assert leak.p_value == pytest.approx(contingency.chi2_contingency(table).pvalue)


def test_a_table_of_features_is_checked_without_its_images(tmp_path):
    rows = [*tile_rows(tmp_path), ["gone.png", "P0", "3+4", "0.5"]]
    options = {"recipe": tmp_path / "recipe.yaml", "jobs": 1, "quiet": True}
    gleason.extract(save_manifest(tmp_path / "m.csv", rows), out=tmp_path / "f.csv", **options)
    shutil.rmtree(tmp_path / "tiles")
    assert list(by_case(check(tmp_path / "f.csv"))) == ["gone.png"]


def test_slides_are_opened_but_not_read(tmp_path, data):
    slide = data / "histology" / "slides" / "006f6aa35a78965c92fffd1fbd53a058.tiff"
    (tmp_path / "cut.tiff").write_bytes(slide.read_bytes()[:500_000])
    save_tile(tmp_path / "tile.png", 0)
    rows = [[slide, "P1", "4+3", ""], ["cut.tiff", "P2", "3+3", ""]]
    (error,) = check(save_manifest(tmp_path / "m.csv", rows, HEADER)).errors
    assert "cut.tiff" in error.where


def test_mask_geometry(tmp_path):
    rows = []
    for number, (origin, roi) in enumerate([((0, 0, 0), ""), ((200, 0, 0), ""), ((0, 0, 0), "4")]):
        image, mask = lesion(number)
        files = save(tmp_path / f"{number}.nii.gz", image), save(tmp_path / f"m{number}.nii.gz", mask, origin=origin)
        rows.append([number, *files, roi])
    found = by_case(check(save_manifest(tmp_path / "m.csv", rows, ["case", "image", "mask", "roi"])))
    assert "0" not in found
    assert found["1"].startswith("error") and "outside" in found["1"]
    assert found["2"].startswith("error") and "4" in found["2"]


def test_an_exam_lists_its_series_and_regions_and_nothing_that_identifies(tmp_path, capsys):
    image, mask = lesion()
    save_series(tmp_path / "a", image, 4, tags={"SeriesDescription": "t2_tse"})
    save_series(tmp_path / "b", image, 7, tags={"SeriesDescription": "adc"})[3].unlink()
    save(tmp_path / "lesion.nii.gz", 3 * mask)
    assert run(["check", str(tmp_path), "--jobs", "1"]) == 0
    text = "".join(capsys.readouterr())
    assert all(words in text for words in ("t2_tse", "72 × 64 × 11", "label 3", "1 slice is missing"))
    assert not any(secret in text for secret in SECRETS)
    assert check(tmp_path).exam["choose"].tolist() == ["4", "7", "3"]


def test_the_commands_are_light_to_import():
    code = "import sys, gleason.cli; print({'numpy', 'pandas', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
