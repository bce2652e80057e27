import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gleason.mri.features.preprocessing import prepare
from gleason.mri.features.settings import Setting
from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.volume import Volume


@given(
    st.sampled_from(["u1", "i2", "f8"]),
    st.sampled_from(["sitkBSpline", "sitkLinear"]),
    st.sampled_from([(1, 1, 1), (1.5, 1.5, 0), (0.7, 0.7, 2), (0.25, 0.25, 0)]),
    st.integers(0, 70),
)
def test_interpolating_near_the_lesion_gives_what_the_whole_image_does(kind, interpolator, spacing, corner):
    voxels = np.random.default_rng(corner).integers(0, 256, (6, 80, 90)).astype(kind)
    image = Volume(voxels, origin=(-31.7, 12.9, 4.1), spacing=(0.5, 0.5, 3.0))
    outline = Outline(image, np.s_[2:4, corner : corner + 8, 40:48], np.ones((2, 8, 8), bool))
    setting = Setting(resampledPixelSpacing=spacing, interpolator=interpolator)
    resampled, _, _ = prepare(image, outline, setting, filtered=True)
    np.testing.assert_allclose(resampled.array, image.sampled_on(resampled, interpolator), rtol=0, atol=1e-9)
