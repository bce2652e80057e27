"""Misses, calibration, net benefit, small-sample intervals and readers, each against an outside implementation."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.special import logit, softmax
from scipy.stats import binomtest
from sklearn import metrics as reference

from gleason.cohort.cohort import Cohort
from gleason.core.errors import InputError
from gleason.evaluation.detection import detection
from gleason.evaluation.metrics import measure
from gleason.evaluation.readers import reader_agreement, readings_of
from gleason.evaluation.refitting import shuffled
from gleason.evaluation.splits import thinned
from gleason.features.table import FeatureTable

CLASSES = ["benign", "GG1", "GG2", "GG4"]


def predictions(seed=0, rows=300, sureness=1.5):
    """Synthetic, with three rows to a patient."""
    random, patient = np.random.default_rng(seed), np.arange(rows) // 3
    truth = random.integers(4, size=rows)
    chances = softmax(sureness * (np.eye(4)[truth] + random.normal(size=(rows, 4))), axis=1)
    names = np.array(CLASSES)
    table = pd.DataFrame(chances, columns=[f"p_{name}" for name in CLASSES])
    return table.assign(
        case=np.arange(rows).astype(str),
        patient=patient.astype(str),
        label=names[truth],
        predicted=names[chances.argmax(axis=1)],
    )


def answered(labels, answers, classes):
    table = pd.DataFrame({"label": labels, "predicted": answers, "case": list(map(str, range(len(labels))))})
    return table.assign(**{f"p_{name}": (table["predicted"] == name) * 1.0 for name in classes})


@pytest.mark.parametrize(("question", "positive"), [("cancer", CLASSES[1:]), ("significant", CLASSES[2:])])
def test_each_question_agrees_with_scikit_learn(question, positive):
    table = predictions().round(1)  # with ties
    truth, called = table["label"].isin(positive), table["predicted"].isin(positive)
    found = detection(table, CLASSES, 0)[question]
    (_, alarms), (missed, _) = reference.confusion_matrix(truth, called)
    assert (found["missed"], found["false_alarms"], found["positives"]) == (missed, alarms, truth.sum())
    expected = {
        "sensitivity": reference.recall_score(truth, called),
        "specificity": reference.recall_score(~truth, ~called),
        "ppv": reference.precision_score(truth, called),
        "npv": reference.precision_score(~truth, ~called),
        "roc_area": reference.roc_auc_score(truth, table[[f"p_{n}" for n in positive]].to_numpy().sum(1).clip(0, 1)),
    }
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)


def test_calibration_and_its_clustered_intervals_agree_with_statsmodels():
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    table = predictions(sureness=3)
    truth, log_odds = (table["label"] != "benign").to_numpy(float), logit(1 - table["p_benign"].to_numpy())
    log_odds, ones = log_odds.clip(*logit([1e-6, 1 - 1e-6])), np.ones((len(table), 1))
    found = detection(table, CLASSES, 0)["cancer"]
    models = {
        "calibration_slope": GLM(truth, np.c_[ones, log_odds], Binomial()),
        "calibration_intercept": GLM(truth, ones, Binomial(), offset=log_odds),
    }
    for name, model in models.items():
        fitted = model.fit(cov_type="cluster", cov_kwds={"groups": table["patient"].astype(int)}, use_t=True)
        assert found[name]["value"] == pytest.approx(fitted.params[-1], abs=1e-6)
        # statsmodels also multiplies the variance by (rows - 1) / (rows - terms).
        assert [found[name]["low"], found[name]["high"]] == pytest.approx(fitted.conf_int()[-1], abs=3e-4)


def test_net_benefit_by_hand():
    table = answered(["cancer", "cancer", "benign", "benign", "benign"], ["cancer"] * 5, ["benign", "cancer"])
    curve = detection(table.assign(p_cancer=[0.9, 0.1, 0.2, 0.6, 0.1]), ["benign", "cancer"], 0)["cancer"]
    at_a_fifth = pd.DataFrame(curve["decision_curve"]).set_index("threshold").loc[0.2]
    assert at_a_fifth[["net_benefit", "treat_all"]].tolist() == pytest.approx([1 / 5 - 2 / 5 / 4, 2 / 5 - 3 / 5 / 4])


@pytest.mark.slow
def test_net_benefit_agrees_with_dcurves(peer_python):
    table = predictions()
    curve = detection(table, CLASSES, 0)["significant"]["decision_curve"]
    given = {"truth": table["label"].isin(CLASSES[2:]).astype(int).tolist(), "thresholds": curve["threshold"]}
    given["risk"] = (table["p_GG2"] + table["p_GG4"]).tolist()
    command = [peer_python("dcurves"), Path(__file__).parents[1] / "dcurves_oracle.py"]
    theirs = json.loads(subprocess.run(command, input=json.dumps(given), text=True, capture_output=True).stdout)
    assert curve["net_benefit"] == pytest.approx(theirs["risk"], abs=1e-7)
    assert curve["treat_all"] == pytest.approx(theirs["all"], abs=1e-7)


def test_a_slide_is_missed_when_it_is_cleared_or_a_significant_one_is_given_gg1():
    table = answered(["GG2", "GG2", "GG2", "GG1", "benign"], ["benign", "benign", "GG1", "GG1", "benign"], CLASSES)
    found = detection(table.assign(_answer=["benign", "suspicious", "GG1", "GG1", "suspicious"]), CLASSES, 0)
    assert [(of["missed"], of["false_alarms"]) for of in found.values()] == [(1, 1), (2, 1)]


def test_under_the_task_cancer_the_given_grades_tell_which_misses_are_significant():
    table = answered(["cancer"] * 3 + ["benign"], ["benign", "benign", "cancer", "benign"], ["benign", "cancer"])
    found = detection(table.assign(label_given=["3+3", "4+3", "G5", "benign"]), ["benign", "cancer"], 0)["cancer"]
    assert (found["missed"], found["significant"]) == (2, {"positives": 2, "missed": 1})


def test_three_cases_that_are_all_missed_get_the_exact_interval():
    table = answered(["benign"] * 30 + ["G5"] * 3, ["benign"] * 33, ["benign", "G5"])
    found, exact = measure(table, ["benign", "G5"])["per_class"]["G5"], binomtest(0, 3).proportion_ci()
    assert (found["sensitivity"]["low"], found["sensitivity"]["high"]) == pytest.approx(tuple(exact))


def test_a_perfect_auc_gets_the_score_interval():
    table = answered(*[["benign"] * 6 + ["G5"] * 4] * 2, ["benign", "G5"])
    low = brentq(lambda a: (1 - a) - 1.96**2 * a * (1 + 4 * ((1 - a) / (2 - a) + a / (1 + a))) / 24, 0, 1)
    assert measure(table, ["benign", "G5"])["per_class"]["G5"]["roc_area"]["low"] == pytest.approx(low, abs=1e-3)


@pytest.mark.parametrize("seed", range(9))
def test_no_interval_is_a_point_and_each_holds_its_value(seed):
    labels = np.repeat(CLASSES, np.random.default_rng(seed).integers(1, 8, 4))
    answers = [labels, np.full(len(labels), "benign"), np.random.default_rng(seed).permutation(labels)][seed % 3]
    table = answered(labels, answers, CLASSES)
    found = measure(table, CLASSES)
    estimates = [found[name] for name in ("accuracy", "balanced_accuracy", "quadratic_kappa", "roc_area")]
    for of in (*found["per_class"].values(), *detection(table, CLASSES, 0, curves=False).values()):
        estimates += [each for name, each in of.items() if isinstance(each, dict) and each["value"] is not None]
    assert all(each["low"] - 1e-9 <= each["value"] <= each["high"] + 1e-9 for each in estimates)
    assert all(each["high"] > each["low"] for each in estimates)


def test_readers_agree_with_scikit_learn_whatever_their_spelling():
    table, random = predictions(), np.random.default_rng(1)
    truth, ours = (table[column].map({"benign": 0, "GG1": 1, "GG2": 2, "GG4": 4}) for column in ("label", "predicted"))
    first, second = ((truth + random.integers(-1, 2, len(table))).clip(0, 5) for _ in range(2))
    read = np.arange(len(table)) % 4 > 0
    scores = np.array(["benign", "3+3", "3+4", "4+3", "4+4", "4+5"])
    table = table.assign(A=first.astype(str), B=np.where(read, scores[second], ""))
    found = reader_agreement(table, ["A", "B"], "grade", 0)
    pairs = [(first[read], second[read]), (ours, first), (ours[read], second[read])]
    kappas = [reference.cohen_kappa_score(*pair, labels=range(6), weights="quadratic") for pair in pairs]
    assert [pair["quadratic_kappa"]["value"] for pair in found["pairs"]] == pytest.approx(kappas)
    assert [pair["agreement"]["value"] for pair in found["pairs"]] == pytest.approx([(a == b).mean() for a, b in pairs])
    assert found["difference"]["value"] == pytest.approx(np.mean(kappas[1:]) - kappas[0])
    with pytest.raises(InputError, match=r"case 0.*column 'B'.*'unsure'"):
        readings_of(Cohort(table.assign(B="unsure")), ["B"], "grade")


def test_a_shuffle_moves_whole_patients_and_can_stay_within_sites():
    patient = np.repeat(np.arange(40), np.arange(40) % 3 + 1)
    rows = pd.DataFrame({"patient": patient, "site": patient % 2, "label": patient}).astype(str)
    table = FeatureTable(rows.assign(case=rows.index.astype(str)).sample(frac=1, random_state=0))
    moved = shuffled(table, True, np.random.default_rng(0)).rows
    donors = moved.groupby("patient")["label"]
    assert (donors.nunique() == 1).all() and donors.first().nunique() == 40
    assert (moved["label"] != moved["patient"]).mean() > 0.8
    assert (moved["label"].astype(int) % 2 == moved["site"].astype(int)).all()


def test_thinning_keeps_whole_patients_and_nests():
    table = predictions()
    quarter, half = (thinned(table, share, 0) for share in (0.25, 0.5))
    assert set(quarter["patient"]) < set(half["patient"]) and (half["patient"].value_counts() == 3).all()
    assert abs(half["patient"].nunique() - 50) <= 3
