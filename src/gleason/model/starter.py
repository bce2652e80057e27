"""The bundled model, and which of a command's paths name a model."""

from collections.abc import Sequence
from pathlib import Path

from gleason.core.errors import InputError
from gleason.core.file_kinds import Kind, is_model, kind_of

STARTER = "starter"
STARTER_FILE = Path(__file__).with_name("starter.gleason")


def model_file(name: str | Path) -> Path:
    """`starter` is the bundled model, unless a model of the user's own has that very name."""
    return STARTER_FILE if str(name) == STARTER and not is_model(Path(name)) else Path(name)


def names_model(given: object) -> bool:
    return isinstance(given, str | Path) and is_model(model_file(given))


def model_and_inputs(words: Sequence[Path]) -> tuple[Path, Sequence[Path]]:
    """Of `gleason grade [MODEL] INPUT...`."""
    first, *others = words
    if late := next(filter(names_model, others), None):
        raise InputError(f"{late} is a model. Give one, before the inputs: gleason grade MODEL INPUT... --out DIR")
    if others and not names_model(first) and not first.exists():
        raise InputError(f"there is no model or input {first}. The bundled model is called `{STARTER}`.")
    # A file of no known kind is likelier a damaged model than a case.
    if names_model(first) or (others and first.is_file() and kind_of(first) is Kind.OTHER):
        return first, others
    return Path(STARTER), words
