"""Scale, size limits and failures, as a cohort meets them."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from gleason.core.case import Case
from gleason.core.errors import InputError
from gleason.features.recipe import read_recipe
from gleason.histology.io.images import Header
from gleason.histology.modality import HistologyModality
from gleason.histology.phantoms import draw_tile


@pytest.fixture(scope="module")
def rgb():
    return draw_tile("G3", side_px=128)


@pytest.fixture
def saved(tmp_path):
    def save(name, rgb, mpp=None):
        Image.fromarray(rgb).save(tmp_path / name)
        return Case(name, {"": tmp_path / name}, mpp=mpp)

    return save


def paper(**settings):
    return HistologyModality(read_recipe("shearlet-mkl").with_input(**settings))


def row_of(case, **settings):
    ((row,),) = paper(**settings).extract([case])
    return row


def test_a_finer_scan_gives_the_features_of_the_models_scale(rgb, saved):
    plain, fine = saved("plain.png", rgb, 1.0), saved("fine.png", rgb.repeat(4, 0).repeat(4, 1), 0.25)
    assert len(row_of(plain, mpp=1).values) == 450 + 200 + 1
    np.testing.assert_array_equal(row_of(fine, mpp=1).values, row_of(plain, mpp=1).values)


def test_the_cohorts_scale_overrides_the_files(rgb, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", rgb, resolution=(20000, 20000), resolutionunit="centimeter")
    for stated, side in [(None, 64), (0.97, 124)]:
        assert paper(mpp=1).read_tile(Case("a", {"": tmp_path / "a.tif"}, mpp=stated)).rgb.shape == (side, side, 3)


def test_enlarging_is_noted_up_to_its_limit_and_refused_beyond(rgb, saved):
    row = row_of(saved("a.png", rgb, 1.0), mpp=0.4)
    assert (row.status, row.message[:20]) == ("ok", "upsampled 2.50 times")
    row = row_of(saved("a.png", rgb, 1.0), mpp=0.39)
    assert row.status == "failed"
    assert "a.png is too coarse" in row.message


def test_an_unknown_scale_is_asked_for(rgb, saved):
    row = row_of(saved("a.png", rgb), mpp=1)
    assert row.status == "failed"
    assert "a.png does not state its scale" in row.message
    assert "--mpp" in row.message


def test_a_recipe_without_a_scale_takes_the_cohorts_median_or_else_pixels(rgb, saved):
    cases = [saved(f"{mpp}.png", rgb, mpp) for mpp in (0.25, 0.5, 2.0)]
    assert paper().resolve(cases).input == {"mpp": 0.5, "tile_px": 128}
    assert paper().resolve([saved("a.png", rgb)]).input == {"in_pixels": True, "tile_px": 128}


def test_a_tiny_or_blank_image_is_not_gradable_and_a_bad_one_fails_alone(rgb, saved):
    cut = saved("cut.png", rgb, 1.0)
    cut.image.write_bytes(cut.image.read_bytes()[:2000])
    cases = [saved("dot.png", rgb[:1, :1], 0.25), saved("strip.png", rgb[:31], 1.0), cut]
    cases += [saved("blank.png", np.full_like(rgb, 255), 1.0), saved("good.png", rgb, 1.0)]
    rows = [row for (row,) in paper(mpp=1).extract(cases)]
    assert [row.status for row in rows] == ["not_gradable", "not_gradable", "failed", "not_gradable", "ok"]
    assert "too small: 128 × 31" in rows[1].message
    assert "cut.png cannot be read: image file is truncated" in rows[2].message


def test_a_tile_beyond_the_limit_is_refused_from_its_header(saved):
    case = saved("wide.png", np.zeros((1700, 1700, 3), np.uint8), 2.5)
    case.image.write_bytes(case.image.read_bytes()[:100])
    with pytest.raises(InputError, match="4,250 × 4,250 pixels"):
        paper(mpp=1).read_tile(case)


def test_a_slide_is_more_than_sixteen_tiles_in_physical_area():
    modality = paper(mpp=1, tile_px=256)
    assert not modality.covers_many_tiles(Header(4096, 4096, 0.25))
    assert modality.covers_many_tiles(Header(1025, 1024, 1.0))


def test_the_papers_recipe_draws_its_bands_and_its_nuclei(rgb, saved):
    pictures = paper(mpp=1).draw(saved("a.png", rgb, 1.0), {})
    assert [(picture.rgb.shape, picture.rgb.dtype) for picture in pictures] == [(rgb.shape, np.uint8)] * 4
    assert set(np.unique(pictures[-1].rgb)) == {0, 255}
