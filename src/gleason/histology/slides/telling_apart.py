"""Whether an image is a slide or one tile, from its header."""

from dataclasses import replace

from gleason.core.case import Case
from gleason.core.errors import InputError
from gleason.histology.images import SLIDE_ONLY_SUFFIXES, read_header
from gleason.histology.modality import HistologyModality
from gleason.study.folders import PICTURE_SUFFIXES, SLIDE_SUFFIXES, is_dicom


def is_slide(case: Case, modality: HistologyModality) -> bool:
    """Where size or scale cannot be read, the kind of file decides whose reader says what is wrong."""
    if len(case.images) != 1:
        return False
    path, suffix = case.image, case.image.suffix.lower()
    slide_like = suffix in SLIDE_SUFFIXES
    try:
        if suffix in SLIDE_ONLY_SUFFIXES or (suffix not in PICTURE_SUFFIXES and (path.is_dir() or is_dicom(path))):
            return True
        if slide_like:
            from gleason.histology.slides.opening import open_slide

            header = open_slide(path).header
        else:
            header = read_header(path)
        slide_like = slide_like or header.pyramid
        return modality.is_slide(replace(header, mpp=case.mpp or header.mpp))
    except (InputError, OSError):
        return slide_like
