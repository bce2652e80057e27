"""What a TIFF says of its scale, and its pixels as plain channels."""

import re
from collections.abc import Iterable
from xml.etree import ElementTree

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffFile, TiffPage

MICROMETRES_IN = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "\\u00B5m": 1.0, "micron": 1.0, "microns": 1.0}
MICROMETRES_IN |= {"mm": 1e3, "cm": 1e4, "m": 1e6, "inch": 25400.0}
_RESOLUTION_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)


def stated_pixel_size_um(tiff: TiffFile) -> Iterable[float]:
    """The pixel's sides from OME or Aperio metadata, else from the resolution tags; nothing if none is stated."""
    page = tiff.pages.first
    if tiff.is_ome:
        pixels = ElementTree.fromstring(page.description).find(".//{*}Pixels")
        sizes = {} if pixels is None else pixels.attrib
        if keys := [key for key in ("PhysicalSizeX", "PhysicalSizeY") if key in sizes]:
            return [float(sizes[key]) * MICROMETRES_IN.get(sizes.get(f"{key}Unit", "µm"), 0) for key in keys]
    if aperio := re.search(r"\|MPP = (\d*[.,]?\d+)", page.description):
        return [float(aperio[1].replace(",", "."))]
    unit = (tiff.imagej_metadata or {}).get("unit") or _RESOLUTION_UNITS.get(page.resolutionunit, "")
    return [MICROMETRES_IN.get(unit, 0) / per_unit for per_unit in page.resolution if per_unit > 0]


def read_channels(tiff: TiffFile) -> np.ndarray:
    """The first image as (rows, columns, channels): grey or RGB, with or without alpha after it."""
    series = tiff.series[0]
    page = series.keyframe
    sizes = dict(zip(series.axes, series.shape, strict=True))
    stacked = {axis: size for axis, size in sizes.items() if axis not in "YXS" and size > 1}
    # Bio-Formats and ImageJ save a colour image as three grey planes.
    if stacked and ("S" in sizes or list(stacked.values()) != [3] or set(stacked) & set("ZT")):
        raise ValueError(f"it holds a stack of {np.prod(list(stacked.values()))} images; save each on its own")
    ends = [o + n for part in series if part for o, n in zip(part.dataoffsets, part.databytecounts, strict=True)]
    if max(ends) > tiff.filehandle.size:
        raise ValueError(f"it is truncated: {max(ends) - tiff.filehandle.size:,} bytes are missing")
    pixels = np.moveaxis(series.asarray(maxworkers=1), [series.axes.index(axis) for axis in "YX"], [0, 1])
    return interpreted(pixels.reshape(*pixels.shape[:2], -1), page)


def interpreted(pixels: np.ndarray, page: TiffPage) -> np.ndarray:
    photometric = page.photometric
    if photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return page.colormap.T[pixels[..., 0].astype(np.intp)]
    if photometric == PHOTOMETRIC.SEPARATED and pixels.dtype.kind == "u":
        clear = 1 - pixels[..., :4] / np.float32(np.iinfo(pixels.dtype).max)
        return clear[..., :3] * clear[..., 3:]
    if photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG:
        import cv2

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
