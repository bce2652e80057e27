"""From a grader's answers on tiles to the scores of cores, slides and patients."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gleason.core.errors import InputError
from gleason.core.grades import BENIGN, CANCER, PATTERNS, SUSPICIOUS
from gleason.core.scoring import REPORTED_PATTERNS, ScoringRules, highest_label, score_areas, scores_out_of_reach
from gleason.slides.bag import Bag
from gleason.slides.detection import Detector
from gleason.slides.grid import TileGrid
from gleason.slides.mixture import Confusion
from gleason.slides.pattern_map import PatternMap, Place, map_patterns
from gleason.slides.tally import Tally
from gleason.slides.weak_labels import pattern_shares, patterns_of

UNFAMILIAR = "most of this slide is unlike the model's training data, so do not rely on its answer"
MAX_UNGRADED = 0.15  # of the tissue: with more, cancer is not ruled out
MAX_WIDENING = 4  # of the uncertainty, on a slide that is unlike the training data


@dataclass(frozen=True)
class ScoredSlide:
    patterns: PatternMap
    probabilities: np.ndarray  # (tiles, `patterns.classes`)
    summary: dict[str, Any]
    cores: list[dict[str, Any]]
    places: list[Place]
    sensitivity: float | None  # at which `benign` rules out a small focus

    def counted_as(self, grid: TileGrid) -> np.ndarray:
        """For each tile, the class that the map gives most of its tissue; in a tie, the graver."""
        cells = grid.cells_of_tiles
        classes = np.arange(len(self.patterns.classes))
        same = self.patterns.labels[cells][..., None] == classes
        return ((same * grid.tissue[cells][..., None]).sum(axis=1) + 1e-3 * classes).argmax(axis=1)

    def tile_columns(self, grid: TileGrid) -> dict[str, np.ndarray]:
        """`predicted` is a tile's own likeliest class, before the evidence around it is weighed."""
        names = np.array(self.patterns.classes)
        return {
            **dict(zip(("row", "column", "core"), (*grid.positions.T, grid.by_tile()[1]), strict=True)),
            "predicted": names[self.probabilities.argmax(axis=1)],
            "counted_as": names[self.counted_as(grid)],
            **{f"p_{name}": chances.round(5) for name, chances in zip(names, self.probabilities.T, strict=True)},
        }


def score_slide(
    bag: Bag,
    probabilities: np.ndarray,
    classes: tuple[str, ...],
    unfamiliarity: np.ndarray,
    detector: Detector,
    confusion: Confusion | None,
    rules: ScoringRules,
) -> ScoredSlide:
    """From each tile's probabilities of benign and the patterns, and its out-of-distribution score."""
    usual = float(np.median(unfamiliarity))
    widening, may_hide_cancer = min(np.fmax(usual, 1), MAX_WIDENING), usual > 1 or bag.ungraded_share > MAX_UNGRADED
    patterns = map_patterns(bag.grid, probabilities, classes, detector, confusion, rules, widening, may_hide_cancer)
    cores = [tally.summary(rules) for tally in patterns.cores]
    highest = highest_label(core["predicted"] for core in cores)
    summary = patterns.tally.summary(rules) | {"cores": len(cores), "highest_core": highest, "unfamiliarity": usual}
    return ScoredSlide(patterns, probabilities, summary, cores, patterns.places(bag.grid), detector.sensitivity)


def require_benign_class(classes: Sequence[str]) -> None:
    if BENIGN not in classes:
        raise InputError(
            f"the model cannot score a slide: it has no benign class, only {', '.join(classes)}, so it would take all "
            "tissue for cancer. Train it with benign tissue too, or grade each image as one tile with --as tile."
        )


