"""Screening and measuring the tiles of a block: as its windows where the recipe allows, and else one by one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gleason.core.case import FeatureRow
from gleason.features.modality import failure_row
from gleason.histology.features.group import DenseGroup, Tile
from gleason.histology.modality import HistologyModality
from gleason.histology.quality import screen_windows
from gleason.histology.scan.layout import Layout

CROP_COST_TILES = 2  # what one more crop costs beyond its pixels, as an area


def is_dense(modality: HistologyModality) -> bool:
    return not modality.own_groups and all(isinstance(group, DenseGroup) for group in modality.groups.values())


def measure_tiles(
    block: Tile, positions: np.ndarray, has_tissue: np.ndarray, layout: Layout, modality: HistologyModality
) -> list[FeatureRow]:
    """A row for the tile at each of `positions`, which are cells of `block`, as are those of `has_tissue`."""
    if not len(positions):
        return []
    corners = positions * layout.cell_px
    boxes = np.hstack([corners, corners + layout.tile_px])
    if not layout.is_dense:
        return modality.extract_tiles([_cropped(block, box) for box in boxes])
    # The glass beside tissue gives the white and the edge of a core. More of it would change nothing.
    needed = _tissue_boxes(has_tissue, positions, layout.tile_cells) * layout.cell_px
    needed = _clipped(needed + layout.cell_px // 2 * np.array([-1, -1, 1, 1]), boxes)
    rows: dict[int, FeatureRow] = {}
    for members in _crops(np.arange(len(boxes)), needed, CROP_COST_TILES * layout.tile_px**2):
        crop = np.concatenate([needed[members, :2].min(axis=0), needed[members, 2:].max(axis=0)])
        part = replace(_cropped(block, crop), boxes=_clipped(boxes[members], crop) - np.tile(crop[:2], 2))
        rows.update(zip(members.tolist(), _measure_windows(part, modality), strict=True))
    return [rows[index] for index in range(len(boxes))]


def _measure_windows(block: Tile, modality: HistologyModality) -> list[FeatureRow]:
    try:
        refusals = screen_windows(block, modality.checks)
        if all(refusals):
            return [failure_row(refusal) for refusal in refusals if refusal]
        values = np.hstack(
            [each.measure_windows(block) for each in modality.groups.values() if isinstance(each, DenseGroup)]
        )
    except Exception as error:
        return [failure_row(error)] * len(block.windows)
    return [
        failure_row(refusal) if refusal else FeatureRow(modality.names, row)
        for refusal, row in zip(refusals, values, strict=True)
    ]


def _cropped(block: Tile, box: np.ndarray) -> Tile:
    top, left, bottom, right = box
    return Tile(np.ascontiguousarray(block.rgb[top:bottom, left:right]), block.mpp, block.upsampled)


def _clipped(boxes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return np.clip(boxes, bounds[..., [0, 1, 0, 1]], bounds[..., [2, 3, 2, 3]])


def _tissue_boxes(has_tissue: np.ndarray, positions: np.ndarray, tile_cells: int) -> np.ndarray:
    """The top, left, bottom and right of the cells with tissue in each tile."""
    tiles = sliding_window_view(has_tissue, (tile_cells, tile_cells))[tuple(positions.T)]
    lines = np.stack([tiles.any(axis=2), tiles.any(axis=1)], axis=1)
    return np.hstack([positions + lines.argmax(axis=2), positions + tile_cells - lines[..., ::-1].argmax(axis=2)])


def _crops(members: np.ndarray, boxes: np.ndarray, crop_cost: float) -> Iterator[np.ndarray]:
    """The `members` of `boxes` in groups, cut in two for as long as that leaves less area in their bounding boxes."""
    least, parts = _growing_areas(boxes[members])[-1] - crop_cost, []
    for side in range(2) if len(members) > 1 else ():
        order = members[np.argsort(boxes[members, side], kind="stable")]
        areas = _growing_areas(boxes[order])[:-1] + _growing_areas(boxes[order[::-1]])[-2::-1]
        if areas.min() < least:
            least, parts = areas.min(), np.split(order, [areas.argmin() + 1])
    if not parts:
        yield members
    for part in parts:
        yield from _crops(part, boxes, crop_cost)


def _growing_areas(boxes: np.ndarray) -> np.ndarray:
    """Of the bounding box of the first, of the first two, and so on."""
    return (np.maximum.accumulate(boxes[:, 2:]) - np.minimum.accumulate(boxes[:, :2])).prod(axis=1)
