"""What drawn regions say of each point, where they overlap one another or a map of ours."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import shapely

from gleason.cohort.labels import parse_label
from gleason.core.errors import InputError
from gleason.core.grades import BENIGN, CANCER, INSIGNIFICANT, SIGNIFICANT
from gleason.histology.io.outlines import Outline, lies_inside

BENIGN_WORDS = ("stroma", "benign epithelium", "benign gland", "benign glands", "healthy", "non-tumor", "non-tumour")
IGNORED_WORDS = ("ignore", "ignored", "exclude", "excluded", "exclusion")
FRAME = "Region*"  # QuPath's class for the area that is worked on; it says nothing of the tissue
EXCLUDED = "excluded"  # in place of a label: what must not be learnt from


@dataclass(frozen=True)
class Painting:
    labels: np.ndarray  # of each point: a label, EXCLUDED, or "" where nothing is said
    disputed: np.ndarray  # the points where two regions cross and disagree, which are EXCLUDED
    cleared: np.ndarray  # the points where a person drew benign tissue over the cancer of a map


def grade_named(outline: Outline) -> str:
    """The label that its class or name gives it; EXCLUDED for a class that is to be ignored; else nothing."""
    # QuPath ends a class with an asterisk where it is meant to be ignored.
    if any(name.endswith("*") or name.casefold() in IGNORED_WORDS for name in outline.names):
        return EXCLUDED
    labels = []
    for name in outline.names:
        with suppress(InputError):
            # A bare number is as often a region's serial number as its pattern.
            labels.append(BENIGN if name.casefold() in BENIGN_WORDS else "" if name.isdigit() else parse_label(name))
    labels = [label for label in labels if label not in ("", SIGNIFICANT, INSIGNIFICANT)]
    if labels[:1] == [CANCER]:  # its name may say more than its class
        return next((label for label in labels if label not in (CANCER, BENIGN)), CANCER)
    return next(iter(labels), "")


def paint(regions: Sequence[tuple[str, Outline]], points: np.ndarray) -> Painting:
    """What a person drew wins over a map, and a region wins over one that it lies inside. `points` are (x, y)."""
    tree = shapely.STRtree(shapely.points(points))
    regions = [(label, each) for label, each in regions if FRAME not in each.names and (label or not each.detected)]
    mapped, drawn = (_layer([pair for pair in regions if pair[1].of_map is of_map], tree) for of_map in (True, False))
    # A region of an unknown class corrects the map too, unless it only rings tissue that the map has whole.
    mapped_parts = shapely.STRtree([each.shape for _, each in regions if each.of_map])
    for label, outline in regions:
        if not label and not outline.of_map and _cuts_a_part(outline.shape, mapped_parts):
            mapped.labels[tree.query(outline.shape, predicate="intersects")] = EXCLUDED
    said = drawn.labels != ""
    cleared = (drawn.labels == BENIGN) & ~np.isin(mapped.labels, ["", BENIGN, EXCLUDED])
    labels, disputed = np.where(said, drawn.labels, mapped.labels), np.where(said, drawn.disputed, mapped.disputed)
    return Painting(labels, disputed, cleared)


def _cuts_a_part(shape: shapely.Geometry, parts: shapely.STRtree) -> bool:
    return not all(lies_inside(part, shape) for part in parts.geometries[parts.query(shape, predicate="intersects")])


def _layer(regions: list[tuple[str, Outline]], tree: shapely.STRtree) -> Painting:
    regions = sorted(regions, key=lambda region: -region[1].shape.area)
    count = len(tree.geometries)
    labels, disputed, owners = np.full(count, "", object), np.zeros(count, bool), np.full(count, -1)
    for index, (label, outline) in enumerate(regions):
        covered = tree.query(outline.shape, predicate="intersects")
        before = owners[covered]
        owners[covered] = index
        for owner in np.unique(before):
            here = covered[before == owner]
            if owner < 0:
                labels[here] = label
                continue
            other, larger = regions[owner]
            if {label, other} <= {"", EXCLUDED}:
                labels[here[labels[here] == ""]] = label
            elif CANCER in (label, other) and not {label, other} & {"", EXCLUDED, BENIGN}:
                label_here = other if label == CANCER else label  # a pattern is a tumour too
                labels[here[labels[here] != EXCLUDED]] = label_here
            elif lies_inside(outline.shape, larger.shape):
                labels[here], disputed[here] = label or EXCLUDED, False
            elif label != other:
                labels[here] = EXCLUDED
                disputed[here] |= not {label, other} & {"", EXCLUDED}
    return Painting(labels, disputed, np.zeros(count, bool))
