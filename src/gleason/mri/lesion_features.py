"""The features of one lesion, from whatever the user holds."""

import os

import SimpleITK as sitk

from gleason.core.errors import InputError
from gleason.mri.alignment import outline_of
from gleason.mri.engine import features_within
from gleason.mri.params import ParamsLike, read_params
from gleason.mri.volume import Volume
from gleason.mri.volume_files import read_volume

Source = str | os.PathLike[str] | sitk.Image | Volume


def radiomics(image: Source, mask: Source, params: ParamsLike = None, label: int | None = None) -> dict[str, float]:
    """PyRadiomics' features under its names, by default its 107. An undefined one is NaN.

    `image` and `mask` are paths or SimpleITK images. `params` is a PyRadiomics parameter file, its content, or just
    settings: `{"binWidth": 10}`. The region is `label`, else the `label` setting, else the mask's only one, else 1.
    """
    params = read_params(params)
    volume = _volume(image, "the image")
    outline = outline_of(_volume(mask, "the mask"), volume, params.setting.label if label is None else label)
    return dict(zip(params.names, features_within(volume, outline, params).tolist(), strict=True))


def _volume(source: Source, name: str) -> Volume:
    if isinstance(source, Volume):
        return source
    if isinstance(source, sitk.Image):
        return Volume.from_sitk(source, name)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{name} is a {type(source).__name__}. Give a path or a SimpleITK image.")
    return read_volume(source)
