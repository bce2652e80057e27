"""What the numbers in DICOM frames stand for, and frames that are laid out unusually."""

import struct

import numpy as np
import pydicom
import pytest
from mri_files import item, lesion, measured, save, save_series, voxels_of
from pydicom import DataElement

from gleason import InputError
from gleason.mri.io.dicom.series import read_dicom
from gleason.mri.io.masks import read_regions

IMAGE, MASK = lesion()
STORED = np.arange(60).reshape(3, 4, 5)


def line(slope, intercept=0.0, first=None, last=None):
    mapping = item(RealWorldValueSlope=slope, RealWorldValueIntercept=intercept)
    if first is not None:
        mapping.add_new("RealWorldValueFirstValueMapped", "SS", first)
        mapping.add_new("RealWorldValueLastValueMapped", "SS", last)
    return mapping


def real_world(*items):
    return {"RealWorldValueMappingSequence": list(items)}


@pytest.mark.parametrize(
    ("tags", "remark"),
    [
        (real_world(line(2.0)), ""),
        (real_world(line(2.0)) | {"RescaleSlope": 2, "RescaleIntercept": 0}, ""),
        (
            real_world(line(2.0)) | {"RescaleSlope": 3, "RescaleIntercept": 0},
            "another rescaling (slope 3,",
        ),
        (real_world(line(2.0), line(0.002)), "2 real-world value mappings; the first is used"),
    ],
)
def test_a_real_world_mapping_is_applied_once(tmp_path, tags, remark):
    save_series(tmp_path / "a", IMAGE, tags=tags)
    found = measured(image=tmp_path / "a", mask=save(tmp_path / "mask.nii", MASK)).iloc[0]
    assert found["mean"] == pytest.approx(2 * IMAGE[MASK == 1].mean())
    assert remark in found["message"]
    assert bool(remark) == bool(found["message"])


def test_mappings_in_pieces_and_tables(tmp_path):
    table = item(RealWorldValueLUTData=(np.arange(20.0, 50) ** 2).tolist())
    table.add_new("RealWorldValueFirstValueMapped", "SS", 20)
    save_series(tmp_path, STORED, tags=real_world(line(0.5, 1.0, 0, 19), table))
    expected = np.select([STORED < 20, STORED < 50], [STORED / 2 + 1, STORED**2], np.nan)
    np.testing.assert_array_equal(read_dicom(tmp_path).array, expected)


def test_a_modality_lut_is_applied_as_by_pydicom(tmp_path):
    lut = item()
    lut.add_new("LUTDescriptor", "US", [40, 10, 16])
    lut.add_new("LUTData", "OW", (np.arange(40, dtype="<u2") ** 2 + 5).tobytes())
    paths = save_series(tmp_path, STORED, tags={"ModalityLUTSequence": [lut]})
    expected = [pydicom.pixels.apply_modality_lut(each.pixel_array, each) for each in map(pydicom.dcmread, paths)]
    np.testing.assert_array_equal(read_dicom(tmp_path).array, expected)


def multi_frame(path, template, slices, pixels, shared=None, own=lambda _: {}, **tags):
    dataset = pydicom.dcmread(template)
    dataset.update({"NumberOfFrames": len(slices), "PixelData": pixels, "SOPInstanceUID": pydicom.uid.generate_uid()})
    dataset.update(tags | {"SharedFunctionalGroupsSequence": [item(**shared or {})]})
    dataset.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 3 * z])], **own(z)) for z in slices
    ]
    path.parent.mkdir(exist_ok=True)
    dataset.save_as(path)
    return path


