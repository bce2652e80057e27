import numpy as np
import pytest
from tables import QUICK, table_cohort

import gleason


def halves(patients=400):
    """Two synthetic cohorts of the same patients, each with an independent half of the signal. One has the labels."""
    first, second = (table_cohort(patients, rows, 1.2, ("GG1", "GG2"), seed=rows) for rows in (1, 3))
    return first.rename(columns={"x": "a"}), second.rename(columns={"x": "b"}).drop(columns="label")


def test_fusion_beats_each_part(tmp_path):
    result = gleason.evaluate(list(halves()), features="a,b", out=tmp_path, **QUICK)
    assert len(result.predictions) == 400
    assert [gap["roc_area"]["high"] < 0 for gap in result.metrics["differences"].values()] == [True, True]
    assert all(0.6 < weight < 1.5 for weight in result.metrics["learnt"]["sources"].values())
    assert "Weight of each cohort" in result.report.read_text()


def test_a_patient_who_lacks_a_cohort_is_graded_from_the_other(tmp_path):
    first, second = halves(80)
    gleason.train([first, second[30:]], features="a,b", out=tmp_path / "model.gleason", **QUICK)
    model = gleason.load(tmp_path / "model.gleason")
    both, alone = (model.grade(*given, **QUICK).set_index("patient") for given in ([second[30:], first], [first]))
    lacking = [f"person-{each}" for each in range(10)]
    assert (both.loc[lacking, "message"] == "graded without table2").all()
    assert np.allclose(both.loc[lacking, "p_GG2"], alone.loc[lacking, "p_GG2"])
    assert not np.allclose(both.drop(lacking)["p_GG2"], alone.drop(lacking)["p_GG2"])


@pytest.mark.parametrize("design", ["folds", "test", "saved"])
def test_fused_patients_keep_the_columns_of_subgroups_and_readers(design):
    first, second = halves(120)
    first, second = first.assign(Ann=first["label"]), second.assign(scan=["old"] * 300 + ["new"] * 60)
    asked = {"by": "scan", "readers": "Ann", **QUICK}
    training, test = [first[:60], second[:180]], [first[60:], second[180:]]
    if design == "folds":
        result = gleason.evaluate([first, second], features="a,b", **asked)
    elif design == "test":
        result = gleason.evaluate(training, test=test, features="a,b", **asked)
    else:
        result = gleason.evaluate(gleason.train(training, features="a,b", **QUICK), test=test, **asked)
    sizes = {name: found["cases"] for name, found in result.metrics["by_scan"].items()}
    assert sizes == {"new": 20, "old": 100 if design == "folds" else 40}
    (pair,) = result.metrics["readers"]["pairs"]  # this reader gave the labels
    assert pair["agreement"]["value"] == pytest.approx(result.metrics["accuracy"]["value"])


def test_a_fused_patient_cannot_be_in_two_subgroups():
    first, second = halves(20)
    with pytest.raises(gleason.InputError, match="person-0 has the scan new and old"):
        gleason.evaluate([first, second.assign(scan=["old", "new"] * 30)], features="a,b", by="scan", **QUICK)


def test_a_patient_with_two_labels_is_refused():
    first, second = halves(20)
    with pytest.raises(gleason.InputError, match="person-1 is labelled GG1 and GG2"):
        gleason.evaluate([first, second.assign(label="GG1")], features="a,b", **QUICK)


def test_cohorts_that_number_their_patients_differently_are_refused():
    first, second = (each.assign(patient=each["patient"].str.removeprefix("person-")) for each in halves(20))
    with pytest.raises(gleason.InputError, match="'00' and '0', of two cohorts, differ only in leading zeros"):
        gleason.train([first.assign(patient=first["patient"].str.zfill(2)), second], features="a,b", **QUICK)
    with pytest.raises(gleason.InputError, match="shares no patient with the other cohorts: it has 'P0'"):
        gleason.train([first.assign(patient="P" + first["patient"]), second], features="a,b", **QUICK)


def test_a_column_in_two_cohorts_counts_once_under_a_wildcard():
    first, second = (each.assign(age=each["patient"].str.len()) for each in halves(20))
    model = gleason.train([first, second], features="a*,b", **QUICK)
    assert [list(source.named) for source in model.grader.sources] == [["a", "age"], ["b"]]


def test_a_column_of_both_a_manifest_and_a_table_is_the_table_s(demo_folder):
    lesions = gleason.read_cohort(demo_folder / "mri" / "manifest.csv").drop_duplicates("patient")
    lesions = lesions.assign(age=np.arange(len(lesions)).astype(str))
    model = gleason.train([lesions, lesions[["patient", "age"]]], features="age", **QUICK)
    assert [list(source.named) for source in model.grader.sources] == [[], ["age"]]


def test_a_patient_who_lacks_a_cohort_has_no_missing_value():
    first, second = halves(80)
    first.loc[:2, "a"], first["site"] = np.nan, "north"
    first["age"] = 50 + first.index % 7 * 3
    result = gleason.evaluate([first, second[90:].drop(columns="site")], features="a,age,b", **QUICK)
    assert result.tables["missing"][["missing", "of"]].to_numpy().tolist() == [[3, 80]]
    assert not any("is empty" in note for note in result.metrics["notes"])
    assert any("'table2 alone' graded 50 cases, and 'table + table' 80" in note for note in result.metrics["notes"])
    assert set(result.comparison.query("recipe == 'table2 alone'")["cases"]) == {50}
    described = result.tables["cohort"].set_index("characteristic")["All"]
    assert described["age, median (quartiles)"].startswith(f"{first['age'].median():g} (")


def test_a_fused_training_cohort_is_described_beside_the_test_cohort():
    first, second = halves(120)
    first["age"] = np.where(first.index < 60, 50, 70) + first.index % 9
    result = gleason.evaluate([first[:60], second[:180]], test=[first[60:], second[180:]], features="a,b", **QUICK)
    ages = result.tables["cohort"].set_index("characteristic").loc["age, median (quartiles)"]
    assert (ages["Training cohort"][:2], ages["All"][:2]) == ("54", "74")
