"""What is needed to repeat a run."""

import platform
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from os import PathLike
from os.path import exists, isfile
from pathlib import Path
from typing import Any

from gleason.core.digests import content_digest

LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "pandas", "opencv-python-headless", "simpleitk")


def provenance(command: str, inputs: Iterable[Any], options: Mapping[str, Any]) -> dict[str, str]:
    """{what: text}. `inputs` and the values of `options` are as the user gave them; None is a default."""
    words = list(inputs)
    for name, given in options.items():
        for value in given if isinstance(given, list | tuple) else [] if given is None else [given]:
            words.append(f"--{name.replace('_', '-')}")
            words += [] if value is True else [Path(value) if name == "out" else value]
    paths = [Path(word) for word in words if isinstance(word, PathLike) or (isinstance(word, str) and exists(word))]  # noqa: PTH110
    short = _shortened(paths)
    files = [path for path in short if isfile(path)][:10]  # noqa: PTH113
    shown = (short.get(Path(word), word) if isinstance(word, str | PathLike) else _word(word) for word in words)
    return {
        "Command": shlex.join(["gleason", command, *map(str, shown)]),
        **{f"SHA-256 of {short[path]}": content_digest(path) for path in files if path.stat().st_size < 2**28},
        "Date": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "gleason": version("gleason"),
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "Libraries": ", ".join(f"{name} {version(name)}" for name in LIBRARIES),
    }


def _shortened(paths: list[Path]) -> dict[Path, str]:
    """Of an absolute path, only the last parts that tell it from the others, since pages are passed on."""
    tails = {path: ["/".join(path.parts[-n:]) for n in range(1, len(path.parts) + 1)] for path in paths}
    counts = Counter(tail for own in tails.values() for tail in own)
    return {
        path: next((tail for tail in own[:-1] if counts[tail] == 1), path.name) if path.is_absolute() else str(path)
        for path, own in tails.items()
    }


def _word(value: Any) -> str:
    return str(value) if isinstance(value, int | float) else f"<{type(value).__name__} in Python>"
