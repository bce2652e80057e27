"""Telling slides from tiles, and the features of a cohort that holds slides."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.reading import cases, file_row, rows_attr
from gleason.core.case import Case, FeatureRow
from gleason.core.features import feature_columns
from gleason.features.extraction import CRASH, extract_features, extraction_attrs, failure_message
from gleason.features.modality import failure_row
from gleason.histology.modality import HistologyModality
from gleason.histology.scan.annotations import Annotation, label_tiles
from gleason.histology.scan.assembly import SlideScan
from gleason.histology.scan.layout import Layout
from gleason.histology.scan.scanning import scan_slides
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
from gleason.slides.pattern_map import TileGrid
from gleason.slides.tile_table import ANNOTATED, PLACE, SLIDE, TILE_COLUMNS, grid_columns


def extract_with_slides(
    cohort: pd.DataFrame, slides: np.ndarray, modality: HistologyModality, options: RunOptions
) -> pd.DataFrame:
    """As `extract_features`, with a row for each tile of the rows that are `slides`."""
    cohort = cohort.drop(columns=[*feature_columns(cohort.columns), *TILE_COLUMNS], errors="ignore")
    rows = cohort[slides]
    scans = [
        replace(scan, overview={}) if isinstance(scan, SlideScan) else scan
        for scan in scans_of(rows, modality, options)
    ]
    tasks = {
        position: (annotation, scan.layout, scan.grid)
        for position, (annotation, scan) in enumerate(zip(annotations_of(rows), scans, strict=True))
        if annotation and isinstance(scan, SlideScan)
    }
    crashed = FeatureRow(status="failed", message=CRASH)
    labelled = dict(
        zip(tasks, run_each(annotate, tasks.values(), options, "Annotations", lambda _: crashed), strict=True)
    )
    tables = [_rows_of(rows.iloc[[at]], scan, labelled.get(at)) for at, scan in enumerate(scans)]
    if not slides.all():
        tables.append(extract_features(cohort[~slides], modality, options).set_axis(cohort.index[~slides]))
    table = pd.concat(tables).sort_index(kind="stable")
    numbers = cohort["case"].map(lambda case: file_row(cohort, case))[table.index]
    features = feature_columns(table.columns)
    texts = table.drop(columns=features).reindex(columns=table.columns.drop(features).union(TILE_COLUMNS, sort=False))
    table = pd.concat(
        [part.reset_index(drop=True) for part in (texts.astype(object).fillna(""), table[features])], axis=1
    )
    table.attrs = (
        cohort.attrs | {"rows": rows_attr(table["case"], numbers), "parts": PLACE} | extraction_attrs(modality)
    )
    return table


def scans_of(rows: pd.DataFrame, modality: HistologyModality, options: RunOptions) -> Iterator[SlideScan | FeatureRow]:
    """Each slide's scan, which has tiles; or else why it has none."""
    all_cases = cases(rows)
    for case, scan in zip(all_cases, scan_slides(all_cases, modality, options), strict=True):
        if isinstance(scan, FeatureRow):
            yield replace(scan, message=failure_message(rows, replace(case, mask=None), scan.message))
        else:
            yield scan if scan.gradable else FeatureRow(status="not_gradable", message=scan.message)


def annotations_of(rows: pd.DataFrame) -> list[Annotation | None]:
    def of(case: Case, label: str, site: str) -> Annotation | None:
        return Annotation(case.mask, label, site, case.roi) if case.mask else None

    cells = rows.reindex(columns=["label", "site"], fill_value="").to_numpy(object).tolist()
    return [of(case, *texts) for case, texts in zip(cases(rows), cells, strict=True)]


def annotate(task: tuple[Annotation, Layout, TileGrid]) -> tuple[np.ndarray, str] | FeatureRow:
    try:
        return label_tiles(*task)
    except Exception as error:
        return failure_row(error)


def tiles_of(row: pd.DataFrame, scan: SlideScan) -> pd.DataFrame:
    """A slide's row of the cohort, repeated for each tile beside the tile's features, all under the row's index."""
    case, columns = row["case"].iloc[0], grid_columns(scan.grid)
    ids = [f"{case} [tile {down} {across}]" for down, across in scan.grid.positions.tolist()]
    texts = row.iloc[[0] * len(ids)].assign(case=ids, **{SLIDE: case}, **columns, status="ok", message=scan.message)
    return pd.concat([texts, pd.DataFrame(scan.features, texts.index, scan.names, copy=False)], axis=1)


def _rows_of(row: pd.DataFrame, scan: SlideScan | FeatureRow, labelled: Any) -> pd.DataFrame:
    for outcome in (scan, labelled):
        if isinstance(outcome, FeatureRow):
            return row.assign(**{SLIDE: row["case"]}, status=outcome.status, message=outcome.message)
    assert isinstance(scan, SlideScan)
    if labelled is None:
        return tiles_of(row, scan)
    labels, remark = labelled
    tiles = tiles_of(row, replace(scan, message="; ".join(filter(None, [scan.message, remark]))))
    tiles = tiles.assign(**{ANNOTATED: labels})
    return tiles[labels != ""] if cases(row)[0].roi else tiles
