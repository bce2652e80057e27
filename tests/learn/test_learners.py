"""What every learner must do, whatever its method."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from learn_samples import accuracy, blobs, sample_of
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from gleason.core.errors import InputError
from gleason.core.settings import build
from gleason.learn.catalogue import LEARNERS
from gleason.learn.learners.estimator import CustomEstimator
from gleason.learn.pipeline import Fitting, fit_classifier
from gleason.learn.stored import flatten, restore

QUICK = {"forest": {"trees": 10}, "annealed-knn": {"steps": 30}}
SETTINGS = {kind: {"kind": kind} | QUICK.get(kind, {}) for kind in LEARNERS} | {
    f"low-rank {kind}": {"kind": kind, "exact_rows": 0, "landmarks": 20} for kind in ("mkl", "svm", "gaussian-process")
}
every_learner = pytest.mark.parametrize("name", SETTINGS)


def fitted(name, sample):
    return fit_classifier(sample, (), build(LEARNERS, SETTINGS[name], name), Fitting(inner_folds=2), seed=0)[0]


def probabilities(classifier, values):
    found = classifier.predict(values).probabilities
    np.testing.assert_allclose(found.sum(axis=1), 1)
    return found


@pytest.fixture(scope="module")
def classifiers():
    return {name: fitted(name, blobs(apart=4)) for name in SETTINGS}


@every_learner
def test_it_learns_two_classes_and_three(name, classifiers):
    assert accuracy(classifiers[name].scorer, blobs(300, seed=1, apart=4)) > 0.85
    assert accuracy(fitted(name, blobs(classes=2, apart=4)).scorer, blobs(300, 2, seed=1, apart=4)) > 0.85


@every_learner
def test_the_same_seed_gives_the_same_model_and_a_row_is_graded_alone_as_among_others(name, classifiers):
    values = blobs(seed=1).values
    together = probabilities(classifiers[name], values)
    np.testing.assert_array_equal(probabilities(fitted(name, blobs(apart=4)), values), together)
    np.testing.assert_allclose(probabilities(classifiers[name], values[7:8]), together[7:8], atol=1e-9)


@every_learner
def test_constant_missing_and_repeated_features_do_no_harm(name):
    def spoilt(sample):
        values = sample.values.copy()
        values[::7, 3], values[1::9, 4] = np.nan, np.inf
        extra = np.broadcast_to([0.1, 0, np.nan], (len(values), 3))
        names = (*sample.names, "flat__a", "flat__b", "absent__a", "signal__again")
        return sample_of(np.column_stack([values, extra, values[:, 0]]), sample.labels, names)

    held = spoilt(blobs(300, seed=1, apart=4))
    found = probabilities(fitted(name, spoilt(blobs(apart=4))), held.values)
    assert np.mean(found.argmax(axis=1) == held.labels) > 0.85


@every_learner
def test_features_that_are_all_constant_give_the_classes_shares(name):
    classifier = fitted(name, sample_of(np.full((40, 2), 0.1), [0, 0, 0, 1] * 10))
    found = probabilities(classifier, np.array([[0.1, 0.1], [5, -5]]))
    np.testing.assert_allclose(found[0], [0.75, 0.25], atol=0.05)


@every_learner
def test_a_class_of_one_row_leaves_the_others_alone(name):
    sample = blobs(classes=2, apart=4)
    sample.labels[0] = 2
    held = blobs(300, 2, seed=1, apart=4)
    found = probabilities(fitted(name, sample), held.values)
    assert found.shape == (300, 3)
    assert np.mean(found.argmax(axis=1) == held.labels) > 0.85


@every_learner
def test_two_rows_are_enough_to_answer(name):
    assert probabilities(fitted(name, blobs(2, classes=2)), blobs().values).shape == (60, 2)


@every_learner
def test_heavier_rows_pull_harder(name):
    sample, learner = blobs(classes=2, apart=0.5), build(LEARNERS, SETTINGS[name], name)
    shares = []
    for heavy in (0, 1):
        weighted = replace(sample, weights=np.where(sample.labels == heavy, 1.8, 0.2))
        (scorer,) = learner.fit(weighted, learner.candidates()[:1], seed=0)
        shares.append(scorer.scores(blobs(300, 2, seed=1, apart=0.5).values).argmax(axis=1).mean())
    assert shares[1] > shares[0]


LOAD_WITHOUT_SCIKIT_LEARN = """
import json, sys
sys.modules["sklearn"] = None
import numpy as np
from gleason.learn.stored import restore
arrays = list(np.load(sys.argv[1], allow_pickle=False).values())
classifiers, values = restore(json.load(sys.stdin), arrays)
print(json.dumps({name: each.predict(values).probabilities.tolist() for name, each in classifiers.items()}))
"""


def test_stored_learners_give_the_same_probabilities_where_scikit_learn_is_absent(classifiers, tmp_path):
    arrays, values = [], blobs(seed=1).values
    text = json.dumps(flatten((classifiers, values), arrays))
    np.savez(tmp_path / "arrays.npz", *arrays)
    command = [sys.executable, "-c", LOAD_WITHOUT_SCIKIT_LEARN, tmp_path / "arrays.npz"]
    loaded = json.loads(subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout)
    for name, classifier in classifiers.items():
        np.testing.assert_allclose(loaded[name], probabilities(classifier, values), atol=1e-12, err_msg=name)


DAMAGE = {
    "a row short": lambda array: array[1:],
    "an axis more": lambda array: array[..., None],
    "text": lambda array: array.astype(str),
    "NaN": lambda array: np.where(np.arange(array.size).reshape(array.shape) == array.size - 1, np.nan, array),
}


@every_learner
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_array_is_refused(name, damage, classifiers):
    arrays = []
    stored = flatten(classifiers[name].scorer, arrays)
    for position, array in enumerate(arrays):
        with pytest.raises(InputError):
            restore(stored, [*arrays[:position], DAMAGE[damage](array), *arrays[position + 1 :]])


@pytest.mark.parametrize("name", ["forest", "c45"])
@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("children", 0, "point nowhere"),  # the root is its own child
        ("children", -1, "point nowhere"),
        ("children", 10**6, "point nowhere"),
        ("features", -2, "point nowhere"),
        ("features", 6, "feature that does not exist"),
        ("shares", -1, "shares"),
    ],
)
def test_a_damaged_tree_is_refused(name, field, value, message, classifiers):
    arrays = []
    stored = flatten(classifiers[name].scorer, arrays)
    position = stored["fields"]["trees"][0]["fields"][field]["array"]
    arrays[position] = arrays[position].copy()
    arrays[position][0] = value
    with pytest.raises(InputError, match=message):
        restore(stored, arrays)


@pytest.mark.parametrize("column", [-1, 6])
def test_a_kernel_on_a_column_that_does_not_exist_is_refused(column, classifiers):
    arrays = []
    stored = flatten(classifiers["svm"].scorer, arrays)
    arrays[0] = np.array([0, 1, 2, 3, 4, column])
    with pytest.raises(InputError, match="columns do not exist"):
        restore(stored, arrays)


@pytest.mark.parametrize(
    "stored",
    [
        {"object": "stored.import_module", "fields": {"name": "os"}},
        {"object": "nowhere.Tree", "fields": {}},
        {"object": "tree", "fields": {"colour": 1}},
        {"object": "standardiser", "fields": {"mean": 1, "spread": "2"}},
        {"array": 3},
        {},
    ],
)
def test_only_whole_parts_of_a_model_are_restored(stored):
    with pytest.raises(InputError):
        restore(stored, [])


@pytest.mark.parametrize("last", [LogisticRegression(), LinearSVC()])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_users_estimator_is_fitted_as_they_would_fit_it(last, classes):
    estimator, held = make_pipeline(StandardScaler(), last), blobs(300, classes, seed=1).values
    sample = replace(blobs(classes=classes), weights=np.linspace(0.1, 1.9, 60))
    (scorer,) = CustomEstimator(estimator=estimator).fit(sample, [1], seed=0)
    assert not hasattr(last, "coef_")
    theirs = make_pipeline(StandardScaler(), type(last)())
    theirs.fit(sample.values, sample.labels, **{f"{theirs.steps[-1][0]}__sample_weight": sample.weights})
    np.testing.assert_array_equal(scorer.scores(held).argmax(axis=1), theirs.predict(held))
    with pytest.raises(InputError, match="no pickle"):
        flatten(scorer, [])


def test_an_unsuitable_estimator_is_named():
    for estimator in (LinearRegression(), LogisticRegression):
        with pytest.raises(InputError, match="no classifier that gives scores"):
            CustomEstimator.parse({"estimator": estimator}, "estimator")


def test_rows_are_repeated_for_an_estimator_that_takes_no_weights():
    sample = blobs(classes=2)
    sample = replace(sample, weights=np.where(sample.labels == 1, 1.5, 0.5))
    (scorer,) = CustomEstimator(estimator=KNeighborsClassifier(120)).fit(sample, [1], 0)
    np.testing.assert_allclose(scorer.scores(sample.values[:1]), [[0.25, 0.75]])
