"""The arguments of a public function, held to its annotations."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, wraps
from inspect import Parameter, signature
from numbers import Real
from pathlib import Path
from types import UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

from gleason.core.errors import InputError, suggest

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

WORDS = {
    str: "text", Path: "a path", int: "a whole number", float: "a number", bool: "True or False", type(None): "None",
    Mapping: "a dict", Callable: "a function",
}  # fmt: skip


class _Misfit(Exception):
    pass


def public(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Expands `~` wherever a path is taken, and raises `InputError` for a value of the wrong type."""
    hints, form = cache(lambda: get_type_hints(function)), signature(function)

    @wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        bound = form.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            hint, where = hints().get(name, Any), f"{function.__name__}: `{name}`"
            if form.parameters[name].kind is Parameter.VAR_POSITIONAL:
                bound.arguments[name] = tuple(_argument(each, hint, where) for each in value)
            elif value is not form.parameters[name].default:
                bound.arguments[name] = _argument(value, hint, where)
        return function(*bound.args, **bound.kwargs)

    return checked


def at_home(path: str | os.PathLike) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, this takes a name such as `~old.csv` as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _argument(value: Any, hint: Any, where: str) -> Any:
    try:
        return _fitted(value, hint)
    except _Misfit:
        choices = [choice for each in _options(hint) if get_origin(each) is Literal for choice in get_args(each)]
        if choices and isinstance(value, str):
            raise InputError(f"{where} cannot be '{value}'. {suggest(value, choices)}") from None
        shown = " ".join(repr(value).split())[:60]
        raise InputError(f"{where} takes {_words(hint)}, not {type(value).__name__} ({shown}).") from None


def _options(hint: Any) -> tuple:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _fitted(value: Any, hint: Any) -> Any:
    options = _options(hint)
    if Path in options and isinstance(value, str | os.PathLike):
        if "\0" in (path := os.fsdecode(value)):
            raise _Misfit
        return os.path.expanduser(path) if isinstance(value, str) else at_home(path)  # noqa: PTH111
    if value is None and type(None) in options:
        return None
    plain = value.item() if getattr(value, "shape", None) == () else value  # NumPy's scalars
    for option in options:
        kind = get_origin(option) or option
        if option is Any or (kind is Literal and isinstance(value, str | int) and value in get_args(option)):
            return value
        if kind in (int, float):
            if isinstance(plain, Real) and not isinstance(plain, bool) and (kind is float or plain % 1 == 0):
                return kind(plain)
        elif kind is bool and isinstance(plain, int | None) and plain in (0, 1, None):
            return bool(plain)
        elif kind is not Literal and not _is_list(option) and isinstance(value, kind):
            return _fitted_items(value, *get_args(option)) if kind in (Mapping, dict) and get_args(option) else value
    listable = isinstance(value, Iterator) or (isinstance(value, Iterable) and getattr(value, "ndim", 1) == 1)
    if listable and not isinstance(value, str | bytes | Mapping):
        for option in filter(_is_list, options):
            ordered = sorted(value, key=str) if isinstance(value, set | frozenset) else value
            return [_fitted(each, get_args(option)[0]) for each in ordered]
    raise _Misfit


def _fitted_items(given: Mapping, key_hint: Any, value_hint: Any) -> dict:
    return {_fitted(key, key_hint): _fitted(value, value_hint) for key, value in given.items()}


def _is_list(hint: Any) -> bool:
    kind = get_origin(hint)
    return isinstance(kind, type) and issubclass(kind, Iterable) and not issubclass(kind, Mapping)


def _words(hint: Any) -> str:
    words: list[str] = []
    for option in _options(hint):
        kind = get_origin(option) or option
        if kind is Literal:
            words += map(repr, get_args(option))
        elif _is_list(option):
            words.append("a list of them" if len(words) else f"a list, each {_words(get_args(option)[0])}")
        else:
            words.append(WORDS.get(kind) or f"a {kind.__name__}")
    return " or ".join(words)
