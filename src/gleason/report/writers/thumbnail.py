"""A slide under its map, small enough for a row of the worklist."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from gleason.report.colours import rgb_of
from gleason.report.slide_view import SlideView
from gleason.run.outputs import write_bytes
from gleason.slides.bag import Box, Scan
from gleason.slides.pattern_map import BENIGN_CLASS

SIZE_PX = 320, 128
TINT = 150  # of 255


def overview_of(scan: Scan, extent: Box, cell_px: float) -> Image.Image:
    """The slide's pieces within these cells, on white."""
    top, bottom, left, right = extent

    def pixels(*cells: int) -> np.ndarray:
        return np.rint(np.multiply(cells, cell_px)).astype(int)

    picture = Image.new("RGB", tuple(np.maximum(pixels(right - left, bottom - top), 1)), "white")
    for box, jpeg in scan.overview:
        corner = pixels(box[2] - left, box[0] - top)
        size = tuple(np.maximum(pixels(box[3] - left, box[1] - top) - corner, 1).tolist())
        piece = Image.open(io.BytesIO(jpeg))
        piece.draft("RGB", size)  # decodes an eighth of each side, where that is enough
        picture.paste(piece.resize(size, Image.Resampling.BOX), tuple(corner.tolist()))
    return picture


def write_thumbnail(path: Path, view: SlideView) -> None:
    """Cut to the tissue, and laid on its side if it is tall."""
    top, bottom, left, right = view.extent
    sides = right - left, bottom - top
    picture = overview_of(view.scan, view.extent, min(SIZE_PX[0] / max(sides), SIZE_PX[1] / min(sides)))
    tints = np.array([[*rgb_of(kind), TINT] for kind in view.kinds] + [[0] * 4], np.uint8)  # the last is background
    tints[BENIGN_CLASS] = 0
    tint = Image.fromarray(tints[view.kind_of_cells[top:bottom, left:right]]).resize(picture.size, Image.Resampling.BOX)
    picture.paste(tint, mask=tint)
    encoded = io.BytesIO()
    (picture.transpose(Image.Transpose.ROTATE_90) if sides[1] > sides[0] else picture).save(encoded, "JPEG", quality=80)
    write_bytes(path, encoded.getvalue())
