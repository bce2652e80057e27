"""Digests that change when a file's content, or the code that reads it, changes."""

import hashlib
import json
import os
import re
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parent.parent
NUMERICAL_LIBRARIES = (
    "numpy scipy numba scikit-image pywavelets opencv-python-headless pillow imagecodecs tifffile openslide-bin "
    "simpleitk pydicom highdicom shapely torch transformers"
)
HEADER_BYTES = 1_000_000


def make_key(*parts: Any) -> str:
    """A digest of plain values."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()


def files_of(path: Path) -> list[Path]:
    """Every file that is read when `path` is: those in a folder, or a file and its companions."""
    if path.is_dir():
        found = (Path(folder, name) for folder, _, names in os.walk(path, followlinks=True) for name in names)
        return sorted(file for file in found if not file.name.startswith(".") and file.is_file())
    if not path.is_file():
        raise FileNotFoundError(path)
    return [path, *(file for companion in _companions(path) if companion.exists() for file in files_of(companion))]


def _companions(path: Path) -> list[Path]:
    suffix = path.suffix.lower()
    if suffix == ".mrxs":
        return [path.with_suffix("")]
    if suffix == ".hdr":
        return [path.with_suffix(".img"), path.with_suffix(".img.gz")]
    if suffix not in (".mhd", ".nhdr", ".vms", ".vmu"):
        return []
    with path.open("rb") as file:
        header = os.fsdecode(file.read(HEADER_BYTES))
    siblings = [sibling for sibling in sorted(path.parent.iterdir()) if sibling.suffix.lower() != suffix]
    if "%" in header:  # slices named by a pattern
        return [sibling for sibling in siblings if sibling.is_file()]
    values = (re.split("[=:]", line, maxsplit=1)[-1].strip() for line in header.splitlines())
    named = [path.parent / value for value in values if value and len(value) < 250 and "\0" not in value]
    return [file for file in named if file.is_file() and file.suffix.lower() != suffix]


def content_digest(path: Path) -> str:
    """A digest of all that `path` holds, whatever it is called. Raises `OSError` if that cannot be read."""
    digests = []
    for file in files_of(path):
        with file.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return digests[0] if len(digests) == 1 else make_key(sorted(digests))


def last_change(path: Path) -> list[tuple[int, int]]:
    """Compared before and after work, this tells whether the files were written to meanwhile."""
    return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files_of(path))]


@cache
def code_version(modality: str) -> str:
    """A digest of the source that computes a modality's features, and of the versions of the libraries under it."""
    sources = [file for part in ("core", modality) for file in sorted((PACKAGE / part).rglob("*.py"))]
    sources += [PACKAGE / "study" / name for name in ("modality.py", "extraction.py", "describing.py")]
    return make_key([content_digest(file) for file in sources], [*map(_version, NUMERICAL_LIBRARIES.split())])


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return ""
