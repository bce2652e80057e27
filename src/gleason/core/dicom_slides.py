"""Which DICOM files make up one slide: a series, with a file for each level and for each preview."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gleason.core.file_kinds import Kind, kind_of

_TAGS = ["SeriesInstanceUID", "ImageType", "TotalPixelMatrixColumns", "TotalPixelMatrixRows"]


@dataclass(frozen=True)
class SlideFile:
    path: Path
    series: str
    size: tuple[int, int] | None = None  # width and height; None for a label, an overview or a damaged file


def dicom_slides(paths: Iterable[Path]) -> list[list[SlideFile]]:
    """The files of each slide among `paths`, finest level first. A damaged file is a slide that fails when opened."""
    by_series: dict[str, list[SlideFile]] = {}
    for path in paths:
        if not path.is_dir() and kind_of(path) is Kind.DICOM_SLIDE:
            file = _described(path)
            by_series.setdefault(file.series, []).append(file)
    return [sorted(files, key=lambda file: file.size or (0, 0), reverse=True) for files in by_series.values()]


def _described(path: Path) -> SlideFile:
    import pydicom

    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote values
        header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=_TAGS)
        size = (header.TotalPixelMatrixColumns, header.TotalPixelMatrixRows) if "VOLUME" in header.ImageType else None
        return SlideFile(path, header.SeriesInstanceUID, size)
    return SlideFile(path, str(path))
