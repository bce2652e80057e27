"""Choosing the reader for a slide's file."""

import logging
from functools import lru_cache
from pathlib import Path

from openslide import OpenSlide
from tifffile import TiffFile

from gleason.core.dicom_slides import dicom_slides
from gleason.core.digests import files_of
from gleason.core.errors import InputError
from gleason.core.file_kinds import Kind, kind_of
from gleason.histology.io.images import CONVERT, TIFF_SIGNATURES, require_known_format, scene_headers
from gleason.histology.io.pyramid import Pyramid, WholeImage
from gleason.histology.io.scanner import ScannerSlide
from gleason.histology.io.scenes import together
from gleason.histology.io.tiff import TiffImage
from gleason.histology.io.tiff_scenes import same_shape, scenes_of
from gleason.histology.io.tiled_tiff import TiledTiff, require_complete, stored_tiles

MOST_PADDING_PX = 1024  # some scanners pad each level to whole tiles

# Damage is reported as an `InputError`; without a handler, tifffile would print its own account of it too.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_slide(path: Path) -> Pyramid:
    """The slide in a file, or in a folder of DICOM files: every scene of it, and none of its previews."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    require_known_format(path)
    kind = kind_of(path)
    if path.is_dir() or kind is Kind.DICOM_SLIDE:
        return ScannerSlide(_finest_dicom_file(path))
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
                return _tiff_slide(path, tiff, vendor)
    except InputError:
        raise
    except Exception as error:  # decoders raise a dozen kinds of error on damaged files
        raise InputError(f"{path.name} cannot be read: {str(error).rstrip('.')}. It may be truncated.") from None
    if vendor:
        return ScannerSlide(path)
    if kind in (Kind.SLIDE, Kind.DICOM):
        raise InputError(f"{path.name} is damaged, or is no slide that OpenSlide reads. If it is whole: {CONVERT}")
    return together(path, [WholeImage(path, header, index) for index, header in enumerate(scene_headers(path))])


def _tiff_slide(path: Path, tiff: TiffFile, vendor: str | None) -> Pyramid:
    if vendor not in (None, "generic-tiff"):
        # OpenSlide lays out the regions of other makers' files, but takes each tiled page of an SVS for a level.
        if vendor == "aperio":
            tiled = [TiffImage([page]) for page in (each.aspage() for each in tiff.pages) if page.is_tiled]
            _require_one_pyramid(path, [(each.width, each.height) for each in tiled])
            tiled[0].require_readable()
        slide = ScannerSlide(path)
        slide.stored = stored_tiles(tiled[0]) if vendor == "aperio" else None
        return slide
    images, remarks = scenes_of(tiff)
    headers = [] if all(image.page.is_tiled for image in images) else scene_headers(path)
    scenes = [
        TiledTiff(image, remarks) if image.page.is_tiled else WholeImage(path, headers[index], index)
        for index, image in enumerate(images)
    ]
    return together(path, scenes)


def _finest_dicom_file(path: Path) -> Path:
    """Of the slide in a folder, or of the slide that a file is a part of."""
    slides = dicom_slides(files_of(path) if path.is_dir() else sorted(path.parent.iterdir()))
    if not path.is_dir():
        slides = [files for files in slides if path in (file.path for file in files)]
    if not slides:
        raise InputError(f"{path} is a folder, and holds no DICOM whole-slide image.")
    if len(slides) > 1:
        names = ", ".join(files[0].path.relative_to(path).as_posix() for files in slides[:4])
        raise InputError(f"{path} holds {len(slides)} DICOM slides. Give each a row that names a file of it: {names}.")
    # OpenSlide itself refuses two files of one size, unless they are copies or parts of one level.
    _require_one_pyramid(path, list(dict.fromkeys(file.size for file in slides[0] if file.size)))
    return slides[0][0].path


def _require_one_pyramid(path: Path, sizes: list[tuple[int, int]]) -> None:
    slack_px = min(max(sizes[0]) // 32, MOST_PADDING_PX) if sizes else 0
    if len(set(sizes)) < len(sizes) or not all(same_shape(sizes[0], size, slack_px + 1) for size in sizes):
        raise InputError(f"{path.name} holds several scans or focal planes, and only one would be read. {CONVERT}")


@lru_cache(maxsize=1)
def kept_open(path: Path, version: str) -> Pyramid:  # noqa: ARG001
    """`open_slide`, once in each process for all of a slide's blocks. `version` changes when the file does."""
    return open_slide(path)
