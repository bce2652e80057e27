"""Public data sets, as downloaded, into manifests."""

import os
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

import pandas as pd

from gleason.cohort.headers import image_columns, squeezed
from gleason.cohort.importers import LAYOUTS
from gleason.core.errors import InputError, plural, suggest
from gleason.core.public import public
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
from gleason.run.outputs import write_table
from gleason.run.ownership import Outputs
from gleason.run.unrecorded import may_be_imported


@dataclass(frozen=True)
class Imported:
    """The manifests that were written, with their numbers of rows, and what the user should know."""

    manifests: dict[Path, int]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join([*self.notes, *(f"{path}: {plural(rows, 'row')}" for path, rows in self.manifests.items())])


@public
def import_dataset(
    layout: str,
    folder: str | Path,
    out: str | Path = "manifest.csv",
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Imported:
    """Write the manifest of a public data set, as downloaded.

    Parameters
    ----------
    layout, folder
        "sicapv2", "panda" or "picai"; the folder into which the download was unpacked.
    out : path
        The manifest to write. An official test partition goes beside it, as `<out>-test.csv`.
    jobs, scheduler, quiet
        Processes (by default one a core); a Dask scheduler's address; no progress bars.

    Returns
    -------
    Imported
        The `manifests` with their numbers of rows, and `notes`.

    Examples
    --------
    >>> print(gleason.import_dataset("panda", "downloads/panda"))
    """
    name, folder, out = squeezed(layout), Path(folder), Path(out)
    if name not in LAYOUTS:
        raise InputError(f"unknown layout '{layout}'. {suggest(layout, LAYOUTS)}")
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Give the folder into which the download was unpacked.")
    if out.suffix.lower() != ".csv":
        raise InputError(f"cannot write {out.name}: a manifest is written as CSV, so end its name in .csv.")
    if out.exists() and out.name in ("train.csv", "marksheet.csv") and out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{out} is part of the download. Give the manifest another name.")
    test = out.with_name(f"{out.stem}-test.csv")
    outputs = Outputs.files(out, early=not may_be_imported(out))
    options = RunOptions(jobs, scheduler, quiet=quiet)
    labels_in = partial(run_each, _labels_in, options=options, title="Masks", on_crash=lambda _: None)
    found = import_module(f"gleason.cohort.importers.{name}").read(folder.resolve(), labels_in)
    if not found.rows and not found.test_rows:
        raise InputError(" ".join([f"{folder} holds no usable case of {name}.", *found.notes]))
    manifests = {}
    with outputs as written:
        for path, rows in ((out, found.rows), (test, found.test_rows)):
            if rows:
                table = pd.DataFrame(rows).fillna("")
                start = path.parent.resolve()
                for column in table.columns.intersection([*image_columns(table.columns).values(), "mask"]):
                    table[column] = [cell and _seen_from(start, Path(cell)) for cell in table[column]]
                write_table(written / path.name, table)
                manifests[path] = len(table)
    return Imported(manifests, tuple(found.notes))


def _seen_from(start: Path, path: Path) -> str:
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()


def _labels_in(mask: str) -> list[str] | None:
    """None if it cannot be read: the row is then kept, so that `check` says what is wrong with it."""
    from gleason.mri.io.masks import labels_in

    try:
        return labels_in(Path(mask))
    except InputError:
        return None
