"""One block of a slide: what covers each cell, the features of its tiles, and its part of the overview."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import product

import cv2
import numpy as np

from gleason.core.reasons import Reason
from gleason.histology.features.group import Tile
from gleason.histology.io.pyramid import Pyramid
from gleason.histology.modality import HistologyModality
from gleason.histology.quality import MIN_INK_WIDTH_PX, ink_mask, tissue_mask
from gleason.histology.scale import resize
from gleason.histology.scan.layout import Block, Layout

MASK_CELL_PX = 32
GLANCE_CELL_PX = 16
LUMEN_UM = 60  # narrower gaps belong to the tissue around them
# Scanners leave glass tinted or dim, like pale tissue; but no tissue is this even over the width of a few nuclei.
EVEN_UM, EVEN_LEVELS = 36, 8
NOISE_UM = 4  # finer variation is averaged out first
GLASS_LEAST_LEVEL, GLASS_MAX_CHROMA = 140, 30
# Black pen lets some light through. Crowded nuclei can be as dark, but they are purple.
PEN_MAX_LEVEL, PEN_MAX_CHROMA = 115, 40
# Shares of a tile's area.
MIN_TISSUE = 0.35
MAX_INK = 0.05
MAX_UNREADABLE = 0.01

TISSUE, INK, UNREADABLE = range(3)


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
    cover: np.ndarray  # (rows, columns, 3): each cell's share of TISSUE, INK and UNREADABLE
    outcomes: np.ndarray  # (rows, columns)
    names: tuple[str, ...]
    features: np.ndarray  # a row for each graded tile, in reading order
    messages: tuple[tuple[str, str], ...]  # the reason and the message of each tile that the modality turned down
    overview: bytes  # a JPEG; empty where the block is bare glass


def scan_block(slide: Pyramid, layout: Layout, block: Block, modality: HistologyModality) -> BlockScan:
    own = (block.bottom - block.top, block.right - block.left)
    # The last tiles of a block reach one cell into the next.
    rows = min(block.bottom + 1, layout.shape[0]) - block.top
    columns = min(block.right + 1, layout.shape[1]) - block.left
    corner, cell_px = (block.left * layout.cell_side, block.top * layout.cell_side), layout.cell_px
    outcomes = np.zeros(own, np.uint8)

    if slide.level_for(layout.cell_side / GLANCE_CELL_PX) > slide.level_for(layout.step):
        size = (columns * GLANCE_CELL_PX, rows * GLANCE_CELL_PX)
        glance, unreadable = slide.read(*corner, layout.cell_side / GLANCE_CELL_PX, *size)
        if not unreadable.any() and not _not_glass(glance, layout.cell_um / GLANCE_CELL_PX).any():
            return BlockScan(np.zeros((*own, 3), np.float32), outcomes, (), np.empty((0, 0), np.float32), (), b"")

    rgb, unreadable = slide.read(*corner, layout.step, columns * cell_px, rows * cell_px)
    cover = _cover(rgb, unreadable, layout)
    of_tiles = (cover[:-1, :-1] + cover[1:, :-1] + cover[:-1, 1:] + cover[1:, 1:]) / 4
    upsampled = max(slide.levels[slide.level_for(layout.step)].downsample / layout.step, 1.0)
    tiles = {}
    for row, column in product(range(rows - 1), range(columns - 1)):
        shares = of_tiles[row, column]
        if shares[UNREADABLE] > MAX_UNREADABLE:
            outcomes[row, column] = Outcome.UNREADABLE
        elif shares[INK] > MAX_INK:
            outcomes[row, column] = Outcome.INK
        elif shares[TISSUE] >= MIN_TISSUE:
            pixels = rgb[row * cell_px :, column * cell_px :][: layout.tile_px, : layout.tile_px]
            tiles[row, column] = Tile(np.ascontiguousarray(pixels), layout.model_mpp, upsampled)

    graded, messages = [], []
    for place, measured in zip(tiles, modality.extract_tiles(list(tiles.values())), strict=True):
        if measured.status == "ok":
            outcomes[place] = Outcome.GRADED
            graded.append(measured)
        else:
            refused = _OUTCOME_OF.get(measured.reason, Outcome.REFUSED)
            outcomes[place] = Outcome.FAILED if measured.status == "failed" else refused
            messages.append((measured.reason, measured.message))
    overview = resize(rgb[: own[0] * cell_px, : own[1] * cell_px], *(cells * layout.overview_cell_px for cells in own))
    return BlockScan(
        cover[: own[0], : own[1]],
        outcomes,
        graded[0].names if graded else (),
        np.array([row.values for row in graded], np.float32),
        tuple(messages),
        as_jpeg(overview),
    )


def as_jpeg(rgb: np.ndarray, quality: int = 75) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _cover(rgb: np.ndarray, unreadable: np.ndarray, layout: Layout) -> np.ndarray:
    rows, columns = (side // layout.cell_px for side in unreadable.shape)
    size = (rows * MASK_CELL_PX, columns * MASK_CELL_PX)
    pixel_um = layout.cell_um / MASK_CELL_PX
    small = resize(rgb, *size)
    lost = resize(unreadable.view(np.uint8), *size) > 0 if unreadable.any() else np.zeros(size, bool)
    darkest, brightest = _channel_range(small)
    pen = _reshaped(
        (brightest < PEN_MAX_LEVEL) & (brightest - darkest < PEN_MAX_CHROMA), cv2.MORPH_OPEN, LUMEN_UM / pixel_um
    )
    ink = (_reshaped(ink_mask(small), cv2.MORPH_OPEN, MIN_INK_WIDTH_PX / pixel_um) | pen) & ~lost
    tissue = _reshaped(_not_glass(small, pixel_um), cv2.MORPH_CLOSE, LUMEN_UM / pixel_um) & ~ink & ~lost
    masks = np.dstack([tissue, ink, lost]).astype(np.float32)
    return cv2.resize(masks, (columns, rows), interpolation=cv2.INTER_AREA)


def _not_glass(rgb: np.ndarray, pixel_um: float) -> np.ndarray:
    darkest, brightest = _channel_range(rgb)
    window = np.ones((2 * max(round(EVEN_UM / pixel_um) // 2, 1) + 1,) * 2, np.uint8)
    green = cv2.blur(cv2.extractChannel(rgb, 1), (max(round(NOISE_UM / pixel_um), 1),) * 2)
    even = cv2.morphologyEx(green, cv2.MORPH_GRADIENT, window) <= EVEN_LEVELS
    glass = even & (darkest >= GLASS_LEAST_LEVEL) & (brightest - darkest <= GLASS_MAX_CHROMA)
    return tissue_mask(rgb) & (cv2.dilate(glass.view(np.uint8), window) == 0)


def _channel_range(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    channels = np.array(cv2.split(rgb))
    return channels.min(axis=0), channels.max(axis=0)


def _reshaped(mask: np.ndarray, operation: int, width_px: float) -> np.ndarray:
    """Opened or closed, with the mask's edge continued outwards so that the edge itself changes nothing."""
    reach = max(round((width_px - 1) / 2), 1)
    padded = np.pad(mask, reach, mode="edge").view(np.uint8)
    return cv2.morphologyEx(padded, operation, np.ones((2 * reach + 1,) * 2, np.uint8))[reach:-reach, reach:-reach] > 0
