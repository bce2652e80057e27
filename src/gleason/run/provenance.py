"""What is needed to repeat a run."""

import platform
import shlex
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from os import PathLike
from os.path import isfile
from pathlib import Path
from typing import Any

from gleason.core.digests import content_digest

LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "pandas", "opencv-python-headless", "simpleitk")


def provenance(command: str, inputs: Iterable[Any], options: Mapping[str, Any]) -> dict[str, str]:
    """{what: text}. `inputs` and the values of `options` are as the user gave them; None is a default."""
    inputs = list(inputs)
    words = ["gleason", command, *map(_word, inputs)]
    for name, given in options.items():
        for value in given if isinstance(given, list | tuple) else [] if given is None else [given]:
            words += [f"--{name.replace('_', '-')}", _word(value)]
            inputs.append(value)
    files = dict.fromkeys(Path(each) for each in inputs if isinstance(each, str | PathLike) and isfile(each))  # noqa: PTH113
    return {
        "Command": shlex.join(words),
        **{
            f"SHA-256 of {_word(path)}": content_digest(path)
            for path in list(files)[:10]
            if path.stat().st_size < 2**28
        },
        "Date": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "gleason": version("gleason"),
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "Libraries": ", ".join(f"{name} {version(name)}" for name in LIBRARIES),
    }


def _word(value: Any) -> str:
    """A page is passed on, and an absolute path tells of its user and their folders."""
    if isinstance(value, str | PathLike) and Path(value).is_absolute():
        return Path(value).name
    return str(value) if isinstance(value, str | PathLike | int | float) else f"<{type(value).__name__} in Python>"
