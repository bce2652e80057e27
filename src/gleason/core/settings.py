"""Validated settings, and the catalogues that turn a name in a recipe into an object."""

from collections.abc import Collection, Mapping
from datetime import date
from pkgutil import resolve_name
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator, model_validator

from gleason.core.errors import InputError, suggest


class Settings(BaseModel):
    """Base of everything that a recipe configures: immutable, and deaf to no misspelling."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_names(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in given if isinstance(given, Mapping) else ():
            if name not in known:
                raise ValueError(f"unknown setting '{name}'. {suggest(str(name), known)}")
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _as_it_was_meant(cls, given: Any, info: ValidationInfo) -> Any:
        """An empty setting is its default, a choice may be in either case, and one value is a list of one."""
        field = cls.model_fields[str(info.field_name)]
        if given is None and not field.is_required() and not _may_be_none(field.annotation):
            return field.get_default(call_default_factory=True)

        def spelt(value: Any) -> Any:
            return spelt_as_in(_choices(field.annotation), value) if isinstance(value, str) else value

        if get_origin(field.annotation) is tuple and isinstance(given, str | int | float | list):
            return [*map(spelt, given if isinstance(given, list) else [given])]
        return str(given) if field.annotation is str and type(given) in (int, float, date) else spelt(given)

    @classmethod
    def parse(cls, given: Any, where: str) -> Self:
        """Build from plain values, or raise an `InputError` that starts with `where`."""
        try:
            return cls.model_validate({} if given is None else given)
        except ValidationError as error:
            raise InputError(f"{where}: {'; '.join(map(_explained, error.errors()))}") from None


class Measuring(Settings):
    """The settings of a feature group. Its `edition` rises whenever the same settings would give other values."""

    edition: int = 1

    @field_validator("edition")
    @classmethod
    def _is_todays(cls, edition: int) -> int:
        if edition != (todays := cls.model_fields["edition"].default):
            raise ValueError(
                f"these features were measured by edition {edition} of the group, and this gleason measures by "
                f"edition {todays}, which gives other values. Extract and train again, or use the gleason that did."
            )
        return edition


def _may_be_none(annotation: Any) -> bool:
    return annotation is Any or type(None) in get_args(annotation)


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [choice for choice in get_args(annotation) if isinstance(choice, str)]
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def spelt_as_in(choices: Collection[str], given: str) -> str:
    """The choice that differs from `given` in case alone, or else `given`."""
    return given if given in choices else next((c for c in choices if c.casefold() == given.casefold()), given)


def _explained(problem: Any) -> str:
    place = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        text = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        text = "is missing"
    else:
        text = f"{problem['msg'].lower()}, not {problem['input']!r:.60}"
    return f"{place}: {text}" if place else text


def build(catalogue: Mapping[str, str], given: Mapping[str, Any], where: str, kind: str = "") -> Any:
    """The `Settings` subclass that `given["kind"]` (else `kind`) names, built from the rest of `given`.

    A catalogue maps a name to "module:Class", so that only what a recipe uses is imported.
    """
    kind = spelt_as_in(catalogue, str(given.get("kind", kind)))
    if kind not in catalogue:
        raise InputError(f"{where}: unknown kind '{kind}'. {suggest(kind, catalogue)}")
    return resolve_name(catalogue[kind]).parse({k: v for k, v in given.items() if k != "kind"}, where)


def spelt_out(settings: Settings, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, from which `settings` were built, with every default."""
    return {key: given[key] for key in given.keys() & {"kind"}} | settings.model_dump(mode="json", by_alias=True)
