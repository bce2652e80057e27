"""Numba's `njit`, as all of gleason uses it."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: Any) -> Function:
    """Cached on disk, free of the GIL, and with NumPy's division by zero."""
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, njit(function, cache=True, **options))
    except RuntimeError:  # neither the install nor the user's home can be written: compile in each process
        return cast(Function, njit(function, **options))
