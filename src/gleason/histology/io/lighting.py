"""What the microscope did to an image: a lamp that is not white, and black where no light came or none was stored."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

PURE_BLACK = 4  # even thick pen is lighter, by the flare of the lens
CAMERA_BLACK = 50  # the most that lies outside a camera's round field
LEAST_BLACK_PX = 7
FRINGE_LEVEL, FRINGE_PX, RIM_PX = 110, 16, 3  # a field's edge fades, and JPEG rings around black
LEAST_LAMP_LEVEL = 150
# Both stains absorb green most. So where the palest parts have more green than blue or red, that is the lamp's colour.
LEAST_CAST = 10
PALEST_SHARE = 0.02


@dataclass(frozen=True)
class Lighting:
    lamp: tuple[int, ...] | None = None  # the colour of bare glass, unless it is near enough to white
    black: int = PURE_BLACK  # the lightest level that is outside the field

    @classmethod
    def of(cls, rgb: np.ndarray) -> Self:
        """From an image, or from a mosaic of its parts that has its corners."""
        return cls(_lamp(rgb), _black(rgb))

    @property
    def remarks(self) -> tuple[str, ...]:
        cast = ("corrected for the colour of the light",) if self.lamp else ()
        return cast + (("the black around its field is background",) if self.black > PURE_BLACK else ())

    def corrected(self, rgb: np.ndarray) -> np.ndarray:
        """Under white light, and white where it was unlit. `rgb` itself if nothing changes."""
        unlit = self.unlit(rgb)
        if self.lamp:
            levels = np.arange(256)[:, None, None] * (max(self.lamp) / np.array(self.lamp))
            rgb = cv2.LUT(rgb, levels.round().clip(0, 255).astype(np.uint8))
        return rgb if unlit is None else np.where(unlit[..., None], np.uint8(255), rgb)

    def unlit(self, rgb: np.ndarray) -> np.ndarray | None:
        black = cv2.inRange(rgb, (0, 0, 0), (self.black,) * 3)
        if not black.any() or not (black := cv2.morphologyEx(black, cv2.MORPH_OPEN, _square(LEAST_BLACK_PX))).any():
            return None
        dark = cv2.inRange(rgb, (0, 0, 0), (FRINGE_LEVEL,) * 3)
        for _ in range(FRINGE_PX):
            black = cv2.dilate(black, _square(3)) & dark
        return cv2.dilate(black, _square(2 * RIM_PX + 1)) > 0


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def _black(rgb: np.ndarray) -> int:
    """Pen may cover one corner or two, but not three."""
    side = max(min(rgb.shape[:2]) // 40, 1)
    corners = sorted(int(rgb[::down, ::across][:side, :side].max()) for down in (1, -1) for across in (1, -1))
    return corners[2] + 2 * PURE_BLACK if corners[2] <= CAMERA_BLACK else PURE_BLACK


def _lamp(rgb: np.ndarray) -> tuple[int, ...] | None:
    stride = max(round((rgb.size / 3) ** 0.5 / 128), 1)
    pixels = rgb[::stride, ::stride].reshape(-1, 3)
    red, green, blue = pixels.T
    is_white = np.minimum(np.minimum(red, green), blue) == 255  # a scanner's filling
    pixels = pixels[~is_white & (np.maximum(np.maximum(red, green), blue) > CAMERA_BLACK)]
    if not len(pixels):
        return None
    lightness = pixels.sum(axis=1, dtype=int)
    count = max(int(PALEST_SHARE * len(pixels)), 1)
    lamp = np.median(pixels[np.argpartition(lightness, -count)[-count:]], axis=0).astype(int).tolist()
    # A lamp leaves each channel a good part of its light. Ink does not.
    if lamp[1] - min(lamp[0], lamp[2]) <= LEAST_CAST or max(lamp) < LEAST_LAMP_LEVEL or min(lamp) < 0.4 * max(lamp):
        return None
    # On pure white, the palest colour may be a pen's. A lamp's, once taken away, leaves stained tissue.
    red, green, blue = (pixels / lamp).T
    is_stained = green < np.minimum(red, blue) - 0.05
    return tuple(lamp) if is_white.mean() < PALEST_SHARE or is_stained.mean() > PALEST_SHARE else None
