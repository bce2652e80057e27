"""Graded cases in the order in which a person should look at them, for the report and the terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal

import pandas as pd

from gleason.core.grades import (
    BENIGN,
    CANCER,
    INSIGNIFICANT,
    LABELS,
    SCORES,
    SIGNIFICANT,
    SUSPICIOUS,
    for_task,
    grade_group,
)
from gleason.report.wording import remarks_of

SURE = 0.6  # an answer that is less likely needs a look
MAX_SHARED_REMARKS = 8

# What the answer is, beside the label. Two scores of one grade group are only different.
Disagreement = Literal["lower", "higher", "different", ""]


class Concern(Enum):
    """Why a case needs a look, the most pressing first."""

    MISSED = "labelled cancer, called benign"
    SUSPICIOUS = "cancer not ruled out"
    NOT_GRADED = "not graded"
    UNDERGRADED = "lower than its label"
    POSSIBLE = "a higher pattern is possible"
    OVERGRADED = "higher than its label"
    OTHER_SCORE = "another score than its label"
    UNFAMILIAR = "unlike the training data"
    UNSURE = "unsure"


@dataclass(frozen=True)
class Entry:
    row: Mapping[str, Any]
    sureness: float | None  # the probability of the answer, or of its grade group; of cancer where it is suspicious
    against_label: Disagreement
    concerns: list[Concern]

    @property
    def gravity(self) -> int:
        return gravity_of(self.row["predicted"])


def worklist(rows: pd.DataFrame) -> list[Entry]:
    """Rows of predictions: by their most pressing concern, then the gravest answer, then the least sure."""
    records: list[Any] = rows.to_dict("records")
    ranks = {concern: rank for rank, concern in enumerate(Concern)}

    def order(entry: Entry) -> tuple[int, int, float]:
        sureness = entry.sureness or 0
        return (
            ranks[entry.concerns[0]] if entry.concerns else len(ranks),
            -gravity_of(entry.row["label"]) if Concern.MISSED in entry.concerns else -entry.gravity,
            -sureness if Concern.SUSPICIOUS in entry.concerns else sureness,
        )

    return sorted(map(_entry, records), key=order)


def gravity_of(label: object) -> int:
    """A number that rises with the grade group, and within one with the score; -1 for what is no grade."""
    if not isinstance(label, str) or label not in LABELS:
        return -1
    return LABELS.index(grade_group(label)) * len(LABELS) + LABELS.index(label)


def against_label(answer: str, label: object) -> Disagreement:
    """As far as the coarser of the two tells."""
    if not isinstance(label, str) or label not in LABELS or answer == SUSPICIOUS:
        return ""
    pair = [answer, label]
    if CANCER in pair:
        if INSIGNIFICANT in pair:
            return ""
        pair = [for_task(each, "cancer") for each in pair]
    elif {SIGNIFICANT, INSIGNIFICANT} & set(pair):
        pair = [for_task(each, "significant") for each in pair]
    ours, theirs = (LABELS.index(grade_group(each)) for each in pair)
    if ours == theirs:
        return "different" if len(set(pair) & set(SCORES)) == 2 else ""
    return "lower" if ours < theirs else "higher"


def sureness_of(row: Mapping[str, Any]) -> float | None:
    answer = row["predicted"]
    if answer == SUSPICIOUS:
        return 1 - row[f"p_{BENIGN}"]
    chances = (row.get(f"p_{name}") for name in (answer, grade_group(answer)))
    return next((chance for chance in chances if pd.notna(chance)), None)


def _entry(row: Mapping[str, Any]) -> Entry:
    if row["status"] != "ok":
        return Entry(row, None, "", [Concern.NOT_GRADED])
    answer, sureness, possible = row["predicted"], sureness_of(row), row.get("possible_pattern")
    side = against_label(answer, row.get("label"))
    holds = {
        Concern.MISSED: side == "lower" and answer == BENIGN,
        Concern.SUSPICIOUS: answer == SUSPICIOUS,
        Concern.UNDERGRADED: side == "lower" and answer != BENIGN,
        Concern.POSSIBLE: isinstance(possible, str) and possible,
        Concern.OVERGRADED: side == "higher",
        Concern.OTHER_SCORE: side == "different",
        Concern.UNFAMILIAR: row.get("unfamiliarity", 0) > 1,
        Concern.UNSURE: answer != SUSPICIOUS and sureness is not None and sureness < SURE,
    }
    return Entry(row, sureness, side, [concern for concern in Concern if holds.get(concern)])


def shared_remarks(entries: Sequence[Entry]) -> dict[str, int]:
    """The commonest remarks that several graded cases have, each with how many."""
    graded = (entry for entry in entries if entry.row["status"] == "ok")
    counts = Counter(remark for entry in graded for remark in dict.fromkeys(remarks_of(entry.row)))
    return {remark: count for remark, count in counts.most_common(MAX_SHARED_REMARKS) if count > 1}
