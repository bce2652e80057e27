"""What an exam folder holds: its volumes and its outlined regions."""

import os
from pathlib import Path

import pandas as pd

from gleason.core.errors import InputError
from gleason.core.terminal import aligned
from gleason.mri.io.dicom.headers import MASK_MODALITIES, files_under, read_headers, shown
from gleason.mri.io.dicom.series import stacks_at
from gleason.mri.io.dicom.stacks import Stack, choice_of, stacks_in
from gleason.mri.io.masks import MAX_REGIONS, read_regions, roi_of
from gleason.mri.io.volume_files import read_volume, volume_files

COLUMNS = ("kind", "path", "choose", "description", "size", "spacing_mm", "problem")


def list_exam(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """A row for each volume (`kind` is "series") and each region ("region") under a folder, or in one file.

    `choose` is what to write in a manifest's `series` or `roi` column, with the folder as the image or `path` as the
    mask. `problem` says why a row cannot be used. No row holds a patient's name, number or dates.
    """
    folder = Path(folder)
    if not folder.exists():
        raise InputError(f"{folder} does not exist.")
    paths, root = (files_under(folder), folder) if folder.is_dir() else ([folder], folder.parent)
    headers, damaged = read_headers(paths)
    stacks = stacks_in(headers)
    if stacks and not folder.is_dir():  # one slice stands for its series
        stacks, _ = stacks_at(folder, choosing=True)
    rows = [_series_row(stack, stacks) for stack in stacks]
    masks = [header.path for header in headers if header.modality in MASK_MODALITIES]
    for path in masks + volume_files(paths):
        try:
            rows += _file_rows(path)
        except InputError as error:
            rows.append({"kind": "file", "path": path, "problem": str(error)})
    rows += [{"kind": "file", "path": path, "problem": "damaged, cut short or not DICOM"} for path in damaged]
    rows = [row | {"path": shown(Path(str(row["path"])), root)} for row in rows]
    return pd.DataFrame([[row.get(column, "") for column in COLUMNS] for row in rows], columns=list(COLUMNS))


def _series_row(stack: Stack, stacks: list[Stack]) -> dict[str, object]:
    first = stack.frames[0]
    try:
        spacing_mm, problem = (*first.spacing, stack.slice_step_mm()), ""
    except InputError as error:
        spacing_mm, problem = first.spacing, str(error)
    return {
        "kind": "series",
        "path": first.path if stack.frames[-1].path == first.path else first.path.parent,
        "choose": str(choice_of(stack, stacks)),
        "description": stack.title,
        "size": _by((*first.shape[::-1], len(stack.frames))),
        "spacing_mm": _by(spacing_mm),
        "problem": problem,
    }


def _file_rows(path: Path) -> list[dict[str, object]]:
    regions = read_regions(path)
    if len(regions) > MAX_REGIONS and not regions[0].name:
        volume = read_volume(path)
        return [
            {"kind": "series", "path": path, "size": _by(volume.array.shape[::-1]), "spacing_mm": _by(volume.spacing)}
        ]
    return [
        {"kind": "region", "path": path, "choose": roi_of(region, regions), "description": f"label {region.title}"}
        for region in regions
    ]


def _by(numbers: tuple[float, ...]) -> str:
    return " × ".join(f"{number:.4g}" for number in numbers)


def exam_text(exam: pd.DataFrame) -> str:
    lines = []
    for kind, title, column in (("series", "Series", "series"), ("region", "Regions", "roi")):
        rows = exam[exam["kind"] == kind].rename(columns={"choose": column})
        rows = rows[[name for name in (column, "description", "size", "spacing_mm", "path") if rows[name].any()]]
        cells = [list(rows.columns), *rows.to_numpy(object).tolist()]
        lines.append(f"{title}: {len(rows) or 'none'}")
        lines += [f"  {line}" for line in aligned(cells) if len(rows)]
    return "\n".join(lines)
