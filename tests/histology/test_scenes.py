"""Every scene of a file is read, and none of its previews. The tissue is synthetic."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from slide_files import mosaic, shrunk, write_dicom, write_ome_images, write_pages, write_pyramid, write_svs

from gleason.core.errors import InputError
from gleason.histology.io.images import read_header, read_rgb
from gleason.histology.io.opening import open_slide

FIRST, SECOND = mosaic("bbbb bbbb bbbb bbbb"), mosaic("4444 4444 4444 4444", seed=1)
QUARTER, TALL = SECOND[:128, :128], SECOND[:, :192]
TILED = {"tile": (128, 128)}


def scenes(path):
    slide = open_slide(path)
    if not slide.scenes:
        return [slide.read(0, 0, 1, slide.header.width, slide.header.height)[0]]
    return [slide.read(0, each.top, each.zoom, each.width, each.height)[0] for each in slide.scenes]


def assert_scenes(path, *expected):
    found = scenes(path)
    assert len(found) == len(expected)
    assert all(map(np.array_equal, found, expected))


def animated(path, **options):
    Image.fromarray(FIRST).save(path, save_all=True, append_images=[Image.fromarray(SECOND)], **options)


def appended(path):
    write_ome_images(path, (None, FIRST, 1.0))
    tifffile.imwrite(path, SECOND, append="force", metadata=None, **TILED)


TWO_SCENES = {
    "a.ome.tif": (lambda path: write_ome_images(path, (None, FIRST, 1.0), (None, SECOND, 1.0)), SECOND),
    "two scales.ome.tif": (lambda path: write_ome_images(path, (None, FIRST, 0.5), (None, QUARTER, 1.0)), QUARTER),
    "one scale.ome.tif": (lambda path: write_ome_images(path, (None, FIRST, 1.0), (None, TALL, None)), TALL),
    "named.ome.tif": (lambda path: write_ome_images(path, ("a", FIRST, 1.0), ("tumour label", SECOND, 1.0)), SECOND),
    "appended.ome.tif": (appended, SECOND),
    "tiled.tif": (lambda path: write_pages(path, FIRST, SECOND, **TILED), SECOND),
    "strips.tif": (lambda path: write_pages(path, FIRST, SECOND), SECOND),
    "shaped.tif": (lambda path: write_pages(path, np.stack([FIRST, SECOND]), metadata={}), SECOND),
    "imagej.tif": (lambda path: tifffile.imwrite(path, np.stack([FIRST, SECOND]), imagej=True), SECOND),
    "another shape.tif": (lambda path: write_pages(path, FIRST, TALL, **TILED), TALL),
    "a level's shape.tif": (lambda path: write_pages(path, FIRST, QUARTER, **TILED), QUARTER),
    "a level's shape in strips.tif": (lambda path: write_pages(path, FIRST, QUARTER), QUARTER),
    "a.png": (animated, SECOND),
    "a.webp": (lambda path: animated(path, lossless=True), SECOND),
}


@pytest.mark.parametrize("name", TWO_SCENES)
def test_every_scene_is_read_and_the_header_says_so(tmp_path, name):
    write, second = TWO_SCENES[name]
    write(path := tmp_path / name)
    assert_scenes(path, FIRST, second)
    assert open_slide(path).header.remarks[0] == "its 2 scenes are graded together"
    with pytest.raises(InputError, match=f"{name}.*holds 2 images"):
        read_rgb(path)


@pytest.mark.parametrize("order", [[0, 2, 1, 3], [0, 1, 2, 3]])
@pytest.mark.parametrize("flagged", [True, False])
def test_each_scene_keeps_its_own_levels(tmp_path, order, flagged):
    pages = [FIRST, SECOND, shrunk(FIRST, 2), shrunk(SECOND, 2)]
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        for index in order:
            tiff.write(pages[index], subfiletype=int(flagged and index > 1), metadata=None, **TILED)
    assert_scenes(path, FIRST, SECOND)
    slide = open_slide(path)
    assert [level.downsample for level in slide.levels] == [1, 2]
    assert np.array_equal(slide.read(0, slide.scenes[1].top, 2, 128, 128)[0], pages[3])


def test_glass_lies_between_scenes_and_holds_nothing(tmp_path):
    slide = open_slide(write_pages(tmp_path / "a.tif", FIRST, SECOND))
    top = slide.scenes[1].top
    rgb, _ = slide.read(0, 200, 1, 256, top)
    assert np.array_equal(rgb[:56], FIRST[200:]) and np.array_equal(rgb[-200:], SECOND[:200])
    assert top > 1256 and (rgb[56:-200] == 255).all()
    assert slide.holds(0, top - 10, 50, 50) and not slide.holds(0, 256, 256, top - 256)


@pytest.mark.parametrize(
    ("name", "pixels", "mpp", "said"),
    [
        ("overview", FIRST, 8.0, "overview image"),
        ("case 7.vsi - Overview", FIRST, 1.7, "overview image"),
        ("label image", FIRST, None, "label image"),
        ("Macro", TALL, 1.0, "macro image"),
        (None, FIRST, 8.0, "overview image"),
        (None, FIRST, 25.0, "overview image"),
    ],
)
def test_a_preview_before_the_scan_is_set_aside_and_named(tmp_path, name, pixels, mpp, said):
    path = write_ome_images(tmp_path / "a.ome.tif", (name, pixels, mpp), ("20x", SECOND, 1.0))
    assert_scenes(path, SECOND)
    assert np.array_equal(read_rgb(path), SECOND)
    assert read_header(path).remarks == open_slide(path).header.remarks == (f"set aside its {said}",)
    assert read_header(path).mpp == 1.0


def test_a_tile_with_a_thumbnail_is_that_tile(tmp_path):
    path = write_pages(tmp_path / "a.tif", shrunk(SECOND, 4), SECOND)
    assert np.array_equal(read_rgb(path), SECOND) and read_header(path).remarks == ("set aside its thumbnail",)
    photo, small = Image.fromarray(SECOND), Image.fromarray(QUARTER)
    photo.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[small])
    photo.save(tmp_path / "b.jpg")
    assert np.array_equal(read_rgb(tmp_path / "a.jpg"), read_rgb(tmp_path / "b.jpg"))


def two_scan_svs(path):
    write_svs(path, FIRST)
    tifffile.imwrite(path, SECOND, append="force", metadata=None, **TILED)


def two_scan_series(path):
    write_dicom(path / "a.dcm", FIRST, 1.0, series="1.2.3")
    write_dicom(path / "b.dcm", SECOND[:128], 1.0, series="1.2.3")


def zarr(path):
    path.mkdir()
    (path / ".zgroup").write_text('{"zarr_format": 2}')


REFUSED = {
    "a.vsi": (lambda path: write_pages(path, FIRST), "Olympus VSI.*OME-TIFF"),
    "a.czi": (lambda path: path.write_bytes(b"ZISRAWFILE" + bytes(600)), "OME-TIFF"),
    "a.isyntax": (lambda path: path.write_bytes(b"<DataObject"), "iSyntax.*OME-TIFF"),
    "store": (zarr, "OME-Zarr.*OME-TIFF"),
    "a.ome.tif": (lambda path: write_ome_images(path, ("label", FIRST, None), ("macro", TALL, 9.0)), "holds no scan"),
    "a.svs": (two_scan_svs, "several scans"),
    "series": (two_scan_series, "several scans"),
    "slides": (lambda path: [write_dicom(path / name, FIRST, 1.0) for name in "ab"], "2 DICOM slides.*a, b"),
    "many.tif": (lambda path: write_pages(path, np.zeros((300, 16, 16, 3), np.uint8), metadata={}), "over 200 images"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_whole_is_refused_by_name(tmp_path, name):
    write, words = REFUSED[name]
    write(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}.*{words}"):
        open_slide(tmp_path / name)


def test_any_file_of_a_dicom_slide_stands_for_it(tmp_path):
    write_dicom(tmp_path / "z", SECOND, 1.0, series="1.2.3")
    write_dicom(tmp_path / "other", FIRST, 1.0)
    assert_scenes(write_dicom(tmp_path / "a", shrunk(SECOND, 2), 2.0, series="1.2.3"), SECOND)


def test_a_scale_far_from_the_files_is_used_and_both_are_given(tmp_path):
    header = read_header(write_pyramid(tmp_path / "a.tif", FIRST, 0.5))
    assert header.with_mpp(0.25).mpp == 0.25
    assert header.with_mpp(0.25).remarks == ("read at the given 0.25 µm per pixel, though the file states 0.5",)
    assert header.with_mpp(0.486).remarks == header.with_mpp(None).remarks == ()
