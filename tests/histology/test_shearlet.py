import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from shearlet_windows import frequency_windows

from gleason.histology import shearlet


@given(st.integers(8, 70), st.integers(8, 70), st.integers(2, 5))
def test_the_frame_is_parseval_and_reconstructs_at_any_size(rows, columns, levels):
    image = np.random.default_rng(rows).normal(size=(rows, columns))
    bands, coarse = shearlet.transform(image, levels)
    assert [len(level) for level in bands] == [16, 16, 8, 8, 4][:levels]
    assert {coarse.dtype, bands[0].dtype} == {np.dtype("float32")}
    energy = sum((part.astype(float) ** 2).sum() for part in [*bands, coarse])
    assert energy == pytest.approx((image**2).sum(), rel=1e-5)
    np.testing.assert_allclose(shearlet.reconstruct(bands, coarse), image, atol=1e-5)


@pytest.mark.parametrize(
    ("normal_x", "normal_y", "direction"),
    [(1, 0, 0), (4, 1, 1), (2, 1, 2), (1, 1, 4), (1, 2, 6), (0, 1, 8), (-1, 1, 12), (-2, 1, 14)],
)
def test_an_edge_lights_the_band_of_its_direction(normal_x, normal_y, direction):
    y, x = np.mgrid[:128, :128]
    stripes = (normal_x * x + normal_y * y) % 128 < 64
    bands, _ = shearlet.transform(stripes, 3)
    assert (bands[1] ** 2).sum(axis=(1, 2)).argmax() == direction
    if direction % 2 == 0:
        assert (bands[2] ** 2).sum(axis=(1, 2)).argmax() == direction // 2


def test_the_windows_of_one_cone_are_shears_of_one_another():
    windows = np.fft.fftshift(frequency_windows((128, 128), 1, 16), axes=(1, 2))
    column = 64 + 40  # here one shear, a quarter in slope, moves a window by ten rows
    np.testing.assert_allclose(np.roll(windows[0, :, column], 10), windows[1, :, column], atol=1e-6)
    assert windows[0, 64, column] == 1


@given(st.integers(33, 150), st.integers(33, 150), st.integers(1, 5))
def test_decimated_bands_are_the_same_bands_on_a_coarser_grid(rows, columns, level):
    image = np.random.default_rng(0).normal(size=(rows, columns))
    spectrum = shearlet.spectrum_of(image)
    whole = np.stack(list(shearlet.level_bands(spectrum, image.shape, level)))
    small = np.stack(list(shearlet.level_bands(spectrum, image.shape, level, decimated=True)))
    np.testing.assert_allclose(signal.resample(signal.resample(small, rows, axis=1), columns, axis=2), whole, atol=1e-5)


def test_whole_windows_give_the_same_bands_and_one_sided_ones_their_envelope():
    image = np.random.default_rng(0).normal(size=(64, 50))
    bands, _ = shearlet.transform(image, 3)
    for level, sided, factor in [(1, False, 1), (3, False, 1), (3, True, 2)]:
        windows = frequency_windows(image.shape, level, len(bands[level - 1]), one_sided=sided)
        np.testing.assert_allclose(
            factor * np.fft.ifft2(np.fft.fft2(image) * windows).real, bands[level - 1], atol=1e-5
        )
