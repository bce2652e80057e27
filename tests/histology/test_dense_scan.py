"""A slide's windows against the same pixels as lone tiles. The slides are synthetic."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from altered_tiles import restained
from slide_files import write_pyramid

from gleason.core.case import Case
from gleason.core.reasons import Reason
from gleason.features.recipe import read_recipe
from gleason.histology.features.group import Tile
from gleason.histology.io.opening import open_slide
from gleason.histology.modality import HistologyModality
from gleason.histology.phantoms import LABELS, draw_tile
from gleason.histology.quality import screen_windows
from gleason.histology.scan import layout, scanning
from gleason.histology.scan.assembly import assemble
from gleason.histology.scan.block import scan_block
from gleason.histology.scan.measuring import is_dense
from gleason.run.options import RunOptions

GLASS = 243


def modality_of(*groups, own_groups=None):
    recipe = read_recipe("histology").model_copy(update={"features": {name: {} for name in groups}})
    return HistologyModality(recipe, own_groups)


DENSE = modality_of("scattering", "nuclei", "lumina")


@pytest.fixture(scope="module")
def core():
    """The four patterns side by side, 384 by 1,536 µm."""
    return np.hstack([draw_tile(label, 0, side_px=384, mpp=1.0) for label in LABELS])


@pytest.fixture
def scan(tmp_path):
    def run(rgb, modality=DENSE, scale=(1.0, 256)):
        slide = open_slide(write_pyramid(tmp_path / "slide.tiff", np.ascontiguousarray(rgb)))
        plan = layout.Layout.of(slide, "slide", None, *scale, is_dense(modality))
        return assemble("slide", plan, [scan_block(slide, plan, block, modality) for block in plan.blocks()])

    return run


def by_place(found):
    return found.values[np.lexsort(found.grid.positions.T[::-1])]


def alone(rgb, found, modality=DENSE, count=None):
    corners = found.grid.positions[:count] * found.scan.model_cell_px
    tiles = [Tile(rgb[y : y + 256, x : x + 256].copy(), 1.0) for y, x in corners]
    return np.array([row.values for row in modality.extract_tiles(tiles)])


def apart(some, others):
    """For each row, the root mean square difference, in units of each feature's spread."""
    return np.sqrt(np.mean(((some - others) / some.std(axis=0)) ** 2, axis=1))


def test_a_window_measures_as_its_pixels_would_alone_though_the_stain_varies(core, scan):
    ramp = np.linspace(0, 1, core.shape[1])[:, None]
    paler = 255 * (restained(core, np.random.default_rng(1)) / 255) ** 0.6
    rgb = ((1 - ramp) * core + ramp * paler).round().astype(np.uint8)
    found = scan(rgb)
    assert (found.grid.tile_cells, len(found.values)) == (4, 3 * 21)
    lone, windows = alone(rgb, found, count=21), found.values[:21]
    assert apart(lone, windows).mean() < apart(lone[1:], lone[:-1]).mean()  # a lone tile that is moved by one cell
    assert (np.abs((windows - lone).mean(axis=0)) / lone.std(axis=0)).mean() < 0.15


def test_neither_seams_nor_a_half_turn_show(core, scan, monkeypatch):
    whole = by_place(scan(core))
    next_window = apart(whole[1:21], whole[:20]).mean()
    assert apart(whole, by_place(scan(core[::-1, ::-1]))[::-1]).max() < next_window
    monkeypatch.setattr(layout, "BLOCK_PX", 640)
    assert 0 < apart(whole, by_place(scan(core))).max() < next_window


@pytest.mark.parametrize(
    "modality",
    [
        modality_of("nuclei", "colour"),
        modality_of("nuclei", own_groups={"own": lambda rgb, _: {"red": rgb[..., 0].mean()}}),
    ],
)
def test_other_groups_get_lone_tiles_that_overlap_by_half(core, scan, modality):
    found = scan(core[:, :768], modality)
    assert (found.grid.tile_cells, len(found.values)) == (2, 2 * 5)
    np.testing.assert_allclose(found.values, alone(core, found, modality), rtol=1e-6)


