"""What a feature group of H&E tiles is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from pydantic import AfterValidator

from gleason.core.case import Picture
from gleason.core.errors import suggest
from gleason.core.settings import Measuring
from gleason.histology.windows import Windows
from gleason.run.options import RunOptions

T = TypeVar("T")


@dataclass(frozen=True)
class Tile:
    """An 8-bit RGB field of any size, already at the recipe's scale: a lone tile, or a block of a slide."""

    rgb: np.ndarray
    mpp: float | None  # None only under a recipe that works in pixels, for an image of unknown scale
    upsampled: float = 1.0  # how many times it was enlarged to reach that scale
    remarks: tuple[str, ...] = ()  # on how it was read, for its row's message
    boxes: np.ndarray | None = None  # of a block's windows, as in `Windows`
    fingerprint: str = ""  # of the file's pixels, for a lone tile
    _shared: dict[Callable[..., Any], Any] = field(default_factory=dict, repr=False)

    @property
    def windows(self) -> Windows:
        """The parts that are measured. A lone tile is a block with one window."""
        rows, columns = self.rgb.shape[:2]
        return Windows((rows, columns), np.array([[0, 0, rows, columns]]) if self.boxes is None else self.boxes)

    def shared(self, step: Callable[["Tile"], T]) -> T:
        """`step(self)`, computed once however many groups ask for it."""
        if step not in self._shared:
            self._shared[step] = step(self)
        return self._shared[step]


class FeatureGroup(Measuring, ABC):
    """A named set of features. Its fields are the settings that a recipe may give it."""

    needs_scale: ClassVar[bool] = False

    @abstractmethod
    def names(self) -> Sequence[str]:
        """The features' names, which depend on the settings alone."""

    @abstractmethod
    def measure(self, tile: Tile) -> np.ndarray:
        """A value for each name; NaN where it is undefined."""

    def measure_all(self, tiles: Sequence[Tile]) -> Sequence[np.ndarray]:
        """For groups that gain from batches."""
        return [self.measure(tile) for tile in tiles]

    def pinned(self) -> dict[str, Any]:
        """Settings that fix whatever the values depend on outside the recipe, such as a network's weights."""
        return {}

    def own_scale(self) -> dict[str, Any]:
        """The `mpp` and `tile_px` that it was made for, which serve where the recipe states no scale."""
        return {}

    def running(self, options: RunOptions) -> AbstractContextManager[Self]:
        """The group to send to workers, for as long as they work."""
        return nullcontext(self)

    def draw(self, tile: Tile) -> list[Picture]:
        """Pictures of what this group finds."""
        return []


class DenseGroup(FeatureGroup):
    """A group that filters a block of a slide once, and pools what it finds over the block's overlapping windows."""

    @abstractmethod
    def measure_windows(self, block: Tile) -> np.ndarray:
        """(windows, names), for `block.windows`. A window should measure much as its pixels would alone."""

    def measure(self, tile: Tile) -> np.ndarray:
        return self.measure_windows(tile)[0]


def some_of(valid: Collection[str], what: str) -> AfterValidator:
    """For a setting that lists names: refuses an unknown one, and drops repeats."""

    def check(names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in valid:
                raise ValueError(f"unknown {what} '{name}'. {suggest(name, valid)}")
        return tuple(dict.fromkeys(names))

    return AfterValidator(check)
