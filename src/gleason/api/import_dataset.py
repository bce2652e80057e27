"""Public data sets, as downloaded, into manifests."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from gleason.cohort.headers import image_columns, squeezed
from gleason.cohort.labels import parse_label
from gleason.cohort.tables import read_table
from gleason.core.errors import InputError, plural, suggest
from gleason.core.grades import BENIGN
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
from gleason.run.outputs import write_table

SEARCH_DEPTH = 3  # archives unpack into folders of their own
SICAP_MPP = "1.0"  # nominal: the patches are at 10x, and state no scale
SICAP_CLASSES = {"NC": BENIGN, "G3": "G3", "G4": "G4", "G5": "G5"}
PICAI_SEQUENCES = {"image_t2": "t2w", "image_adc": "adc", "image_hbv": "hbv"}
PICAI_CLINICAL = ("patient_age", "psa", "psad", "prostate_volume")
PICAI_GROUPS = ("2", "3", "4", "5")  # a lesion's value in an expert's mask is its grade group

Row = dict[str, str]


@dataclass(frozen=True)
class Imported:
    """The manifests that were written, with their numbers of rows, and what the user should know."""

    manifests: dict[Path, int]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join([*self.notes, *(f"{path}: {plural(rows, 'row')}" for path, rows in self.manifests.items())])


@dataclass
class _Found:
    rows: list[Row] = field(default_factory=list)
    test_rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def left_out(self, count: int, noun: str, why: str) -> None:
        if count:
            self.notes.append(f"Left out {plural(count, noun)} {why}.")


def import_dataset(
    layout: str,
    folder: str | Path,
    out: str | Path = "manifest.csv",
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Imported:
    """Write the manifest of `sicapv2`, `panda` or `picai`. An official test partition goes to `<out>-test.csv`."""
    name, folder, out = squeezed(layout), Path(folder).expanduser(), Path(out).expanduser()
    if name not in LAYOUTS:
        raise InputError(f"unknown layout '{layout}'. {suggest(layout, LAYOUTS)}")
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Give the folder into which the download was unpacked.")
    if out.suffix.lower() != ".csv":
        raise InputError(f"cannot write {out.name}: a manifest is written as CSV, so end its name in .csv.")
    if out.exists() and out.name in ("train.csv", "marksheet.csv") and out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{out} is part of the download. Give the manifest another name.")
    found = LAYOUTS[name](folder.resolve(), RunOptions(jobs, scheduler, quiet=quiet))
    if not found.rows and not found.test_rows:
        raise InputError(" ".join([f"{folder} holds no usable case of {name}.", *found.notes]))
    manifests = {}
    for path, rows in ((out, found.rows), (out.with_name(f"{out.stem}-test.csv"), found.test_rows)):
        if rows:
            table = pd.DataFrame(rows).fillna("")
            start = path.parent.resolve()
            for column in table.columns.intersection([*image_columns(table.columns).values(), "mask"]):
                table[column] = [cell and _seen_from(start, Path(cell)) for cell in table[column]]
            write_table(path, table)
            manifests[path] = len(table)
    return Imported(manifests, tuple(found.notes))


def _seen_from(start: Path, path: Path) -> str:
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()


def _search(folder: Path, pattern: str) -> list[Path]:
    """The matches nearest to the top of `folder`."""
    for depth in range(SEARCH_DEPTH + 1):
        if found := sorted(folder.glob("*/" * depth + pattern)):
            return found
    raise InputError(f"{folder} holds no {pattern}. Give the folder into which the whole download was unpacked.")


def _first_file(*paths: Path) -> str:
    return next((str(path) for path in paths if path.is_file()), "")


def _records(path: Path, *columns: str) -> list[Row]:
    texts = read_table(path, lambda header: header in columns).texts
    if missing := [column for column in columns if column not in texts]:
        raise InputError(f"{path.name} has no column '{missing[0]}'. Is it the file of the download, unchanged?")
    return [dict(zip(texts, map(str.strip, cells), strict=True)) for cells in zip(*texts.values(), strict=True)]


def _label(text: str, header: str, where: str) -> str:
    try:
        return parse_label(text, header)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _sicapv2(folder: Path, _options: RunOptions) -> _Found:
    slides = _search(folder, "wsi_labels.xlsx")[0]
    patient_of = {row["slide_id"]: row["patient_id"] for row in _records(slides, "slide_id", "patient_id")}
    found, absent = _Found(), 0
    for name, rows in (("Train.xlsx", found.rows), ("Test.xlsx", found.test_rows)):
        for patch in _records(slides.parent / "partition" / "Test" / name, "image_name", *SICAP_CLASSES):
            image, slide = slides.parent / "images" / patch["image_name"], patch["image_name"].partition("_")[0]
            labels = [label for column, label in SICAP_CLASSES.items() if patch[column] == "1"]
            if len(labels) != 1 or slide not in patient_of:
                raise InputError(f"{name}: {image.name} needs one class, and its slide in {slides.name}.")
            if image.is_file():
                rows.append(
                    {"case": image.stem, "patient": patient_of[slide], "label": labels[0], "image": str(image)}
                    | {"mpp": SICAP_MPP, "slide": slide}
                )
            else:
                absent += 1
    found.left_out(absent, "tile", "whose image is not in the folder")
    found.notes.append(f"The scale, {SICAP_MPP} µm per pixel, is nominal: the tiles are at 10x and state none.")
    return found


def _panda(folder: Path, _options: RunOptions) -> _Found:
    table = _search(folder, "train.csv")[0]

    def file(subfolder: str, name: str) -> str:
        return _first_file(table.parent / subfolder / name, table.parent / name)

    found, records = _Found(), _records(table, "image_id", "data_provider", "gleason_score")
    for record in records:
        slide = record["image_id"]
        if image := file("train_images", f"{slide}.tiff"):
            label = _label(record["gleason_score"], "gleason_score", f"{table.name}, slide {slide}")
            found.rows.append(
                {"case": slide, "patient": slide, "label": label, "site": record["data_provider"], "image": image}
                | {"mask": file("train_label_masks", f"{slide}_mask.tiff")}
            )
    found.left_out(len(records) - len(found.rows), "slide", "whose image is not in the folder")
    found.notes.append(
        "PANDA names no patients, so each slide stands as one. Two biopsies of one man may then fall on both sides "
        "of a split, which flatters the scores; --split site is free of that."
    )
    return found


def _picai(folder: Path, options: RunOptions) -> _Found:
    sheet = _search(folder, "marksheet.csv")[0]
    masks = _search(folder, "csPCa_lesion_delineations/human_expert/resampled")[0]
    later_masks = masks.with_name("Pooch25")  # binary, of the exams that the first experts left out
    files = {
        name: Path(parent, name) for parent, _, names in sorted(os.walk(folder, followlinks=True)) for name in names
    }
    records = _records(sheet, "patient_id", "study_id", "case_ISUP")
    exams = []
    for record in records:
        name = f"{record['patient_id']}_{record['study_id']}"
        images = {column: files.get(f"{name}_{suffix}.mha") for column, suffix in PICAI_SEQUENCES.items()}
        if all(images.values()):
            label = _label(record["case_ISUP"], "case_ISUP", f"{sheet.name}, exam {name}")
            exams.append(
                {"case": name, "patient": record["patient_id"], "label": label, "site": record.get("center", "")}
                | {column: str(path) for column, path in images.items()}
                | {"mask": _first_file(masks / f"{name}.nii.gz", later_masks / f"{name}.nii.gz"), "roi": ""}
                | {column: record[column] for column in PICAI_CLINICAL if column in record}
            )
    found = _Found()
    found.left_out(len(records) - len(exams), "exam", "whose three images are not all in the folder")
    outlined = [exam for exam in exams if exam["mask"]]
    found.left_out(len(exams) - len(outlined), "exam", "without an expert's mask")
    values = list(run_each(_mask_values, [exam["mask"] for exam in outlined], options, "Masks", lambda _: None))
    found.left_out(values.count([]), "exam", "whose mask is empty, as it is for all below grade group 2")
    for exam, rois in zip(outlined, values, strict=True):
        if rois is None or not set(rois) <= set(PICAI_GROUPS):
            found.rows.append(exam)
        else:
            found.rows += [exam | {"case": f"{exam['case']}_GG{roi}", "label": f"GG{roi}", "roi": roi} for roi in rois]
    if binary := values.count(["1"]):
        found.notes.append(f"In {plural(binary, 'exam')} the mask gives no grades, so its row has the exam's highest.")
    return found


def _mask_values(mask: str) -> list[str] | None:
    """None if it cannot be read: the row is then kept, so that `check` says what is wrong with it."""
    import numpy as np

    from gleason.mri.io.volume_files import read_volume

    try:
        voxels = read_volume(Path(mask)).array
    except InputError:
        return None
    return [f"{value:g}" for value in np.unique(voxels[voxels != 0])]


LAYOUTS: dict[str, Callable[[Path, RunOptions], _Found]] = {"sicapv2": _sicapv2, "panda": _panda, "picai": _picai}
