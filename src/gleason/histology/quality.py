"""Whether a field holds H&E tissue that is fit to grade, and which of its pixels are tissue or ink."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from gleason.core.compiled import compiled
from gleason.core.errors import NotGradable
from gleason.core.reasons import Reason
from gleason.histology.features.group import Tile
from gleason.histology.surroundings import every_second
from gleason.histology.windows import Windows

MIN_SIDE_PX = 16
MIN_SMEARED_SIDE_PX = 64  # a smaller field may hold one straight edge and little else
MIN_TISSUE_SHARE = 0.02
MAX_INK_SHARE = 0.1  # of the tissue
MAX_FOREIGN_SHARE = 0.25  # of the tissue
MIN_INK_WIDTH_PX = 9  # wider than a nucleus, which can have the colour of blue ink
MIN_FILM_WIDTH_PX = 21  # wider than a cluster of nuclei or of red cells, which have the colours of translucent ink
ASSUMED_MPP = 0.4  # for an image of unknown scale: a fine scan, so that it is not taken for a blurred one
ROW_STEP = 3  # fine detail is averaged over one row in so many, which is out of step with JPEG's blocks

_STAINED, _INK, _TINTED, _FOREIGN = 1, 2, 4, 8
_BLACK_FILM, _RED_FILM, _NAVY_FILM = 16, 32, 64


class _Signs(NamedTuple):
    """What one window shows."""

    tissue: float  # the share of the window
    tinted: float  # shares of its tissue
    foreign: float
    ink: float
    green: float  # the tissue's mean level
    detail: list[float]
    is_smeared: bool


def tissue_mask(rgb: np.ndarray) -> np.ndarray:
    """Pixels that are not bare glass. Pale tissue counts, since it absorbs more green than glass does; so does ink."""
    return _colours(rgb) & _STAINED > 0


def ink_mask(rgb: np.ndarray) -> np.ndarray:
    """Pixels with the colour of green, blue, red or black ink."""
    return _colours(rgb) & _INK > 0


def ink_marks(rgb: np.ndarray) -> np.ndarray:
    """Patches of ink's colour that are too wide to be nuclei."""
    return _wide(ink_mask(rgb))


def screen_windows(block: Tile, checks: Collection[Reason]) -> list[NotGradable | None]:
    """For each window, the first of `checks` that it fails."""
    if not checks:
        return [None] * len(block.windows)
    return [next((each for each in _refusals(signs) if each.reason in checks), None) for signs in block.shared(_signs)]


def _refusals(signs: _Signs) -> Iterator[NotGradable]:
    if signs.tissue < MIN_TISSUE_SHARE:
        yield NotGradable(f"no tissue: the image is blank; tissue covers {signs.tissue:.1%} of it.", Reason.NO_TISSUE)
        return
    detail = signs.detail
    if max(detail[2:]) < 0.25:
        yield NotGradable("no tissue: the image is blank, of one flat colour.", Reason.NO_TISSUE)
    yield from _refusals_by_colour(signs)
    # Tissue has about as much detail in each octave. Noise has twice as much in each finer one; blur empties those.
    if detail[1] > 1.7 * detail[2] and detail[1] > 2.8 * detail[3]:
        yield NotGradable("not H&E: the image holds noise, with no structure of tissue.", Reason.NOT_HE)
    is_soft = detail[0] < 0.33 * detail[2] or detail[1] < 0.36 * detail[3]
    is_faint = detail[1] < 0.006 * (260 - signs.green)  # sensor noise can hide softness
    if is_soft or is_faint or signs.is_smeared:
        yield NotGradable(
            "blurred: nuclei cannot be made out. Scan it again, or check that its scale (mpp) is right.", Reason.BLUR
        )


def _refusals_by_colour(signs: _Signs) -> Iterator[NotGradable]:
    if signs.tinted <= 0.02:
        yield NotGradable(
            "greyscale: the two stains cannot be told apart without colour. Give the colour image.", Reason.GREYSCALE
        )
        return
    if signs.foreign > MAX_FOREIGN_SHARE:
        yield NotGradable(
            f"not H&E: {signs.foreign:.0%} of what it shows has the colour of neither stain.", Reason.NOT_HE
        )
    if signs.ink > MAX_INK_SHARE:
        yield NotGradable(f"ink: {signs.ink:.0%} of what it shows has the colour of ink or pen marks.", Reason.INK)


def _signs(block: Tile) -> list[_Signs]:
    rgb, windows = _coarsened(block), block.windows
    colours, sides = _colours(rgb), windows.sides(rgb.shape)
    tissue, ink = colours & _STAINED > 0, _wide(colours & _INK > 0)
    area = windows.sums(tissue)
    shares = [
        windows.sums(tissue & each) / np.maximum(area, 1)
        for each in (colours & _TINTED > 0, (colours & _FOREIGN > 0) & ~ink, ink | _films(colours))
    ]
    green = cv2.extractChannel(rgb, 1).astype(np.float32)
    (level,) = _means([green[::ROW_STEP]], tissue[::ROW_STEP], windows)
    is_smeared = _is_smeared(green, tissue, windows) & (sides.min(axis=1) >= MIN_SMEARED_SIDE_PX)
    columns = [area / np.maximum(sides.prod(axis=1), 1), *shares, level, _detail(green, tissue, windows), is_smeared]
    return list(map(_Signs, *(column.tolist() for column in columns)))


