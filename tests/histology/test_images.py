import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from gleason.core.errors import InputError
from gleason.histology.io.images import read_header, read_rgb

RGB = np.random.default_rng(0).integers(0, 256, (40, 56, 3), np.uint8)
WIDE = RGB.astype(np.uint16)
OPAQUE = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
CMYK = np.dstack([~RGB, np.zeros(RGB.shape[:2], np.uint8)])
PLANES = np.moveaxis(RGB, 2, 0)


def pillow(pixels, **options):
    return lambda path: Image.fromarray(pixels).save(path, **options)


def tiff(pixels, photometric="rgb", **options):
    return lambda path: tifffile.imwrite(path, pixels, photometric=photometric, **options)


def png(pixels):
    return lambda path: path.write_bytes(imagecodecs.png_encode(pixels))


def ome_pyramid(path):
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(RGB, photometric="rgb", subifds=1, tile=(16, 16))
        file.write(RGB[::2, ::2], photometric="rgb", subfiletype=1, tile=(16, 16))


LOSSLESS = {
    "plain.png": pillow(RGB),
    "plain.bmp": pillow(RGB),
    "plain.jp2": pillow(RGB),
    "plain.webp": pillow(RGB, lossless=True),
    "really-png.jpg": pillow(RGB, format="PNG"),
    "próstata 1.PNG": pillow(RGB),
    "rgba.png": pillow(OPAQUE),
    "16-bit.png": png(WIDE * 257),
    "12-in-16.png": png(WIDE * 16),
    "12-in-16-rgba.png": png(np.dstack([WIDE * 16, np.full(RGB.shape[:2], 65535, np.uint16)])),
    "strips.tif": tiff(RGB, rowsperstrip=8, compression="lzw"),
    "tiled.tif": tiff(RGB, tile=(16, 16), compression="zlib"),
    "tiled-and-turned.tif": tiff(RGB, tile=(16, 16), extratags=[(274, "H", 1, 6)]),
    "damaged-exif.png": pillow(RGB, exif=b"Exif\0\0nonsense"),
    "big-endian.tif": tiff(WIDE * 257, bigtiff=True, byteorder=">"),
    "planar.tif": tiff(PLANES, planarconfig="separate"),
    "rgba.tif": tiff(OPAQUE, extrasamples=["unassalpha"]),
    "padded.tif": tiff(np.dstack([RGB, CMYK[..., 3]]), extrasamples=["unspecified"]),
    "16-bit.tif": tiff(WIDE * 256),
    "14-in-16.tif": tiff(WIDE * 64),
    "12-in-16.tif": tiff(np.rint(WIDE * (4095 / 255)).astype(np.uint16)),
    "10-in-16.tif": tiff(WIDE * 4),
    "8-in-16.tif": tiff(WIDE),
    "float-to-1.tif": tiff(RGB / np.float32(255)),
    "float-to-255.tif": tiff(RGB.astype(np.float32)),
    "cmyk.tif": tiff(CMYK, "separated"),
    "planes.ome.tif": tiff(PLANES, "minisblack", metadata={"axes": "CYX"}),
    "pyramid.ome.tif": ome_pyramid,
}


@pytest.mark.parametrize("name", LOSSLESS)
def test_every_way_of_saving_gives_the_8_bit_rgb_image(tmp_path, name):
    LOSSLESS[name](tmp_path / name)
    rgb, header = read_rgb(tmp_path / name), read_header(tmp_path / name)
    np.testing.assert_array_equal(rgb, RGB, strict=True)
    assert (header.height, header.width, header.mpp, header.pyramid) == (40, 56, None, "pyramid" in name)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".gif", ".bmp"])
def test_a_palette_is_looked_up(tmp_path, suffix):
    image = Image.fromarray(RGB).quantize(64)
    image.save(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read_rgb(tmp_path / f"a{suffix}"), image.convert("RGB"))


@pytest.mark.parametrize(("mode", "name"), [("CMYK", "a.jpg"), ("YCbCr", "a.tif"), ("RGB", "a.tif"), ("CMYK", "a.tif")])
def test_jpeg_in_any_colour_model_keeps_its_colours(tmp_path, mode, name):
    Image.new("RGB", (48, 32), (200, 90, 160)).convert(mode).save(tmp_path / name, compression="jpeg", quality=95)
    np.testing.assert_allclose(read_rgb(tmp_path / name), np.full((32, 48, 3), (200, 90, 160)), atol=3)


@pytest.mark.parametrize(
    "save",
    [png(RGB[..., 0].copy()), png(WIDE[..., 0] * 257), tiff(~RGB[..., 0], "miniswhite")],
    ids=["8", "16", "white"],
)
def test_grey_fills_all_three_channels(tmp_path, save):
    save(tmp_path / "a")
    np.testing.assert_array_equal(read_rgb(tmp_path / "a"), RGB[..., [0, 0, 0]])


