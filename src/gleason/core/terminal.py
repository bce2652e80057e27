"""What the terminal shows."""

from collections.abc import Iterable, Sequence
from contextvars import ContextVar

# Read in `core.compiled`, and kept here so that work which compiles nothing need not import Numba.
announce_compilation = ContextVar("announce_compilation", default=False)


def aligned(rows: Iterable[Sequence[str]], gap: int = 2) -> list[str]:
    """A line for each row, with each column as wide as its widest cell.

    >>> aligned([("case", "answer"), ("1", "3+4")])
    ['case  answer', '1     3+4']
    """
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [(" " * gap).join(map(str.ljust, row, widths)).rstrip() for row in rows]
