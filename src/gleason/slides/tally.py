"""What was found in a core, a slide or a patient, and the answer that follows from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gleason.core.grades import BENIGN, CANCER, GROUPS, SET_SEPARATOR, SUSPICIOUS, in_order
from gleason.core.scoring import Score, ScoringRules, score_areas
from gleason.slides.detection import Detector
from gleason.slides.mixture import Confusion, Posterior

PLAUSIBLE_MASS = 0.9
LEAD = 0.01  # by which the answer's probability passes any other's
_ADDED = ("graded_mm2", "cancer_mm2", "suspicious_mm2", "length_mm", "cancer_length_mm", "cancer_tiles")
_HIGHEST = ("local", "firm", "widening", "looks_like", "required", "may_hide_cancer")


@dataclass(frozen=True)
class Tally:
    """Cores add up to a slide, and slides to a patient. Arrays have a value for each of `confusion.patterns`."""

    detector: Detector
    confusion: Confusion | None  # None for a model that knows cancer and no patterns
    graded_mm2: float
    cancer_mm2: float
    suspicious_mm2: float
    length_mm: float
    cancer_length_mm: float
    cancer_tiles: float
    seen: np.ndarray  # in proportion to the patterns' shares as the classifier sees them
    local: float  # the highest of `Evidence`
    firm: float
    widening: float  # above 1 for tissue unlike the training data
    looks_like: np.ndarray  # whether a tile's worth of cancer has this pattern for its likeliest
    required: np.ndarray  # the least probability of it, where a core left little doubt
    may_hide_cancer: bool  # in what was not graded, or is unfamiliar

    def __add__(self, other: Self) -> Self:
        merged = {name: getattr(self, name) + getattr(other, name) for name in _ADDED}
        merged |= {name: np.maximum(getattr(self, name), getattr(other, name)) for name in _HIGHEST}
        # What merely resembles a pattern in one core must not dilute the cancer of another.
        seen = np.sum([each.seen for each in (self, other) if each.cancer_mm2 or not merged["cancer_mm2"]], axis=0)
        return replace(self, seen=seen, **merged)

    def posterior(self, rules: ScoringRules) -> Posterior:
        """Of the score, if there is cancer."""
        if self.confusion is None:
            return Posterior(Score(CANCER), {}, {CANCER: 1.0}, np.ones(1))
        seen = self.seen / max(self.seen.sum(), 1e-12)
        return self.confusion.posterior(seen, self.cancer_tiles, self.widening, self.required, rules)

    def possible_pattern(self, found: Posterior) -> str:
        """The highest pattern that was seen beside the cancer's own, and not counted."""
        if self.confusion is None or not self.cancer_mm2:
            return ""
        counted = max(name for name, share in found.shares.items() if share)
        return max(
            (p for p, seen in zip(self.confusion.patterns, self.looks_like, strict=True) if seen and p > counted),
            default="",
        )

    def summary(self, rules: ScoringRules) -> dict[str, Any]:
        """The columns that the tables of cores, slides and patients share."""
        found, scored = self.posterior(rules), self.cancer_mm2 > 0
        answer = found.score.label if scored else SUSPICIOUS if self.suspicious_mm2 or self.may_hide_cancer else BENIGN
        # Unfamiliar tissue is judged with less confidence.
        cancer = 0.5 + (self.detector.probability(self.local, self.firm) - 0.5) / self.widening
        if answer != SUSPICIOUS:
            even = 1 / (1 + found.groups[found.score.group])
            cancer = min(max(cancer, even + LEAD), 1) if scored else min(cancer, 0.5 - LEAD)
        chances = {BENIGN: 1 - cancer} | {group: cancer * chance for group, chance in found.groups.items()}

        kept, possible = {found.score.group} if scored else {BENIGN}, self.possible_pattern(found)
        if possible:
            kept.add(score_areas(found.shares | {possible: 0.1}, rules).group)
        if answer == SUSPICIOUS:
            kept.add(found.score.group)
        row = {
            "predicted": answer,
            "grade_group": found.score.group if scored and self.confusion else "",
            "plausible": SET_SEPARATOR.join(_plausible(chances, kept)),
            "minor_pattern": found.score.minor if scored else "",
            "possible_pattern": possible,
            **{f"p_{group}": chance for group, chance in chances.items()},
            "cancer_mm2": self.cancer_mm2,
            "pct_cancer": 100 * self.cancer_mm2 / self.graded_mm2,
            **{f"pct_{name}": 100 * share * scored for name, share in found.shares.items()},
            **{name: getattr(self, name) for name in ("length_mm", "cancer_length_mm", "suspicious_mm2", "graded_mm2")},
        }
        return {name: value if isinstance(value, str) else round(float(value), 8) for name, value in row.items()}


def _plausible(chances: Mapping[str, float], kept: set[str]) -> list[str]:
    """`kept`, the likeliest others, and every grade group that lies between two of them."""
    ranked = sorted(chances, key=chances.__getitem__, reverse=True)
    kept = {*kept, *ranked[: np.searchsorted(np.cumsum([chances[group] for group in ranked]), PLAUSIBLE_MASS) + 1]}
    groups = kept & set(GROUPS)
    return in_order(kept | {group for group in GROUPS if groups and min(groups) < group < max(groups)})
