"""The rows of summary statistics that people put below a table."""

import re
from dataclasses import replace

from gleason.cohort.tables import NO_NUMBER, TOTALS, Table

PLAIN = TOTALS | {"mean", "means", "average", "median", "minimum", "maximum", "variance", "standard deviation", "count"}
# These may be a patient's name or initials, or a site.
SHORT = {"sd", "std", "stdev", "std dev", "se", "sem", "iqr", "min", "max", "sum", "avg", "range", "n"}
WORDS = re.compile(r"[^\W\d_]+")


def without_footer(table: Table) -> Table:
    """A footer's row is headed by a statistic's name, which no other row bears, and holds numbers besides."""
    end = len(table.rows)
    headings: list[tuple[list[str], list[str]]] = []
    while end > 1 and (heading := _heading(table, end - 1)):
        headings.append(heading)
        end -= 1
    while headings:  # from the top, until one is surely no case
        names, column = headings.pop()
        ids_have_digits = all(re.search(r"\d", cell) for cell in column[:end] if cell.strip())
        if ids_have_digits or PLAIN.intersection(names):
            texts = {name: cells[:end] for name, cells in table.texts.items()}
            return replace(table, texts=texts, rows=table.rows[:end], features=table.features[:end])
        end += 1
    return table


def _heading(table: Table, row: int) -> tuple[list[str], list[str]] | None:
    """The statistics that head the row, such as `Mean (SD)`, and the column in which they stand."""
    column, *others = [cells for cells in table.texts.values() if cells[row].strip()] or [[]]
    if not column or re.search(r"\d", cell := column[row]) or any(_is_worded(cells[row]) for cells in others):
        return None
    names = WORDS.findall(cell.casefold())
    names = [" ".join(names)] if " ".join(names) in PLAIN | SHORT else names
    return (names, column) if names and set(names) <= PLAIN | SHORT and column.count(cell) == 1 else None


def _is_worded(cell: str) -> bool:
    """Not a number, such as 1e-3, nor a spreadsheet's error, such as #DIV/0!."""
    cell = re.sub(r"(?<=\d)e(?=[-+]?\d)", "", cell.strip().casefold())
    return cell not in NO_NUMBER and not cell.startswith("#") and bool(WORDS.search(cell))
