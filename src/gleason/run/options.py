"""How work is run. None of this changes a result, but for a GPU's rounding."""

from dataclasses import dataclass
from pathlib import Path

RARE_COLLECTIONS = 50_000  # objects between garbage collections in our own processes; imports make very many


@dataclass(frozen=True)
class RunOptions:
    jobs: int | None = None  # None: every core
    scheduler: str | None = None  # a Dask scheduler's address, in place of local workers
    cache: str | Path | bool = True  # a folder; True for the user's cache folder; False for none
    quiet: bool = False
    device: str | None = None  # of an encoder; None: a GPU where there is one
