"""What a command says when it is done."""

import os
import sys
from typing import TYPE_CHECKING

from gleason.cli.options import Running

if TYPE_CHECKING:
    import pandas as pd

SOME_FAILED = 3
MAX_SHOWN = 5


def say(running: Running, *lines: str) -> None:
    if lines and not running.quiet:
        try:
            print("\n".join(lines), flush=True)
        except BrokenPipeError:  # as under `| head`; the work goes on
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def finish(running: Running, table: "pd.DataFrame", last_line: str, ok: str = "used") -> int:
    """Count the cases, name those that failed, and return the exit status.

    `ok` is the word for that status, which would itself read as benign.
    """
    cases = table.drop_duplicates("case")
    failed = cases[cases["status"] == "failed"]
    for case, message in zip(failed["case"][:MAX_SHOWN], failed["message"], strict=False):
        print(f"failed: {case}: {message}", file=sys.stderr)
    if len(failed) > MAX_SHOWN:
        print(f"... and {len(failed) - MAX_SHOWN:,} more.", file=sys.stderr)
    statuses = cases["status"].replace("ok", ok).value_counts()
    counts = ", ".join(f"{n:,} {status.replace('_', ' ')}" for status, n in statuses.items())
    say(running, f"Cases: {counts}.", last_line)
    return SOME_FAILED if len(failed) or ("failed_rows" in cases and cases["failed_rows"].any()) else 0
