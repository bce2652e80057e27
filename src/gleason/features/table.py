"""A table of features. A case is a bag of instances: a tile or a lesion is a bag of one, and a slide a bag of many."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.core.errors import InputError
from gleason.core.features import feature_columns
from gleason.slides.bag import Bag
from gleason.slides.grid import TileGrid

# In a user's table a slide has a row for each tile, with these columns.
SLIDE, ANNOTATED = "tile_of", "tile_label"
PLACE = ("tile_row", "tile_column")
CORE, TISSUE, CELL, UNGRADED = "tile_core", "tile_tissue", "tile_cell_um", "tile_slide_ungraded"
TILE_COLUMNS = [SLIDE, *PLACE, CORE, TISSUE, CELL, UNGRADED, ANNOTATED]


@dataclass(frozen=True, eq=False)
class FeatureTable(Cohort):
    """A cohort whose rows have `status`, `message` and features. A slide's row holds the mean of its tiles'."""

    slides: Mapping[str, Bag | None] = field(default_factory=dict)  # by case; None for one that yielded no tiles
    fingerprints: Mapping[str, str] = field(default_factory=dict)  # by case, of the images that were just read

    @classmethod
    def of(cls, cohort: Cohort, **changes: Any) -> Self:
        return cls(**{each.name: getattr(cohort, each.name) for each in fields(cohort)} | changes)

    def with_rows(self, rows: pd.DataFrame) -> Self:
        kept = {case: self.slides[case] for case in rows["case"] if case in self.slides} if self.slides else {}
        return replace(self, rows=rows, slides=kept)

    @property
    def usable(self) -> Self:
        ok = self.rows["status"] == "ok"
        return self if ok.all() else self.with_rows(self.rows[ok])

    @property
    def is_slide(self) -> np.ndarray:
        return self.rows["case"].isin(self.slides.keys()).to_numpy()

    def bags(self) -> dict[int, Bag]:
        """The slides' tiles, by their place among the rows."""
        return {at: bag for at, case in enumerate(self.rows["case"]) if (bag := self.slides.get(case))}

    def instances(self, features: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The values of every instance, and the place of its case among the rows."""
        values, bags = self.rows[list(features)].to_numpy(float), self.bags()
        if not bags:
            return values, np.arange(len(values))
        each = [bags[at].instances(features, row) if at in bags else row[None] for at, row in enumerate(values)]
        return np.concatenate(each), np.arange(len(values)).repeat(list(map(len, each)))

    def by_instance(self) -> Cohort:
        """As users get it. `as_bags` is the reverse."""
        if not self.slides:
            return self
        features = feature_columns(self.rows.columns)
        values, owners = self.instances(features)
        texts = self.rows.drop(columns=features).iloc[owners].reset_index(drop=True)
        numbers, bags = texts["case"].map(self.file_row), self.bags()
        tiles = [_tile_columns(case, bags.get(at), case in self.slides) for at, case in enumerate(self.rows["case"])]
        texts = texts.assign(**pd.concat(tiles, ignore_index=True).reindex(columns=["case", *TILE_COLUMNS]).fillna(""))
        rows = pd.concat([texts, pd.DataFrame(values, columns=features, copy=False)], axis=1)
        rows.index = self.rows.index[owners]
        return replace(self, rows=rows, slides={}, parts=PLACE, file_rows=dict(zip(rows["case"], numbers, strict=True)))


def _tile_columns(case: str, bag: Bag | None, is_slide: bool) -> pd.DataFrame:
    if bag is None:
        return pd.DataFrame({"case": [case], SLIDE: case * is_slide})
    positions, cores, tissue = bag.grid.by_tile()
    columns = {
        "case": [f"{case} [tile {down} {across}]" for down, across in positions.tolist()],
        **dict(zip([*PLACE, CORE], [*positions.T, cores], strict=True)),
        TISSUE: [" ".join(f"{share:.4g}" for share in shares) for shares in tissue.tolist()],
        ANNOTATED: "" if bag.annotated is None else bag.annotated,
    }
    of_slide = {SLIDE: case, CELL: bag.grid.cell_um, UNGRADED: round(bag.ungraded_share, 4)}
    return pd.DataFrame(columns | of_slide).astype(str)


def as_bags(cohort: Cohort) -> Cohort:
    """The cohort with one row for each slide, where it has one for each tile."""
    if not {SLIDE, TISSUE, "status"} <= set(cohort.rows.columns):
        return cohort
    rows, features = cohort.rows, feature_columns(cohort.rows.columns)
    slides: dict[str, Bag | None] = {}
    for case, tiles in rows[rows[SLIDE] != ""].groupby(SLIDE, sort=False):
        slides[str(case)] = _bag_of(tiles, features, cohort) if (tiles["status"] == "ok").all() else None
    case_of_row = rows["case"].mask(rows[SLIDE] != "", rows[SLIDE])
    first = ~case_of_row.duplicated()
    means = rows[features].groupby(case_of_row, sort=False).mean().set_axis(rows.index[first])
    texts = rows.drop(columns=[*features, *TILE_COLUMNS], errors="ignore").assign(case=case_of_row)[first]
    file_rows = dict(zip(texts["case"], map(cohort.file_row, rows["case"][first]), strict=True))
    return FeatureTable.of(cohort, rows=pd.concat([texts, means], axis=1), slides=slides, parts=(), file_rows=file_rows)


def _bag_of(tiles: pd.DataFrame, features: list[str], cohort: Cohort) -> Bag:
    try:
        if CELL in tiles:
            cell_um = float(tiles[CELL].iloc[0])
        else:  # format 1 has cells of half a tile; without its JSON file, a table is taken for a built-in recipe's
            scale = (cohort.extraction or {}).get("recipe", {}).get("input", {})
            cell_um = -(-scale.get("tile_px", 256) // 2) * scale.get("mpp", 1.0)
        ungraded = float(tiles[UNGRADED].iloc[0]) if UNGRADED in tiles else 0.0
        places = tiles[list(PLACE)].to_numpy(int), tiles[CORE].to_numpy(int)
        grid = TileGrid.of_tiles(cell_um, *places, np.array(tiles[TISSUE].str.split().tolist(), float))
    except (ValueError, KeyError, IndexError, MemoryError):
        raise InputError(f"the tile_ columns of {tiles[SLIDE].iloc[0]} were changed. Run `extract` again.") from None
    annotated = tiles[ANNOTATED].to_numpy(object) if any(tiles.get(ANNOTATED, ())) else None
    return Bag(
        tuple(features), tiles[features].to_numpy(np.float32), grid, ungraded_share=ungraded, annotated=annotated
    )


def joined(parts: Iterable[FeatureTable], renumber: bool = True) -> FeatureTable:
    """The parts of one cohort's table, whose rows bear the index of their cases, in the cohort's order."""
    first, *others = tables = list(parts)
    rows = pd.concat([table.rows for table in tables]).sort_index(kind="stable") if others else first.rows
    return replace(
        first,
        rows=rows.reset_index(drop=True) if renumber else rows,
        slides={case: bag for table in tables for case, bag in table.slides.items()},
        fingerprints={case: mark for table in tables for case, mark in table.fingerprints.items()},
        file_rows={case: row for table in tables for case, row in (table.file_rows or {}).items()},
    )
