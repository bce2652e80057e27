"""The columns of a cohort under their own names, with their values in one spelling."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import get_args

from gleason.cohort.headers import find_roles, image_columns, squeezed
from gleason.cohort.labels import holds_sums, parse_label
from gleason.cohort.tables import Table, parse_number
from gleason.core.case import Status
from gleason.core.errors import InputError, suggest
from gleason.core.features import feature_columns
from gleason.core.public import at_home
from gleason.core.reasons import Reason

MPP_RANGE = (0.01, 100.0)
OUTPUT_COLUMNS = ("status", "message", "predicted", "repeat", "fold")
RENAMED_PREFIX = "own_"
OTHER_DIAGNOSIS = "label_other"
UNSEEN = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")

Texts = dict[str, list[str]]
Faults = Iterator[tuple[int, str]]  # a row's position, and what is wrong with it


def find_column(name: str, headers: list[str], source: str) -> str:
    for header in sorted(headers, key=lambda header: header != name):
        if squeezed(header) == squeezed(name):
            return header
    raise InputError(f"{source} has no column '{name}'. {suggest(name, headers)}")


def name_columns(table: Table, source: str, label: str | None) -> tuple[Texts, str]:
    """The text columns under the names that a cohort uses, and the header that the labels came under."""
    texts = dict(table.texts)
    label = label and find_column(label, list(texts), source)
    roi = {"roi": ["Label"]} if label != "Label" and _is_pyradiomics_batch(texts) else {}
    roles = find_roles(header for header in texts if not (roi and header == "Label")) | roi
    if label:
        roles.pop("label", None)
    for role, headers in roles.items():
        if len(headers) > 1:
            raise InputError(f"{source}: the columns {' and '.join(map(repr, headers))} both mean '{role}'. Keep one.")
    names = {headers[0]: role for role, headers in roles.items()}
    is_extracted = bool(table.feature_names) and set(texts.get("status", ["?"])) <= set(get_args(Status))
    for header in texts:
        if header in OUTPUT_COLUMNS[2 * is_extracted :] or (header == "label" and label not in (None, "label")):
            names[header] = RENAMED_PREFIX + header
        elif feature_columns([header]):  # named like a feature, but none
            names[header] = re.sub("_+", "_", header)
    named: Texts = {}
    for header, cells in texts.items():
        name = names.get(header, header)
        while name in named:
            name = RENAMED_PREFIX + name
        named[name] = cells
    if is_extracted:
        named.setdefault("message", [""] * len(table.rows))
    label_header = label or roles.get("label", [""])[0]
    parts = [
        f"gleason{part}(pattern|grade)?|{part}(gleason(pattern|grade)?|pattern)" for part in ("primary", "secondary")
    ]
    pair = [header for part in parts for header in texts if re.fullmatch(part, squeezed(header))]
    if label:
        named["label"] = texts[label]
    elif not label_header and len(pair) == 2:
        named["label"] = [f"{a}+{b}" if a or b else "" for a, b in zip(texts[pair[0]], texts[pair[1]], strict=True)]
    for role in [*roles, "label"]:
        if role in named:
            named[role] = [_bare(cell) for cell in named[role]]
            if role in ("patient", "site"):
                named[role] = [unicodedata.normalize("NFC", cell) for cell in named[role]]
    return named, label_header or "label"


def _bare(cell: str) -> str:
    """Without the unseen marks that pasting leaves, and the quotes of Windows' "Copy as path"."""
    cell = (cell if cell.isascii() else UNSEEN.sub("", cell)).strip()
    return cell[1:-1] if len(cell) > 2 and cell[0] == cell[-1] == '"' and cell.count('"') == 2 else cell


def _is_pyradiomics_batch(texts: Texts) -> bool:
    """In PyRadiomics' batch file, `Label` is the value of the region in the mask."""
    return (
        {"Image", "Mask", "Label"} <= set(texts)
        and "roi" not in find_roles(texts)
        and all(re.fullmatch(r"\s*([1-9]\d*)?\s*", cell) for cell in texts["Label"])
    )


def _respell(texts: Texts, column: str, spell: Callable[[str], str]) -> dict[int, InputError]:
    """Spell each distinct cell once. Those that cannot be spelt are left empty, and their errors returned by row."""
    cells, spelt, errors = texts[column], {}, {}
    for text in set(cells):
        try:
            spelt[text] = spell(text)
        except InputError as error:
            errors[text] = error
    texts[column] = [spelt.get(text, "") for text in cells]
    return {row: errors[text] for row, text in enumerate(cells) if text in errors}


