"""Slides in a table of features: a row for each tile, with what is needed to learn from it and to score its slide."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from gleason.core.errors import InputError
from gleason.core.grades import BENIGN, CANCER, PATTERNS, for_task
from gleason.evaluation.splits import Split, patients_of
from gleason.features.recipe import Recipe
from gleason.model.dataset import Dataset
from gleason.slides.pattern_map import TileGrid
from gleason.slides.weak_labels import infer_tile_labels

SLIDE = "tile_of"  # the slide's case; empty for an image that is one tile
ANNOTATED = "tile_label"  # what the slide's annotations say of the tile
PLACE = ["tile_row", "tile_column"]
CORE, TISSUE = "tile_core", "tile_tissue"  # the latter for each quarter of the tile
TILE_COLUMNS = [SLIDE, *PLACE, CORE, TISSUE, ANNOTATED]
MAX_TRAINING_TILES = 500  # of one label on one slide: more are alike, and would outweigh other patients


def quarters_of(positions: np.ndarray) -> tuple[np.ndarray, ...]:
    """An index that gives (tiles, 4): the cells that each tile covers."""
    return tuple(np.moveaxis(positions[:, None] + list(product((0, 1), repeat=2)), 2, 0))


def from_slides(table: pd.DataFrame) -> pd.Series:
    """Which rows stand for a slide's tile, or for a slide that has none."""
    return table[SLIDE] != "" if SLIDE in table and TISSUE in table else pd.Series(False, table.index)


def grid_columns(grid: TileGrid) -> dict[str, list[str]]:
    cells = quarters_of(grid.positions)
    numbers = dict(zip([*PLACE, CORE], [*grid.positions.T, grid.cores[cells].max(axis=1)], strict=True))
    tissue = [" ".join(f"{share:.4g}" for share in shares) for shares in grid.tissue[cells].tolist()]
    return {name: list(map(str, values.tolist())) for name, values in numbers.items()} | {TISSUE: tissue}


def grid_of(tiles: pd.DataFrame, recipe: Recipe) -> TileGrid:
    """The reverse of `grid_columns`, for the tiles of one slide."""
    try:
        positions, numbers = tiles[PLACE].to_numpy(int), tiles[CORE].to_numpy(int)
        shares = np.array(tiles[TISSUE].str.split().tolist(), float).reshape(len(tiles), 4)
    except ValueError:
        raise InputError(f"the tile_ columns of {tiles[SLIDE].iloc[0]} were changed. Run `extract` again.") from None
    positions = positions - positions.min(axis=0)
    cells = quarters_of(positions)
    tissue, cores = np.zeros(positions.max(axis=0) + 2), np.zeros(positions.max(axis=0) + 2, int)
    tissue[cells], cores[cells] = shares, numbers[:, None]
    cores[tissue == 0] = 0
    cell_mm2 = (-(-recipe.input["tile_px"] // 2) * recipe.input["mpp"] / 1000) ** 2
    return TileGrid(cell_mm2, tissue, np.searchsorted(np.union1d(cores, 0), cores), positions)


def each_slide(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (tiles for _, tiles in table[from_slides(table)].groupby(SLIDE, sort=False))


def labelled_tiles(dataset: Dataset, split: Split, seed: int) -> pd.DataFrame:
    """The rows to learn from, each with its own label: from annotations, or else inferred from its slide's score."""
    table = dataset.usable
    if table.empty:
        raise InputError(f"no case could be used. The first: {dataset.table['message'].iloc[0]}")
    of_slide = from_slides(table)
    annotated = of_slide & (table.get("mask", "") != "")
    labels = table["label"].mask(annotated, table[ANNOTATED])
    if dataset.task == "cancer":
        labels = labels.map(lambda label: label and for_task(label, "cancer"))
    elif not labels.isin(["", BENIGN, CANCER]).all():
        labels = labels.mask(labels == CANCER, "")  # it would be a class beside its own patterns
    bags = table[SLIDE].mask(~of_slide, table.get("patient", table["case"])) + " " + labels
    grouped = bags.groupby(bags)
    stride = -(-grouped.transform("size") // MAX_TRAINING_TILES)
    kept = (labels != "") & ((grouped.cumcount() % stride == 0) | ~of_slide)
    known = (annotated | ~of_slide) & labels.isin([BENIGN, CANCER, *PATTERNS])
    table = table[kept]
    inferred = infer_tile_labels(
        table[list(dataset.features)].to_numpy(np.float32),
        labels[kept].to_numpy(object),
        known[kept].to_numpy(),
        pd.factorize(bags[kept])[0],
        patients_of(table, split),
        seed,
    )
    return table.assign(label=inferred)
