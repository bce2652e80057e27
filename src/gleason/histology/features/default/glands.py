"""Glands as a small bundled network sees them: where they are, how they are built, and what their tissue looks like.

`glands.onnx` is made by scripts/network/distil.py. Its values are part of the model format, so it never changes.
"""

import os
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, ClassVar

import cv2
import numpy as np
from pydantic import Field
from scipy.special import expit

from gleason.core.case import Picture
from gleason.histology.features.group import DenseGroup, Tile
from gleason.histology.stain import separate

CELL_UM = 16  # the network answers once for each square of this side
COMPONENTS = 64
STROMA_WEIGHT = 0.02  # beside a gland's 1, so that a field without glands is described by its stroma
LEAST_CELLS = 3  # added to the glands' area, so that a trace of gland has no extreme shape
INPUT_DENSITY = np.log(263 / (np.arange(256, dtype=np.float32) + 8)) - 0.5  # what the network takes for each level

_BUILD = ("area_share", "interior_share", "edge_density", "lumen_share_root", "interior_lumen_share_root")
_AROUND = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Cells:
    """Maps at 16 µm per pixel."""

    gland: np.ndarray  # the probability of lying in a gland, benign or malignant
    components: np.ndarray  # (rows, columns, COMPONENTS), those of most variance first
    tissue: np.ndarray  # the share that is not clear space


class Glands(DenseGroup):
    needs_scale: ClassVar[bool] = True
    components: int = Field(32, ge=0, le=COMPONENTS)

    def names(self) -> list[str]:
        return [*_BUILD, *(f"component_{number + 1}" for number in range(self.components))]

    def measure_windows(self, block: Tile) -> np.ndarray:
        cells, sums = block.shared(find_glands), block.windows.sums
        gland, tissue = cells.gland, cells.tissue
        interior = cv2.erode(gland, _AROUND)  # no stroma within a cell's reach, as in fused glands and sheets
        edge = np.hypot(*(cv2.Sobel(gland, -1, *axis, ksize=1, scale=0.5) for axis in ((0, 1), (1, 0))))
        lumen = np.maximum(cv2.morphologyEx(tissue, cv2.MORPH_CLOSE, _AROUND) - tissue, 0)  # under 48 µm wide
        area = sums(gland * tissue)
        shares = sums(np.dstack([interior * tissue, edge * tissue, gland * lumen, interior * lumen]))
        shares = np.maximum(shares, 0) / (area + LEAST_CELLS)[:, None]
        weights = (gland + STROMA_WEIGHT) * tissue + 1e-6
        means = sums(cells.components * weights[..., None])[:, : self.components] / sums(weights)[:, None]
        return np.column_stack([area / (sums(tissue) + 1), shares[:, :2], np.sqrt(shares[:, 2:]), means])

    def draw(self, tile: Tile) -> list[Picture]:
        stains = tile.shared(separate)
        gland = cv2.resize(tile.shared(find_glands).gland, stains.tissue.shape[::-1], interpolation=cv2.INTER_CUBIC)
        faded = np.where(gland[..., None] > 0.5, stains.rgb, 255 - (255 - stains.rgb) // 4)
        return [Picture(faded, "formed glands; the faded rest can hold cancer too")]


def find_glands(tile: Tile) -> Cells:
    stains = tile.shared(separate)
    columns, rows = (max(round(side / CELL_UM), 1) for side in stains.tissue.shape[::-1])
    # Stretched to whole cells, not padded, so that the grid lies the same from every side.
    rgb = cv2.resize(stains.rgb, (columns * CELL_UM, rows * CELL_UM), interpolation=cv2.INTER_CUBIC)
    densities = np.empty((1, 3, *rgb.shape[:2]), np.float32)
    for channel, density in zip(cv2.split(rgb), densities[0], strict=True):
        cv2.LUT(channel, INPUT_DENSITY, dst=density)
    answers = _network().run(None, {_network().get_inputs()[0].name: densities})[0][0]
    tissue = cv2.resize(stains.tissue.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
    return Cells(expit(answers[0]), np.ascontiguousarray(answers[1:].transpose(1, 2, 0)), tissue)


@cache
def _network() -> Any:
    """Under ONNX Runtime, which runs it over twice as fast as OpenCV does."""
    # Its wheels report their use over the network unless told not to, before they load or, failing that, after.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Blocks differ in shape, so these would only grow.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    stored = files(__package__).joinpath("glands.onnx").read_bytes()
    return onnxruntime.InferenceSession(stored, options, ["CPUExecutionProvider"])
