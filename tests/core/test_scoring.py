import pytest
from hypothesis import given
from hypothesis import strategies as st

from gleason.core.scoring import Score, ScoringRules, highest_label, score_areas, scores_out_of_reach

BIOPSY = ScoringRules()
ISUP = ScoringRules(specimen="prostatectomy")
GUPS = ScoringRules(specimen="prostatectomy", guideline="gups")

amounts = st.tuples(*[st.integers(0, 100) | st.integers(0, 4)] * 3).filter(any)
any_rules = st.sampled_from([BIOPSY, ISUP, GUPS])


def score(amounts, rules):
    return score_areas(dict(zip(["G3", "G4", "G5"], amounts, strict=True)), rules)


@pytest.mark.parametrize(
    ("percent", "biopsy", "isup", "gups"),
    [
        ((0, 0, 0), "benign", "benign", "benign"),
        ((100, 0, 0), "3+3", "3+3", "3+3"),
        ((0, 0, 100), "5+5", "5+5", "5+5"),
        ((70, 30, 0), "3+4", "3+4", "3+4"),
        ((30, 70, 0), "4+3", "4+3", "4+3"),
        ((50, 50, 0), "4+3", "4+3", "4+3"),
        ((3, 97, 0), "4+4", "4+4", "4+4"),
        ((5, 95, 0), "4+3", "4+3", "4+3"),
        ((97, 3, 0), "3+4", "3+3 G4", "3+4"),
        ((95, 5, 0), "3+4", "3+4", "3+4"),
        ((0, 96, 4), "4+5", "4+4 G5", "4+5"),
        ((60, 38, 2), "3+5", "3+4 G5", "3+4 G5"),
        ((38, 60, 2), "4+5", "4+3 G5", "4+3 G5"),
        ((60, 35, 5), "3+5", "3+5", "3+5"),
        ((94, 4, 2), "3+5", "3+3 G5", "3+4 G5"),
        ((97, 0, 3), "3+5", "3+3 G5", "3+5"),
        ((96, 1, 3), "3+5", "3+3 G5", "3+5"),
        ((92, 5, 3), "3+5", "3+4 G5", "3+4 G5"),
        ((30, 20, 50), "5+3", "5+3", "5+3"),
        ((25, 25, 50), "5+4", "5+4", "5+4"),
        ((4, 4, 92), "5+5", "5+5", "5+5"),
        ((30, 50, 20), "4+5", "4+5", "4+5"),
    ],
)
def test_the_rules_by_table(percent, biopsy, isup, gups):
    for rules, expected in [(BIOPSY, biopsy), (ISUP, isup), (GUPS, gups)]:
        assert score(percent, rules) == Score(*expected.split())


@given(amounts, any_rules, st.floats(1e-4, 1e4))
def test_neither_the_unit_nor_benign_tissue_matters(amounts, rules, unit):
    areas = {"benign": 1000 * unit} | {f"G{3 + i}": amount * unit for i, amount in enumerate(amounts)}
    assert score_areas(areas, rules) == score(amounts, rules)


@given(amounts, any_rules)
def test_the_commonest_pattern_leads_and_the_second_is_present(amounts, rules):
    first, second = map(int, score(amounts, rules).label.split("+"))
    assert amounts[first - 3] == max(amounts) > max(amounts[first - 2 :], default=0)
    assert amounts[second - 3] > 0


@given(amounts, any_rules)
def test_the_highest_pattern_is_always_reported(amounts, rules):
    highest = max(3 + i for i, amount in enumerate(amounts) if amount)
    result = score(amounts, rules)
    assert str(highest) in result.label + ("" if rules == BIOPSY else result.minor)


@given(amounts)
def test_a_biopsy_never_scores_below_a_prostatectomy(amounts):
    assert score(amounts, BIOPSY).group >= score(amounts, GUPS).group >= score(amounts, ISUP).group


def test_under_isup_a_trace_of_a_pattern_never_changes_a_prostatectomy():
    """Every tumour in whole percents, against the same tumour without one of its patterns under 5%."""
    for percent in ((a, b, 100 - a - b) for a in range(101) for b in range(101 - a)):
        for trace in (at for at, share in enumerate(percent) if 0 < share < 5):
            without = [0 if at == trace else share for at, share in enumerate(percent)]
            assert score(percent, ISUP).label == score(without, ISUP).label, percent


def test_the_highest_score_goes_by_grade_group():
    assert highest_label(["benign", "4+3", "3+4"]) == "4+3"
    assert highest_label(["GG2", "3+5", "G3"]) == "3+5"


def test_a_missing_pattern_puts_its_scores_out_of_reach():
    assert scores_out_of_reach(["benign", "G3", "G4"]) == ["3+5", "4+5", "5+3", "5+4", "5+5"]
