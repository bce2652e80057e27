"""Volume files that say two things about where they lie, and label images that are not quite label images."""

import gzip
import struct
from itertools import product

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from mri_files import as_image, lesion, measured, save
from scipy import ndimage
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from gleason import InputError
from gleason.cohort.folders import loose_images
from gleason.mri import radiomics
from gleason.mri.geometry.volume import Volume
from gleason.mri.io.masks import read_regions
from gleason.mri.io.volume_files import read_volume

IMAGE, MASK = lesion()
MEAN = IMAGE[MASK == 1].mean()
ONLY_MEAN = {"featureClass": {"firstorder": ["Mean"]}}
GRID = nibabel.affines.from_matvec(np.diag([-0.5, -0.5, 3]), [20, 10, -15])
MOVED = nibabel.affines.from_matvec(np.eye(3), [6, -4, 0]) @ GRID
TURNED = nibabel.affines.from_matvec(Rotation.from_rotvec([0, 0, 0.5]).as_matrix()) @ GRID


def nifti(path, array, sform=GRID, qform=None, form=nibabel.Nifti1Image, **options):
    image = form(array.T, sform, **options)
    if qform is not None:
        image.set_qform(qform, 1, update_affine=False)
    image.to_filename(path)
    return path


def row(**columns):
    return measured(**columns).iloc[0]


@pytest.mark.parametrize("stale", [MOVED, TURNED])
@pytest.mark.parametrize("which", ["image", "mask"])
def test_the_sform_wins_over_a_stale_qform_with_a_remark(tmp_path, which, stale):
    arrays = {"image": IMAGE, "mask": MASK}
    found = row(**{k: nifti(tmp_path / f"{k}.nii", v, GRID, stale if k == which else GRID) for k, v in arrays.items()})
    assert found["mean"] == pytest.approx(MEAN)
    assert found["message"].startswith({"image": "`image`", "mask": "The mask"}[which] + " has an sform and a qform")
    with pytest.warns(UserWarning, match="the sform is used"):
        radiomics(tmp_path / "image.nii", tmp_path / "mask.nii", ONLY_MEAN)


def test_a_mask_that_a_registration_moved_is_measured_where_it_went(tmp_path):
    mask = nifti(tmp_path / "mask.nii", MASK, MOVED, GRID)
    found = row(image=nifti(tmp_path / "image.nii", IMAGE), mask=mask)
    assert found["mean"] == pytest.approx(IMAGE[np.roll(MASK, (8, -12), (1, 2)) == 1].mean())
    assert "7.21 mm apart" in found["message"]


@pytest.mark.parametrize("seed", range(10))
def test_forms_that_agree_get_no_remark(tmp_path, seed):
    turn = Rotation.from_rotvec(np.random.default_rng(seed).normal(size=3)).as_matrix() * (-1) ** seed
    affine = nibabel.affines.from_matvec(turn) @ GRID
    assert read_volume(nifti(tmp_path / "a.nii", MASK, affine, affine)).remarks == ()


@pytest.mark.parametrize(
    ("forms", "mask_form", "cause"),
    [
        ((GRID,), MOVED, "size, spacing and axes, under an origin 7.21 mm away"),
        ((MOVED, GRID), GRID, "lies on the image's qform"),
        ((GRID, TURNED), TURNED, "lies on the image's qform"),
        ((np.c_[TURNED[:, :3], GRID[:, 3]],), GRID, "without its axes' directions"),
    ],
)
def test_a_mask_with_two_readings_fails_until_one_is_chosen(tmp_path, forms, mask_form, cause):
    files = {
        "image": nifti(tmp_path / "i.nii", IMAGE, *forms),
        "mask": nifti(tmp_path / "m.nii", MASK, mask_form),
    }
    found = row(**files)
    assert found["status"] == "failed"
    assert cause in found["message"]
    assert "`mask_placement: position` or `index`" in found["message"]
    assert row(**files, placement="index")["mean"] == pytest.approx(MEAN)
    to_mask = np.linalg.solve(mask_form, forms[0])
    by_position = IMAGE.T[ndimage.affine_transform(MASK.T, to_mask, order=0) == 1].mean()
    assert row(**files, placement="position")["mean"] == pytest.approx(by_position)
    with pytest.raises(InputError, match="correctMask"):
        radiomics(*files.values(), ONLY_MEAN)
    with pytest.warns(UserWarning, match="placed by its position|the sform is used"):
        found = radiomics(*files.values(), ONLY_MEAN | {"setting": {"correctMask": True}})
    assert found["original_firstorder_Mean"] == pytest.approx(by_position)


