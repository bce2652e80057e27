"""A delimited file or a workbook, as text cells and a matrix of features."""

import bz2
import csv
import gzip
import io
import lzma
import math
import re
import unicodedata
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.headers import is_known, is_row_of_units
from gleason.cohort.workbooks import cell_text, read_sheets, sheet_rows, unmerged_rows
from gleason.core.errors import InputError
from gleason.core.features import feature_columns
from gleason.core.file_kinds import Kind, kind_of
from gleason.core.formulas import FORMULA_START

MAX_ROWS = 2_000_000
MAX_COLUMNS = 50_000
MAX_TEXT_CELLS = 40_000_000
MAX_TABLE_BYTES = 8_000_000_000
MAX_LINE_CHARACTERS = 4_000_000
MAX_COMPRESSION = 200  # times, for a table that unpacks to more than is sampled for its encoding

BLOCK_CELLS = 100_000  # feature cells that pandas parses at once
OPENERS: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
DELIMITERS = ",;\t|"
ENCODING_SAMPLE_BYTES = 32_000_000
HEAD_ROWS = 50  # how far down the header may stand
NO_NUMBER = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
TOTALS = {"total", "totals", "grand total"}
# 1,234.5 and 1.234,5 and 1 234,5 leave no doubt. 1,234 does: see `named_columns.numbers`.
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([,.' ])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+|([' ])\d{3}(?:\2\d{3})*)")
GUARD = re.compile(f"^'{FORMULA_START}")


@dataclass
class Table:
    """`rows` holds each row's number in the file, as a spreadsheet shows it."""

    texts: dict[str, list[str]]
    rows: Sequence[int]
    feature_names: list[str] = field(default_factory=list)
    features: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    encoding: str = ""
    ends_mid_line: bool = False


def parse_number(text: str) -> float:
    """A number with a decimal point or comma; NaN for an empty cell. Raises `ValueError` for anything else."""
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if found := GROUPED.fullmatch(text):
        text = text.replace(found[1] or found[2], "")
    return math.nan if text.casefold() in NO_NUMBER else float(text.replace(",", "."))


def table_of_frame(frame: pd.DataFrame) -> Table:
    names = _column_names([str(name) for name in frame.columns], "the table")
    head = frame.head(0 if frame.head(1).select_dtypes("number").notna().any(axis=None) else HEAD_ROWS)
    first = int(is_row_of_units(names, [list(map(cell_text, row)) for row in head.to_numpy(object)]))
    frame = frame.set_axis(names, axis=1).iloc[first:]
    features = [name for name in _candidates(names) if pd.api.types.is_numeric_dtype(frame[name])]
    chosen = set(features)
    texts = {name: [cell_text(value) for value in frame[name].tolist()] for name in names if name not in chosen}
    for name in _candidates(list(texts)):
        if _holds_numbers(texts[name]):
            frame[name] = _numbers(texts.pop(name), [name] * len(frame), "the table")
            chosen.add(name)
    features = [name for name in names if name in chosen]
    rows = range(first + 1, first + 1 + len(frame))
    return Table(texts, rows, features, frame[features].to_numpy(float, na_value=np.nan))


