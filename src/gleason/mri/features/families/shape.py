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
_FLAT_AXES = {
    "Maximum2DDiameterSlice": 0,
    "Maximum2DDiameterColumn": 1,
    "Maximum2DDiameterRow": 2,
    "Maximum3DDiameter": None,
}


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
    } | {name: solid.diameter_mm(axis) for name, axis in _FLAT_AXES.items() if name in wanted}
