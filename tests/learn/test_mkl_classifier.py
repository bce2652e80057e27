import numpy as np
import pandas as pd
import pytest
from learn_samples import NAMES, blobs
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from gleason.core.errors import InputError
from gleason.learn import MKLClassifier

TRAINING, HELD = blobs(90), blobs(300, seed=1)
TABLE = pd.DataFrame(TRAINING.values, columns=NAMES)
GRADES = np.array(["G3", "G4", "G5"])


@parametrize_with_checks([MKLClassifier()])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_it_finds_the_group_that_holds_the_signal():
    fitted = MKLClassifier(C=10).fit(TABLE, GRADES[TRAINING.labels])
    assert fitted.score(pd.DataFrame(HELD.values, columns=NAMES), GRADES[HELD.labels]) > 0.88
    assert fitted.group_weights_["signal"] > 0.9
    assert sum(fitted.group_weights_.values()) == pytest.approx(1)
    assert [len(weights) for weights in fitted.kernel_weights_.values()] == [13, 13]


@pytest.mark.parametrize("first", [slice(3), range(3), [0, 1, 2], NAMES[:3], TABLE.columns[:3], np.arange(6) < 3])
def test_a_group_is_given_by_position_or_by_name(first):
    expected = MKLClassifier(C=10).fit(TABLE, TRAINING.labels).predict_proba(TABLE)
    fitted = MKLClassifier({"my__own": first, "rest": [3, 4, 5]}, C=10).fit(TABLE, TRAINING.labels)
    np.testing.assert_allclose(fitted.predict_proba(TABLE), expected)
    assert list(fitted.group_weights_) == ["my__own", "rest"]


def test_it_can_be_tuned_by_scikit_learn():
    search = GridSearchCV(MKLClassifier(C=10), {"groups": [{"noise": [3, 4, 5]}, {"signal": [0, 1, 2]}]}, cv=2)
    assert list(search.fit(TRAINING.values, TRAINING.labels).best_params_["groups"]) == ["signal"]


def test_patients_keep_near_copies_from_inflating_the_probabilities():
    random = np.random.default_rng(0)
    patients = np.arange(200) // 5
    values = random.normal(size=(40, 8))[patients] + random.normal(0, 0.01, (200, 8))
    leaky, apart = (MKLClassifier().fit(values, patients % 2, given) for given in (None, [f"p{k}" for k in patients]))
    assert leaky.predict_proba(values).max(axis=1).mean() > 0.95
    strangers = random.normal(size=(200, 8))
    assert apart.predict_proba(strangers).max(axis=1).mean() < 0.6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": {"a": ["signal__x"]}}, "no column 'signal__x'. Did you mean"),
        ({"groups": {"a": [6]}}, "not among X's 6 columns"),
        ({"groups": {"a": []}}, "no columns"),
        ({"groups": [[0, 1]]}, "must map each name"),
        ({"C": -1}, "MKLClassifier: C"),
        ({"solver": "smo"}, "MKLClassifier: solver"),
        ({"sigmas": [], "degrees": []}, "no kernel"),
        ({"inner_folds": 1}, "inner_folds"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        MKLClassifier(**settings).fit(TABLE, TRAINING.labels)
