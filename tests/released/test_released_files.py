"""Models and tables that a release stored open in every later one, and answer as they did."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import QUICK

import gleason
from gleason.features.modalities import in_full
from gleason.histology.features.default import nuclei
from gleason.histology.features.default.nuclei import Nuclei
from gleason.model.file import FORMAT_VERSION

FOLDERS = [Path(__file__).parent / f"format-{version}" for version in range(1, FORMAT_VERSION + 1)]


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


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_features_of_another_edition_are_noticed(folder, demo_folder, monkeypatch):
    class Improved(Nuclei):
        edition: int = 2

    monkeypatch.setattr(nuclei, "Nuclei", Improved)
    model, table = gleason.load(folder / "histology.gleason"), folder / "histology.csv"
    assert (model.grade(table, **QUICK)["status"] == "ok").all()  # the table was measured as the model learnt
    with pytest.raises(gleason.InputError, match="measured by edition 1 of the group"):
        model.grade(demo_folder / "histology/manifest.csv", **QUICK)
    with pytest.raises(gleason.InputError, match="measured by edition 1 of the group"):
        gleason.train(table, **QUICK)


@pytest.mark.parametrize("modality", ["histology", "mri"])
def test_no_default_that_format_1_left_unsaid_has_changed(modality):
    """Where one has, the migration must write the old value into the recipe."""
    recipe = in_full(gleason.load(FOLDERS[0] / f"{modality}.gleason").recipe).model_dump(mode="json")
    expected = json.loads((FOLDERS[0] / "defaults.json").read_text())[modality]

    def kept(found, stated):
        return {key: kept(found[key], value) for key, value in stated.items()} if isinstance(stated, dict) else found

    assert kept(recipe, expected) == expected


@pytest.mark.slow
def test_every_stored_learner_adapts_to_a_shifted_assay_and_is_stored_again(tmp_path):
    folder, random = FOLDERS[0], np.random.default_rng(0)
    clinical = pd.concat([pd.read_csv(folder / "clinical.csv")] * 2, ignore_index=True)
    shifted = clinical.assign(patient=clinical.index, psa=clinical["psa"] + 12 + random.normal(0, 0.3, 48).round(2))
    for name in pd.read_csv(folder / "answers.csv").query("tables == 'clinical.csv'")["model"].unique():
        model = gleason.load(folder / f"{name}.gleason")
        model.adapt(shifted[:24], out=tmp_path / f"{name}.gleason", **QUICK)
        before, after = (
            each.grade(shifted[24:], **QUICK) for each in (model, gleason.load(tmp_path / f"{name}.gleason"))
        )
        right = [(each["predicted"] == each["label"]).mean() for each in (before, after)]
        assert right[1] > right[0] + 0.1, (name, right)


def test_a_model_named_after_its_table_leaves_the_table_whole(tmp_path):
    kept = [Path(shutil.copy(FOLDERS[0] / name, tmp_path)) for name in ("histology.csv", "histology.json")]
    gleason.train(kept[0], out=tmp_path / "histology.gleason", **QUICK)
    assert [path.read_bytes() for path in kept] == [(FOLDERS[0] / path.name).read_bytes() for path in kept]
