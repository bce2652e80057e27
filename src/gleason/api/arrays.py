"""Images in memory. They take the way of all others, as files in a private folder that is removed after the call."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.zones import ZONES
from gleason.core.arguments import listed
from gleason.core.errors import InputError, plural
from gleason.model.grader import Grader
from gleason.run.options import RunOptions


@runtime_checkable
class Array(Protocol):
    """NumPy's, or a Pillow image."""

    @property
    def __array_interface__(self) -> Any: ...


@runtime_checkable
class SimpleITKImage(Protocol):
    def GetSpacing(self) -> Any: ...


Pixels = Array | SimpleITKImage
InMemory = Pixels | Mapping[str, Pixels]  # the last is one exam's sequences, by name


@dataclass(frozen=True)
class Inputs:
    sources: list[Any]
    mask: Any  # what is left for the cohort's reader
    options: RunOptions
    files: list[str] = field(default_factory=list)  # the columns that name our own files


@contextmanager
def as_files(
    given: list[Any], mask: Any, grader: Grader, mpp: float | None, spacing_mm: Any, options: RunOptions
) -> Iterator[Inputs]:
    """Paths and tables pass as they are. Images in memory become one cohort, whose cases are `array 1` and so on."""
    masks, held = listed(mask), [not isinstance(each, str | PathLike | pd.DataFrame) for each in given]
    own_masks = not all(isinstance(each, str | PathLike) for each in masks)
    if not any(held):
        if own_masks or spacing_mm is not None:
            raise InputError("a mask in memory and `spacing_mm` go with images in memory, and not with files.")
        yield Inputs(given, mask, options)
        return
    if (
        not all(held)
        or len(grader.sources) > 1
        or not grader.sources[0].from_images
        or grader.recipe.modality == "embeddings"
    ):
        raise InputError("images in memory need a model of one kind of image, and no file or table beside them.")
    if needed := [name for name, values in grader.sources[0].named.items() if values != ZONES]:
        raise InputError(f"this model also learnt from {needed[0]}, so it grades manifests, and no image in memory.")
    with TemporaryDirectory(prefix="gleason-") as name:
        folder = Path(name)
        try:
            if grader.recipe.modality == "mri":
                rows = _lesions(folder, given, masks if own_masks else [], spacing_mm, sequences_of(grader))
            elif own_masks or spacing_mm is not None:
                raise InputError("this model grades H&E, so it takes `mpp`, and no `spacing_mm` or mask in memory.")
            elif mpp is None and not grader.recipe.input.get("in_pixels"):
                raise InputError("an array does not state its scale. Give its micrometres per pixel as `mpp`.")
            else:
                images = [one for each in given for one in (each if getattr(each, "ndim", 0) == 4 else [each])]
                rows = [{"image": _write_rgb(folder, at, each)} for at, each in enumerate(images, 1)]
        except (OSError, RuntimeError) as error:  # the last is SimpleITK's
            raise InputError(f"cannot hold the arrays in {folder.parent}: {error}. Set TMPDIR elsewhere.") from None
        files = pd.DataFrame(rows).fillna("")
        cohort = Cohort(
            files.assign(case=[f"array {at + 1}" for at in files.index]), "the arrays", folder, file_rows={}
        )
        options = replace(options, cache=False, scheduler=None)  # a slide's cache holds pictures of it
        yield Inputs([cohort.to_frame()], None if own_masks else mask, options, list(files))


def _write_rgb(folder: Path, number: int, given: Any) -> str:
    import tifffile

    from gleason.histology.io.images import MAX_IMAGE_PIXELS

    rgb = np.asarray(given.convert("RGBA") if hasattr(given, "convert") else given if isinstance(given, Array) else ())
    if rgb.ndim != 3 or rgb.shape[2] not in (3, 4) or rgb.dtype != np.uint8 or not rgb.size:
        found = f"{rgb.dtype} of shape {rgb.shape}" if isinstance(given, Array) else f"a {type(given).__name__}"
        raise InputError(f"array {number} is {found}, but this model takes uint8 RGB of shape (rows, columns, 3).")
    tile = (512, 512) if rgb[..., 0].size > MAX_IMAGE_PIXELS else None  # so large an image is read in parts
    tifffile.imwrite(folder / (name := f"array-{number}.tif"), rgb, photometric="rgb", tile=tile, metadata=None)
    return name