def read_table(path: Path, known: Callable[[str], bool] = is_known) -> Table:
    """The table below the row that holds the most `known` headers."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path.name} is over the limit of {MAX_TABLE_BYTES:,} bytes. Split the cohort.")
        if kind_of(path) is Kind.WORKBOOK:
            return _read_workbook(path, known)
        return _read_text(path, known)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}.") from None
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path.name} cannot be unpacked ({error}). Is it cut off?") from None


def _read_text(path: Path, known: Callable[[str], bool]) -> Table:
    import chardet

    opened = OPENERS.get(path.suffix.lower(), open)
    with opened(path, "rb") as file:
        guess = chardet.detect(
            file.read(ENCODING_SAMPLE_BYTES),
            max_bytes=ENCODING_SAMPLE_BYTES,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
        )
    encoding = (guess["encoding"] or "ascii").replace("ascii", "utf-8")
    last_line, count = "\n", 0

    def lines(stream: Any) -> Iterator[str]:
        nonlocal last_line
        room = min(max(MAX_COMPRESSION * path.stat().st_size, ENCODING_SAMPLE_BYTES), MAX_TABLE_BYTES)
        while line := stream.readline(MAX_LINE_CHARACTERS):
            if len(line) == MAX_LINE_CHARACTERS or "\0" in line:
                raise InputError(f"{path.name} is no table: it holds binary data or an endless line. Save it as CSV.")
            if (room := room - len(line)) < 0:
                raise InputError(f"{path.name} unpacks to more than the limit for its size. Unpack it first.")
            last_line = line
            yield line.removeprefix("\ufeff")

    def records(texts: int = 0, width: int = 0) -> Iterator[Sequence[str]]:
        """A plain row is a tuple: its first `texts` cells, and then its features, left for pandas to split."""
        nonlocal count
        for line in source:
            count += 1
            if texts and delimiter == "," and '"' not in line and _commas(line) == width - 1 and line != head[start]:
                yield tuple([cell.lstrip(" ") for cell in line.rstrip("\r\n").split(",", texts)])
            else:
                yield next(csv.reader(chain([line], source), delimiter=delimiter, skipinitialspace=True, strict=True))

    try:
        with opened(path, "rt", encoding=encoding, newline="") as stream:
            head = list(islice(source := lines(stream), HEAD_ROWS))
            known = cache(known)  # the delimiters that do not occur all give the same cells
            headers = {mark: _find_header([_cells(line, mark) for line in head], known) for mark in DELIMITERS}
            delimiter = max(headers, key=lambda mark: headers[mark][0])
            start = headers[delimiter][1]
            if head and len(_cells(head[start], delimiter)) == 1:
                delimiter = "\x1f"  # one column, in which a comma is part of the name
            source = chain(head[start:], source)
            table, last_is_short = _collect(records(), start + 1, path.name, records)
    except (UnicodeError, LookupError):
        raise InputError(f"{path.name} cannot be read as {encoding} text. Save it as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise InputError(
            f"{path.name} row {start + count}: {error}. Is a quotation mark left open, or the file cut off?"
        ) from None
    table.encoding, table.ends_mid_line = encoding, not last_line.endswith(("\n", "\r"))
    if table.ends_mid_line and last_is_short:
        raise InputError(f"{path.name} row {table.rows[-1]} stops before its last column. Is the file cut off?")
    return table


def _commas(line: str) -> int:
    """Twice as fast as `str.count` on a row of features."""
    return int(np.count_nonzero(np.frombuffer(line.encode(), np.uint8) == ord(",")))


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _read_workbook(path: Path, known: Callable[[str], bool]) -> Table:
    sheets = read_sheets(path)
    headers = {name: _find_header(list(islice(sheet_rows(sheet), HEAD_ROWS)), known) for name, sheet in sheets.items()}
    if not headers:
        raise InputError(f"{path.name} has no sheet.")
    best = max(headers, key=lambda name: headers[name][0][0])
    if len(alike := [name for name in headers if headers[name][0] == headers[best][0]]) > 1:
        raise InputError(f"{path.name}: the sheets {', '.join(alike)} each look like the cohort. Keep one in the file.")
    start = headers[best][1]
    return _collect(islice(unmerged_rows(path, sheets[best], start), start, None), start + 1, path.name)[0]


def _find_header(rows: Sequence[list[str]], known: Callable[[str], bool]) -> tuple[tuple[int, int], int]:
    """How much the best row looks like a header, and its position."""
    marks = []
    for row in rows:
        words = [cell for cell in row if not cell.lstrip("-")[:1].isdigit()]
        named = sum(map(known, words[:200])) + bool(feature_columns(w for w in words if "." not in w and "/" not in w))
        marks.append((named, sum(bool(cell.strip()) for cell in row)))
    if not marks:
        return (0, 0), 0
    most = max(named for named, _ in marks)
    position = next(at for at, (named, filled) in enumerate(marks) if named == most and (filled or not any(max(marks))))
    return marks[position], position


def _column_names(header: Sequence[str], source: str) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{source} has {len(header):,} columns, over the limit of {MAX_COLUMNS:,}.")
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = GUARD.sub("", cell).strip() or f"column {position}"
        if name in names and (is_known(name) or feature_columns([name])):
            raise InputError(f"{source} has two columns named '{name}'. Rename or remove one.")
        while name in names:
            name = f"{name} {position}"
        names[name] = None
    return list(names)


def _candidates(names: Iterable[str]) -> list[str]:
    """Columns named like features. REDCap's tick boxes, such as `race___1`, are not."""
    return [name for name in feature_columns(names) if "___" not in name]


def _holds_numbers(cells: Iterable[str]) -> bool:
    filled = [cell for cell in cells if cell.strip().casefold() not in NO_NUMBER]
    return not filled or any(re.fullmatch(r"[-+−]?([\d.,]+([eE][-+]?\d+)?|inf)", cell.strip()) for cell in filled)


