"""What kind a file is, and which cases a folder holds."""

import numpy as np
import pytest
from PIL import Image
from slide_files import write_dicom, write_pyramid

from gleason.cohort.folders import find_images
from gleason.core.file_kinds import Kind, kind_of

RGB = np.full((128, 128, 3), 200, np.uint8)
MR = bytes(128) + b"DICM\x02\x00\x02\x00UI\x1a\x001.2.840.10008.5.1.4.1.1.4\0"


def put(path, content=b"x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "write", "kind"),
    [
        ("MR.1.2.840.7", lambda path: put(path, MR), Kind.DICOM),
        ("slice.png", lambda path: put(path, MR), Kind.DICOM),
        ("level.tif", lambda path: write_dicom(path, RGB, 1.0), Kind.DICOM_SLIDE),
        ("study", lambda path: write_dicom(path / "series" / "1", RGB, 1.0), Kind.DICOM_SLIDE),
        ("exam", lambda path: put(path / "1", MR), Kind.FOLDER),
        ("tile.dcm", lambda path: Image.fromarray(RGB).save(path, "PNG"), Kind.PICTURE),
        ("slide.tf8", lambda path: write_pyramid(path, RGB), Kind.PICTURE),
        ("preview.vsi", lambda path: write_pyramid(path, RGB), Kind.SLIDE),
        ("store", lambda path: put(path / "zarr.json"), Kind.SLIDE),
        ("volume", lambda path: put(path, b"NRRD0004\n"), Kind.VOLUME),
        ("missing.svs", lambda _: None, Kind.SLIDE),
        ("notes", put, Kind.OTHER),
    ],
)
def test_the_kind_comes_from_the_content(tmp_path, name, write, kind):
    write(tmp_path / name)
    assert kind_of(tmp_path / name) is kind


def found(folder):
    return sorted(image.relative_to(folder).as_posix() for image, _ in find_images(folder))


def test_a_file_that_cannot_be_read_is_a_case_and_its_companions_are_not(tmp_path):
    cases = ["a.vsi", "b.czi", "c.mrxs", "d.vms", "e.hdr", "lost/frame_t.ets"]
    for name in [*cases, "_a_/stack1/frame_t.ets", "c/preview.jpg", "d(0,1).jpg", "e.img", "f.ome.zarr/.zgroup"]:
        put(tmp_path / name)
    put(tmp_path / "f.ome.zarr/0/0.png")
    put(tmp_path / "d.vms", b"[Virtual Microscope Specimen]\nImageFile=d(0,1).jpg\n")
    assert found(tmp_path) == sorted([*cases, "f.ome.zarr"])


def test_each_dicom_slide_is_a_case_however_they_are_filed(tmp_path):
    for name, series in [("one/0", "1.1"), ("one/1", "1.1"), ("two/a", "1.2"), ("two/b", "1.3"), ("p/x/0", "1.4")]:
        write_dicom(tmp_path / name, RGB, 1.0, series=series)
    write_dicom(tmp_path / "p/y/0", RGB, 1.0)
    put(tmp_path / "p/DICOMDIR", MR)
    write_pyramid(tmp_path / "p/y/other.tif", RGB)
    assert found(tmp_path) == ["one", "p/x", "p/y/0", "p/y/other.tif", "two/a", "two/b"]


def test_an_exam_does_not_hide_the_slide_beside_it(tmp_path):
    put(tmp_path / "p" / "mri" / "1", MR)
    put(tmp_path / "p" / "path" / "biopsy.svs")
    put(tmp_path / "q" / "1", MR)
    put(tmp_path / "q" / "biopsy.svs")
    assert found(tmp_path) == ["p/mri", "p/path/biopsy.svs", "q/1", "q/biopsy.svs"]
