"""Finding the cases in a folder."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from gleason.cohort.labels import parse_label
from gleason.core.dicom_slides import dicom_slides
from gleason.core.digests import files_of
from gleason.core.errors import InputError
from gleason.core.file_kinds import IMAGE_KINDS, Kind, is_second_half, kind_by_name, kind_of

MASK_NAME = re.compile(r"(.+)[_.-](?:mask|seg|label)", re.IGNORECASE)
MOST_SEARCHED = 200_000


def holds_dicom(folder: Path, depth: int = 4) -> bool:
    """Whether it holds DICOM and no slide, and so is one exam."""
    if kind_of(folder) is not Kind.FOLDER or not _has_dicom(folder, depth):
        return False
    names = islice((name for _, folders, files in os.walk(folder) for name in folders + files), MOST_SEARCHED)
    return Kind.SLIDE not in (kind_by_name(Path(name)) for name in names)


def _has_dicom(folder: Path, depth: int) -> bool:
    entries = _entries(folder)
    return any(kind_of(entry) is Kind.DICOM for entry in entries if not entry.is_dir()) or (
        depth > 0 and any(entry.is_dir() and _has_dicom(entry, depth - 1) for entry in entries)
    )


def loose_images(folder: Path) -> list[Path]:
    """The images in the folder itself, without their companions. One of its files stands for a DICOM slide."""
    if kind_of(folder) is Kind.SLIDE:
        return [folder]
    entries = _own_entries(folder)
    kinds = {entry: kind_of(entry) for entry in entries}
    slides = dicom_slides(entry for entry in entries if kinds[entry] is Kind.DICOM_SLIDE)
    images = [entry for entry in entries if kinds[entry] in IMAGE_KINDS] + [files[0].path for files in slides]
    if Kind.SLIDE in kinds.values() and not slides:  # the folder is no exam then, so a file stands for its series
        images += [entry for entry in entries if kinds[entry] is Kind.DICOM][:1]
    return images


def find_images(folder: Path, above: tuple[Path, ...] = ()) -> list[tuple[Path, Path | None]]:
    """(image, mask) at any depth. A subfolder with a DICOM exam, or with one DICOM slide alone, is one image.

    `x_mask.nii.gz` is the mask of the volume `x.nii.gz` beside it. The mask of a picture is passed over.
    """
    if folder.resolve() in above:  # a link back to a folder that holds it
        return []
    files = loose_images(folder)
    stems = set(map(_stem, files))
    masks = {found[1]: file for file in files if (found := MASK_NAME.fullmatch(_stem(file))) and found[1] in stems}
    taken = set(masks.values())
    images = [
        (file, masks.get(_stem(file)) if kind_of(file) is Kind.VOLUME else None) for file in files if file not in taken
    ]
    for entry in [] if files == [folder] else _own_entries(folder):
        if entry.is_dir() and kind_of(entry) is not Kind.SLIDE:
            images += [(entry, None)] if holds_dicom(entry) else find_images(entry, (*above, folder.resolve()))
    is_one_slide = len(images) == len(files) == 1 and kind_of(files[0]) is Kind.DICOM_SLIDE
    return [(folder, None)] if is_one_slide else images


def is_class_folder(folder: Path) -> bool:
    """Whether every subfolder with images is named for a grade, with no image beside them."""
    try:
        return all(parse_label(name) for name in set(columns_of_classes(folder)["label"]))
    except InputError:
        return False


def columns_of_classes(folder: Path) -> dict[str, list[str]]:
    """The images of a folder with one subfolder per class. A `_` in a class's name may stand for the `+` of a score."""
    if loose := loose_images(folder):
        raise InputError(f"{loose[0]} is in no class's subfolder. Move it into one, or write a manifest.")
    found = [
        (image.relative_to(folder), mask)
        for entry in _own_entries(folder)
        if entry.is_dir()
        for image, mask in find_images(entry, (folder.resolve(),))
    ]
    if not found:
        raise InputError(f"{folder} holds no images. Give a manifest, or a folder with one subfolder per class.")
    texts = {"image": [image.as_posix() for image, _ in found]}
    texts["label"] = [re.sub(r"^(\d)[_-](\d)$", r"\1+\2", image.parts[0]) for image, _ in found]
    if any(mask for _, mask in found):
        texts["mask"] = [mask.relative_to(folder).as_posix() if mask else "" for _, mask in found]
    return texts


def namesake(folder: Path, missing: Path) -> Path | None:
    """The only image below `folder` with this name, but for its folder, its case or its extension."""
    images = _images_by_stem(folder)
    found = images.get(missing.name.casefold()) or images.get(_stem(missing).casefold(), [])
    return found[0] if len(found) == 1 and (folder / found[0]).exists() else None


@lru_cache(maxsize=2)
def _images_by_stem(folder: Path) -> dict[str, list[Path]]:
    entries = ((parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    images: dict[str, list[Path]] = {}
    for parent, name in islice(entries, MOST_SEARCHED):
        if kind_by_name(Path(name)) in IMAGE_KINDS:
            images.setdefault(_stem(Path(name)).casefold(), []).append(Path(parent, name).relative_to(folder))
    return images


def _stem(path: Path) -> str:
    return path.name[:-7] if path.name.lower().endswith(".nii.gz") else path.stem


def _own_entries(folder: Path) -> list[Path]:
    """Without the files and folders that belong to another: they are read, or refused, with it."""
    entries = _entries(folder)
    companions = set()
    for entry in entries:
        match entry.suffix.lower():
            case ".vsi":
                companions.add(f"_{entry.stem}_")
            case ".mrxs":
                companions.add(entry.stem)
            case ".dzi":
                companions.add(f"{entry.stem}_files")
            case ".html":  # an earlier run's page, whose pictures are no cases
                companions |= {f"{entry.stem}.thumb.jpg", f"{entry.stem}.zoom"}
                companions |= {"figures"} if entry.stem == "report" else set()
            case ".vms" | ".vmu":
                with suppress(OSError):
                    companions |= {file.name for file in files_of(entry)[1:]}
    return [entry for entry in entries if entry.name not in companions and not is_second_half(entry)]


def _entries(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith((".", "__MACOSX"))]  # noqa: PTH208
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}.") from None
