"""From an image and an outline to feature values."""

import math

import numpy as np

from gleason.core.errors import InputError
from gleason.mri.features.families import SHAPE_FAMILIES, family
from gleason.mri.features.families.lattice import Lattice
from gleason.mri.features.families.region import Region
from gleason.mri.features.families.solid import Solid
from gleason.mri.features.filters.image_types import filtered_images
from gleason.mri.features.params import Params
from gleason.mri.features.preprocessing import prepare
from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.volume import Volume


def features_within(image: Volume, outline: Outline, params: Params, refuse_one_bin: bool = False) -> np.ndarray:
    """The values of `params.names`, NaN where undefined.

    Leave the outline on its mask's grid: it is aligned here, and resampling starts from that header. With
    `refuse_one_bin`, a varying region that `binWidth` turns into one grey level is an `InputError`.
    """
    shapes = {name: wanted for name, wanted in params.by_family.items() if name in SHAPE_FAMILIES}
    others = {name: wanted for name, wanted in params.by_family.items() if name not in shapes}
    settings = params.by_image_type if others else {}
    if image.planar and not (params.setting.force2D and params.setting.force2Ddimension == 0):
        raise InputError(f"{image.name} is a 2D image. Give a 3D volume, or set `force2D: true` for 2D features.")
    image, outline, for_shape = prepare(image, outline, params.setting, filtered=bool(settings.keys() - {"Original"}))
    spacing_mm = image.spacing[::-1]
    values = _values(Solid(for_shape, spacing_mm, params.setting, image.planar), shapes) if shapes else []
    lattice = Lattice(outline.inside, spacing_mm, max((max(own.distances) for own in settings.values()), default=1))
    for kind, setting in settings.items():
        for name, array in filtered_images(kind, image, outline.box, setting):
            if array is None or not np.isfinite(intensities := array[outline.inside]).all():
                values += [math.nan] * sum(map(len, others.values()))
                continue
            region = Region(intensities, lattice, setting, name)
            if refuse_one_bin and kind == "Original":
                _refuse_one_bin(region, image.name)
            values += _values(region, others)
    return np.array(values)


def _values(subject: Region | Solid, families: dict[str, tuple[str, ...]]) -> list[float]:
    values = []
    for name, wanted in families.items():
        found = family(name).features(subject, wanted)
        values += [found.get(feature, math.nan) for feature in wanted]
    return values


def _refuse_one_bin(region: Region, image_name: str) -> None:
    low, high, width = region.values.min(), region.values.max(), region.setting.binWidth
    if region.setting.binCount is None and 0 < high - low < width:
        raise InputError(
            f"{image_name}: the lesion's intensities ({low:g} to {high:g}) span less than one bin of "
            f"binWidth {width:g}. Check their units, and use a smaller binWidth, or binCount."
        )