def limits_of(classes: Sequence[str]) -> str:
    """Which scores a model of these classes cannot give; empty if it can give all."""
    if BENIGN not in classes:
        return "the model gives no score, since no tile is labelled benign. Add benign slides or regions"
    patterns, _ = pattern_shares(classes)
    if CANCER in patterns:
        return "the model tells cancer from benign tissue, and gives no score"
    if not (scores := scores_out_of_reach(patterns)):
        return ""
    lacking = " or ".join(name for name in REPORTED_PATTERNS if name not in patterns)
    return f"the model knows no {lacking}, so it cannot give the scores {', '.join(scores)}"


def agreement(annotated: Iterable[str], counted_as: Iterable[str]) -> float:
    """The share of annotated tiles that the map counts as their annotation allows: one marked 3+4 as either pattern."""
    agree = [
        found in patterns_of(label) or found == label or (CANCER in (label, found) and BENIGN not in (label, found))
        for label, found in zip(annotated, counted_as, strict=True)
        if label
    ]
    return sum(agree) / len(agree)


def patient_table(slides: pd.DataFrame, tallies: dict[Any, Tally], rules: ScoringRules) -> pd.DataFrame:
    """Each patient's score from their slides pooled, and their highest core's.

    `slides` are rows of predictions, and `tallies` those of the graded ones by their index.
    """
    rows = []
    for patient, own in slides[slides["patient"] != ""].groupby("patient", sort=False):
        graded = own[own["status"] == "ok"]
        row = {"patient": patient, "slides": len(graded), "slides_not_graded": len(own) - len(graded)}
        if len(graded):
            first, *rest = (tallies[index] for index in graded.index)
            pooled = sum(rest, replace(first, may_hide_cancer=first.may_hide_cancer or len(graded) < len(own)))
            row |= {"highest_core": highest_label(graded["highest_core"]), **pooled.summary(rules)}
        rows.append(row)
    return pd.DataFrame(rows)


def annotated_score(annotated: np.ndarray) -> str:
    """The score of a slide whose tiles bear these labels, some of them."""
    counts = Counter(annotated[annotated != ""])
    patterns = {name: counts[name] for name in PATTERNS if name in counts}
    labels = [score_areas(patterns, ScoringRules()).label, *(counts.keys() - {CANCER, *PATTERNS})]
    return CANCER if CANCER in counts and highest_label(labels) == BENIGN else highest_label(labels)


def slide_remarks(scored: ScoredSlide, bag: Bag, of_scan: str, classes: Sequence[str]) -> str:
    """A slide's `message`: why and where a person must look, and what limits its answer."""
    row, remarks = scored.summary, []

    def where(*kinds: str) -> str:
        place = next((place for kind in kinds for place in scored.places if place.kind == kind), None)
        if place is None:
            return ""
        across, down = ((at + 0.5) * bag.grid.cell_um / 1000 for at in (place.column, place.row))
        return f" in core {place.core}, {across:.1f} mm from the left and {down:.1f} mm from the top"

    if row["predicted"] == SUSPICIOUS and row["suspicious_mm2"]:
        remarks.append(f"cancer is not ruled out in {row['suspicious_mm2']:.2g} mm², most of all{where(SUSPICIOUS)}")
    if row["predicted"] == SUSPICIOUS and bag.ungraded_share > MAX_UNGRADED:
        remarks.append(f"cancer is not ruled out in the {bag.ungraded_share:.0%} of the tissue that was not graded")
    if row["predicted"] == BENIGN:
        stated = "an unknown sensitivity"
        if scored.sensitivity:
            stated = f"a sensitivity of {min(scored.sensitivity, 0.99):.0%} for small foci simulated from the "
            stated += "training data, which may be lower on new slides"
        remarks.append(f"cancer was ruled out at {stated}")
    if pattern := row["possible_pattern"]:
        remarks.append(
            f"possible {pattern}{where(f'possible {pattern}', pattern, SUSPICIOUS)}, which the score does not count"
        )
    return "; ".join(filter(None, [*remarks, UNFAMILIAR * (row["unfamiliarity"] > 1), of_scan, limits_of(classes)]))
