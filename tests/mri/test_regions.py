import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from mri_files import SECRETS, as_image, save, save_rtstruct, save_series, square, voxels_of

from gleason.core.errors import InputError
from gleason.mri.geometry.volume import Volume
from gleason.mri.io.dicom.series import read_dicom
from gleason.mri.io.masks import labels_in, pick, read_regions, roi_of
from gleason.mri.io.region import refuse_other_frame
from gleason.mri.io.volume_files import read_volume

SHAPE = (7, 20, 24)


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return save_series(tmp_path_factory.mktemp("series"), np.arange(np.prod(SHAPE)).reshape(SHAPE))


@pytest.fixture(scope="module")
def image(series):
    return read_dicom(series[0].parent)


def test_the_real_rtstruct_matches_ibsis_raster(data):
    folder = data / "mri/dicom-rtstruct"
    image = read_dicom(folder / "dicom/image")
    ours = voxels_of(pick(read_regions(folder / "dicom/mask"), "gtv_mass_mr_t1"), image)
    theirs = voxels_of(read_regions(folder / "MR_T1_mask.nii.gz")[0], image)
    assert ours.sum() == theirs.sum() == 17_090
    assert 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) >= 0.99


def test_contours_have_holes_and_skip_slices(tmp_path, image):
    outer = [square(1.2, 2.2, 5, z) for z in (3, 6, 15)]
    path = save_rtstruct(tmp_path / "rs.dcm", {"marker": [[(1, 1, 3)]], "ring": [*outer, square(2.2, 3.2, 1, 6)]})
    expected = np.zeros(SHAPE, bool)
    expected[[1, 2, 5], 5:15, 3:13] = True
    expected[2, 7:9, 5:7] = False
    (ring,) = read_regions(path)
    np.testing.assert_array_equal(voxels_of(ring, image), expected)


def test_contours_fill_their_slabs_on_a_finer_or_turned_grid(tmp_path):
    (box,) = read_regions(save_rtstruct(tmp_path / "rs.dcm", {"box": [square(1.2, 2.2, 5, z) for z in (3, 6, 9)]}))
    fine = as_image(np.zeros((20, 20, 24)), spacing=(0.5, 0.5, 1))
    for grid in (fine, sitk.PermuteAxes(fine, (2, 0, 1))):
        assert voxels_of(box, Volume.from_sitk(grid)).sum() * 0.25 == 5 * 5 * 9


def test_contours_outside_the_image_or_its_frame_of_reference_fail(tmp_path, image):
    (far,) = read_regions(save_rtstruct(tmp_path / "far.dcm", {"a": [square(1.2, 2.2, 5, 60)]}))
    with pytest.raises(InputError, match=r"4[01] mm outside"):
        voxels_of(far, image)
    (other,) = read_regions(save_rtstruct(tmp_path / "other.dcm", {"a": [square(1.2, 2.2, 5, 6)]}, frame="1.2.3"))
    with pytest.raises(InputError, match="another DICOM frame of reference"):
        refuse_other_frame(other.source, other.frame_of_reference, image)
    assert voxels_of(other, image).sum() == 100


def test_a_name_that_holds_the_patients_still_picks_but_is_not_shown(tmp_path):
    regions = read_regions(save_rtstruct(tmp_path / "rs.dcm", {"GTV Quillfeather": [square(1, 2, 5, 6)]}))
    assert roi_of(pick(regions, "GTV Quillfeather"), regions) == "GTV *"
    with pytest.raises(InputError, match=r"1 'GTV \*'") as raised:
        pick(regions, "CTV")
    assert not any(secret in str(raised.value) for secret in SECRETS)


