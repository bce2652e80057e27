"""Arguments as users give them in Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gleason.core.errors import InputError, suggest

Names = str | Sequence[str | int] | None


def listed(given: Any) -> list[Any]:
    """One value or several. `public` has already made a list of a set or an iterator."""
    several = isinstance(given, list | tuple | pd.Series | pd.Index | np.ndarray)
    return [] if given is None else list(given) if several and getattr(given, "ndim", 1) == 1 else [given]


def comma_separated(given: Names) -> list[str]:
    return [name.strip() for text in listed(given) for name in str(text).split(",") if name.strip()]


def require_choice(name: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{name} cannot be '{value}'. {suggest(str(value), choices)}")


def require_seed(seed: object) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**31:
        raise InputError(f"seed is {seed!r}, but must be a whole number from 0 to {2**31 - 1:,}.")
