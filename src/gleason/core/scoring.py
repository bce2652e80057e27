"""From the area of each Gleason pattern to a score."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Literal

from gleason.core.grades import BENIGN, CANCER, LABELS, grade_group
from gleason.core.settings import Settings

# 5% of the tumour, less a rounding error, because exactly 5% counts.
MINOR_SHARE = 0.05 - 1e-9
REPORTED_PATTERNS = ("G3", "G4", "G5")

Specimen = Literal["biopsy", "prostatectomy"]
Guideline = Literal["isup", "gups"]


class ScoringRules(Settings):
    specimen: Specimen = "biopsy"
    guideline: Guideline = "isup"


@dataclass(frozen=True)
class Score:
    label: str  # such as `3+4`; `benign`; or `cancer` where the patterns are not told apart
    minor: str = ""  # a higher pattern that is reported but not scored

    @property
    def group(self) -> str:
        return grade_group(self.label)


def score_areas(areas: Mapping[str, float], rules: ScoringRules) -> Score:
    """The score of a tumour from the area, in any unit, of each pattern. Benign tissue does not count.

    The commonest pattern leads, in a tie the higher. A lower pattern under 5% of the tumour is ignored, and one
    pattern alone is doubled. A biopsy adds its highest pattern, in any amount. A prostatectomy adds its second
    commonest, with the exceptions in `_second_of_prostatectomy`.

    >>> score_areas({"G3": 99, "G4": 1}, ScoringRules()).label, score_areas({"G3": 3, "G4": 97}, ScoringRules()).label
    ('3+4', '4+4')
    """
    areas = {pattern: area for pattern, area in areas.items() if area > 0 and pattern != BENIGN}
    if not areas or CANCER in areas:
        return Score(CANCER if areas else BENIGN)
    total = sum(areas.values())
    shares = {pattern: round(area / total, 12) for pattern, area in areas.items()}
    first, *rest = sorted(shares, key=lambda pattern: (shares[pattern], pattern), reverse=True)
    rest = [pattern for pattern in rest if pattern > first or shares[pattern] >= MINOR_SHARE]
    if not rest:
        second, minor = first, ""
    elif rules.specimen == "biopsy":
        second, minor = max(rest) if max(rest) > first else rest[0], ""
    else:
        second, minor = _second_of_prostatectomy(first, rest, shares, rules)
    return Score(f"{first[1]}+{second[1]}", minor)


def _second_of_prostatectomy(
    first: str, rest: list[str], shares: Mapping[str, float], rules: ScoringRules
) -> tuple[str, str]:
    """The secondary and the minor pattern, given the other patterns from commonest to rarest."""
    highest = max(first, *rest)
    if highest == first:
        return rest[0], ""
    if shares[highest] >= MINOR_SHARE:
        return highest, ""
    if rules.guideline == "isup":  # every higher pattern under 5% is minor
        return next((pattern for pattern in rest if shares[pattern] >= MINOR_SHARE), first), highest
    return (highest, "") if highest == rest[0] else (rest[0], highest)


def highest_label(labels: Iterable[str]) -> str:
    """The gravest of several scores, grade groups or patterns: by grade group, then by sum, then by primary."""
    return max(labels, key=lambda label: (LABELS.index(grade_group(label)), LABELS.index(label)))


def scores_out_of_reach(classes: Iterable[str]) -> list[str]:
    """The scores in use today that need a pattern which is not among `classes`."""
    known = set(classes)
    return [f"{a[1]}+{b[1]}" for a, b in product(REPORTED_PATTERNS, repeat=2) if not {a, b} <= known]
