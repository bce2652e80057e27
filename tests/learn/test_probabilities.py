"""Calibration, plausible sets and doubt, on synthetic rows."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from learn_samples import blobs, sample_of
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.svm import LinearSVC

from gleason.learn.learners.logistic import Logistic
from gleason.learn.pipeline import Fitting, fit_classifier
from gleason.learn.uncertainty.calibration import SigmoidCalibrator, TemperatureCalibrator
from gleason.learn.uncertainty.conformal import conformal_sets, conformal_threshold
from gleason.learn.uncertainty.out_of_distribution import LEAST_VARIANCE, Gaussian
from gleason.learn.uncertainty.shrinkage import Shrinkage

both_calibrations = pytest.mark.parametrize("calibration", ["sigmoid", "temperature"])


def fitted(sample, **settings):
    return fit_classifier(sample, [], Logistic(C=(1.0,)), Fitting(**settings), 0)[0]


def clustered(n_patients, seed, rows=10, columns=40):
    """Each patient has one class and an offset of their own, by which a learner can recognise them."""
    random = np.random.default_rng(seed)
    patients = np.repeat(np.arange(n_patients), rows)
    values = random.normal(size=(n_patients, columns))[patients] + 0.5 * random.normal(size=(len(patients), columns))
    values[np.arange(len(patients)), patients % 3] += 2.2
    return replace(sample_of(values, patients % 3), patients=patients)


def test_sigmoid_calibration_is_scikit_learns():
    training, held = blobs(90, apart=1.5), blobs(300, seed=1, apart=1.5)
    machine = LinearSVC().fit(training.values, training.labels)
    theirs = CalibratedClassifierCV(FrozenEstimator(machine), method="sigmoid").fit(held.values, held.labels)
    scores = machine.decision_function(held.values)
    np.testing.assert_allclose(
        SigmoidCalibrator.fit(scores, held)(scores), theirs.predict_proba(held.values), atol=1e-3
    )


def test_temperature_recovers_the_slope_that_drew_the_labels():
    random = np.random.default_rng(0)
    scores = 10 * random.normal(size=(20_000, 3))
    labels = (0.15 * scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    assert TemperatureCalibrator.fit(scores, sample_of(scores, labels)).slope == pytest.approx(0.15, rel=0.04)


@both_calibrations
def test_confidence_and_plausible_sets_hold_on_new_patients(calibration):
    new = clustered(900, seed=1, rows=3)
    found = fitted(clustered(150, seed=0), calibration=calibration, inner_folds=5).predict(new.values)
    right, confidence = found.predicted == new.labels, found.probabilities.max(axis=1)
    assert 0.6 < right.mean() < 0.9
    assert np.abs(np.bincount((10 * confidence).astype(int), right - confidence)).sum() / len(right) < 0.07
    assert 0.87 < found.plausible[np.arange(len(right)), new.labels].mean() < 0.96
    assert found.plausible.sum(axis=1).mean() < 2
    assert (found.unfamiliarity > 1).mean() < 0.1


@both_calibrations
def test_recognising_patients_earns_no_confidence(calibration):
    sample = clustered(24, seed=0)
    sample = replace(sample, values=sample.values[:, 3:], names=sample.names[3:])  # no trace of the class is left
    leaky = replace(sample, patients=np.arange(len(sample.labels)))
    honest, fooled = (fitted(each, calibration=calibration).predict(sample.values) for each in (sample, leaky))
    assert honest.probabilities.max(axis=1).mean() < 0.65 < 0.85 < fooled.probabilities.max(axis=1).mean()


def test_confidence_falls_and_sets_widen_far_from_the_training_rows():
    classifier = fitted(blobs(300, apart=5), coverage=0.99)
    values = blobs(30, seed=1, apart=5).values
    near, far = classifier.predict(values), classifier.predict(values + np.array([0, 0, 0, 60, 0, 0]))
    assert np.median(near.unfamiliarity) < 1 < 10 < far.unfamiliarity.min()
    assert far.probabilities.max() < 0.7 < 0.9 < np.median(near.probabilities.max(axis=1))
    assert near.plausible.sum(axis=1).mean() < 1.2 < 2.5 < far.plausible.sum(axis=1).mean()


def test_a_class_of_few_patients_is_never_certain():
    sample = replace(blobs(60, apart=20), patients=np.arange(60) % 9)  # three patients a class
    assert fitted(sample).predict(sample.values).probabilities.max() == pytest.approx(4 / 5)
    assert fitted(sample, doubt=False).predict(sample.values).probabilities.max() > 0.9


def test_doubt_spares_rare_values_that_held_out_patients_show_to_be_telling():
    random = np.random.default_rng(0)
    values = random.standard_t(3, (2000, 1))
    labels = (1.5 * values[:, 0] + random.logistic(size=2000) > 6).astype(int)  # only the tail is positive
    found = fitted(sample_of(values, labels)).predict(np.array([[8.0]]))
    assert found.unfamiliarity[0] > 2
    assert found.probabilities[0, 1] > 0.85


def test_doubt_by_hand():
    doubt = Shrinkage(np.array([0.99, 0.9, 0.99]), onset=1.0)
    found = doubt(np.array([[0.0, 1.0, 0.0], [0.9, 0.08, 0.02], [0.9, 0.08, 0.02]]), np.array([0.5, 0.5, 2.0]))
    # In the last row trust is a half: 0.9 goes half way to 0.5, and the others share the rest as √0.08 to √0.02.
    np.testing.assert_allclose(found, [[0.05, 0.9, 0.05], [0.9, 0.08, 0.02], [0.7, 0.2, 0.1]])


def test_smooth_doubt_by_hand_ties_no_rows():
    doubt = Shrinkage(np.array([0.75, 0.75]), onset=1.0, smooth=True)
    found = doubt(np.array([[0.9, 0.1], [0.8, 0.2], [81 / 82, 1 / 82]]), np.array([0.5, 0.5, 2.0]))
    # The lead over one half is halved. In the last row the odds of 81 first fall to their fourth root.
    np.testing.assert_allclose(found[:, 0], [0.7, 0.65, 0.625])


@given(arrays(float, (5, 4), elements=st.floats(-30, 30)), st.floats(0, 1e9), st.integers(2, 4), st.booleans())
def test_doubt_keeps_the_answer_and_never_adds_confidence(logits, unfamiliarity, n_classes, smooth):
    before = softmax(logits.round(2)[:, :n_classes] + 0.001 * np.arange(n_classes), axis=1)
    after = Shrinkage(np.array([2 / 3, 0.99, 0.8, 0.9])[:n_classes], 0.8, smooth)(before, np.full(5, unfamiliarity))
    np.testing.assert_allclose(after.sum(axis=1), 1)
    assert (after.argmax(axis=1) == before.argmax(axis=1)).all()
    assert (after.max(axis=1) <= before.max(axis=1) + 1e-12).all()


def test_distances_are_mahalanobis():
    random = np.random.default_rng(0)
    values, new = (random.normal(size=(n, 6)) @ np.triu(np.arange(1.0, 37).reshape(6, 6)) for n in (500, 20))
    covariance = np.cov(values.T, ddof=0) + LEAST_VARIANCE * np.diag(values.var(axis=0))
    theirs = cdist(new, [values.mean(axis=0)], "mahalanobis", VI=np.linalg.inv(covariance))[:, 0]
    np.testing.assert_allclose(Gaussian.fit(values, 0).distances(new), theirs / 6**0.5, rtol=1e-6)


def test_plausible_sets_by_hand():
    of_truth = np.arange(1, 20) / 20
    threshold = conformal_threshold(np.column_stack([of_truth, 1 - of_truth]), np.zeros(19, int), coverage=0.9)
    assert threshold == 0.1  # a new row's is the least or second least of 20 one time in ten
    assert conformal_sets(np.array([[0.85, 0.1, 0.05]]), threshold, [0]).tolist() == [[True, True, False]]
    assert conformal_sets(np.array([[0.4, 0.35, 0.25]]), 0.5, [2]).tolist() == [[True, False, True]]
