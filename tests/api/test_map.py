"""`gleason map`, as a user runs it."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from mri_files import lesion, save, save_series

import gleason
from gleason.cli import run

MEAN = {"featureClass": {"firstorder": ["Mean"]}}


@pytest.fixture
def exam(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    voxels, inside = lesion()
    inside[0, 2:5, 2:6] = 2
    save("t2.nii.gz", voxels, origin=(12, -30, 7))
    save("mask.nii.gz", inside, origin=(12, -30, 7))
    return voxels, inside


def test_the_files_hold_the_maps_in_the_images_space(exam, tmp_path, capsys):
    (tmp_path / "p.yaml").write_text("voxelSetting: {kernelRadius: 2, initValue: nan}\nsetting: {force2D: true}")
    assert run(["map", "t2.nii.gz", "--mask", "mask.nii.gz", "--params", "p.yaml", "--out", "maps"]) == 0
    assert capsys.readouterr().out == "Wrote 93 maps to maps\n"
    for name, image in gleason.mri.voxel_maps("t2.nii.gz", "mask.nii.gz", "p.yaml").items():
        saved = nibabel.load(f"maps/{name}.nii.gz")
        np.testing.assert_allclose(saved.get_fdata().T, sitk.GetArrayFromImage(image), 1e-6, 1e-30)
    mapped = np.argwhere(np.isfinite(nibabel.load("maps/original_firstorder_Mean.nii.gz").get_fdata()))
    in_image = nibabel.affines.apply_affine(np.linalg.solve(nibabel.load("t2.nii.gz").affine, saved.affine), mapped)
    np.testing.assert_allclose(in_image, np.argwhere(exam[1].T == 1), atol=1e-4)


def test_a_region_and_a_series_are_picked(exam, tmp_path):
    save_series(tmp_path / "dicom", exam[0], number=1, prefix="a")
    save_series(tmp_path / "dicom", np.full_like(exam[0], 77), number=2, prefix="b")
    save("mask.nii.gz", exam[1])
    (file,) = gleason.map_features("dicom", mask="mask.nii.gz", out="maps", params=MEAN, roi="2", series="2")
    means = nibabel.load(file).get_fdata()
    assert means[means != 0].tolist() == [77] * 12


@pytest.mark.usefixtures("exam")
def test_a_second_run_replaces_the_first_but_never_an_edited_map(tmp_path):
    gleason.map_features("t2.nii.gz", mask="mask.nii.gz", out="maps", params={"featureClass": {"ngtdm": None}})
    (file,) = gleason.map_features("t2.nii.gz", mask="mask.nii.gz", out="maps", params=MEAN)
    assert [each.name for each in (tmp_path / "maps").glob("*.nii.gz")] == [file.name]
    file.write_text("mine")
    with pytest.raises(gleason.InputError, match="was edited"):
        gleason.map_features("t2.nii.gz", mask="mask.nii.gz", out="maps", params=MEAN)


@pytest.mark.usefixtures("exam")
def test_a_run_that_fails_part_way_leaves_nothing(tmp_path):
    params = MEAN | {"imageType": {"Original": {}, "Square": {"binWidth": 1e-3}}}
    with pytest.raises(gleason.InputError, match="grey levels"):
        gleason.map_features(
            "t2.nii.gz", mask="mask.nii.gz", out="maps", params=params | {"featureClass": {"gldm": []}}
        )
    assert not (tmp_path / "maps").exists()
