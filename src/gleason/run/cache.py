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
from gleason.core.public import at_home
from gleason.run.options import RunOptions

ENTRY_NAME = re.compile(r"[0-9a-f]{64}\.gleason-cache(\.[0-9a-f]{8})?")
CHECKSUM_BYTES = 32
DEFAULT_LIMIT_GB = 10
TRIMMED_TO = 0.9  # of the limit
TRIMS_PER_FILL = 100  # how often the size is looked at while as many bytes as the limit are written
BLOCK_BYTES = 4096  # the least that a file takes on disk
PACKAGE = Path(__file__).parent.parent
# All that decode or compute under a feature, with the other builds that may be installed in their place.
NUMERICAL_LIBRARIES = (
    "numpy scipy numba llvmlite scikit-image pywavelets shapely simpleitk pydicom nibabel deflate h5py pillow "
    "imagecodecs tifffile openslide-bin openslide-python opencv-python-headless opencv-python opencv-contrib-python "
    "opencv-contrib-python-headless onnxruntime onnxruntime-gpu torch torchvision transformers timm safetensors"
)
# Beside `core` and the modality's own folder, what has a say in a row.
SHARED_SOURCES = "features/modality.py features/extraction.py features/batches.py cohort/headers.py slides/scene.py"


@dataclass(frozen=True)
class Cache:
    """Plain JSON notes and one array, under a key from `make_key`. Any number of runs may share it."""

    folder: Path
    limit_bytes: float = DEFAULT_LIMIT_GB * 1e9

    def get(self, key: str) -> tuple[Any, np.ndarray] | None:
        """None if the entry is missing or damaged."""
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        body = content[CHECKSUM_BYTES:]
        if content[:CHECKSUM_BYTES] != _checksum(key, body):
            return None
        with suppress(OSError):
            os.utime(self._path(key))  # what is in use is the last to go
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
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            path.parent.mkdir(0o700, exist_ok=True)
            temporary.touch(0o600)
            temporary.write_bytes(_checksum(key, body) + body)
            temporary.replace(path)
        except OSError:
            with suppress(OSError):
                temporary.unlink()
            return False
        # The key serves as a die, so that processes need share no count of what they have written.
        if int(key[-8:], 16) / 16**8 * self.limit_bytes <= TRIMS_PER_FILL * max(len(body), BLOCK_BYTES):
            self.trim()
        return True

    def trim(self) -> None:
        """If the cache nears its limit, remove the entries that were used longest ago."""
        entries = [(each.st_mtime_ns, max(each.st_size, BLOCK_BYTES), path) for path, each in self._entries()]
        excess = sum(size for _, size, _ in entries) - TRIMMED_TO * self.limit_bytes
        for _, size, path in sorted(entries):
            if excess <= 0:
                break
            excess -= size
            with suppress(OSError):
                path.unlink()

    def make_private(self) -> None:
        """Close a cache that others can read. A folder that holds other files too stays as it is."""
        with suppress(OSError):
            if os.name != "posix" or not self.folder.stat().st_mode & 0o077:
                return
            shelves = [each for each in self.folder.glob("[0-9a-f][0-9a-f]/") if each.stat().st_mode & 0o077]
            for shelf in shelves:
                files = list(shelf.iterdir())
                for entry in (entries := [file for file in files if ENTRY_NAME.fullmatch(file.name)]):
                    entry.chmod(0o600)
                if entries and entries == files:
                    shelf.chmod(0o700)
            if all(re.fullmatch("[0-9a-f]{2}|encoders", each.name) for each in self.folder.iterdir()):
                self.folder.chmod(0o700)

    def size(self) -> tuple[int, int]:
        """The number of entries, and their bytes."""
        sizes = [status.st_size for _, status in self._entries()]
        return len(sizes), sum(sizes)

    def clear(self) -> int:
        """Remove the entries, and nothing else that the folder holds. Returns how many there were."""
        entries = [path for path, _ in self._entries()]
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

    def _entries(self) -> Iterator[tuple[Path, os.stat_result]]:
        for path in self.folder.glob("[0-9a-f][0-9a-f]/*"):
            if ENTRY_NAME.fullmatch(path.name):
                with suppress(OSError):  # another run has removed it
                    yield path, path.stat()


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()


def cache_at(folder: str | Path | None = None) -> Cache:
    """The cache in `folder`, else in `GLEASON_CACHE`, else in the user's cache folder."""
    folder = folder or os.environ.get("GLEASON_CACHE") or user_cache_path("gleason", appauthor=False)
    given = os.environ.get("GLEASON_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    with suppress(ValueError):
        if float(given) > 0:
            return Cache(at_home(folder).absolute(), float(given) * 1e9)
    raise InputError(f"GLEASON_CACHE_GB is '{given}', but must be a number of gigabytes above 0, such as 50.")


def cache_of(options: RunOptions) -> Cache | None:
    if not options.cache:
        return None
    chosen = cache_at(None if options.cache is True else options.cache)
    chosen.make_private()
    return chosen


@cache
def code_version(modality: str) -> str:
    """A digest of the source that computes a modality's features, and of the versions of the libraries under it."""
    sources = [file for part in ("core", modality) for file in sorted((PACKAGE / part).rglob("*.py"))]
    sources += sorted((PACKAGE / modality).rglob("*.onnx"))
    sources += [PACKAGE / name for name in SHARED_SOURCES.split()]
    return make_key([content_digest(file) for file in sources], [*map(_version, NUMERICAL_LIBRARIES.split())])


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return ""
