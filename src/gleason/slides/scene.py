"""Where one of a file's several scenes lies in the slide that they make together."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scene:
    top: int  # in the slide's pixels; all scenes start at its left edge
    width: int  # in the scene's own pixels
    height: int
    zoom: float = 1.0  # how many of the slide's pixels one of its own spans

    @property
    def bottom(self) -> float:
        return self.top + self.height * self.zoom

    def to_slide(self, xy: np.ndarray) -> np.ndarray:
        return xy * self.zoom + (0, self.top)

    def from_slide(self, xy: np.ndarray) -> np.ndarray:
        return (xy - (0, self.top)) / self.zoom
