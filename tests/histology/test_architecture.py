"""The default recipe's features. The tiles are synthetic unless a test takes `data`."""

from itertools import pairwise

import cv2
import numpy as np
import pytest
from altered_tiles import restained
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import fft
from shearlet_windows import frequency_windows
from skimage.measure import regionprops

from gleason.features.recipe import read_recipe
from gleason.histology.features.default.lumina import Lumina, find_lumina
from gleason.histology.features.default.nuclei import Nuclei, find_nuclei
from gleason.histology.features.default.regions import measure_regions
from gleason.histology.features.default.scattering import FLOOR, Scattering
from gleason.histology.features.group import Tile
from gleason.histology.io.images import read_rgb
from gleason.histology.modality import HistologyModality
from gleason.histology.phantoms import LABELS, draw_tile
from gleason.histology.scale import resize, to_scale
from gleason.histology.stain import separate

GROUPS = HistologyModality(read_recipe("histology")).groups
EOSIN, HAEMATOXYLIN, GLASS = (228, 150, 196), (84, 50, 140), (242, 242, 242)


def features(rgb, mpp=1.0):
    tile = to_scale(np.ascontiguousarray(rgb), mpp, 1.0)
    return np.concatenate([group.measure(tile) for group in GROUPS.values()])


def named(group, tile):
    return dict(zip(group.names(), group.measure(tile), strict=True))


@pytest.fixture(scope="module")
def phantoms():
    return [draw_tile(label, seed) for seed in range(2) for label in LABELS]


@pytest.fixture(scope="module")
def moved(phantoms):
    """The root mean square change of the features, in units of their spread over the phantoms."""
    spread = np.std([features(rgb) for rgb in phantoms], axis=0) + 1e-3
    return lambda before, after: np.sqrt(np.mean(((after - before) / spread) ** 2))


def drawn(nuclei=(), lumina=()):
    """Discs (x, y, radius) on plain eosin."""
    rgb = np.full((800, 800, 3), EOSIN, np.uint8)
    for discs, colour in ((lumina, GLASS), (nuclei, HAEMATOXYLIN)):
        for x, y, radius in discs:
            cv2.circle(rgb, (round(4 * x), round(4 * y)), round(4 * radius), colour, -1)
    return to_scale(rgb, 0.25, 1.0)


def grid(step=20, radius=4):
    return [(x, y, radius) for x in range(10, 200, step) for y in range(10, 200, step)]


CHANGES = {
    "turned": (np.rot90, 0.1),
    "mirrored": (np.fliplr, 0.1),
    "transposed": (lambda rgb: rgb.transpose(1, 0, 2), 0.03),
    "restained": (lambda rgb: restained(rgb, np.random.default_rng(1)), 0.3),
    "paler": (lambda rgb: (255 * (rgb / 255) ** 0.6).round().astype(np.uint8), 0.3),
    "a spot of ink": (lambda rgb: cv2.circle(rgb.copy(), (90, 90), 22, (10, 90, 50), -1), 0.6),
}


@pytest.mark.parametrize("name", CHANGES)
def test_features_hardly_move(phantoms, moved, name):
    change, limit = CHANGES[name]
    assert max(moved(features(rgb), features(change(rgb))) for rgb in phantoms[:4]) < limit


