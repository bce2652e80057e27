"""What `evaluate`, `train` and `grade` conclude on MRI, where the truth is known."""

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from mri_files import lesion, save

import gleason
from gleason.model.file import load_grader
from gleason.mri import phantoms

RECIPES = ["mri", "radiomics-forest"]
RUN = {"jobs": 1, "quiet": True}
CHANCE = "the result cannot be told from chance"


def alone(name, **update):
    return gleason.read_recipe(name).model_copy(update={"rivals": {}} | update)


def probabilities(predictions):
    return predictions.filter(regex="^p_").to_numpy(float)


@pytest.fixture(scope="module")
def outlines(data):
    return data / "mri/prostatex/outlines.csv"


@pytest.fixture(scope="module")
def phantom_cohort(tmp_path_factory):
    return phantoms.write_cohort(tmp_path_factory.mktemp("phantoms"), patients=30)


def random_labels(cohort, random):
    patients = random.permutation(cohort["patient"].unique().tolist())
    return {patient: ("GG2", "GG3")[place % 2] for place, patient in enumerate(patients)}


def rewritten(manifest, folder, change, copies=1):
    """The cohort with random labels by patient, and `change(image, mask, label, random)` for each image."""
    cohort, random = pd.read_csv(manifest), np.random.default_rng(0)
    labels, rows = random_labels(cohort, random), []
    for row in cohort.itertuples():
        image, mask = (sitk.ReadImage(manifest.parent / name) for name in (row.image, row.mask))
        arrays = sitk.GetArrayFromImage(image).astype(float), sitk.GetArrayFromImage(mask) > 0
        for _ in range(copies):
            copy = sitk.GetImageFromArray(change(*arrays, labels[row.patient], random))
            copy.CopyInformation(image)
            path = save(folder / f"{len(rows)}.nii", copy)
            rows.append((row.patient, labels[row.patient], str(path), str(manifest.parent / row.mask)))
    return pd.DataFrame(rows, columns=["patient", "label", "image", "mask"])


@pytest.mark.slow
def test_the_default_grades_the_phantoms_whatever_each_images_units(phantom_cohort, tmp_path):
    cohort = pd.read_csv(phantom_cohort)
    for row, exponent in zip(cohort.itertuples(), np.linspace(-6, 3, len(cohort)), strict=True):
        image = sitk.Cast(sitk.ReadImage(phantom_cohort.parent / row.image), sitk.sitkFloat64)
        cohort.loc[row.Index, "image"] = str(save(tmp_path / f"{row.Index}.nii", image * 10**exponent))
        cohort.loc[row.Index, "mask"] = str(phantom_cohort.parent / row.mask)
    result = gleason.evaluate(phantom_cohort, **RUN)
    assert "grades better than chance" in result.verdict
    assert set(result.metrics["by_site"]) == set(phantoms.SITE_GAINS)
    rescaled = gleason.evaluate(cohort, **RUN)
    np.testing.assert_allclose(probabilities(rescaled.predictions), probabilities(result.predictions), atol=1e-3)


def test_a_model_grades_one_image_with_its_mask_as_it_grades_the_cohort(phantom_cohort, tmp_path):
    gleason.train(phantom_cohort, out=tmp_path / "model.gleason", **RUN)
    model, images = gleason.load(tmp_path / "model.gleason"), phantom_cohort.parent / "images"
    one = model.grade(images / "P001_t2.nii.gz", mask=images / "P001_L1_mask.nii.gz", **RUN)
    np.testing.assert_allclose(probabilities(one)[0], probabilities(model.grade(phantom_cohort, **RUN))[0])
    assert "--mask" in model.grade(images / "P001_t2.nii.gz", **RUN)["message"][0]


