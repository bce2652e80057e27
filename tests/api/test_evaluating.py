import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.neighbors import KNeighborsClassifier
from tables import QUICK, saved, table_cohort

import gleason


def evaluate(cohort, **options):
    return gleason.evaluate(cohort, **{"features": "x,noise"} | QUICK | options)


def test_a_planted_effect_is_found_at_its_true_size(tmp_path):
    result = evaluate(table_cohort(600, 1, effect=1.0, labels=("G3", "G4")), out=tmp_path)
    metrics, predictions = (
        json.loads((tmp_path / "metrics.json").read_text()),
        pd.read_csv(tmp_path / "predictions.csv"),
    )
    assert metrics["roc_area"]["low"] < norm.cdf(1 / np.sqrt(2)) < metrics["roc_area"]["high"]
    assert metrics["calibration_error"]["value"] < 0.06
    assert metrics["accuracy"]["value"] == pytest.approx((predictions["label"] == predictions["predicted"]).mean())
    assert next(iter(metrics["learnt"]["features"])) == "table__x"
    assert {"status", "message", "p_G3", "p_G4", "repeat", "fold", "site"} <= set(predictions)
    assert "better than chance" in result.verdict and set(metrics["by_site"]) == {"north", "south"}


def test_near_copies_score_at_chance_by_patient_and_far_too_high_by_image():
    cohort, memoriser = table_cohort(60, 6, effect=0), KNeighborsClassifier(1)
    honest, leaky = (evaluate(cohort, estimator=memoriser, split=split) for split in ("patient", "image"))
    assert "cannot be told from chance" in honest.verdict
    assert honest.predictions.groupby("patient")["fold"].nunique().max() == 1
    assert leaky.metrics["accuracy"]["value"] > 0.7 and "Split by image" in leaky.metrics["notes"][0]


def test_a_held_out_label_does_not_reach_its_own_prediction():
    cohort = table_cohort()
    north = cohort["site"] == "north"
    relabelled = cohort.assign(label=cohort["label"].mask(north, cohort["label"].shift(2, fill_value="G4")))
    before, after = (evaluate(each, split="site").predictions["p_G4"] for each in (cohort, relabelled))
    assert before[north].equals(after[north]) and not before[~north].equals(after[~north])


def test_results_do_not_depend_on_jobs():
    pd.testing.assert_frame_equal(*(evaluate(table_cohort(), jobs=jobs).predictions for jobs in (1, 2)))


def test_a_class_of_one_patient_is_named_and_the_rest_evaluated():
    cohort = table_cohort()
    result = evaluate(cohort.assign(label=cohort["label"].mask(cohort["patient"] == "person-2", "G5")))
    assert result.metrics["per_class"]["G5"]["sensitivity"]["value"] == 0
    assert result.metrics["balanced_accuracy_common"]["value"] > 0.6
    assert any("G5 has one patient" in note for note in result.metrics["notes"])
    assert np.allclose(result.predictions.filter(regex="^p_").sum(axis=1), 1)


def test_an_external_cohort_is_graded_as_the_trained_model_would():
    cohort, other = table_cohort(), table_cohort(seed=1)
    other[["case", "patient"]] += "-elsewhere"
    model = gleason.train(cohort, features="x,noise", **QUICK)
    assert np.allclose(evaluate(cohort, test=other).predictions["p_G3"], model.grade(other, **QUICK)["p_G3"])


def test_missing_values_and_categories_are_learnt_from():
    cohort = table_cohort(90, 1, effect=0, labels=("G3", "G4"))
    cohort["finding"] = cohort["label"].map({"G3": "Smooth", "G4": "nodular"}).mask(cohort.index % 9 == 0, "n/a")
    cohort.loc[1::9, "noise"] = np.nan  # a row with no feature at all would fail
    result = evaluate(cohort, features="finding,noise")
    assert result.metrics["status"]["ok"] == 90 and result.metrics["accuracy"]["value"] > 0.9


def test_one_extreme_value_does_not_make_the_model_sure():
    cohort = table_cohort(200, 1, effect=0.5, labels=("G3", "G4"))
    model = gleason.train(cohort, features="x", **QUICK)
    assert model.grade(cohort.assign(x=1000.0), **QUICK)["p_G4"].max() < 0.95


def test_predictions_line_up_with_the_table_that_was_judged():
    cohort = table_cohort().sample(frac=1, random_state=0)
    cohort.loc[cohort.index[:3], "label"] = ""
    labelled, unseen = cohort.iloc[3:], cohort["patient"].isin(cohort["patient"].unique()[-15:])
    model = gleason.train(cohort[~unseen], features="x", **QUICK)
    for result, judged in (
        (evaluate(cohort), labelled),
        (evaluate(cohort[~unseen], test=cohort[unseen]), cohort[unseen]),
        (gleason.evaluate(model, test=cohort[unseen], **QUICK), cohort[unseen]),
    ):
        assert result.predictions["patient"].to_dict() == judged["patient"].to_dict()
        assert result.scores.index.equals(judged.index)


