"""The answers of `grade`, as the terminal shows them."""

import pandas as pd

from gleason.core.grades import GROUPS, SUSPICIOUS, in_order
from gleason.core.terminal import aligned
from gleason.report.wording import percent
from gleason.report.worklist import Entry, Worklist

MAX_LINES = 20
MAX_NAME_LENGTH = 40
HEADINGS = ("Case", "Answer", "How sure", "Label", "Needs a look")


def answer_lines(table: pd.DataFrame) -> list[str]:
    """A table of the cases that most need a look."""
    cells = [HEADINGS, *map(_cells, Worklist(table).entries(slice(MAX_LINES)))]
    columns = [column for column in zip(*cells, strict=True) if any(column[1:])]
    lines = aligned(zip(*columns, strict=True))
    if len(table) > MAX_LINES:
        counts = table["predicted"][table["status"] == "ok"].value_counts()
        answers = ", ".join(f"{answer} ({counts[answer]:,})" for answer in reversed(in_order(counts.index)))
        lines.append(f"... and {len(table) - MAX_LINES:,} more. In all: {answers or 'no answer'}.")
    return lines


def _cells(entry: Entry) -> tuple[str, ...]:
    row = entry.row
    name, answer, label = str(row["case"]), row["predicted"], row.get("label")
    if row["status"] != "ok":
        answer = row["status"].replace("_", " ")
    elif row.get("grade_group") in GROUPS:
        answer += f", {row['grade_group']}"
    return (
        name if len(name) <= MAX_NAME_LENGTH else f"...{name[3 - MAX_NAME_LENGTH :]}",
        answer,
        "" if entry.sureness is None else percent(entry.sureness) + " cancer" * (answer == SUSPICIOUS),
        label if isinstance(label, str) else "",
        "; ".join(concern.value for concern in entry.concerns),
    )
