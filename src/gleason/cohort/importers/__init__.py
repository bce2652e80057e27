"""Public data sets, as downloaded. Each of `LAYOUTS` is a module here with a function `read`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from gleason.cohort.labels import parse_label
from gleason.cohort.tables import read_table
from gleason.core.errors import InputError, plural

LAYOUTS = ("sicapv2", "panda", "picai")
SEARCH_DEPTH = 3  # archives unpack into folders of their own
Row = dict[str, str]
LabelsIn = Callable[[list[str]], Iterable[list[str] | None]]  # of each mask; None where it cannot be read


@dataclass
class Found:
    rows: list[Row] = field(default_factory=list)
    test_rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def left_out(self, count: int, noun: str, why: str) -> None:
        if count:
            self.notes.append(f"Left out {plural(count, noun)} {why}.")


def search(folder: Path, pattern: str) -> list[Path]:
    """The matches nearest to the top of `folder`."""
    for depth in range(SEARCH_DEPTH + 1):
        if found := sorted(folder.glob("*/" * depth + pattern)):
            return found
    raise InputError(f"{folder} holds no {pattern}. Give the folder into which the whole download was unpacked.")


def first_file(*paths: Path) -> str:
    return next((str(path) for path in paths if path.is_file()), "")


def records_of(path: Path, *columns: str) -> list[Row]:
    texts = read_table(path, lambda header: header in columns).texts
    if missing := [column for column in columns if column not in texts]:
        raise InputError(f"{path.name} has no column '{missing[0]}'. Is it the file of the download, unchanged?")
    return [dict(zip(texts, map(str.strip, cells), strict=True)) for cells in zip(*texts.values(), strict=True)]


def label_of(text: str, header: str, where: str) -> str:
    try:
        return parse_label(text, header)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
