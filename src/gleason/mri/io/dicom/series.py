"""Read a volume from a DICOM series or an enhanced multi-frame file."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from gleason.core.errors import InputError
from gleason.core.file_kinds import Kind, kind_of
from gleason.mri.geometry.volume import Volume, check_layout
from gleason.mri.io.dicom.headers import (
    MASK_MODALITIES,
    Frame,
    files_under,
    opened,
    read_header,
    read_headers,
    shown,
)
from gleason.mri.io.dicom.stacks import Choice, Stack, choose, stacks_in
from gleason.mri.io.volume_files import read_volume


@dataclass(frozen=True, eq=False)
class DicomVolume(Volume):
    frame_of_reference: str = ""
    is_adc: bool = False  # by its image type


def frame_of_reference(volume: Volume) -> str:
    """The UID of the volume's coordinate system; "" where its format has none."""
    return volume.frame_of_reference if isinstance(volume, DicomVolume) else ""


def read_image(path: Path, choice: str = "") -> Volume:
    """A volume from DICOM or from any other format. `choice` applies to DICOM alone."""
    return read_dicom(path, choice) if kind_of(path) in (Kind.DICOM, Kind.FOLDER) else read_volume(path)


def read_dicom(path: str | os.PathLike[str], choice: str = "") -> DicomVolume:
    """The volume in a folder or a multi-frame file, or the series of one slice's file; ordered and rescaled.

    Among several, `choice` names one: "7" or "t2_tse_tra" (a series), "b=800", "volume=2", or these together.
    """
    path = Path(path)
    stacks, damaged = stacks_at(path, bool(choice))
    if not stacks:
        broken = f" {shown(damaged[0])} is damaged." if damaged else ""
        volumes = [file for file in files_under(path) if kind_of(file) is Kind.VOLUME]
        remedy = f"Name one of its files, such as {volumes[0].name}." if volumes else "Name a series' folder."
        raise InputError(f"{path} holds no DICOM image with a position in the patient.{broken} {remedy}")
    stack = choose(stacks, Choice.parse(choice), str(path))
    name = f"{path} (series {stack.series.series_number})" if len(stacks) > 1 else str(path)
    try:
        step_mm = stack.slice_step_mm()
    except InputError as error:
        broken = f" ({shown(damaged[0])} is damaged)" if damaged else ""
        raise InputError(f"{name}: {error}{broken}. Export the whole series again.") from None
    first = stack.frames[0]
    check_layout((*first.shape[::-1], len(stack.frames)), 1, name)
    voxels = _rescaled(np.stack(list(stored_pixels(stack.frames))), stack.frames)
    direction = tuple(first.axes.ravel().tolist())
    spacing, frame = (*first.spacing, step_mm), stack.series.frame_of_reference
    return DicomVolume(voxels, first.position, spacing, direction, name, False, frame, stack.is_a("ADC"))


def stacks_at(path: Path, choosing: bool) -> tuple[list[Stack], list[Path]]:
    """The volumes that `path` can mean, and the files beside them that could not be read."""
    if path.is_dir():
        headers, damaged = read_headers(files_under(path))
        if len(headers) == 1 and headers[0].modality in MASK_MODALITIES:
            path = headers[0].path
        else:
            return stacks_in(headers), damaged
    named = read_header(path)
    if named.modality in MASK_MODALITIES:
        raise InputError(f"{shown(path)} is a DICOM {named.modality}, not an image. Are image and mask swapped?")
    if len(named.frames) != 1:
        return stacks_in([named]), []
    headers, damaged = read_headers(files_under(path.parent, deep=False))
    stacks = stacks_in(headers)
    own = [stack for stack in stacks if any(frame.path == path for frame in stack.frames)]
    series_uid = (own[0].series if own else named).series_uid
    series = [stack for stack in stacks if stack.series.series_uid == series_uid]
    return (series if choosing or not own else own), damaged


def stored_pixels(frames: Sequence[Frame]) -> Iterator[np.ndarray]:
    """Each frame's values as they are stored."""
    from pydicom.pixels import iter_pixels

    for path, group in groupby(frames, key=lambda frame: frame.path):
        with opened(path) as dataset:
            plugin = _plugin_for(dataset.file_meta.TransferSyntaxUID, path)
            yield from list(iter_pixels(dataset, indices=[frame.index for frame in group], decoding_plugin=plugin))


def _rescaled(stored: np.ndarray, frames: Sequence[Frame]) -> np.ndarray:
    """Whole numbers stay integers, as in ITK: PyRadiomics' resampling rounds or not by the voxels' type."""
    scaling = np.array([(frame.slope, frame.intercept) for frame in frames])
    if (scaling == (1, 0)).all():
        return stored.astype(stored.dtype.newbyteorder("="), copy=False)
    values = stored * scaling[:, :1, None] + scaling[:, 1:, None]
    whole = stored.dtype.kind != "f" and (scaling % 1 == 0).all() and np.abs(values).max() < 2**31
    return values.astype(np.int32) if whole else values


def _plugin_for(syntax: Any, path: Path) -> str:
    """For most kinds of JPEG, pydicom's own plugins are under the GPL, lack wheels or stop at 8 bits."""
    from pydicom.pixels import get_decoder

    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        raise InputError(f"{shown(path)} is compressed as {syntax.name}. Export it uncompressed.") from None
    if "JPEG" in syntax.name and "imagecodecs" not in decoder.available_plugins:
        decoder.add_plugin("imagecodecs", ("gleason.mri.io.dicom.jpeg", "decode_frame"))
    return "imagecodecs" if "JPEG" in syntax.name else ""
