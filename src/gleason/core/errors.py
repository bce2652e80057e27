"""The two ways in which work on a user's input ends early."""

from collections.abc import Iterable
from difflib import get_close_matches

from gleason.core.reasons import Reason


class Refusal(Exception):
    """A message for people, and a reason for code."""

    def __init__(self, message: str, reason: Reason = Reason.OTHER) -> None:
        super().__init__(message)
        self.reason = reason


class InputError(Refusal, ValueError):
    """Input that cannot be used. The message names the cause and, where there is one, the remedy.

    Raised while one case is measured, it fails that case alone; anywhere else it stops the command.
    """


class NotGradable(Refusal):
    """A readable case that holds nothing to grade, such as a blank image. This is an answer, not a fault."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else all of them."""
    by_lower = {option.lower(): option for option in valid}
    if nearest := get_close_matches(name.lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[nearest[0]]}'?"
    return f"Valid names: {', '.join(by_lower.values()) or 'none'}."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