def test_each_enhanced_frame_has_its_own_mapping_in_every_part_of_a_concatenation(tmp_path):
    template, shared = save_series(tmp_path / "classic", STORED)[0], real_world(line(10.0))
    for name, slices in {"a": [0, 1], "b": [2]}.items():
        pixels, own = STORED[slices].astype("i2").tobytes(), lambda z: real_world(line(z + 0.5)) if z else {}
        multi_frame(tmp_path / "parts" / name, template, slices, pixels, shared, own, ConcatenationUID="1.2.3")
    expected = STORED * np.array([10, 1.5, 2.5])[:, None, None]
    np.testing.assert_array_equal(read_dicom(tmp_path / "parts/a").array, expected)


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("stated_step", [3, 9])
def test_one_bit_frames_that_do_not_end_on_a_byte(tmp_path, padded, stated_step):
    mask, slices = np.zeros((10, 7, 7), bool), [0, 3, 6, 9]
    mask[slices] = np.random.default_rng(0).random((4, 7, 7)) < 0.5
    packed = np.packbits(mask[slices].reshape(4 if padded else 1, -1), 1, bitorder="little").tobytes()
    template = save_series(tmp_path / "t2", np.zeros(mask.shape))[0]
    tags = {"Modality": "SEG", "BitsAllocated": 1, "BitsStored": 1, "SegmentSequence": [item(SegmentNumber=1)]}
    shared = {"SegmentIdentificationSequence": [item(ReferencedSegmentNumber=1)]}
    seg = multi_frame(tmp_path / "seg", template, slices, packed, shared, SpacingBetweenSlices=stated_step, **tags)
    np.testing.assert_array_equal(voxels_of(read_regions(seg)[0], read_dicom(tmp_path / "t2")), mask)


@pytest.mark.parametrize(
    "tags",
    [
        {"ImageType": ["ORIGINAL", "PRIMARY", "DIFFUSION", "NONE", "ND", "MOSAIC"]},
        {"Manufacturer": "SIEMENS", 0x0019100A: DataElement(0x0019100A, "US", 12)},
    ],
)
def test_a_mosaic_is_refused_by_name(tmp_path, tags):
    save_series(tmp_path, STORED[:1], tags=tags)
    with pytest.raises(InputError, match=r"is a mosaic.*dcm2niix"):
        read_dicom(tmp_path)


def siemens_header(b_value):
    text = f"{b_value}\0".encode().ljust(8, b"\0")
    element = struct.pack("<64si4s3i", b"B_value", 1, b"IS", 6, 1, 77) + struct.pack("<4i", 8, 8, 77, 8) + text
    return DataElement(0x00291010, "OB", b"SV10\4\3\2\1" + struct.pack("<2I", 1, 77) + element)


@pytest.mark.parametrize(
    "tags",
    [
        lambda b: {"SequenceName": f"*ep_b{b}t"},
        lambda b: {"SequenceName": f"ep_b{b}#3" if b else "ep_b0"},
        lambda b: {"SequenceName": f"*re_b{b}t"},
        lambda b: {"Manufacturer": "TOSHIBA_MEC", "ImageComments": f"b={b}(isotropic)"},
        lambda b: {"Manufacturer": "UIH", 0x00651009: DataElement(0x00651009, "FD", b)},
        lambda b: {"Manufacturer": "Siemens", "ImageType": ["A", "B", "DIFFUSION"], 0x00291010: siemens_header(b)},
    ],
)
def test_b_values_are_found_wherever_makers_keep_them(tmp_path, tags):
    for b_value in (0, 800):
        save_series(tmp_path, STORED + b_value, prefix=f"b{b_value}", tags=tags(b_value))
    for b_value in (0, 800):
        np.testing.assert_array_equal(read_dicom(tmp_path, f"b={b_value}").array, STORED + b_value)


def test_a_range_in_the_sequence_name_is_no_b_value(tmp_path):
    save_series(tmp_path, STORED, tags={"SequenceName": "*ep_b50_800"})
    with pytest.raises(InputError, match="no volume for 'b=50'"):
        read_dicom(tmp_path, "b=50")


def test_a_damaged_outer_slice_is_remarked_on(tmp_path):
    last = save_series(tmp_path / "a", IMAGE)[-1]
    last.write_bytes(last.read_bytes()[:140])
    assert "beside 1 damaged file" in measured(image=tmp_path / "a", mask=save(tmp_path / "m.nii", MASK))["message"][0]
