import numpy as np
import pytest
from learn_samples import accuracy, blobs, sample_of
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gleason.learn.learners.c45 import C45, best_cuts, pessimistic_errors
from gleason.learn.learners.forest import Forest
from gleason.learn.learners.neighbours import AnnealedNeighbours, anneal_weights
from gleason.learn.learners.trees import LEAF

TRAINING, HELD = blobs(90, apart=1.5), blobs(200, seed=1, apart=1.5)


def fit(learner, sample=TRAINING, candidate=1):
    return learner.fit(sample, [candidate], seed=3)[0]


def outline(scorer, node=0):
    """A leaf's class, or (feature, threshold in the feature's units, lower branch, upper branch)."""
    (tree,), scaling = scorer.trees, scorer.standardise
    if (feature := tree.features[node]) == LEAF:
        return tree.shares[node].argmax()
    threshold = round(tree.thresholds[node] * scaling.spread[feature] + scaling.mean[feature], 4)
    return (feature, threshold, *(outline(scorer, child) for child in tree.children[node]))


@pytest.mark.parametrize("min_leaf_rows", [1, 5])
def test_the_forest_gives_scikit_learns_probabilities(min_leaf_rows):
    forest = RandomForestClassifier(25, min_samples_leaf=min_leaf_rows, max_leaf_nodes=2048, random_state=3)
    scaler = StandardScaler().fit(TRAINING.values)
    forest.fit(scaler.transform(TRAINING.values), TRAINING.labels, TRAINING.weights)
    theirs = forest.predict_proba(scaler.transform(HELD.values))
    np.testing.assert_allclose(fit(Forest(trees=25, min_leaf_rows=min_leaf_rows)).scores(HELD.values), theirs)


def test_gain_and_gain_ratio_of_a_case_worked_by_hand():
    """Classes AAAB BBBB at 1..8. Cutting after 3 gains all H(3/8) = 0.9544 bits, less log2(5) / 8 for the 5 cuts."""
    values, masses = np.arange(1.0, 9)[:, None], np.eye(2)[[0, 0, 0, 1, 1, 1, 1, 1]]
    np.testing.assert_allclose(best_cuts(values, masses, 2)[:, 0], [0.6642, 0.6642 / 0.9544, 3.5], atol=1e-4)


def test_c45_splits_by_gain_ratio_among_features_of_at_least_average_gain():
    """Of 10 A and 10 B, the features set apart (A, B) = (9, 2), (6, 0), (6, 4) and (5, 4).

    The gains are 0.397, 0.396, 0.029 and 0.007 bits, and the first two ratios 0.400 and 0.449.
    """
    rank = np.tile(np.arange(10), 2)[:, None]
    values = rank >= np.repeat([[9, 6, 6, 5], [2, 0, 4, 4]], 10, axis=0)
    assert outline(fit(C45(prune=False), sample_of(values, np.repeat([0, 1], 10))))[0] == 1


def test_expected_errors_match_quinlans_example():
    """His leaves of 6, 9 and 1 rows without error, and the leaf of 16 with one error that replaces them."""
    rates = [pessimistic_errors(n, errors, 0.25) / n for n, errors in [(6, 0), (9, 0), (1, 0), (16, 1)]]
    np.testing.assert_allclose(rates, [0.206, 0.143, 0.750, 0.157], atol=0.003)


def test_pruning_removes_a_split_that_saves_too_little():
    """Leaves of 4 rows with 1 error and 16 with 6 expect 2.17 + 7.85 errors; one of 20 with 9 expects 11.0.

    With 5 rows and 2 errors beside 15 and 6, they expect 3.22 + 7.81, and one leaf of 20 with 9 still 11.0.
    """
    for low, expected in [([1, 1, 1, 0], (0, 0, 1, 0)), ([1, 1, 1, 0, 0], 0)]:
        sample = sample_of(np.arange(20)[:, None] >= len(low), low + [1] * 6 + [0] * (14 - len(low)))
        assert outline(fit(C45(prune=False), sample)) == (0, 0, 1, 0)
        assert outline(fit(C45(), sample)) == expected


def test_c45_grows_the_tree_that_wekas_j48_prints_for_iris():
    length, width = 2, 3
    expected = (width, 0.6, 0, (width, 1.7, (length, 4.9, 1, (width, 1.5, 2, 1)), 2))
    assert outline(fit(C45(), sample_of(*load_iris(return_X_y=True)))) == expected


@pytest.mark.parametrize("k", [1, 5])
def test_without_annealing_the_neighbours_are_scikit_learns(k):
    theirs = make_pipeline(StandardScaler(), KNeighborsClassifier(k)).fit(TRAINING.values, TRAINING.labels)
    ours = fit(AnnealedNeighbours(steps=0), candidate=k)
    np.testing.assert_allclose(ours.scores(HELD.values), theirs.predict_proba(HELD.values))


def test_annealing_turns_noise_down():
    def noisy(n, seed):
        sample = blobs(n, 2, seed)
        return sample_of(
            np.hstack([sample.values, np.random.default_rng(seed + 9).normal(size=(n, 20))]), sample.labels
        )

    plain, annealed = (fit(AnnealedNeighbours(steps=steps), noisy(150, 0)) for steps in (0, 1000))
    assert accuracy(annealed, noisy(1000, 1)) > accuracy(plain, noisy(1000, 1)) + 0.03


def test_annealing_is_not_fooled_by_a_feature_that_recognises_the_patient():
    random, patients = np.random.default_rng(0), np.arange(80) // 4
    values = np.column_stack([patients % 2 + random.normal(0, 0.3, 80), 10.0 * patients])
    weights = anneal_weights(values, np.eye(2)[patients % 2], patients, k=1, steps=200, seed=0)
    assert weights[1] == 0 < weights[0]
