"""Fitted objects as JSON and plain arrays, so that opening a model never runs code from it."""

import dataclasses
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from gleason.core.errors import InputError
from gleason.learn.catalogue import LEARNERS

_TAGGED: dict[str, type["Stored"]] = {}


class Stored:
    """Base of frozen dataclasses that go into a model file.

    Fields hold arrays, numbers, text, None, other `Stored` objects, and tuples or text-keyed dicts of those.
    `__post_init__` calls `require` on every shape and index, since a file may be damaged.
    The `tag` and the fields' names are part of the file format; the class may move and change its name.
    """

    tag: ClassVar[str] = ""
    holds_rows: ClassVar[bool] = False  # whether training rows can be read back from its arrays

    def __init_subclass__(cls, tag: str = "") -> None:
        cls.tag = tag
        if tag:
            _TAGGED[tag] = cls


def require(condition: Any, what: str) -> None:
    if not condition:
        raise InputError(what)


def holds_rows(value: Any) -> bool:
    """Whether any part of a fitted object holds training rows."""
    if isinstance(value, Stored):
        return value.holds_rows or holds_rows(vars(value))
    parts = value.values() if isinstance(value, Mapping) else value if isinstance(value, tuple | list) else ()
    return any(map(holds_rows, parts))


def flatten(value: Any, arrays: list[np.ndarray]) -> Any:
    """`value` as JSON, with its arrays appended to `arrays` and named by their position there."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, Stored):
        if not (value.tag and dataclasses.is_dataclass(value)):
            raise InputError(
                "a model that holds your own estimator cannot be saved, because model files hold no pickle. "
                "Use it in this Python process, or train with a built-in learner."
            )
        fields = {field.name: flatten(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
        return {"object": value.tag, "fields": fields}
    if isinstance(value, Mapping):
        return {"mapping": {key: flatten(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [flatten(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def restore(value: Any, arrays: list[np.ndarray], catalogue: Iterable[str] = ()) -> Any:
    """The inverse of `flatten`. Tags are sought among the learners, and in `catalogue`'s modules.

    Damage raises an `InputError`.
    """
    entries = ["gleason.learn.fusion", "gleason.learn.adaptation.correction", *catalogue, *LEARNERS.values()]
    try:
        return _restore(value, arrays, [entry.partition(":")[0] for entry in entries])
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:  # a part of the wrong kind
        raise InputError(f"a part of the model is damaged: {error}") from None


def _restore(value: Any, arrays: list[np.ndarray], modules: list[str]) -> Any:
    if isinstance(value, list):
        return tuple(_restore(item, arrays, modules) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        require(0 <= value["array"] < len(arrays), "an array is missing")
        array = arrays[value["array"]]
        require(array.dtype.kind in "biuf" and not np.isnan(array).any(), "an array holds something other than numbers")
        return array
    if "mapping" in value:
        return {key: _restore(item, arrays, modules) for key, item in value["mapping"].items()}
    tag = value["object"]
    while tag not in _TAGGED and modules:  # one by one, since some are slow to import
        import_module(modules.pop(0))
    require(tag in _TAGGED, f"'{tag}' is no part of a model")
    return _TAGGED[tag](**{field: _restore(item, arrays, modules) for field, item in value["fields"].items()})