def test_a_mask_on_one_sequences_grid_reaches_a_shifted_sequence_by_position(tmp_path):
    shifted = nifti(tmp_path / "b.nii", np.roll(IMAGE, (-8, 12), (1, 2)), MOVED)
    found = row(image_t2=nifti(tmp_path / "a.nii", IMAGE), image_z=shifted, mask=nifti(tmp_path / "m.nii", MASK))
    assert (found["mean"], found["message"]) == (pytest.approx(MEAN), "")


@pytest.mark.parametrize(("shear", "message"), [(0.001, ""), (0.05, "skewed by 5.7°"), (0.4, "rectangular grid")])
def test_a_skewed_sform(tmp_path, shear, message):
    skewed = GRID + np.diag([shear, 0, 0], 1)
    found = row(image=nifti(tmp_path / "i.nii", IMAGE, skewed), mask=nifti(tmp_path / "m.nii", MASK, skewed))
    assert message in found["message"]
    assert bool(message) == bool(found["message"])
    assert found["status"] == "failed" if shear == 0.4 else found["mean"] == pytest.approx(MEAN)


@pytest.mark.parametrize(
    ("form", "saved", "named"),
    [
        (nibabel.Nifti2Image, ".nii.gz", ".nii.gz"),
        (nibabel.Nifti1Pair, ".hdr", ".img"),
        (nibabel.Nifti2Pair, ".img.gz", ".img.gz"),
        (nibabel.Nifti1Pair, ".img.gz", ".hdr.gz"),
        (nibabel.AnalyzeImage, ".hdr", ".img"),
        (nibabel.Spm2AnalyzeImage, ".hdr", ".hdr"),
    ],
)
def test_pairs_and_nifti_2(tmp_path, form, saved, named):
    for name, array in {"image": IMAGE, "mask": MASK}.items():
        nifti(tmp_path / f"{name}{saved}", array, form=form)
    found = row(image=tmp_path / f"image{named}", mask=tmp_path / f"mask{named}")
    assert (found["mean"], found["volume"]) == pytest.approx((MEAN, MASK.sum() * 0.75))
    assert len(loose_images(tmp_path)) == 2


def test_spms_scale_and_geometry_are_followed(tmp_path):
    path = nifti(tmp_path / "a.img", IMAGE / 7, form=nibabel.Spm2AnalyzeImage, dtype="i2")
    savemat(tmp_path / "a.mat", {"mat": TURNED})
    theirs, ours = nibabel.load(path), read_volume(path)
    np.testing.assert_allclose(ours.array, theirs.get_fdata().T, rtol=1e-6)
    np.testing.assert_allclose(ours.affine, (np.diag([-1, -1, 1, 1]) @ theirs.affine)[:, [2, 1, 0, 3]], atol=1e-6)


def test_both_halves_of_a_pair_are_needed_and_watched(tmp_path):
    files = {
        "image": nifti(tmp_path / "i.img", IMAGE, form=nibabel.Nifti1Pair),
        "mask": nifti(tmp_path / "m.nii", MASK),
    }
    assert row(**files, cache=tmp_path / "cache")["mean"] == pytest.approx(MEAN)
    with (tmp_path / "i.hdr").open("r+b") as header:
        header.seek(112)
        header.write(struct.pack("2f", 2, 0))
    assert row(**files, cache=tmp_path / "cache")["mean"] == pytest.approx(2 * MEAN)
    files["image"].write_bytes(files["image"].read_bytes()[:-100])
    assert "cut short" in row(**files)["message"]
    (tmp_path / "i.hdr").unlink()
    assert "i.hdr is not beside it" in row(**files)["message"]


@pytest.mark.parametrize(
    ("edits", "scale"),
    [({112: 0.0, 116: 9.0}, 1), ({112: 2.0, 116: np.nan}, 2), ({76: 0.0}, 1), ({108: 0.0}, 1)],
    ids=["no slope", "no intercept", "no qfac", "no offset"],
)
def test_unset_fields_mean_what_the_standard_says(tmp_path, edits, scale):
    content = bytearray(nifti(tmp_path / "a.nii", IMAGE, None, GRID).read_bytes())
    for offset, value in edits.items():
        struct.pack_into("f", content, offset, value)
    (tmp_path / "a.nii").write_bytes(content)
    found = read_volume(tmp_path / "a.nii")
    np.testing.assert_array_equal(found.array, IMAGE * scale)
    assert (found.origin, found.direction) == ((-20, -10, -15), (1, 0, 0, 0, 1, 0, 0, 0, 1))


