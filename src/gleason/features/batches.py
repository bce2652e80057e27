"""What a worker does with a batch of cases: take from the cache what is there, and describe the rest."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from gleason.core.case import Case, FeatureRow
from gleason.core.digests import content_digest, files_of, last_change, make_key
from gleason.core.errors import InputError
from gleason.core.file_kinds import SUFFIXES, Kind, is_dicom
from gleason.core.reasons import Reason
from gleason.features.modality import Modality, failure_row
from gleason.run.cache import Cache, code_version

BRIEF_LOOK_S, MOST_MISSES = 1.0, 3  # after either, workers are quicker


def require_files(case: Case) -> None:
    if not case.images:
        raise InputError("the row names no image.")
    for path in case.paths:
        if not os.path.exists(path):  # noqa: PTH110
            raise InputError(f"{path} does not exist. Paths start from the manifest's folder.", Reason.MISSING_FILE)


def case_key(case: Case, modality: Modality) -> str:
    """Changes with anything that can change the case's features. Raises `OSError` if a file cannot be read."""
    recipe = modality.recipe
    files = [(path.suffix.lower(), content_digest(path), _dicom_neighbours(path)) for path in case.paths]
    names = [file.name.lower() for path in case.images.values() for file in files_of(path)]
    volumes = [name for name in names if name.endswith(SUFFIXES[Kind.VOLUME])]  # their names tell their sequences
    settings = recipe.model_dump(mode="json", include={"modality", "input", "features"})
    where = [list(case.images), dict(case.series), volumes, case.roi, case.mpp]
    return make_key(code_version(recipe.modality), settings, files, where)


def _dicom_neighbours(path: Path) -> list[tuple[int, int]]:
    """One DICOM file stands for its series. Those beside it are many and mostly others', so their dates serve."""
    if not is_dicom(path):
        return []
    files = [file for file in sorted(path.parent.iterdir()) if is_dicom(file)]
    return [change for file in files for change in last_change(file)]


def cached_rows(modality: Modality, cache: Cache, cases: Sequence[Case]) -> dict[int, list[FeatureRow]]:
    """What a brief look finds in the cache, by position. It decodes no image, so it needs no worker to start."""
    found: dict[int, list[FeatureRow]] = {}
    deadline = time.process_time() + BRIEF_LOOK_S
    for position, case in enumerate(cases):
        if position - len(found) >= MOST_MISSES or time.process_time() > deadline:
            break
        with suppress(InputError, OSError):
            require_files(case)
            if entry := cache.get(case_key(case, modality)):
                found[position] = _unpack(*entry)
    return found


def extract_batch(
    modality: Modality, cache: Cache | None, cases: Sequence[Case]
) -> list[tuple[list[FeatureRow], bool]]:
    """The rows of each case, and whether the cache failed to take them."""
    done, keys, unstored = {}, {}, set()
    for position, case in enumerate(cases):
        try:
            require_files(case)
        except InputError as error:
            done[position] = [failure_row(error)]
            continue
        if cache:
            with suppress(OSError):  # the modality says what is wrong with the file
                changed, key = [*map(last_change, case.paths)], case_key(case, modality)
                keys[position] = key, changed
                if entry := cache.get(key):
                    done[position] = _unpack(*entry)
    wanted = [position for position in range(len(cases)) if position not in done]
    for at, rows in zip(wanted, _extract(modality, [cases[at] for at in wanted]), strict=True):
        done[at] = rows
        keep = at in keys and _may_keep(cases[at], rows, keys[at][1])
        if cache and keep and not cache.put(keys[at][0], *_pack(rows)):
            unstored.add(at)
    return [(done[position], position in unstored) for position in range(len(cases))]


def _extract(modality: Modality, cases: Sequence[Case]) -> list[list[FeatureRow]]:
    try:
        return modality.extract(cases) if cases else []
    except Exception as error:  # such as memory running out: it must cost no other case
        if len(cases) == 1:
            return [[failure_row(error)]]
        return [_extract(modality, [case])[0] for case in cases]


def _may_keep(case: Case, rows: Sequence[FeatureRow], changed: object) -> bool:
    """A failure may pass, and a message that names the file would be wrong for a copy of it."""
    paths = case.paths
    if any(row.status == "failed" or any(path.name in row.message for path in paths) for row in rows):
        return False
    try:
        return [*map(last_change, paths)] == changed
    except OSError:
        return False


def _pack(rows: Sequence[FeatureRow]) -> tuple[list, np.ndarray]:
    notes = [
        ["\n".join(row.names), row.status, row.message, dict(row.part), row.reason, row.fingerprint] for row in rows
    ]
    return notes, np.concatenate([np.asarray(row.values, float)[: len(row.names)] for row in rows])


def _unpack(notes: list, values: np.ndarray) -> list[FeatureRow]:
    rows = []
    for joined, status, message, part, reason, fingerprint in notes:
        names = _split(joined)
        rows.append(FeatureRow(names, values[: len(names)], status, message, part, Reason(reason), fingerprint))
        values = values[len(names) :]
    return rows


@lru_cache(maxsize=8)
def _split(names: str) -> tuple[str, ...]:
    """One tuple for all rows, so that it is sent back once for each batch."""
    return tuple(names.split("\n")) if names else ()


def check_batch(modality: Modality | None, cases: Sequence[Case]) -> list[list[FeatureRow]]:
    """Each case's failure; or a row with its fingerprint, and one for each remark."""

    def findings(case: Case) -> list[FeatureRow]:
        try:
            require_files(case)
            remarks, fingerprint = modality.check_and_fingerprint(case) if modality else ([], "")
            return [FeatureRow(fingerprint=fingerprint), *(FeatureRow(message=remark) for remark in remarks)]
        except Exception as error:
            return [failure_row(error)]

    return [findings(case) for case in cases]
