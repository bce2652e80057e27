"""What `train` and `evaluate` do differently where there are slides."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from gleason.cohort.targets import with_classes
from gleason.core.grades import BENIGN, CANCER, PATTERNS, Task
from gleason.core.scoring import ScoringRules, highest_label, score_areas
from gleason.evaluation.splits import Split
from gleason.model.dataset import Dataset
from gleason.slides.scores import limits_of
from gleason.slides.tile_table import ANNOTATED, SLIDE, TILE_COLUMNS, each_slide, from_slides, labelled_tiles
from gleason.slides.weak_labels import patterns_of


def with_own_labels(cohort: pd.DataFrame, task: Task, classes: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """The rows that `with_classes` keeps, and those with annotations alone; scores stay as they are given."""
    cohort = cohort if "label" in cohort else cohort.assign(label="")
    annotated = (cohort["label"] == "") & (cohort.get("mask", "") != "")
    if annotated.all():
        return cohort, []
    kept, notes = with_classes(cohort[~annotated], task, classes, as_groups=True)
    for label in cohort["label"][kept.index].unique():
        patterns_of(label)  # stops before the long part
    return cohort[annotated | cohort.index.isin(kept.index)], [note for note in notes if note.startswith("Left out")]


def by_slide(table: pd.DataFrame) -> pd.DataFrame:
    """A slide's tiles share its case, so that no split parts them. A slide without a label gets its annotations'."""
    table = table.assign(**{name: "" for name in TILE_COLUMNS if name not in table})
    labels = {tiles[SLIDE].iloc[0]: _annotated_score(tiles) for tiles in each_slide(table[table["label"] == ""])}
    return table.assign(
        case=table["case"].mask(from_slides(table), table[SLIDE]),
        label=[label or labels.get(case, "") for label, case in zip(table["label"], table[SLIDE], strict=True)],
    )


def _annotated_score(tiles: pd.DataFrame) -> str:
    counts = tiles[ANNOTATED][tiles[ANNOTATED] != ""].value_counts()
    if counts.empty:
        return ""
    patterns = {name: counts[name] for name in PATTERNS if name in counts}
    labels = [score_areas(patterns, ScoringRules()).label, *counts.index.difference([CANCER, *PATTERNS])]
    return CANCER if CANCER in counts and highest_label(labels) == BENIGN else highest_label(labels)


def as_tiles(dataset: Dataset, split: Split, seed: int) -> Dataset:
    """What a grader learns from. It learns patterns even for the task `significant`, since scores are made of them."""
    return replace(dataset, table=labelled_tiles(dataset, split, seed)) if dataset.with_slides else dataset


def slide_notes(dataset: Dataset, classes: Sequence[str]) -> list[str]:
    if not dataset.with_slides:
        return []
    notes = annotation_notes(dataset.table)
    if BENIGN not in classes:
        return [*notes, "No tile is labelled benign, so this model cannot score slides. Add benign slides or regions."]
    return [*notes, f"On slides, {limits}."] if (limits := limits_of(classes)) else notes


def annotation_notes(table: pd.DataFrame) -> list[str]:
    """Where annotations teach less than their author may think."""
    from gleason.histology.scan.annotations import NO_CANCER_MARKED, PASSED_OVER

    slides, notes = table[from_slides(table)].drop_duplicates("case"), []
    remarks = slides.set_index("case")["message"].str.split("; ").explode()
    for kind in (PASSED_OVER, NO_CANCER_MARKED):
        if len(found := remarks[remarks.str.startswith(kind)]):
            others = f" and of {len(found) - 1:,} more" if len(found) > 1 else ""
            notes.append(f"In the annotations of {found.index[0]}{others}: {found.iloc[0]}.")
    return notes
