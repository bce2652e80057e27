"""Which column of a manifest is which, whatever its author called it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

SEQUENCE_PREFIX = "image_"

# The better name comes first. Names are compared without case, spaces and punctuation.
NAMES = {
    role: names.split()
    for role, names in {
        "case": "case caseid casename",
        "patient": "patient patientid patientno patientnr patientnumber patid subject subjectid pid mrn patients",
        "label": "label labels gleasonscore gleason gs isup isupgrade isupgradegroup gradegroup gleasongradegroup "
        "isupgg gg ggg gleasongrade gleasonpattern pattern grade class significant cspca cancer",
        "site": "site siteid center centre centerid centreid institution hospital dataprovider",
        "image": "image imagepath imagefile imagefilename images imagename filepath path file filename "
        "slidepath slidefile tilepath tilefile",
        "mask": "mask maskpath maskfile maskfilename masks segmentation segmentationpath segmentationfile",
        "roi": "roi roiname roilabel masklabel",
        "mpp": "mpp μmpx umpx μmperpx umperpx μmpixel umpixel mppμmpx mppumpx micronsperpixel micrometresperpixel "
        "mppμm mppum μmperpixel umperpixel pixelsizeμm pixelsizeum resolutionμmpx resolutionumpx",
    }.items()
}
ROLES = tuple(NAMES)
ALL_NAMES = {name for names in NAMES.values() for name in names}
# `image_<word>` names an MRI sequence, unless the word says something about an image.
NOT_SEQUENCES = re.compile(
    r"id|ids|uid|no|nr|number|index|count|name|path|file|filename|folder|dir|url|type|kind|format|date|time|size|width|"
    r"height|quality|notes?|comments?|source|label|description|resolution|scale|mpp|spacing|magnification|hash|md5"
)
NUMBER = re.compile(r"[-+−<>≤≥~]? ?[.,]?\d[\d.,' ]*(e[-+]?\d+)?")
PLACEHOLDER = re.compile(r"\W*(units?|n/?a|none|text|string)?\W*")
_UNIT = r"(?:[kdcmμunp]?(?:m|g|l|s|mol|i?u)|cc|mmhg|px|pixels?|voxels?|hu|hz|t|y|yrs?|years?|months?|days?|%|a\.?u\.?)"
UNIT = re.compile(rf"[\[(].*[a-zμ%].*[\])]|(?:[x×]? ?10\^?[-−]\d ?|in |1/)?(?:{_UNIT}(?:\^?[-−]?\d)?[ /·*]*){{1,4}}")


def squeezed(header: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header).casefold())


def sequence_of(header: str) -> str:
    """`t2` for `image_t2` or `Image T2`; "" for any other kind of header."""
    found = re.fullmatch(r"image[ _-]([a-z0-9]+(?:[ _-][a-z0-9]+)*)", header.strip().casefold())
    words = re.split("[ _-]", found[1]) if found else []
    return "" if any(map(NOT_SEQUENCES.fullmatch, words)) else "_".join(words)


def image_columns(columns: Iterable[str]) -> dict[str, str]:
    """{sequence: column} of a cohort; the sequence of `image` is ""."""
    return {
        sequence_of(column): column
        for column in columns
        if column == "image" or (sequence_of(column) and column == SEQUENCE_PREFIX + sequence_of(column))
    }


def series_column(sequence: str) -> str:
    """The column that says which volume of a DICOM folder is this sequence."""
    return f"series_{sequence}" if sequence else "series"


def is_known(header: str) -> bool:
    return bool(sequence_of(header)) or squeezed(header) in ALL_NAMES


def find_roles(headers: Iterable[str]) -> dict[str, list[str]]:
    """For each role, the headers with the best claim to it. More than one is a tie."""
    by_name: dict[str, list[str]] = {}
    roles: dict[str, list[str]] = {}
    for header in headers:
        by_name.setdefault(squeezed(header), []).append(header)
        if sequence := sequence_of(header):
            roles.setdefault(SEQUENCE_PREFIX + sequence, []).append(header)
    has_sequences = bool(roles)
    for column in map(series_column, ["", *map(sequence_of, roles)]):
        if squeezed(column) in by_name:
            roles[column] = by_name[squeezed(column)]
    for role, names in NAMES.items():
        for name in names[:1] if role == "image" and has_sequences else names:
            if name in by_name:
                roles[role] = [role] if role in by_name[name] else by_name[name]
                break
    return roles


def is_row_of_units(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first of the rows below the header gives units, such as ng/mL, and no case."""
    cells = [unicodedata.normalize("NFKC", cell[:100]).casefold().strip() for cell in next(iter(rows), ())]
    first, roles = dict(zip(headers, cells, strict=False)), find_roles(headers)
    images = list(image_columns(roles).values())
    naming = [header for role in (*images, "case", "patient", "label") for header in roles.get(role, ())]
    nameless = bool(naming) and all(PLACEHOLDER.fullmatch(first.get(header, "")) for header in naming)
    if not any(cells) or (nameless and images):
        return any(cells)
    if any(map(NUMBER.fullmatch, cells)) or any(re.search(r"\d", first.get(header, "")) for header in naming):
        return False
    # In a row that names nobody, any word above numbers is taken for a unit.
    units = [at for at, cell in enumerate(cells) if UNIT.fullmatch(cell) or (nameless and re.match(r"[^\d<>]", cell))]
    return any(NUMBER.fullmatch(row[at].strip()) for row in rows[1:] for at in units if at < len(row))
