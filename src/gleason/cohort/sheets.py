"""A folder of embedded slides with a sheet of their scores, whose rows name the files."""

import os
import re
from collections import defaultdict
from pathlib import Path

from gleason.cohort.headers import find_roles, image_columns
from gleason.cohort.tables import Table
from gleason.core.errors import InputError
from gleason.core.file_kinds import Kind, kind_by_name

DEPTH = 2  # Trident's files lie in <job>/20x_256px_0px_overlap/features_<encoder>
_PASSED_OVER = re.compile(r"\..*|(patches|slide_features_)[^.]*", re.DOTALL)


def embeddings_in(folder: Path, depth: int = DEPTH) -> list[Path]:
    """Without Trident's and CLAM's folders of coordinates alone, and of whole slides' embeddings."""
    with os.scandir(folder) as listing:
        entries = [e for e in listing if not _PASSED_OVER.fullmatch(e.name)]
    found = [Path(e.path) for e in entries if kind_by_name(Path(e.name)) is Kind.EMBEDDINGS]
    below = [Path(e.path) for e in entries if depth and e.is_dir() and os.access(e, os.R_OK)]
    return sorted(found + [file for each in below for file in embeddings_in(each, depth - 1)])


def sheet_in(folder: Path) -> Path | None:
    """The only table of a folder that holds embeddings."""
    tables = [
        entry
        for entry in sorted(folder.glob("[!._~]*"))
        if kind_by_name(entry) in (Kind.TABLE, Kind.WORKBOOK) and entry.suffix != ".txt"
    ]
    if not tables or not embeddings_in(folder):
        return None
    if len(tables) > 1:
        raise InputError(f"{folder} holds {tables[0].name} and {tables[1].name}. Name that of scores manifest.csv.")
    return tables[0]


def add_images(table: Table, sheet: Path) -> None:
    """Give the table a column `image`, from whichever of its columns names most of the files below it."""
    roles = find_roles(table.texts)
    listed = [cell for header in roles.get("image", ()) for cell in table.texts[header]]
    if table.feature_names or (image_columns(roles) and sheet.stem.lower() == "manifest"):
        return
    if any(kind_by_name(Path(e)) is Kind.EMBEDDINGS for e in listed) or not (files := embeddings_in(sheet.parent)):
        return
    by_stem = defaultdict(list)
    for file in files:
        by_stem[file.stem].append(file.relative_to(sheet.parent))

    def stems(header: str) -> list[str]:
        cells = (cell.strip().replace("\\", "/") for cell in table.texts[header])
        return [cell if cell in by_stem else Path(cell).stem for cell in cells]

    header = max(table.texts, key=lambda header: len(by_stem.keys() & stems(header)))
    if not by_stem.keys() & (names := stems(header)):
        if "image" in roles:
            return
        raise InputError(f"no column of {sheet.name} names the .h5 files, such as '{files[0].stem}'. Add one.")
    if twice := next((by_stem[name] for name in names if len(by_stem.get(name, ())) > 1), None):
        raise InputError(f"a slide is in both {twice[0].parent} and {twice[1].parent}. Put {sheet.name} into one.")
    beside = next(by_stem[name][0].parent for name in names if name in by_stem)
    for pixels in roles.get("image", ()):
        table.texts.setdefault("slide", table.texts.pop(pixels))
    table.texts["image"] = [by_stem.get(name, [beside / f"{name}.h5"])[0].as_posix() if name else "" for name in names]
    if "case" not in roles:
        table.texts["case"] = names


def images_or_embeddings(images: list[Path], folder: Path) -> set[Path]:
    """Of all that a folder holds: its embeddings, unless it has other images than the thumbnails of their slides."""
    pixels = {image for image in images if kind_by_name(image) is not Kind.EMBEDDINGS}
    if len(pixels) == len(images):
        return pixels
    embedded = embeddings_in(folder)
    stems = {file.stem for file in embedded}
    return set(embedded or images) if all(e.stem in stems and e.suffix == ".jpg" for e in pixels) else pixels
