"""A cohort is a table with a row for each case: text columns ("" when empty), then any features as floats.

Its `attrs` are plain JSON: `source` (a name), `folder` (what paths start from), `rows` (each case's row in the file),
`encoding`, and for a table that `extract` made, `extraction` and `parts`. They hold case ids: keep them private.
"""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gleason.cohort import spelling
from gleason.cohort.folders import (
    columns_of_classes,
    find_images,
    holds_dicom,
    is_class_folder,
    loose_images,
)
from gleason.cohort.headers import ROLES, image_columns, is_known, series_column, squeezed
from gleason.cohort.labels import UNKNOWN
from gleason.cohort.problems import Problem, stop_on_errors
from gleason.cohort.sidecar import read_sidecar
from gleason.cohort.tables import Table, parse_number, read_table, table_of_frame
from gleason.core.case import Case
from gleason.core.errors import InputError
from gleason.core.file_kinds import SUFFIXES, Kind, kind_of

Source: TypeAlias = str | Path | pd.DataFrame
MANIFEST_NAME = "manifest.csv"


def read_cohort(
    source: Source,
    *,
    label: str | None = None,
    mask: str | Path | None = None,
    mpp: float | None = None,
    patient_pattern: str | None = None,
) -> pd.DataFrame:
    """A manifest, a folder with a subfolder per class, a table that `extract` wrote, or a DataFrame, as a cohort.

    `label` names the column of labels. `mask` (a file, or a column's name), `mpp` and `patient_pattern` (a regular
    expression that finds the patient in a file's name) serve the rows that give none themselves.
    """
    cohort, problems = read_with_problems(source, label=label, mask=mask, mpp=mpp, patient_pattern=patient_pattern)
    stop_on_errors(problems)
    return cohort


def read_with_problems(
    source: Source,
    *,
    label: str | None = None,
    mask: str | Path | None = None,
    mpp: float | None = None,
    patient_pattern: str | None = None,
) -> tuple[pd.DataFrame, list[Problem]]:
    """As `read_cohort`, but a cell that cannot be understood is left empty and listed."""
    table, attrs = _load(source, label)
    name, count = attrs["source"], len(table.rows)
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
    elif not table.feature_names and "rows" not in attrs:  # a cohort that was read before has passed
        spelling.refuse_masks_by_sequence(texts, name)
    faults = [
        *spelling.fill_cases(texts, list(table.rows)),
        *spelling.spell_labels(texts, label_header),
        *spelling.spell_scales(texts, mpp, count),
        *(spelling.fill_patients(texts, patient_pattern) if patient_pattern else ()),
    ]
    cohort = assemble({"case": texts["case"]} | texts, table.feature_names, table.features)
    cohort.attrs = attrs if "rows" in attrs else attrs | {"rows": rows_attr(texts["case"], table.rows)}
    return cohort, [Problem("error", locate(cohort, row), message) for row, message in sorted(faults)]


def pattern_for_test(test: Source, label: str | None, pattern: str | None) -> str | None:
    """The pattern, unless it fits no file of the test cohort: another laboratory names its files in its own way."""
    if not pattern:
        return None
    cohort, _ = read_with_problems(test, label=label, patient_pattern=pattern)
    return pattern if (cohort["patient"] != "").any() else None


def assemble(texts: dict[str, list[str]], feature_names: Sequence[str], features: np.ndarray) -> pd.DataFrame:
    frame = pd.DataFrame(texts, dtype=str)
    if not feature_names:
        return frame
    if np.isinf(features).any():
        features = np.where(np.isinf(features), np.nan, features)
    return pd.concat([frame, pd.DataFrame(features, columns=feature_names, copy=False)], axis=1)


