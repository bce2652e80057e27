"""Tiles' labels from slides' scores, on made-up features."""

import numpy as np

from gleason.slides.weak_labels import infer_tile_labels, pattern_shares

CLASSES = ["benign", "G3", "G4"]


def test_tiles_labelled_with_scores_stand_for_their_patterns():
    patterns, shares = pattern_shares(["benign", "3+3", "4+3", "GG4"])
    assert patterns == CLASSES and shares.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0.35, 0.65], [0, 0, 1]]


def test_tiles_labels_are_recovered_from_their_slides_scores():
    rng = np.random.default_rng(0)
    mixtures = {"benign": [1, 0, 0], "3+3": [0.7, 0.3, 0], "3+4": [0.4, 0.4, 0.2], "4+3": [0.4, 0.2, 0.4]}
    scores, slides = list(mixtures) * 6, np.arange(24).repeat(40)
    truth = np.concatenate([rng.choice(3, 40, p=mixtures[score]) for score in scores])
    values = 3 * np.eye(3, 8)[truth] + rng.normal(size=(len(truth), 8))
    inferred = infer_tile_labels(values, np.array(scores, object)[slides], slides < 0, slides, slides, 0)
    assert (inferred == np.array(CLASSES)[truth]).mean() > 0.93
    assert set(inferred[slides == 1]) == {"benign", "G3"}
