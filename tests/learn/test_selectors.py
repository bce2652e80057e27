from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from learn_samples import blobs, sample_of
from scipy.stats import mannwhitneyu, spearmanr

from gleason.core.errors import InputError
from gleason.learn.learners.forest import Forest
from gleason.learn.pipeline import Fitting, fit_classifier
from gleason.learn.selection.rank_tests import RankTests, mann_whitney_test, runs_test
from gleason.learn.selection.uncorrelated import Uncorrelated


@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 5), (4, 4), (3, 7)])
def test_the_runs_p_value_is_the_share_of_all_orders_with_as_few_runs(m, n):
    orders = np.array([np.isin(np.arange(m + n), chosen) for chosen in combinations(range(m + n), m)])
    runs = 1 + np.diff(orders).sum(axis=1)
    found = [runs_test(np.flatnonzero(order), np.flatnonzero(~order)) for order in orders]
    np.testing.assert_allclose(found, [np.mean(runs <= each) for each in runs])


@pytest.mark.parametrize("mean_count", [0, 0.1, 1, 5, 1e6])
@pytest.mark.parametrize(("m", "n"), [(37, 21), (150, 100)])
def test_the_runs_test_holds_its_level_on_tied_counts(mean_count, m, n):
    """Its statistic is discrete, so the true level lies a little under 5%."""
    random = np.random.default_rng(0)
    found = [runs_test(*np.split(random.poisson(mean_count, (m + n, 2)), [m]), seed) for seed in range(600)]
    assert 0.015 < np.mean(np.array(found) < 0.05) < 0.065


def test_the_runs_test_sees_a_difference_in_spread_that_mann_whitney_misses():
    narrow, wide = np.linspace(-1, 1, 40), np.linspace(-8, 8, 40)
    assert runs_test(narrow, wide) < 1e-6 and mann_whitney_test(narrow, wide) > 0.9


counts = st.lists(st.integers(0, 6), min_size=1, max_size=30)


@given(counts, counts)
def test_mann_whitney_matches_scipy_and_neither_test_minds_the_order_of_rows(first, second):
    expected = mannwhitneyu(first, second, method="asymptotic").pvalue if len({*first, *second}) > 1 else 1
    assert mann_whitney_test(first[::-1], second) == pytest.approx(expected)
    assert runs_test(first[::-1], second[::-1]) == runs_test(first, second)


def test_mann_whitney_on_a_case_worked_by_hand():
    """U = 1 against a mean of 8. Two ties leave a variance of 16 / 12 (9 - 12 / 56), so z = 6.5 / 3.4226."""
    assert mann_whitney_test([1, 2, 2, 4], [3, 5, 5, 6]) == pytest.approx(0.05755, abs=1e-4)


@pytest.mark.parametrize("test", [runs_test, mann_whitney_test])
@pytest.mark.parametrize("first", [[], [1, np.nan]])
def test_an_empty_sample_or_nan_is_refused(test, first):
    with pytest.raises(InputError, match="two-sample test"):
        test(first, [1, 2])


def test_a_feature_must_pass_both_tests_for_some_pair_or_for_all():
    labels, even = np.repeat([0, 1, 2], 40), np.tile(np.linspace(-1, 1, 40), 3)
    spread_only = even * (1 + 7 * labels)
    sample = sample_of(np.column_stack([even + 5 * labels, even + 5 * (labels == 2), spread_only, 0 * even]), labels)
    for pairs, expected in [("any", [0, 1]), ("all", [0])]:
        kept, note = RankTests(pairs=pairs).select(sample, seed=0)
        assert (kept.tolist(), note) == (expected, "")


def test_when_no_feature_passes_the_fold_still_answers_and_leaves_a_note():
    sample = sample_of(np.arange(60)[:, None] * [1, -2], np.arange(60) % 3)
    classifier, _ = fit_classifier(sample, [RankTests()], Forest(trees=5), Fitting(), seed=0)
    np.testing.assert_allclose(classifier.predict(sample.values).probabilities.sum(axis=1), 1)
    assert any(note.startswith("No feature passed both") for note in classifier.notes)


@pytest.mark.parametrize(("seed", "threshold"), [(0, 0.5), (1, 0.9), (2, 0.99)])
def test_pruning_keeps_what_a_plain_loop_over_scipys_correlations_keeps(seed, threshold):
    values = np.random.default_rng(seed).normal(size=(30, 300)).cumsum(axis=1).round()
    correlations, expected = np.abs(spearmanr(values).statistic), []
    for column in range(300):
        if not (correlations[column, expected] > threshold + 1e-9).any():
            expected.append(column)
    assert Uncorrelated(threshold=threshold).select(sample_of(values, np.arange(30) % 2), 0)[0].tolist() == expected


def test_pruning_drops_constants_but_never_everything():
    sample = blobs()
    sample.values[:, 0], sample.values[:, 4] = 0.1, -np.exp(sample.values[:, 3])
    assert Uncorrelated().select(sample, 0)[0].tolist() == [1, 2, 3, 5]
    kept, note = Uncorrelated().select(sample.columns([0, 0]), 0)
    assert len(kept) == 1 and "constant" in note
