"""From a cohort to its table of features, and from that to a file."""

import csv
import io
import os
import sys
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from pydantic_core import to_json

from gleason.cohort.folders import namesake
from gleason.cohort.headers import image_columns
from gleason.cohort.reading import assemble, cases, encoding_hint, file_row, locate, rows_attr
from gleason.cohort.sidecar import sidecar_path, sidecar_text
from gleason.core.case import Case, FeatureRow
from gleason.core.errors import InputError
from gleason.core.features import feature_columns
from gleason.core.formulas import guard_formula
from gleason.features.batches import CaseRows, extract_batch, paths_of
from gleason.features.modality import Modality
from gleason.run.cache import cache_of
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
from gleason.run.outputs import atomic

T = TypeVar("T")

LARGEST_BATCH = 16
CRASH = "the reader crashed or ran out of memory. The file is probably damaged."


def extract_features(cohort: pd.DataFrame, modality: Modality, options: RunOptions) -> pd.DataFrame:
    """The cohort's columns, those that tell the parts of a case apart, `status`, `message`, and the features."""
    if not image_columns(cohort.columns):
        raise InputError(f"{cohort.attrs['source']} has no column 'image', so there is nothing to take features from.")
    all_cases = cases(cohort)
    if not options.quiet:
        _tell_of_missing_files(cohort, all_cases)
    matrix, owners, rows, ids = _Matrix(), [], [], []
    for position, (case, extracted) in enumerate(zip(all_cases, _extract(all_cases, modality, options), strict=True)):
        for number, row in enumerate(extracted, 1):
            matrix.add(row)
            owners.append(position)
            rows.append(replace(row, names=(), values=_NOTHING, message=_message(cohort, case, row)))
            part = ", ".join(f"{column} {text}" for column, text in row.part.items()) or number
            ids.append(case.id if len(extracted) == 1 else f"{case.id} [{part}]")
    kept = cohort.drop(columns=[*feature_columns(cohort.columns), "status", "message"], errors="ignore")
    texts = {column: kept[column].to_numpy(object)[owners].tolist() for column in kept.columns}
    part_columns = list(dict.fromkeys(column for row in rows for column in row.part))
    for column in part_columns:
        given = texts.get(column, [""] * len(rows))
        texts[column] = [row.part.get(column, text) for row, text in zip(rows, given, strict=True)]
    texts |= {"case": _distinct(ids), "status": [row.status for row in rows], "message": [row.message for row in rows]}
    table = assemble(texts, list(matrix.columns), matrix.values())
    table.attrs = cohort.attrs | {
        "rows": rows_attr(texts["case"], (file_row(cohort, all_cases[owner].id) for owner in owners)),
        "parts": part_columns,
        **extraction_attrs(modality),
    }
    return table


def extraction_attrs(modality: Modality) -> dict[str, dict]:
    recipe = modality.recipe.model_dump(mode="json")
    return {"extraction": {"recipe": recipe, "mpp": recipe["input"].get("mpp"), "version": version("gleason")}}


def parts(table: pd.DataFrame) -> list[dict[str, str]]:
    """For each row, the `part` that `Modality.draw` takes."""
    columns = [column for column in table.attrs.get("parts", ()) if column in table]
    return [
        {column: text for column, text in zip(columns, row, strict=True) if text}
        for row in table[columns].to_numpy(object).tolist()
    ]


def _tell_of_missing_files(cohort: pd.DataFrame, all_cases: list[Case]) -> None:
    """Said at the start, while it costs nothing to stop the run and mend the manifest."""
    missing = [at for at, case in enumerate(all_cases) if not all(map(os.path.exists, paths_of(case)))]
    if missing:
        first = locate(cohort, cohort.index[missing[0]])
        print(f"A file is missing in {len(missing):,} of {len(all_cases):,} cases, first in {first}.", file=sys.stderr)


def _extract(all_cases: list[Case], modality: Modality, options: RunOptions) -> Iterator[list[FeatureRow]]:
    cache = None if modality.own_groups else cache_of(options)  # nothing tells when a user's function has changed
    crashed = CaseRows([FeatureRow(status="failed", message=CRASH)])
    warn = not options.quiet
    for extracted in run_on_cases(partial(extract_batch, modality, cache), all_cases, options, "Features", crashed):
        if cache and extracted.cache_failed and warn:
            print(f"Cannot write to the cache in {cache.folder}; going on without it.", file=sys.stderr)
            warn = False
        yield extracted.rows


