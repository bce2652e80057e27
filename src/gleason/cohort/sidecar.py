"""The JSON file beside a feature table: how the features were made, and where the images are."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from gleason.cohort.cohort import Cohort
from gleason.core.errors import InputError


class Sidecar(BaseModel, defer_build=True):
    recipe: dict[str, Any]
    mpp: float | None = None
    version: str = ""
    parts: list[str] = []  # the columns that tell apart the rows of one case
    folders: list[str] = []  # what paths start from: as seen from the table, then in full


def sidecar_path(table: Path) -> Path:
    return table.with_suffix(".json")


def sidecar_text(cohort: Cohort, table: Path) -> str:
    folder = cohort.folder.resolve()
    beside = table.parent.resolve()
    folders = [Path(os.path.relpath(folder, beside)), folder] if folder.drive == beside.drive else [folder]
    content = {**(cohort.extraction or {}), "parts": cohort.parts, "folders": [f.as_posix() for f in folders]}
    return json.dumps(content, indent=2) + "\n"


def with_sidecar(cohort: Cohort, table: Path, images: list[str]) -> Cohort:
    """The cohort of this table and these images, with what any sidecar says of it."""
    path = sidecar_path(table)
    if not path.is_file():
        return cohort
    try:
        sidecar = Sidecar.model_validate(json.loads(path.read_bytes()))
    except (OSError, ValueError, ValidationError, RecursionError):
        raise InputError(
            f"{path.name} is damaged, or is not the file that `extract` wrote beside {table.name}. "
            "Run `extract` again, or move it away."
        ) from None
    folders = [(table.parent / folder).resolve() for folder in [*sidecar.folders, "."] if "\0" not in folder]
    sample = images[:: max(len(images) // 20, 1)]
    folder = max(folders, key=lambda folder: sum(os.path.exists(folder / image) for image in sample))  # noqa: PTH110
    extraction = sidecar.model_dump(include={"recipe", "mpp", "version"})
    return replace(cohort, extraction=extraction, parts=tuple(sidecar.parts), folder=folder)
