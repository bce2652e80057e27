"""Evidence, pattern maps and inferred labels, on made-up probabilities and features."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gleason.core.scoring import ScoringRules
from gleason.slides.evidence import choose_evidence, pattern_shares
from gleason.slides.grid import TileGrid
from gleason.slides.pattern_map import map_patterns
from gleason.slides.weak_labels import infer_tile_labels

CLASSES = ["benign", "G3", "G4"]
RULES = ScoringRules()


def grid_of(side):
    return TileGrid(128, 2, np.ones((side, side)), np.ones((side, side), int), np.argwhere(np.ones((side - 1,) * 2)))


def answers(labels, patients, rng, noise):
    """What a tile model says that errs by patient and by tile."""
    scores = 3 * np.eye(3)[labels] + noise * (rng.normal(size=(patients.max() + 1, 3))[patients] / 2)
    odds = np.exp(scores + noise * rng.normal(size=scores.shape))
    return odds / odds.sum(axis=1, keepdims=True)


def evidence_at(noise):
    patients = np.arange(120).repeat(20)
    return choose_evidence(
        answers(patients % 3, patients, np.random.default_rng(0), noise),
        CLASSES,
        np.array(CLASSES)[patients % 3],
        patients,
    )


def score(labels, rng, noise, evidence):
    probabilities = answers(labels.ravel(), np.zeros(labels.size, int), rng, noise)
    return map_patterns(grid_of(len(labels) + 1), probabilities, CLASSES, evidence).areas.score(RULES).label


def test_a_noisier_model_must_show_more_evidence():
    sure, noisy = evidence_at(0.3), evidence_at(2)
    assert all(noisy[name] > sure[name] for name in sure)


def test_the_chosen_evidence_keeps_noise_from_making_cancer_and_still_finds_it():
    evidence, rng, benign = evidence_at(1.5), np.random.default_rng(1), np.zeros((19, 19), int)
    assert [score(benign, rng, 1.5, evidence) for _ in range(20)].count("benign") >= 18
    assert [score(benign, rng, 1.5, {}) for _ in range(20)].count("benign") < 18
    focus = np.pad(np.ones((7, 7), int), 6)
    assert [score(focus, rng, 1.5, evidence) for _ in range(10)].count("3+3") >= 7


@given(st.integers(0, 10**6), st.integers(2, 9))
def test_areas_and_probabilities_add_up(seed, side):
    rng, grid = np.random.default_rng(seed), grid_of(side)
    grid.tissue[:] = rng.uniform(0.05, 1, grid.tissue.shape)
    grid.cores[side // 2 :] = 2
    found = map_patterns(grid, rng.dirichlet([0.3] * 3, len(grid.positions)), CLASSES, {"drift": 0.5})
    row = found.areas.summary(RULES)
    assert row["graded_mm2"] == pytest.approx(grid.tissue.sum() * grid.cell_mm2, rel=1e-5)
    assert row["cancer_mm2"] == pytest.approx(grid.tissue[found.labels > 0].sum() * grid.cell_mm2, rel=1e-5)
    assert sum(value for name, value in row.items() if name.startswith("p_")) == pytest.approx(1)
    assert row["pct_G3"] + row["pct_G4"] == pytest.approx(0 if row["predicted"] == "benign" else 100)
    assert (row["grade_group"] or "benign") in row["plausible"].split("|")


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
