"""The grey image on which the paper and its rivals measure texture."""

import numpy as np

from gleason.histology.features.group import Tile

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601


def grey_of(tile: Tile) -> np.ndarray:
    """Float32 from 0 to 255."""
    return tile.rgb.astype(np.float32) @ _LUMA
