"""Answers in the words of a pathologist's report."""

from collections.abc import Mapping
from typing import Any

from gleason.core.grades import BENIGN, CANCER, SUSPICIOUS


def percent(share: float) -> str:
    """Only what is certain shows as 100%."""
    return ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def sentence(remark: str) -> str:
    return f"{remark[0].upper()}{remark[1:].rstrip('.')}."


def remarks_of(row: Mapping[str, Any]) -> list[str]:
    return [remark for remark in row["message"].split("; ") if remark]


def report_line(part: Mapping[str, Any]) -> str:
    """Of a core or a whole slide, from its row."""
    answer, length = part["predicted"], f"{_amount(part['length_mm'], 1)} mm"
    if answer == BENIGN:
        return f"No cancer found in {length}."
    if answer == SUSPICIOUS:
        where = f"{_amount(part['suspicious_mm2'], 2)} mm² of {length}" if part["suspicious_mm2"] else length
        return f"Suspicious: cancer is not ruled out in {where}."
    extent = f"{_amount(part['cancer_length_mm'], 1)} of {length} ({_amount(part['pct_cancer'], 0)}% of the tissue)."
    if answer == CANCER:
        return f"Cancer in {extent}"
    total, group = sum(map(int, answer.split("+"))), part["grade_group"].removeprefix("GG")
    words = [f"Gleason score {answer}={total}, grade group {group}.", f"Cancer in {extent}"]
    words.append(f"Pattern 4: {_amount(part['pct_G4'], 0)}%.")
    if part["pct_G5"]:
        words.append(f"Pattern 5: {_amount(part['pct_G5'], 0)}%.")
    if part["minor_pattern"]:
        words.append(f"Minor pattern {part['minor_pattern'].removeprefix('G')}.")
    if part["possible_pattern"]:
        words.append(f"Possible pattern {part['possible_pattern'].removeprefix('G')}, not counted.")
    return " ".join(words)


def _amount(value: float, decimals: int) -> str:
    """A trace never reads as none."""
    least = 10**-decimals
    return f"<{least:.{decimals}f}" if 0 < value < least else f"{value:.{decimals}f}"
