"""Tell the gland, its zones and other organs from the lesions in a mask of several regions."""

import re
from collections.abc import Collection

import numpy as np

from gleason.mri.geometry.alignment import Outline
from gleason.mri.io.contrast import words_of
from gleason.mri.normalisation import slice_axis

GLAND_ML = 15.0  # a small prostate, and a rare lesion
_MOSTLY = 0.7  # of a lesion, which may bulge out of the gland
_ORGAN = re.compile(
    r"\b(prostat\w*|gland|\w*zone|wg|pz|tz|cz|cg|afms?|normal|muscle|urethra|bladder|rectum|vesicles?|sv|body|external"
    r"|ctv|ptv)\d*\b"
)
_LESION = re.compile(r"lesion|tumou?r|cancer|carcinoma|nodule|target|finding|pi ?rads|\b(gtv|dil|pca|roi|gg|gs)\d*\b")


def is_background(outline: Outline) -> bool:
    """Whether a region holds every corner of its grid and surrounds something, as in an inverted mask."""
    inside = outline.inside
    if inside.shape != outline.grid.array.shape or inside.all() or outline.volume_ml < GLAND_ML:
        return False
    return bool(inside[np.ix_([0, -1], [0, -1], [0, -1])].all())


def why_no_lesion(outline: Outline, name: str, outlines: Collection[Outline]) -> str:
    """Why one of a mask's `outlines`, all on one grid, is not taken for a lesion; "" if it is."""
    if outline.volume_ml >= GLAND_ML:
        return f"holds {outline.volume_ml:,.0f} ml, as a gland does"
    if any(_encloses(outline, other) for other in outlines if other is not outline):
        return "encloses another"
    return "has the name of an organ" if _ORGAN.search(words_of(name)) and not _LESION.search(words_of(name)) else ""


def _encloses(outer: Outline, inner: Outline) -> bool:
    """By its convex hull in each slice, since in a label image a lesion leaves a hole or a notch in the gland."""
    import shapely

    apart = any(a.start >= b.stop or b.start >= a.stop for a, b in zip(outer.box, inner.box, strict=True))
    if apart or outer.inside.size <= inner.inside.size:
        return False
    across, own, other = slice_axis(outer.grid), outer.indices, inner.indices
    within = 0
    for index in np.unique(other[:, across]):
        hull, points = (np.delete(each[each[:, across] == index], across, axis=1) for each in (own, other))
        if len(hull):
            within += int(shapely.intersects_xy(shapely.multipoints(hull).convex_hull, points).sum())
    return within >= _MOSTLY * len(other)
