"""What is refused, and for which reason. The tiles are synthetic phantoms unless a test takes `data`."""

import cv2
import numpy as np
import pytest
from skimage.color import hed_from_rgb, rgb_from_hdx

from gleason.core.reasons import Reason
from gleason.histology.features.group import Tile
from gleason.histology.io.images import read_rgb
from gleason.histology.phantoms import LABELS, draw_tile
from gleason.histology.quality import screen_windows
from gleason.histology.scale import to_scale, zoomed

TISSUE = draw_tile("G3", 0)
WORDS = {"no_tissue": "no tissue", "greyscale": "greyscale", "not_he": "not H&E", "ink": "ink", "blur": "blurred"}


def reason(rgb, mpp=1.0):
    (refusal,) = screen_windows(to_scale(np.ascontiguousarray(rgb), mpp, 1.0), tuple(Reason))
    assert refusal is None or str(refusal).startswith(f"{WORDS[refusal.reason]}: ")
    return refusal and refusal.reason


def noisy(rgb, spread):
    return (rgb + np.random.default_rng(0).normal(0, spread, TISSUE.shape)).clip(0, 255).astype(np.uint8)


def inked(colour, opacity=1.0):
    stroke = cv2.line(TISSUE.copy(), (0, 20), (255, 200), colour, 45)
    return cv2.addWeighted(stroke, opacity, TISSUE, 1 - opacity, 0)


def with_dab():
    stains = -np.log((TISSUE + 1.0) / 256) @ hed_from_rgb * [1, 8, 0]
    return (255 * np.exp(-stains.clip(0) @ rgb_from_hdx)).astype(np.uint8)


SPOILT = {
    "white": (lambda: np.full_like(TISSUE, 255), Reason.NO_TISSUE),
    "glass": (lambda: noisy(np.array([240, 238, 242]), 2), Reason.NO_TISSUE),
    "black": (lambda: noisy(np.zeros(3), 1), Reason.NO_TISSUE),
    "flat pink": (lambda: noisy(np.array([230, 150, 200]), 2), Reason.NO_TISSUE),
    "grey": (lambda: TISSUE[..., [1, 1, 1]], Reason.GREYSCALE),
    "pink noise": (lambda: noisy(np.array([230, 150, 200]), 25), Reason.NOT_HE),
    "immunostain": (with_dab, Reason.NOT_HE),
    "defocused": (lambda: cv2.GaussianBlur(TISSUE, (0, 0), 2.5), Reason.BLUR),
    "defocused and noisy": (lambda: noisy(cv2.GaussianBlur(TISSUE, (0, 0), 12), 1), Reason.BLUR),
    "moved": (lambda: cv2.blur(TISSUE, (19, 1)), Reason.BLUR),
    "green pen": (lambda: inked((20, 130, 70), 0.8), Reason.INK),
    "blue pen": (lambda: inked((30, 60, 170)), Reason.INK),
    "pure blue": (lambda: inked((0, 0, 255), 0.6), Reason.INK),
    "red pen": (lambda: inked((220, 20, 30)), Reason.INK),
    "translucent black": (lambda: inked((15, 15, 15), 0.55), Reason.INK),
    "translucent red": (lambda: inked((220, 20, 30), 0.6), Reason.INK),
    "translucent navy": (lambda: inked((10, 20, 90), 0.7), Reason.INK),
    "black pen": (lambda: inked((15, 15, 15)), Reason.INK),
}


@pytest.mark.parametrize("name", SPOILT)
def test_a_spoilt_tile_is_refused_with_its_reason(name):
    make, expected = SPOILT[name]
    assert reason(make()) == expected


@pytest.mark.parametrize("label", LABELS)
def test_pale_dark_small_and_coarse_tissue_is_kept(label):
    rgb = draw_tile(label, 1)
    assert [reason((255 * (rgb / 255) ** power).astype(np.uint8)) for power in (0.3, 1, 1.6)] == [None] * 3
    assert reason(rgb[:64, :100]) is None
    assert reason(zoomed(rgb, 0.4), mpp=2.5) is None


def test_a_check_that_is_not_asked_for_refuses_nothing():
    tile = Tile(cv2.GaussianBlur(TISSUE, (0, 0), 4), 1.0)
    assert screen_windows(tile, set(Reason) - {Reason.BLUR}) == [None]
    assert screen_windows(tile, [Reason.BLUR])[0].reason is Reason.BLUR


@pytest.mark.parametrize(
    ("pattern", "mpp", "step"),
    [
        ("panda-tiles/images/*", 0.97, 20),
        ("tolkach-tiles/images/*", 0.25, 1),
        ("sicapv2/images/*", 1.0, 1),
        ("monuseg/*.tif", 0.25, 1),
    ],
)
def test_real_tiles_are_kept_until_they_are_blurred(data, pattern, mpp, step):
    tiles = [zoomed(read_rgb(path), mpp) for path in sorted((data / "histology").glob(pattern))[::step]]
    assert {reason(rgb) for rgb in tiles} == {None}
    assert {reason(cv2.GaussianBlur(rgb, (0, 0), 3)) for rgb in tiles[::3]} == {Reason.BLUR}
