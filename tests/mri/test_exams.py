"""A model of several sequences on a bare exam, and masks that outline more than the lesion."""

import shutil

import numpy as np
import pandas as pd
import pytest
from mri_files import SECRETS, lesion, measured, save, save_rtstruct, save_series, square

import gleason
from gleason.core.case import Case
from gleason.mri.io.contrast import Contrast, contrast_named
from gleason.mri.modality import MriModality

IMAGE, MASK = lesion()
MEAN = {"featureClass": {"firstorder": ["Mean"]}}
QUIETLY = {"jobs": 1, "cache": False, "quiet": True}
SAGITTAL = (0, 1, 0, 0, 0, -1)


def found_in(folder, mask, sequences=("t2", "adc", "hbv"), series=""):
    """What was added to the image in each sequence's series, and the row's message."""
    groups = {f"image_{sequence}": {"params": MEAN} for sequence in sequences}
    modality = MriModality(gleason.read_recipe("radiomics-forest").model_copy(update={"features": groups}))
    ((row,),) = modality.extract([Case("a", {"": folder}, mask, series={"": series})])
    return np.rint(row.values - IMAGE[MASK == 1].mean()).tolist(), row.message


@pytest.fixture
def exam(tmp_path):
    """Each series is the image plus its number, or plus its b-value."""
    folder = tmp_path / "exam"
    for number, name in {3: "t2_tse_tra Quillfeather", 4: "t2_tse_fs_tra", 5: "t1_vibe", 8: "eADC"}.items():
        save_series(folder / f"{number}", IMAGE + number, number, tags={"SeriesDescription": name})
    save_series(folder, IMAGE + 2, 2, orientation=SAGITTAL, tags={"SeriesDescription": "t2_tse"})
    for b_value in (50, 800, 1400):
        save_series(folder / "6", IMAGE + b_value, 6, prefix=f"b{b_value}", tags={"DiffusionBValue": b_value})
    tags = {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"], "DiffusionBValue": 2000}
    save_series(folder / "7", IMAGE + 7, 7, tags=tags)
    return folder, save(folder / "t2_lesion.nii.gz", MASK)


def test_each_series_is_found_and_named(exam):
    values, message = found_in(*exam, ("t2", "adc", "hbv", "b800", "t1", "t2_fs"))
    assert values == [3, 7, 1400, 800, 5, 4]
    assert "`image_t2` is series '3' (t2_tse_tra *, " in message
    assert "`image_adc` is series '7' " in message
    assert "`image_hbv` is series '6 b=1400' " in message
    assert not any(secret in message for secret in SECRETS)
    assert found_in(*exam, ["adc"])[0] == [7]


def test_two_series_that_fit_are_listed_until_one_is_chosen(exam):
    save_series(exam[0] / "9", IMAGE + 9, 9, tags={"SeriesDescription": "AX T2 repeat"})
    values, message = found_in(*exam)
    assert not values
    assert "2 series that may be `image_t2`. Choose one, with --series 't2: CHOICE'" in message
    assert "'3' (t2_tse_tra *, 11 slices); '9' (AX T2 repeat, 11 slices)." in message
    assert found_in(*exam, series="T2: 9; hbv: b=800")[0] == [9, 7, 800]
    assert "does not say for which sequence" in found_in(*exam, series="9")[1]


def test_no_other_series_stands_in_for_a_missing_one(exam):
    for path in (exam[0] / "6").glob("b1400*3"):
        path.unlink()
    values, message = found_in(*exam)
    assert values == [3, 7, 800]
    assert "as '6 b=1400' (b=1400, 10 slices) cannot be read whole" in message
    for path in (exam[0] / "6").glob("b[18]*"):
        path.unlink()
    assert "no series that may be `image_hbv`" in found_in(*exam)[1]
    shutil.rmtree(exam[0] / "7")
    assert "no series that may be `image_adc`" in found_in(*exam)[1]


def test_a_t2_without_a_description_is_told_by_its_timing(tmp_path):
    for number, (echo_ms, repetition_ms) in enumerate([(10, 600), (104, 5660)], start=1):
        tags = {"ScanningSequence": "SE", "EchoTime": echo_ms, "RepetitionTime": repetition_ms}
        save_series(tmp_path, IMAGE + number, number, tags=tags)
    assert found_in(tmp_path, save(tmp_path / "mask.nii", MASK), ["t2"])[0] == [2]


def test_volume_files_are_found_by_their_names(tmp_path):
    for number, name in enumerate(["t2w", "cor", "t2_sag", "adc", "hbv", "t2w_seg"]):
        save(tmp_path / f"10000_1000000_{name}.mha", IMAGE + number)
    values, message = found_in(tmp_path, save(tmp_path / "t2.nii", MASK))
    assert values == [0, 3, 4]
    assert "`image_adc` is '10000_1000000_adc.mha'." in message


@pytest.mark.parametrize(
    ("contrast", "names"),
    [
        (Contrast.ADC, ["x_ADC.nii.gz", "dADC", "Apparent Diffusion Coefficient (mm2/s)", "p1ADCmap.nii", "dwi_adc"]),
        (Contrast.DWI, ["ep2d_diff_tra_DYNDISTCALC_BVAL", "Ax DWI", "high_b", "b1400", "RESOLVE_TRACEW"]),
        (Contrast.T2, ["t2_tse_tra", "AX T2 PROPELLER", "sT2W_TSE", "Prostate-T2.nii"]),
        (Contrast.OTHER, ["Exponential Apparent Diffusion Coefficient", "eADC", "t2_loc", "T2 map", "t2_haste_scout"]),
        (None, ["patient2.nii", "t1_fl3d", "broadcast.nii", "t20.nii"]),
    ],
)
def test_names_tell_the_kind_of_sequence(contrast, names):
    assert [contrast_named(name) for name in names] == [contrast] * len(names)


def test_an_image_named_as_another_sequence_is_remarked_on_even_from_the_cache(tmp_path):
    recipe = gleason.read_recipe("mri").model_copy(update={"features": {"image": {"harmonise": True, "params": MEAN}}})
    mask = str(save(tmp_path / "mask.nii", MASK))

    def message(column, name):
        cohort = pd.DataFrame({column: [str(save(tmp_path / name, IMAGE))], "mask": mask})
        return gleason.extract(cohort, recipe=recipe, jobs=1, cache=tmp_path / "cache", quiet=True)["message"].item()

    assert message("image", "x.nii.gz") == message("image_adc", "x_ADC.nii.gz") == ""
    assert "under `image` is an ADC map, which keeps its units under `image_adc`" in message("image", "x_ADC.nii.gz")
    assert "under `image_adc` is a T2-weighted image" in message("image_adc", "x_t2w.nii.gz")


def test_the_real_exam_is_graded_as_with_its_series_named(data):
    folder, crops = data / "mri/dicom-prostatex", data / "mri/prostatex-crops"
    cohort = pd.read_csv(crops / "manifest.csv").drop(columns="zone").groupby("label").head(6)
    for column in ("image_t2", "image_adc", "mask"):
        cohort[column] = [str(crops / path) for path in cohort[column]]
    model = gleason.train(cohort, params=MEAN, **QUIETLY)
    paths = {"image_t2": "t2", "image_adc": "adc", "mask": "lesion.nii.gz"}
    named = model.grade(pd.DataFrame([{column: str(folder / path) for column, path in paths.items()}]), **QUIETLY)
    bare = model.grade(folder, mask=folder / "lesion.nii.gz", **QUIETLY)
    assert bare["status"].tolist() == ["ok"]
    pd.testing.assert_frame_equal(bare.filter(regex="^p_|unfamil"), named.filter(regex="^p_|unfamil"))
    assert "`image_t2` is series '4' (t2_tse_tra," in bare["message"].item()


def gland_with(lesion_at):
    """Label 1 is a gland of 7 ml, too small to be told by its size, and label 2 a lesion that displaces it."""
    z, y, x = np.indices(IMAGE.shape)
    mask = (((z - 5) / 4.5) ** 2 + ((y - 32) / 22) ** 2 + ((x - 36) / 24) ** 2 < 1).astype("u1")
    mask[4:7][np.hypot(y - 32, x - lesion_at)[4:7] < 5] = 2
    return mask


@pytest.mark.parametrize("lesion_at", [36, 56], ids=["within", "at the edge"])
def test_a_gland_gets_no_label_unless_it_is_named(tmp_path, lesion_at):
    files = {"image": save(tmp_path / "i.nii", IMAGE), "mask": save(tmp_path / "m.nii", gland_with(lesion_at))}
    table = measured(**files, label="3+4")
    assert (list(table["label"]), list(table["status"])) == (["", "3+4"], ["ok", "ok"])
    assert "encloses another" in table["message"][0]
    assert list(measured(**files, label="3+4", roi=1)["label"]) == ["3+4"]


def test_a_gland_is_also_told_by_its_size_or_name(tmp_path):
    sides_mm = {"a": (0.2, 26), "b": (27.2, 3), "Peripheral zone": (31.2, 3), "Prostate tumour PZ": (27.2, 3)}
    structures = {
        name: [square(left, 0.2 + 5 * ("tumour" in name), side, 3 * z) for z in range(10)]
        for name, (left, side) in sides_mm.items()
    }
    mask = save_rtstruct(tmp_path / "rs.dcm", structures)
    table = measured(image=save(tmp_path / "i.nii", IMAGE), mask=mask, label="GG2")
    assert list(table["label"]) == ["", "GG2", "", "GG2"]
    assert "holds 20 ml" in table["message"][0]


def test_a_gland_is_neither_learnt_from_nor_judged(tmp_path):
    mask = save(tmp_path / "mask.nii", gland_with(36))
    images = [str(save(tmp_path / f"{seed}.nii", lesion(seed)[0])) for seed in range(8)]
    cohort = pd.DataFrame({"image": images, "mask": str(mask), "patient": range(8), "label": ["GG1", "GG2"] * 4})
    expected = gleason.train(cohort.assign(roi=2), params=MEAN, **QUIETLY).grade(cohort, **QUIETLY).filter(like="p_")
    assert len(expected) == 16
    for source in (cohort, gleason.extract(cohort, params=MEAN, **QUIETLY)):
        model = gleason.train(source, params=MEAN, **QUIETLY)
        pd.testing.assert_frame_equal(model.grade(cohort, **QUIETLY).filter(like="p_"), expected)
    assert len(gleason.evaluate(cohort, params=MEAN, **QUIETLY).predictions) == 8
