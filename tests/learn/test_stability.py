import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gleason.learn.base import Sample, Selector
from gleason.learn.learners.logistic import Logistic
from gleason.learn.pipeline import Fitting, fit_classifier
from gleason.learn.selection.stability import Stable, stability, stable_first

NAMES = ("t2__firm", "t2__shaky", "clinical__age", "wobble__t2__firm", "wobble__t2__shaky")


def sample(firm_wobble=0.1):
    random = np.random.default_rng(0)
    labels = np.arange(60) % 2
    values = np.column_stack([random.normal(size=(60, 3)), np.full(60, firm_wobble), 2 + labels])
    return Sample(values, NAMES, labels, np.arange(60), np.ones(60))


def test_stability_is_the_share_of_variance_between_lesions():
    values, wobble = np.array([[1.0, 7], [3, 7], [5, 7]]), np.array([[1.0, 0], [1, 0], [1, 0]])
    np.testing.assert_allclose(stability(values, wobble), [4 / (4 + 1), 0])


@given(st.floats(1e-6, 1e6), st.floats(-1e3, 1e3))
def test_stability_ignores_units(scale, shift):
    values, wobble = sample().values[:, :2], sample().values[:, 3:]
    np.testing.assert_allclose(stability((values + shift) * scale, wobble * scale), stability(values, wobble))


def test_shaky_features_and_all_companions_go():
    kept, note = Stable().select(sample(), 0)
    assert ([NAMES[index] for index in kept], note) == (["t2__firm", "clinical__age"], "")


def test_the_best_feature_stays_when_none_is_stable():
    kept, note = Stable().select(sample(firm_wobble=1).columns(np.array([0, 1, 3, 4])), 0)
    assert list(kept) == [0]
    assert "the best was kept" in note


def test_stability_is_judged_before_any_other_selection():
    class Other(Selector):
        def select(self, sample, seed):
            raise NotImplementedError

    assert stable_first([Other(), Stable()], NAMES) == [Stable(), Other()]
    assert stable_first([Other()], NAMES[:3]) == [Other()]


def test_companions_are_not_learnt_from_under_a_recipe_that_knows_nothing_of_them():
    classifier, out_of_fold = fit_classifier(sample(), [], Logistic(), Fitting(), 0)  # a companion holds the label
    assert list(classifier.inputs.selected) == [0, 1, 2]
    assert np.mean(out_of_fold.probabilities.argmax(axis=1) == sample().labels) < 0.75
