"""From probabilities to a class."""

import numpy as np
import pytest
from scipy.special import expit

from gleason.learn.decision import Decision, at_prevalence


def binormal(n, prevalence, seed):
    """Labels, and their true probabilities from one normal score that cancer raises by 1."""
    random = np.random.default_rng(seed)
    labels = (random.random(n) < prevalence).astype(int)
    scores = random.normal(labels)
    cancer = expit(scores - 0.5 + np.log(prevalence / (1 - prevalence)))
    return np.column_stack([1 - cancer, cancer]), labels, scores


def test_the_balanced_decision_is_the_best_cut_whatever_the_prevalence():
    probabilities, _, scores = binormal(20_000, 0.05, 0)
    assert Decision()(probabilities).mean() < 0.01
    assert scores[Decision.balanced(probabilities)(probabilities) == 1].min() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("sensitivity", [0.5, 0.9])
def test_a_threshold_from_small_cohorts_keeps_its_sensitivity_on_new_cases(sensitivity):
    new, labels, _ = binormal(5000, 0.3, 999)
    decisions = [Decision().at_sensitivity(sensitivity, 1, *binormal(100, 0.3, seed)[:2]) for seed in range(200)]
    assert sensitivity - 0.01 < np.mean([decide(new)[labels == 1].mean() for decide in decisions]) < sensitivity + 0.04


def test_with_more_classes_the_threshold_picks_the_side_and_the_likeliest_class_there_wins():
    probabilities = np.array([[0.7, 0.1, 0.2], [0.9, 0.06, 0.04], [0.1, 0.75, 0.15]])
    assert list(Decision(None, 1, 0.25)(probabilities)) == [2, 0, 1]
    assert list(Decision(None, 2, 0.18)(probabilities)) == [2, 0, 1]
    assert list(Decision(None, 1, 0.95)(probabilities)) == [0, 0, 0]


def test_another_prevalence_gives_the_probabilities_that_are_true_there():
    balanced, _, scores = binormal(50, 0.5, 0)
    found = at_prevalence(balanced, np.array([1, 1]), 1, 0.1)
    np.testing.assert_allclose(found[:, 1], expit(scores - 0.5 + np.log(1 / 9)))
