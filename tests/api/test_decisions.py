"""The default decision, `sensitivity` and `prevalence`."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from tables import QUICK, saved, table_cohort

import gleason
from gleason.cli import run
from gleason.core.errors import InputError

RARE = ("insignificant",) * 9 + ("significant",)


def unequal(patients, seed):
    cohort = table_cohort(patients, 1, 0, RARE, seed)
    return cohort.assign(x=cohort["x"] + (cohort["label"] == "significant"))


def found(predictions, negatives):
    cancers = predictions[~predictions["label"].isin(negatives)]
    return (~cancers["predicted"].isin(negatives)).mean()


def test_a_rare_class_is_found_and_its_probability_stays_calibrated():
    graded = gleason.train(unequal(400, 0), features="x", **QUICK).grade(unequal(3000, 1), **QUICK)
    assert found(graded, ["insignificant"]) > 0.55
    assert (graded["predicted"] == "significant").mean() < 0.45
    assert graded["p_significant"].mean() == pytest.approx(0.1, abs=0.02)
    assert all(each.predicted in each.plausible.split("|") for each in graded.itertuples())


@pytest.mark.parametrize(
    ("labels", "negatives"),
    [(("benign", "G3", "G4"), ["benign"]), (("GG1", "GG2", "GG3"), ["GG1"]), (("GG2", "GG3"), ["GG2"])],
)
def test_a_saved_model_keeps_the_asked_sensitivity(tmp_path, labels, negatives):
    cohort, new = (table_cohort(n, 1, 0.8, labels, seed) for n, seed in ((300, 0), (3000, 1)))
    command = ["train", str(saved(cohort, tmp_path / "c.csv")), "--features", "x", "--out", str(tmp_path / "m")]
    assert run([*command, "--sensitivity", "0.93", "--jobs", "1", "--quiet"]) == 0
    assert found(gleason.load(tmp_path / "m").grade(new, **QUICK), negatives) == pytest.approx(0.93, abs=0.04)


def test_a_fused_model_keeps_it_too():
    def halves(patients, seed):
        cohort = table_cohort(patients, 1, 0.8, ("benign", "cancer"), seed)
        return [cohort.drop(columns="noise"), cohort.drop(columns="x")]

    model = gleason.train(halves(400, 0), features="x,noise", sensitivity=0.95, **QUICK)
    graded = model.grade(*(new := halves(2000, 1)), **QUICK).assign(label=new[0]["label"])
    assert found(graded, ["benign"]) == pytest.approx(0.95, abs=0.035)


def test_the_asked_sensitivity_holds_out_of_fold_on_picais_sheet(data):
    asked = {"features": "patient_age,psa,psad,prostate_volume", "label": "case_ISUP", "task": "significant"}
    result = gleason.evaluate(data / "mri/picai/marksheet.csv", sensitivity=0.9, **asked, **QUICK)
    called = pd.crosstab(result.predictions["label"], result.predictions["predicted"])["significant"]
    cases = result.predictions["label"].value_counts()
    interval = binomtest(called["significant"], cases["significant"]).proportion_ci()
    assert interval.low < 0.9 < interval.high
    assert called["insignificant"] / cases["insignificant"] < 0.7
    assert result.metrics["learnt"]["decision"]["sensitivity"] == pytest.approx(0.9)


def test_too_few_cancers_for_the_asked_sensitivity_are_noted():
    notes = gleason.train(unequal(60, 0), features="x", sensitivity=0.9, **QUICK).notes
    assert any("With 6 positive cases" in note for note in notes)


@pytest.mark.parametrize(
    ("labels", "sensitivity", "message"),
    [(("GG1", "GG2"), 90, "between 0 and 1"), (("GG2", "GG3", "GG4"), 0.9, "all significant")],
)
def test_a_sensitivity_that_means_nothing_is_refused(labels, sensitivity, message):
    with pytest.raises(InputError, match=message):
        gleason.evaluate(table_cohort(labels=labels), features="x", sensitivity=sensitivity, **QUICK)


@pytest.mark.parametrize("calibration", ["temperature", "logistic"])
def test_a_prevalence_calibrates_the_probabilities_and_moves_no_grade(calibration):
    recipe = gleason.read_recipe("table")
    recipe = recipe.model_copy(update={"fitting": recipe.fitting.model_copy(update={"calibration": calibration})})
    cohort = table_cohort(450, 1, 0, ("insignificant", "significant", "significant"))
    cohort["x"] += cohort["label"] == "significant"
    model, new = gleason.train(cohort, recipe=recipe, features="x", **QUICK), unequal(3000, 1)
    plain, told = (model.grade(new, prevalence=prevalence, **QUICK) for prevalence in (None, 0.1))
    assert plain["p_significant"].mean() > 0.35
    assert told["p_significant"].mean() == pytest.approx(0.1, abs=0.02)
    np.testing.assert_array_equal(told["predicted"], plain["predicted"])
