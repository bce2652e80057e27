"""Labels in their one spelling: `benign`, patterns `G1`..`G5`, scores such as `3+4`, groups `GG1`..`GG5`."""

from collections.abc import Iterable, Sequence
from typing import Literal

from gleason.core.errors import InputError

Task = Literal["grade", "significant", "cancer"]

BENIGN = "benign"
CANCER = "cancer"
SUSPICIOUS = "suspicious"  # only ever an answer, of a slide: cancer is neither counted nor ruled out
SET_SEPARATOR = "|"  # between the labels of a conformal prediction set
INSIGNIFICANT, SIGNIFICANT = "insignificant", "significant"
PATTERNS = tuple(f"G{pattern}" for pattern in range(1, 6))
GROUPS = tuple(f"GG{group}" for group in range(1, 6))


def _group_number(primary: int, secondary: int) -> int:
    total = primary + secondary
    if total == 7:
        return 2 if primary < secondary else 3
    return 1 if total < 7 else min(total - 4, 5)


_PAIRS = sorted(
    ((primary, secondary) for primary in range(1, 6) for secondary in range(1, 6)),
    key=lambda pair: (sum(pair), pair[0]),
)
GROUP_OF_SCORE = {f"{p}+{s}": f"GG{_group_number(p, s)}" for p, s in _PAIRS}
SCORES = tuple(GROUP_OF_SCORE)
LABELS = (BENIGN, INSIGNIFICANT, SUSPICIOUS, *PATTERNS, *SCORES, *GROUPS, SIGNIFICANT, CANCER)


def in_order(labels: Iterable[str]) -> list[str]:
    """The distinct labels, mildest first."""
    return sorted(set(labels), key=LABELS.index)


def grade_group(label: str) -> str:
    """The ISUP grade group of a score, or of a pattern taken alone. Other labels are returned as they are.

    >>> grade_group("4+3"), grade_group("G4"), grade_group("benign")
    ('GG3', 'GG4', 'benign')
    """
    score = f"{label[1]}+{label[1]}" if label in PATTERNS else label
    return GROUP_OF_SCORE.get(score, label)


def for_task(label: str, task: Task) -> str:
    """The class that `label` belongs to under `task`. Clinically significant means GG2 or above."""
    if task == "grade" or label == SUSPICIOUS:
        return label
    if label == (INSIGNIFICANT if task == "cancer" else CANCER):
        raise InputError(f"the label '{label}' does not settle the task '{task}'. Give grades as labels.")
    if task == "cancer":
        return BENIGN if label == BENIGN else CANCER
    return INSIGNIFICANT if grade_group(label) in (BENIGN, INSIGNIFICANT, "GG1") else SIGNIFICANT


def grade_steps(classes: Sequence[str]) -> list[int]:
    """Where each class lies on its scale, so that absent grades still count as steps between the others.

    >>> grade_steps(["GG1", "GG2", "GG5"]), grade_steps(["benign", "G3", "G5"]), grade_steps(["benign", "cancer"])
    ([1, 2, 5], [0, 1, 3], [0, 1])
    """
    for scale in ((BENIGN, *PATTERNS[2:]), (BENIGN, *PATTERNS)):
        if set(classes) <= set(scale):
            return [scale.index(name) for name in classes]
    groups, scale = [grade_group(name) for name in classes], (BENIGN, *GROUPS)
    is_scale = set(groups) <= set(scale) and len(set(groups)) > 1
    return [scale.index(group) for group in groups] if is_scale else list(range(len(classes)))
