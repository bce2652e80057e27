"""A graded slide's page and its GeoJSON, and the picture of a slide in a report."""

import json
from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.reading import cases
from gleason.core.case import Case, Picture
from gleason.core.errors import InputError
from gleason.core.scoring import ScoringRules
from gleason.histology.io.opening import open_slide
from gleason.histology.scan.assembly import SlideScan
from gleason.histology.scan.block import as_jpeg
from gleason.model.grader import Grader
from gleason.report.pictures import recipes_text
from gleason.report.slide_view import SlideView, TellingTile
from gleason.report.writers.qupath import as_geojson
from gleason.report.writers.slide_page import write_slide_page
from gleason.run.outputs import write_text
from gleason.slides.scores import ScoredSlide
from gleason.slides.tile_table import quarters_of

TELLING_TILES = 8
MAX_TELLING_PX = 2048
THUMBNAIL_PX = 384
SUSPICIOUS = "looked like cancer, with too little evidence, and count as benign"


def write_slide(
    page: Path,
    name: str,
    image: Path,
    scan: SlideScan,
    scored: ScoredSlide,
    answer: Mapping[str, Any],
    grader: Grader,
    rules: ScoringRules,
    provenance: Mapping[str, str],
) -> None:
    notes = [f"{note[0].upper()}{note[1:]}." for note in answer["message"].split("; ") if note]
    if (suspicious_mm2 := answer["suspicious_mm2"]) >= 0.005 and SUSPICIOUS not in answer["message"]:
        notes.append(f"{suspicious_mm2:.2f} mm² {SUSPICIOUS}.")
    if pd.notna(answer.get("agreement")):
        notes.append(f"The map agrees with the annotations on {answer['agreement']:.0%} of the tiles that they label.")
    notes.append(f"Scored by the rules for a {rules.specimen}.")
    layout = scan.layout
    view = SlideView(
        name=name,
        width=layout.width,
        height=layout.height,
        mpp=layout.mpp,
        cell_side=layout.cell_side,
        grid=scan.grid,
        patterns=scored.patterns,
        left_out=scan.left_out,
        overview=[(astuple(block), jpeg) for block, jpeg in scan.overview.items()],
        telling=_telling_tiles(image, scan, scored),
        summary=answer,
        cores=scored.cores,
        notes=notes,
    )
    geojson = page.with_suffix(".map.geojson")
    write_text(geojson, json.dumps(as_geojson(view), separators=(",", ":")))
    write_slide_page(page, view, geojson, provenance, recipes_text(grader.sources))


def _telling_tiles(image: Path, scan: SlideScan, scored: ScoredSlide) -> list[TellingTile]:
    """The surest and fullest tiles of each class on the map, gravest class first, no two of which overlap."""
    slide, layout, positions = open_slide(image), scan.layout, scan.grid.positions
    counted, fullness = scored.counted_as(scan.grid), scan.grid.tissue[quarters_of(positions)].mean(axis=1)
    side_px = min(round(layout.tile_px * layout.step), MAX_TELLING_PX)
    present, telling = np.unique(counted)[::-1], []
    for index in present:
        chances = scored.probabilities[:, index]
        sureness = np.where(counted == index, chances * fullness, -1)
        for _ in range(max(TELLING_TILES // len(present), 1)):
            if sureness[best := sureness.argmax()] < 0:
                break
            row, column = positions[best].tolist()
            step = layout.tile_px * layout.step / side_px
            rgb, _ = slide.read(column * layout.cell_side, row * layout.cell_side, step, side_px, side_px)
            telling.append(TellingTile(as_jpeg(rgb, 85), scored.patterns.classes[index], chances[best], row, column))
            sureness[(np.abs(positions - positions[best]) < 2).all(axis=1)] = -1
    return telling


def draw_slides(rows: pd.DataFrame) -> list[list[Picture]]:
    """A thumbnail of each; none where the file has gone."""

    def draw(case: Case) -> list[Picture]:
        try:
            slide = open_slide(case.image)
            sides = slide.header.width, slide.header.height
            step = max(sides) / THUMBNAIL_PX
            return [Picture(slide.read(0, 0, step, *(max(round(side / step), 1) for side in sides))[0], "H&E")]
        except InputError:
            return []

    return [draw(case) if case.images else [] for case in cases(rows)]