def _numbers(cells: Sequence[str], names: Sequence[str], where: str) -> list[float]:
    with suppress(ValueError):
        return [float(cell.replace(",", ".") or "nan") for cell in cells]
    values = []
    for name, cell in zip(names, cells, strict=True):
        try:
            values.append(parse_number(cell))
        except ValueError:
            raise InputError(f"{where}: '{cell:.40}' in the feature column '{name}' is not a number.") from None
    return values


def _plain_numbers(rows: dict[int, bytes], names: list[str], row_numbers: list[int], source: str) -> np.ndarray:
    """The features in {position: cells between commas}, which pandas reads exactly, and fastest as one column."""
    text = io.BytesIO(b",".join([*rows.values(), b""]))
    blanks = {"keep_default_na": False, "na_values": ["", "NA", "NaN"], "skip_blank_lines": False}
    try:
        values = pd.read_csv(text, names=["x"], dtype=float, sep="\x1f", lineterminator=",", **blanks).to_numpy()
    except ValueError:
        cells = {row_numbers[at]: row.decode().split(",") for at, row in rows.items()}
        values = np.array([_numbers(cells[number], names, f"{source} row {number}") for number in cells])
    return values.reshape(len(rows), len(names))


def _is_no_case(row: Sequence[str], width: int) -> bool:
    """An empty row, a row of totals, or a remark."""
    first = next(filter(None, (cell.strip().strip(",") for cell in row)), "")
    return first.casefold().rstrip(":") in TOTALS or not first or (len(row) == 1 < width and first[0] in "#`")


def _collect(rows: Iterator[Any], first_row: int, source: str, faster: Callable | None = None) -> tuple[Table, bool]:
    """The table whose header is the first of `rows`, and whether its last row lacks cells."""
    header: list[str] = next(rows, [])
    names = _column_names(header, source)
    sample: list = [[] if row == header else row for row in islice(rows, HEAD_ROWS)]
    units = next(filter(any, sample), None) if is_row_of_units(names, list(filter(any, sample))) else None
    sample = [[] if row == units else row for row in sample]
    position = {name: at for at, name in enumerate(names)}
    features = [
        name
        for name in _candidates(names)
        if _holds_numbers(row[position[name]] for row in sample if len(row) > position[name])
    ]
    feature_at = [position[name] for name in features]
    text_at = sorted(set(range(len(names))) - set(feature_at))
    if faster and features and feature_at[0] == len(text_at):
        rows = faster(len(text_at), len(names))
    most_rows = min(MAX_ROWS, MAX_TEXT_CELLS // max(len(text_at), 1))
    columns: list[list[str]] = [[] for _ in text_at]
    numbers: list[int] = []
    block: dict[int, bytes] = {}
    values, is_short = array("d"), False

    def matrix() -> np.ndarray:
        """The features so far, with the rows that wait in `block` filled in."""
        filled = np.frombuffer(values).reshape(len(numbers), len(features))
        filled[list(block)] = _plain_numbers(block, features, numbers, source)
        block.clear()
        return filled

    for number, row in enumerate(chain(sample, rows), first_row + 1):
        if number > 2 * MAX_ROWS:
            raise InputError(f"{source} has more than {2 * MAX_ROWS:,} lines, the limit. Delete the empty ones.")
        if row in (header, units) or _is_no_case(row, len(names)):
            continue
        if len(numbers) == most_rows:
            raise InputError(f"{source} has more than {most_rows:,} rows, the limit at its width. Split the cohort.")
        if len(block) * len(features) > BLOCK_CELLS:
            matrix()
        if isinstance(row, tuple):
            block[len(numbers)] = row[-1].encode()
            values.frombytes(bytes(8 * len(features)))
        else:
            is_short = len(row) < len(names) and any(map(str.strip, header[len(row) :]))
            if any(map(str.strip, row[len(names) :])) or (is_short and features):
                remedy = "Is the file cut off?" if is_short else "Quote a value that holds the separator."
                raise InputError(
                    f"{source} row {number} has {len(row)} cells, but the header has {len(names)}. {remedy}"
                )
            row += [""] * (len(names) - len(row))
            if features:
                values.extend(_numbers([row[at] for at in feature_at], features, f"{source} row {number}"))
        numbers.append(number)
        for column, at in zip(columns, text_at, strict=True):
            column.append(GUARD.sub("", row[at]) if row[at].startswith("'") else row[at])
    texts = {names[at]: cells for at, cells in zip(text_at, columns, strict=True) if header[at].strip() or any(cells)}
    return Table(texts, numbers, features, matrix()), is_short
