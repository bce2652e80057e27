"""Fitted objects as JSON and plain arrays, so that opening a model never runs code from it."""

import dataclasses
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from gleason.core.errors import InputError

_PACKAGE = "gleason.learn."


class Stored:
    """Base of frozen dataclasses that go into a model file.

    Fields hold arrays, numbers, text, None, other `Stored` objects, and tuples or text-keyed dicts of those.
    `__post_init__` calls `require` on every shape and index, since a file may be damaged.
    Module, class and field names are part of the file format.
    """


def require(condition: Any, what: str) -> None:
    if not condition:
        raise InputError(what)


def flatten(value: Any, arrays: list[np.ndarray]) -> Any:
    """`value` as JSON, with its arrays appended to `arrays` and named by their position there."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, Stored):
        kind = type(value)
        if not (dataclasses.is_dataclass(value) and kind.__module__.startswith(_PACKAGE)):
            raise InputError(
                "a model that holds your own estimator cannot be saved, because model files hold no pickle. "
                "Use it in this Python process, or train with a built-in learner."
            )
        fields = {field.name: flatten(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
        return {"object": f"{kind.__module__.removeprefix(_PACKAGE)}.{kind.__name__}", "fields": fields}
    if isinstance(value, Mapping):
        return {"mapping": {key: flatten(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [flatten(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def restore(value: Any, arrays: list[np.ndarray]) -> Any:
    """The inverse of `flatten`. Damage raises an `InputError`."""
    try:
        return _restore(value, arrays)
    except InputError:
        raise
    except (ImportError, AttributeError, LookupError, TypeError, ValueError) as error:  # a part of the wrong kind
        raise InputError(f"a part of the model is damaged: {error}") from None


def _restore(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, list):
        return tuple(_restore(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        require(0 <= value["array"] < len(arrays), "an array is missing")
        array = arrays[value["array"]]
        require(array.dtype.kind in "biuf" and not np.isnan(array).any(), "an array holds something other than numbers")
        return array
    if "mapping" in value:
        return {key: _restore(item, arrays) for key, item in value["mapping"].items()}
    module, _, name = value["object"].rpartition(".")
    kind = getattr(import_module(_PACKAGE + module), name)
    require(isinstance(kind, type) and issubclass(kind, Stored), f"'{value['object']}' is no part of a model")
    return kind(**{field: _restore(item, arrays) for field, item in value["fields"].items()})
