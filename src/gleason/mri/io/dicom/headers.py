"""What the headers of DICOM files say about their frames. Nothing that identifies a patient is kept."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from operator import mul
from pathlib import Path
from typing import Any

import numpy as np

from gleason.core.errors import InputError
from gleason.core.file_kinds import is_dicom
from gleason.mri.io.dicom.b_values import makers_b_value
from gleason.mri.io.dicom.values import ValueMapping, value_mapping

MAX_FILES = 50_000  # in one exam folder; a dynamic series has some 3,000
MAX_FRAMES = 100_000  # in one file
MASK_MODALITIES = ("SEG", "RTSTRUCT")

_MOST_TRIED = 10
_IDENTIFYING = ("PatientID", "OtherPatientIDs", "AccessionNumber", "PatientBirthDate", "StudyDate")
_MOSAICS = {"MOSAIC", "VFRAME"}  # the image types of Siemens and United Imaging
_SLICES_IN_MOSAIC = 0x0019100A


@dataclass(frozen=True)
class Frame:
    """One slice. Lengths are millimetres in the patient's coordinates."""

    path: Path
    index: int  # within its file
    uid: str
    shape: tuple[int, int]  # rows, columns
    position: tuple[float, ...]
    orientation: tuple[float, ...]  # the direction along a row, then down a column
    spacing: tuple[float, ...]  # in the same order
    slice_spacing: float | None
    thickness: float | None
    mapping: ValueMapping
    is_mosaic: bool
    b_value: float | None
    contrast: str  # image type and echo, which tell apart the volumes of a series
    time_point: int
    instance: int
    segment: int | None

    @property
    def axes(self) -> np.ndarray:
        """Columns: along a row, down a column, and across the slices."""
        along, down = np.reshape(self.orientation, (2, 3))
        across = np.cross(along, down)
        axes = np.column_stack([np.cross(down, across), down, across])  # squared up as ITK does it
        return axes / np.linalg.norm(axes, axis=0)


@dataclass(frozen=True)
class Header:
    path: Path
    modality: str
    series_uid: str
    series_number: str
    description: str
    frame_of_reference: str
    is_t2_weighted: bool  # by its timing, for a series that has lost its description
    is_part: bool  # of a multi-frame image that is split over several files
    frames: tuple[Frame, ...]  # none for a file that is no greyscale image with a place in the patient


def files_under(folder: Path, deep: bool = True) -> list[Path]:
    """The files in a folder and, if `deep`, in its subfolders; hidden ones apart."""
    found: list[Path] = []
    seen = set()  # links may lead in a circle
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if deep and not name.startswith("."))
        found += [Path(parent, name) for name in names if not name.startswith(".")]
        if len(found) > MAX_FILES:
            raise InputError(f"{folder.name} holds over {MAX_FILES:,} files. Name the folder of one exam or series.")
    return sorted(path for path in found if path.is_file())


@contextmanager
def opened(path: Path, pixels: bool = True) -> Iterator[Any]:
    """The data set in a file. Damage met inside the block becomes an `InputError` that quotes none of its values."""
    import pydicom

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pydicom's warnings quote values
        try:
            dataset = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
            dataset.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
            yield dataset
        except InputError:
            raise
        except Exception as error:
            cause = "does not exist" if isinstance(error, FileNotFoundError) else "is damaged, cut short or not DICOM"
            raise InputError(f"{shown(path)} {cause}. Export it again.") from None


def read_header(path: Path) -> Header:
    state = path.stat() if path.exists() else None
    return _read_header(path, state and (state.st_mtime_ns, state.st_size))


def read_headers(paths: list[Path]) -> tuple[list[Header], list[Path]]:
    """The headers of the DICOM files among `paths`, and those files that could not be read."""
    headers, damaged = [], []
    for path in filter(is_dicom, paths):
        try:
            headers.append(read_header(path))
        except InputError:
            damaged.append(path)
    return headers, damaged


@lru_cache(maxsize=8192)  # an exam is read again for each sequence and lesion
def _read_header(path: Path, _state: object) -> Header:
    with opened(path, pixels=False) as dataset:
        kind = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
        if "Rows" not in dataset and (not kind or "Image Storage" in kind.name):
            raise ValueError("the header ends early")
        return Header(
            path,
            str(dataset.get("Modality") or ""),
            str(dataset.get("SeriesInstanceUID") or ""),
            str(dataset.get("SeriesNumber") or ""),
            without_identity(str(dataset.get("SeriesDescription") or ""), dataset),
            str(dataset.get("FrameOfReferenceUID") or ""),
            _is_t2_weighted(dataset),
            bool(dataset.get("ConcatenationUID")),
            tuple(_frames(dataset, path)),
        )


