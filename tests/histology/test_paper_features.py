"""The shearlet paper's feature groups and its rivals', against scikit-image and hand-worked cases."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import color, feature, filters

from gleason.core.errors import InputError
from gleason.core.settings import build
from gleason.histology import shearlet
from gleason.histology.features.catalogue import GROUPS
from gleason.histology.features.group import Tile
from gleason.histology.features.paper.colour import RANGES, colour_histograms
from gleason.histology.features.paper.rival_textures import GHM_TAPS, multiwavelet_transform
from gleason.histology.features.paper.shearlet_textures import cooccurrence, quantise
from gleason.histology.phantoms import draw_tile

KINDS = ["colour", "shearlet", "nuclei_area", "shearlet_histogram", "schwartz", "zhou", "multiwavelet", "gabor", "hog"]


@pytest.fixture(scope="module")
def phantom():
    return draw_tile("G3", side_px=128)


def measured(kind, image, **settings):
    group = build(GROUPS, settings, "test", kind=kind)
    rgb = image if image.ndim == 3 else np.dstack([image.round().astype(np.uint8)] * 3)
    return dict(zip(group.names(), group.measure(Tile(np.ascontiguousarray(rgb), 1.0)), strict=True))


def stripes(period_px):
    """Vertical ones."""
    return np.tile(128 + 100 * np.sin(2 * np.pi * np.arange(128) / period_px + 0.3), (128, 1))


def test_colour_histograms_are_those_of_scikit_image(phantom):
    anything = np.random.default_rng(0).integers(0, 256, (301, 299, 3), np.uint8)
    greys = np.arange(256, dtype=np.uint8).repeat(3).reshape(1, 256, 3)
    corners = 255 * np.array(list(np.ndindex(2, 2, 2)), np.uint8)[None]
    for rgb in (phantom, anything, greys, corners):
        spaces = [rgb, color.rgb2ycbcr(rgb), color.rgb2hsv(rgb), color.rgb2lab(rgb), color.rgb2luv(rgb)]
        channels = np.dstack(spaces).reshape(-1, 15).T
        expected = [np.histogram(each, 30, span)[0] for each, span in zip(channels, RANGES.values(), strict=True)]
        np.testing.assert_array_equal(np.rint(colour_histograms(rgb) * channels.shape[1]), expected)


def test_a_colour_channel_can_be_taken_alone():
    values = measured("colour", np.full((4, 4, 3), (0, 130, 255), np.uint8), channels=["green"], bins=4)
    assert values == {"green_00": 0, "green_01": 0, "green_02": 1, "green_03": 0}


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([2, 8, 16, 17, 256]))
def test_the_cooccurrence_matrix_is_that_of_scikit_image(rows, columns, levels):
    image = np.random.default_rng(rows).integers(0, levels, (rows, columns), np.uint8)
    expected = feature.graycomatrix(image, [1], [0, np.pi / 2], levels, symmetric=True).sum(axis=(2, 3))
    np.testing.assert_array_equal(cooccurrence(image, levels), expected)


def test_a_band_is_quantised_in_its_own_standard_deviations():
    band = np.array([[-8, -4, -2, -1, 1, 2, 4, 8] + [0] * 32], np.float32)  # sd 2.06, so a step is 1.55
    assert quantise(band, 8)[0, :8].tolist() == [0, 1, 2, 3, 4, 5, 6, 7]
    np.testing.assert_array_equal(quantise(10 * band, 8), quantise(band, 8))


@pytest.mark.parametrize("level", [1, 2, 3, 4])
def test_shearlet_statistics_are_scikit_images_on_the_sampled_undecimated_bands(phantom, level):
    bands, _ = shearlet.transform(phantom @ [0.299, 0.587, 0.114] - 128)
    step, matrices = 2 ** (level - 1), []
    for band in bands[level - 1][:, ::step, ::step]:
        binned = np.digitize(band / band.std(), np.linspace(-3, 3, 9)[1:-1])
        matrices.append(feature.graycomatrix(binned, [1], [0, np.pi / 2], 8, symmetric=True).sum(3, keepdims=True))
    ours, matrices = measured("shearlet", phantom), np.concatenate(matrices, axis=3)
    same = {name: name for name in ("contrast", "dissimilarity", "homogeneity", "correlation")}
    for name, theirs in (same | {"energy": "ASM", "sum_of_squares": "variance"}).items():
        values = feature.graycoprops(matrices, theirs)
        assert ours[f"level{level}_{name}_mean"] == pytest.approx(values.mean(), rel=1e-3, abs=1e-4)
        assert ours[f"level{level}_{name}_sd"] == pytest.approx(values.std(), rel=1e-3, abs=1e-4)


def test_fewer_levels_give_the_same_columns_for_those_they_keep(phantom):
    five, two = measured("shearlet", phantom), measured("shearlet", phantom, levels=2)
    assert (len(five), len(two)) == (200, 80)
    assert two.items() <= five.items()
    assert measured("zhou", phantom).items() <= five.items()


def test_mirroring_a_tile_in_its_diagonal_leaves_the_shearlet_statistics(phantom):
    assert measured("shearlet", phantom.swapaxes(0, 1)) == pytest.approx(measured("shearlet", phantom), 1e-2, 1e-2)


def test_an_oblong_image_is_resized_to_a_square_unless_told_otherwise():
    oblong = stripes(8)[:32]  # squeezed to 64 × 64, its period is 4 pixels
    for square, strongest in [(True, "level1_direction00"), (False, "level2_direction00")]:
        values = measured("schwartz", oblong, square=square)
        assert max(values, key=values.get) == strongest


def test_the_shearlet_histogram_counts_every_band_alike():
    values = measured("shearlet_histogram", stripes(8), bins=3, limit=3)
    assert list(values.values()) == pytest.approx([1 / 104, 51 / 52, 1 / 104])  # one band of 52 holds the stripes


def test_the_multiwavelet_is_orthogonal_and_finds_no_detail_in_a_constant():
    taps = np.hstack(list(GHM_TAPS))
    np.testing.assert_allclose(taps @ taps.T, np.eye(4), atol=1e-12)
    np.testing.assert_allclose(taps[:, 4:] @ taps[:, :4].T, 0, atol=1e-12)
    image = np.random.default_rng(0).normal(size=(32, 48))
    first, second = multiwavelet_transform(image, 2)
    assert (first**2).sum() == pytest.approx((image**2).sum())
    assert (second**2).sum() == pytest.approx((first[:2, :2] ** 2).sum())
    (flat,) = multiwavelet_transform(np.ones((8, 8)), 1)
    assert (flat[:2, :2] ** 2).sum() == pytest.approx(64)


def test_gabor_features_are_those_of_scikit_images_filter(phantom):
    grey = phantom[:48, :60] @ [0.299, 0.587, 0.114]
    modulus = np.hypot(*filters.gabor(grey - grey.mean(), 1 / 8, np.radians(30)))
    ours = measured("gabor", phantom[:48, :60])
    assert [ours["8px_30deg_mean"], ours["8px_30deg_sd"]] == pytest.approx([modulus.mean(), modulus.std()], rel=1e-4)


def test_hog_puts_vertical_stripes_in_its_first_direction():
    lit = {name for name, value in measured("hog", stripes(8)).items() if value > 0.1}
    assert lit == {f"cell{cell}_direction0_mean" for cell in range(4)}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_every_group_is_defined_on_odd_sizes_and_flat_images(kind, phantom):
    for rgb in (
        phantom[:33, :101],
        phantom[:32, :32],
        np.zeros((40, 40, 3), np.uint8),
        np.full((37, 40, 3), 255, "u1"),
    ):
        values = measured(kind, rgb)
        assert len(values) == len(build(GROUPS, {}, "test", kind=kind).names())
        assert np.isfinite(list(values.values())).all()


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("colour", {"channels": ["gren"]}, "Did you mean 'green'"),
        ("shearlet", {"statistics": ["entrophy"]}, "Did you mean 'entropy'"),
        ("shearlet", {"levels": 6}, "levels"),
        ("nuclei_area", {"lowest_hue": 0.9}, "must be below"),
    ],
)
def test_a_wrong_setting_is_refused(kind, settings, message):
    with pytest.raises(InputError, match=message):
        build(GROUPS, settings, "test", kind=kind)
