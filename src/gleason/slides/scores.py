"""From a grader's answers on tiles to the scores of cores, slides and patients."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gleason.core.errors import InputError
from gleason.core.features import feature_columns
from gleason.core.grades import BENIGN, CANCER
from gleason.core.scoring import REPORTED_PATTERNS, ScoringRules, highest_label, scores_out_of_reach
from gleason.model.grader import Grader
from gleason.slides.evidence import DRIFT, pattern_shares
from gleason.slides.pattern_map import Areas, PatternMap, TileGrid, map_patterns
from gleason.slides.tile_table import CORE, PLACE, SLIDE, TILE_COLUMNS, quarters_of
from gleason.slides.weak_labels import patterns_of

TILES_AT_ONCE = 4096
MAX_WIDENING = 4  # of the draws, on a slide that is unlike the training data


@dataclass(frozen=True)
class ScoredSlide:
    patterns: PatternMap
    probabilities: np.ndarray  # (tiles, `patterns.classes`), before smoothing
    summary: dict[str, Any]
    cores: list[dict[str, Any]]

    def counted_as(self, grid: TileGrid) -> np.ndarray:
        """For each tile, the class that the map gives most of its tissue; in a tie, the graver."""
        cells = quarters_of(grid.positions)
        classes = np.arange(len(self.patterns.classes))
        same = self.patterns.labels[cells][..., None] == classes
        return ((same * grid.tissue[cells][..., None]).sum(axis=1) + 1e-3 * classes).argmax(axis=1)

    def tile_columns(self, tiles: pd.DataFrame, grid: TileGrid) -> dict[str, np.ndarray]:
        """`predicted` is a tile's own likeliest class, before smoothing and before evidence is weighed."""
        names = np.array(self.patterns.classes)
        return {
            **{name.removeprefix("tile_"): tiles[name].to_numpy(int) for name in (*PLACE, CORE)},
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
    patterns, _ = pattern_shares(classes)
    if CANCER in patterns:
        return "the model tells cancer from benign tissue, and gives no score"
    if not (scores := scores_out_of_reach(patterns)):
        return ""
    lacking = " or ".join(name for name in REPORTED_PATTERNS if name not in patterns)
    return f"the model knows no {lacking}, so it cannot give the scores {', '.join(scores)}"


def score_slide(grader: Grader, tiles: pd.DataFrame, grid: TileGrid, rules: ScoringRules) -> ScoredSlide:
    """`tiles` has the features of `grid.positions`."""
    found = [grader.infer(tiles.iloc[start : start + TILES_AT_ONCE]) for start in range(0, len(tiles), TILES_AT_ONCE)]
    classes, shares = pattern_shares(grader.classes)
    probabilities = np.concatenate([each.probabilities for each in found]) @ shares
    unfamiliarity = float(np.median(np.concatenate([each.unfamiliarity for each in found])))
    drift = grader.slide_evidence.get(DRIFT, 0.0) * min(np.fmax(unfamiliarity, 1), MAX_WIDENING)
    patterns = map_patterns(grid, probabilities, classes, {**grader.slide_evidence, DRIFT: drift})
    cores = [areas.summary(rules) for areas in patterns.cores]
    summary = patterns.areas.summary(rules) | {
        "cores": len(cores),
        "highest_core": highest_label(core["predicted"] for core in cores),
        "suspicious_mm2": float(grid.tissue[patterns.suspicious].sum() * grid.cell_mm2),
        "unfamiliarity": unfamiliarity,
    }
    return ScoredSlide(patterns, probabilities, summary, cores)


def agreement(annotated: Iterable[str], counted_as: Iterable[str]) -> float:
    """The share of annotated tiles that the map counts as their annotation allows: one marked 3+4 as either pattern."""
    agree = [
        found in patterns_of(label) or found == label or (CANCER in (label, found) and BENIGN not in (label, found))
        for label, found in zip(annotated, counted_as, strict=True)
        if label
    ]
    return sum(agree) / len(agree)


def slide_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The cohort's row of each slide in a table of their tiles."""
    first = table.drop(columns=feature_columns(table.columns)).drop_duplicates(SLIDE)
    return first.assign(case=first[SLIDE]).drop(columns=TILE_COLUMNS)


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
