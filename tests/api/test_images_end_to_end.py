"""The commands on the demo's synthetic phantoms."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tables import QUICK

import gleason
from gleason.cli import run


@pytest.fixture(scope="module")
def cohort(demo_folder):
    return gleason.read_cohort(demo_folder / "histology/manifest.csv")


@pytest.fixture(scope="module")
def model(cohort, tmp_path_factory):
    gleason.train(cohort, out=(path := tmp_path_factory.mktemp("model") / "model.gleason"), **QUICK)
    return path


@pytest.mark.parametrize("modality", ["histology", "mri"])
def test_the_demo_finds_its_effect_in_a_self_contained_report(demo_folder, modality):
    page = (demo_folder / modality / "report.html").read_text()
    assert "synthetic" in page and page.count("not a medical device") == 1
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert json.loads((demo_folder / modality / "metrics.json").read_text())["grades_above_chance"]


def test_the_demo_leaves_others_files_alone(tmp_path):
    (tmp_path / "mri").mkdir()
    (tmp_path / "mri/manifest.csv").write_text("mine")
    with pytest.raises(gleason.InputError, match="not the demo's"):
        gleason.demo(tmp_path)
    assert (tmp_path / "mri/manifest.csv").read_text() == "mine"


def test_a_broken_image_fails_alone_and_a_blank_one_is_an_answer(model, demo_folder, tmp_path, capsys):
    (folder := tmp_path / "in").mkdir()
    shutil.copy(demo_folder / "histology/images/P001-1.jpg", folder / "good.jpg")
    Image.new("RGB", (256, 256), "white").save(folder / "blank.png")
    command = ["grade", str(model), str(folder), "--mpp", "1", "--out", str(tmp_path / "out"), "--jobs", "1"]
    assert run(command) == 0
    (folder / "cut.jpg").write_bytes((folder / "good.jpg").read_bytes()[:3000])
    assert run(command) == 3
    assert "cut.jpg" in capsys.readouterr().err
    rows = pd.read_csv(tmp_path / "out/predictions.csv", keep_default_na=False).sort_values("image")
    assert list(zip(rows["status"], rows["predicted"], strict=True)) == [
        ("not_gradable", ""),
        ("failed", ""),
        ("ok", "benign"),
    ]


def test_a_feature_table_gives_the_same_model_as_its_images(cohort, model, tmp_path):
    gleason.extract(cohort, out=tmp_path / "features.csv", **QUICK)
    from_table, few = gleason.train(tmp_path / "features.csv", **QUICK), cohort[::20]
    expected = gleason.load(model).grade(few, **QUICK)["p_G3"].to_numpy()
    assert np.allclose(from_table.grade(few, **QUICK)["p_G3"], expected, atol=1e-6)
    assert np.allclose(from_table.grade(tmp_path / "features.csv", **QUICK)["p_G3"][::20], expected, atol=1e-6)

    (sidecar,) = tmp_path.glob("features*.json")
    sidecar.unlink()
    with pytest.raises(gleason.InputError, match="grades only tables"):
        gleason.train(tmp_path / "features.csv", **QUICK).grade(few, **QUICK)


def test_a_model_of_tiles_refuses_mri(model, demo_folder):
    with pytest.raises(gleason.InputError, match="takes H&E images"):
        gleason.load(model).grade(demo_folder / "mri/manifest.csv", **QUICK)


def test_an_own_feature_group_is_learnt_from_and_needed_again(cohort, tmp_path):
    own, few = {"mine": lambda rgb, mpp: {"red": rgb[..., 0].mean() * mpp}}, cohort[::3]
    gleason.train(few, own_groups=own, out=tmp_path / "model.gleason", **QUICK)
    loaded = gleason.load(tmp_path / "model.gleason", own_groups=own)
    assert "mine__red" in loaded.grader.features and (loaded.grade(few[:2], **QUICK)["status"] == "ok").all()
    with pytest.raises(gleason.InputError, match="own_groups"):
        gleason.load(tmp_path / "model.gleason").grade(few[:2], **QUICK)


def test_tiles_lesions_and_a_table_are_fused_by_patient(cohort, demo_folder, tmp_path):
    lesions = gleason.read_cohort(demo_folder / "mri/manifest.csv").drop(columns=["label", "site"])
    clinical = pd.DataFrame({"patient": cohort["patient"].unique(), "age": np.arange(50, 74)})
    gleason.train([cohort, lesions, clinical], features="age", out=tmp_path / "model.gleason", **QUICK)
    graded = gleason.load(tmp_path / "model.gleason").grade(clinical, cohort, out=tmp_path, **QUICK)
    assert len(graded) == 24 and (graded["message"] == "graded without mri").all()
    assert (graded["predicted"] == graded["patient"].map(cohort.groupby("patient")["label"].first())).mean() > 0.8
