import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from slide_files import corrupt, shrunk, write_dicom, write_pyramid, write_scn, write_svs

from gleason.core.errors import InputError
from gleason.histology.io import pyramid
from gleason.histology.io.opening import open_slide
from gleason.histology.scan.layout import Layout

RGB = cv2.resize(np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8), (512, 384))
RGB[:128, :128] //= 8  # dark enough to pass for fewer bits, were it judged alone
RGB[-8:] = 255


def whole(path, step=1):
    slide = open_slide(path)
    return slide.read(0, 0, step, slide.header.width // step, slide.header.height // step)


def write_ome(path, axes="YXS", **options):
    def arranged(pixels):
        return pixels if axes == "YXS" else np.moveaxis(pixels, 2, 0)

    sizes = {"PhysicalSizeX": 500, "PhysicalSizeY": 500, "PhysicalSizeXUnit": "nm", "PhysicalSizeYUnit": "nm"}
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(arranged(RGB), subifds=1, tile=(128, 128), metadata={"axes": axes, **sizes}, **options)
        tiff.write(arranged(shrunk(RGB, 4)), subfiletype=1, tile=(128, 128), **options)


def write_palette(path):
    colours, indices = np.unique(RGB.reshape(-1, 3) // 64 * 64, axis=0, return_inverse=True)
    colormap = np.pad(colours.T.astype(np.uint16) * 257, [(0, 0), (0, 256 - len(colours))])
    tifffile.imwrite(path, indices.reshape(384, 512).astype(np.uint8), colormap=colormap, tile=(128, 128))


WRITERS = {
    "generic.tiff": lambda path: write_pyramid(path, RGB, 0.5, compression="lzw"),
    "16-bit.tiff": lambda path: write_pyramid(path, RGB.astype(np.uint16) * 257, 0.5, tile=128),
    "12-in-16.tiff": lambda path: write_pyramid(path, RGB.astype(np.uint16) * 16, 0.5, tile=128),
    "rgba.tiff": lambda path: write_pyramid(path, np.dstack([RGB, np.full((384, 512), 255, np.uint8)]), 0.5),
    "cmyk.tiff": lambda path: write_pyramid(path, np.dstack([~RGB, 0 * RGB[..., 0]]), 0.5, photometric="separated"),
    "interleaved.ome.tif": lambda path: write_ome(path, photometric="rgb"),
    "separate.ome.tif": lambda path: write_ome(path, "SYX", photometric="rgb", planarconfig="separate"),
    "channels.ome.tif": lambda path: write_ome(path, "CYX", photometric="minisblack"),
    "aperio.svs": lambda path: write_svs(path, RGB, 0.5),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_pyramid_is_the_8_bit_rgb_image_at_its_scale(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    slide = open_slide(path)
    assert (slide.header.mpp, [level.downsample for level in slide.levels], slide.streams) == (0.5, [1, 4], True)
    assert np.array_equal(whole(path)[0], RGB)
    assert np.array_equal(slide.read(0, 0, 1, 100, 100)[0], RGB[:100, :100])
    assert np.abs(whole(path, 4)[0].astype(int) - shrunk(RGB, 4)).max() <= 1


def test_png_strips_palette_jpeg_and_dicom(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "strips.tif", RGB, rowsperstrip=16)
    dicom = write_dicom(tmp_path / "series" / "level.dcm", RGB, 0.5)
    for path in (tmp_path / "a.png", tmp_path / "strips.tif", dicom, dicom.parent):
        assert np.array_equal(whole(path)[0], RGB)
    assert open_slide(dicom).header.mpp == 0.5
    write_palette(tmp_path / "palette.tif")
    assert np.array_equal(open_slide(tmp_path / "palette.tif").channels(0, 0, 0, 512, 384) >> 8, RGB // 64 * 64)
    write_pyramid(tmp_path / "jpeg.tif", RGB, compression="jpeg")
    assert np.abs(whole(tmp_path / "jpeg.tif")[0].astype(int) - RGB).mean() < 4


def test_what_is_transparent_absent_or_beyond_the_edge_is_white(tmp_path):
    rgba = np.dstack([RGB, np.full((384, 512), 255, np.uint8)])
    rgba[:, :200] = 0
    rgb, unreadable = open_slide(write_pyramid(tmp_path / "a.tif", rgba)).read(0, 0, 1, 600, 400)
    assert (rgb[:, :200] == 255).all() and (rgb[:, 512:] == 255).all() and not unreadable.any()
    assert np.array_equal(rgb[:384, 200:512], RGB[:, 200:])
    tiles = iter([RGB[:128, :128], None])
    tifffile.imwrite(tmp_path / "sparse.tif", tiles, shape=(128, 256, 3), dtype="u1", tile=(128, 128))
    assert (whole(tmp_path / "sparse.tif")[0][:, 128:] == 255).all()


def test_coordinates_start_at_the_scanned_area(tmp_path):
    path = write_scn(tmp_path / "leica.scn", RGB, (3000, 1000))
    slide = open_slide(path)
    assert (slide.offset, slide.header.width, slide.header.height, slide.header.mpp) == ((3000, 1000), 512, 384, 1.0)
    assert np.array_equal(whole(path)[0], RGB)


@pytest.mark.parametrize("name", ["a.svs", "a.tiff"])
def test_a_corrupt_tile_costs_only_itself(name, tmp_path):
    path = tmp_path / name
    write_svs(path, RGB) if name == "a.svs" else write_pyramid(path, RGB, tile=128, compression="zlib")
    rgb, unreadable = whole(corrupt(path, [5]))
    assert unreadable[128:256, 128:256].all() and unreadable.sum() == 128**2
    assert np.array_equal(rgb[~unreadable], RGB[~unreadable])


@pytest.mark.parametrize("kept", [0.001, 0.5, 0.93, 0.99])
@pytest.mark.parametrize("name", ["generic.tiff", "aperio.svs", "interleaved.ome.tif"])
def test_a_truncated_file_is_named_as_such(name, kept, tmp_path):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{name}.*truncated"):
        open_slide(path)


def test_an_mrxs_without_its_folder_names_the_folder(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "case 7.mrxs", "JPEG")
    with pytest.raises(InputError, match=r"Slidedat\.ini is missing.*folder 'case 7'"):
        open_slide(tmp_path / "case 7.mrxs")


@pytest.mark.parametrize("mpp", [None, 25400 / 72, 25400 / 96])
def test_an_unknown_scale_is_asked_for_and_never_assumed(mpp, tmp_path):
    slide = open_slide(write_pyramid(tmp_path / "a.tiff", RGB, mpp))
    with pytest.raises(InputError, match="--mpp"):
        Layout.of(slide, "a.tiff", None, 1.0, 256)
    assert Layout.of(slide, "a.tiff", 0.25, 1.0, 256).cell_side == 512


def test_an_absurd_size_or_scale_is_refused_from_the_header(tmp_path):
    slide = open_slide(write_pyramid(tmp_path / "a.tiff", RGB))
    with pytest.raises(InputError, match="too coarse"):
        Layout.of(slide, "a.tiff", 2.6, 1.0, 256)
    slide.header = pyramid.Header(400_000, 400_000, 1.0)
    with pytest.raises(InputError, match="400 × 400 mm"):
        Layout.of(slide, "a.tiff", None, 1.0, 256)


@given(st.integers(0, 120), st.integers(0, 90), st.sampled_from([1, 2, 4]), st.integers(16, 300))
def test_a_part_is_the_same_however_it_is_cut(tmp_path_factory, column, row, step, piece_px):
    path = tmp_path_factory.getbasetemp() / "parts.tiff"
    slide = open_slide(path if path.exists() else write_pyramid(path, RGB, levels=(1,), tile=64))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pyramid, "MAX_PIECE_PX", piece_px)
        part, _ = slide.read(column * step, row * step, step, 70, 50)
    padded = np.pad(shrunk(RGB, step), [(0, 50), (0, 70), (0, 0)], constant_values=255)
    assert np.array_equal(part, padded[row : row + 50, column : column + 70])


def test_the_real_aperio_file_is_read_at_its_true_scale(data):
    path = data / "histology/slides/cmu-1-small-region.svs"
    layout = Layout.of(open_slide(path), path.name, None, 1.0, 256)
    assert (layout.mpp, layout.area_mm2) == (0.499, pytest.approx(2220 * 2967 * 0.499**2 / 1e6))
    ours, _ = open_slide(path).read(0, 0, layout.step, 1108, 1481)
    expected = cv2.resize(tifffile.imread(path), (1108, 1481), interpolation=cv2.INTER_AREA)
    assert np.abs(ours.astype(int) - expected).mean() < 1
