"""Single cases, as the reports show them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import pandas as pd

from gleason.core.grades import LABELS

MAX_LISTED = 500


@dataclass(frozen=True)
class PagePicture:
    """A `Picture`, compressed for a page."""

    uri: str
    caption: str
    measures: Mapping[str, str]


# The pictures of some rows of a table of predictions, a list for each row.
Draw = Callable[[pd.DataFrame], list[list[PagePicture]]]


@dataclass(frozen=True)
class Card:
    row: Mapping[str, Any]
    probabilities: Mapping[str, float]
    pictures: list[PagePicture]
    reasons: Mapping[str, float] = field(default_factory=dict)  # each feature group's share in the answer, signed

    @property
    def name(self) -> str:
        """A page is passed on, and an absolute path tells of its user's folders."""
        case = PurePath(self.row["case"])
        return case.name if case.is_absolute() else self.row["case"]

    @property
    def measures(self) -> dict[str, str]:
        return {name: text for picture in self.pictures for name, text in picture.measures.items()}


def class_probabilities(row: Mapping[Any, Any]) -> dict[str, float]:
    return {label: row[f"p_{label}"] for label in LABELS if pd.notna(row.get(f"p_{label}"))}


def cards(rows: pd.DataFrame, draw: Draw) -> list[Card]:
    records: list[Any] = rows.to_dict("records")
    return [Card(row, class_probabilities(row), pictures) for row, pictures in zip(records, draw(rows), strict=True)]


def ungraded(predictions: pd.DataFrame) -> dict[str, Any]:
    rows = predictions[predictions["status"] != "ok"].drop_duplicates("case")
    return {"count": len(rows), "rows": rows[["case", "status", "message"]].head(MAX_LISTED).to_dict("records")}
