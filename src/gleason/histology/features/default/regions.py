"""Labelled regions of a map at 1 µm per pixel, and the ellipses that match them."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Regions:
    labels: np.ndarray  # a map: 0 outside, else 1 + the region's place in the arrays below
    area: np.ndarray
    centre: np.ndarray  # (regions, 2) as y, x
    length: np.ndarray  # the axes of the ellipse with the same second moments
    width: np.ndarray
    axis: np.ndarray  # exp(2i × the angle of the long axis from x), the same for both of its ends

    @property
    def elongation(self) -> np.ndarray:
        return np.log(self.length / self.width)


def measure_regions(labels: np.ndarray, min_area: float) -> Regions:
    """The regions of `labels` (0 is outside) that have at least `min_area` pixels."""
    areas = np.bincount(labels.ravel())
    kept = areas >= min_area
    kept[0] = False
    labels = (np.cumsum(kept, dtype=np.int32) * kept).take(labels)
    places = np.flatnonzero(labels > 0)
    region, area = labels.ravel()[places] - 1, areas[kept]
    y, x = np.divmod(places, labels.shape[1])
    my, mx, yy, xx, xy = (np.bincount(region, term, len(area)) / area for term in (y, x, y * y, x * x, x * y))
    spread = yy - my**2 + xx - mx**2 + 1 / 6  # a pixel is a unit square, with a variance of 1/12 each way
    stretch = (xx - mx**2) - (yy - my**2) + 2j * (xy - mx * my)
    length, width = (np.sqrt(8 * (spread + sign * np.abs(stretch))) for sign in (1, -1))
    return Regions(labels, area, np.column_stack([my, mx]), length, width, stretch / (np.abs(stretch) + 1e-6))


def without_small(mask: np.ndarray, min_area: float) -> np.ndarray:
    _, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    return mask & (np.bincount(labels.ravel()) >= min_area).take(labels)


def outlined(rgb: np.ndarray, regions: Regions, colour: tuple[int, int, int]) -> np.ndarray:
    """`rgb` with each region's edge drawn on it."""
    from skimage.segmentation import find_boundaries

    drawn = rgb.copy()
    drawn[find_boundaries(regions.labels, mode="inner")] = colour
    return drawn
