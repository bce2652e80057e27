"""Read a file of settings: a recipe, or PyRadiomics' parameters."""

from collections.abc import Hashable
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from gleason.core.errors import InputError

MAX_YAML_BYTES = 1_000_000


class _StrictLoader(yaml.SafeLoader):
    """Refuses a setting given twice, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    """The settings in a YAML file."""
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise ValueError(f"it is over {MAX_YAML_BYTES:,} bytes, so it is no settings file.")
        settings = deepcopy(_parsed(path.read_bytes()))
    except yaml.MarkedYAMLError as error:
        raise InputError(_why_no_yaml(path, error)) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path.name} cannot be read as YAML in UTF-8: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path.name} must hold lines of the form 'name: value'.")
    return settings


@lru_cache(maxsize=16)  # parsing takes longer than a lesion's features
def _parsed(content: bytes) -> Any:
    return yaml.load(content, _StrictLoader)


def _why_no_yaml(path: Path, error: yaml.MarkedYAMLError) -> str:
    """Names what an editor does not show."""
    lines = [mark.line for mark in (error.context_mark, error.problem_mark) if mark] or [0]
    suspect = b"".join(path.read_bytes().splitlines()[min(lines) : max(lines) + 1])
    unseen = {b"\t": "a tab", "\xa0".encode(): "a no-break space"}
    remedy = "".join(f" Replace {name} there with plain spaces." for mark, name in unseen.items() if mark in suspect)
    where = " to ".join(str(line + 1) for line in sorted(set(lines)))
    return f"{path.name} cannot be read as YAML, at line {where}: {error.problem}.{remedy}"