def _load(source: Source, label: str | None) -> tuple[Table, dict[str, Any]]:
    if isinstance(source, pd.DataFrame):
        return table_of_frame(source), {"source": "the table", "folder": str(Path.cwd())} | source.attrs
    path = _as_path(source).absolute()
    path = manifest_in(path) or path
    if os.path.isdir(path):  # noqa: PTH112
        texts = columns_of_classes(path)
        return Table(texts, rows=[0] * len(texts["image"])), {"source": path.resolve().name, "folder": str(path)}
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"{source} does not exist.")
    if not is_manifest(path):
        raise InputError(f"{path.name} is no cohort. Give a .csv, .tsv, .txt or .xlsx, or a folder of class folders.")
    table = read_table(path, lambda header: is_known(header) or squeezed(header) == squeezed(label or "label"))
    attrs = {"source": path.name, "folder": str(path.parent), "encoding": table.encoding}
    if table.feature_names:
        images = table.texts.get(next(iter(image_columns(table.texts).values()), ""), [])
        attrs |= read_sidecar(path, [image.replace("\\", "/") for image in images])
        if "extraction" in attrs and table.ends_mid_line:
            raise InputError(f"{path.name} ends in mid-line, so it seems cut off. Run `extract` again.")
    return table, attrs


def _as_path(source: object) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"give a path or a pandas DataFrame, not {type(source).__name__}. Images are read from files.")
    return Path(source).expanduser()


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
    paths: Source | Iterable[Source], *, mask: str | Path | None = None, mpp: float | None = None
) -> pd.DataFrame:
    """One cohort of image files, DICOM folders, folders of images, and cohorts."""
    sources = [paths] if isinstance(paths, str | Path | pd.DataFrame) else list(paths)
    if not sources:
        raise InputError("there is nothing to grade. Give an image, a folder or a cohort.")
    cohorts = [read_cohort(_as_source(source, mask), mask=mask, mpp=mpp) for source in sources]
    if len(cohorts) == 1:
        return cohorts[0]
    for cohort in cohorts:
        if (folder := Path(cohort.attrs["folder"])) != Path.cwd():
            for column in cohort.columns.intersection([*image_columns(cohort).values(), "mask"]):
                cohort[column] = [cell and str(resolve(folder, cell)) for cell in cohort[column]]
    joined = pd.concat(cohorts, ignore_index=True)
    origins = [cohort.attrs["source"] for cohort in cohorts for _ in range(len(cohort))]
    shared = joined["case"].duplicated(keep=False)
    joined.loc[shared, "case"] = [f"{joined['case'][row]} [{origins[row]} {row + 1}]" for row in joined.index[shared]]
    extractions = [cohort.attrs.get("extraction") for cohort in cohorts]
    if any(extraction != extractions[0] for extraction in extractions):
        raise InputError("these inputs mix images with feature tables, or tables of two recipes. Grade them apart.")
    joined.attrs = {key: cohorts[0].attrs[key] for key in ("extraction", "parts") if key in cohorts[0].attrs}
    joined.attrs |= {"source": "the inputs", "rows": "{}"}
    return read_cohort(joined)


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


def cohort_or_images(source: Source, mask: str | Path | None) -> Source:
    """For a command that can do without labels. Subfolders of images are still classes, so a misnamed one is named."""
    path = None if isinstance(source, pd.DataFrame) else _as_path(source)
    if path and path.is_dir() and not holds_dicom(path) and not loose_images(path):
        return source
    return _as_source(source, mask)


def _as_source(source: Source, mask: str | Path | None) -> Source:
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
        if not found:
            raise InputError(f"{source} holds no images.")
    frame = pd.DataFrame({"image": [image.as_posix() for image, _ in found]})
    if any(own_mask for _, own_mask in found):
        frame["mask"] = [own_mask.as_posix() if own_mask else "" for _, own_mask in found]
    frame.attrs = {"source": path.resolve().name, "rows": "{}"}
    return frame


def resolve(folder: Path, written: str) -> Path:
    """The file that a cell of a manifest names. macOS stores an accent apart from its letter, and others do not."""
    written = os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111
    if not written.isascii():
        spellings = (written, unicodedata.normalize("NFC", written), unicodedata.normalize("NFD", written))
        written = next((name for name in spellings if os.path.exists(folder / name)), written)  # noqa: PTH110
    return folder / written


