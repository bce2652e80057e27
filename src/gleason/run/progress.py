"""What the user sees, on standard error, while work runs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any

from gleason.core.terminal import announce_compilation


def warn(message: str) -> None:
    """Given even in a quiet run."""
    print(f"warning: {message}", file=sys.stderr)


@contextmanager
def progress_bar(title: str, total: int | None, quiet: bool) -> Iterator[Callable[[int], None]]:
    """A function that advances the bar by some steps."""
    if quiet:
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4, redirect_stdout=False) as bar:
        yield partial(bar.advance, bar.add_task(title, total=total))


def announcing_compilation(function: Callable[[Any], Any], item: Any) -> Any:
    """`function(item)`, with a line that explains the wait if Numba has to compile."""
    context = copy_context()
    context.run(announce_compilation.set, True)
    return context.run(function, item)
