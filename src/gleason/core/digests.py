"""Digests that change when the content of a file, or of its companions, changes."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

HEADER_BYTES = 1_000_000
LEAST_SPREAD = 0.02  # relative to the values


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
    companions = [files_of(each) if each.is_dir() else [each] for each in _companions(path) if each.exists()]
    return [path, *(file for files in companions for file in files)]


def _companions(path: Path) -> list[Path]:
    suffix = path.suffix.lower()
    if suffix == ".mrxs":
        return [path.with_suffix("")]
    if pair := re.fullmatch(r"(.*)\.(hdr|img)(\.gz)?", path.name, re.IGNORECASE):
        ends = (".hdr", ".HDR", ".hdr.gz", ".img", ".IMG", ".img.gz", ".mat")
        return [path.with_name(pair[1] + end) for end in ends if pair[1] + end != path.name]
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


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def content_digest(path: Path) -> str:
    """A digest of all that `path` holds, whatever it is called. Raises `OSError` if that cannot be read."""
    digests = [*map(file_digest, files_of(path))]
    return digests[0] if len(digests) == 1 else make_key(sorted(digests))


def last_change(path: Path) -> list[tuple[int, int]]:
    """Compared before and after work, this tells whether the files were written to meanwhile."""
    return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files_of(path))]


def pixel_fingerprint(pixels: np.ndarray) -> str:
    """The same for the same decoded values, whatever the file's type and orientation. Empty for a flat image."""
    flat = pixels.ravel(order="K")
    moments = flat.sum(dtype=float), np.einsum("i,i", flat, flat, dtype=float), flat.min(), flat.max()
    if not np.isfinite(moments).all() or moments[1] - moments[0] ** 2 / flat.size < LEAST_SPREAD**2 * moments[1]:
        return ""
    return " ".join([*(f"{side}" for side in sorted(pixels.shape)), *(f"{float(each):.12g}" for each in moments)])
