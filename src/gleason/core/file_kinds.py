"""What kind of input a path is."""

import os
import re
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path


class Kind(Enum):
    TABLE = auto()
    WORKBOOK = auto()
    PICTURE = auto()
    SLIDE = auto()  # in a scanner's own format
    VOLUME = auto()
    DICOM = auto()  # one file
    FOLDER = auto()
    OTHER = auto()


SUFFIXES = {
    Kind.TABLE: (".csv", ".tsv", ".txt"),
    Kind.WORKBOOK: (".xlsx", ".xlsm", ".xls", ".ods"),
    # HEIC and AVIF cannot be read, and are better failed by name than passed over.
    Kind.PICTURE: (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".jp2", ".gif", ".ppm",
                   ".heic", ".avif"),
    Kind.SLIDE: (".svs", ".ndpi", ".mrxs", ".scn", ".vms", ".vmu", ".bif", ".svslide", ".czi", ".qptiff", ".btf"),
    Kind.VOLUME: (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd", ".hdr", ".hdr.gz", ".img", ".img.gz"),
    Kind.DICOM: (".dcm", ".ima", ".dicom"),
}  # fmt: skip
IMAGE_KINDS = (Kind.PICTURE, Kind.SLIDE, Kind.VOLUME)  # of which each file is one image
# Older archives write no preamble: the file opens with an early tag of group 2 or 8, then its type or its length.
_DICOM_START = re.compile(rb".{128}DICM|[\x02\x08]\x00[\x00-\x16]\x00([A-Z]{2}|[\x00-\x7f]\x00{3})", re.DOTALL)


def kind_of(path: Path) -> Kind:
    """By its name, and else by its first bytes. A path that does not exist has the kind of its name."""
    if os.path.isdir(path):  # noqa: PTH112
        return Kind.FOLDER
    if named := next((kind for kind, suffixes in SUFFIXES.items() if path.name.lower().endswith(suffixes)), None):
        return named
    if os.path.isfile(path):  # noqa: PTH113
        with suppress(OSError), path.open("rb") as file:
            return Kind.DICOM if _DICOM_START.match(file.read(132)) else Kind.OTHER
    return Kind.OTHER


def is_second_half(path: Path) -> bool:
    """Whether a file holds the voxels of a NIfTI or Analyze pair, for which its header stands in a folder."""
    return path.name.lower().endswith((".img", ".img.gz"))


def is_dicom(path: Path) -> bool:
    return kind_of(path) is Kind.DICOM


def is_dicom_slide(path: Path) -> bool:
    """Whether a DICOM file holds microscopy. One that cannot be read does not, and fails later, alone."""
    import pydicom

    with suppress(Exception):
        return pydicom.dcmread(path, specific_tags=["Modality"]).Modality == "SM"
    return False