def sequences_of(grader: Grader) -> list[str]:
    return list(dict.fromkeys(group.get("sequence") or "" for group in grader.recipe.features.values()))


def _lesions(folder: Path, exams: list[Any], masks: list[Any], spacing_mm: Any, wanted: list[str]) -> list[dict]:
    import SimpleITK as sitk

    if len(masks) not in (0, len(exams)):
        raise InputError(f"give a mask for each image: there are {len(exams):,}, and {plural(len(masks), 'mask')}.")
    rows = []
    for at, exam in enumerate(exams):
        if not isinstance(exam, Mapping) and len(wanted) > 1:
            raise InputError(f"this model takes several sequences. Give each exam as a dict of {', '.join(wanted)}.")
        volumes, where = {}, f"array {at + 1}"
        for sequence, each in (exam if isinstance(exam, Mapping) else {wanted[0]: exam}).items():
            if wanted != [""] and sequence.lower() not in wanted:
                raise InputError(f"{where} has the sequence '{sequence}', and this model takes {', '.join(wanted)}.")
            column = "image" if wanted == [""] else f"image_{sequence.lower()}"
            if column in volumes:
                raise InputError(f"{where} has several sequences, and this model takes one image.")
            volumes[column] = _volume(each, spacing_mm, where)
        if len(shapes := {each.GetSize()[::-1] for each in volumes.values()}) > 1 and spacing_mm is not None:
            raise InputError(
                f"the sequences of {where} have the shapes {' and '.join(map(str, sorted(shapes)))}, so one "
                "`spacing_mm` cannot place them. Give SimpleITK images without it, or resample them to one grid."
            )
        if masks:
            volumes["mask"] = _mask(masks[at], list(volumes.values()), where)
        rows.append({column: f"array-{at + 1}-{column}.nii" for column in volumes})
        for column, volume in volumes.items():
            sitk.WriteImage(volume, str(folder / rows[-1][column]))
    return rows


def _volume(given: Any, spacing_mm: Sequence[float] | None, where: str) -> Any:
    if isinstance(given, SimpleITKImage):
        return given
    volume = _from_array(given, where)
    if spacing_mm is None or len(spacing_mm) != 3 or not all(0 < each < np.inf for each in spacing_mm):
        raise InputError(
            f"{where} does not state its voxels' size. Give `spacing_mm` in the order of its axes, such as "
            "(3, 0.5, 0.5) for (slices, rows, columns), or a SimpleITK image."
        )
    volume.SetSpacing([float(each) for each in reversed(spacing_mm)])
    return volume


def _mask(given: Any, images: list[Any], where: str) -> Any:
    """An array lies on the grid of the first image of its shape."""
    if isinstance(given, SimpleITKImage):
        return given
    mask = _from_array(given, f"the mask of {where}")
    if (image := next((each for each in images if each.GetSize() == mask.GetSize()), None)) is None:
        shapes = " and ".join(str(each.GetSize()[::-1]) for each in images)
        raise InputError(f"the mask of {where} has the shape {mask.GetSize()[::-1]}, but its image has {shapes}.")
    mask.CopyInformation(image)
    return mask


def _from_array(given: Any, where: str) -> Any:
    import SimpleITK as sitk

    values = np.asarray(given)
    if values.ndim != 3 or values.dtype.kind not in "buif" or not values.size:
        raise InputError(f"{where} is {values.dtype} of shape {values.shape}, but MRI is (slices, rows, columns).")
    kind = {"b1": "u1", "f2": "f4"}.get(values.dtype.str[1:], values.dtype.str[1:])
    return sitk.GetImageFromArray(values.astype(kind))
