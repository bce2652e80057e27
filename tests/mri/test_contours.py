"""RTSTRUCTs against the masks that they were traced from, and against hand-worked areas."""

import cv2
import numpy as np
import pydicom
import pytest
from mri_files import item, lesion, measured, save, save_rtstruct, save_series, square, voxels_of
from scipy import ndimage

from gleason import InputError
from gleason.mri.geometry.volume import Volume
from gleason.mri.io.dicom.series import read_dicom
from gleason.mri.io.masks import read_regions

IMAGE, MASK = lesion()
GRID = Volume(IMAGE, spacing=(0.5, 0.5, 3))
OBLIQUE = (0.96, 0.28, 0, -0.168, 0.576, 0.8)
CLOSED = {"ContourGeometricType": "CLOSED_PLANAR"}


def voxels(path, image=GRID):
    return voxels_of(read_regions(path)[0], image)


def ragged(seed):
    """Blobs with holes and islands on slices far apart, a lone voxel, and a line of them."""
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=IMAGE.shape), (0, 2, 2)) > 0.02
    mask[[0, 2, 3, 5, 6, 8, 9, 10]] = False
    mask[10, 5, 5] = mask[10, 20, 10:15] = True
    return mask


def traced(mask, image, decimals=3):
    contours = []
    for z, plane in enumerate(mask):
        for path in cv2.findContours(plane.astype("u1"), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            contours.append([(image.affine[:3] @ [z, y, x, 1]).round(decimals) for x, y in path[:, 0]])
    return {"lesion": contours}


@pytest.mark.parametrize(("seed", "decimals"), [(0, 3), (1, 2), (2, 1)])
def test_contours_through_voxel_centres_give_their_mask_back(tmp_path, seed, decimals):
    save_series(tmp_path / "t2", IMAGE, orientation=OBLIQUE, spacing=(0.7, 0.7, 3))
    image, mask = read_dicom(tmp_path / "t2"), ragged(seed)
    path = save_rtstruct(tmp_path / "rs.dcm", traced(mask, image, decimals), tags=CLOSED)
    np.testing.assert_array_equal(voxels(path, image), mask)


@pytest.mark.parametrize("where", [np.s_[3, 5, 5], np.s_[3, 5, 5:9], np.s_[3:6, 5:9, 5]])
def test_a_lone_voxel_or_line_is_a_region(tmp_path, where):
    mask = np.zeros(IMAGE.shape, bool)
    mask[where] = True
    np.testing.assert_array_equal(voxels(save_rtstruct(tmp_path / "rs.dcm", traced(mask, GRID), tags=CLOSED)), mask)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_what_rt_utils_writes_is_read_as_it_reads_it(tmp_path, seed):
    rt_utils = pytest.importorskip("rt_utils")
    tags = {"SeriesDate": "20200405", "SeriesTime": "120000"}
    save_series(tmp_path / "t2", IMAGE[..., :64], orientation=OBLIQUE, tags=tags)
    mask, structures = ragged(seed)[..., :64], rt_utils.RTStructBuilder.create_new(str(tmp_path / "t2"))
    structures.add_roi(mask.transpose(1, 2, 0), name="lesion")
    structures.save(str(tmp_path / "rs.dcm"))
    np.testing.assert_array_equal(voxels(tmp_path / "rs.dcm", read_dicom(tmp_path / "t2")), mask)


def test_traced_contours_reach_another_sequence_as_their_mask_does(tmp_path):
    images = {"image_t2": save(tmp_path / "a.nii", IMAGE)}
    images["image_z"] = save(tmp_path / "b.nii", IMAGE[:, ::2, ::2], spacing=(1, 1, 3), origin=(0.2, 0.2, 0))
    masks = save_rtstruct(tmp_path / "rs.dcm", traced(MASK, GRID), tags=CLOSED), save(tmp_path / "m.nii", MASK)
    found, expected = (measured(**images, mask=mask)[["mean", "volume"]] for mask in masks)
    np.testing.assert_array_equal(found, expected)


def test_contours_three_slices_apart_stand_for_a_slice_each(tmp_path):
    mask = save_rtstruct(tmp_path / "rs.dcm", {"a": [square(1.2, 2.2, 5, z) for z in (3, 12, 21)]})
    found = measured(image=save(tmp_path / "i.nii", IMAGE), mask=mask).iloc[0]
    assert found["volume"] == 3 * 5 * 5 * 3
    assert "skip slices" in found["message"]


def test_thin_slices_are_skipped_if_the_file_names_them_or_states_their_thickness(tmp_path):
    uids = [pydicom.dcmread(path).SOPInstanceUID for path in save_series(tmp_path / "t2", IMAGE, spacing=(0.5, 0.5, 1))]
    image, structures = read_dicom(tmp_path / "t2"), {"a": [square(1.2, 2.2, 5, z) for z in (2, 5, 8)]}
    named = {"ContourImageSequence": [item(ReferencedSOPInstanceUID=uids[2])]}
    for tags, slices in [(named, 3), ({"ContourSlabThickness": 1}, 3), ({}, 9)]:
        assert voxels(save_rtstruct(tmp_path / "rs.dcm", structures, tags=tags), image).sum() == 100 * slices


BIG, HOLE, ISLAND = square(1.2, 1.2, 10, 3), square(3.2, 3.2, 6, 3), square(5.2, 5.2, 2, 3)
KEYHOLE = [*BIG, BIG[0], HOLE[0], *HOLE[::-1]]


@pytest.mark.parametrize(
    ("contours", "kind", "area_mm2"),
    [
        ([BIG, BIG], "CLOSED_PLANAR", 100),
        ([BIG, np.roll(BIG, 1, 0)[::-1] + np.array([0.01, 0, 0]), BIG], "CLOSED_PLANAR", 100),
        ([HOLE, BIG, HOLE, BIG], "CLOSED_PLANAR", 64),
        ([ISLAND, BIG, HOLE], "CLOSED_PLANAR", 68),
        ([BIG, square(6.2, 6.2, 10, 3)], "CLOSED_PLANAR", 175),
        ([BIG, square(6.2, 6.2, 10, 3)], "CLOSEDPLANAR_XOR", 150),
        ([KEYHOLE], "CLOSED_PLANAR", 64),
    ],
    ids=["twice", "nearly twice", "ring twice", "island", "overlap", "xor", "keyhole"],
)
def test_contours_of_one_plane_combine(tmp_path, contours, kind, area_mm2):
    path = save_rtstruct(tmp_path / "rs.dcm", {"a": contours}, tags={"ContourGeometricType": kind})
    assert voxels(path).sum() * 0.25 == area_mm2


def test_a_contour_too_long_for_its_type_is_read(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 5000, endpoint=False)
    circle = np.c_[15.1 + 8 * np.cos(angles), 15.1 + 8 * np.sin(angles), np.full(5000, 3)]
    with pytest.warns(UserWarning, match="UN"):
        path = save_rtstruct(tmp_path / "rs.dcm", {"a": [circle]})
    assert voxels(path).sum() == (np.hypot(*(np.indices((64, 72)) * 0.5 - 15.1)) < 8).sum()


def test_a_contour_of_ten_metres_is_refused(tmp_path):
    with pytest.raises(InputError, match="span 10,000 × 10,000"):
        voxels(save_rtstruct(tmp_path / "rs.dcm", {"a": [square(0, 0, 10_000, 3)]}))
