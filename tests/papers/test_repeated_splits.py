import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score, recall_score

from gleason.learn.base import Learner, Sample
from gleason.papers.repeated_splits import TEST, TRAINING, VALIDATION, Method, answer_all, divide, mean_figures
from gleason.run.options import RunOptions


def test_a_hundred_images_split_60_10_30_in_every_class():
    labels = np.repeat([0, 1, 2], [50, 30, 20])
    for repeat in range(10):
        division = divide(labels, np.arange(100), 100, 0, repeat)
        counts = [np.bincount(labels[division.part(part)]).tolist() for part in (TRAINING, VALIDATION, TEST)]
        assert counts == [[30, 18, 12], [5, 3, 2], [15, 9, 6]]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 9)), min_size=4, max_size=40), st.integers(0, 99))
def test_a_patient_is_in_one_part_and_a_class_of_two_is_learnt(people, seed):
    own, sizes = np.transpose(people)
    labels, patients = own.repeat(sizes), np.arange(len(people)).repeat(sizes)
    division = divide(labels, patients, 1000, seed, 0)
    assert len(set(zip(patients, division.parts, strict=True))) == len(people)
    assert len(division.part(TEST))
    assert set(np.flatnonzero(np.bincount(own) > 1)) <= set(labels[division.part(TRAINING)])


def test_both_protocols_draw_the_same_images_and_repeats_differ():
    labels, rows = np.arange(300) % 3, np.arange(300)
    first, by_patient, second = (divide(labels, u, 50, 0, r) for u, r in [(rows, 0), (rows // 10, 0), (rows, 1)])
    assert len(first.rows) == 50
    assert first.rows.tolist() == by_patient.rows.tolist() != second.rows.tolist()


class Column:
    def __init__(self, position):
        self.position = position

    def scores(self, values):
        return np.eye(2)[values[:, self.position].astype(int)]

    def kernel_weights(self):
        return {}


class OneColumn(Learner):
    def fit(self, sample, candidates, seed):
        assert len(sample.labels) == 60
        return [Column(position) for position in candidates]


def test_the_setting_is_chosen_on_the_validation_part_alone():
    labels = np.arange(100) % 2
    division = divide(labels, np.arange(100), 100, 0, 0)
    right_only_there = np.where(division.parts == VALIDATION, labels, 1 - labels)
    values = np.column_stack([right_only_there, 1 - right_only_there]).astype(float)
    sample = Sample(values, ("a__a", "a__b"), labels, np.arange(100), np.ones(100))
    methods = {"one": Method(np.arange(2), OneColumn(), [0, 1])}
    (answer,) = answer_all(sample, methods, [division], RunOptions(jobs=1, quiet=True), "")["one"]
    assert (answer.predicted != labels[division.part(TEST)]).all()


def test_figures_are_scikit_learns_over_the_classes_tested():
    random = np.random.default_rng(0)
    truths = [random.integers(classes, size=30) for classes in (4, 3, 2)]
    predictions = [random.integers(4, size=30) for _ in truths]
    each = np.array(
        [
            (
                recall_score(truth, predicted, labels=np.unique(truth), average="macro"),
                np.mean([recall_score(truth != name, predicted != name) for name in np.unique(truth)]),
                f1_score(truth, predicted, labels=np.unique(truth), average="macro"),
                accuracy_score(truth, predicted),
            )
            for truth, predicted in zip(truths, predictions, strict=True)
        ]
    )
    expected = 100 * np.r_[each.mean(axis=0), each[:, 3].std(ddof=1)]
    assert list(mean_figures(truths, predictions).values()) == pytest.approx(expected)