def cases(cohort: pd.DataFrame) -> list[Case]:
    """Each row's files, with absolute paths. A sequence whose cell is empty is left out."""
    folder = Path(cohort.attrs.get("folder", ".")).absolute()
    sequences = image_columns(cohort.columns)
    names = ["case", "mask", "roi", "mpp", *sequences.values(), *map(series_column, sequences)]
    return [
        Case(
            id=name,
            images={sequence: resolve(folder, path) for sequence, path in zip(sequences, cells, strict=False) if path},
            mask=resolve(folder, mask) if mask else None,
            roi=roi or None,
            mpp=float(mpp) if mpp else None,
            series={key: text for key, text in zip(sequences, cells[len(sequences) :], strict=True) if text},
        )
        for name, mask, roi, mpp, *cells in cohort.reindex(columns=names, fill_value="").to_numpy(object).tolist()
    ]


def numbers(cohort: pd.DataFrame, column: str) -> np.ndarray:
    """One of the user's own columns as numbers, with NaN where it is empty. Decimal commas are understood."""
    if pd.api.types.is_float_dtype(cohort[column]):
        return cohort[column].to_numpy(float, copy=True)
    texts = ["" if text.strip().casefold() in UNKNOWN else text for text in cohort[column].astype(str).fillna("")]
    if (row := _doubtful_thousands(texts)) is not None:
        raise InputError(
            f"{locate(cohort, cohort.index[row])}: {column} is '{texts[row]}', which may have thousands or decimals. "
            "Write the column with a decimal point and no thousands separator."
        )
    values = np.empty(len(cohort))
    for row, text in enumerate(texts):
        try:
            values[row] = parse_number(text)
        except ValueError:
            raise InputError(
                f"{locate(cohort, cohort.index[row])}: {column} is '{text:.40}', not a number. "
                "Write the number alone, or leave the cell empty."
            ) from None
    return values


def _doubtful_thousands(texts: list[str]) -> int | None:
    """The first number such as 1,250 whose mark no other number of the column shows to be a decimal one."""
    if not any("," in text for text in texts):
        return None
    for mark in ",.":
        marked = {row: text.strip() for row, text in enumerate(texts) if re.search(rf"[{mark}]\d+\s*$", text)}
        if marked and all(re.fullmatch(r"-?[1-9]\d{0,2}[,.]\d{3}", text) for text in marked.values()):
            return min(marked)
    return None


def rows_attr(ids: Iterable[str], rows: Iterable[int]) -> str:
    """One string, because pandas copies `attrs` deeply at every step."""
    return json.dumps({name: row for name, row in zip(ids, rows, strict=True) if row})


_parse_rows = lru_cache(maxsize=4)(json.loads)


def file_row(cohort: pd.DataFrame, case: str) -> int:
    """The row of a case in the cohort's file; 0 if it came from none."""
    return _parse_rows(cohort.attrs.get("rows", "{}")).get(case, 0)


def locate(cohort: pd.DataFrame, index: int) -> str:
    """Where the row with this index came from, such as `manifest.csv row 14 (case 0031)`."""
    case = str(cohort.at[index, "case"])
    source, row = cohort.attrs.get("source", "the table"), file_row(cohort, case)
    place = f"{source} row {row}" if row else source
    return place if case in (f"row {row}", source) else f"{place} (case {case})"


def encoding_hint(cohort: pd.DataFrame, path: Path) -> str:
    """A sentence to add when `path` is missing and the manifest's encoding may be why."""
    encoding = cohort.attrs.get("encoding", "")
    if not encoding or str(path).removeprefix(cohort.attrs["folder"]).isascii() or encoding.upper().startswith("UTF"):
        return ""
    return f" {cohort.attrs['source']} was read as {encoding}; if the name looks wrong, save it as 'CSV UTF-8'."
