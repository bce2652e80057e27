"""Scanning slides in workers, block by block, through the cache. A bad slide fails alone."""

import os
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from gleason.core.case import Case, FeatureRow
from gleason.core.digests import last_change, make_key
from gleason.core.errors import InputError
from gleason.features.batches import case_key, require_files
from gleason.features.extraction import CRASHED
from gleason.features.modality import or_failure
from gleason.histology.io.images import MAX_IMAGE_PIXELS
from gleason.histology.io.opening import kept_open, open_slide
from gleason.histology.io.pyramid import Pyramid
from gleason.histology.modality import SLIDE_TILE_PX, HistologyModality
from gleason.histology.scale import upsampling_note
from gleason.histology.scan.annotations import annotated, labels_of, require_readable
from gleason.histology.scan.assembly import assemble
from gleason.histology.scan.block import BlockScan, Outcome, scan_block
from gleason.histology.scan.cover import UNREADABLE
from gleason.histology.scan.layout import Block, Layout
from gleason.histology.scan.measuring import is_dense
from gleason.histology.scan.showing import Pictures
from gleason.run.cache import Cache, cache_of
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
from gleason.slides.bag import Bag

T = TypeVar("T")


@dataclass(frozen=True)
class _Task:
    case: Case
    layout: Layout
    blocks: Sequence[Block]
    key: str  # of the slide in the cache; without a cache, of this run alone
    changed: list[tuple[int, int]]


def scan_slides(
    cases: Sequence[Case], modality: HistologyModality, options: RunOptions, to_show: bool
) -> Iterator[Bag | FeatureRow]:
    """See `Modality.scan`."""
    cache = None if modality.own_groups else cache_of(options)
    plans = list(_in_workers(partial(_plan, modality, cache), cases, options, "Opening slides"))
    tasks = [task for plan in plans if isinstance(plan, list) for task in plan]
    results = _in_workers(partial(_scan, modality, cache, to_show), tasks, options, "Scanning slides")
    for plan in plans:
        yield _put_together(plan[0], islice(results, len(plan)), options, to_show) if isinstance(plan, list) else plan
    next(results, None)  # ends the progress bar


def _in_workers(work: Callable[[Any], T], items: Sequence, options: RunOptions, title: str) -> Iterator[T | FeatureRow]:
    return run_each(partial(or_failure, work), items, options, title, lambda _: CRASHED)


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


def _plan(modality: HistologyModality, cache: Cache | None, case: Case) -> list[_Task]:
    bare = replace(case, mask=None, roi=None)  # annotations change no feature
    layout, slide = _layout_of(bare, modality)
    changed = last_change(case.image)
    key = case_key(bare, modality) if cache else os.urandom(16).hex()
    blocks = [block for block in layout.blocks() if _is_stored(block, layout, slide)] or layout.blocks()[:1]
    # Each worker that takes part in an image that does not stream holds all of it.
    workers = len(blocks) if slide.streams else max(2 * MAX_IMAGE_PIXELS // (layout.width * layout.height), 1)
    size = -(-len(blocks) // workers)
    return [_Task(case, layout, blocks[start : start + size], key, changed) for start in range(0, len(blocks), size)]


def _is_stored(block: Block, layout: Layout, slide: Pyramid) -> bool:
    """Whether the file holds anything under the tiles that start in the block. A sparse one may claim any size."""
    rows, columns = (cells + layout.tile_cells - 1 for cells in block.shape)
    return slide.holds(*(cells * layout.cell_side for cells in (block.left, block.top, columns, rows)))


def _scan(modality: HistologyModality, cache: Cache | None, to_show: bool, task: _Task) -> list[BlockScan]:
    scans = []
    for block in task.blocks:
        key = make_key(task.key, block)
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
    return scans


def _put_together(
    task: _Task, results: Iterable[list[BlockScan] | FeatureRow], options: RunOptions, to_show: bool
) -> Bag | FeatureRow:
    """Takes all of `results`, even after a failure, since the next slide's follow them."""
    case, layout = task.case, task.layout
    scans, failures, pictures = [], [], Pictures(case.image, layout)
    for result in results:
        if isinstance(result, FeatureRow):
            failures.append(result)
            continue
        for scan in result:
            pictures.keep(scan.area, scan.overview, scan.detail)
            scans.append(replace(scan, detail=b""))
    bag = failures[0] if failures else or_failure(assemble, case.image.name, layout, scans, pictures)
    if isinstance(bag, FeatureRow):
        return bag
    if not to_show:
        bag = replace(bag, scan=None)
    if not case.mask:
        return bag
    (found,) = _in_workers(partial(labels_of, layout, bag.grid), [case], replace(options, quiet=True), "Annotations")
    return or_failure(annotated, bag, case, found, to_show)


def _pack(scan: BlockScan) -> tuple[Any, np.ndarray]:
    maps = [
        [each.dtype.str, each.shape, _as_text(each.tobytes())] for each in (scan.cover, scan.tissue_mask, scan.outcomes)
    ]
    return [scan.area, maps, scan.names, scan.messages, _as_text(scan.overview)], scan.features


def _unpack(notes: Any, features: np.ndarray) -> BlockScan:
    area, maps, names, messages, overview = notes
    cover, mask, outcomes = (np.frombuffer(b64decode(text), dtype).reshape(shape) for dtype, shape, text in maps)
    messages = tuple(map(tuple, messages))
    return BlockScan(Block(*area), cover, mask, outcomes, tuple(names), features, messages, b64decode(overview))


def _as_text(content: bytes) -> str:
    return b64encode(content).decode()
