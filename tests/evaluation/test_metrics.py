import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from gleason.evaluation.intervals import Patients, Ranking
from gleason.evaluation.metrics import Outcomes, measure, paired_differences

CLASSES = ["benign", "G3", "G4"]
COLUMNS = [f"p_{name}" for name in CLASSES]


def predictions(seed, rows=60, skill=1.0):
    random = np.random.default_rng(seed)
    truth = np.arange(rows) % 3
    odds = np.round(np.exp(random.normal(size=(rows, 3)) + skill * np.eye(3)[truth]), 1) + 0.1  # rounded, for ties
    table = pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), columns=COLUMNS)
    names = np.array(CLASSES)
    ids = [str(row) for row in range(rows)]
    return table.assign(case=ids, patient=ids, label=names[truth], predicted=names[odds.argmax(axis=1)])


@given(st.integers(0, 10_000), st.integers(12, 50))
def test_metrics_equal_scikit_learns(seed, rows):
    table = predictions(seed, rows)
    found = measure(table, CLASSES)
    truth, called = (pd.Index(CLASSES).get_indexer(table[name]) for name in ("label", "predicted"))
    probabilities = table[COLUMNS].to_numpy()
    expected = {
        "accuracy": reference.accuracy_score(truth, called),
        "balanced_accuracy": reference.balanced_accuracy_score(truth, called),
        "quadratic_kappa": reference.cohen_kappa_score(truth, called, weights="quadratic"),
        "roc_area": reference.roc_auc_score(truth, probabilities, multi_class="ovr", average="weighted"),
        "brier": sum(reference.brier_score_loss(truth == c, probabilities[:, c]) for c in range(3)),
    }
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)
    assert found["confusion"] == reference.confusion_matrix(truth, called).tolist()
    is_g3, called_g3 = truth == 1, called == 1
    of_class = {
        "sensitivity": reference.recall_score(is_g3, called_g3),
        "specificity": reference.recall_score(~is_g3, ~called_g3),
        "false_positive_rate": 1 - reference.recall_score(~is_g3, ~called_g3),
        "precision": reference.precision_score(is_g3, called_g3) if called_g3.any() else None,
        "f1": reference.f1_score(is_g3, called_g3),
        "roc_area": reference.roc_auc_score(is_g3, probabilities[:, 1]),
    }
    assert {name: found["per_class"]["G3"][name]["value"] for name in of_class} == pytest.approx(of_class)


@given(st.integers(0, 10_000), st.integers(1, 30))
def test_the_auc_of_weighted_patients_equals_scikit_learns(seed, levels):
    random = np.random.default_rng(seed)
    scores, positive, patient = random.integers(levels, size=40), np.arange(40) < 15, random.integers(9, size=40)
    weights = random.integers(1, 4, size=(2, 9)).astype(float)
    expected = [reference.roc_auc_score(positive, scores, sample_weight=each[patient]) for each in weights]
    assert Ranking(scores, positive, Patients(patient, 9)).roc_area(weights) == pytest.approx(expected)


def test_calibration_error_and_chance_by_hand():
    table = pd.DataFrame(
        {
            "case": list("abcd"),
            "label": ["benign", "G3", "benign", "benign"],
            "predicted": "benign",
            "p_benign": [0.95, 0.95, 0.65, 0.65],
            "plausible": ["benign", "benign", "benign|G3", "benign|G3"],
        }
    )
    found = measure(table.assign(p_G3=1 - table["p_benign"]), ["benign", "G3"])
    assert found["calibration_error"]["value"] == pytest.approx((abs(0.95 - 0.5) + abs(0.65 - 1)) / 2)
    assert (found["accuracy"]["chance"], found["balanced_accuracy"]["chance"]) == (0.75, 0.5)
    assert (found["confident_share"]["value"], found["confident_accuracy"]["value"]) == (0.5, 0.5)
    assert (found["plausible_coverage"]["value"], found["plausible_size"]["value"]) == (0.75, 1.5)


def test_the_interval_of_independent_cases_is_the_binomial_one():
    found = measure(predictions(0, 900), CLASSES)["accuracy"]
    width = 2 * 1.96 * np.sqrt(found["value"] * (1 - found["value"]) / 900)
    assert found["high"] - found["low"] == pytest.approx(width, rel=0.12)


def test_copies_of_a_patients_case_do_not_narrow_the_interval():
    table = predictions(0)
    copies = pd.concat([table.assign(case=table["case"] + f"-{copy}") for copy in range(10)])
    assert measure(copies, CLASSES)["accuracy"] == pytest.approx(measure(table, CLASSES)["accuracy"])


def test_differences_are_paired():
    table = predictions(0, 300)
    worse = table.assign(predicted=table["predicted"].mask((table.index < 45) & (table["label"] == "G4"), "benign"))
    gap, alone = paired_differences(worse, table, CLASSES)["accuracy"], measure(table, CLASSES)["accuracy"]
    assert gap["value"] == pytest.approx((worse["label"] == worse["predicted"]).mean() - alone["value"])
    assert gap["high"] < 0 and gap["high"] - gap["low"] < (alone["high"] - alone["low"]) / 2


def test_guessing_is_seldom_called_better_than_chance():
    assert sum(measure(predictions(seed, skill=0), CLASSES)["ranks_above_chance"] for seed in range(60)) <= 4
    assert measure(predictions(0, skill=2), CLASSES)["grades_above_chance"]


def test_a_class_of_few_cases_is_left_out_of_the_second_balanced_accuracy():
    table = predictions(0)
    table = table.drop(table.index[table["label"] == "G4"][7:])
    found, recalls = measure(table, CLASSES), (table["label"] == table["predicted"]).groupby(table["label"]).mean()
    assert found["common_classes"] == ["benign", "G3"]
    assert found["balanced_accuracy_common"]["value"] == pytest.approx(recalls[["benign", "G3"]].mean())


def test_a_class_of_one_patient_does_not_lift_the_interval_when_it_is_not_drawn():
    table = predictions(0, skill=20)
    table = table.drop(table.index[table["label"] == "G4"][1:]).replace({"predicted": {"G4": "G3"}})
    found = measure(table, CLASSES)["balanced_accuracy"]
    (patients,) = Patients.of(table)
    resampled = patients.resampled(Outcomes(table, CLASSES, patients).statistics, 0)
    assert resampled["balanced_accuracy"] == pytest.approx(2 / 3)
    assert found["low"] < 2 / 3 < found["high"] < 1


def test_lesions_and_slices_are_paired_by_patient_even_where_an_id_is_shared():
    lesions, slices = predictions(0), predictions(1)
    slices["case"] = slices["case"].mask(slices.index > 0, slices["case"] + " [slice 1]")
    right = [(table["label"] == table["predicted"]).mean() for table in (slices, lesions)]
    assert paired_differences(slices, lesions, CLASSES, alike=False)["accuracy"]["value"] == pytest.approx(
        right[0] - right[1]
    )
