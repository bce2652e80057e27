import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gleason.cohort.cohort import Cohort
from gleason.cohort.targets import with_classes
from gleason.core.errors import InputError
from gleason.evaluation.splits import draw_folds, training_and_held_out
from gleason.features.recipe import Validation

ROWS = st.lists(
    st.tuples(st.sampled_from("abcdefghij"), st.sampled_from("xyz"), st.sampled_from(["benign", "G3", "G5"])),
    min_size=2,
    max_size=40,
)


@given(ROWS, st.sampled_from(["patient", "site"]), st.integers(0, 99))
def test_every_row_is_held_out_once_and_never_beside_its_patient(rows, split, seed):
    table = pd.DataFrame(rows, columns=["patient", "site", "label"])
    (folds,) = draw_folds([table], split, Validation(), seed)
    times_held = np.zeros(len(table))
    for _, training, held in training_and_held_out(table, split, folds):
        assert set(table["patient"][training]).isdisjoint(table["patient"][held])
        assert set(table[split][training]).isdisjoint(table[split][held])
        times_held += held
    assert (times_held == 1).all()


@pytest.mark.parametrize(
    ("task", "classes", "expected"),
    [
        ("cancer", [], ["benign", "cancer", "cancer", "cancer"]),
        ("significant", [], ["insignificant", "insignificant", "significant", "significant"]),
        ("grade", ["3+4", "4+4"], ["3+4", "4+4"]),
    ],
)
def test_tasks_and_classes(task, classes, expected):
    cohort, _ = with_classes(Cohort(pd.DataFrame({"label": ["benign", "3+3", "3+4", "4+4", ""]})), task, classes, False)
    assert list(cohort.rows["label"]) == expected


def test_groups_choose_among_scores_and_the_rows_left_out_are_counted():
    cohort, notes = with_classes(Cohort(pd.DataFrame({"label": ["3+3", "3+4", "3+5"]})), "grade", ["GG2", "GG4"], True)
    assert list(cohort.rows["label"]) == ["GG2", "GG4"]
    assert "Left out 1 row outside" in notes[0]


def test_classes_that_no_row_has_are_refused():
    with pytest.raises(InputError, match="The cohort has G3, G4"):
        with_classes(Cohort(pd.DataFrame({"label": ["G3", "G4"]})), "grade", ["G5"], False)
