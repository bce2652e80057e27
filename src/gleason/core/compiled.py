"""Numba's `njit` for code that a short process calls, where starting takes longer than the work."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


class _QuickCache(FunctionCache):
    """Loads machine code without first importing the whole compiler, which doubles the time of one lesion's process."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def compiled(function: Function, **options: Any) -> Function:
    """Cached on disk, free of the GIL, and with NumPy's division by zero."""
    dispatcher = njit(function, nogil=True, error_model="numpy", **options)
    with suppress(RuntimeError):  # neither the install nor the user's home can be written: compile in each process
        dispatcher._cache = _QuickCache(function)
    return cast(Function, dispatcher)