def run_on_cases(
    work: Callable[[Sequence[Case]], list[T]], all_cases: list[Case], options: RunOptions, title: str, crashed: T
) -> Iterator[T]:
    """Each case's result of `work`, which takes a batch; `crashed` for a case that kills its worker."""

    def after_crash(batch: Sequence[Case]) -> list[T]:
        if len(batch) == 1:
            return [crashed]
        alone = run_each(work, [[case] for case in batch], replace(options, quiet=True), title, after_crash)
        return [results[0] for results in alone]

    # The size depends on the cohort alone, so that no result can depend on the number of workers.
    size = min(max(len(all_cases) // 32, 1), LARGEST_BATCH)
    batches = [all_cases[start : start + size] for start in range(0, len(all_cases), size)]
    for results in run_each(work, batches, options, title, after_crash, weight=len):
        yield from results


def _message(cohort: pd.DataFrame, case: Case, row: FeatureRow) -> str:
    return failure_message(cohort, case, row.message) if row.status == "failed" else row.message


def failure_message(cohort: pd.DataFrame, case: Case, message: str) -> str:
    """`message`, made to name the case's file."""
    named = [path for path in paths_of(case) if path.name in message]
    if named:
        return message + (_missing_hint(cohort, named[-1]) if "does not exist" in message else "")
    return f"{case.image.name}: {message}" if case.images else message


def _missing_hint(cohort: pd.DataFrame, path: Path) -> str:
    found = namesake(Path(cohort.attrs.get("folder", ".")).absolute(), path)
    return f" Did you mean '{found.as_posix()}'?" if found else encoding_hint(cohort, path)


def _distinct(ids: list[str]) -> list[str]:
    seen: dict[str, None] = {}
    for name in ids:
        while name in seen:
            name += "+"
        seen[name] = None
    return list(seen)


_NOTHING = np.empty(0)


class _Matrix:
    """Rows of features, kept in one growing block so that a large table is never held twice."""

    def __init__(self) -> None:
        self.columns: dict[str, int] = {}
        self._block = array("d")
        self._widths: list[int] = []
        self._names: tuple[str, ...] = ()
        self._positions = np.empty(0, int)

    def add(self, row: FeatureRow) -> None:
        if row.names and row.names != self._names:
            self._names = row.names
            self._positions = np.array([self.columns.setdefault(name, len(self.columns)) for name in row.names])
        values = np.full(len(self.columns), np.nan)
        if row.status == "ok" and row.names:
            values[self._positions] = row.values
        self._block.frombytes(values.tobytes())
        self._widths.append(len(values))

    def values(self) -> np.ndarray:
        flat, width = np.frombuffer(self._block), len(self.columns)
        if len(flat) == width * len(self._widths):
            return flat.reshape(len(self._widths), width)
        values = np.full((len(self._widths), width), np.nan)
        values[np.arange(width) < np.array(self._widths)[:, None]] = flat
        return values


def write_features(table: pd.DataFrame, path: str | Path) -> None:
    """The table as CSV, from which every float reads back exactly, and its JSON sidecar."""
    path = Path(path)
    if path.suffix.lower() not in (".csv", ".txt"):
        raise InputError(f"cannot write {path.name}: the table is CSV, so give it a name that ends in .csv.")
    names = feature_columns(table.columns)
    texts = table.drop(columns=names)
    with atomic(sidecar_path(path)) as sidecar, atomic(path) as temporary:
        with temporary.open("wb") as file:
            file.write(_line([*texts.columns, *names]) + b"\n")
            for cells, values in zip(texts.to_numpy(object).tolist(), table[names].to_numpy(float), strict=True):
                # JSON has the shortest digits that read back exactly, and is written ten times faster than by pandas.
                digits = to_json(values.tolist(), inf_nan_mode="null")[1:-1].replace(b"null", b"")
                file.write(_line(cells) + (b"," + digits if names else b"") + b"\n")
        sidecar.write_text(sidecar_text(table.attrs, path), encoding="utf-8")
        sidecar_path(path).unlink(missing_ok=True)  # the new table must never stand beside the old sidecar


def _line(cells: Sequence[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow([guard_formula(str(cell)) for cell in cells])
    return text.getvalue().removesuffix("\r\n").encode(errors="backslashreplace")
