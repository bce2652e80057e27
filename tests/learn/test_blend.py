import numpy as np
import pytest
from learn_samples import sample_of

from gleason.core.errors import InputError
from gleason.features.recipe import read_recipe
from gleason.learn.learners.blend import Blend
from gleason.learn.learners.logistic import Logistic

VALUES = np.random.default_rng(0).normal(size=(60, 3))
SAMPLE = sample_of(VALUES, (VALUES.sum(axis=1) > 0).astype(int), ("a__x", "b__x", "c__x"))


def test_the_scores_are_the_weighted_mean_of_two_learners_fitted_apart():
    (blend,) = Blend(group="b").fit(SAMPLE, [0.25], 0)
    (group,), (rest,) = (
        Logistic().fit(SAMPLE.columns([1]), [0.003], 0),
        Logistic().fit(SAMPLE.columns([0, 2]), [0.03], 0),
    )
    expected = 0.25 * group.scores(VALUES[:, [1]]) + 0.75 * rest.scores(VALUES[:, [0, 2]])
    np.testing.assert_allclose(blend.scores(VALUES), expected)


def test_a_misspelt_group_and_a_member_with_a_setting_to_tune_are_refused():
    with pytest.raises(InputError, match="Did you mean 'b'"):
        Blend(group="bb").fit(SAMPLE, [0.5], 0)
    with pytest.raises(InputError, match="one value of C"):
        Blend.parse({"on_rest": {"kind": "logistic"}}, "test")


def test_the_encoder_recipe_is_the_default_one_with_another_network():
    default, extended = read_recipe("histology"), read_recipe("histology-encoder")
    assert extended.features.keys() ^ default.features.keys() == {"encoder", "glands"}
    assert (extended.input, extended.fitting) == (default.input, default.fitting)
    assert extended.learner["on_rest"] == default.learner["on_rest"]


def test_without_an_optional_group_the_other_learner_takes_every_feature():
    (blend,) = Blend(group="absent", optional=True).fit(SAMPLE, [0.5], 0)
    (alone,) = Logistic().fit(SAMPLE, [0.03], 0)
    np.testing.assert_allclose(blend.scores(VALUES), alone.scores(VALUES))