def test_the_report_names_each_metric_in_which_a_rival_clearly_differs(tmp_path):
    (tmp_path / "one.yaml").write_text("modality: table\nlearner: {kind: forest}\n")
    cohort = table_cohort(300, 1, effect=1.0, labels=("G3", "G4")).sample(frac=1, random_state=0)
    result = evaluate(cohort, recipe=["table", tmp_path / "one.yaml"], out=tmp_path)
    (gaps,), page = result.metrics["differences"].values(), result.report.read_text()
    assert gaps["roc_area"]["high"] < 0 and "AUC worse" in page and "AUC better" not in page
    assert ("Brier score worse" in page) == (gaps["brier"]["low"] > 0)
    assert ("Balanced accuracy worse" in page) == (gaps["balanced_accuracy"]["high"] < 0)


def test_recipes_are_compared_on_the_same_folds(tmp_path):
    (tmp_path / "forest.yaml").write_text("modality: table\nlearner: {kind: forest}\n")
    result = evaluate(table_cohort(), recipe=["table", tmp_path / "forest.yaml"], out=tmp_path)
    (other,) = result.others
    assert other.predictions["fold"].equals(result.predictions["fold"])
    gap = pd.read_csv(tmp_path / "comparison.csv").set_index("metric").loc["accuracy"]
    assert gap["difference"] == pytest.approx(other.metrics["accuracy"]["value"] - result.metrics["accuracy"]["value"])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.drop(columns="patient"), {}, "--patient-pattern"),
        (lambda t: t.assign(label="G3"), {}, "only the class G3"),
        (lambda t: t.assign(site="one"), {"split": "site"}, "only one site"),
        (lambda t: t, {"features": "label"}, "cannot be learnt from"),
        (lambda t: t, {"features": "nois"}, "noise"),
        (lambda t: t, {"features": None}, "--features"),
        (lambda t: t, {"split": "patients"}, "patient"),
        (lambda t: t, {"recipe": "histology", "features": None}, "no column 'image'"),
        (lambda t: t, {"test": table_cohort(seed=1)}, "person-0"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_writes_nothing(tmp_path, change, options, message):
    with pytest.raises(gleason.InputError, match=message):
        evaluate(change(table_cohort()), out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_overwritten(tmp_path):
    with pytest.raises(gleason.InputError, match="is an input"):
        evaluate(saved(table_cohort(), tmp_path / "predictions.csv"), out=tmp_path)


def test_clinical_values_tell_significant_cancer_at_an_unseen_centre(data):
    options = {"label": "case_csPCa", "features": "patient_age,psa,prostate_volume", "split": "site"}
    metrics = evaluate(data / "mri/picai/marksheet.csv", **options).metrics
    assert metrics["roc_area"]["low"] > 0.65 and metrics["calibration_error"]["value"] < 0.08
    assert len(metrics["by_site"]) == 3


@pytest.mark.parametrize(("effect", "warned"), [(0, True), (2, False)])
def test_a_model_at_chance_says_so_whenever_it_grades(tmp_path, effect, warned):
    cohort = table_cohort(effect=effect)
    model = gleason.train(cohort, features="x", out=tmp_path / "model.gleason", **QUICK)
    gleason.load(tmp_path / "model.gleason").grade(cohort, out=tmp_path, **QUICK)
    said = ["".join(model.notes), (tmp_path / "report.html").read_text()]
    assert ["told from chance" in text for text in said] == [warned, warned]


def test_a_feature_table_may_have_lost_its_message_column():
    table = table_cohort().rename(columns={"x": "mine__x"}).assign(status="ok")
    table.loc[0, "status"] = "failed"
    assert evaluate(table, features=None).metrics["status"] == {"ok": 119, "not_gradable": 0, "failed": 1}


def test_an_image_recipe_lends_its_learner_to_a_table():
    recipe = gleason.read_recipe("radiomics-forest").model_copy(update={"rivals": {}})
    result = evaluate(table_cohort(rows_each=1), recipe=recipe)
    assert result.name == "radiomics-forest's learner" and result.metrics["learnt"]["selected"]["table__x"] == 1


def test_a_recipe_may_give_one_value_for_a_list():
    recipe = gleason.Recipe(name="mine", modality="table", learner={"kind": "logistic", "C": 0.1})
    assert recipe.build_learner().candidates() == [0.1]