def nrrd(path, sizes, fields, content=b""):
    header = f"NRRD0004\ntype: double\ndimension: 3\nsizes: {sizes}\nendian: little\n{fields}\n\n"
    path.write_bytes(header.encode() + content)
    return path


def test_a_nrrd_in_centimetres(tmp_path):
    fields = "space: RAS\nspace directions: (-.05,0,0) (0,-.05,0) (0,0,.3)\nspace origin: (2,1,-1.5)\nencoding: raw"
    image = nrrd(tmp_path / "i.nrrd", "72 64 11", f'{fields}\nspace units: "cm" "cm" "cm"', IMAGE.tobytes())
    found = row(image=image, mask=nifti(tmp_path / "m.nii", MASK))
    assert (found["mean"], found["volume"]) == pytest.approx((MEAN, MASK.sum() * 0.75))


def test_a_small_file_that_claims_gigabytes_is_refused_by_its_size(tmp_path):
    content = bytearray(nifti(tmp_path / "a.nii", IMAGE).read_bytes()[:1000])
    struct.pack_into("3h", content, 42, 800, 800, 800)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(content))
    for path in (
        tmp_path / "a.nii.gz",
        nrrd(tmp_path / "a.nrrd", "800 800 800", "encoding: gzip", gzip.compress(b"0")),
    ):
        with pytest.raises(InputError, match="header promises"):
            read_volume(path)


@pytest.mark.parametrize("kind", ["u1", "i2"])
def test_labels_a_hair_off_whole_numbers_are_those_labels(tmp_path, kind):
    labels = MASK * 2.0 + np.roll(MASK, 25, axis=2) * 7
    mask, image = nifti(tmp_path / "m.nii", labels, dtype=kind), nifti(tmp_path / "i.nii", IMAGE)
    assert set(np.unique(nibabel.load(mask).get_fdata())) != {0, 2, 7}
    table = measured(image=image, mask=mask)
    assert list(table["roi"]) == ["2", "7"]
    assert list(table["mean"]) == pytest.approx([MEAN, IMAGE[labels == 7].mean()])
    assert radiomics(image, mask, ONLY_MEAN, 2)["original_firstorder_Mean"] == pytest.approx(MEAN)


@pytest.mark.parametrize(
    ("top", "how"), [(2, sitk.sitkLinear), *product([3, 13, 255], [sitk.sitkLinear, sitk.sitkBSpline])]
)
@pytest.mark.parametrize("shift_mm", [(0.2, 0.15, 0), (0.2, 0.15, 1.3)])
def test_an_interpolated_mask_is_refused(tmp_path, top, how, shift_mm):
    moved = sitk.Resample(as_image(MASK * float(top)), sitk.TranslationTransform(3, shift_mm), how)
    mask = save(tmp_path / "m.nii", np.rint(sitk.GetArrayFromImage(moved)).clip(0, 255).astype("u1"))
    with pytest.raises(InputError, match="was interpolated"):
        read_regions(mask, Volume.from_sitk(as_image(IMAGE)))
    with pytest.raises(InputError, match="was interpolated"):
        radiomics(as_image(IMAGE), mask, ONLY_MEAN)


def test_true_labels_that_touch_are_not_taken_for_interpolation(tmp_path):
    image, square = Volume(IMAGE), np.ones((1, 3, 3))
    shells = sum(ndimage.binary_dilation(MASK, square, steps).astype("u1") for steps in (3, 6)) + MASK
    assert len(read_regions(save(tmp_path / "shells.nii", shells), image)) == 3
    thirds = MASK * (1 + np.arange(72, dtype="u1") // 8)
    assert len(read_regions(save(tmp_path / "thirds.nii", thirds), image)) == 3
    margin = save(tmp_path / "margin.nii", ndimage.binary_dilation(MASK, square) + MASK)
    assert row(image=save(tmp_path / "i.nii", IMAGE), mask=margin, roi=2)["mean"] == pytest.approx(MEAN)
