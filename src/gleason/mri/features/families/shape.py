"""Shape in three dimensions, in millimetres."""

import math
from collections.abc import Sequence

from gleason.mri.features.families.solid import Solid

NAMES = (
    *("Elongation", "Flatness", "LeastAxisLength", "MajorAxisLength", "Maximum2DDiameterColumn"),
    *("Maximum2DDiameterRow", "Maximum2DDiameterSlice", "Maximum3DDiameter", "MeshVolume", "MinorAxisLength"),
    *("Sphericity", "SurfaceArea", "SurfaceVolumeRatio", "VoxelVolume"),
)
ON_REQUEST = ("Compactness1", "Compactness2", "SphericalDisproportion")
_DIAMETERS = ("Maximum2DDiameterSlice", "Maximum2DDiameterColumn", "Maximum2DDiameterRow", "Maximum3DDiameter")


def features(solid: Solid, wanted: Sequence[str]) -> dict[str, float]:
    if solid.planar:
        return {}
    area, volume = solid.area_and_volume()
    least, minor, major = solid.axis_lengths_mm()
    sphericity = (36 * math.pi * volume**2) ** (1 / 3) / area
    return {
        "MeshVolume": volume,
        "VoxelVolume": solid.voxels * math.prod(solid.spacing_mm),
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume,
        "Sphericity": sphericity,
        "SphericalDisproportion": 1 / sphericity,
        "Compactness1": volume / (math.sqrt(math.pi) * area**1.5),
        "Compactness2": sphericity**3,
        "MajorAxisLength": major,
        "MinorAxisLength": minor,
        "LeastAxisLength": least,
        "Elongation": minor / major if major else math.nan,
        "Flatness": least / major if major else math.nan,
    } | {name: solid.diameters_mm[axis] for axis, name in enumerate(_DIAMETERS) if name in wanted}
