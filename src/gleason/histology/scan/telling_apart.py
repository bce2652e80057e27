"""Whether an image is a slide or one tile, from its header."""

from gleason.core.case import Case
from gleason.core.errors import InputError
from gleason.core.file_kinds import Kind, kind_of
from gleason.histology.io.images import SLIDE_ONLY_SUFFIXES, read_header
from gleason.histology.modality import HistologyModality

SCENE_AREA_TILES = 3  # smaller scenes are lone tiles, of which a slide's rules of evidence would miss a cancer


def is_slide(case: Case, modality: HistologyModality) -> bool:
    """Where size or scale cannot be read, the kind of file decides whose reader says what is wrong."""
    if len(case.images) != 1:
        return False
    path, kind = case.image, kind_of(case.image)
    slide_like = kind is Kind.SLIDE
    try:
        if kind in (Kind.FOLDER, Kind.DICOM, Kind.DICOM_SLIDE) or path.suffix.lower() in SLIDE_ONLY_SUFFIXES:
            return True
        if slide_like:
            from gleason.histology.io.opening import open_slide

            header = open_slide(path).header
        else:
            header = read_header(path)
        slide_like = slide_like or header.pyramid
        if header.scenes > 1:
            return slide_like or modality.covers_many_tiles(header.with_mpp(case.mpp), SCENE_AREA_TILES)
        return modality.covers_many_tiles(header.with_mpp(case.mpp))
    except (InputError, OSError):
        return slide_like
