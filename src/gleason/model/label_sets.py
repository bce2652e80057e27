"""What a label says of a model's classes, where the two are not on one scale."""

from collections.abc import Sequence

import numpy as np

from gleason.core.grades import BENIGN, CANCER, INSIGNIFICANT, PATTERNS, SIGNIFICANT, for_task, grade_group
from gleason.slides.weak_labels import patterns_of

EITHER_SIDE = (INSIGNIFICANT, SIGNIFICANT)


def members_of(label: str, classes: Sequence[str]) -> np.ndarray:
    """Which classes a case with this label may be given. None, where the label says nothing that they can express.

    >>> classes = ["benign", "G3", "G4"]
    >>> [members_of(label, classes).astype(int).tolist() for label in ("cancer", "3+4", "GG1", "significant", "G5")]
    [[0, 1, 1], [0, 1, 1], [0, 1, 0], [0, 0, 1], [0, 0, 0]]
    """
    if label in classes:
        return np.array(classes) == label
    if {label, *classes} & set(EITHER_SIDE):
        if CANCER in (label, *classes):
            return np.array([label == SIGNIFICANT and name == CANCER for name in classes])
        return np.array([for_task(name, "significant") == for_task(label, "significant") for name in classes])
    if CANCER in (label, *classes):
        return np.array([BENIGN not in (label, name) for name in classes])
    if set(classes) & set(PATTERNS):
        return np.isin(classes, patterns_of(label))
    return np.array([grade_group(name) == grade_group(label) for name in classes])