def without_identity(text: str, dataset: Any) -> str:
    """Free text with the patient's name, numbers and dates blanked out, as they are often typed into it."""
    secrets = re.split(r"[\^=,\s]+", str(dataset.get("PatientName") or ""))
    secrets += [str(dataset.get(keyword) or "") for keyword in _IDENTIFYING]
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) > 1 and secret.lower() != "prostate":  # a common stand-in for a name, and a region's name
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "*", text, flags=re.IGNORECASE)
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def shown(path: Path, root: Path | None = None) -> str:
    """A DICOM file's path from `root`, by default with its folder alone. Scanners name files after the patient, so
    that is blanked out, by the first header that can be read there.
    """
    import pydicom

    text = path.relative_to(root or path.parent.parent).as_posix()
    folder = path if path.is_dir() else path.parent
    for file in chain([path], islice(filter(is_dicom, folder.glob("*")), _MOST_TRIED)):
        with suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            dataset = pydicom.dcmread(file, stop_before_pixels=True)
            if any(element.tag.group > 0x0010 for element in dataset):  # not cut short within the patient's tags
                return without_identity(text, dataset)
    return text


def _frames(dataset: Any, path: Path) -> Iterator[Frame]:
    if "Rows" not in dataset or dataset.get("SamplesPerPixel", 1) != 1:
        return
    groups = dataset.get("PerFrameFunctionalGroupsSequence") or [{}]
    if len(groups) != int(dataset.get("NumberOfFrames") or 1) or len(groups) > MAX_FRAMES:
        return
    shared = (dataset.get("SharedFunctionalGroupsSequence") or [{}])[0]
    for index, own in enumerate(groups):
        if frame := _frame(dataset, (own, shared), path, index):
            yield frame


def _frame(dataset: Any, groups: tuple[Any, Any], path: Path, index: int) -> Frame | None:
    def value(macro: str, keyword: str, classic: str = "") -> Any:
        """From the frame's functional group, the shared one, or the top level of a classic file."""
        for group in groups:
            if (items := group.get(macro)) and (found := items[0].get(keyword)) not in (None, ""):
                return found
        found = dataset.get(classic or keyword)
        return None if found == "" else found

    position = _numbers(value("PlanePositionSequence", "ImagePositionPatient"))
    orientation = _numbers(value("PlaneOrientationSequence", "ImageOrientationPatient"))
    spacing = _numbers(value("PixelMeasuresSequence", "PixelSpacing"))
    if (len(position), len(orientation), len(spacing)) != (3, 6, 2):
        return None
    if not (np.isfinite(position + orientation + spacing).all() and min(spacing) > 0):
        raise ValueError("impossible geometry")
    along, down = orientation[:3], orientation[3:]
    if not (any(along) and any(down)) or abs(sum(map(mul, along, down))) > 0.1:
        raise ValueError("rows and columns that are not at right angles")
    image_type = value("MRImageFrameTypeSequence", "FrameType", "ImageType") or ()
    echo_ms = value("MREchoSequence", "EffectiveEchoTime", "EchoTime")
    contrast = "" if isinstance(image_type, str) else " ".join(image_type[2:4])
    b_value = value("MRDiffusionSequence", "DiffusionBValue")
    segment = value("SegmentIdentificationSequence", "ReferencedSegmentNumber")
    return Frame(
        path=path,
        index=index,
        uid=str(dataset.get("SOPInstanceUID")),
        shape=(int(dataset.Rows), int(dataset.Columns)),
        position=position,
        orientation=orientation,
        spacing=spacing[::-1],  # DICOM gives the distance between rows first
        slice_spacing=abs(_number(value("PixelMeasuresSequence", "SpacingBetweenSlices") or 0)) or None,
        thickness=abs(_number(value("PixelMeasuresSequence", "SliceThickness") or 0)) or None,
        mapping=value_mapping(
            _number(value("PixelValueTransformationSequence", "RescaleSlope") or 1),
            _number(value("PixelValueTransformationSequence", "RescaleIntercept") or 0),
            (dataset.get("ModalityLUTSequence") or [None])[0],
            next(filter(None, (each.get("RealWorldValueMappingSequence") for each in (*groups, dataset))), ()),
        ),
        is_mosaic=_is_mosaic(dataset),
        b_value=makers_b_value(dataset) if b_value is None else float(b_value),
        contrast=f"{contrast} TE {_number(echo_ms):.3g} ms".strip() if echo_ms else contrast,
        time_point=int(value("FrameContentSequence", "TemporalPositionIndex", "TemporalPositionIdentifier") or 0),
        instance=int(dataset.get("InstanceNumber") or 0),
        segment=None if segment is None else int(segment),
    )


def _is_t2_weighted(dataset: Any) -> bool:
    """A spin echo with a long echo time and a long repetition time."""
    if dataset.get("ScanningSequence") != "SE":
        return dataset.get("AcquisitionContrast") == "T2"
    return _number(dataset.get("EchoTime") or 0) >= 70 and _number(dataset.get("RepetitionTime") or 0) >= 1200


def _is_mosaic(dataset: Any) -> bool:
    if _MOSAICS.intersection(np.ravel(dataset.get("ImageType") or ())):
        return True
    siemens = str(dataset.get("Manufacturer") or "").upper().startswith("SIEMENS")
    return siemens and _SLICES_IN_MOSAIC in dataset and dataset[_SLICES_IN_MOSAIC].value not in (None, 0, 1)


def _number(value: Any) -> float:
    """Some exporters write the decimal comma of their locale."""
    return float(value.replace(",", ".") if isinstance(value, str) else value)


def _numbers(values: Any) -> tuple[float, ...]:
    return () if values is None else tuple(map(_number, values))
