"""Scanning slides in workers, block by block, through the cache. A bad slide fails alone."""

import os
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from gleason.core.case import Case, FeatureRow
from gleason.core.digests import last_change, make_key
from gleason.core.errors import InputError
from gleason.features.batches import case_key, require_files
from gleason.features.extraction import CRASHED
from gleason.features.modality import failure_row
from gleason.histology.io.images import MAX_IMAGE_PIXELS
from gleason.histology.io.opening import kept_open, open_slide
from gleason.histology.io.pyramid import Pyramid
from gleason.histology.modality import SLIDE_TILE_PX, HistologyModality
from gleason.histology.scale import upsampling_note
from gleason.histology.scan.annotations import require_readable
from gleason.histology.scan.assembly import SlideScan, assemble
from gleason.histology.scan.block import BlockScan, Outcome, scan_block
from gleason.histology.scan.cover import UNREADABLE
from gleason.histology.scan.layout import Block, Layout
from gleason.histology.scan.measuring import is_dense
from gleason.histology.scan.spool import Spool
from gleason.run.cache import Cache, cache_of
from gleason.run.executor import run_each
from gleason.run.options import RunOptions


@dataclass(frozen=True)
class _Task:
    case: Case
    layout: Layout
    blocks: Sequence[Block]
    key: str  # of the slide in the cache; without a cache, of this run alone
    changed: list[tuple[int, int]]


def scan_slides(
    cases: Sequence[Case], modality: HistologyModality, options: RunOptions, to_show: bool = False
) -> Iterator[SlideScan | FeatureRow]:
    """Each slide's scan, or else the reason why it failed."""
    cache = None if modality.own_groups else cache_of(options)
    cases = [replace(case, mask=None, roi=None) for case in cases]  # annotations change no feature
    plans = list(run_each(partial(_plan, modality, cache), cases, options, "Opening slides", lambda _: CRASHED))
    tasks = [task for plan in plans if isinstance(plan, list) for task in plan]
    results = run_each(partial(_scan, modality, cache, to_show), tasks, options, "Scanning slides", lambda _: CRASHED)
    for plan in plans:
        yield _put_together(plan, islice(results, len(plan))) if isinstance(plan, list) else plan
    next(results, None)  # ends the progress bar


def check_slide(case: Case, modality: HistologyModality) -> list[str]:
    """Remarks, from headers alone. Raises `InputError` where the slide or its annotations cannot be used."""
    layout, _ = _layout_of(case, modality)
    if case.mask:
        require_readable(case.mask, layout)
    return [remark for remark in (*layout.remarks, upsampling_note(1 / layout.step)) if remark]


def _layout_of(case: Case, modality: HistologyModality) -> tuple[Layout, Pyramid]:
    """The slide's layout, and its open file. Raises `InputError` where it cannot be scanned."""
    require_files(case)
    if modality.input.mpp is None:
        raise InputError(
            f"{case.image.name} is a slide, and without a scale the size of a tile on it is unknown. "
            "Give the micrometres per pixel in an `mpp` column or with --mpp, or take it as one tile with --as tile."
        )
    slide, tile_px = open_slide(case.image), modality.input.tile_px or SLIDE_TILE_PX
    return Layout.of(slide, case.image.name, case.mpp, modality.input.mpp, tile_px, is_dense(modality)), slide


def _plan(modality: HistologyModality, cache: Cache | None, case: Case) -> list[_Task] | FeatureRow:
    try:
        layout, slide = _layout_of(case, modality)
        changed = last_change(case.image)
        key = case_key(case, modality) if cache else os.urandom(16).hex()
    except Exception as error:
        return failure_row(error)
    blocks = [block for block in layout.blocks() if _is_stored(block, layout, slide)] or layout.blocks()[:1]
    # Each worker that takes part in an image that does not stream holds all of it.
    workers = len(blocks) if slide.streams else max(2 * MAX_IMAGE_PIXELS // (layout.width * layout.height), 1)
    size = -(-len(blocks) // workers)
    return [_Task(case, layout, blocks[start : start + size], key, changed) for start in range(0, len(blocks), size)]


def _is_stored(block: Block, layout: Layout, slide: Pyramid) -> bool:
    """Whether the file holds anything under the tiles that start in the block. A sparse one may claim any size."""
    rows, columns = (cells + layout.tile_cells - 1 for cells in block.shape)
    return slide.holds(*(cells * layout.cell_side for cells in (block.left, block.top, columns, rows)))


def _scan(modality: HistologyModality, cache: Cache | None, to_show: bool, task: _Task) -> list[BlockScan] | FeatureRow:
    scans = []
    try:
        for block in task.blocks:
            key = make_key(task.key, astuple(block))
            if cache and (entry := cache.get(key)):
                scans.append(_unpack(*entry))
                continue
            scan = scan_block(kept_open(task.case.image, task.key), task.layout, block, modality, to_show)
            if last_change(task.case.image) != task.changed:
                raise InputError(f"{task.case.image.name} changed while it was read. Wait until it is copied whole.")
            # A failed read may be the network's, and pass.
            if cache and not scan.cover[..., UNREADABLE].any() and not (scan.outcomes == Outcome.FAILED).any():
                cache.put(key, *_pack(scan))
            scans.append(scan)
    except Exception as error:
        return failure_row(error)
    return scans


def _put_together(tasks: Sequence[_Task], results: Iterable[list[BlockScan] | FeatureRow]) -> SlideScan | FeatureRow:
    """Takes all of `results`, even after a failure, since the next slide's follow them."""
    scans, failures, detail = [], [], Spool()
    for result in results:
        if isinstance(result, FeatureRow):
            failures.append(result)
            continue
        for scan in result:
            if scan.detail:
                detail.put(scan.area, scan.detail)
            scans.append(replace(scan, detail=b""))
    if failures:
        return failures[0]
    try:
        return replace(assemble(tasks[0].case.image.name, tasks[0].layout, scans), detail=detail)
    except Exception as error:
        return failure_row(error)


def _pack(scan: BlockScan) -> tuple[Any, np.ndarray]:
    maps = [
        [each.dtype.str, each.shape, _as_text(each.tobytes())] for each in (scan.cover, scan.tissue_mask, scan.outcomes)
    ]
    return [astuple(scan.area), maps, scan.names, scan.messages, _as_text(scan.overview)], scan.features


def _unpack(notes: Any, features: np.ndarray) -> BlockScan:
    area, maps, names, messages, overview = notes
    cover, mask, outcomes = (np.frombuffer(b64decode(text), dtype).reshape(shape) for dtype, shape, text in maps)
    messages = tuple(map(tuple, messages))
    return BlockScan(Block(*area), cover, mask, outcomes, tuple(names), features, messages, b64decode(overview))


def _as_text(content: bytes) -> str:
    return b64encode(content).decode()
