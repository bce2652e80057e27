"""Slips that would otherwise give plausible numbers."""

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from mri_files import as_image, lesion, save, save_series

import gleason
from gleason.mri import radiomics

IMAGE, MASK = lesion()
MEAN = {"featureClass": {"firstorder": ["Mean"]}}


def extract(params=MEAN, **columns):
    cohort = pd.DataFrame([{name: str(cell) for name, cell in columns.items()}])
    return gleason.extract(cohort, params=params, jobs=1, cache=False, quiet=True)


@pytest.mark.parametrize("bare", ["image", "mask"])
def test_an_array_saved_without_its_geometry_is_refused_although_it_overlaps(tmp_path, bare):
    files = {
        name: save(tmp_path / f"{name}.nii", array, **({"spacing": (1, 1, 1)} if name == bare else {}))
        for name, array in {"image": IMAGE, "mask": MASK}.items()
    }
    assert f"{bare}.nii has the size of" in extract(**files)["message"].item()
    with pytest.raises(gleason.InputError, match="without its geometry"):
        radiomics(files["image"], files["mask"], MEAN)


@pytest.mark.parametrize("background", [-1, -1000])
def test_a_negative_background_is_no_lesion(tmp_path, background):
    mask = save(tmp_path / "mask.nii", np.where(MASK, 1, background).astype(np.int16))
    table = extract(image=save(tmp_path / "image.nii", IMAGE), mask=mask)
    assert table["image__original_firstorder_Mean"].item() == pytest.approx(IMAGE[MASK == 1].mean())


def test_an_inverted_mask_fails_unless_its_label_is_named(tmp_path):
    image, mask = (save(tmp_path / f"{n}.nii", array, spacing=(2, 2, 3)) for n, array in enumerate([IMAGE, 1 - MASK]))
    assert "seems inverted" in extract(image=image, mask=mask).query("status == 'failed'")["message"].item()
    assert f"holds {(1 - MASK).sum() * 0.012:.0f} ml" in extract(image=image, mask=mask, roi=1).message[0]


def test_an_adc_series_that_is_normalised_like_t2_is_remarked_on(tmp_path):
    save_series(tmp_path / "adc", IMAGE, tags={"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]})
    mask = save(tmp_path / "mask.nii", MASK)
    table = extract(None, image_t2=tmp_path / "adc", image_adc=tmp_path / "adc", mask=mask)
    assert (
        table["message"].item() == "The series under `image_t2` is an ADC map, which keeps its units under `image_adc`."
    )


def test_a_mask_for_one_sequence_is_not_silently_ignored(tmp_path):
    manifest = tmp_path / "manifest.csv"
    manifest.write_text("image_t2,image_adc,mask,Mask ADC\nt2.nii,adc.nii,a.nii,b.nii\n")
    with pytest.raises(gleason.InputError, match="'Mask ADC', but one mask serves every sequence"):
        gleason.read_cohort(manifest)
    assert gleason.read_cohort(gleason.read_cohort(manifest, mask="Mask ADC"))["mask"].item() == "b.nii"


def test_a_label_map_in_memory_is_a_mask():
    found = radiomics(as_image(IMAGE), sitk.LabelImageToLabelMap(as_image(MASK)), MEAN)
    assert found["original_firstorder_Mean"] == pytest.approx(IMAGE[MASK == 1].mean())


def test_training_on_every_region_of_a_mask_is_noted(tmp_path):
    mask = save(tmp_path / "mask.nii", MASK + 2 * np.roll(MASK, 20, axis=1))
    images = [str(save(tmp_path / f"{seed}.nii", lesion(seed)[0])) for seed in range(6)]
    cohort = pd.DataFrame({"image": images, "mask": str(mask), "patient": range(6), "label": ["GG1", "GG2"] * 3})
    unnamed, named = (
        " ".join(gleason.train(each, params=MEAN, jobs=1, cache=False, quiet=True).notes)
        for each in (cohort, cohort.assign(roi=1))
    )
    assert "several regions (1, 2)" in unnamed
    assert "several regions" not in named
