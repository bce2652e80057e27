"""The two ways in which work on a user's input ends early."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and, where there is one, the remedy.

    Raised while one case is described, it fails that case alone; anywhere else it stops the command.
    """


class NotGradable(Exception):
    """A readable case that holds nothing to grade, such as a blank image. This is an answer, not a fault."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else all of them."""
    by_lower = {option.lower(): option for option in valid}
    if nearest := get_close_matches(name.lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[nearest[0]]}'?"
    return f"Valid names: {', '.join(by_lower.values()) or 'none'}."
