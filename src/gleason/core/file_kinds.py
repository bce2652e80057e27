"""What kind of input a path is."""

import os
import re
import zipfile
from contextlib import suppress
from enum import Enum, auto
from itertools import islice
from pathlib import Path


class Kind(Enum):
    TABLE = auto()
    WORKBOOK = auto()
    PICTURE = auto()
    SLIDE = auto()  # in a scanner's own format
    DICOM_SLIDE = auto()  # one file, or a folder
    EMBEDDINGS = auto()  # of a slide's tiles
    VOLUME = auto()
    DICOM = auto()  # one file
    FOLDER = auto()
    OTHER = auto()


# Slides that have no reader here. They are failed by name, so that none is missing from a folder's results.
UNREAD_SLIDES = {
    **dict.fromkeys((".vsi", ".ets"), "Olympus VSI"),
    **dict.fromkeys((".zarr", ".zarr.zip", ".ozx"), "OME-Zarr"),
    **dict.fromkeys((".isyntax", ".i2syntax"), "Philips iSyntax"),
    **dict.fromkeys((".mds", ".mdsx"), "Motic"),
    **dict.fromkeys((".oir", ".oib", ".oif"), "Olympus FluoView"),
    **{".kfb": "KFBIO", ".sdpc": "Sqray", ".tmap": "UNIC", ".lif": "Leica LIF", ".nd2": "Nikon ND2"},
    **{".zvi": "Zeiss ZVI", ".ndpis": "Hamamatsu NDPIS", ".afi": "Aperio AFI", ".dzi": "Deep Zoom"},
}
SUFFIXES = {
    Kind.TABLE: tuple(name + packed for name in (".csv", ".tsv", ".txt") for packed in ("", ".gz", ".bz2", ".xz")),
    Kind.WORKBOOK: (".xlsx", ".xlsm", ".xls", ".ods"),
    Kind.PICTURE: (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".jp2", ".j2k", ".gif", ".ppm",
                   ".heic", ".heif", ".avif", ".jxl", ".jxr", ".psd"),  # this line's are failed by name too
    Kind.SLIDE: (".svs", ".ndpi", ".mrxs", ".scn", ".vms", ".vmu", ".bif", ".svslide", ".czi", ".qptiff", ".btf",
                 *UNREAD_SLIDES),
    Kind.EMBEDDINGS: (".h5", ".hdf5"),
    Kind.VOLUME: (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd", ".hdr", ".hdr.gz", ".img", ".img.gz"),
    Kind.DICOM: (".dcm", ".ima", ".dicom"),
}  # fmt: skip
IMAGE_KINDS = (Kind.PICTURE, Kind.SLIDE, Kind.EMBEDDINGS, Kind.VOLUME)  # of which each file is one image
ZARR_FILES = (".zgroup", ".zarray", "zarr.json")
FILES_SAMPLED = 16  # of a folder

_HEAD_BYTES = 1024
# In this order, since a DICOM slide may carry a TIFF's signature in its preamble.
_SIGNATURES = {
    Kind.DICOM_SLIDE: rb".{128}DICM.*1\.2\.840\.10008\.5\.1\.4\.1\.1\.77\.1\.[236]",  # the classes of microscopy
    Kind.DICOM: rb".{128}DICM",
    Kind.SLIDE: rb"ZISRAWFILE|SIS\0",
    Kind.PICTURE: rb"II[*+]\0|MM\0[*+]|\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    Kind.VOLUME: rb"NRRD000|.{344}n\+1\0|....n\+2\0",
}
# Older archives write no preamble: the file opens with an early tag of group 2 or 8, then its type or its length.
_BARE_DICOM = rb"[\x02\x08]\x00[\x00-\x16]\x00([A-Z]{2}|[\x00-\x7f]\x00{3})"


def kind_of(path: Path) -> Kind:
    """By its content, and by its name where that says nothing or the path does not exist."""
    if os.path.isdir(path):  # noqa: PTH112
        return _kind_of_folder(path)
    named, head = kind_by_name(path), b""
    # A table has no signature, and an Analyze image is bare voxels that may look like any.
    if named not in (Kind.TABLE, Kind.WORKBOOK) and not is_second_half(path) and os.path.isfile(path):  # noqa: PTH113
        with suppress(OSError), path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    found = next((kind for kind, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), named)
    if found is Kind.OTHER and re.match(_BARE_DICOM, head):
        return Kind.DICOM
    # Most scanners' files are TIFFs or JPEGs by their signature, and some of those hold only a preview.
    return named if (found, named) == (Kind.PICTURE, Kind.SLIDE) else found


def kind_by_name(path: Path) -> Kind:
    name = path.name.lower()
    return next((kind for kind, suffixes in SUFFIXES.items() if name.endswith(suffixes)), Kind.OTHER)


def is_second_half(path: Path) -> bool:
    """Whether a file holds the voxels of a NIfTI or Analyze pair, for which its header stands in a folder."""
    return path.name.lower().endswith((".img", ".img.gz"))


def is_model(path: Path) -> bool:
    """Whether it is a model file, or is named like one: then it is damaged or missing, and no input."""
    if path.suffix.lower() == ".gleason" and not os.path.isdir(path):  # noqa: PTH112
        return True
    if os.path.isfile(path):  # noqa: PTH113
        with suppress(Exception), zipfile.ZipFile(path) as archive:  # what is no zip fails in many ways
            return "model.json" in archive.namelist()
    return False


def is_dicom(path: Path) -> bool:
    """Whether it is a DICOM file of any modality."""
    return not os.path.isdir(path) and kind_of(path) in (Kind.DICOM, Kind.DICOM_SLIDE)  # noqa: PTH112


def _kind_of_folder(folder: Path) -> Kind:
    if any(os.path.isfile(folder / name) for name in ZARR_FILES):  # noqa: PTH113
        return Kind.SLIDE
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in sorted(names))
    return Kind.DICOM_SLIDE if Kind.DICOM_SLIDE in map(kind_of, islice(files, FILES_SAMPLED)) else Kind.FOLDER
