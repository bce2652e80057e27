"""`gleason.mri.radiomics` on input as people bring it."""

import gzip
import math
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from mri_files import SPACING, as_image, lesion, save, save_rtstruct, save_series, square

from gleason import InputError
from gleason.mri import radiomics

IMAGE, MASK = lesion()
FILTERED = {"imageType": {"LoG": {"sigma": [1.0]}, "Wavelet": {}, "Gradient": {}}, "featureClass": {"glszm": None}}


def of(image=IMAGE, mask=MASK, params=None):
    return radiomics(*(as_image(given) if isinstance(given, np.ndarray) else given for given in (image, mask)), params)


@pytest.fixture(scope="module")
def clean():
    return pytest.approx(of(), rel=1e-9)


def test_the_default_is_107_plain_numbers():
    found = of()
    assert len(found) == 107
    assert all(type(value) is float and math.isfinite(value) for value in found.values())
    assert found["original_firstorder_Mean"] == pytest.approx(IMAGE[MASK > 0].mean())


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".NII.GZ", ".nrrd", ".nhdr", ".mha", ".mhd"])
@pytest.mark.parametrize("kind", ["i2", "u2", "i8", "f4"])
def test_each_format_gives_the_same(tmp_path, clean, suffix, kind):
    names = [f"{name}{suffix}" for name in ("bild ä", "maske")]
    for name, array in zip(names, (IMAGE, MASK), strict=True):
        save(tmp_path / name.lower(), array.astype(kind)).rename(tmp_path / name)
    assert radiomics(tmp_path / names[0], str(tmp_path / names[1])) == clean


def test_a_dicom_folder_with_an_rtstruct(tmp_path):
    save_series(tmp_path / "t2", IMAGE)
    contours = {"Gland": [square(4.75, 4.75, 20, 15)], "Lesion": [square(9.75, 9.75, 5, z) for z in (12, 15)]}
    box = np.zeros_like(MASK)
    box[4:6, 20:30, 20:30] = 1
    found = radiomics(tmp_path / "t2", save_rtstruct(tmp_path / "rs.dcm", contours), label="lesion")
    assert found == pytest.approx(of(mask=box))


def test_a_nifti_is_rescaled_and_may_be_compressed_in_parts(tmp_path, clean):
    content = bytearray(save(tmp_path / "a.nii", (2 * (IMAGE - 1000)).astype("i2")).read_bytes())
    content[112:120] = np.array([0.5, 1000], "<f4").tobytes()
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(content[:5000]) + gzip.compress(content[5000:]))
    assert of(tmp_path / "a.nii.gz") == clean


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.9])
def test_a_file_that_is_cut_short_is_refused(tmp_path, suffix, kept):
    path = save(tmp_path / f"cut{suffix}", IMAGE)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"cut{suffix} (is cut short|cannot be read)"):
        of(path)


@pytest.mark.parametrize(
    "mask",
    [
        as_image(MASK, origin=(0.001, -0.001, 0.001)),
        as_image(MASK)[20:50, 15:45, 2:9],
        as_image(MASK)[::-1, :, ::-1],
        sitk.PermuteAxes(as_image(MASK), [2, 0, 1]),
        sitk.Expand(as_image(MASK), [3, 3, 3], sitk.sitkNearestNeighbor),
        sitk.JoinSeries([as_image(MASK)]),
        *(MASK * label for label in (255, 3, np.float32(0.0039))),
        np.where(MASK, 1, np.nan),
        MASK + 2 * np.roll(MASK, 25, axis=2),
    ],
)
def test_the_same_voxels_give_the_same_features(clean, mask):
    assert of(mask=mask) == clean


def test_a_label_picks_its_region(clean):
    assert of(mask=2 * MASK + np.roll(MASK, 25, axis=2), params={"label": np.int64(2)}) == clean


def test_an_all_ones_mask_is_the_whole_image():
    assert of(mask=np.ones_like(MASK))["original_shape_VoxelVolume"] == MASK.size * math.prod(SPACING)


