"""Slides as the pipeline takes them: bags of tiles, labelled by any annotations."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from gleason.core.case import Case, FeatureRow
from gleason.features.extraction import CRASHED
from gleason.features.modality import failure_row
from gleason.histology.io.opening import open_slide
from gleason.histology.modality import HistologyModality
from gleason.histology.scan.annotations import Annotation, label_tiles
from gleason.histology.scan.assembly import SlideScan
from gleason.histology.scan.block import as_jpeg, read_detail
from gleason.histology.scan.layout import Layout
from gleason.histology.scan.scanning import scan_slides
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
from gleason.slides.bag import Bag, Box, Scan
from gleason.slides.grid import TileGrid

MAX_SHOWN_TILE_PX = 1024
THUMBNAIL_PX = 1600


def bags_of(
    cases: Sequence[Case], modality: HistologyModality, options: RunOptions, to_show: bool
) -> Iterator[Bag | FeatureRow]:
    """See `Modality.scan`."""
    for case, scan in zip(cases, scan_slides(cases, modality, options, to_show), strict=True):
        if isinstance(scan, FeatureRow):
            yield scan
            continue
        message = "; ".join(filter(None, [scan.message, *scan.layout.remarks]))
        if not scan.gradable:
            yield FeatureRow(status="not_gradable", message=message)
        else:
            shown = _shown(case, scan) if to_show else None
            bag = Bag(scan.names, scan.features, scan.grid, message, _ungraded_share(scan), scan=shown)
            yield _annotated(bag, case, scan.layout, options) if case.mask else bag


def _ungraded_share(scan: SlideScan) -> float:
    left_out = sum(float(share.sum()) for share in scan.left_out.values())
    return left_out / (left_out + float(scan.grid.tissue.sum()))


def _annotated(bag: Bag, case: Case, layout: Layout, options: RunOptions) -> Bag | FeatureRow:
    quietly = replace(options, quiet=True)
    (found,) = run_each(partial(_labels, layout, bag.grid), [case], quietly, "Annotations", lambda _: CRASHED)
    if isinstance(found, FeatureRow) and not bag.scan:
        return found
    labels, remark = (None, f"not compared: {found.message}") if isinstance(found, FeatureRow) else found
    bag = replace(bag, annotated=labels, annotation_remark=remark, remark="; ".join(filter(None, [bag.remark, remark])))
    return bag.annotated_part() if case.roi and not bag.scan else bag


def _labels(layout: Layout, grid: TileGrid, case: Case) -> tuple[np.ndarray, str] | FeatureRow:
    assert case.mask
    try:
        return label_tiles(Annotation(case.mask, case.label, case.site, case.roi), layout, grid)
    except Exception as error:
        return failure_row(error)


def _shown(case: Case, scan: SlideScan) -> Scan:
    layout, slide = scan.layout, cache(partial(open_slide, case.image))  # most pages need no more of its pixels
    tile_px = layout.tile_cells * layout.cell_side
    side_px = min(round(tile_px), MAX_SHOWN_TILE_PX)

    def tile_jpeg(row: int, column: int) -> bytes:
        rgb, _ = slide().read(column * layout.cell_side, row * layout.cell_side, tile_px / side_px, side_px, side_px)
        return as_jpeg(rgb, 85)

    def detail() -> Iterator[tuple[Box, bytes]]:
        for area in scan.overview if layout.needs_detail else ():
            if any(share[area.cells].any() for share in (scan.grid.tissue, *scan.left_out.values())):
                yield astuple(area), scan.detail.get(area) or read_detail(slide(), layout, area)

    is_finer = layout.needs_detail or layout.step > 1.25
    return Scan(
        layout.width,
        layout.height,
        layout.mpp,
        layout.cell_side,
        round(layout.tile_px * layout.step),
        scan.accounts_mm2(),
        scan.left_out,
        scan.tissue_mask,
        layout.cell_px,
        [(astuple(block), jpeg) for block, jpeg in scan.overview.items()],
        detail,
        tile_jpeg if is_finer else None,
        layout.scenes,
    )


def slide_thumbnail(path: Path) -> np.ndarray:
    slide = open_slide(path)
    sides = slide.header.width, slide.header.height
    step = max(max(sides) / THUMBNAIL_PX, 1)
    return slide.read(0, 0, step, *(max(round(side / step), 1) for side in sides))[0]
