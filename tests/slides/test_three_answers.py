"""Benign, suspicious or a score, on made-up probabilities from a classifier that errs by patient and by tile."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from gleason.core.grades import grade_group
from gleason.core.scoring import ScoringRules, score_areas
from gleason.slides.bag import Bag
from gleason.slides.grid import TileGrid
from gleason.slides.lengths import lengths_in_cells
from gleason.slides.map_learner import PatternMapLearner
from gleason.slides.scores import score_slide

CLASSES = ("benign", "G3", "G4", "G5")
RULES = ScoringRules()
SHARP, BLIND_TO_G5 = 3 * np.eye(4), 3 * np.eye(4)[[0, 1, 2, 2]]


def log_odds(labels, patients, rng, noise, sight=SHARP):
    of_patients = rng.normal(size=(np.max(patients) + 1, 4, 4))[patients, labels] / 2
    return sight[labels] + noise * (of_patients + rng.normal(size=(*np.shape(labels), 4)))


def scorer(noise, sight=SHARP, known=4, **settings):
    patients = np.arange(150 * known).repeat(20)
    chances = softmax(log_odds(patients % known, patients, np.random.default_rng(0), noise, sight)[:, :known], axis=1)
    given = np.array(CLASSES)[patients % known]
    return PatternMapLearner(**settings).scorer(chances, list(CLASSES[:known]), given, patients, 0)


def answer(model, labels, rng, noise, sight=SHARP, unfamiliarity=0.5, rules=RULES, patchwork=True, **of_bag):
    """Of a core whose tiles have these labels, seen through windows that overlap by half."""
    classes = ("benign", *model.confusion.patterns)
    cells = log_odds(labels, 0 * labels, rng, noise, sight).repeat(2, axis=0).repeat(2, axis=1)[..., : len(classes)]
    windows = (cells[1:, 1:] + cells[:-1, 1:] + cells[1:, :-1] + cells[:-1, :-1]) / 4
    shape = cells.shape[:2]
    grid = TileGrid(128, 2, np.ones(shape), np.ones(shape, int), np.argwhere(np.ones(windows.shape[:2])))
    if not patchwork:  # in real tissue a window is a tile like any other
        windows = cells[:-1, :-1]
    chances = softmax(windows.reshape(-1, len(classes)), axis=1)
    bag = Bag((), chances, grid, **of_bag)
    return score_slide(bag, chances, classes, np.array([unfamiliarity]), model.detector, model.confusion, rules)


def core(focus=0, pattern=1):
    labels = np.zeros((4, 11), int)
    labels[4 - focus :, 3 : 3 + focus] = pattern
    return labels


@pytest.mark.parametrize("sensitivity", [0.9, 0.98])
def test_the_stated_sensitivity_and_the_limit_on_false_scores_hold_on_new_patients(sensitivity):
    model, rng = scorer(2.5, sensitivity=sensitivity), np.random.default_rng(1)
    foci = [answer(model, core(side, 1 + n % 3), rng, 2.5).summary["predicted"] for side in (2, 4) for n in range(75)]
    benign = [answer(model, core(), rng, 2.5).summary["predicted"] for _ in range(100)]
    assert model.detector.sensitivity >= sensitivity - 0.005
    assert 1 - foci.count("benign") / len(foci) == pytest.approx(model.detector.sensitivity, abs=0.05)
    assert benign.count("benign") / 100 == pytest.approx(model.detector.specificity, abs=0.12)
    assert benign.count("benign") + benign.count("suspicious") >= 88


def test_probabilities_and_plausible_groups_are_calibrated_on_new_patients():
    model, rng, rows = scorer(2), np.random.default_rng(2), []
    columns = {
        "3+3": [1] * 10,
        "3+4": [1] * 7 + [2] * 3,
        "4+3": [2] * 7 + [1] * 3,
        "4+4": [2] * 10,
        "4+5": [2] * 7 + [3] * 3,
    }
    for score in rng.choice(list(columns), 150, p=[0.3, 0.25, 0.18, 0.17, 0.1]):
        row = answer(model, np.tile(columns[score], (4, 1)), rng, 2, patchwork=False).summary
        likeliest = max(("GG1", "GG2", "GG3", "GG4", "GG5"), key=lambda group: row[f"p_{group}"])
        rows.append((grade_group(score) in row["plausible"], likeliest == grade_group(score), row[f"p_{likeliest}"]))
    covered, right, stated = np.mean(rows, axis=0)
    assert covered >= 0.9 and right > 0.5 and stated == pytest.approx(right, abs=0.12)


@pytest.mark.parametrize("known", [3, 4], ids=["never learnt", "takes it for G4"])
def test_a_model_that_is_blind_to_g5_cannot_exclude_gg5(known):
    rng, labels = np.random.default_rng(0), np.full((4, 11), 3)
    row = answer(scorer(0.5, BLIND_TO_G5, known), labels, rng, 0.5, BLIND_TO_G5).summary
    assert row["predicted"] == "4+4" and row["p_GG5"] > 0.15 and "GG5" in row["plausible"]
    assert answer(scorer(0.5), labels - 1, rng, 0).summary["p_GG5"] < 0.1  # one that sees it can


@pytest.mark.parametrize(
    ("doubt", "expected"),
    [({}, "benign"), ({"unfamiliarity": 1.2}, "suspicious"), ({"ungraded_share": 0.3}, "suspicious")],
)
def test_what_is_unfamiliar_or_partly_ungraded_is_never_plain_benign(doubt, expected):
    scored = answer(scorer(0.3), core(), np.random.default_rng(0), 0.3, **doubt)
    assert [row["predicted"] for row in (scored.summary, *scored.cores)] == [expected] * 2


NOISY = scorer(1.5)


@given(st.integers(0, 10**6), st.sampled_from(["biopsy", "prostatectomy"]))
def test_the_answer_its_probabilities_its_shares_and_its_map_agree(seed, specimen):
    rng, rules = np.random.default_rng(seed), ScoringRules(specimen=specimen)
    labels = np.tile(np.sort(rng.choice(4, 11, p=rng.dirichlet([0.4] * 4))), (4, 1))
    scored = answer(NOISY, labels, rng, 1.5, rules=rules)
    row, cells = scored.summary, np.bincount(scored.patterns.labels.ravel(), minlength=4)
    chances = {name[2:]: value for name, value in row.items() if name.startswith("p_")}
    assert sum(chances.values()) == pytest.approx(1) and row["cancer_mm2"] == pytest.approx(cells[1:].sum() * 0.128**2)
    if row["predicted"] != "suspicious":
        assert (
            max(chances, key=chances.get) == grade_group(row["predicted"])
            and grade_group(row["predicted"]) in row["plausible"]
        )
    if row["grade_group"]:
        shares = {name: row[f"pct_{name}"] for name in CLASSES[1:]}
        assert score_areas(shares, rules).label == row["predicted"]
        assert cells[1:] == pytest.approx(np.array(list(shares.values())) / 100 * cells[1:].sum(), abs=1.01)


@pytest.mark.parametrize("degrees", [0, 20, 45, 90])
def test_a_straight_core_has_its_length_at_any_angle(degrees):
    y, x = np.mgrid[-100:100, -100:100] + 0.5
    along, across = (part((x + 1j * y) * np.exp(1j * np.radians(degrees))) for part in (np.real, np.imag))
    tissue = (abs(along) < 75) & (abs(across) < 6)
    cancer = tissue & (((along > 10) & (along < 40)) | ((along < -50) & (across > 0)))
    assert lengths_in_cells(tissue * 1.0, cancer) == pytest.approx((150, 55), abs=3.5)


def test_a_bent_core_is_measured_along_its_bend_and_its_fragments_add_up():
    y, x = np.mgrid[-30:80, -80:80] + 0.5
    arc = (abs(np.hypot(x, y) - 60) < 6) & (y > 0)
    crumb = (abs(x) < 10) & (abs(y + 20) < 4)
    found = lengths_in_cells((arc | crumb) * 1.0, arc & (x > 0))
    assert found == pytest.approx((60 * np.pi + 20, 30 * np.pi), rel=0.04)


def test_no_grade_group_is_ever_called_impossible():
    row = answer(NOISY, np.full((4, 11), 3), np.random.default_rng(0), 1.5, unfamiliarity=2.1).summary
    assert row["grade_group"] == "GG5" and min(row[f"p_GG{group}"] for group in range(1, 6)) > 1e-5
