"""From the cases that a user gives to a trained grader's answers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from gleason.cohort.checks import require_sound
from gleason.cohort.cohort import Cohort
from gleason.cohort.patients import require_column
from gleason.core.errors import InputError
from gleason.core.scoring import ScoringRules
from gleason.features.extractor import Extractor
from gleason.features.modalities import WORDS, kind_of_input
from gleason.features.named_columns import absent_columns
from gleason.features.source import Source
from gleason.features.table import FeatureTable, joined
from gleason.model.fusion import fuse, of_patients, require_one_spelling, with_patient_columns
from gleason.model.grader import Grader, Predictions, blanked
from gleason.model.harmonisation import LEAST_NEW_PATIENTS
from gleason.slides.scores import agreement, slide_remarks


def grade_in_parts(
    grader: Grader, cohorts: Sequence[Cohort], extractor: Extractor, rules: ScoringRules
) -> Iterator[Predictions]:
    """The answers for one cohort, or for one of each fused source. Only one slide is in memory at a time."""
    cohort, *_ = cohorts = [extractor.as_cases(each, grader.recipe) for each in cohorts]
    for each in cohorts:
        require_sound(each)
    if len(grader.sources) > 1:
        labels = None
        with suppress(InputError):  # a patient's lesions may have several labels, and grading needs none
            labels = of_patients([each for each in cohorts if "patient" in each.rows])
        yield grader.predict(fused_for(cohorts, grader.sources, extractor, labels), rules)
        return
    try:
        grader.require_slide_scorer()
    except InputError as refusal:
        if (slides := extractor.slides_among(cohort, grader.recipe)).all():
            raise
        if slides.any():
            failed = cohort.rows[slides].assign(status="failed", message=str(refusal))
            yield grader.predict(FeatureTable.of(cohort, rows=failed, slides=dict.fromkeys(failed["case"])), rules)
            cohort = cohort.with_rows(cohort.rows[~slides])
    for table in extractor.to_grade(cohort, grader.sources[0], to_show=True):
        yield _with_remarks(grader.predict(table, rules), grader)


def with_new_sites(grader: Grader, cohort: Cohort, extractor: Extractor) -> Grader:
    """The grader, keeping the ComBat estimates that grading this cohort would make."""
    if len(grader.sources) > 1 or not grader.harmonisations:
        raise InputError("only a model of one cohort, whose recipe has `combat`, can take in a site.")
    table, (before,) = joined(extractor.to_grade(cohort, grader.sources[0])).usable, grader.harmonisations
    after = before.with_sites(table, table.rows[list(grader.features)].to_numpy(float))
    if after.sites == before.sites:
        raise InputError(f"{cohort.name} has no new {before.by} with {LEAST_NEW_PATIENTS} usable patients or more.")
    return replace(grader, harmonisations=(after,))


def gathered(parts: Iterable[FeatureTable]) -> FeatureTable:
    """The answers of all parts, under the index of their cases."""
    table = joined(parts, renumber=False)
    return table.with_rows(blanked(table.rows))


def _with_remarks(found: Predictions, grader: Grader) -> Predictions:
    """Each slide's row also tells what limits its score, what its file showed, and how its annotations compare."""
    rows, bags = found.rows.copy(), found.table.bags()
    for at, scored in found.slides.items():
        bag, index = bags[at], rows.index[at]
        columns: dict[str, object] = {"message": slide_remarks(scored, bag, rows.at[index, "message"], grader.classes)}
        if bag.scan:
            columns |= {**bag.scan.areas_mm2, "scanned_mpp": bag.scan.mpp}
        if bag.annotated is not None:
            columns["agreement"] = agreement(
                bag.annotated, np.array(scored.patterns.classes)[scored.counted_as(bag.grid)]
            )
        rows.loc[index, list(columns)] = pd.Series(columns)
    return replace(found, rows=rows.infer_objects())


def with_choices(cohort: Cohort, choices: Mapping[str, object]) -> Cohort:
    """Each choice fills the empty cells of its column."""
    for column, choice in choices.items():
        if choice is not None and "image" in cohort.rows:
            stated = cohort.rows.get(column, pd.Series("", cohort.rows.index))
            cohort = cohort.with_rows(cohort.rows.assign(**{column: stated.mask(stated == "", str(choice))}))
        elif choice is not None and cohort.image_columns:
            raise InputError(f"--{column} serves single images. For several sequences, choose in the manifest.")
    return cohort


def fused_for(
    cohorts: Sequence[Cohort],
    sources: Sequence[Source],
    extractor: Extractor,
    labels: pd.Series | None,
    asked: Sequence[str] = (),
) -> FeatureTable:
    """Each cohort goes to the first free source that it fits. `labels` are by patient."""
    matched: list[Cohort | None] = [None] * len(sources)
    for cohort in cohorts:
        require_column(cohort, "patient")
        free = [i for i, source in enumerate(sources) if matched[i] is None and _fits(cohort, source)]
        if not free:
            wanted = "; ".join(
                WORDS[s.recipe.modality] if s.from_images else f"a table with {[*s.named, *s.extracted][0]}"
                for s in sources
            )
            raise InputError(f"{cohort.name} fits no part of this model, which takes one each of: {wanted}.")
        matched[free[0]] = cohort.with_rows(cohort.rows.drop(columns="label", errors="ignore"))
    require_one_spelling(cohorts)
    tables = [joined(extractor.to_grade(c, s)) if c else None for c, s in zip(matched, sources, strict=True)]
    fused = with_patient_columns(fuse(tables, sources), cohorts, asked)
    if labels is not None and len(labels):
        fused.rows.insert(2, "label", fused.rows["patient"].map(labels).fillna(""))
    return fused


def _fits(cohort: Cohort, source: Source) -> bool:
    computable = source.from_images and kind_of_input(cohort) == source.recipe.modality
    held = all(name in cohort.rows for name in source.extracted)
    return (computable or held) and not absent_columns(cohort, source.named)
