"""Black where nothing was scanned, a camera's round field, and the lamp's colour. The tissue is synthetic."""

import cv2
import numpy as np
import pytest
from slide_files import mosaic, write_pyramid

from gleason.core.reasons import Reason
from gleason.histology.features.group import Tile
from gleason.histology.io.opening import open_slide
from gleason.histology.phantoms import draw_tile
from gleason.histology.quality import screen_windows, tissue_mask
from gleason.histology.relighting import well_lit

SLIDE = mosaic("...... .3333. .3333. .3333. .3333. ......")
TISSUE = draw_tile("G3", 0)


def read(tmp_path, rgb):
    slide = open_slide(write_pyramid(tmp_path / "a.tif", rgb))
    return slide.read(0, 0, 1, *rgb.shape[1::-1])[0], slide.remarks


def under(rgb, lamp):
    return (rgb * np.array(lamp)).round().astype(np.uint8)


def photographed(rgb, black=15):
    side = len(rgb)
    field = cv2.circle(np.zeros((side, side), np.float32), (side // 2,) * 2, side // 2, 1, -1)
    field = cv2.GaussianBlur(field, (0, 0), 2)[..., None]
    outside = np.random.default_rng(0).normal(black, black / 8, rgb.shape)
    return (rgb * field + outside * (1 - field)).astype(np.uint8)


def test_unscanned_black_is_glass_and_black_pen_is_not(tmp_path):
    stored = np.where(SLIDE == 245, 0, SLIDE)
    stored[180:200] = 20
    rgb, _ = read(tmp_path, stored)
    assert (rgb[:60] == 255).all() and np.array_equal(rgb[70:314, 90:294], stored[70:314, 90:294])


def test_the_black_around_a_round_field_is_glass(tmp_path):
    rgb, remarks = read(tmp_path, photographed(SLIDE))
    assert remarks == ("the black around its field is background",)
    # Slivers stay where the field touches the frame.
    assert not (tissue_mask(rgb) & ~tissue_mask(SLIDE))[5:-5, 5:-5].any()
    assert np.abs(rgb[100:284, 100:284].astype(int) - SLIDE[100:284, 100:284]).max() <= 1


@pytest.mark.parametrize("lamp", [(1, 0.92, 0.75), (1, 0.8, 0.5), (0.8, 0.95, 1), (0.85, 1, 0.85)])
def test_a_lamps_colour_is_taken_away(tmp_path, lamp):
    rgb, remarks = read(tmp_path, under(SLIDE, lamp))
    assert remarks == ("corrected for the colour of the light",) and np.abs(rgb.astype(int) - SLIDE).max() <= 2


def test_neither_stain_nor_pen_on_pure_white_is_taken_for_the_lamp(tmp_path):
    pen = cv2.line(np.full_like(SLIDE, 255), (0, 0), (383, 383), (150, 210, 170), 60)
    for stored in (SLIDE, mosaic("333 333 333"), pen):
        rgb, remarks = read(tmp_path, stored)
        assert np.array_equal(rgb, stored) and not remarks


def blacked(rows, columns):
    rgb = TISSUE.copy()
    rgb[rows, columns] = 0
    return rgb


PHOTOGRAPHS = {
    "round": photographed(TISSUE),
    "band": blacked(slice(None), slice(170, None)),
    "quarter": blacked(slice(128, None), slice(128, None)),
    "warm": under(TISSUE, (1, 0.85, 0.55)),
    "warm and round": photographed(under(TISSUE, (1, 0.85, 0.55))),
}


@pytest.mark.parametrize("name", PHOTOGRAPHS)
def test_a_photographed_tile_is_gradable_with_a_remark_and_gains_no_lumen(name):
    assert screen_windows(Tile(PHOTOGRAPHS[name], 1.0), tuple(Reason))[0]
    tile = well_lit(Tile(PHOTOGRAPHS[name], 1.0), tuple(Reason))
    assert screen_windows(tile, tuple(Reason)) == [None]
    assert tile.remarks and tissue_mask(tile.rgb).mean() == pytest.approx(tissue_mask(TISSUE).mean(), abs=0.06)


def test_a_tile_that_passes_the_screen_keeps_its_pixels_and_pure_black_pen_stays_ink():
    pen = cv2.line(TISSUE.copy(), (0, 20), (255, 200), (0, 0, 0), 45)
    for rgb in (blacked(slice(30), slice(30)), under(TISSUE, (1, 0.97, 0.88)), pen):
        assert well_lit(Tile(rgb, 1.0), tuple(Reason)).rgb is rgb
    assert well_lit(Tile(PHOTOGRAPHS["round"], 1.0), ()).rgb is PHOTOGRAPHS["round"]