def test_features_move_with_the_pattern_and_with_a_wrong_scale_but_not_with_the_resolution(phantoms, moved):
    assert min(moved(features(a), features(b)) for a, b in pairwise(phantoms[:4])) > 0.8
    fine = cv2.resize(phantoms[1], None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    assert moved(features(phantoms[1]), features(fine, 0.5)) < 0.15
    assert moved(features(phantoms[1]), features(fine, 1.0)) > 1


@settings(max_examples=10)
@given(st.integers(32, 256), st.integers(32, 256), st.sampled_from([0, 0.5, 1]))
def test_a_field_of_any_shape_and_content_is_measured(phantoms, rows, columns, glass):
    rgb = phantoms[1][:rows, :columns].copy()
    rgb[: int(glass * rows)] = 255
    with np.errstate(invalid="raise", divide="raise"):
        values = features(rgb)
    assert len(values) == sum(len(group.names()) for group in GROUPS.values())
    assert np.isfinite(values[: len(GROUPS["scattering"].names())]).all()
    assert not np.isinf(values).any()


def test_the_stains_are_told_apart_whatever_their_hue():
    rgb = drawn(grid(), [(100, 100, 8)]).rgb
    for seed in range(3):
        stains = separate(Tile(restained(rgb, np.random.default_rng(seed)), 1.0))
        nucleus, stroma, lumen = (30, 30), (40, 40), (100, 100)
        assert stains.haematoxylin[nucleus] > 0.9 > 0.1 > stains.haematoxylin[stroma]
        assert stains.eosin[stroma] > 0.9 > 0.2 > stains.eosin[nucleus]
        assert (stains.clear[lumen], stains.clear[stroma]) == (1, 0)


def test_scattering_equals_the_same_transform_at_full_resolution(phantoms):
    tile = Tile(phantoms[1], 1.0)
    stains = separate(tile)
    spectrum = fft.fft2(np.pad(np.sqrt(stains.haematoxylin + 0.05), 16, "symmetric"))
    tissue = np.pad(stains.tissue, 16)
    found = named(Scattering(), tile)
    coarse = frequency_windows(spectrum.shape, 4, 8, one_sided=True)
    for level, name in ((2, "haematoxylin_8um"), (3, "haematoxylin_16um")):
        moduli = np.abs(fft.ifft2(spectrum * frequency_windows(spectrum.shape, level, 8, one_sided=True)))
        strength = moduli[:, tissue].mean() + FLOOR
        along, across = (
            np.abs(fft.ifft2(fft.fft2(moduli) * windows))[:, tissue].mean() + FLOOR / 10
            for windows in (coarse, np.roll(coarse, 4, axis=0))
        )
        assert found[f"{name}_strength"] == pytest.approx(np.log(strength), abs=0.04)
        assert found[f"{name}_in_32um_strength"] == pytest.approx(np.log((along + across) / strength), abs=0.05)
        assert found[f"{name}_in_32um_along"] == pytest.approx((along - across) / (along + across), abs=0.03)


def test_stripes_are_ordered_and_strongest_at_their_wavelength():
    share = (1 + np.cos(2 * np.pi * np.arange(256) / 32))[None, :, None] / 2
    rgb = (share * np.array(HAEMATOXYLIN) + (1 - share) * np.array(EOSIN)).astype(np.uint8).repeat(256, axis=0)
    found = named(Scattering(), Tile(rgb, 1.0))
    assert max((8, 16, 32, 64), key=lambda um: found[f"haematoxylin_{um}um_strength"]) == 32
    assert found["haematoxylin_32um_order"] > 0.8


def test_nuclei_are_counted_and_measured_in_micrometres():
    tile = drawn(grid(step=20, radius=4))
    found = named(Nuclei(), tile)
    assert len(find_nuclei(tile).area) == 100
    assert found["round_density_root"] == pytest.approx(1 / 20)
    assert np.exp(found["median_log_width"]) == pytest.approx(8, abs=1)
    assert np.exp(found["median_log_spacing"]) == pytest.approx(20, abs=0.3)


def test_touching_nuclei_are_parted():
    pairs = [(x + shift, y, radius) for x, y, radius in grid(step=25) for shift in (0, 7.5)]
    assert len(find_nuclei(drawn(pairs)).area) == len(pairs)


def test_nuclei_in_rows_are_told_from_a_sheet():
    rows = [(x, y, 3) for x in range(10, 200, 9) for y in range(20, 200, 40)]
    in_rows, in_sheet = (named(Nuclei(), drawn(discs))["in_rows"] for discs in (rows, grid(12, 3)))
    assert in_sheet < 0.2 < 0.9 < in_rows


def test_a_lined_lumen_counts_and_glass_at_the_edge_does_not():
    lining = [(80 + 31 * np.cos(angle), 80 + 31 * np.sin(angle), 3) for angle in np.arange(24) * np.pi / 12]
    tile = drawn(lining, [(80, 80, 25), (200, 200, 50)])
    found, tissue = named(Lumina(), tile), separate(tile).tissue.sum()
    assert len(find_lumina(tile).area) == 2
    assert found["large_density_root"] ** 2 * tissue == pytest.approx(1)
    assert found["area_share_root"] ** 2 * tissue == pytest.approx(np.pi * 25**2, rel=0.05)
    assert found["nuclei_4_to_9um"] > 1 > 0 > found["nuclei_16_to_28um"]


def test_regions_agree_with_scikit_image(phantoms):
    ours = measure_regions(find_nuclei(Tile(phantoms[0], 1.0)).labels, 20)
    theirs = regionprops(ours.labels)
    np.testing.assert_allclose(ours.centre, [region.centroid for region in theirs])
    # Ours count each pixel as a square, and theirs as a point.
    np.testing.assert_allclose(ours.length**2 - 4 / 3, [region.axis_major_length**2 for region in theirs])
    np.testing.assert_allclose(ours.width**2 - 4 / 3, [region.axis_minor_length**2 for region in theirs])


@pytest.mark.parametrize(("group", "find"), [(Nuclei(), find_nuclei), (Lumina(), find_lumina)])
def test_the_picture_outlines_what_was_found(phantoms, group, find):
    tile = Tile(phantoms[1], 1.0)
    (picture,) = group.draw(tile)
    marked = (picture.rgb != tile.rgb).any(axis=2)
    assert set(find(tile).labels[marked]) == set(range(1, len(find(tile).area) + 1))


def test_another_recipe_scale_gives_the_same_features(phantoms):
    fine = Tile(phantoms[2].repeat(2, axis=0).repeat(2, axis=1), 0.5)
    np.testing.assert_allclose(Nuclei().measure(fine), Nuclei().measure(Tile(phantoms[2], 1.0)))


def test_nuclei_match_monusegs_masks(data):
    scores = []
    for path in (data / "histology/monuseg").glob("*.tif"):
        found = find_nuclei(to_scale(read_rgb(path), 0.25, 1.0)).labels > 0
        truth = resize(np.asarray(Image.open(path.with_name(f"{path.stem}_nuclei.png")), np.float32), 250, 250) >= 0.5
        scores.append(2 * (found & truth).sum() / (found.sum() + truth.sum()))
    assert np.mean(scores) >= 0.75
