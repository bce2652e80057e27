"""Numba's `njit`, as all of gleason uses it."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

from gleason.core.terminal import announce_compilation

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: Any) -> Function:
    """Cached on disk, free of the GIL, and with NumPy's division by zero."""
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, njit(function, cache=True, **options))
    except RuntimeError:  # neither the install nor the user's home can be written: compile in each process
        return cast(Function, njit(function, **options))


class _Notice(event.Listener):
    def on_start(self, _event: object) -> None:
        if announce_compilation.get():
            announce_compilation.set(False)
            over_the_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
            print(f"{over_the_bar}Compiling for this machine. Only a first run waits for this.", file=sys.stderr)

    def on_end(self, _event: object) -> None:
        pass


event.register("numba:compile", _Notice())
