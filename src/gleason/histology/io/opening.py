"""Choosing the reader for a slide's file."""

import logging
from functools import lru_cache
from pathlib import Path

from openslide import OpenSlide
from tifffile import TiffFile

from gleason.core.errors import InputError
from gleason.core.file_kinds import Kind, kind_of
from gleason.histology.io.images import TIFF_SIGNATURES
from gleason.histology.io.pyramid import Pyramid, WholeImage
from gleason.histology.io.scanner import ScannerSlide
from gleason.histology.io.tiled_tiff import TiledTiff, require_complete

# Damage is reported as an `InputError`; without a handler, tifffile would print its own account of it too.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_slide(path: Path) -> Pyramid:
    """The slide in a file, or in a folder of DICOM files. No pixel of an 8-bit slide is decoded yet."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir():
        path = _dicom_file_in(path)
    if path.suffix.lower() == ".mrxs" and not (index := path.with_suffix("") / "Slidedat.ini").is_file():
        raise InputError(
            f"{path.name} is only a preview, and {index} is missing. Keep the folder '{path.stem}' beside the file."
        )
    try:
        vendor = OpenSlide.detect_format(path)
        with path.open("rb") as stream:
            is_tiff = stream.read(4) in TIFF_SIGNATURES
        # NDPI only resembles TIFF, and its offsets wrap around at 4 GB.
        if vendor != "hamamatsu" and is_tiff:
            with TiffFile(path) as tiff:
                require_complete(path, tiff)
                if vendor in (None, "generic-tiff") and tiff.series[0].keyframe.is_tiled:
                    return TiledTiff(path, tiff)
    except InputError:
        raise
    except Exception as error:  # decoders raise a dozen kinds of error on damaged files
        raise InputError(f"{path.name} cannot be read; it may be truncated: {str(error).rstrip('.')}.") from None
    if vendor is None and not is_tiff and kind_of(path) in (Kind.SLIDE, Kind.DICOM):
        raise InputError(
            f"{path.name} is damaged, or is no whole-slide image that OpenSlide reads. "
            "Copy it again, or export it as a tiled TIFF."
        )
    return WholeImage(path) if vendor in (None, "generic-tiff") else ScannerSlide(path)


def _dicom_file_in(folder: Path) -> Path:
    for path in sorted(folder.iterdir()):
        if path.is_file() and OpenSlide.detect_format(path) == "dicom":
            return path
    raise InputError(f"{folder} is a folder, and holds no DICOM whole-slide image.")


@lru_cache(maxsize=1)
def kept_open(path: Path, version: str) -> Pyramid:  # noqa: ARG001
    """`open_slide`, once in each process for all of a slide's blocks. `version` changes when the file does."""
    return open_slide(path)
