"""Grading the slides among the inputs: their rows of predictions, their pages and maps, and the finer tables."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gleason.api.destinations import require_writable
from gleason.api.slide_features import annotate, annotations_of, scans_of, tiles_of
from gleason.api.slide_showing import SUSPICIOUS, write_slide
from gleason.cohort.reading import cases
from gleason.core.case import Case, FeatureRow
from gleason.core.errors import InputError
from gleason.core.features import feature_columns
from gleason.core.scoring import ScoringRules
from gleason.features.extractor import Extractor
from gleason.features.modalities import modality_of
from gleason.features.named_columns import with_encoded
from gleason.histology.modality import HistologyModality
from gleason.histology.scan.annotations import Annotation
from gleason.histology.scan.assembly import SlideScan
from gleason.model.grader import Grader, with_answers
from gleason.run.outputs import write_table
from gleason.slides.pattern_map import Areas, TileGrid
from gleason.slides.scores import (
    ScoredSlide,
    agreement,
    limits_of,
    patient_table,
    require_benign_class,
    score_slide,
    slide_rows,
)
from gleason.slides.tile_table import SLIDE, TILE_COLUMNS, each_slide, from_slides, grid_of

TILES, CORES, PATIENTS = "tiles.csv", "cores.csv", "patients.csv"
PAGES = "slides"
UNFAMILIAR = "most of this slide is unlike the model's training data, so do not rely on its score"
NOTED_SUSPICION = 0.1  # of the graded tissue
MAX_NAME_BYTES = 120
TEXTS = ["predicted", "grade_group", "plausible", "minor_pattern", "highest_core", "page"]
ALWAYS = ["predicted", "grade_group", "cancer_mm2", "pct_G3", "pct_G4", "pct_G5"]


@dataclass
class SlideGrading:
    """Grades slides one by one, so that only one is in memory, and gathers their tables."""

    grader: Grader
    extractor: Extractor
    rules: ScoringRules
    out: Path | None
    provenance: Mapping[str, str]
    _answers: dict[int, dict[str, Any]] = field(default_factory=dict)
    _areas: dict[int, Areas] = field(default_factory=dict)
    _cores: list[dict[str, Any]] = field(default_factory=list)
    _tiles: list[pd.DataFrame] = field(default_factory=list)
    _file_names: set[str] = field(default_factory=set)

    def grade(self, cohort: pd.DataFrame, slides: np.ndarray, inputs: Sequence) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The predictions of all rows, and the features of those that are no `slides`."""
        if self.out is not None:
            require_writable([self.out / name for name in (TILES, CORES, PATIENTS, f"{PAGES}/page")], inputs)
        predictions, features = self._grade_slides(cohort, slides), cohort[~slides]
        if len(features):
            extractor = replace(self.extractor, treat_as="tile")
            features = extractor.to_grade(features, self.grader.sources[0]).set_axis(features.index)
            of_tiles = self.grader.predict(features.drop(columns=TILE_COLUMNS) if SLIDE in features else features)
            predictions = _blanked(pd.concat([of_tiles, predictions]).sort_index())
        predictions.attrs = cohort.attrs | {"parts": []}
        return predictions, features

    def _grade_slides(self, cohort: pd.DataFrame, slides: np.ndarray) -> pd.DataFrame:
        """From their files, or from their tiles in a table that `extract` wrote."""
        extracted = from_slides(cohort).any()
        rows = slide_rows(cohort[slides]) if extracted else cohort[slides].drop(columns=feature_columns(cohort.columns))
        try:
            self._require_able(rows, extracted)
        except InputError as refusal:
            if slides.all():
                raise
            return rows.assign(status="failed", message=str(refusal), predicted="", plausible="")
        if extracted:
            self._grade_tables(self.extractor.to_grade(cohort[slides], self.grader.sources[0]))
        else:
            self._grade_files(rows)
        answers = pd.DataFrame.from_dict(self._answers, orient="index")
        rows = rows.assign(status=answers.pop("status"), message=answers.pop("message"))
        answers = answers.reindex(columns=answers.columns.union(ALWAYS, sort=False))
        predictions = with_answers(rows, _blanked(answers))
        if self.out is not None and self._areas:
            write_table(self.out / TILES, pd.concat(self._tiles))
            write_table(self.out / CORES, pd.DataFrame(self._cores))
            if "patient" in rows and (rows["patient"] != "").any():
                write_table(self.out / PATIENTS, patient_table(predictions, self._areas, self.rules))
        return predictions.astype({"cores": "Int64"}) if self._areas else predictions

    def _require_able(self, rows: pd.DataFrame, extracted: bool) -> None:
        require_benign_class(self.grader.classes)
        if not extracted and not self.grader.sources[0].from_images:
            raise InputError(
                "the model was trained from a table with no record of how its features were made, so it grades only "
                "tables with the same columns."
            )
        if self.grader.recipe.input.get("mpp") is None:
            raise InputError(
                f"the model cannot score a slide, such as {rows['case'].iloc[0]}: it has no scale, so the size of its "
                "tiles on a slide is unknown. Train it with an `mpp` column or --mpp, or grade each image as one "
                "tile with --as tile."
            )

    def _grade_tables(self, table: pd.DataFrame) -> None:
        for tiles in each_slide(table):
            row = slide_rows(tiles)
            self._answers[row.index[0]] = row[["status", "message"]].iloc[0].to_dict()
            if (tiles["status"] == "ok").all():
                self._score(row, tiles, grid_of(tiles, self.grader.recipe), row["message"].iloc[0])

    def _grade_files(self, rows: pd.DataFrame) -> None:
        source = self.grader.sources[0]
        modality = modality_of(source.recipe, self.extractor.own_groups)
        assert isinstance(modality, HistologyModality)
        with_encoded(rows, source.named)
        names = dict(zip(rows.index, _short_names(cases(rows)), strict=True))
        scans: Iterator = scans_of(rows, modality, self.extractor.options)
        for index, annotation, scan in zip(rows.index, annotations_of(rows), scans, strict=True):
            if isinstance(scan, FeatureRow):
                self._answers[index] = {"status": scan.status, "message": scan.message}
                continue
            if lacking := set(source.extracted) - set(scan.names):
                raise InputError(f"the model needs the feature '{min(lacking)}'. Pass its `own_groups` to `load`.")
            row = rows.loc[[index]]
            scored = self._score(row, with_encoded(tiles_of(row, scan), source.named), scan.grid, scan.message)
            self._add_what_the_file_shows(row, names[index], scan, scored, annotation)

    def _score(self, row: pd.DataFrame, tiles: pd.DataFrame, grid: TileGrid, remark: str) -> ScoredSlide:
        scored = score_slide(self.grader, tiles, grid, self.rules)
        strange = UNFAMILIAR if scored.summary["unfamiliarity"] > 1 else ""
        suspicious_mm2, doubt = scored.summary["suspicious_mm2"], ""
        if suspicious_mm2 >= NOTED_SUSPICION * scored.summary["graded_mm2"]:
            doubt = f"{suspicious_mm2:.2g} mm² {SUSPICIOUS}"
        message = "; ".join(filter(None, [strange, doubt, remark, limits_of(self.grader.classes)]))
        self._answers[row.index[0]] = {"status": "ok", "message": message, **scored.summary}
        self._areas[row.index[0]] = scored.patterns.areas
        whose = row[row.columns.intersection(["case", "patient"])].iloc[0].to_dict()
        self._cores += [whose | {"core": number} | core for number, core in enumerate(scored.cores, start=1)]
        self._tiles.append(pd.DataFrame({"case": whose["case"], **scored.tile_columns(tiles, grid)}))
        return scored

    def _add_what_the_file_shows(
        self, row: pd.DataFrame, name: str, scan: SlideScan, scored: ScoredSlide, annotation: Annotation | None
    ) -> None:
        answer, tiles = self._answers[row.index[0]], self._tiles[-1]
        answer |= scan.accounts_mm2() | {"scanned_mpp": scan.layout.mpp}
        for at, (axis, cells) in enumerate(zip(("x_px", "y_px"), scan.grid.positions.T[::-1], strict=True), start=1):
            tiles.insert(at, axis, np.rint(cells * scan.layout.cell_side).astype(int))
        tiles.insert(3, "side_px", round(scan.layout.tile_px * scan.layout.step))
        if annotation:
            labelled = annotate((annotation, scan.layout, scan.grid))
            if isinstance(labelled, FeatureRow):
                answer["message"] = "; ".join(filter(None, [answer["message"], f"not compared: {labelled.message}"]))
            else:
                tiles["annotated"] = labelled[0]
                answer["message"] = "; ".join(filter(None, [answer["message"], labelled[1]]))
                answer["agreement"] = agreement(labelled[0], tiles["counted_as"])
        if self.out is not None:
            page = self.out / PAGES / f"{self._file_name(name)}.html"
            write_slide(page, name, cases(row)[0].image, scan, scored, answer, self.grader, self.rules, self.provenance)
            answer["page"] = page.relative_to(self.out).as_posix()

    def _file_name(self, title: str) -> str:
        """Safe on any system, and unlike every other where upper and lower case are one."""
        stem = re.sub(r"[\W_]+", "-", unicodedata.normalize("NFKC", title))
        stem = stem.encode()[-MAX_NAME_BYTES:].decode(errors="ignore").strip("-")
        if re.fullmatch(r"|con|prn|aux|nul|(com|lpt)\d", stem.lower()):  # Windows keeps these for devices
            stem = f"slide-{stem}".strip("-")
        name, number = stem, 1
        while name.casefold() in self._file_names:
            name = f"{stem}-{(number := number + 1)}"
        self._file_names.add(name.casefold())
        return name


def _short_names(slides: Sequence[Case]) -> list[str]:
    """Each slide's id; of a path, as few of its last parts as tell it from the others."""
    paths = [re.split(r"[/\\]", case.id) if case.id.endswith(case.image.name) else [case.id] for case in slides]
    tails = [["/".join(parts[start:]) for start in reversed(range(len(parts)))] for parts in paths]
    counts = Counter(tail.casefold() for own in tails for tail in own)
    return [next((tail for tail in own if counts[tail.casefold()] == 1), own[-1]) for own in tails]


def _blanked(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: table[name].astype(object).fillna("") for name in TEXTS if name in table})
