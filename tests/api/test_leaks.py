"""Copies, columns that hold the answer, gaps and names, in cohorts as users bring them."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from PIL import Image
from sklearn.metrics import cohen_kappa_score
from slide_files import RECIPE, write_tiles
from tables import QUICK

import gleason

LOGISTIC = gleason.Recipe(
    name="plain", modality="table", learner={"kind": "logistic", "C": [1.0]}, validation={"folds": 2}
)
OPTIONS = {"recipe": LOGISTIC, **QUICK}


def noise(rows=60, columns=20, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("f__")
    return table.assign(patient=[f"P{seed}-{row}" for row in range(rows)], label=np.repeat(["GG1", "GG2"], rows // 2))


def notes(table, **options):
    return " ".join(gleason.evaluate(table, **OPTIONS | options).metrics["notes"])


@pytest.mark.parametrize("change", [lambda image: image, lambda image: image.transpose(Image.Transpose.ROTATE_90)])
def test_the_same_pixels_in_another_file_stop_the_run(change, tmp_path):
    cohort = gleason.read_cohort(write_tiles(tmp_path, "b3"))
    test = gleason.read_cohort(cohort[::12].assign(image=["a.tif", "b.bmp"], patient=["X", "Y"], case=["x", "y"]))
    for original, copy in zip(cohort["image"][::12], test["image"], strict=True):
        change(Image.open(tmp_path / original)).save(tmp_path / copy)
    options = {"recipe": gleason.Recipe(**RECIPE), "jobs": 1, "quiet": True}
    with pytest.raises(
        gleason.InputError, match=r"row 2 \(case b-0-0.png\) and .*case x.*both the cohort and the test"
    ):
        gleason.evaluate(cohort, test=test, **options)
    errors = gleason.check(pd.concat([cohort, test], ignore_index=True), **options).errors
    assert len(errors) == 2 and "under the patients 'b-0' and 'X'" in errors[0].message


def test_the_same_volume_in_another_file_stops_the_run(demo_folder, tmp_path):
    cohort = gleason.read_cohort(demo_folder / "mri/manifest.csv")[::8].reset_index(drop=True)
    sitk.WriteImage(sitk.ReadImage(demo_folder / "mri" / cohort["image"][0]), tmp_path / "copy.mha")
    cohort.loc[len(cohort)] = cohort.loc[0]
    cohort.loc[len(cohort) - 1, ["image", "patient", "case"]] = str(tmp_path / "copy.mha"), "X", "x"
    with pytest.raises(gleason.InputError, match="the same image is under the patients"):
        gleason.train(cohort, **QUICK)


@pytest.mark.parametrize("digits", [20, 4])
def test_the_same_row_of_features_stops_the_run(digits):
    table = noise()
    copies = table[:40:10].round(digits).assign(patient=list("WXYZ"))
    with pytest.raises(gleason.InputError, match="same row of features is under the patients 'P0-0' and 'W'"):
        gleason.evaluate(pd.concat([table, copies], ignore_index=True), **OPTIONS)
    with pytest.raises(gleason.InputError, match="in both the cohort and the test set"):
        gleason.evaluate(table, test=copies, **OPTIONS)
    assert len(gleason.check(table, test=copies, jobs=1, quiet=True).errors) == 4


def test_equal_rows_of_a_few_clinical_values_are_chance():
    rng = np.random.default_rng(0)
    values = {
        "age": rng.integers(60, 70, 200),
        "psa": rng.integers(40, 50, 200) / 10,
        "volume": rng.integers(30, 33, 200),
    }
    table = noise(200)[["patient", "label"]].assign(**values, psad=values["psa"] / values["volume"])
    assert table.duplicated(list(values)).any() and "saved twice" not in notes(table, features="*")


def test_a_column_that_all_but_copies_the_label_is_named():
    table, rng = noise(), np.random.default_rng(1)
    truth = (table["label"] == "GG2").to_numpy() * 1
    leaks = {"outcome": np.where(np.arange(60) % 20, truth, 1 - truth), "order": np.arange(60) * 3 + 7}
    leaks |= {"risk": truth + rng.normal(0, 0.2, 60), "plan": np.array(["watch", "treat"])[leaks["outcome"]]}
    found = notes(table.assign(**leaks), features="*")
    assert all(f"'{name}' gives every label away" in found for name in leaks) and "f__" not in found


def test_a_star_passes_over_indices_and_names_and_no_name_is_stored(tmp_path):
    table = noise(16, 2).assign(
        **{"Unnamed: 0": range(16), "count": range(101, 117), "Surname": ["Alpha", "Beta"] * 8},
        who=[f"Person {letter}" for letter in "ABCDEFGHIJKLMNOP"],
        finding=["firm"] * 7 + ["soft"] * 8 + ["told Person Q"],
    )
    model = gleason.train(table, features="*", out=tmp_path / "m.gleason", **OPTIONS)
    assert model.grader.sources[0].named == {"finding": ("firm", "soft")}
    assert b"person" not in zipfile.ZipFile(tmp_path / "m.gleason").read("model.json").lower()
    with pytest.raises(gleason.InputError, match="'who' holds names or free text"):
        gleason.train(table, features="who", **OPTIONS)


def test_a_row_without_features_or_without_a_whole_group_fails():
    table = noise(columns=3).assign(g__0=np.arange(60.0) % 7, g__1=np.arange(60.0) % 5)
    model, holed = gleason.train(table, **OPTIONS), table[:4].copy()
    holed.loc[0, table.filter(like="__").columns] = holed.loc[1, ["g__0", "g__1"]] = holed.loc[2, "g__0"] = np.nan
    graded = model.grade(holed, **QUICK)
    assert list(graded["status"]) == ["failed", "failed", "ok", "ok"] and "the group 'g'" in graded["message"][1]


def test_gaps_are_counted_by_site():
    table = noise(columns=3).assign(site=["A", "B", "C"] * 20, psa=np.arange(60.0) % 11)
    table.loc[table["site"] == "B", "psa"] = np.nan
    assert "'psa' is empty in 20 of 60 rows (B: 20 of 20; A: 0 of 20; C: 0 of 20)" in notes(table, features="*")


@pytest.mark.parametrize("cells", [["3", "2,5", "4", "5"], ["7", "2,5", "1,0,2", "5"]])
def test_a_list_is_not_read_as_a_decimal(cells):
    with pytest.raises(gleason.InputError, match=r"row 2.*'2,5', which may be a list"):
        gleason.evaluate(noise(columns=0).assign(targets=cells * 15), features="targets", **OPTIONS)


def test_other_diagnoses_are_dropped_and_counted_under_classes():
    table = noise(columns=3)
    table.loc[:2, "label"] = "HGPIN", "HGPIN", "ASAP"
    found = notes(table, classes="GG1,GG2")
    assert "2 rows labelled HGPIN" in found and "1 row labelled ASAP" in found and "without a label" not in found
    with pytest.raises(gleason.InputError, match="'HGPIN' is no grade"):
        gleason.evaluate(table, **OPTIONS)


def test_grades_keep_the_index_of_a_shuffled_and_filtered_table():
    table = noise(columns=3)
    model = gleason.train(table, **OPTIONS)
    some = table.sample(25, random_state=0).copy()
    some["p"] = model.grade(some, **QUICK)["p_GG2"]
    pd.testing.assert_series_equal(some["p"], model.grade(table, **QUICK)["p_GG2"][some.index], check_names=False)


def test_every_step_keeps_the_index_so_that_results_land_on_their_own_rows(tmp_path):
    options = {"jobs": 1, "quiet": True}
    cohort = gleason.read_cohort(write_tiles(tmp_path, "b3"))
    cohort["image"] = [str(tmp_path / name) for name in cohort["image"]]
    model = gleason.train(cohort, recipe=gleason.Recipe(**RECIPE), split="image", **options)
    some = cohort.sample(5, random_state=0)
    features = gleason.extract(some, recipe=model.recipe, **options)
    graded = [model.grade(each, mpp=model.mpp, **options) for each in (features, some["image"])]
    for result in (gleason.read_cohort(some), features, *graded):
        pd.testing.assert_series_equal(result["image"], some["image"], check_dtype=False)


@pytest.mark.parametrize("change", [{"age": np.arange(10) * 9}, {"f__3": np.nan}])
def test_copies_beside_other_clinical_values_or_with_a_gap_are_named_and_counted(change):
    table = noise(columns=80).assign(age=np.arange(60) % 9 + 60)
    table[table.filter(like="__").columns] += 1000
    copies = table[:40:4].assign(patient=list("QRSTUVWXYZ"), **change)
    found = notes(pd.concat([table, copies], ignore_index=True), features="*")
    assert "under the patients 'P0-0' and 'Q'" in found and "In all, 10 cases seem to have a copy" in found


def test_kappa_weighs_classes_by_their_true_distance():
    result = gleason.evaluate(noise(columns=3).assign(label=["GG1", "GG2", "GG5"] * 20), **OPTIONS)
    groups = result.predictions[["label", "predicted"]].map(lambda label: int(label[-1]))
    expected = cohen_kappa_score(groups["label"], groups["predicted"], labels=range(1, 6), weights="quadratic")
    assert result.metrics["quadratic_kappa"]["value"] == pytest.approx(expected)


def test_one_stray_row_of_a_large_table_is_left_out_and_named():
    table = noise(300)
    result = gleason.evaluate(pd.concat([table, table[:1].assign(patient="X")], ignore_index=True), **OPTIONS)
    assert list(result.predictions["patient"]) == list(table["patient"])
    assert "row 1 and the table row 301: these have the same features" in " ".join(result.metrics["notes"])