def spell_labels(texts: Texts, header: str, other_diagnoses: bool = False) -> Faults:
    """With `other_diagnoses`, a label such as HGPIN is no fault, and moves to a column of its own."""
    if (given := texts.get("label")) is None:
        return
    errors = _respell(texts, "label", partial(parse_label, header=header, among_sums=holds_sums(set(given))))
    if others := {row for row, error in errors.items() if other_diagnoses and error.reason is Reason.NO_GRADE}:
        texts[OTHER_DIAGNOSIS] = [text if row in others else "" for row, text in enumerate(given)]
    yield from ((row, str(error)) for row, error in errors.items() if row not in others)
    if texts.get(f"{RENAMED_PREFIX}label") == texts["label"]:
        del texts[f"{RENAMED_PREFIX}label"]


def parse_mpp(text: str) -> str:
    try:
        value = parse_number(re.sub(r"\s*(mpp|[µμu]m(\s*/\s*(px|pixel))?)$", "", text))
    except ValueError:
        value = 0.0
    if value != value:
        return ""
    if not MPP_RANGE[0] <= value <= MPP_RANGE[1]:
        raise InputError(
            f"mpp is '{text:.40}', but must be micrometres per pixel, from {MPP_RANGE[0]} to {MPP_RANGE[1]:g}. "
            "A 20x scan has about 0.5."
        )
    return f"{value:.15g}" if float(f"{value:.15g}") == value else repr(value)


def spell_scales(texts: Texts, default: float | None, count: int) -> Faults:
    """`default` serves the rows that give no scale."""
    fallback = "" if default is None else parse_mpp(str(default).replace("nan", "NaN?"))
    if fallback or "mpp" in texts:
        texts.setdefault("mpp", [""] * count)
        errors = _respell(texts, "mpp", lambda text: parse_mpp(text) or fallback)
        yield from ((row, str(error)) for row, error in errors.items())


def fill_masks(texts: Texts, mask: str | Path, count: int) -> None:
    """`mask` is the name of a column, or a file that serves the rows without a mask."""
    if str(mask) in texts:
        texts["mask"] = [cell.strip() for cell in texts[str(mask)]]
    elif (path := at_home(mask)).exists():
        texts["mask"] = [cell or str(path.absolute()) for cell in texts.get("mask", [""] * count)]
    else:
        raise InputError(f"the mask {mask} does not exist.")


def refuse_masks_by_sequence(texts: Texts, source: str) -> None:
    """`mask_adc` beside `image_adc` looks as if it were used."""
    unused = {squeezed(f"mask_{sequence}") for sequence in image_columns(texts) if sequence}
    if header := next((header for header in texts if squeezed(header) in unused), None):
        raise InputError(
            f"{source} has the column '{header}', but one mask serves every sequence, in physical space. "
            "Choose its column with --mask COLUMN."
        )


def fill_patients(texts: Texts, pattern: str) -> Faults:
    """Patients from file names (from paths, if the pattern has a `/`): its first group, else all that it matches."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError(f"the patient pattern '{pattern}' is no regular expression: {error}. Try '^[^_]+'.") from None
    paths = texts[next(iter(image_columns(texts).values()), "case")]
    patients = list(texts.get("patient", [""] * len(paths)))
    for row, path in enumerate(paths):
        path = path.replace("\\", "/")
        name = path if "/" in pattern else PurePosixPath(path).name
        if not patients[row] and (found := compiled.search(name)):
            patients[row] = found[compiled.groupindex.get("patient", min(compiled.groups, 1))] or ""
        if not patients[row]:
            yield row, f"the pattern '{pattern}' finds no patient in '{name}'."
    texts["patient"] = patients


def fill_cases(texts: Texts, rows: list[int]) -> Faults:
    """A row without an id is known by its image, and where rows share that, by its region as well."""
    given = texts.get("case", [""] * len(rows))
    images = [texts[column] for column in image_columns(texts).values()]
    first_row: dict[str, int] = {}
    ids = [case or next(filter(None, paths), f"row {row}") for case, row, *paths in zip(given, rows, *images)]  # noqa: B905
    for column in ("roi", "mask", "series"):
        cells: dict[str, set[str]] = {}
        for name, cell in zip(ids, texts.get(column, ()), strict=False):
            cells.setdefault(name, set()).add(cell)
        for row, cell in enumerate(texts.get(column, ())):
            if cell and not given[row] and len(cells[ids[row]]) > 1:
                ids[row] += f" [{column} {cell}]"
    for row, name in enumerate(ids):
        if name in first_row and given[row]:
            yield (
                row,
                f"row {rows[first_row[name]]} has the case id '{name}' too. Give each row an id of its own, "
                "or name the column 'patient' if that is what it holds.",
            )
        while ids[row] in first_row:
            ids[row] += f" [{rows[row] or row + 1}]"
        first_row[ids[row]] = row
    texts["case"] = ids
