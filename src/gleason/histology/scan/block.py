"""One block of a slide: what covers each cell, the features of its tiles, and its part of the overview."""

from dataclasses import dataclass, field
from enum import IntEnum

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gleason.core.reasons import Reason
from gleason.histology.features.group import Tile
from gleason.histology.io.pyramid import Pyramid
from gleason.histology.modality import HistologyModality
from gleason.histology.scale import resize
from gleason.histology.scan.cover import INK, TISSUE, UNREADABLE, find_cover, not_glass
from gleason.histology.scan.layout import Block, Layout
from gleason.histology.scan.measuring import measure_tiles
from gleason.histology.scan.showing import as_jpeg

# Along a tile's side.
COVER_PX = 64
GLANCE_PX = 32
# Shares of a tile's area.
MIN_TISSUE = 0.35
MAX_INK = 0.05
MAX_UNREADABLE = 0.01


class Outcome(IntEnum):
    """What became of the tile that starts in a cell."""

    EMPTY = 0
    GRADED = 1
    UNREADABLE = 2
    INK = 3
    BLUR = 4
    REFUSED = 5
    FAILED = 6


_OUTCOME_OF = {Reason.NO_TISSUE: Outcome.EMPTY, Reason.INK: Outcome.INK, Reason.BLUR: Outcome.BLUR}


@dataclass(frozen=True)
class BlockScan:
    area: Block  # the part of the block that is not bare glass, and that the arrays describe
    cover: np.ndarray  # (rows, columns, 3): each cell's share of TISSUE, INK and UNREADABLE
    tissue_mask: np.ndarray  # booleans, `Layout.mask_cell_px` to a cell's side
    outcomes: np.ndarray  # (rows, columns)
    names: tuple[str, ...] = ()
    features: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))  # of each graded tile, in order
    messages: tuple[tuple[str, str], ...] = ()  # the reason and the message of each tile that was turned down
    overview: bytes = b""  # a JPEG
    detail: bytes = b""  # a JPEG at the model's scale, for a page whose overview is coarser; never cached


def scan_block(
    slide: Pyramid, layout: Layout, block: Block, modality: HistologyModality, to_show: bool = False
) -> BlockScan:
    seen = _worth_reading(slide, layout, block)
    area = Block(seen.top, min(seen.bottom, block.bottom), seen.left, min(seen.right, block.right))
    if not all(area.shape):
        return BlockScan(
            Block(0, 0, 0, 0), np.zeros((0, 0, 3), np.float32), np.zeros((0, 0), bool), np.zeros((0, 0), np.uint8)
        )

    def own(image: np.ndarray, cell_px: int = 1) -> np.ndarray:
        return image[: area.shape[0] * cell_px, : area.shape[1] * cell_px]

    rgb, unreadable = layout.read(slide, seen, layout.cell_px)
    cover_px = COVER_PX // layout.tile_cells
    fine = find_cover(rgb, unreadable, seen.size(cover_px), layout.cell_um / cover_px)
    fine = cv2.resize(fine, seen.size(layout.mask_cell_px)[::-1], interpolation=cv2.INTER_AREA)
    cover = cv2.resize(fine, seen.shape[::-1], interpolation=cv2.INTER_AREA)
    outcomes = own(_by_cover(cover, layout.tile_cells))
    positions, graded, messages = np.argwhere(outcomes == Outcome.GRADED), [], []
    pixels = Tile(rgb, layout.model_mpp, max(slide.levels[slide.level_for(layout.step)].downsample / layout.step, 1.0))
    rows = measure_tiles(pixels, positions, cover[..., TISSUE] > 0, layout, modality)
    for (row, column), measured in zip(positions.tolist(), rows, strict=True):
        if measured.status == "ok":
            graded.append(measured)
        else:
            refused = _OUTCOME_OF.get(measured.reason, Outcome.REFUSED)
            outcomes[row, column] = Outcome.FAILED if measured.status == "failed" else refused
            messages.append((measured.reason, measured.message))
    return BlockScan(
        area,
        own(cover),
        own(fine[..., TISSUE] >= 0.5, layout.mask_cell_px),
        outcomes,
        graded[0].names if graded else (),
        np.array([row.values for row in graded], np.float32),
        tuple(messages),
        as_jpeg(resize(own(rgb, layout.cell_px), *area.size(layout.overview_cell_px))),
        as_jpeg(own(rgb, layout.cell_px)) if to_show and layout.needs_detail and own(cover).any() else b"",
    )


def _worth_reading(slide: Pyramid, layout: Layout, block: Block) -> Block:
    """The cells of the block's tiles, less those far from anything that a glance at a coarser level shows."""
    reach, cell_px = layout.tile_cells - 1, GLANCE_PX // layout.tile_cells
    bottom, right = min(block.bottom + reach, layout.shape[0]), min(block.right + reach, layout.shape[1])
    cells = Block(block.top, bottom, block.left, right)
    if slide.level_for(layout.cell_side / cell_px) <= slide.level_for(layout.step):
        return cells
    glance, unreadable = layout.read(slide, cells, cell_px)
    x, y, width, height = cv2.boundingRect((not_glass(glance, layout.cell_um / cell_px) | unreadable).view(np.uint8))
    if not width:
        return Block(0, 0, 0, 0)
    return Block(
        block.top + max(y // cell_px - reach, 0),
        min(block.top + (y + height - 1) // cell_px + 1 + reach, bottom),
        block.left + max(x // cell_px - reach, 0),
        min(block.left + (x + width - 1) // cell_px + 1 + reach, right),
    )


def _by_cover(cover: np.ndarray, tile_cells: int) -> np.ndarray:
    """The outcome of the tile that starts in each cell, as far as its cover tells: GRADED is yet to be screened."""
    outcomes = np.zeros(cover.shape[:2], np.uint8)
    if min(outcomes.shape) >= tile_cells:
        tiles = sliding_window_view(cover, (tile_cells, tile_cells), (0, 1))
        shares, rim = tiles.mean(axis=(3, 4)), tile_cells // 4
        # A fragment or a thin strand fills no tile, so it is enough that it fills a tile's middle.
        middle = tiles[:, :, TISSUE, rim : tile_cells - rim, rim : tile_cells - rim].mean(axis=(2, 3))
        causes = {
            Outcome.UNREADABLE: shares[..., UNREADABLE] > MAX_UNREADABLE,
            Outcome.INK: shares[..., INK] > MAX_INK,
            Outcome.GRADED: np.maximum(shares[..., TISSUE], middle) >= MIN_TISSUE,
        }
        outcomes[: len(tiles), : tiles.shape[1]] = np.select(list(causes.values()), list(causes))
    return outcomes
