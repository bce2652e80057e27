"""`adapt`, and `evaluate` and `grade` with a saved model, on synthetic tables and slides."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score
from slide_files import RECIPE, feature, mosaic, polygon, ring, write_pyramid, write_tiles
from tables import QUICK, saved, table_cohort

import gleason
from gleason.cli import run


def elsewhere(patients, seed, **options):
    """A laboratory whose `x` reads a grade too low, and whose `noise` lies far away."""
    table = table_cohort(patients, 1, effect=4, seed=seed, **options).drop(columns="site")
    return table.assign(x=table["x"] - 4, noise=table["noise"] + 6)


def trained(labels=("benign", "G3", "G4"), **options):
    return gleason.train(table_cohort(90, 1, 4, labels).drop(columns="site"), features="x,noise", **options, **QUICK)


def share_right(model, table):
    return (model.grade(table, **QUICK)["predicted"] == table["label"]).mean()


@pytest.fixture(scope="module")
def model():
    return trained()


@pytest.fixture(scope="module")
def rest():
    return elsewhere(150, seed=2)


def test_a_few_cases_mend_a_shift_and_the_laboratory_becomes_familiar(model, rest, tmp_path, capsys):
    model.save(path := tmp_path / "model.gleason")
    few = saved(elsewhere(30, seed=1), tmp_path / "few.csv")
    assert run(["adapt", str(path), str(few), "--out", str(tmp_path / "new.gleason")]) == 0
    adapted = gleason.load(tmp_path / "new.gleason")
    assert share_right(model, rest) < 0.5 < 0.8 < share_right(adapted, rest)
    before, after = (each.grade(rest, **QUICK)["unfamiliarity"] for each in (model, adapted))
    assert (before > 1).mean() > 0.9 > 0.15 > (after > 1).mean()
    assert adapted.grade(rest.assign(noise=-40), **QUICK)["unfamiliarity"].min() > 1
    shares = adapted.card.sensitivities["Your held-out cases, after"]
    assert [share.cases for share in shares.values()] == [10, 10, 10] and str(shares["G4"]) in capsys.readouterr().out
    assert run(["adapt", str(path), str(few), "--out", str(path)]) == 1


@pytest.mark.parametrize(
    "spoilt",
    [
        lambda table: table.assign(label=table["label"].replace({"benign": "G4", "G4": "benign"})),
        lambda table: table.assign(label=table["label"].replace({"G3": "G4", "G4": "G3"})),
        lambda table: table.assign(label=np.random.default_rng(0).permutation(table["label"])),
        lambda table: table[table["label"] == "benign"],
        lambda table: table[:3],
    ],
    ids=["reversed", "swapped", "shuffled", "one class", "three cases"],
)
def test_too_little_or_contradictory_evidence_changes_nothing(model, rest, spoilt):
    adapted = model.adapt(spoilt(elsewhere(30, seed=1)), **QUICK)
    pd.testing.assert_frame_equal(adapted.grade(rest, **QUICK), model.grade(rest, **QUICK))
    assert "unchanged" in adapted.notes[0]


def test_a_coarse_label_finds_cancer_and_a_lacking_class_keeps_its_probability(model, rest):
    few, values = elsewhere(30, seed=1), rest[["x", "noise"]].to_numpy()

    def calibrated(each):
        return each.grader.classifier.calibrate(each.grader.classifier.predict(values).scores)

    coarse = model.adapt(few.assign(label=few["label"].where(few["label"] == "benign", "cancer")), **QUICK)
    found = [(each.grade(rest, **QUICK)["predicted"] != "benign")[rest["label"] == "G3"] for each in (model, coarse)]
    assert found[0].mean() < 0.3 < 0.7 < found[1].mean()
    assert share_right(coarse, rest) > 0.7
    before, lacking = calibrated(model), calibrated(model.adapt(few[few["label"] != "G4"], **QUICK))
    assert lacking[:, 2] == pytest.approx(before[:, 2], abs=1e-5) and np.abs(lacking - before).max() > 0.3


def test_a_threshold_is_chosen_again_or_no_longer_claimed(rest):
    model, cancers = trained(sensitivity=0.9), rest[rest["label"] != "benign"]
    adapted = model.adapt(elsewhere(60, seed=1), **QUICK)
    assert (adapted.grade(cancers, **QUICK)["predicted"] != "benign").mean() > 0.8
    assert adapted.grader.classifier.decide.sensitivity == 0.9
    few = elsewhere(60, seed=1)
    few = pd.concat([few[few["label"] == "benign"], few[few["label"] != "benign"][:8]])
    assert any("unknown sensitivity" in limit for limit in model.adapt(few, **QUICK).card.limits)


def test_a_fused_model_and_a_forest_adapt_and_are_judged(rest):
    def parts(table):
        return [table.drop(columns="noise"), table.drop(columns=["x", "label"])]

    forest = gleason.read_recipe("table").model_copy(update={"learner": {"kind": "c45"}})
    training = parts(table_cohort(90, 1, effect=4).drop(columns="site"))
    fused = gleason.train(training, recipe=[forest, "table"], features="x,noise", **QUICK)
    adapted = fused.adapt(parts(elsewhere(45, seed=1)), **QUICK)
    before, after = (gleason.evaluate(each, test=parts(rest), **QUICK).metrics for each in (fused, adapted))
    assert before["accuracy"]["value"] < 0.5 < 0.7 < after["accuracy"]["value"]


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        ({}, ["benign", "G3", "G4"]),
        ({"G3": "cancer", "G4": "cancer"}, ["benign", "cancer"]),
        ({"G3": "GG1", "G4": "GG4"}, ["benign", "GG1", "GG4"]),
    ],
)
def test_evaluate_and_grade_give_a_saved_model_the_same_figures(model, tmp_path, names, classes):
    table = table_cohort(30, seed=3).replace({"label": names})
    table.loc[0, "label"] = ""
    model.save(path := tmp_path / "model.gleason")
    cohort = str(saved(table, tmp_path / "test.csv"))
    judged = gleason.evaluate(path, test=cohort, **QUICK).metrics
    assert run(["grade", str(path), cohort, "--out", str(tmp_path / "grades"), "--quiet"]) == 0
    graded = json.loads((tmp_path / "grades/metrics.json").read_text())
    assert judged["classes"] == classes
    assert all(judged[name] == graded[name] for name in ("detection", "per_class", "confusion", "brier", "roc_area"))
    assert judged["verdict"].startswith("On the external") and graded["verdict"].startswith("On these labelled")
    answers = pd.read_csv(tmp_path / "grades/predictions.csv")["predicted"].replace(names)
    expected = recall_score(table["label"][1:], answers[1:], average="macro")
    assert judged["balanced_accuracy"]["value"] == pytest.approx(expected)
    assert model.card.data in (tmp_path / "grades/report.html").read_text()


def test_a_saved_model_takes_a_test_set_and_no_training_options(model, rest, tmp_path):
    assert model.card.data in gleason.evaluate(model, test=rest, out=tmp_path, **QUICK).report.read_text()
    with pytest.raises(gleason.InputError, match="--test COHORT"):
        gleason.evaluate(model)
    with pytest.raises(gleason.InputError, match="--recipe belongs to training"):
        gleason.evaluate(model, test=rest, recipe="table")


@pytest.mark.slow
def test_scored_and_annotated_slides_adapt_and_no_stale_sensitivity_is_claimed(tmp_path):
    model = gleason.train(write_tiles(tmp_path, "b34", patients=4), recipe=gleason.Recipe(**RECIPE), **QUICK)
    rows, names = [], {"b": "Stroma", "3": "Gleason 3", "4": "Gleason 4"}
    for at, (score, bands) in enumerate([("benign", "bbbbbb")] * 2 + [("3+4", "b33344")] * 5):
        write_pyramid(image := tmp_path / f"{at}.tiff", mosaic(f"{bands} " * 3, at))
        regions = [feature(polygon(ring(64 * x, 0, 64 * x + 64, 192)), names[kind]) for x, kind in enumerate(bands)]
        (mask := tmp_path / f"{at}.geojson").write_text(json.dumps(regions))
        rows.append({"image": str(image), "mask": str(mask), "patient": f"S{at}", "label": score})
    slides = pd.DataFrame(rows)
    scored, annotated = slides.drop(columns="mask"), slides.drop(columns="label")
    assert model.card.slide_sensitivity
    for cohort, claims in (scored, False), (annotated, True), (annotated[2:3], False):
        adapted = model.adapt(cohort, **QUICK)
        assert adapted.grader.card.adaptations[0].changed
        assert bool(adapted.card.slide_sensitivity) == claims
        assert list(adapted.grade(scored, **QUICK)["predicted"]) == list(slides["label"])
    model.grade(scored[:3], out=tmp_path / "grades", **QUICK)
    graded = json.loads((tmp_path / "grades/metrics.json").read_text())
    assert gleason.evaluate(model, test=scored[:3], **QUICK).metrics["triage"] == graded["triage"]
    assert model.card.data in (tmp_path / "grades/slides/0-tiff.html").read_text()
