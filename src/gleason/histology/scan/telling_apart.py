"""Whether an image is a slide or one tile, from its header."""

from dataclasses import replace

from gleason.core.case import Case
from gleason.core.errors import InputError
from gleason.core.file_kinds import Kind, kind_of
from gleason.histology.io.images import SLIDE_ONLY_SUFFIXES, read_header
from gleason.histology.modality import HistologyModality


def is_slide(case: Case, modality: HistologyModality) -> bool:
    """Where size or scale cannot be read, the kind of file decides whose reader says what is wrong."""
    if len(case.images) != 1:
        return False
    path, kind = case.image, kind_of(case.image)
    slide_like = kind is Kind.SLIDE
    try:
        if kind in (Kind.FOLDER, Kind.DICOM) or path.suffix.lower() in SLIDE_ONLY_SUFFIXES:
            return True
        if slide_like:
            from gleason.histology.io.opening import open_slide

            header = open_slide(path).header
        else:
            header = read_header(path)
        slide_like = slide_like or header.pyramid
        return modality.covers_many_tiles(replace(header, mpp=case.mpp or header.mpp))
    except (InputError, OSError):
        return slide_like
