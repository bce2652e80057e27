"""Feature columns are named `<group>__<name>`."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

SEPARATOR = "__"


def feature_column(group: str, name: str) -> str:
    return f"{group}{SEPARATOR}{name}"


def group_of(column: str) -> str:
    return column.partition(SEPARATOR)[0]


def feature_columns(columns: Iterable[str]) -> list[str]:
    return [column for column in columns if all(column.partition(SEPARATOR))]


def without_features(table: "pd.DataFrame") -> "pd.DataFrame":
    return table.drop(columns=feature_columns(table.columns))


def group_indices(names: Sequence[str]) -> dict[str, np.ndarray]:
    """Positions in `names` of each group's columns, groups in order of appearance."""
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions.setdefault(group_of(name), []).append(position)
    return {group: np.array(found) for group, found in positions.items()}