@pytest.mark.slow
def test_the_real_segs_four_segments_are_highdicoms(data):
    highdicom = pytest.importorskip("highdicom")
    image = read_dicom(data / "mri/dicom-seg/adc")
    regions = read_regions(data / "mri/dicom-seg/seg")
    sources = sorted(
        map(pydicom.dcmread, (data / "mri/dicom-seg/adc").iterdir()), key=lambda each: each.ImagePositionPatient[2]
    )
    theirs = highdicom.seg.segread(data / "mri/dicom-seg/seg/1-1.dcm").get_pixels_by_source_instance(
        [source.SOPInstanceUID for source in sources], ignore_spatial_locations=True
    )
    for index, name in enumerate(["Normal", "Peripheral zone of the prostate", "Lesion", "Prostate"]):
        np.testing.assert_array_equal(voxels_of(pick(regions, name), image), theirs[..., index])
    assert pick(regions, "TumorROI_PZ_1") is pick(regions, "3") is pick(regions, "lesion")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.filterwarnings("ignore")
def test_a_seg_without_its_empty_frames_lands_on_the_right_slices(tmp_path, series, image, kind):
    pytest.importorskip("highdicom")
    from highdicom.seg import Segmentation, SegmentDescription
    from highdicom.sr import CodedConcept

    masks = np.zeros((*SHAPE, 2), np.uint8)
    masks[[1, 5], 3:8, 4:11, 0] = masks[3, 10:13, 2:5, 1] = 1
    tissue = CodedConcept("85756007", "SCT", "Tissue")
    described = [SegmentDescription(number, "twin", tissue, tissue, "MANUAL") for number in (1, 2)]
    sources = list(map(pydicom.dcmread, series))
    seg = Segmentation(sources, masks.copy(), kind, described, "1.2.3", 9, "1.2.4", 1, "maker", "model", "1", "1")
    seg.save_as(tmp_path / "seg.dcm")
    regions = read_regions(tmp_path / "seg.dcm")
    assert [roi_of(region, regions) for region in regions] == ["1", "2"]
    np.testing.assert_array_equal(np.stack([voxels_of(region, image) for region in regions], -1), masks)
    with pytest.raises(InputError, match="2 regions for 'twin'"):
        pick(regions, "twin")
    with pytest.raises(InputError, match="swapped"):
        read_dicom(tmp_path / "seg.dcm")


@pytest.mark.parametrize(("values", "labels"), [((0, 0), []), ((5, 2), ["2", "5"])])
def test_the_labels_of_a_mask_are_listed(tmp_path, values, labels):
    mask = np.zeros(SHAPE, np.uint8)
    mask[2, 3:6, 3:6], mask[4, 10:14, 10:14] = values
    assert labels_in(save(tmp_path / "mask.nii.gz", mask)) == labels


def test_the_overlapping_slicer_file_keeps_each_segment_whole(data):
    folder = data / "mri/slicer-seg/data"
    image = read_volume(folder / "CTChest4.nrrd")
    layered = read_regions(folder / "SegmentationOverlapping.seg.nrrd")
    layers = sitk.GetArrayFromImage(sitk.ReadImage(folder / "SegmentationOverlapping.seg.nrrd"))
    sphere, lung = (voxels_of(pick(layered, name), image) for name in ("overlapping sphere", "right lung"))
    np.testing.assert_array_equal(sphere, layers[..., 1] == 1)
    np.testing.assert_array_equal(lung, layers[..., 0] == 5)
    assert len(layered) == 8
    assert (sphere & lung).any()
    assert pick(read_regions(folder / "Segmentation.seg.nrrd"), "5").name == "right lung"


def test_an_old_slicer_file_has_a_layer_per_segment(tmp_path, image):
    layers = np.zeros((*SHAPE, 2), np.uint8)
    layers[2, 3:8, 4:9, 0] = layers[2, 5:9, 6:9, 1] = 1
    stored = as_image(layers)
    for index, name in enumerate(["gland", "tumour"]):
        stored.SetMetaData(f"Segment{index}_Name", name)
    regions = read_regions(save(tmp_path / "old.seg.nrrd", stored))
    np.testing.assert_array_equal(voxels_of(pick(regions, "Tumour"), image), layers[..., 1])


def test_a_folder_with_two_segmentations_lists_them(tmp_path):
    for name in ("first.dcm", "second.dcm"):
        save_rtstruct(tmp_path / name, {"a": [square(1, 2, 5, 6)]})
    with pytest.raises(InputError, match=r"first\.dcm, second\.dcm"):
        read_regions(tmp_path)
