"""Whether a field holds H&E tissue that is fit to grade, and which of its pixels are tissue or ink."""

from collections.abc import Collection, Iterator

import cv2
import numpy as np

from gleason.core.errors import NotGradable
from gleason.core.reasons import Reason
from gleason.histology.features.group import Tile

MIN_SIDE_PX = 16
MIN_SMEARED_SIDE_PX = 64  # a smaller field may hold one straight edge and little else
MIN_TISSUE_SHARE = 0.02
MAX_INK_SHARE = 0.1  # of the tissue
MAX_FOREIGN_SHARE = 0.25  # of the tissue
MIN_INK_WIDTH_PX = 9  # wider than a nucleus, which can have the colour of blue ink
ASSUMED_MPP = 0.4  # for an image of unknown scale: a fine scan, so that it is not taken for a blurred one


def tissue_mask(rgb: np.ndarray) -> np.ndarray:
    """Pixels that are not bare glass. Pale tissue counts, since it absorbs more green than glass does; so does ink."""
    red, green, blue = cv2.split(rgb)
    stained = cv2.subtract(cv2.addWeighted(red, 0.5, blue, 0.5, 0), green) >= 8
    return stained | (np.minimum(np.minimum(red, green), blue) < 170)


def ink_mask(rgb: np.ndarray) -> np.ndarray:
    """Pixels with the colour of green, blue, red or black ink."""
    red, green, blue = cv2.split(rgb)
    brightest = np.maximum(np.maximum(red, green), blue)
    is_green = cv2.subtract(green, red) > 15
    is_blue = (cv2.subtract(blue, red) > 65) & (cv2.subtract(red, green) < 25)
    is_blue |= cv2.subtract(blue, np.maximum(red, green)) > 115
    is_red = cv2.subtract(red, np.maximum(green, blue)) > 140
    is_black = (brightest < 75) & (brightest - np.minimum(np.minimum(red, green), blue) < 22)
    return is_green | is_blue | is_red | is_black


def ink_marks(rgb: np.ndarray) -> np.ndarray:
    """Patches of ink's colour that are too wide to be nuclei."""
    return (
        cv2.morphologyEx(ink_mask(rgb).view(np.uint8), cv2.MORPH_OPEN, np.ones((MIN_INK_WIDTH_PX,) * 2, np.uint8)) > 0
    )


def require_gradable(tile: Tile, checks: Collection[Reason] = tuple(Reason)) -> None:
    """Raise `NotGradable` for the first of `checks` that `tile` fails."""
    for refusal in _refusals(tile) if checks else ():
        if refusal.reason in checks:
            raise refusal


def _refusals(tile: Tile) -> Iterator[NotGradable]:
    rgb = _coarsened(tile)
    tissue = tissue_mask(rgb)
    if tissue.mean() < MIN_TISSUE_SHARE:
        yield NotGradable(f"no tissue: the image is blank; tissue covers {tissue.mean():.1%} of it.", Reason.NO_TISSUE)
        return
    green = rgb[..., 1].astype(np.float32)
    detail = _detail(green, tissue)
    if detail[2:].max() < 0.25:
        yield NotGradable("no tissue: the image is blank, of one flat colour.", Reason.NO_TISSUE)
    yield from _refusals_by_colour(rgb, tissue)
    # Tissue has about as much detail in each octave. Noise has twice as much in each finer one; blur empties those.
    if detail[1] > 1.7 * detail[2] and detail[1] > 2.8 * detail[3]:
        yield NotGradable("not H&E: the image holds noise, with no structure of tissue.", Reason.NOT_HE)
    is_soft = detail[0] < 0.33 * detail[2] or detail[1] < 0.36 * detail[3]
    is_faint = detail[1] < 0.006 * (260 - cv2.mean(green, tissue.view(np.uint8))[0])  # sensor noise can hide softness
    if is_soft or is_faint or _is_smeared(green, tissue):
        yield NotGradable(
            "blurred: nuclei cannot be made out. Scan it again, or check that its scale (mpp) is right.", Reason.BLUR
        )


def _coarsened(tile: Tile) -> np.ndarray:
    """The field at 1 µm per pixel, or at the scale of its scan where that is coarser: enlarging is not blur."""
    factor = min(tile.mpp or ASSUMED_MPP, 1 / tile.upsampled)
    factor = max(factor, MIN_SIDE_PX / min(tile.rgb.shape[:2]))
    return tile.rgb if factor > 0.9 else cv2.resize(tile.rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


def _detail(green: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """The tissue's mean absolute difference between green blurred by 0 and 1, 1 and 2, 2 and 4, 4 and 8 pixels."""
    blurred = [green, *(cv2.GaussianBlur(green, (6 * sigma + 1,) * 2, sigma) for sigma in (1, 2, 4, 8))]
    return np.array([cv2.mean(cv2.absdiff(*blurred[i : i + 2]), tissue.view(np.uint8))[0] for i in range(4)])


def _is_smeared(green: np.ndarray, tissue: np.ndarray) -> bool:
    """Whether one direction has under half the detail of another, as after motion. Even bundled fibres have more."""
    if min(green.shape) < MIN_SMEARED_SIDE_PX:
        return False
    green, inner = cv2.GaussianBlur(green, (3, 3), 0.6), np.ascontiguousarray(tissue[3:-3, 3:-3]).view(np.uint8)
    rows, columns = inner.shape
    bends = []
    for y, x in ((0, 3), (3, 0), (2, 2), (2, -2)):
        before, here, after = (green[3 + k * y :, 3 + k * x :][:rows, :columns] for k in (-1, 0, 1))
        bends.append(cv2.mean(cv2.absdiff(cv2.addWeighted(before, 0.5, after, 0.5, 0), here), inner)[0])
    return min(bends) < 0.46 * max(bends)


def _refusals_by_colour(rgb: np.ndarray, tissue: np.ndarray) -> Iterator[NotGradable]:
    red, green, blue = cv2.split(rgb)
    area = np.count_nonzero(tissue)
    tinted = tissue & (np.maximum(cv2.absdiff(red, green), cv2.absdiff(blue, green)) > 4)
    if not np.count_nonzero(tinted) > 0.02 * area:
        yield NotGradable(
            "greyscale: the two stains cannot be told apart without colour. Give the colour image.", Reason.GREYSCALE
        )
        return
    ink = ink_marks(rgb)
    # Both stains absorb green most. DAB's brown absorbs more blue, and most other blues absorb more red.
    is_foreign = (cv2.subtract(green, np.minimum(red, blue)) > 10) | ~tinted
    foreign_share = np.count_nonzero(is_foreign & tissue & ~ink) / area
    if foreign_share > MAX_FOREIGN_SHARE:
        yield NotGradable(
            f"not H&E: {foreign_share:.0%} of what it shows has the colour of neither stain.", Reason.NOT_HE
        )
    if (ink_share := np.count_nonzero(ink & tissue) / area) > MAX_INK_SHARE:
        yield NotGradable(f"ink: {ink_share:.0%} of what it shows has the colour of ink or pen marks.", Reason.INK)
