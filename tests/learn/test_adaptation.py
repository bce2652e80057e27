"""The arithmetic of adaptation, against SciPy."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import log_softmax
from scipy.stats import ranksums

from gleason.learn.adaptation.correction import label_loss
from gleason.learn.adaptation.evidence import Evidence

RANDOM = np.random.default_rng(0)
LOGITS, PRIOR = RANDOM.normal(size=(12, 3)), np.array([0.5, 0.3, 0.2])


def test_the_slopes_are_those_of_the_loss_with_coarse_and_diluted_labels():
    members = np.array([[1, 0, 0], [0, 1, 0], [0, 1, 1]], bool)
    evidence = Evidence(LOGITS, np.arange(12) % 3, np.arange(12) // 5, members, np.array([False, True, True]))
    point = np.append(LOGITS, [0.0, 0.7, -1.0])
    _, by_logit, by_share = label_loss(evidence, LOGITS, PRIOR, point[-3:])
    expected = approx_fprime(point, lambda at: label_loss(evidence, at[:-3].reshape(12, 3), PRIOR, at[-3:])[0])
    assert np.append(by_logit, by_share) == pytest.approx(expected, abs=1e-5)


def test_exact_labels_in_the_priors_proportions_give_the_cross_entropy():
    labels = np.repeat([0, 1, 2], [5, 3, 2])
    evidence = Evidence(LOGITS[:10], labels, np.arange(10), np.eye(3, dtype=bool), np.zeros(3, bool))
    expected = -log_softmax(LOGITS[:10], axis=1)[np.arange(10), labels].sum()
    assert label_loss(evidence, LOGITS[:10], PRIOR, np.zeros(3))[0] == pytest.approx(expected)


def test_the_agreement_of_two_labels_is_wilcoxons_statistic():
    labels, chances = (np.arange(17) < 6).astype(int), np.random.default_rng(1).permutation(17) / 20
    evidence = Evidence(chances[:, None], labels, np.arange(17), np.eye(2, dtype=bool), np.zeros(2, bool))
    expected = ranksums(chances[labels == 1], chances[labels == 0]).statistic
    assert evidence.agreement(np.column_stack([1 - chances, chances])) == pytest.approx((expected, expected))
