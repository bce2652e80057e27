"""Writing files whole or not at all."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gleason.core.errors import InputError
from gleason.core.formulas import guard_formula

REPORT = "report.html"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` only if the block ends well."""
    temporary = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}.") from None


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(content)


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """CSV in which text that looks like a formula starts with an apostrophe, which `read_cohort` removes."""
    guarded = np.frompyfunc(lambda cell: guard_formula(cell) if isinstance(cell, str) else cell, 1, 1)
    # All texts as one block: pandas would take minutes over thousands of columns that each have their own.
    is_text, names = np.array([dtype.kind == "O" for dtype in table.dtypes], bool), table.columns.to_numpy(object)
    texts = pd.DataFrame(guarded(table.loc[:, is_text].to_numpy(object)), table.index, dtype=object)
    places = np.argsort(np.argsort(~is_text, kind="stable"))
    table = pd.concat([texts, table.loc[:, ~is_text]], axis=1).iloc[:, places]
    with atomic(path) as temporary:
        table.set_axis(guarded(names), axis=1).to_csv(
            temporary, index=False, lineterminator="\n", errors="backslashreplace"
        )