def test_a_feature_that_hangs_on_the_outline_is_dropped(tmp_path):
    rows = []
    for number in range(12):
        image, mask = lesion(number)
        image = np.where(mask, image + 100 * (number % 2) + 30 * number, image)
        image[5, 23, 34] = 9000  # a vessel, one voxel beyond the outline
        files = (str(save(tmp_path / f"{name}{number}.nii", each)) for name, each in (("i", image), ("m", mask)))
        rows.append((f"P{number}", ("GG2", "GG3")[number % 2], *files))
    cohort = pd.DataFrame(rows, columns=["patient", "label", "image", "mask"])
    params = {"featureClass": {"firstorder": ["Maximum", "Median"]}}
    recipe = alone("mri", selection=({"kind": "stable"},))
    gleason.train(cohort, recipe=recipe, params=params, out=tmp_path / "model.gleason", **RUN)
    grader = load_grader(tmp_path / "model.gleason")
    assert [grader.features[index] for index in grader.classifier.inputs.selected] == [
        "image__original_firstorder_Median"
    ]
    assert set(gleason.load(tmp_path / "model.gleason").grade(cohort, **RUN)["status"]) == {"ok"}


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_report_says_that_prostatex_cannot_be_told_from_chance(outlines, tmp_path, recipe):
    result = gleason.evaluate(outlines, recipe=recipe, out=tmp_path, **RUN)
    assert result.metrics["status"] == {"ok": 71, "not_gradable": 0, "failed": 0}
    assert CHANCE in result.report.read_text(encoding="utf-8")
    rivals = ["C4.5", "SVM", "Gaussian process"] if recipe == "radiomics-forest" else []
    simple = ["size alone"] if rivals else ["size alone", "clinical columns alone"]
    assert [other.name for other in result.others] == rivals + simple
    assert result.predictions["fold"].nunique() == (10 if rivals else 5)
    assert result.predictions.groupby(["repeat", "patient"])["fold"].nunique().max() == 1


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_prostatex_model_grades_the_dicom_exam_and_draws_its_lesion(outlines, tmp_path, recipe):
    gleason.train(outlines, recipe=recipe, task="grade", out=tmp_path / "model.gleason", **RUN)
    exam = outlines.parent.parent / "dicom-prostatex"
    graded = gleason.load(tmp_path / "model.gleason").grade(
        exam / "t2", mask=exam / "lesion.nii.gz", out=tmp_path, **RUN
    )
    assert list(graded["status"]) == ["ok"]
    assert probabilities(graded).sum() == pytest.approx(1)
    assert "with the lesion" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES)
def test_near_copies_with_a_random_label_per_patient_score_at_chance(outlines, tmp_path, recipe):
    cohort = rewritten(outlines, tmp_path, lambda image, _m, _l, random: random.normal(image, 0.5), copies=4)
    table = gleason.extract(cohort, recipe=recipe, **RUN)

    def roc_area(seed, split):
        relabelled = table.assign(label=table["patient"].map(random_labels(table, np.random.default_rng(seed))))
        return gleason.evaluate(relabelled, recipe=alone(recipe), split=split, **RUN).metrics["roc_area"]["value"]

    # One draw of the labels scatters by 0.07, so the mean of four by under 0.04. A leak can only raise it.
    assert np.mean([roc_area(seed, "patient") for seed in range(4)]) < 0.6
    assert roc_area(0, "image") > 0.8  # so a leak would show


@pytest.mark.slow
def test_slices_of_one_patient_stay_together(outlines, tmp_path):
    cohort = rewritten(outlines, tmp_path, lambda image, *_: image)
    result = gleason.evaluate(cohort, recipe=alone("radiomics-forest").with_input(rows="slice"), **RUN)
    assert len(result.graded) > 3 * len(cohort)
    assert result.graded.groupby(["repeat", "patient"])["fold"].nunique().max() == 1
    assert CHANCE in result.verdict


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_planted_effect_is_found(outlines, tmp_path, recipe):
    cohort = rewritten(outlines, tmp_path, lambda image, mask, label, _: image * (1 - 0.4 * mask * (label == "GG3")))
    result = gleason.evaluate(cohort, recipe=alone(recipe), **RUN)
    assert "grades better than chance" in result.verdict
    assert result.metrics["roc_area"]["value"] > 0.85


def test_a_region_and_a_series_are_chosen_without_a_manifest(data, demo_folder):
    model, exam = gleason.train(demo_folder / "mri/manifest.csv", **RUN), data / "mri/dicom-seg"
    every = model.grade(exam / "adc", mask=exam / "seg/1-1.dcm", **RUN)
    lesion = model.grade(exam, mask=exam / "seg/1-1.dcm", roi="lesion", series=901, **RUN)
    assert len(every) == 4 and len(lesion) == 1
    assert probabilities(lesion) == pytest.approx(probabilities(every[every["roi"] == "Lesion"]))
    assert "901" in model.grade(exam, mask=exam / "seg/1-1.dcm", series=5, **RUN)["message"][0]
