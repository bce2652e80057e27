"""The sheets of a workbook, as rows of text."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import ParseError, iterparse

import numpy as np
import pandas as pd

from gleason.core.errors import InputError

MAX_WORKBOOK_BYTES = 1_000_000_000  # unpacked
# The reader takes 32 bytes for each cell up to the farthest, filled or not.
MAX_BLANK_CELLS = 1_000_000
MAX_BLANKS_PER_VALUE = 100
SCAN_BYTES = 4_000_000
FILLED_CELL = re.compile(rb"""[ :<]c [^>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^>/]*>\s*<[^/]""")
ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
ODS_VALUE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return "" if pd.isna(value) is True else str(value)


def read_sheets(path: Path) -> dict[str, Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            _require_within_limits(path)
        with CalamineWorkbook.from_path(path) as book:
            return {name: book.get_sheet_by_name(name, load_merged_cells=_merges(path)) for name in book.sheet_names}
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError, EOFError, RuntimeError, UnicodeError) as error:
        raise InputError(f"{path.name} cannot be read as a workbook ({error}). Save it again, or as CSV.") from None


def sheet_rows(sheet: Any) -> Iterator[list[str]]:
    from python_calamine import CellError

    for row in sheet.iter_rows(preserve_errors=True) if sheet.height else ():
        yield [cell.value if isinstance(cell, CellError) else cell_text(cell) for cell in row]


def unmerged_rows(path: Path, sheet: Any, header_row: int) -> Iterator[list[str]]:
    """A cell that is merged downwards, such as the patient of several cores, stands in each of its rows."""
    starting: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if _merges(path) else ():
        if top > header_row and sheet.start and 0 <= left - sheet.start[1] < sheet.width:
            starting.setdefault(top, []).append((left - sheet.start[1], bottom))
    running: dict[int, tuple[int, str]] = {}
    for number, row in enumerate(sheet_rows(sheet)):
        running |= {column: (bottom, row[column]) for column, bottom in starting.get(number, ())}
        for column, (bottom, text) in running.items() if any(row) else ():
            if number <= bottom:
                row[column] = text
        yield row


def _merges(path: Path) -> bool:
    return path.suffix.lower() != ".ods"


def _require_within_limits(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path.name} unpacks to over {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV.")
        for name in filter(re.compile(r"content\.xml|.*sheets/[^/]*\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as xml:
                rows, columns, filled = (_ods_extent if name == "content.xml" else _xlsx_extent)(xml)
            if rows * columns - filled > max(MAX_BLANK_CELLS, MAX_BLANKS_PER_VALUE * filled):
                raise InputError(
                    f"{path.name}: a sheet with {filled:,} values reaches to row {rows:,} and column {columns:,}, "
                    "over the limit on empty cells. Delete the stray cell far from the table; Ctrl-End finds it."
                )


def _xlsx_extent(xml: IO[bytes]) -> tuple[int, int, int]:
    """The last row and column that hold a value, and how many cells do."""
    rows, filled, letters, text = 0, 0, {b""}, b""
    while chunk := xml.read(SCAN_BYTES):
        cells = FILLED_CELL.findall(text := text[-500:] + chunk)  # a cell may lie across two chunks
        rows, filled = max([rows, *(int(row) for _, row in cells)]), filled + len(cells)
        letters.update(column for column, _ in cells)
    return rows, max(sum((code - 64) * 26**at for at, code in enumerate(each[::-1])) for each in letters), filled


def _ods_extent(xml: IO[bytes]) -> tuple[int, int, int]:
    """As `_xlsx_extent`, over all sheets. Equal neighbours are stored once, with a count, and count as one value."""
    rows = columns = filled = row = column = filled_above = 0
    for _, element in iterparse(xml):
        kind = element.tag.removeprefix(ODS_TABLE)
        count = element.get(f"{ODS_TABLE}number-{'rows' if kind == 'table-row' else 'columns'}-repeated", "")
        repeats = int(count[:10]) if count.isdecimal() else 1
        if kind.endswith("table-cell"):
            column += repeats
            if ODS_VALUE in element.attrib:
                columns, filled = max(columns, column), filled + 1
        elif kind == "table-row":
            row, column = row + repeats, 0
            rows, filled_above = max(rows, row if filled > filled_above else 0), filled
        elif kind == "table":
            row = 0
        element.clear()
    return rows, columns, filled
