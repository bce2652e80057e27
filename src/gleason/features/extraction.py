"""From a cohort to its table of features."""

import os
import sys
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import TypeVar

import numpy as np

from gleason.cohort.cohort import Cohort
from gleason.cohort.folders import namesake
from gleason.cohort.problems import Problem
from gleason.cohort.reading import assemble
from gleason.core.case import Case, FeatureRow
from gleason.core.features import feature_columns
from gleason.core.reasons import Reason
from gleason.features.batches import cached_rows, check_batch, extract_batch
from gleason.features.modality import Modality
from gleason.features.table import FeatureTable
from gleason.run.cache import cache_of
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
from gleason.slides.bag import Bag

T = TypeVar("T")

LARGEST_BATCH = 16
_NOTHING = np.empty(0)
CRASH = "the reader crashed or ran out of memory. The file is probably damaged."
CRASHED = FeatureRow(status="failed", message=CRASH, reason=Reason.CRASH)


def extract_in_parts(
    cohort: Cohort, modality: Modality, options: RunOptions, to_show: bool = False
) -> Iterator[FeatureTable]:
    """A table of all bags of one, then one of each slide, so that a caller need hold only one slide's tiles."""
    cases = cohort.cases()
    if not options.quiet:
        _tell_of_missing_files(cohort, cases)
    is_slide = np.array([modality.is_slide(case) for case in cases], bool)
    extraction = {"recipe": modality.recipe.model_dump(mode="json"), "mpp": modality.recipe.input.get("mpp")}
    cohort = replace(cohort, extraction=extraction | {"version": version("gleason")})
    small, slides = list(compress(cases, ~is_slide)), list(compress(cases, is_slide))
    with modality.running(options) as running:
        if small:
            yield _table(cohort.with_rows(cohort.rows[~is_slide]), small, _extract(small, running, options), {})
        scans = running.scan(slides, options, to_show)
        for at, case, found in zip(np.flatnonzero(is_slide), slides, scans, strict=True):
            row = FeatureRow(found.names, found.mean(), message=found.remark) if isinstance(found, Bag) else found
            bag = found if isinstance(found, Bag) else None
            yield _table(cohort.with_rows(cohort.rows.iloc[[at]]), [case], [[row]], {case.id: bag})


def _table(
    cohort: Cohort, cases: list[Case], rows_of_cases: Iterable[list[FeatureRow]], slides: dict[str, Bag | None]
) -> FeatureTable:
    """The cohort's columns, those that tell the parts of a case apart, `status`, `message`, and the features."""
    matrix, owners, rows, ids = _Matrix(), [], [], []
    for position, (case, own) in enumerate(zip(cases, rows_of_cases, strict=True)):
        for number, row in enumerate(own, 1):
            matrix.add(row)
            owners.append(position)
            rows.append(replace(row, names=(), values=_NOTHING, message=_message(cohort, case, row)))
            part = ", ".join(f"{column} {text}" for column, text in row.part.items()) or number
            ids.append(case.id if len(own) == 1 else f"{case.id} [{part}]")

    kept = cohort.rows.drop(columns=[*feature_columns(cohort.rows.columns), "status", "message"], errors="ignore")
    texts = {column: kept[column].to_numpy(object)[owners].tolist() for column in kept.columns}
    for column in {"label", cohort.given_label} & set(texts):
        labels = zip(rows, texts[column], strict=True)
        texts[column] = ["" if row.reason is Reason.NOT_A_LESION else label for row, label in labels]
    parts = tuple(dict.fromkeys(column for row in rows for column in row.part))
    for column in parts:
        given = texts.get(column, [""] * len(rows))
        texts[column] = [row.part.get(column, text) for row, text in zip(rows, given, strict=True)]
    texts |= {"case": _distinct(ids), "status": [row.status for row in rows], "message": [row.message for row in rows]}

    table = assemble(texts, list(matrix.columns), matrix.values()).set_axis(kept.index[owners])
    fingerprints = {name: row.fingerprint for name, row in zip(texts["case"], rows, strict=True)}
    file_rows = {name: cohort.file_row(cases[owner].id) for name, owner in zip(texts["case"], owners, strict=True)}
    return FeatureTable.of(
        cohort, rows=table, file_rows=file_rows, parts=parts, slides=slides, fingerprints=fingerprints
    )


def file_problems(cohort: Cohort, modality: Modality | None, options: RunOptions) -> tuple[list[Problem], list[str]]:
    """What would fail each case, and the remarks on it, and its fingerprint. Without a modality, missing files."""
    cases = cohort.cases()
    found = list(run_on_cases(partial(check_batch, modality), cases, options, "Checking", [CRASHED]))
    problems = [
        Problem(
            "error" if row.status == "failed" else "warning", cohort.locate(at), _message(cohort, case, row), row.reason
        )
        for at, case, rows in zip(cohort.rows.index, cases, found, strict=True)
        for row in rows
        if row.message
    ]
    return problems, [rows[0].fingerprint for rows in found]


def _tell_of_missing_files(cohort: Cohort, all_cases: list[Case]) -> None:
    """Said at the start, while it costs nothing to stop the run and mend the manifest."""
    missing = [at for at, case in enumerate(all_cases) if not all(map(os.path.exists, case.paths))]
    if missing:
        first = cohort.locate(cohort.rows.index[missing[0]])
        print(f"A file is missing in {len(missing):,} of {len(all_cases):,} cases, first in {first}.", file=sys.stderr)


def _extract(all_cases: list[Case], modality: Modality, options: RunOptions) -> Iterator[list[FeatureRow]]:
    cache = None if modality.own_groups else cache_of(options)  # nothing tells when a user's function has changed
    found = cached_rows(modality, cache, all_cases) if cache and not options.scheduler else {}
    rest, warn = [case for at, case in enumerate(all_cases) if at not in found], not options.quiet
    fresh = run_on_cases(partial(extract_batch, modality, cache), rest, options, "Features", ([CRASHED], False))
    for at in range(len(all_cases)):
        rows, cache_failed = (found.pop(at), False) if at in found else next(fresh)
        if cache and cache_failed and warn:
            print(f"Cannot write to the cache in {cache.folder}; going on without it.", file=sys.stderr)
            warn = False
        yield rows
    next(fresh, None)  # ends the progress bar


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


def _message(cohort: Cohort, case: Case, row: FeatureRow) -> str:
    """A failure's message is made to name the case's file."""
    if row.reason is Reason.MISSING_FILE:
        return row.message + "".join([_missing_hint(cohort, p) for p in case.paths if not os.path.exists(p)][:1])  # noqa: PTH110
    if row.status != "failed" or not case.images or any(path.name in row.message for path in case.paths):
        return row.message
    return f"{case.image.name}: {row.message}"


def _missing_hint(cohort: Cohort, path: Path) -> str:
    if found := namesake(cohort.folder.absolute(), path):
        return f" Did you mean '{found.as_posix()}'?"
    if str(path).removeprefix(str(cohort.folder)).isascii() or cohort.encoding.upper()[:3] in ("", "UTF"):
        return ""
    return f" {cohort.name} was read as {cohort.encoding}; if the name looks wrong, save it as 'CSV UTF-8'."


def _distinct(ids: list[str]) -> list[str]:
    seen: dict[str, None] = {}
    for name in ids:
        while name in seen:
            name += "+"
        seen[name] = None
    return list(seen)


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
