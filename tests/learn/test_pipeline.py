"""Fitting inside patient-grouped folds, and the additive learner, on synthetic rows."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from learn_samples import accuracy, blobs, sample_of
from scipy.optimize import minimize
from scipy.special import log_softmax

from gleason.core.errors import InputError
from gleason.features.recipe import read_recipe
from gleason.learn.base import Selector
from gleason.learn.folds import assign_folds
from gleason.learn.learners.additive import AdditiveLogistic
from gleason.learn.learners.logistic import Logistic
from gleason.learn.pipeline import Fitting, fit_classifier
from gleason.learn.stored import flatten, restore

HISTOLOGY = read_recipe("histology")
every_fitting = pytest.mark.parametrize("fitting", [Fitting(), HISTOLOGY.fitting], ids=["default", "histology"])


def seen_by_selector(sample, fitting):
    seen = []

    class Watcher(Selector):
        def select(self, sample, seed):
            seen.append(sample)
            return np.arange(len(sample.names)), ""

    fit_classifier(sample, [Watcher()], Logistic(C=(1.0,)), fitting, 0)
    return seen


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 11)), min_size=1, max_size=60), st.integers(2, 6))
def test_folds_keep_a_patient_together_and_none_is_empty(rows, n_folds):
    labels, patients = np.array(rows).T
    folds = assign_folds(labels, patients, n_folds, 0)
    assert all(len(set(folds[patients == patient])) == 1 for patient in patients)
    assert set(folds) == set(range(min(n_folds, len(set(patients)))))


def test_each_inner_fit_lacks_whole_patients_and_imputes_without_them():
    sample = replace(blobs(60), patients=np.arange(60) % 12)
    sample.values[:, 5] = np.where(np.arange(60) < 12, np.nan, sample.patients**2)
    *inner, final = seen_by_selector(sample, Fitting(inner_folds=4))
    assert len(final.labels) == 60
    assert sorted(p for part in inner for p in set(range(12)) - set(part.patients)) == list(range(12))
    for part in inner:
        assert set(np.bincount(part.patients)) == {0, 5}
        assert part.values[0, 5] == np.median(part.patients**2)


@pytest.mark.parametrize(("weigh", "ratio"), [("rows", 9), ("root", 3), ("patients", 1)])
def test_a_patient_with_nine_rows_weighs_as_the_recipe_says(weigh, ratio):
    sample = replace(blobs(30), patients=np.maximum(np.arange(30) - 8, 0))
    totals = np.bincount(sample.patients, seen_by_selector(sample, Fitting(weigh=weigh))[-1].weights)
    assert totals[0] / totals[1] == pytest.approx(ratio)


def test_a_site_teaches_a_class_by_the_root_of_its_rows_however_its_patients_are_named():
    labels, sites = np.repeat([0, 0, 1, 1], [64, 4, 9, 36]), np.repeat([0, 1, 0, 1], [64, 4, 9, 36])
    sample = replace(blobs(113), labels=labels, sites=sites, patients=np.where(sites, 200, np.arange(113) // 3))
    fitting = Fitting(weigh="root", balance_sites=True)
    totals = np.bincount(2 * labels + sites, seen_by_selector(sample, fitting)[-1].weights)
    np.testing.assert_allclose(totals / totals.sum(), np.array([8, 2, 3, 6]) / 19)
    one_site = replace(sample, sites=np.zeros(113, int))
    with_setting, without = (seen_by_selector(one_site, each)[-1].weights for each in (fitting, Fitting(weigh="root")))
    np.testing.assert_allclose(with_setting, without)


def test_classes_are_balanced_but_a_very_rare_one_is_not_blown_up():
    sample = replace(blobs(120), labels=np.repeat([0, 1, 2], [90, 28, 2]))
    totals = np.bincount(sample.labels, seen_by_selector(sample, Fitting(balance_classes=True))[-1].weights)
    np.testing.assert_allclose(totals / totals[0], [1, 1, 0.2])


@every_fitting
@pytest.mark.parametrize(("n_rows", "n_classes", "n_patients"), [(2, 2, 2), (20, 2, 2), (30, 3, 3), (30, 3, 1)])
def test_one_patient_a_class_gives_the_right_answers_without_confidence(fitting, n_rows, n_classes, n_patients):
    sample = blobs(n_rows, n_classes, apart=8)
    sample = replace(sample, patients=sample.labels % n_patients)
    with np.errstate(invalid="raise", divide="raise"):
        classifier, out_of_fold = fit_classifier(sample, [], HISTOLOGY.build_learner(), fitting, 0)
        found = classifier.predict(sample.values)
    np.testing.assert_allclose(out_of_fold.probabilities.sum(axis=1), 1)
    assert (found.predicted == sample.labels).all()
    assert found.probabilities.max() <= 2 / 3


@every_fitting
def test_a_class_of_one_patient_spoils_no_other(fitting):
    sample = blobs(120, apart=6)
    sample = replace(sample, patients=np.where(sample.labels == 2, 2, sample.patients))
    new = blobs(90, seed=1, apart=6)
    found = fit_classifier(sample, [], Logistic(), fitting, 0)[0].predict(new.values)
    assert (found.predicted == new.labels)[new.labels < 2].mean() > 0.95
    assert found.plausible[np.arange(90), new.labels].mean() > 0.9


@pytest.mark.slow
def test_a_hundred_thousand_rows():
    sample = replace(blobs(100_000), patients=np.arange(100_000) % 3000)
    classifier, _ = fit_classifier(sample, [], HISTOLOGY.build_learner(), HISTOLOGY.fitting, 0)
    assert accuracy(classifier.scorer, blobs(3000, seed=1)) > 0.9


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        ("gaussian", "variances", np.zeros(7)),
        ("gaussian", "axes", np.ones((6, 5))),
        ("shrinkage", "ceilings", np.array([0.9, 1.5, 0.9])),
        ("shrinkage", "onset", 0.0),
        ("calibrate", "slope", -1.0),
        ("scorer", "coefficients", np.ones((6, 3))),
        ("inputs", "selected", np.arange(5)),
        (None, "familiar_distance", 0.0),
        (None, "conformal_cutoff", 2.0),
    ],
)
def test_a_stored_classifier_comes_back_whole_or_is_refused(part, field, value):
    sample, stored = blobs(30), []
    classifier, _ = fit_classifier(sample, [], HISTOLOGY.build_learner(), Fitting(calibration="temperature"), 0)
    tree = flatten(classifier, stored)
    again = restore(tree, stored).predict(sample.values)
    np.testing.assert_array_equal(again.probabilities, classifier.predict(sample.values).probabilities)
    (tree["fields"][part] if part else tree)["fields"][field] = flatten(value, stored)
    with pytest.raises(InputError):
        restore(tree, stored)


def test_the_additive_learner_minimises_its_stated_loss():
    sample = replace(blobs(90, apart=1.5), patients=np.arange(90) % 18)
    standard = (sample.values - sample.values.mean(axis=0)) / sample.values.std(axis=0)
    design = np.hstack([standard, np.hypot(1, standard) - 1])
    gaps = np.array([design[p::18].mean(axis=0) - design[p % 3 :: 3].mean(axis=0) for p in range(18)])
    penalty = np.eye(12) + 30 * gaps.T @ gaps / 18

    def logs(flat):
        return log_softmax(design @ flat[:36].reshape(12, 3) + flat[36:], axis=1)

    def loss(flat):
        w = flat[:36].reshape(12, 3)
        return -logs(flat)[np.arange(90), sample.labels].sum() + np.trace(w.T @ penalty @ w) / (2 * 0.5)

    (scorer,) = AdditiveLogistic(patient_penalty=30).fit(sample, [0.5], 0)
    np.testing.assert_allclose(scorer.scores(sample.values), logs(minimize(loss, np.zeros(39)).x), atol=0.02)


def test_a_bend_finds_a_class_that_lies_between_the_ends_of_another():
    values = np.random.default_rng(0).normal(size=(400, 1))
    sample = sample_of(values, (np.abs(values[:, 0]) < 0.67).astype(int))
    bent, straight = (accuracy(learner.fit(sample, [10], 0)[0], sample) for learner in (AdditiveLogistic(), Logistic()))
    assert straight < 0.75 < 0.95 < bent
