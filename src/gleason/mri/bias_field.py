"""N4 bias-field correction (Tustison et al. 2010), by SimpleITK."""

import numpy as np
import SimpleITK as sitk

from gleason.core.errors import InputError
from gleason.mri.geometry.volume import Volume

_SAMPLE_MM = 4.0  # the field is smooth, so it is fitted on a coarse copy
_ITERATIONS = [30, 30, 30]
_DARKEST_SHARE = 0.1  # of the mean; darker voxels are air, whose logarithm is noise


def without_bias(image: Volume) -> Volume:
    """The image divided by its smooth field of coil sensitivity, whose geometric mean over the tissue is 1."""
    values = np.nan_to_num(image.array.astype(np.float64), nan=0, posinf=0, neginf=0)
    if min(values.shape) < 2 or not (level := values.mean()) > 0:
        raise InputError(f"{image.name}: N4 needs positive intensities on two slices or more. Set `n4: false`.")
    whole = image.with_array((values / level).astype(np.float32)).to_sitk()
    sizes = zip(image.spacing, whole.GetSize(), strict=True)
    coarse = sitk.Shrink(whole, [max(1, min(round(_SAMPLE_MM / step), size // 8)) for step, size in sizes])
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations(_ITERATIONS)
    n4.Execute(coarse, coarse > _DARKEST_SHARE)
    log_field = sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(whole)).astype(np.float64)
    return image.with_array(image.array / np.exp(log_field - log_field[values > _DARKEST_SHARE * level].mean()))
