"""Learning from scores by pooling, on synthetic embeddings."""

from dataclasses import replace

import numpy as np
import pytest
from embedding_files import BANDS, SIDE, tiles_of

from gleason.evaluation.metrics import ranks_above_chance
from gleason.slides import pooling
from gleason.slides.bag import Bag, Unread
from gleason.slides.learner import Bags
from gleason.slides.placing import grid_of
from gleason.slides.pooled_learner import PooledLearner

NAMES = tuple(f"e__{number}" for number in range(16))


def cohort(scores, labels=None):
    tiles = [tiles_of(score, seed) for seed, score in enumerate(scores)]
    slides = {at: Bag(NAMES, values, grid_of(coords, SIDE, 0.25, "")) for at, (values, coords, _) in enumerate(tiles)}
    means = np.array([bag.mean() for bag in slides.values()])
    return Bags(NAMES, means, np.array(labels or scores, object), np.arange(len(scores)), slides, "grade")


def share_right(fit):
    """Of the class that fares worst."""
    values, _, kinds = (np.concatenate(each) for each in zip(*(tiles_of("3+4", 90 + n) for n in range(5)), strict=True))
    right = fit.classifier.predict(values).predicted == kinds
    return min(right[kinds == kind].mean() for kind in range(3))


def test_the_gradient_is_that_of_the_stated_loss():
    random = np.random.default_rng(0)
    values, weights = random.normal(size=(9, 4)), random.normal(size=(4, 1, 5))
    allowed = np.array([[True], [True], [True], [False]]).repeat(9, axis=1)
    at_start = pooling.probabilities(weights, values)[:, 0]
    attention = (1 - at_start[0]) ** 2 / ((1 - at_start[0]) ** 2).sum()

    def seen(chances):
        return chances[1:] / (1 - chances[0]) @ attention

    minor = np.clip(seen(at_start)[0] / seen(at_start)[:2].sum(), 0.15, 0.5)

    def loss(weights):
        chances = pooling.probabilities(weights, values)[:, 0]
        pooled = ((1 - chances[0]) ** 2).sum() / (1 - chances[0]).sum()
        return -np.log(1 - chances[3]).mean() - np.log(pooled) - np.log(seen(chances)[:2]) @ [minor, 1 - minor]

    steps = 1e-6 * np.eye(weights.size).reshape(-1, *weights.shape)
    expected = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in steps]
    found = pooling.gradient(weights, [pooling.Lesson(values, allowed, np.full(9, 1 / 9), (2, 1))], np.ones((1, 1)))
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-4)


def test_scores_alone_teach_the_tiles_whether_held_or_read_anew(monkeypatch):
    bags = cohort(list(BANDS) * 4)
    held = PooledLearner().fit(bags, None, 0)
    assert share_right(held) > 0.9 and ranks_above_chance(held.out_of_fold, held.classes, 0)
    monkeypatch.setattr(pooling, "MAX_HELD_BYTES", 0)
    unread = {at: replace(b, values=Unread(b.values.copy, b.values.shape, b.mean())) for at, b in bags.slides.items()}
    read = PooledLearner().fit(replace(bags, slides=unread), None, 0)
    assert np.array_equal(read.classifier.scorer.coefficients, held.classifier.scorer.coefficients)


def test_annotations_teach_what_scores_cannot():
    """Every cancer is called 3+4, and is mostly pattern 4."""
    scores = ["benign", "4+3"] * 8
    bags = cohort(scores, [score.replace("4+3", "3+4") for score in scores])
    names = np.array(["benign", "G3", "G4"], object)
    marked = {at: replace(bags.slides[at], annotated=names[tiles_of(scores[at], at)[2]]) for at in range(12)}
    alone, helped = (PooledLearner().fit(e, None, 0) for e in (bags, replace(bags, slides=bags.slides | marked)))
    assert share_right(alone) < 0.6 and share_right(helped) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_random_scores_are_not_told_from_chance(seed):
    labels = list(np.random.default_rng(seed).permutation(list(BANDS) * 5))
    fit = PooledLearner().fit(cohort(["benign"] * 25, labels), None, seed)
    assert not ranks_above_chance(fit.out_of_fold, fit.classes, seed)
