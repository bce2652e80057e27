"""From manifests, folders, files and pandas tables to a `Cohort`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gleason.cohort import spelling
from gleason.cohort.cohort import Cohort, resolve
from gleason.cohort.folders import columns_of_classes, find_images, holds_dicom, is_class_folder, loose_images
from gleason.cohort.footers import without_footer
from gleason.cohort.headers import ROLES, image_columns, is_known, squeezed
from gleason.cohort.problems import Problem, stop_on_errors
from gleason.cohort.sheets import add_images, images_or_embeddings, sheet_in
from gleason.cohort.sidecar import with_sidecar
from gleason.cohort.tables import Table, read_table, table_of_frame
from gleason.core.errors import InputError
from gleason.core.file_kinds import SUFFIXES, Kind, kind_of
from gleason.core.public import at_home
from gleason.core.reasons import Reason

Source: TypeAlias = str | Path | pd.DataFrame
MANIFEST_NAME = "manifest.csv"
WIDE = 100  # text columns; those beyond are kept as one block of objects


def load_cohort(source: Source | Cohort, **reading: Any) -> Cohort:
    """As `read_with_problems`, but it stops on them."""
    cohort, problems = read_with_problems(source, **reading)
    stop_on_errors(problems)
    return cohort


def read_with_problems(
    source: Source | Cohort,
    *,
    label: str | None = None,
    mask: str | Path | None = None,
    mpp: float | None = None,
    patient_pattern: str | None = None,
    other_diagnoses: bool = False,
) -> tuple[Cohort, list[Problem]]:
    """The arguments are `gleason.read_cohort`'s. A cell that cannot be understood is left empty and listed."""
    table, origin = _load(source, label)
    name, count = origin.name, len(table.rows)
    texts, label_header = spelling.name_columns(table, name, label)
    if not (image_columns(texts) or table.feature_names or set(ROLES) & set(texts)):
        found = ", ".join(f"'{header:.30}'" for header in list(texts)[:8]) or "nothing"
        raise InputError(
            f"{name} has no column 'image'; its first row holds {found}. Start it with: image,patient,label. "
            "A table of values alone needs a column 'patient' or 'case'."
        )
    if not count:
        raise InputError(f"{name} has a header but no cases.")
    if mask is not None:
        spelling.fill_masks(texts, mask, count)
    elif not table.feature_names and origin.file_rows is None:  # a cohort that was read before has passed
        spelling.refuse_masks_by_sequence(texts, name)
    faults = [
        *spelling.fill_cases(texts, list(table.rows)),
        *spelling.spell_labels(texts, label_header, other_diagnoses),
        *spelling.spell_scales(texts, mpp, count),
        *(spelling.fill_patients(texts, patient_pattern) if patient_pattern else ()),
    ]
    cohort = origin.with_rows(assemble({"case": texts["case"]} | texts, table.feature_names, table.features))
    if origin.file_rows is None:
        cohort = replace(cohort, file_rows=dict(zip(texts["case"], table.rows, strict=True)))
    if isinstance(source, pd.DataFrame):
        cohort = replace(cohort, given_cases=pd.Series(texts["case"], source.index[np.asarray(table.rows) - 1]))
    return cohort, [Problem("error", cohort.locate(row), message, Reason.BAD_CELL) for row, message in sorted(faults)]


def frame_for(source: object, read: Cohort, result: Cohort) -> pd.DataFrame:
    """`result`, whose rows bear their places in `read`, under the index of the pandas object that was read, if any."""
    if not isinstance(source, pd.DataFrame | pd.Series):
        return result.to_frame().reset_index(drop=True)
    index = source.index if read.given_cases is None else read.given_cases.index
    return result.to_frame().set_axis(index[result.rows.index])


def pattern_for_test(test: Source, label: str | None, pattern: str | None) -> str | None:
    """The pattern, unless it fits no file of the test cohort: another laboratory names its files in its own way."""
    if not pattern:
        return None
    cohort, _ = read_with_problems(test, label=label, patient_pattern=pattern)
    return pattern if (cohort.rows["patient"] != "").any() else None


def assemble(texts: dict[str, list[str]], feature_names: Sequence[str], features: np.ndarray) -> pd.DataFrame:
    # pandas slices each column of `str` by itself, which costs a wide table more than all its learning.
    bulk = {name: cells for name, cells in list(texts.items())[WIDE:] if not is_known(name)}
    frame = pd.DataFrame({name: cells for name, cells in texts.items() if name not in bulk}, dtype=str)
    if bulk:
        frame = pd.concat([frame, pd.DataFrame(bulk, dtype=object)], axis=1)[list(texts)]
    if not feature_names:
        return frame
    if np.isinf(features).any():
        features = np.where(np.isinf(features), np.nan, features)
    return pd.concat([frame, pd.DataFrame(features, columns=feature_names, copy=False)], axis=1)