@pytest.mark.parametrize(
    ("image", "mask", "params", "message"),
    [
        (IMAGE, 0 * MASK, None, "is empty"),
        (IMAGE, 3 * MASK, {"label": 1}, "no label 1. Its labels are 3"),
        (IMAGE, 2 * MASK + 5 * np.roll(MASK, 25, axis=2), None, "Its labels are 2, 5"),
        (IMAGE, as_image(MASK, origin=(0, 0, 64.5)), None, "lies 42 mm outside the image"),
        (IMAGE, as_image(MASK, origin=(20, 0, 0)), None, "% of the mask lies outside"),
        (MASK, IMAGE, None, "swapped"),
        (IMAGE, MASK * IMAGE / 2000, None, "Threshold it"),
        (np.where(MASK, np.nan, IMAGE), MASK, None, f"NaN or infinite in {MASK.sum()} of"),
        (np.stack([IMAGE] * 3, axis=-1), MASK, None, "3 values per voxel"),
        (sitk.JoinSeries([as_image(IMAGE)] * 2), MASK, None, "is 4D"),
        ("absent.nii.gz", MASK, None, "absent.nii.gz does not exist"),
        (IMAGE.tolist(), MASK, None, "Give a path or a SimpleITK image"),
        (IMAGE * 100, MASK, {"binWidth": 1}, "grey levels, above the limit of 4,096"),
        (IMAGE, MASK, {"resampledPixelSpacing": [0.001] * 3}, "Is it in millimetres"),
        (IMAGE, MASK, {"resampledPixelSpacing": [1, 1]}, "has 2 values"),
        (IMAGE, MASK, {"resegmentRange": [5000]}, "Widen the range"),
        (IMAGE, MASK, {"minimumROISize": 5000}, "minimumROISize 5000"),
        (0 * IMAGE, MASK, {"normalize": True}, "cannot be normalised"),
    ],
)
def test_bad_input_is_refused_with_its_cause(image, mask, params, message):
    with pytest.raises(InputError, match=message):
        of(image, mask, params)


def test_a_region_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("gleason.mri.features.preprocessing.MAX_REGION_VOXELS", 1000)
    with pytest.raises(InputError, match="above the limit of 1,000"):
        of()


@pytest.mark.parametrize(
    ("part", "undefined"),
    [
        (np.s_[5, 30, 30], ("glcm", "glrlm", "ngtdm", "Elongation", "Flatness")),
        (np.s_[5, 30, 30:32], ("RobustMean",)),
        (np.s_[5, 25:35, 25:35], ()),
    ],
)
def test_a_tiny_lesion_has_every_column_and_nan_for_the_undefined(part, undefined):
    mask = np.zeros_like(MASK)
    mask[part] = 1
    found = of(mask=mask)
    assert list(found) == list(of())
    assert found["original_firstorder_Mean"] == pytest.approx(IMAGE[part].mean())
    assert [name for name in found if math.isnan(found[name])] == [n for n in found if any(u in n for u in undefined)]


def test_a_range_under_one_bin_is_a_flat_region_as_in_pyradiomics():
    assert of(IMAGE * 1e-6)["original_glszm_ZonePercentage"] == 1 / MASK.sum()


@pytest.mark.parametrize("params", [None, FILTERED, {"resampledPixelSpacing": [1, 1, 1]}])
def test_nan_far_from_the_lesion_has_no_effect(tmp_path, params):
    image = IMAGE.copy()
    image[:, :3], image[0, -1, -1] = np.nan, np.inf
    assert of(save(tmp_path / "a.nii", image), params=params) == pytest.approx(of(params=params), rel=1e-6)


def test_normalising_leaves_nan_out():
    image = np.where(np.indices(IMAGE.shape)[1] < 3, np.nan, IMAGE)
    expected = (IMAGE[MASK > 0].mean() - np.nanmean(image)) / np.nanstd(image, ddof=1)
    assert of(image, params={"normalize": True})["original_firstorder_Mean"] == pytest.approx(expected)


def test_a_2d_image_is_described_as_a_slice_is():
    params = {"featureClass": {"shape2D": None, "glcm": None}, "imageType": {"Wavelet": {}}}
    flat = radiomics(as_image(IMAGE)[:, :, 5], as_image(MASK)[:, :, 5], params)
    assert flat == pytest.approx(of(IMAGE[5:6], MASK[5:6], params | {"force2D": True}))


def test_a_filter_that_the_image_is_too_small_for_leaves_its_columns_empty():
    found = of(IMAGE[4:7], MASK[4:7], FILTERED)
    assert list(found) == list(of(params=FILTERED))
    assert all(math.isnan(value) == name.startswith("log") for name, value in found.items())


def test_a_few_features_load_only_what_they_need(tmp_path):
    script = """
import sys
from gleason.mri import radiomics
radiomics(*sys.argv[1:], {"featureClass": {"firstorder": ["Mean"], "glrlm": ["RunVariance"], "glszm": None}})
print(*sys.modules)"""
    paths = save(tmp_path / "a.nii.gz", IMAGE), save(tmp_path / "b.nii.gz", MASK)
    loaded = set(subprocess.check_output([sys.executable, "-c", script, *paths], text=True).split())
    families = {name.rpartition(".")[2] for name in loaded if name.startswith("gleason.mri.features.families.")}
    assert families & {"glszm", "glcm", "gldm", "ngtdm", "shape"} == {"glszm"}
    assert not loaded & {"pandas", "sklearn", "matplotlib", "pywt", "SimpleITK"}  # nibabel itself imports pydicom
