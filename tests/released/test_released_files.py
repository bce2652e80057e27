"""Models and tables that a release stored open in every later one, and answer as they did."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import QUICK

import gleason

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_stored_models_answer_as_they_did(folder):
    for name, expected in pd.read_csv(folder / "answers.csv").groupby("model"):
        tables = [folder / table for table in expected["tables"].iloc[0].split()]
        found = gleason.load(folder / f"{name}.gleason").grade(*tables, **QUICK).filter(regex="^p_")
        np.testing.assert_allclose(found[: len(expected)], expected[found.columns], atol=1e-4, err_msg=name)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("modality", ["histology", "mri"])
def test_images_still_give_the_features_that_stored_models_learnt(folder, modality, demo_folder):
    model, table = gleason.load(folder / f"{modality}.gleason"), gleason.read_cohort(folder / f"{modality}.csv")
    images = gleason.read_cohort(demo_folder / modality / "manifest.csv")
    found, expected = (model.grade(each, **QUICK) for each in (images[images["case"].isin(table["case"])], table))
    # Loose, because the phantoms are drawn and compressed anew by whatever libraries are installed.
    assert np.abs(found.filter(regex="^p_").to_numpy() - expected.filter(regex="^p_").to_numpy()).mean() < 0.02
