"""Read a volume from a DICOM series or an enhanced multi-frame file."""

import math
import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from gleason.core.errors import InputError, plural
from gleason.core.file_kinds import Kind, kind_of
from gleason.mri.geometry.volume import Volume, check_layout
from gleason.mri.io.dicom.headers import MASK_MODALITIES, Frame, files_under, opened, read_header, read_headers, shown
from gleason.mri.io.dicom.stacks import Choice, Stack, choose, stacks_in
from gleason.mri.io.dicom.values import Piece
from gleason.mri.io.volume_files import read_volume


def read_image(path: Path, choice: str = "") -> Volume:
    """A volume from DICOM or from any other format. `choice` applies to DICOM alone."""
    return read_dicom(path, choice) if kind_of(path) in (Kind.DICOM, Kind.FOLDER) else read_volume(path)


def read_dicom(path: str | os.PathLike[str], choice: str = "") -> Volume:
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
    return read_stack(stack, name, damaged)


def read_stack(stack: Stack, name: str, damaged: Sequence[Path] = ()) -> Volume:
    """`damaged` are the files in the same place that could not be read."""
    first, folders = stack.frames[0], {frame.path.parent for frame in stack.frames}
    try:
        step_mm = stack.slice_step_mm()
    except InputError as error:
        broken = f" ({shown(damaged[0])} is damaged)" if damaged else ""
        remedy = "Convert it with dcm2niix" if first.is_mosaic else "Export the whole series again"
        raise InputError(f"{name}: {error}{broken}. {remedy}.") from None
    check_layout((*first.shape[::-1], len(stack.frames)), 1, name)
    remarks = [frame.mapping.remark for frame in stack.frames if frame.mapping.remark][:1]
    if beside := sum(path.parent in folders for path in damaged):
        remarks.append(f"lies beside {plural(beside, 'damaged file')}, so it may lack its outer slices")
    return Volume(
        _mapped(np.stack(list(stored_pixels(stack.frames))), stack.frames),
        first.position,
        (*first.spacing, step_mm),
        tuple(first.axes.ravel().tolist()),
        name,
        remarks=tuple(remarks),
        frame_of_reference=stack.series.frame_of_reference,
        slice_uids=frozenset(frame.uid for frame in stack.frames),
        contrast=stack.contrast,
    )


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
    if len(named.frames) != 1 and not named.is_part:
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
            indices, syntax = [frame.index for frame in group], dataset.file_meta.TransferSyntaxUID
            if dataset.get("BitsAllocated") == 1 and not syntax.is_compressed:
                yield from _one_bit_frames(dataset, indices)
            else:
                yield from list(iter_pixels(dataset, indices=indices, decoding_plugin=_plugin_for(syntax, path)))


def _one_bit_frames(dataset: Any, indices: Sequence[int]) -> list[np.ndarray]:
    """Frames follow on without a break (PS3.5 8.1.1), which pydicom misses. Some writers start each on a new byte."""
    packed, count = np.frombuffer(dataset.PixelData, np.uint8), int(dataset.get("NumberOfFrames") or 1)
    size = stride = dataset.Rows * dataset.Columns
    if len(packed) > 2 * math.ceil(count * size / 16) and len(packed) >= count * math.ceil(size / 8):
        stride = 8 * math.ceil(size / 8)
    frames = []
    for byte, bit in (divmod(index * stride, 8) for index in indices):
        bits = np.unpackbits(packed[byte : byte + size // 8 + 2], bitorder="little")
        frames.append(bits[bit : bit + size].reshape(dataset.Rows, dataset.Columns))
    return frames


def _mapped(stored: np.ndarray, frames: Sequence[Frame]) -> np.ndarray:
    """Whole numbers stay integers, as in ITK: PyRadiomics' resampling rounds or not by the voxels' type."""
    pieces = {piece for frame in frames for piece in frame.mapping.pieces}
    if pieces == {Piece()}:
        return stored.astype(stored.dtype.newbyteorder("="), copy=False)
    values = np.stack([frame.mapping(pixels) for frame, pixels in zip(frames, stored, strict=True)])
    whole = stored.dtype.kind != "f" and not any(n % 1 for p in pieces for n in (p.slope, p.intercept, *p.table))
    return values.astype(np.int32) if whole and np.abs(values).max() < 2**31 else values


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