def _load(source: Source | Cohort, label: str | None) -> tuple[Table, Cohort]:
    """The cells, and a cohort that says where they are from."""
    if isinstance(source, pd.DataFrame | Cohort):
        origin = source if isinstance(source, Cohort) else Cohort.of_frame(source)
        table = table_of_frame(origin.rows)
        return without_footer(table) if origin.file_rows is None else table, origin
    given = _as_path(source).absolute()
    path = manifest_in(given) or sheet_in(given) or given
    if os.path.isdir(path):  # noqa: PTH112
        texts = columns_of_classes(path)
        return Table(texts, rows=[0] * len(texts["image"])), Cohort(pd.DataFrame(), path.resolve().name, path)
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"{source} does not exist.")
    if not is_manifest(path):
        raise InputError(f"{path.name} is no cohort. Give a .csv, .tsv, .txt or .xlsx, or a folder of class folders.")
    table = read_table(path, lambda header: is_known(header) or bool(label and squeezed(header) == squeezed(label)))
    table = without_footer(table)
    if path != given:
        add_images(table, path)
    origin = Cohort(pd.DataFrame(), path.name, path.parent, table.encoding)
    if table.feature_names:
        images = table.texts.get(next(iter(image_columns(table.texts).values()), ""), [])
        origin = with_sidecar(origin, path, [image.replace("\\", "/") for image in images])
        if origin.extraction and table.ends_mid_line:
            raise InputError(f"{path.name} ends in mid-line, so it seems cut off. Run `extract` again.")
    return table, origin


def _as_path(source: object) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"give a path or a pandas DataFrame, not {type(source).__name__}. Images are read from files.")
    return at_home(source)


def manifest_in(folder: Path) -> Path | None:
    """The manifest that a folder stands for, if it has one."""
    names = [
        stem + suffix for suffix in SUFFIXES[Kind.TABLE] + SUFFIXES[Kind.WORKBOOK] for stem in ("manifest", "Manifest")
    ]
    # A manifest.txt is more often a download's list of files.
    return next((folder / name for name in names if not name.endswith(".txt") and os.path.isfile(folder / name)), None)  # noqa: PTH113


def is_manifest(path: Path) -> bool:
    return kind_of(path) in (Kind.TABLE, Kind.WORKBOOK)


def cohort_of_inputs(
    sources: Sequence[Source], *, mask: str | Path | None = None, mpp: float | None = None, exams: bool = False
) -> Cohort:
    """One cohort of image files, DICOM folders, folders of images, and cohorts.

    With `exams` and a mask, a folder of volumes is one case, whose sequences they are.
    """
    if not sources:
        raise InputError("there is nothing to grade. Give an image, a folder or a cohort.")
    first, *_ = cohorts = [
        load_cohort(_as_source(source, mask, exams), mask=mask, mpp=mpp, other_diagnoses=True) for source in sources
    ]
    if len(cohorts) == 1:
        return first
    for cohort in cohorts:
        if cohort.folder != Path.cwd():
            for column in cohort.rows.columns.intersection([*cohort.image_columns.values(), "mask"]):
                cohort.rows[column] = [cell and str(resolve(cohort.folder, cell)) for cell in cohort.rows[column]]
    joined = pd.concat([cohort.rows for cohort in cohorts], ignore_index=True)
    origins = [cohort.name for cohort in cohorts for _ in range(len(cohort.rows))]
    shared = joined["case"].duplicated(keep=False)
    joined.loc[shared, "case"] = [f"{joined['case'][row]} [{origins[row]} {row + 1}]" for row in joined.index[shared]]
    if any(cohort.extraction != first.extraction for cohort in cohorts):
        raise InputError("these inputs mix images with feature tables, or tables of two recipes. Grade them apart.")
    return load_cohort(Cohort(joined, "the inputs", file_rows={}, extraction=first.extraction, parts=first.parts))


def is_exam(path: Path) -> bool:
    """Whether `path` is MRI as it comes from a scanner or a viewer, and no cohort."""
    if not path.is_dir():
        return kind_of(path) in (Kind.VOLUME, Kind.DICOM)
    if manifest_in(path) or is_class_folder(path):
        return False
    found = find_images(path)
    return holds_dicom(path) or (
        any(kind_of(image) is Kind.VOLUME for image, _ in found) and not any(mask for _, mask in found)
    )


def cohort_or_images(source: Source, mask: str | Path | None) -> Source | Cohort:
    """For a command that can do without labels. Subfolders of images are still classes, so a misnamed one is named."""
    path = None if isinstance(source, pd.DataFrame) else _as_path(source)
    if path and path.is_dir() and (sheet_in(path) or not (holds_dicom(path) or loose_images(path))):
        return source
    return _as_source(source, mask)


def _as_source(source: Source, mask: str | Path | None, exams: bool = False) -> Source | Cohort:
    """A cohort as it is; an image, or a folder of images, as a table."""
    if isinstance(source, pd.DataFrame) or is_manifest(path := _as_path(source)):
        return source
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"{source} does not exist.")
    found: list[tuple[Path, Path | None]] = [(path, None)]
    if path.is_dir() and not holds_dicom(path, depth=4 if mask else 0):  # with a mask, it is one exam
        if manifest_in(path) or is_class_folder(path):
            return path
        found = [pair for pair in find_images(path) if not (mask and pair[0].resolve() == Path(mask).resolve())]
        wanted = images_or_embeddings([image for image, _ in found], path)
        found = [pair for pair in found if pair[0] in wanted]
        if not found:
            raise InputError(f"{source} holds no images.")
        if exams and mask:
            found = [(path, None)]
    frame = pd.DataFrame({"image": [image.as_posix() for image, _ in found]})
    if any(own_mask for _, own_mask in found):
        frame["mask"] = [own_mask.as_posix() if own_mask else "" for _, own_mask in found]
    return Cohort(frame, path.resolve().name, file_rows={})
