"""Which word of `gleason grade` is the model."""

import shutil
from pathlib import Path

import pytest
from tables import QUICK, saved, table_cohort

import gleason
from gleason.cli import run
from gleason.model import starter


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A model of three classes stands in for the bundled one; the user's own has two."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(starter, "STARTER_FILE", tmp_path / "bundled.gleason")
    gleason.train(saved(table_cohort(18), Path("cases.csv")), features="x", out="bundled.gleason", **QUICK)
    gleason.train("cases.csv", features="x", task="cancer", out="own.bin", **QUICK)
    return tmp_path


def test_a_model_is_told_by_its_content_and_starter_stands_in_for_none(folder):
    (folder / "starter").mkdir()
    for words, column in ([], "p_G4"), (["starter"], "p_G4"), (["own.bin"], "p_cancer"):
        assert run(["grade", *words, "cases.csv", "--out", "grades", "--quiet"]) == 0
        assert column in (folder / "grades/predictions.csv").read_text()
    (folder / "starter").rmdir()
    shutil.copy("own.bin", "starter")
    assert gleason.load("starter").classes == ("benign", "cancer")


def test_a_mistyped_damaged_or_misplaced_model_is_never_graded_as_an_input(folder, capsys):
    (folder / "cut.bin").write_bytes((folder / "own.bin").read_bytes()[:300])
    for words, said in [
        (["stater", "cases.csv"], "no model or input stater"),
        (["mine.gleason", "cases.csv"], "no model file mine.gleason"),
        (["cut.bin", "cases.csv"], "cut.bin is damaged"),
        (["cases.csv", "own.bin"], "own.bin is a model"),
        (["own.bin"], "nothing to grade"),
    ]:
        assert run(["grade", *words, "--out", "grades"]) == 1
        assert said in capsys.readouterr().err
    assert not (folder / "grades").exists()
