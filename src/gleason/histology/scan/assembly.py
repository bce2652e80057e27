"""A slide's blocks put together: its graded tiles, its cores, and where every square millimetre went."""

from collections import Counter
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from scipy import ndimage

from gleason.core.errors import InputError, NotGradable
from gleason.histology.scale import upsampling_note
from gleason.histology.scan.block import BlockScan, Outcome
from gleason.histology.scan.cover import INK, TISSUE, UNREADABLE
from gleason.histology.scan.layout import Layout
from gleason.histology.scan.showing import LEFT_OUT, Pictures, scan_of
from gleason.slides.bag import Bag
from gleason.slides.detection import LEAST_TILES
from gleason.slides.grid import TileGrid
from gleason.slides.placing import find_cores

MAX_LOST_SHARE = 0.25  # of all that is not background: with more unreadable, the slide fails
MAX_REFUSED_SHARE = 0.75  # of the tiles of tissue: with more blurred or not H&E, the slide is not gradable
MIN_CELL_TISSUE = 0.05
NOTED_SHARE = 0.2


def assemble(name: str, layout: Layout, scans: Sequence[BlockScan], pictures: Pictures | None = None) -> Bag:
    """From the scans of `layout.blocks()`. Raises `NotGradable`, or `InputError` where too much is unreadable."""
    cover, outcomes = np.zeros((*layout.shape, 3), np.float32), np.zeros(layout.shape, np.uint8)
    mask, positions = np.zeros(np.multiply(layout.shape, layout.mask_cell_px), bool), []
    for scan in scans:
        area, (rows, columns) = scan.area, scan.tissue_mask.shape
        cover[area.cells], outcomes[area.cells] = scan.cover, scan.outcomes
        mask[area.top * layout.mask_cell_px :, area.left * layout.mask_cell_px :][:rows, :columns] = scan.tissue_mask
        positions.append(np.argwhere(scan.outcomes == Outcome.GRADED) + np.array([area.top, area.left]))
    cover *= _room(cover, layout)[..., None]
    messages = [message for scan in scans for message in scan.messages]
    if (lost := cover[..., UNREADABLE].sum()) > MAX_LOST_SHARE * cover.sum():
        raise InputError(
            f"{name} is damaged: {lost / cover.sum():.0%} of what is not background cannot be read, and the limit is "
            f"{MAX_LOST_SHARE:.0%}. Copy or scan it again."
        )
    if (outcomes == Outcome.FAILED).sum() > MAX_LOST_SHARE * np.count_nonzero(outcomes):
        raise InputError(f"the features of {name} cannot be computed: {_commonest(messages)}")

    refused = np.isin(outcomes, (Outcome.BLUR, Outcome.REFUSED)).sum()
    if refused > MAX_REFUSED_SHARE * (refused + (outcomes == Outcome.GRADED).sum()):
        outcomes[outcomes == Outcome.GRADED] = Outcome.REFUSED  # or the few that pass could call the slide benign

    graded, left_out = _account(cover, outcomes, layout.tile_cells)
    # A speck cannot hold enough evidence of cancer, so it must not pass for benign. A small image may be all tissue.
    if graded.sum() < min(LEAST_TILES * layout.tile_cells**2, graded.size / 4):
        outcomes[outcomes == Outcome.GRADED] = Outcome.REFUSED
        graded, left_out = _account(cover, outcomes, layout.tile_cells)
    if not graded.any():
        raise NotGradable("; ".join([_why_not(messages, left_out, layout), *layout.remarks]))
    present = cover[..., TISSUE] + cover[..., UNREADABLE] >= MIN_CELL_TISSUE
    present = ndimage.maximum_filter(present, layout.tile_cells // 2)  # a gap under half a tile does not part a core
    cores = find_cores(present, graded * layout.cell_mm2)
    grid = TileGrid(layout.cell_um, layout.tile_cells, graded, cores, np.concatenate(positions))
    ungraded = sum(float(share.sum()) for share in left_out.values())
    total = ungraded + float(graded.sum())
    remarks = [upsampling_note(1 / layout.step)] + [
        f"{share.sum() * layout.cell_mm2:.2g} mm² left out as {LEFT_OUT[cause]}"
        for cause, share in left_out.items()
        if share.sum() > (0 if cause == "unreadable" else NOTED_SHARE * total)
    ]
    remark, filled = "; ".join(filter(None, [*remarks, *layout.remarks])), [scan for scan in scans if scan.names]
    features, shown = (
        np.concatenate([scan.features for scan in filled]),
        scan_of(layout, graded, left_out, mask, pictures),
    )
    return Bag(filled[0].names, features, grid, remark, ungraded / total, scan=shown)


def _room(cover: np.ndarray, layout: Layout) -> np.ndarray:
    """The factor that keeps each cell's cover within the part of it that lies on the slide."""
    down, across = (
        np.clip(side / layout.cell_side - np.arange(count), 0, 1)
        for side, count in zip((layout.height, layout.width), layout.shape, strict=True)
    )
    return np.minimum(np.outer(down, across) / np.maximum(cover.sum(axis=2), 1e-9), 1)


def _account(cover: np.ndarray, outcomes: np.ndarray, tile_cells: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each cell's share of graded tissue, and of what is left out for each cause."""
    tiles = {outcome: _tiles_over_cells(outcomes == outcome, tile_cells) for outcome in Outcome}
    # A tile that is half sharp passes for sharp, so a cell is blurred when half of its tiles are.
    blurred = tiles[Outcome.BLUR] >= np.maximum(tiles[Outcome.GRADED], 1)
    causes = {
        "blur": blurred,
        "graded": (tiles[Outcome.GRADED] > 0) & (cover[..., TISSUE] >= MIN_CELL_TISSUE),
        "unreadable": tiles[Outcome.UNREADABLE] > 0,
        "ink": tiles[Outcome.INK] > 0,
        "other": np.ones_like(blurred),
    }
    first = np.select(list(causes.values()), np.arange(len(causes), dtype=np.uint8))
    shares = {cause: cover[..., TISSUE] * (first == index) for index, cause in enumerate(causes)}
    shares["ink"] += cover[..., INK]
    shares["unreadable"] += cover[..., UNREADABLE]
    return shares["graded"], {cause: shares[cause] for cause in LEFT_OUT}


def _tiles_over_cells(starts: np.ndarray, tile_cells: int) -> np.ndarray:
    size, last = (tile_cells, tile_cells), (tile_cells - 1, tile_cells - 1)
    return cv2.boxFilter(starts.view(np.uint8), -1, size, anchor=last, normalize=False, borderType=cv2.BORDER_CONSTANT)


def _why_not(messages: Sequence[tuple[str, str]], left_out: Mapping[str, np.ndarray], layout: Layout) -> str:
    if messages:
        return _commonest(messages)
    if left_out["ink"].sum() > left_out["other"].sum():
        return "ink: the slide shows ink or pen marks, and no tissue that is free of them."
    if found_mm2 := left_out["other"].sum() * layout.cell_mm2:
        return f"no tissue: {found_mm2:.2g} mm² were found, in pieces too small to grade."
    return "no tissue: the slide is blank."


def _commonest(messages: Sequence[tuple[str, str]]) -> str:
    """The first message with the commonest reason."""
    ((reason, _),) = Counter(reason for reason, _ in messages).most_common(1)
    return next(message for code, message in messages if code == reason)