def _coarsened(tile: Tile) -> np.ndarray:
    """The field at 1 µm per pixel, or at the scale of its scan where that is coarser: enlarging is not blur."""
    factor = min(tile.mpp or ASSUMED_MPP, 1 / tile.upsampled)
    factor = max(factor, MIN_SIDE_PX / min(tile.rgb.shape[:2]))
    return tile.rgb if factor > 0.9 else cv2.resize(tile.rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


def _means(images: list[np.ndarray], tissue: np.ndarray, windows: Windows) -> list[np.ndarray]:
    """Over each window's tissue."""
    weights = tissue.astype(np.float32)
    area = np.maximum(windows.sums(weights), 1)
    return [windows.sums(image * weights) / area for image in images]


def _detail(green: np.ndarray, tissue: np.ndarray, windows: Windows) -> np.ndarray:
    """The tissue's mean absolute difference between green blurred by 0 and 1, 1 and 2, 2 and 4, 4 and 8 pixels."""
    blurred = cv2.GaussianBlur(green, (7, 7), 1)
    detail = _means([cv2.absdiff(green[::ROW_STEP], blurred[::ROW_STEP])], tissue[::ROW_STEP], windows)
    for halved, sigma in ((True, 3**0.5 / 2), (False, 3**0.5), (True, 3**0.5)):  # what is blurred needs fewer pixels
        finer, tissue = (every_second(each) if halved else each for each in (blurred, tissue))
        blurred = cv2.GaussianBlur(finer, (2 * round(3 * sigma) + 1,) * 2, sigma)
        detail += _means([cv2.absdiff(finer, blurred)], tissue, windows)
    return np.column_stack(detail)


def _is_smeared(green: np.ndarray, tissue: np.ndarray, windows: Windows) -> np.ndarray:
    """Whether one direction has under half the detail of another, as after motion. Even bundled fibres have more."""
    green, (rows, columns) = cv2.GaussianBlur(green, (3, 3), 0.6), tissue[3:-3, 3:-3].shape
    bends = []
    for y, x in ((0, 3), (3, 0), (2, 2), (2, -2)):
        before, here, after = (green[3 + k * y :, 3 + k * x :][:rows:ROW_STEP, :columns] for k in (-1, 0, 1))
        bends.append(cv2.absdiff(cv2.addWeighted(before, 0.5, after, 0.5, 0), here))
    means = _means(bends, tissue[3:-3:ROW_STEP, 3:-3], windows)
    return np.min(means, axis=0) < 0.46 * np.max(means, axis=0)


def _wide(ink: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(ink.view(np.uint8), cv2.MORPH_OPEN, np.ones((MIN_INK_WIDTH_PX,) * 2, np.uint8)).view(bool)


def _films(colours: np.ndarray) -> np.ndarray:
    """Where black, red or navy ink lets the tissue show through."""
    found, square = np.zeros_like(colours), np.ones((MIN_FILM_WIDTH_PX,) * 2, np.uint8)
    for flag in (_BLACK_FILM, _RED_FILM, _NAVY_FILM):
        if (middles := cv2.erode(colours & flag, square, borderValue=0)).any():
            found |= cv2.dilate(middles, square)
    return found > 0


def _colours(rgb: np.ndarray) -> np.ndarray:
    """Each pixel's flags."""
    return _flags(*(channel.ravel() for channel in cv2.split(rgb))).reshape(rgb.shape[:2])


@compiled
def _flags(reds: np.ndarray, greens: np.ndarray, blues: np.ndarray) -> np.ndarray:
    flags = np.empty(len(reds), np.uint8)
    for i in range(len(flags)):
        red, green, blue = np.float32(reds[i]), np.float32(greens[i]), np.float32(blues[i])
        darkest, brightest = min(red, green, blue), max(red, green, blue)
        is_stained = (np.rint((red + blue) * np.float32(0.5)) - green >= 8) | (darkest < 170)
        is_blue = ((blue - red > 65) & (red - green < 25)) | (blue - max(red, green) > 115)
        is_black = (brightest < 75) & (brightest - darkest < 22)
        is_ink = (green - red > 15) | is_blue | (red - max(green, blue) > 140) | is_black
        is_grey = max(abs(red - green), abs(blue - green)) <= 4
        # Both stains absorb green most. DAB's brown absorbs more blue, and most other blues absorb more red.
        is_foreign = (green - min(red, blue) > 10) | is_grey
        flags[i] = _STAINED * is_stained | _INK * is_ink | _TINTED * (not is_grey) | _FOREIGN * is_foreign
        flags[i] |= _BLACK_FILM * ((brightest < 140) & (brightest - darkest < 60))
        flags[i] |= _RED_FILM * ((red - max(green, blue) > 90) & (blue - green < 60))
        flags[i] |= _NAVY_FILM * ((blue - red > 20) & (red - green < 35) & (brightest < 170))
    return flags
