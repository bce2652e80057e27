import shutil

import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from mri_files import SECRETS, save_rtstruct, save_series, square
from pydicom import uid
from scipy.spatial.transform import Rotation

from gleason.cohort.reading import is_exam
from gleason.core.errors import InputError
from gleason.mri.io.dicom.series import read_dicom
from gleason.mri.io.dicom.stacks import Choice
from gleason.mri.io.exam import list_exam

VOXELS = np.random.default_rng(0).integers(-200, 2000, (5, 6, 8))


def read_with_itk(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def assert_same(volume, image):
    np.testing.assert_array_equal(volume.array, sitk.GetArrayFromImage(image))
    expected = image.GetOrigin() + image.GetSpacing() + image.GetDirection()
    np.testing.assert_allclose(volume.origin + volume.spacing + volume.direction, expected, atol=1e-6)


@settings(max_examples=10)
@given(angles=st.tuples(*[st.floats(-180, 180)] * 3))
def test_shuffled_slices_at_any_angle_are_read_as_itk_reads_them(tmp_path_factory, angles):
    folder = tmp_path_factory.mktemp("series")
    orientation = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()[:2].ravel()
    save_series(folder, VOXELS, spacing=(0.4, 0.7, 3.3), orientation=orientation)
    np.testing.assert_array_equal(read_dicom(folder).array, VOXELS)
    assert_same(read_dicom(folder), read_with_itk(folder))


@pytest.mark.parametrize("series", ["dicom-prostatex/t2", "dicom-prostatex/adc", "dicom-seg/adc"])
def test_real_series_are_read_as_itk_reads_them(data, series):
    assert_same(read_dicom(data / "mri" / series), read_with_itk(data / "mri" / series))


def test_each_slice_is_rescaled_by_its_own_slope(tmp_path):
    save_series(tmp_path, VOXELS, tags=lambda index: {"RescaleSlope": 0.5 + index, "RescaleIntercept": -7})
    np.testing.assert_allclose(read_dicom(tmp_path).array, VOXELS * (0.5 + np.arange(5))[:, None, None] - 7)


@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_losslessly_compressed_files_give_the_same_voxels(tmp_path, compressor):
    voxels = np.random.default_rng(1).integers(-200, 2000, (2, 64, 64))
    writer = sitk.ImageFileWriter()
    writer.SetImageIO("GDCMImageIO")
    writer.SetCompressor(compressor)
    writer.KeepOriginalImageUIDOn()
    for path in save_series(tmp_path, voxels):
        writer.Execute(sitk.ReadImage(str(path)), str(path), True, -1)
        assert pydicom.dcmread(path).file_meta.TransferSyntaxUID.is_compressed
    np.testing.assert_array_equal(read_dicom(tmp_path).array, voxels)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(
    ("syntax", "encode", "tolerance"),
    [
        (uid.JPEGLSLossless, lambda bits, _: imagecodecs.jpegls_encode(bits), 0),
        (uid.JPEGLosslessSV1, lambda bits, _: imagecodecs.jpeg8_encode(bits, lossless=True, bitspersample=12), 0),
        (uid.JPEGExtended12Bit, lambda bits, _: imagecodecs.jpeg8_encode(bits, 100, bitspersample=12), 2),
        (uid.JPEG2000Lossless, lambda _, values: imagecodecs.jpeg2k_encode(values, codecformat="j2k"), 0),
        (uid.HTJ2KLossless, lambda _, values: imagecodecs.htj2k_encode(values, reversible=True), 0),
    ],
)
def test_every_kind_of_jpeg_is_decoded(tmp_path, syntax, encode, tolerance, signed):
    voxels = np.random.default_rng(1).integers(100, 1900, (2, 32, 32)).astype("i2" if signed else "u2")
    voxels[:, :16] *= 1 - 2 * signed
    for path, values in zip(save_series(tmp_path, voxels), voxels, strict=True):
        dataset = pydicom.dcmread(path)
        dataset.update({"BitsStored": 12, "HighBit": 11, "PixelRepresentation": int(signed)})
        dataset.PixelData = pydicom.encaps.encapsulate([encode(values.view("u2") & 0xFFF, values)])
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(path)
    np.testing.assert_allclose(read_dicom(tmp_path).array, voxels, atol=tolerance, rtol=0)


def test_copies_and_stray_files_change_nothing(tmp_path):
    paths = save_series(tmp_path, VOXELS)
    shutil.copy(paths[2], tmp_path / "copy (1).dcm")
    (tmp_path / "._1-1.dcm").write_bytes(b"resource fork")
    (tmp_path / "notes.txt").write_text("notes")
    np.testing.assert_array_equal(read_dicom(tmp_path).array, VOXELS)


def test_one_file_stands_for_its_series(tmp_path):
    save_series(tmp_path, VOXELS + 1, number=2)
    np.testing.assert_array_equal(read_dicom(save_series(tmp_path, VOXELS)[3]).array, VOXELS)


def test_a_gap_is_named(tmp_path):
    paths = save_series(tmp_path, VOXELS)
    paths[2].unlink()
    with pytest.raises(InputError, match=f"gap of 6 mm between {paths[1].name} and {paths[3].name}.*1 slice is miss"):
        read_dicom(tmp_path)


def test_the_real_series_with_a_missing_slice_is_refused(data):
    with pytest.raises(InputError, match=r"gap of 6 mm between 1-07\.dcm and 1-05\.dcm"):
        read_dicom(data / "mri/dicom-prostatex/hbv_missing_slice")


@pytest.mark.parametrize("kept_bytes", [140, 500, -20])
def test_a_truncated_file_is_named(tmp_path, kept_bytes):
    paths = save_series(tmp_path, VOXELS)
    paths[2].write_bytes(paths[2].read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=f"{paths[2].name} is damaged"):
        read_dicom(tmp_path)


def test_sheared_slices_are_refused(tmp_path):
    save_series(tmp_path, VOXELS, tags=lambda index: {"ImagePositionPatient": [index, 0, 3 * index]})
    with pytest.raises(InputError, match="drift sideways by 4 mm"):
        read_dicom(tmp_path)


@pytest.fixture
def exam(tmp_path):
    save_series(tmp_path / "a", VOXELS, 3, tags={"SeriesDescription": "T2 ax QUILLFEATHER_MRN-8675309 20200405"})
    for b_value in (800, 50):
        tags = {"DiffusionBValue": b_value, "SeriesDescription": "DWI"}
        save_series(tmp_path / "b", VOXELS + b_value, 12, prefix=f"b{b_value}", tags=tags)
    for time in (1, 0):
        save_series(tmp_path, VOXELS - time, 13, prefix=f"t{time}", tags={"InstanceNumber": 1 + time})
    save_rtstruct(tmp_path / "rs.dcm", {"Zebedee tumour": [square(0.2, 0.2, 2, 3)]})
    return tmp_path


@pytest.mark.parametrize(
    ("choice", "offset"), [("3", 0), ("b=50", 50), ("dwi, B = 800", 800), ("13 volume=1", 0), ("13 volume=2", -1)]
)
def test_a_volume_is_chosen_by_series_b_value_or_place(exam, choice, offset):
    np.testing.assert_array_equal(read_dicom(exam, choice).array, VOXELS + offset)


@pytest.mark.parametrize("choice", ["", "12", "99", "b=1400"])
def test_the_choices_are_listed_without_the_patients_identity(exam, choice):
    with pytest.raises(InputError, match=r"'12 b=50'.*'12 b=800'") as raised:
        read_dicom(exam, choice)
    assert not any(secret.lower() in str(raised.value).lower() for secret in SECRETS)


def test_an_exam_is_listed_without_the_patients_identity(exam):
    table = list_exam(exam)
    assert list(table["choose"]) == ["3", "12 b=50", "12 b=800", "13 volume=1", "13 volume=2", "* tumour"]
    assert not any(secret.lower() in table.to_csv().lower() for secret in SECRETS)


def test_time_points_with_a_slice_missing_are_not_mixed(exam):
    (exam / "t013-2").unlink()
    with pytest.raises(InputError, match="files are missing"):
        read_dicom(exam, "13")


@pytest.mark.parametrize(
    ("maker", "tag", "raw"),
    [
        ("SIEMENS", 0x0019100C, b"1400"),
        ("GE MEDICAL SYSTEMS", 0x00431039, b"1000001400\\8\\0\\0"),
        ("Philips Healthcare", 0x20011003, np.float32(1400).tobytes()),
    ],
)
def test_b_values_are_found_in_private_tags_that_lost_their_type(tmp_path, maker, tag, raw):
    save_series(tmp_path, VOXELS, tags={"Manufacturer": maker, tag: pydicom.DataElement(tag, "OB", raw)})
    np.testing.assert_array_equal(read_dicom(tmp_path, "b=1400").array, VOXELS)


@given(st.sampled_from(["", "7", "ep2d b50"]), st.none() | st.integers(0, 5000), st.none() | st.integers(1, 99))
def test_a_choice_reads_back_as_it_is_printed(series, b_value, volume):
    assert Choice.parse(str(Choice(series, b_value, volume))) == Choice(series, b_value, volume)


def test_the_real_exam_is_listed(data):
    table = list_exam(data / "mri/dicom-prostatex")
    assert list(table["choose"]) == ["4", "6 b=50", "6 b=400", "6 b=800", "7", "8", "3"]
    assert list(table["problem"].str.contains("gap of 6 mm")) == [False] * 5 + [True, False]


@pytest.mark.parametrize(("choice", "name"), [("volume=1", "e1"), ("volume=2", "e2_fieldmaphz")])
def test_the_multi_frame_file_matches_its_reference_conversions(data, choice, name):
    folder = data / "mri/dicom-enhanced"
    ours = sitk.DICOMOrient(read_dicom(folder / "IM_0027_fMAP.dcm", choice).to_sitk())
    reference = sitk.DICOMOrient(sitk.ReadImage(folder / f"Philips_WIP_B0_NS_801_{name}.nii"))
    expected = sitk.GetArrayFromImage(reference)
    if name == "e1":  # the converter also divided the magnitudes by Philips' private scale slope
        frame = pydicom.dcmread(folder / "IM_0027_fMAP.dcm").PerFrameFunctionalGroupsSequence[0]
        expected = expected * frame[0x2005140F][0][0x2005100E].value * frame[0x00289145][0].RescaleSlope
    np.testing.assert_allclose(sitk.GetArrayFromImage(ours), expected, rtol=1e-5, atol=0.01)  # a step is 0.24 or more
    np.testing.assert_allclose(ours.GetOrigin(), reference.GetOrigin(), atol=1e-3)
    np.testing.assert_allclose(ours.GetDirection(), reference.GetDirection(), atol=1e-5)
    np.testing.assert_allclose(ours.GetSpacing(), reference.GetSpacing(), atol=1e-4)


@pytest.mark.parametrize(
    "tags",
    [
        lambda index: {"SeriesInstanceUID": f"1.2.3.{index}"},
        lambda index: {"EchoTime": 104 + index % 2},
        lambda index: {"TemporalPositionIdentifier": index + 1},
    ],
    ids=["series", "echo time", "time point"],
)
def test_a_tag_that_varies_by_slice_does_not_split_a_volume(tmp_path, tags):
    paths = save_series(tmp_path, VOXELS, tags=tags)
    for path in (tmp_path, paths[2]):
        np.testing.assert_array_equal(read_dicom(path).array, VOXELS)
        assert list_exam(path)["size"].tolist() == ["8 × 6 × 5"]


def test_an_old_export_with_no_preamble_and_decimal_commas_is_read(tmp_path):
    for path in save_series(tmp_path, VOXELS, spacing=(0.5, 0.5, 3.5), tags={"RescaleSlope": "2.25"}):
        dataset = pydicom.dcmread(path)
        dataset.preamble, dataset.file_meta = None, pydicom.dataset.FileMetaDataset()
        dataset.save_as(path, implicit_vr=True, little_endian=True)
        path.write_bytes(path.read_bytes().replace(b"2.25", b"2,25").replace(b"3.5 ", b"3,5 "))
    volume = read_dicom(tmp_path)
    np.testing.assert_array_equal(volume.array, VOXELS * 2.25)
    assert volume.spacing == (0.5, 0.5, 3.5)
    assert is_exam(tmp_path)


def test_a_localiser_in_the_series_is_passed_over(tmp_path):
    save_series(tmp_path, VOXELS)
    localiser = {"ImageType": ["DERIVED", "SECONDARY", "LOCALIZER"]}
    save_series(tmp_path, VOXELS[:1], orientation=(0, 1, 0, 0, 0, -1), prefix="scout", tags=localiser)
    np.testing.assert_array_equal(read_dicom(tmp_path).array, VOXELS)


def test_a_series_that_lacks_every_other_slice_is_refused(tmp_path):
    for path in save_series(tmp_path, VOXELS, tags={"SpacingBetweenSlices": 3})[1::2]:
        path.unlink()
    with pytest.raises(InputError, match="6 mm apart, where their headers say 3 mm"):
        read_dicom(tmp_path)


def test_a_spacing_that_states_the_gap_between_slices_is_no_missing_slice(tmp_path):
    save_series(tmp_path, VOXELS, tags={"SpacingBetweenSlices": 0.5, "SliceThickness": 2.5})
    assert read_dicom(tmp_path).spacing[2] == 3


def test_linked_folders_are_followed_once(tmp_path):
    save_series(tmp_path / "archive", VOXELS)
    (exam := tmp_path / "exam").mkdir()
    for name, target in {"t2": tmp_path / "archive", "here": exam, "again": exam}.items():
        (exam / name).symlink_to(target)
    np.testing.assert_array_equal(read_dicom(exam).array, VOXELS)
