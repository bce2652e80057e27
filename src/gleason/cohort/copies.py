"""Which paths hold the same thing, found by reading as little as possible."""

import os
import stat
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from pathlib import Path

from gleason.core.digests import content_digest, files_of

SAMPLE_BYTES = 2048
SMALLEST_IMAGE_BYTES = 64
BLANK_RANGE = 8  # grey levels


def originals(paths: Iterable[Path]) -> dict[str, str]:
    """For each path, the first of `paths` with the same content. A file that cannot be read equals only itself."""
    first_name: dict[str, str] = {}
    original = {name: first_name.setdefault(os.path.normpath(name), name) for name in map(str, paths)}
    groups = [list(first_name.values())]
    for mark in (_size, _sample, lambda name: content_digest(Path(name))):
        groups = [alike for group in groups for alike in _alike(group, mark)]
    copies = {name: group[0] for group in groups for name in group}
    return {name: copies.get(first, first) for name, first in original.items()}


def _alike(names: list[str], mark: Callable[[str], Hashable]) -> list[list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for name in names:
        with suppress(OSError, ValueError):
            groups.setdefault(mark(name), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def _size(name: str) -> int:
    status = os.stat(name)  # noqa: PTH116
    return status.st_size if stat.S_ISREG(status.st_mode) else sum(f.stat().st_size for f in files_of(Path(name)))


def _sample(name: str) -> int:
    """Of the middle of a file, since headers are often alike."""
    if os.path.isdir(name):  # noqa: PTH112
        return 0
    with open(name, "rb", buffering=0) as file:  # noqa: PTH123
        file.seek(file.seek(0, os.SEEK_END) // 2)
        return hash(file.read(SAMPLE_BYTES))


def shows_nothing(path: Path) -> bool:
    """Blank tiles and failed downloads equal each other without being anybody's image."""
    from PIL import Image

    try:
        if _size(str(path)) < SMALLEST_IMAGE_BYTES:
            return True
        if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
            return False
        with Image.open(path) as image:
            darkest, brightest = (image if image.mode.startswith("I") else image.convert("L")).getextrema()
    except Image.DecompressionBombError:
        return False
    except (OSError, ValueError, SyntaxError):
        return True
    return brightest - darkest < BLANK_RANGE  # type: ignore[operator]
