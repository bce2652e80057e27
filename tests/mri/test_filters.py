"""Filtered images within a box against the libraries that PyRadiomics calls on the whole image."""

import platform

import numpy as np
import pytest
import pywt
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from gleason.mri.features.filters.image_types import filtered_images
from gleason.mri.features.settings import Setting
from gleason.mri.geometry.volume import Volume

FUSED_ROUNDING = 0 if platform.machine() in ("x86_64", "AMD64") else 0.01  # elsewhere C fuses multiply and add


@st.composite
def boxed_volumes(draw, least=1):
    shape = draw(st.tuples(*[st.integers(least, 24)] * 3))
    ends = [sorted(draw(st.tuples(*[st.integers(0, n - 1)] * 2))) for n in shape]
    values = np.random.default_rng(draw(st.integers(0, 99))).normal(300, 100, shape)
    volume = Volume(values.astype(draw(st.sampled_from(["i2", "f4", "f8"]))), spacing=(0.6, 0.9, 2.5))
    return volume, tuple(slice(low, high + 1) for low, high in ends)


@given(
    boxed_volumes(),
    st.sampled_from(["haar", "coif1", "db4", "bior3.5", "sym20"]),
    st.sampled_from([(0, 1), (0, 2), (1, 1)]),
    st.sampled_from([None, 0, 1, 2]),
)
def test_wavelet_bands_are_pywavelets_to_the_last_bit(boxed, wavelet, levels, flat_axis):
    (volume, box), (start, count) = boxed, levels
    low = np.pad(volume.array, [(0, n % 2) for n in volume.array.shape], "wrap")
    expected = []
    for level in range(start + count):
        bands = pywt.swtn(low, wavelet, level=1, axes=[axis for axis in (2, 1, 0) if axis != flat_axis])[0]
        low, *details = (bands[name] for name in sorted(bands))
        expected += details if level >= start else []
    flat = {"force2D": flat_axis is not None, "force2Ddimension": flat_axis or 0}
    setting = Setting(wavelet=wavelet, start_level=start, level=count, **flat)
    for (_, found), band in zip(filtered_images("Wavelet", volume, box, setting), [*expected, low], strict=True):
        np.testing.assert_allclose(found, band[box], rtol=0, atol=FUSED_ROUNDING)


@given(boxed_volumes(least=5), st.sampled_from([0.5, 1.0, 2.0]))
def test_the_laplacian_is_itks(boxed, sigma_mm):
    volume, box = boxed
    expected = sitk.GetArrayFromImage(sitk.LaplacianRecursiveGaussian(volume.to_sitk(), sigma_mm, True))
    ((_, found),) = filtered_images("LoG", volume, box, Setting(sigma=[sigma_mm]))
    np.testing.assert_allclose(found, expected[box], atol=1e-4)


@given(boxed_volumes())
def test_the_gradient_in_a_box_is_that_of_the_whole_image(boxed):
    volume, box = boxed
    ((_, found),) = filtered_images("Gradient", volume, box, Setting())
    np.testing.assert_array_equal(found, sitk.GetArrayFromImage(sitk.GradientMagnitude(volume.to_sitk()))[box])


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("Square", [0.16, 0, 6.25, 100]),
        ("SquareRoot", [-20, 0, 50, 100]),
        ("Logarithm", np.log([1 / 5, 1, 26, 101]) * 100 / np.log(101)),
        ("Exponential", 100 ** np.array([-0.04, 0, 0.25, 1])),
    ],
)
def test_pointwise_images_keep_the_largest_magnitude(kind, expected):
    volume = Volume(np.array([[[-4, 0, 25, 100]]]))
    ((_, found),) = filtered_images(kind, volume, np.s_[0:1, 0:1, 0:4], Setting())
    np.testing.assert_allclose(found.ravel(), expected)