@pytest.mark.parametrize("kind", ["png", "unassalpha", "assocalpha"])
def test_transparent_areas_are_white_as_glass(tmp_path, kind):
    rgba = np.array([[[100, 50, 200, 255], [0, 0, 0, 0], [100, 50, 200, 51]]], np.uint8)
    if kind == "assocalpha":
        rgba[0, 2, :3] //= 5
    (png(rgba) if kind == "png" else tiff(rgba, extrasamples=[kind]))(tmp_path / "a")
    assert read_rgb(tmp_path / "a").tolist() == [[[100, 50, 200], [255, 255, 255], [224, 214, 244]]]


def test_a_transparent_palette_entry_is_white(tmp_path):
    image = Image.fromarray(np.array([[0, 1]], np.uint8))
    image.putpalette([0, 0, 0, 100, 50, 200])
    image.save(tmp_path / "a.png", transparency=0)
    assert read_rgb(tmp_path / "a.png").tolist() == [[[255, 255, 255], [100, 50, 200]]]


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_an_image_is_turned_as_pillow_shows_it(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"a{suffix}", Image.Exif()
    exif[274] = orientation
    Image.fromarray(RGB).save(path, exif=exif)
    Image.fromarray(RGB).save(tmp_path / "b.png", exif=exif)
    with Image.open(tmp_path / "b.png" if suffix == ".tif" else path) as image:
        shown = ImageOps.exif_transpose(image)
    np.testing.assert_array_equal(read_rgb(path), shown)
    assert (read_header(path).width, read_header(path).height) == shown.size


def ome(**sizes):
    return tiff(RGB, ome=True, metadata=sizes)


SCALES = {
    "centimetres": (tiff(RGB, resolution=(20000, 20000), resolutionunit="centimeter"), 0.5),
    "inches": (tiff(RGB, resolution=(101600, 101600), resolutionunit="inch"), 0.25),
    "imagej": (tiff(RGB, imagej=True, resolution=(2, 2), metadata={"unit": "micron"}), 0.5),
    "aperio": (tiff(RGB, description="Aperio Image Library|AppMag = 20|MPP = 0,499", metadata=None), 0.499),
    "ome": (ome(PhysicalSizeX=0.25, PhysicalSizeY=0.25), 0.25),
    "ome in nm": (ome(PhysicalSizeX=500, PhysicalSizeXUnit="nm", PhysicalSizeY=500, PhysicalSizeYUnit="nm"), 0.5),
    "png": (pillow(RGB, format="PNG", dpi=(50800, 50800)), 0.5),
    "72 dpi": (tiff(RGB, resolution=(72, 72), resolutionunit="inch"), None),
    "96 dpi": (pillow(RGB, format="PNG", dpi=(96, 96)), None),
    "300 dpi": (pillow(RGB, format="JPEG", dpi=(300, 300)), None),
    "2400 dpi": (tiff(RGB, resolution=(2400, 2400), resolutionunit="inch"), None),
    "no unit": (tiff(RGB, resolution=(20000, 20000), resolutionunit="none"), None),
    "oblong pixels": (ome(PhysicalSizeX=0.25, PhysicalSizeY=0.5), None),
}


@pytest.mark.parametrize("name", SCALES)
def test_a_microscopes_scale_is_read_and_a_printers_is_not(tmp_path, name):
    save, mpp = SCALES[name]
    save(tmp_path / "a")
    assert read_header(tmp_path / "a").mpp == mpp


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif", ".webp", ".jp2"])
@given(kept=st.floats(0, 0.95))
def test_a_truncated_file_is_refused_by_name(tmp_path, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    Image.fromarray(RGB).save(path)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(len(whole) * kept)])
    with pytest.raises(InputError, match=path.name):
        read_rgb(path)


def claiming(side):
    """A PNG of a few bytes whose header claims `side` × `side` pixels."""

    def save(path):
        whole = imagecodecs.png_encode(RGB)
        header = b"IHDR" + struct.pack(">II", side, side) + whole[24:29]
        path.write_bytes(whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])

    return save


def cut_tiff(path):
    tiff(RGB)(path)
    path.write_bytes(path.read_bytes()[:-1000])


def huge_tiff(path):
    tiff(RGB)(path)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[tag].overwrite(60_000)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda _: None, "does not exist"),
        (lambda path: path.mkdir(), "is a folder"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("<html>Not found</html>"), "is no image"),
        (cut_tiff, "1,000 bytes are missing"),
        (tiff(np.stack([RGB] * 4)), "holds 4 images"),
        (tiff(np.stack([RGB] * 4), metadata={"axes": "ZYXS"}), "a stack of 4 images"),
        (tiff(np.dstack([RGB, RGB]), "minisblack", planarconfig="contig"), "6 channels"),
        (tiff(RGB, "cielab"), "CIELAB"),
        (claiming(13_000), "over 150,000,000 pixels"),
        (claiming(100_000), "over 150,000,000 pixels"),
        (huge_tiff, "over 150,000,000 pixels"),
    ],
)
def test_a_file_that_cannot_be_used_names_its_cause(tmp_path, save, cause):
    save(tmp_path / "bad.tif")
    with pytest.raises(InputError, match=f"bad.tif.*{cause}"):
        read_rgb(tmp_path / "bad.tif")
