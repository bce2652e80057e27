"""Bringing an image to a model's scale, in micrometres per pixel."""

import cv2
import numpy as np

from gleason.core.errors import InputError
from gleason.core.reasons import Reason
from gleason.histology.features.group import Tile

MAX_UPSAMPLING = 2.5
NOTED_UPSAMPLING = 1.05  # less is the ordinary difference between two scanners at one magnification


def zoom_between(mpp: float | None, model_mpp: float | None, name: str) -> float:
    """How many times the image `name` must be enlarged. A model without a scale takes images as they are."""
    if model_mpp is None:
        return 1.0
    if mpp is None:
        raise InputError(
            f"{name} does not state its scale, and features are measured at {model_mpp:g} µm per pixel. "
            "Give its micrometres per pixel in an `mpp` column or with --mpp.",
            Reason.NO_SCALE,
        )
    zoom = mpp / model_mpp
    if zoom > MAX_UPSAMPLING * (1 + 1e-9):
        raise InputError(
            f"{name} is too coarse: at {mpp:g} µm per pixel it would be enlarged {zoom:.3g} times to reach "
            f"{model_mpp:g}, and the limit is {MAX_UPSAMPLING:g}. Check its `mpp`, or use a finer scan."
        )
    return zoom


def upsampling_note(zoom: float) -> str:
    if zoom <= NOTED_UPSAMPLING:
        return ""
    return f"upsampled {zoom:.2f} times to reach the model's scale, so it lacks the finest detail"


def resize(rgb: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Shrinks by averaging over areas and enlarges bicubically."""
    if (rows, columns) == rgb.shape[:2]:
        return rgb
    shrinks = rows * columns < rgb.shape[0] * rgb.shape[1]
    return cv2.resize(rgb, (columns, rows), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def zoomed(rgb: np.ndarray, zoom: float) -> np.ndarray:
    return resize(rgb, max(round(rgb.shape[0] * zoom), 1), max(round(rgb.shape[1] * zoom), 1))


def to_scale(rgb: np.ndarray, mpp: float | None, model_mpp: float | None, name: str = "the image") -> Tile:
    zoom = zoom_between(mpp, model_mpp, name)
    return Tile(zoomed(rgb, zoom), model_mpp or mpp, max(zoom, 1.0))


def thumbnail(rgb: np.ndarray, side_px: int = 384) -> np.ndarray:
    return zoomed(rgb, min(side_px / max(rgb.shape[:2]), 1.0))
