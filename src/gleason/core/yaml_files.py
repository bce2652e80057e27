"""Read a file of settings: a recipe, or PyRadiomics' parameters."""

import re
from collections.abc import Hashable
from copy import deepcopy
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from gleason.core.errors import InputError

MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 100_000  # with every alias written out
# Text copied from a web page brings spaces that YAML takes for letters. Within quotation marks they are meant.
UNSEEN = re.compile(r"""("[^"\n]*"|'[^'\n]*')|[\xa0\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]""")


class _StrictLoader(yaml.SafeLoader):
    """Refuses a setting given twice, where PyYAML would silently keep the last."""

    def construct_document(self, node: yaml.Node) -> Any:
        # Aliases of aliases multiply, so that a few lines can stand for billions of values, or hold themselves.
        waiting, values, characters = [node], 0, 0
        while waiting:
            each = waiting.pop()
            if isinstance(each, yaml.ScalarNode):
                characters += len(each.value)
            else:
                waiting += each.value if isinstance(each, yaml.SequenceNode) else chain.from_iterable(each.value)
            if (values := values + 1) + len(waiting) > MAX_YAML_VALUES or characters > MAX_YAML_BYTES:
                raise OverflowError
        return super().construct_document(node)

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
    except OverflowError:
        raise InputError(
            f"{path.name} is over the limit of {MAX_YAML_VALUES:,} values once its aliases (*name) are written out."
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path.name} cannot be read as YAML in UTF-8: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path.name} must hold lines of the form 'name: value'.")
    return settings


@lru_cache(maxsize=16)  # parsing takes longer than a lesion's features
def _parsed(content: bytes) -> Any:
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    return yaml.load(UNSEEN.sub(lambda found: found[1] or (" " if found[0].isspace() else ""), text), _StrictLoader)


def _why_no_yaml(path: Path, error: yaml.MarkedYAMLError) -> str:
    """Names what an editor does not show."""
    lines = [mark.line for mark in (error.context_mark, error.problem_mark) if mark] or [0]
    suspect = b"".join(path.read_bytes().splitlines()[min(lines) : max(lines) + 1])
    remedy = " Replace a tab there with plain spaces." * (b"\t" in suspect)
    where = " to ".join(str(line + 1) for line in sorted(set(lines)))
    return f"{path.name} cannot be read as YAML, at line {where}: {error.problem}.{remedy}"
