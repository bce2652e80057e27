"""Clinical spreadsheets and PyRadiomics' output as features."""

import numpy as np
import pandas as pd
import pytest
from tables import QUICK, table_cohort

import gleason

COHORT = table_cohort(30, 1, labels=("GG1", "GG2")).drop(columns=["site", "noise"])
ISUP = COHORT["label"].str[-1]


def named(cohort, features):
    return gleason.train(cohort, features=features, **QUICK).grader.sources[0].named


def test_pyradiomics_output_is_learnt_from_without_its_images():
    plain = COHORT.rename(columns={"x": "original_glcm_Contrast"})
    output = plain.assign(Image="D:/" + plain["case"] + ".nrrd", Mask="D:/mask.nrrd")
    first, second = (gleason.train(each, features="original_*", **QUICK) for each in (plain, output))
    np.testing.assert_array_equal(second.grade(output, **QUICK)["p_GG2"], first.grade(plain, **QUICK)["p_GG2"])


def test_a_wildcard_does_not_find_the_grade_under_another_name():
    cohort = COHORT.assign(lesion_ISUP=ISUP, lesion_GS=ISUP, findings="none")
    assert list(named(cohort, "*")) == ["x", "findings"]
    assert list(named(cohort, "*isup")) == ["lesion_ISUP"]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [(["4", "2,5", "3,3,4"], "a list or a decimal"), ([""] * 3, "is empty")],
)
@pytest.mark.parametrize("label", [None, "pathology"])
def test_a_wildcard_passes_over_what_cannot_be_a_feature_and_says_so(cells, cause, label):
    cohort = COHORT.assign(score=cells * 10).rename(columns={"label": label or "label"})
    model = gleason.train(cohort, features="*", label=label, **QUICK)
    assert list(model.grader.sources[0].named) == ["x"]
    assert any("passed over 1 column" in note and "score" in note for note in model.notes)
    for features in ("x,score", "*,score", "sco*"):
        with pytest.raises(gleason.InputError, match=cause):
            gleason.train(cohort, features=features, label=label, **QUICK)


@pytest.mark.parametrize(("slip", "cause"), [("7.l", "not a number"), ("1,250", "thousands or decimals")])
def test_a_wildcard_drops_no_column_of_numbers_for_one_slip(slip, cause):
    with pytest.raises(gleason.InputError, match=f"psa is '{slip}', .*{cause}"):
        named(COHORT.assign(psa=[slip, *(str(at * 7 % 30) for at in range(29))]), "*")


def test_a_column_that_restates_the_label_is_noted():
    cohort = COHORT.assign(pathology=ISUP, side=np.arange(30) // 15)
    notes = gleason.train(cohort, features="x,side,pathology", **QUICK).notes
    assert [note.split("'")[1] for note in notes if "gives every label away" in note] == ["pathology"]


def test_a_name_needs_no_unit():
    cohort = COHORT.assign(**dict.fromkeys(["PSA (ng/ml)", "PSA density", "Volume, ml"], COHORT["x"]))
    assert list(named(cohort, "psa,volume")) == ["PSA (ng/ml)", "Volume, ml"]


def test_stages_and_none_are_categories_and_unknown_is_missing():
    cohort = COHORT.assign(
        stage=["1", "2", "2a"] * 10, relative=["none", "none", "father"] * 10, psa=["4", "unknown", "7,5"] * 10
    )
    assert named(cohort, "stage,relative,psa") == {"stage": ("1", "2", "2a"), "relative": ("father", "none"), "psa": ()}


def test_a_row_says_which_values_were_filled_in():
    model = gleason.train(COHORT.assign(zone=["PZ", "TZ", "PZ"] * 10), features="x,zone", **QUICK)
    new = COHORT[:3].assign(x=["1", "", "1"], zone=["PZ", "TZ", "AS"])
    messages = model.grade(new, **QUICK)["message"].str.partition(":")[0]
    assert messages.tolist() == ["", "No known value for x", "No known value for zone"]
    with pytest.raises(gleason.InputError, match=r"no column 'zone'\. The model also learnt from x, zone"):
        model.grade(COHORT, **QUICK)


def test_a_column_means_the_same_at_either_end_of_a_wide_table(tmp_path):
    table = table_cohort(40).assign(kind=["a", "b", "", "b"] * 20, psa=["4,5", "7", "n/a", "12"] * 20, note="=1")
    filler = pd.DataFrame(0, table.index, [f"unused {at}" for at in range(150)])
    results = [
        gleason.evaluate(pd.concat(parts, axis=1), features="x,kind,psa", by="kind", out=tmp_path / name, **QUICK)
        for name, parts in (("first", [table, filler]), ("last", [filler, table]))
    ]
    assert results[0].metrics == results[1].metrics
    first, last = (pd.read_csv(tmp_path / name / "predictions.csv") for name in ("first", "last"))
    assert first.equals(last[first.columns])
