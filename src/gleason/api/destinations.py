"""Where outputs go, checked before the long work."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gleason.cohort.reading import manifest_in
from gleason.core.errors import InputError

REPORT, TILES, CORES, PATIENTS = "report.html", "tiles.csv", "cores.csv", "patients.csv"


def require_writable(paths: Iterable[Path], inputs: Iterable[Any]) -> None:
    """Refuse a place that cannot be written, or that is one of the inputs."""
    named = [Path(each).expanduser() for each in inputs if isinstance(each, str | os.PathLike)]
    existing = [file for each in named if os.path.isfile(file := manifest_in(each) or each)]  # noqa: PTH113
    for path in paths:
        try:
            folder = next(parent for parent in path.absolute().parents if parent.exists())
            if path.is_dir():
                raise InputError(f"cannot write {path}: it is a folder. Give --out a file's name.")
            if not folder.is_dir() or not os.access(folder, os.W_OK):
                raise InputError(f"cannot write {path}: {folder} is no folder that you may write to.")
            if path.exists() and any(path.samefile(each) for each in existing):
                raise InputError(f"{path} is an input, and would be overwritten. Choose another --out.")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}.") from None
