"""Shape of a region that is one slice thick, from its marching-squares contour."""

import math
from collections.abc import Sequence

import numpy as np

from gleason.mri.features.families.solid import Solid

NAMES = (
    *("Elongation", "MajorAxisLength", "MaximumDiameter", "MeshSurface", "MinorAxisLength", "Perimeter"),
    *("PerimeterSurfaceRatio", "PixelSurface", "Sphericity"),
)
ON_REQUEST = ("SphericalDisproportion",)


def features(solid: Solid, _wanted: Sequence[str]) -> dict[str, float]:
    axis = solid.setting.force2Ddimension
    if solid.inside.shape[axis] > 1:
        return {}
    height, width = np.delete(solid.spacing_mm, axis).tolist()
    pixels = np.moveaxis(solid.padded, axis, 0)[1]
    patterns = pixels[:-1, :-1] + 2 * pixels[:-1, 1:] + 4 * pixels[1:, :-1] + 8 * pixels[1:, 1:]
    squares = np.bincount(patterns.ravel(), minlength=16)
    # Against the pixels' own outline, the contour cuts an eighth of a pixel off each outer corner and adds one to each
    # inner corner. Pixels that touch at a corner stay apart.
    outer = squares[[1, 2, 4, 8]].sum() + 2 * squares[[6, 9]].sum()
    inner = squares[[7, 11, 13, 14]].sum()
    area = (solid.voxels + (inner - outer) / 8) * height * width
    straight = squares[[3, 12]].sum() * width + squares[[5, 10]].sum() * height
    perimeter = straight + (inner + outer) * math.hypot(height, width) / 2
    sphericity = 2 * math.sqrt(math.pi * area) / perimeter
    _, minor, major = solid.axis_lengths_mm()
    return {
        "MeshSurface": area,
        "PixelSurface": solid.voxels * height * width,
        "Perimeter": perimeter,
        "PerimeterSurfaceRatio": perimeter / area,
        "Sphericity": sphericity,
        "SphericalDisproportion": 1 / sphericity,
        "MaximumDiameter": solid.diameters_mm[axis],
        "MajorAxisLength": major,
        "MinorAxisLength": minor,
        "Elongation": minor / major if major else math.nan,
    }
