"""One image of a TIFF: its scale, and its pixels as plain channels."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import cv2
import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffPage

from gleason.histology.io.pyramid import chunks

MAX_CHUNK_PIXELS = 8192**2
MICROMETRES_IN = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "\\u00B5m": 1.0, "micron": 1.0, "microns": 1.0}
MICROMETRES_IN |= {"mm": 1e3, "cm": 1e4, "m": 1e6, "inch": 25400.0}
_RESOLUTION_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)


def stated_pixel_size_um(page: TiffPage, ome_pixels: Mapping[str, str]) -> Iterable[float]:
    """The pixel's sides from OME or Aperio metadata, else from the resolution tags; nothing if none is stated."""
    if keys := [key for key in ("PhysicalSizeX", "PhysicalSizeY") if key in ome_pixels]:
        return [float(ome_pixels[key]) * MICROMETRES_IN.get(ome_pixels.get(f"{key}Unit", "µm"), 0) for key in keys]
    if aperio := re.search(r"\|MPP = (\d*[.,]?\d+)", page.description):
        return [float(aperio[1].replace(",", "."))]
    unit = (page.parent.imagej_metadata or {}).get("unit") or _RESOLUTION_UNITS.get(page.resolutionunit, "")
    return [MICROMETRES_IN.get(unit, 0) / per_unit for per_unit in page.resolution if per_unit > 0]


@dataclass(eq=False)
class TiffImage:
    """One that is in tiles can still be read in parts once its file is closed."""

    planes: list[Any]  # one page; or three grey ones, as Bio-Formats and ImageJ save a colour image
    name: str = ""
    mpp: float | None = None
    stated_um: float = 0  # the side of its pixels, even where `mpp` does not believe it
    stack: int = 1  # focal planes or channels, where they make no colour image
    reductions: list["TiffImage"] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.page: Any = self.planes[0].keyframe
        self.width: int = self.page.imagewidth
        self.height: int = self.page.imagelength
        self.chunk: tuple[int, int] = (self.page.tilewidth, self.page.tilelength)
        # Slide viewers, and so annotations, take a tiled file as it is stored.
        self.orientation = 1 if self.page.is_tiled else self.page.tags.valueof("Orientation")
        _ = self.page.colormap, self.page.decode  # read while the file is open

    @property
    def is_colour(self) -> bool:
        return len(self.planes) * self.page.samplesperpixel > 2 or self.page.photometric == PHOTOMETRIC.PALETTE

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of its tiles."""
        return -(-self.height // self.chunk[1]), -(-self.width // self.chunk[0])

    def require_readable(self) -> None:
        if self.stack > 1:
            raise ValueError(f"it holds a stack of {self.stack} images. Save the H&E image on its own")
        if np.prod(self.chunk) > MAX_CHUNK_PIXELS:
            raise ValueError(f"it has tiles of over {MAX_CHUNK_PIXELS:,} pixels. Save it with smaller ones")
        for plane in self.planes:
            if self.page.is_tiled and (listed := len(plane.dataoffsets)) < np.prod(self.grid):
                raise ValueError(f"it claims {self.width:,} × {self.height:,} pixels, and lists only {listed:,} tiles")
            end = max(map(sum, zip(plane.dataoffsets, plane.databytecounts, strict=True)))
            if (missing := end - plane.parent.filehandle.size) > 0:
                raise ValueError(f"it is truncated: {missing:,} bytes are missing")

    def whole(self) -> np.ndarray:
        """(rows, columns, channels): grey or RGB, with or without alpha after it."""
        self.require_readable()
        places = [self.page.axes.index(axis) for axis in "YX"]
        planes = [np.moveaxis(plane.asarray(maxworkers=1), places, [0, 1]) for plane in self.planes]
        return interpreted(np.dstack(planes) if len(planes) > 1 else np.atleast_3d(planes[0]), self.page)

    def samples(self, x: int, y: int, width: int, height: int, absent: int | None = None) -> np.ndarray:
        """A part of an image in tiles, as stored. Tiles that the file leaves out hold `absent`, by default white."""
        page, (chunk_width, chunk_height), (down, across) = self.page, self.chunk, self.grid
        separate, *_, contiguous = page.shaped
        layers = list(product(self.planes, range(separate)))
        if absent is None:
            absent = np.iinfo(page.dtype).max if page.dtype.kind in "ui" else 1
        values = np.full((height, width, len(layers), contiguous), absent, page.dtype)
        places = list(product(chunks(y, y + height, chunk_height), chunks(x, x + width, chunk_width)))
        for layer, (plane, sample) in enumerate(layers):
            with open(plane.parent.filehandle.path, "rb") as stream:  # noqa: PTH123
                for (top, bottom), (left, right) in places:
                    index = (sample * down + top // chunk_height) * across + left // chunk_width
                    if size := plane.databytecounts[index]:
                        stream.seek(plane.dataoffsets[index])
                        chunk = page.decode(stream.read(size), index, jpegtables=plane.jpegtables)[0][0]
                        chunk = chunk[top % chunk_height :, left % chunk_width :][: bottom - top, : right - left]
                        values[top - y : bottom - y, left - x : right - x, layer] = chunk
        return values.reshape(height, width, -1)


def interpreted(pixels: np.ndarray, page: TiffPage) -> np.ndarray:
    photometric = page.photometric
    if photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return page.colormap.T[pixels[..., 0].astype(np.intp)]
    if photometric == PHOTOMETRIC.SEPARATED and pixels.dtype.kind == "u":
        clear = 1 - pixels[..., :4] / np.float32(np.iinfo(pixels.dtype).max)
        return clear[..., :3] * clear[..., 3:]
    if photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG:
        return cv2.cvtColor(pixels[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    if photometric not in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE):
        raise ValueError(f"its colours are stored as {getattr(photometric, 'name', photometric)}; save it as RGB")
    if photometric == PHOTOMETRIC.MINISWHITE and pixels.shape[2] == 1 and pixels.dtype.kind in "ub":
        return ~pixels
    if EXTRASAMPLE.ASSOCALPHA in page.extrasamples and pixels.dtype == np.uint8:
        # The colours are already multiplied by their opacity: only the white behind them is left to add.
        return np.minimum(pixels[..., :-1], pixels[..., -1:]) + ~pixels[..., -1:]
    if pixels.shape[2] == 4 and not pixels[..., 3].any() and EXTRASAMPLE.UNSPECIFIED in page.extrasamples:
        return pixels[..., :3]  # padding, not transparency
    return pixels
