"""A model's card, on synthetic tables."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from tables import QUICK, table_cohort

import gleason
from gleason.cli import run
from gleason.model.card import HOLDS_ROWS
from gleason.model.card_facts import Share


def test_an_interval_is_wilsons_and_a_patients_copies_do_not_narrow_it():
    right = np.arange(40) < 31
    expected = binomtest(31, 40).proportion_ci(method="wilson")
    alone, copied = Share.of(right, np.arange(40)), Share.of(right.repeat(9), np.arange(40).repeat(9))
    assert (alone.low, alone.high) == pytest.approx(expected, abs=1e-4)
    assert expected.low - 0.01 < copied.low <= expected.low  # Student's t widens it a little
    assert expected.high <= copied.high < expected.high + 0.01
    assert Share.of(np.ones(500, bool), np.zeros(500)).low < 0.25


def test_the_card_tells_unseen_patients_from_unseen_sites_and_holds_nothing_of_the_cohort(tmp_path, capsys):
    """Each site has a marker of its own, which says nothing at the other."""
    table = table_cohort(80, 1, effect=8, labels=("benign", "G4"))
    north = table["site"] == "north"
    table = table.assign(x=table["x"].where(north), y=table["x"].where(~north))
    gleason.train(table, features="x,y", out=(path := tmp_path / "m.gleason"), **QUICK)
    patients, sites = gleason.load(path).card.sensitivities.values()
    assert min(share.value for share in patients.values()) > 0.9
    assert sum(share.value for share in sites.values()) == pytest.approx(1)
    assert [share.patients for share in sites.values()] == [40, 40]
    assert run(["model", str(path)]) == 0
    printed = capsys.readouterr().out
    assert "80 cases (40 benign, 40 G4) of 80 patients at 2 sites" in " ".join(printed.split())
    assert str(sites["G4"]) in printed
    assert not any(word in zipfile.ZipFile(path).read("model.json") for word in (b"north", b"person-", b"case-"))
    assert run(["model", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["unseen"]["sites"]["G4"]["value"] == sites["G4"].value


@pytest.mark.parametrize(
    ("learner", "holds"),
    [({"kind": "logistic"}, False), ({"kind": "annealed-knn"}, True), ({"kind": "gaussian-process"}, True)],
)
def test_train_and_the_card_say_when_a_file_holds_training_rows(learner, holds):
    recipe = gleason.read_recipe("table").model_copy(update={"learner": learner})
    model = gleason.train(table_cohort(18, 1).drop(columns="site"), recipe=recipe, features="x,noise", **QUICK)
    assert model.card.holds_training_rows == (HOLDS_ROWS in model.notes) == holds


def test_a_model_of_format_1_says_what_is_unknown():
    paths = sorted((Path(__file__).parent.parent / "released/format-1").glob("*.gleason"))
    assert paths
    for card in (gleason.load(path).card for path in paths):
        assert not card.sensitivities
        assert card.slide_sensitivity is None
        assert "unseen patients and sites is unknown" in str(card)
