"""What can be wrong with a cohort."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gleason.core.errors import InputError
from gleason.core.reasons import Reason

MOST_SHOWN = 8
MOST_ALIKE = 20


@dataclass(frozen=True)
class Problem:
    """An error stops a command or fails a case. A warning does neither, but bears on the result."""

    severity: Literal["error", "warning"]
    where: str
    message: str
    reason: Reason = Reason.OTHER


def listing(problems: Sequence[Problem]) -> list[str]:
    """A line for each problem, except that a thousand of one kind do not bury the one of another."""
    kinds = [(problem.severity, problem.reason) for problem in problems]
    counts, seen = Counter(kinds), Counter[object]()
    lines = []
    for problem, kind in zip(problems, kinds, strict=True):
        seen[kind] += 1
        if seen[kind] <= MOST_ALIKE:
            lines.append(f"{problem.severity}: {problem.where}: {problem.message}")
        if seen[kind] == MOST_ALIKE < counts[kind]:
            lines.append(f"  And {counts[kind] - MOST_ALIKE:,} more like it. --out problems.csv lists them all.")
    return lines


def stop_on_errors(problems: Sequence[Problem]) -> None:
    lines = [f"{problem.where}: {problem.message}" for problem in problems if problem.severity == "error"]
    if len(lines) > MOST_SHOWN:
        lines[MOST_SHOWN:] = [f"And {len(lines) - MOST_SHOWN:,} more. `gleason check` lists them all."]
    if lines:
        raise InputError("\n".join(lines))
