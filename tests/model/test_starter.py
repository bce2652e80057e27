"""The bundled model, and the script that rebuilds it."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gleason
from gleason.features.modalities import in_full
from gleason.features.recipe import read_recipe

ROOT = Path(__file__).parents[2]
BUNDLED = ROOT / "src/gleason/model/starter.gleason"


def test_it_has_the_default_recipe_and_four_classes():
    model = gleason.load(BUNDLED)
    assert in_full(model.recipe) == in_full(read_recipe("histology"))
    assert list(model.classes) == ["benign", "G3", "G4", "G5"]


def test_its_card_has_the_licence_and_both_sensitivities_of_every_class():
    card = gleason.load("starter").card
    assert card.licence.startswith("CC BY-NC-SA 4.0")
    assert all(any(name in credit for credit in card.credits) for name in ("PANDA", "Arvaniti", "Tolkach"))
    assert [sum(share.cases for share in shares.values()) for shares in card.sensitivities.values()] == [2149] * 2
    assert not card.holds_training_rows
    assert any("cancer tiles were called benign" in limit for limit in card.limits)


def test_it_is_too_small_to_hold_rows_and_names_no_case():
    with zipfile.ZipFile(BUNDLED) as stored:
        arrays = [np.load(stored.open(name)) for name in stored.namelist() if name.endswith(".npy")]
        text = stored.read("model.json").decode()
    assert max(max(array.shape) for array in arrays) < 200  # of 2,149 tiles, and 200 in the second laboratory
    assert not any(word in text for word in (".jp", "images/", "006f4d8d"))


@pytest.mark.slow
def test_rebuilt_from_the_data_it_gives_the_same_answers(data, tmp_path):
    script = [sys.executable, ROOT / "scripts/build_starter.py", tmp_path / "rebuilt.gleason"]
    subprocess.run(script, check=True, env=os.environ | {"GLEASON_DATA": str(data)})
    inputs = [data / "histology/tolkach-tiles/manifest.csv", data / "histology/biopsies/manifest.csv"]
    for each in inputs:
        ours, theirs = (gleason.load(path).grade(each, jobs=1, quiet=True) for path in (BUNDLED, script[-1]))
        pd.testing.assert_frame_equal(ours, theirs, atol=2e-3, rtol=2e-3)
