"""A cohort: a row for each case, and where those rows came from."""

import json
import os
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from gleason.cohort.headers import image_columns, series_column
from gleason.core.case import Case


@dataclass(frozen=True, eq=False)
class Cohort:
    rows: pd.DataFrame  # text columns ("" when empty), then any features as floats
    name: str = "the table"
    folder: Path = field(default_factory=Path.cwd)  # what paths start from
    encoding: str = ""
    file_rows: Mapping[str, int] | None = None  # each case's row in its file; None until the cells have been checked
    extraction: Mapping[str, Any] | None = None  # the `recipe`, `mpp` and `version` by which `extract` made it
    parts: tuple[str, ...] = ()  # the columns that tell apart the rows of one image
    given_cases: pd.Series | None = None  # of a user's DataFrame: its cases' ids, under its own index

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> Self:
        """A user's table. One that `to_frame` gave them remembers its origin in `attrs`, which nothing else reads."""
        kept, rows = frame.attrs, frame.copy(deep=False)
        rows.attrs = {}
        origin = kept.get("source", cls.name), Path(kept.get("folder", Path.cwd())), kept.get("encoding", "")
        file_rows = json.loads(kept.get("rows", "null"))
        return cls(rows, *origin, file_rows, kept.get("extraction"), tuple(kept.get("parts", ())))

    def to_frame(self) -> pd.DataFrame:
        frame = self.rows.copy(deep=False)
        frame.attrs = {"source": self.name, "folder": str(self.folder), "encoding": self.encoding}
        # One string, because pandas copies `attrs` deeply at every step.
        frame.attrs |= {"rows": json.dumps(self.file_rows), "extraction": self.extraction, "parts": list(self.parts)}
        return frame

    def given_index(self) -> pd.Index:
        """The rows' index in the user's DataFrame, if any. Cases that were split or pooled have their ids for one."""
        if self.given_cases is None:
            return self.rows.index
        places = pd.Index(self.given_cases).get_indexer(pd.Index(self.rows["case"]))
        return self.given_cases.index[places] if (places >= 0).all() else pd.Index(self.rows["case"]).rename(None)

    def with_rows(self, rows: pd.DataFrame) -> Self:
        return replace(self, rows=rows)

    @property
    def image_columns(self) -> dict[str, str]:
        return image_columns(self.rows.columns)

    def cases(self) -> list[Case]:
        """Each row's files, with absolute paths. A sequence whose cell is empty is left out."""
        folder, sequences = self.folder.absolute(), self.image_columns
        names = ["case", "mask", "roi", "mpp", self.given_label, "site", "slide"]
        names += [*sequences.values(), *map(series_column, sequences)]
        return [
            Case(
                id=name,
                images={key: resolve(folder, path) for key, path in zip(sequences, cells, strict=False) if path},
                mask=resolve(folder, mask) if mask else None,
                roi=roi or None,
                mpp=float(mpp) if mpp else None,
                series={key: text for key, text in zip(sequences, cells[len(sequences) :], strict=True) if text},
                label=label,
                site=site,
                slide=resolve(folder, slide) if slide else None,
            )
            for name, mask, roi, mpp, label, site, slide, *cells in self.cells(*names)
        ]

    def masks(self) -> list[Path]:
        return [resolve(self.folder, mask) for mask in set(self.rows.get("mask", ())) if mask]

    def cells(self, *columns: str) -> list[list[str]]:
        """Row by row. A column that is absent is empty."""
        return self.rows.reindex(columns=list(columns), fill_value="").to_numpy(object).tolist()

    @property
    def given_label(self) -> str:
        """The column of the grades as people gave them, which a task may have turned into coarser classes."""
        return "label_given" if "label_given" in self.rows else "label"

    def part_of_rows(self) -> list[dict[str, str]]:
        """For each row, the `part` that `Modality.draw` takes."""
        return [{c: text for c, text in zip(self.parts, row, strict=True) if text} for row in self.cells(*self.parts)]

    def file_row(self, case: str) -> int:
        """0 if the case came from no file."""
        return (self.file_rows or {}).get(case, 0)

    def locate(self, index: Any) -> str:
        """Where the row with this index came from, such as `manifest.csv row 14 (case 0031)`."""
        case = str(self.rows.at[index, "case"])
        place = f"{self.name} row {row}" if (row := self.file_row(case)) else self.name
        return place if case in (f"row {row}", self.name) else f"{place} (case {case})"


def resolve(folder: Path, written: str) -> Path:
    """The file that a cell of a manifest names. macOS stores an accent apart from its letter, and others do not."""
    written = os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111
    if not written.isascii():
        spellings = (written, unicodedata.normalize("NFC", written), unicodedata.normalize("NFD", written))
        written = next((name for name in spellings if os.path.exists(folder / name)), written)  # noqa: PTH110
    return folder / written
