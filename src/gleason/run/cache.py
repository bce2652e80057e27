"""The feature cache: a file for each key. It may lose entries at any time, but never gives a wrong one."""

import hashlib
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from gleason.core.digests import content_digest, make_key
from gleason.core.errors import InputError
from gleason.run.options import RunOptions

ENTRY_NAME = re.compile(r"[0-9a-f]{64}\.gleason-cache(\.[0-9a-f]{8})?")
CHECKSUM_BYTES = 32
PACKAGE = Path(__file__).parent.parent
NUMERICAL_LIBRARIES = (
    "numpy scipy numba scikit-image pywavelets opencv-python-headless pillow imagecodecs tifffile openslide-bin "
    "simpleitk pydicom nibabel shapely torch transformers"
)


@dataclass(frozen=True)
class Cache:
    """Plain JSON notes and one array, under a key from `make_key`. Any number of runs may share it."""

    folder: Path

    def get(self, key: str) -> tuple[Any, np.ndarray] | None:
        """None if the entry is missing or damaged."""
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        body = content[CHECKSUM_BYTES:]
        if content[:CHECKSUM_BYTES] != _checksum(key, body):
            return None
        stream = io.BytesIO(body)
        values = np.load(stream, allow_pickle=False)
        return json.loads(zlib.decompress(stream.read())), values

    def put(self, key: str, notes: Any, values: np.ndarray) -> bool:
        """Whether it was stored: a full or read-only disk costs the next run time, and this one nothing."""
        stream = io.BytesIO()
        np.save(stream, values, allow_pickle=False)
        body = stream.getvalue() + zlib.compress(json.dumps(notes).encode(), 1)
        path = self._path(key)
        temporary = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(_checksum(key, body) + body)
            temporary.replace(path)
        except OSError:
            with suppress(OSError):
                temporary.unlink()
            return False
        return True

    def size(self) -> tuple[int, int]:
        """The number of entries, and their bytes."""
        sizes = []
        for path in self._entries():
            with suppress(FileNotFoundError):
                sizes.append(path.stat().st_size)
        return len(sizes), sum(sizes)

    def clear(self) -> int:
        """Remove the entries, and nothing else that the folder holds. Returns how many there were."""
        entries = list(self._entries())
        for path in entries:
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise InputError(f"cannot remove {path}: {error.strerror}.") from None
        for shelf in {path.parent for path in entries}:
            with suppress(OSError):
                shelf.rmdir()
        return len(entries)

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.gleason-cache"

    def _entries(self) -> Iterator[Path]:
        return (path for path in self.folder.glob("[0-9a-f][0-9a-f]/*") if ENTRY_NAME.fullmatch(path.name))


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()


def cache_at(folder: str | Path | None = None) -> Cache:
    """The cache in `folder`, else in `GLEASON_CACHE`, else in the user's cache folder."""
    folder = folder or os.environ.get("GLEASON_CACHE") or user_cache_path("gleason", appauthor=False)
    return Cache(Path(folder).expanduser().absolute())


def cache_of(options: RunOptions) -> Cache | None:
    if not options.cache:
        return None
    return cache_at(None if options.cache is True else options.cache)


@cache
def code_version(modality: str) -> str:
    """A digest of the source that computes a modality's features, and of the versions of the libraries under it."""
    sources = [file for part in ("core", modality) for file in sorted((PACKAGE / part).rglob("*.py"))]
    sources += [PACKAGE / "features" / name for name in ("modality.py", "extraction.py", "batches.py")]
    return make_key([content_digest(file) for file in sources], [*map(_version, NUMERICAL_LIBRARIES.split())])


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return ""
