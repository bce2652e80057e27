"""A modality checks a case, describes it and draws it. Nothing else knows what an image is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gleason.core.case import Case, Description, Picture
from gleason.core.errors import InputError, NotGradable
from gleason.study.recipe import Recipe

# A user's own feature group: (rgb, mpp) for histology, (image, mask) in SimpleITK for MRI.
OwnGroups = Mapping[str, Callable[[Any, Any], Mapping[str, float]]]


class Modality(ABC):
    """Built from a recipe, whose `input` and `features` it validates at once. It is sent to workers by pickle."""

    names: tuple[str, ...] = ()  # the feature columns that follow from the recipe

    def __init__(self, recipe: Recipe, own_groups: OwnGroups | None = None) -> None:
        self.recipe = recipe
        self.own_groups = dict(own_groups or {})

    @abstractmethod
    def settle(self, cases: Sequence[Case]) -> Recipe:
        """The recipe with what it leaves to the cohort (scale, sequences) filled in, from file headers alone.

        A settled recipe is returned unchanged. Unreadable cases are passed over: they fail later, alone.
        """

    @abstractmethod
    def check(self, case: Case) -> list[str]:
        """Remarks on a case, without computing features. Raises `InputError` where describing it would fail."""

    @abstractmethod
    def describe(self, cases: Sequence[Case]) -> list[list[Description]]:
        """The rows of each case, at least one. A bad case gets a row that says so, and raises nothing."""

    @abstractmethod
    def draw(self, case: Case, part: Mapping[str, str]) -> list[Picture]:
        """The case as it is, then any pictures of what was found in it."""


def describe_failure(error: Exception, part: Mapping[str, str] | None = None) -> Description:
    """The row of a case that raised `error`."""
    if isinstance(error, NotGradable):
        return Description(status="not_gradable", message=str(error), part=part or {})
    message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return Description(status="failed", message=" ".join(message.split()), part=part or {})