@pytest.mark.parametrize(("mpp", "tile_px"), [(0.25, 32), (0.5, 301), (1, 1024), (2, 256), (4, 512), (0.5, 4096)])
def test_no_recipe_makes_a_block_too_large_to_filter(tmp_path, mpp, tile_px):
    slide = open_slide(write_pyramid(tmp_path / "slide.tiff", np.zeros((256, 256, 3), np.uint8)))
    plan = replace(layout.Layout.of(slide, "slide", 0.25, mpp, tile_px, True), width=100_000, height=100_000)
    side_px = (plan.blocks()[0].shape[0] + plan.tile_cells - 1) * plan.cell_px
    assert plan.is_dense == (tile_px * max(mpp, 1) <= 1024)
    assert max(side_px, side_px * mpp) <= 2304 or not plan.is_dense


@pytest.mark.parametrize(("mpp", "tile_px"), [(0.5, 301), (1.5, 90)])
def test_tiles_of_another_scale_and_an_odd_side_are_windows_too(core, scan, mpp, tile_px):
    found = scan(core[:256, 384:896], scale=(mpp, tile_px))
    assert found.grid.tile_cells == 4
    assert found.scan.areas_mm2["graded_mm2"] == pytest.approx(0.256 * 0.512, rel=0.05)
    assert np.isfinite(found.values).all()


def test_windows_are_screened_as_lone_tiles_are(core):
    rgb = core[:256].copy()
    rgb[:, 256:512] = cv2.GaussianBlur(rgb[:, 256:512], (0, 0), 3)
    cv2.line(rgb, (600, 0), (680, 255), (20, 130, 70), 45)
    rgb[:, 768:1024] = rgb[:, 768:1024, [1, 1, 1]]
    rgb[:, 1280:] = GLASS
    boxes = np.array([[0, left, 256, left + 256] for left in range(0, 1536, 256)])
    reasons = [refusal and refusal.reason for refusal in screen_windows(Tile(rgb, 1.0, boxes=boxes), list(Reason))]
    assert reasons == [None, Reason.BLUR, Reason.INK, Reason.GREYSCALE, None, Reason.NO_TISSUE]


def test_a_slanting_core_a_strand_and_a_crumb_are_graded_and_outlined(core, scan):
    drawn = np.zeros((1536, 2560), np.uint8)
    cv2.line(drawn, (300, 300), (2300, 1200), 1, 300)
    cv2.line(drawn, (1300, 200), (2200, 260), 1, 70)
    cv2.circle(drawn, (500, 1200), 60, 1, -1)
    found = scan(np.where(drawn[..., None], np.tile(core[:, 1152:], (4, 7, 1))[:, :2560], GLASS).astype(np.uint8))
    areas = found.scan.areas_mm2
    assert areas["graded_mm2"] == pytest.approx(drawn.sum() / 1e6, rel=0.04)
    assert areas["other_mm2"] < 0.003
    assert np.isfinite(found.values[:, 0]).all()
    truth = cv2.resize(drawn.astype(np.float32), found.scan.tissue_mask.shape[::-1], interpolation=cv2.INTER_AREA)
    assert found.scan.tissue_mask.shape == (1536 // 16, 2560 // 16)
    assert found.scan.tissue_mask[truth == 1].mean() > 0.99
    assert not found.scan.tissue_mask[truth == 0].any()


def test_a_scan_comes_back_from_the_cache_as_it_was(core, tmp_path, monkeypatch):
    path = write_pyramid(
        tmp_path / "slide.tiff", np.pad(core[:, :768], [(0, 0), (2600, 0), (0, 0)], constant_values=GLASS)
    )
    case = Case("slide", {"image": path})
    monkeypatch.setattr(scanning, "run_each", lambda function, items, *_: map(function, items))
    (first,) = scanning.scan_slides([case], DENSE, RunOptions(), to_show=True)
    monkeypatch.delattr(scanning, "scan_block")
    (second,) = scanning.scan_slides([case], DENSE, RunOptions(), to_show=True)
    assert first.scan.overview and first.scan.overview == second.scan.overview
    for part in (lambda each: each.values, lambda each: each.scan.tissue_mask, lambda each: each.grid.positions):
        np.testing.assert_array_equal(part(first), part(second))
