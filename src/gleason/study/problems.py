"""What can be wrong with a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gleason.core.errors import InputError

MOST_SHOWN = 8


@dataclass(frozen=True)
class Problem:
    """An error stops a command or fails a case. A warning does neither, but bears on the result."""

    severity: Literal["error", "warning"]
    where: str
    message: str


def stop_on_errors(problems: Sequence[Problem]) -> None:
    lines = [f"{problem.where}: {problem.message}" for problem in problems if problem.severity == "error"]
    if len(lines) > MOST_SHOWN:
        lines[MOST_SHOWN:] = [f"And {len(lines) - MOST_SHOWN:,} more. `gleason check` lists them all."]
    if lines:
        raise InputError("\n".join(lines))
