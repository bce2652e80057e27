"""Slips of people who keep a cohort by hand, and of those who script it."""

import json

import numpy as np
import pandas as pd
import pytest
from cohort_files import HEADER, save_manifest, save_tile, tile_rows

import gleason
from gleason import InputError
from gleason.cli import run
from gleason.cohort.confounding import site_leak

QUIET = {"jobs": 1, "quiet": True}


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = tile_rows(tmp_path)
    save_manifest("m.csv", rows)
    return rows


def evaluate(cohort="m.csv", **options):
    return gleason.evaluate(cohort, **{"recipe": "recipe.yaml", **QUIET, **options})


def notes(cohort="m.csv", **options):
    return " ".join(evaluate(cohort, **options).metrics["notes"])


@pytest.mark.parametrize("command", [gleason.extract, gleason.train, gleason.check])
def test_the_manifest_of_a_folder_is_not_overwritten(tmp_path, rows, command):
    before = save_manifest(tmp_path / "manifest.csv", rows).read_bytes()
    with pytest.raises(InputError, match="would be overwritten"):
        command(tmp_path, out="manifest.csv", recipe="recipe.yaml", **QUIET)
    assert (tmp_path / "manifest.csv").read_bytes() == before


def test_a_folder_stands_for_a_manifest_of_any_format(tmp_path, rows):
    pd.DataFrame(rows, columns=HEADER).to_csv("manifest.tsv", sep="\t", index=False)
    assert gleason.read_cohort(tmp_path).equals(gleason.read_cohort("m.csv"))


@pytest.mark.parametrize("written", ['"', "〃", "?", "-", "n/a", "#N/A", "Same as above", "unknown", "1.23457E+11"])
def test_a_patient_that_is_no_id_stops_the_split(rows, written):
    rows[1][1] = written
    save_manifest("m.csv", rows)
    (error,) = gleason.check("m.csv", recipe="recipe.yaml", **QUIET).errors
    assert "row 3" in error.where
    with pytest.raises(InputError, match=r"row 3 .*the patient '"):
        evaluate()


def test_initials_are_a_patient(rows):
    rows[0][1] = rows[1][1] = "NA"
    assert evaluate(save_manifest("m.csv", rows)).metrics["patients"] == 6


def test_pasted_cells_read_as_typed_ones(rows):
    clean = gleason.read_cohort("m.csv")
    rows[0][:3] = [f'"\u202a{rows[0][0]}"', f"{rows[0][1]}\u200b", f"\u200b{rows[0][2]}"]
    assert gleason.read_cohort(save_manifest("m.csv", rows)).equals(clean)


def test_patterns_in_two_columns_and_a_pixel_size():
    header = ["File", "Primary Gleason", "Secondary pattern", "Pixel size (µm)"]
    cohort = gleason.read_cohort(save_manifest("m.csv", [["tiles/0.png", 4, 3, 0.25]], header))
    assert cohort.loc[0, ["label", "mpp"]].tolist() == ["4+3", "0.25"]


@pytest.mark.parametrize("written", ["3.png", "tiles/3", "Tiles/3.PNG", "tiles/3.jpg", r"C:\Users\me\tiles\3.png"])
def test_a_missing_file_names_its_namesake(rows, written):
    rows[3][0], rows[4][0] = written, "tiles/nowhere.png"
    near, far = gleason.check(save_manifest("m.csv", rows), recipe="recipe.yaml", **QUIET).errors
    assert near.message.endswith("Did you mean 'tiles/3.png'?")
    assert "Did you mean" not in far.message


def test_check_says_when_it_saw_no_images_or_no_test_labels(rows):
    save_manifest("other.csv", [["Q1"]], ["patient"])
    found = str(gleason.check(save_manifest("m.csv", rows, ["Photo", *HEADER[1:]]), test="other.csv", **QUIET))
    assert "no column 'image'" in found
    assert "other.csv: the test set has no labels" in found


def test_a_pattern_that_finds_a_patient_for_every_image_is_noted(rows):
    save_manifest("m.csv", rows, ["image", "who", "label", "mpp"])
    assert "a patient of its own, such as '0.png'" in notes(patient_pattern=".*")
    assert "a patient of its own" not in notes(patient_pattern=r"^\d")


def test_the_pattern_need_not_fit_the_test_cohort(tmp_path):
    for seed, name in enumerate(["a.png", "b.png"]):
        save_tile(tmp_path / name, 100 + seed, dark=seed)
    save_manifest("t.csv", [["a.png", "3+4", 0.5], ["b.png", "4+3", 0.5]], ["image", "label", "mpp"])
    assert "names no patients" in notes(test="t.csv", patient_pattern=r"^\d+")
    assert not gleason.check("m.csv", test="t.csv", patient_pattern=r"^\d+", recipe="recipe.yaml", **QUIET).errors


