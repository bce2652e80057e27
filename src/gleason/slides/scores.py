"""From a grader's answers on tiles to the scores of cores, slides and patients."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gleason.core.errors import InputError
from gleason.core.grades import BENIGN, CANCER, PATTERNS
from gleason.core.scoring import REPORTED_PATTERNS, ScoringRules, highest_label, score_areas, scores_out_of_reach
from gleason.slides.evidence import pattern_shares
from gleason.slides.grid import TileGrid
from gleason.slides.pattern_map import Areas, PatternMap
from gleason.slides.weak_labels import patterns_of

UNFAMILIAR = "most of this slide is unlike the model's training data, so do not rely on its score"
SUSPICIOUS = "looked like cancer, with too little evidence, and count as benign"
NOTED_SUSPICION = 0.1  # of the graded tissue


@dataclass(frozen=True)
class ScoredSlide:
    patterns: PatternMap
    probabilities: np.ndarray  # (tiles, `patterns.classes`), before smoothing
    summary: dict[str, Any]
    cores: list[dict[str, Any]]

    def counted_as(self, grid: TileGrid) -> np.ndarray:
        """For each tile, the class that the map gives most of its tissue; in a tie, the graver."""
        cells = grid.cells_of_tiles
        classes = np.arange(len(self.patterns.classes))
        same = self.patterns.labels[cells][..., None] == classes
        return ((same * grid.tissue[cells][..., None]).sum(axis=1) + 1e-3 * classes).argmax(axis=1)

    def tile_columns(self, grid: TileGrid) -> dict[str, np.ndarray]:
        """`predicted` is a tile's own likeliest class, before smoothing and before evidence is weighed."""
        names = np.array(self.patterns.classes)
        return {
            **dict(zip(("row", "column", "core"), (*grid.positions.T, grid.by_tile()[1]), strict=True)),
            "predicted": names[self.probabilities.argmax(axis=1)],
            "counted_as": names[self.counted_as(grid)],
            **{f"p_{name}": chances.round(5) for name, chances in zip(names, self.probabilities.T, strict=True)},
        }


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


def patient_table(slides: pd.DataFrame, areas: dict[int, Areas], rules: ScoringRules) -> pd.DataFrame:
    """Each patient's score from the pooled areas of their slides, and their highest core's.

    `slides` are rows of predictions, and `areas` those of the graded ones by their index.
    """
    rows = []
    for patient, own in slides[slides["patient"] != ""].groupby("patient", sort=False):
        graded = own[own["status"] == "ok"]
        row = {"patient": patient, "slides": len(graded), "slides_not_graded": len(own) - len(graded)}
        if len(graded):
            first, *rest = (areas[index] for index in graded.index)
            row |= {"highest_core": highest_label(graded["highest_core"]), **sum(rest, first).summary(rules)}
        rows.append(row)
    return pd.DataFrame(rows)


def annotated_score(annotated: np.ndarray) -> str:
    """The score of a slide whose tiles bear these labels, some of them."""
    counts = Counter(annotated[annotated != ""])
    patterns = {name: counts[name] for name in PATTERNS if name in counts}
    labels = [score_areas(patterns, ScoringRules()).label, *(counts.keys() - {CANCER, *PATTERNS})]
    return CANCER if CANCER in counts and highest_label(labels) == BENIGN else highest_label(labels)


def slide_remarks(scored: ScoredSlide, of_scan: str, classes: Sequence[str]) -> str:
    """A slide's `message`."""
    row = scored.summary
    strange = UNFAMILIAR if row["unfamiliarity"] > 1 else ""
    noted = row["suspicious_mm2"] >= NOTED_SUSPICION * row["graded_mm2"]
    return "; ".join(
        filter(None, [strange, f"{row['suspicious_mm2']:.2g} mm² {SUSPICIOUS}" * noted, of_scan, limits_of(classes)])
    )