def test_learning_without_a_scale_is_noted(rows):
    assert "no scale" not in notes()
    assert "no scale" in notes(save_manifest("m.csv", [row[:3] for row in rows], HEADER[:3]))


def test_classes_that_are_absent_or_unclear():
    assert "no row of m.csv is labelled 4+4." in notes(classes="3+4,4+3,4+4")
    with pytest.raises(InputError, match="--classes: '3' names no one class"):
        evaluate(classes=[3, 4])


def test_an_earlier_comparison_does_not_outlive_its_report(tmp_path):
    evaluate(recipe=["recipe.yaml", "recipe.yaml"], out="out")
    assert (tmp_path / "out" / "comparison.csv").exists()
    (tmp_path / "out" / "predictions-2-mine.csv").touch()
    evaluate(out="out")
    left = {path.name for path in (tmp_path / "out").glob("[!.]*")}
    assert left == {"report.html", "metrics.json", "predictions.csv", "predictions-2-mine.csv"} | {
        "figures",
        "tables",
        "methods.txt",
    }


@pytest.mark.parametrize(
    ("groups", "recipe"), [(["colour", "shearlet", "nuclei_area"], "shearlet-mkl"), (["colour"], "table")]
)
def test_a_table_without_its_json_and_images_is_learnt_from_as_it_is(rows, groups, recipe):
    table = pd.DataFrame(rows, columns=HEADER).assign(image=lambda t: "gone/" + t["image"], status="ok")
    table = table.assign(**{f"{group}__x": (table["label"] == "4+3") + table.index / 100 for group in groups})
    table.to_csv("moved.csv", index=False)
    model = gleason.train("moved.csv", **QUIET)
    assert model.recipe.name == recipe
    assert model.grade("moved.csv", **QUIET)["predicted"].tolist() == table["label"].tolist()
    assert any("grades tables only" in note for note in model.notes)


def test_grade_warns_on_the_terminal_of_unfamiliar_cases(capsys):
    table = gleason.extract("m.csv", recipe="recipe.yaml", **QUIET)
    gleason.train(table, out="m.gleason", **QUIET)
    assert run(["grade", "m.gleason", "m.csv", "--out", "same", "--jobs", "1"]) == 0
    assert "unlike" not in capsys.readouterr().out
    table.assign(**table.filter(like="colour__") + 50).to_csv("far.csv", index=False)
    assert run(["grade", "m.gleason", "far.csv", "--out", "far", "--jobs", "1"]) == 0
    assert "100% of the cases are unlike" in capsys.readouterr().out


def test_python_takes_any_collection_and_refuses_the_rest(tmp_path, rows):
    model = gleason.train("m.csv", recipe="recipe.yaml", classes={"3+4", "4+3"}, **QUIET)
    for images in ((tmp_path / "tiles").glob("*.png"), pd.Series([row[0] for row in rows])):
        assert model.grade(images, mpp=0.5, **QUIET)["status"].tolist() == ["ok"] * 12
    evaluate(classes=iter(["3+4", "4+3"]), seed=np.int64(1), out="out")
    assert json.loads((tmp_path / "out" / "metrics.json").read_text())["classes"] == ["3+4", "4+3"]
    with pytest.raises(InputError, match="an array does not state its scale"):
        model.grade(np.zeros((32, 32, 3), np.uint8), **QUIET)
    for wrong in ({"cohort": {"image": []}}, {"recipe": {"modality": "histology"}}, {"seed": -1}, {"seed": None}):
        with pytest.raises(InputError):
            evaluate(**wrong)


def test_no_picture_in_a_folder_is_passed_over(tmp_path):
    model = gleason.train("m.csv", recipe="recipe.yaml", **QUIET)
    save_tile(tmp_path / "new" / "a.jfif", 1)
    (tmp_path / "new" / "b.heic").write_bytes(b"\0\0\0\x18ftypheic")
    assert model.grade("new", mpp=0.5, **QUIET)["status"].tolist() == ["ok", "failed"]


def test_a_recipe_may_list_its_groups(tmp_path):
    (tmp_path / "r.yaml").write_text("modality: histology\nfeatures: [nuclei, lumina]\nlearner: {kind: logistic}")
    assert gleason.read_recipe(tmp_path / "r.yaml").features == {"nuclei": {}, "lumina": {}}


def test_the_site_warning_does_not_cite_a_score_at_chance():
    counts = {("benign", "a"): 45, ("G3", "a"): 9, ("G3", "b"): 6, ("G4", "a"): 3, ("G4", "b"): 3}
    labels, sites = zip(*[key for key, n in counts.items() for _ in range(n)], ("G5", "a"), ("G5", "b"), strict=True)
    leak = site_leak(labels, sites, range(len(labels)))
    assert leak.gives_label_away
    assert leak.balanced_accuracy == leak.chance
    assert "balanced accuracy" not in leak.message
