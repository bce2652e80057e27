"""A modality checks a case, extracts its features and draws it. Nothing else knows what an image is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, Self, TypeVar

import numpy as np

from gleason.core.case import Case, FeatureRow, Picture
from gleason.core.errors import InputError, NotGradable, Refusal
from gleason.core.features import feature_column
from gleason.core.reasons import Reason
from gleason.features.recipe import Recipe
from gleason.run.options import RunOptions
from gleason.slides.bag import Bag

# A user's own feature group: (rgb, mpp) for histology, (image, mask) in SimpleITK for MRI.
CustomGroups = Mapping[str, Callable[[Any, Any], Mapping[str, float]]]
TreatAs = Literal["tile", "slide"] | None
T = TypeVar("T")


class Modality(ABC):
    """Built from a recipe, whose `input` and `features` it validates at once. It is sent to workers by pickle."""

    names: tuple[str, ...] = ()  # the feature columns that follow from the recipe

    def __init__(self, recipe: Recipe, own_groups: CustomGroups | None = None, treat_as: TreatAs = None) -> None:
        self.recipe = recipe
        self.own_groups = dict(own_groups or {})
        self.treat_as = treat_as

    @staticmethod
    @abstractmethod
    def spelt_out(recipe: Recipe) -> dict[str, Any]:
        """The recipe's `input` and `features`, with every default."""

    @abstractmethod
    def resolve(self, cases: Sequence[Case]) -> Recipe:
        """The recipe with what it leaves to the cohort (scale, sequences) filled in, from file headers alone.

        A resolved recipe is returned unchanged. Unreadable cases are passed over: they fail later, alone.
        """

    @abstractmethod
    def check(self, case: Case) -> list[str]:
        """Remarks on a case, without computing features. Raises `InputError` where extracting it would fail."""

    @abstractmethod
    def extract(self, cases: Sequence[Case]) -> list[list[FeatureRow]]:
        """The rows of each case, at least one. A bad case gets a row that says so, and raises nothing."""

    @abstractmethod
    def draw(self, case: Case, part: Mapping[str, str]) -> list[Picture]:
        """The case as it is, then any pictures of what was found in it."""

    def check_and_fingerprint(self, case: Case) -> tuple[list[str], str]:
        """`check`, and a text that is equal for the same image however it is stored; empty where that says nothing."""
        return self.check(case), ""

    def running(self, options: RunOptions) -> AbstractContextManager[Self]:
        """The modality to send to workers, for as long as they extract."""
        return nullcontext(self)

    def is_slide(self, case: Case) -> bool:
        """Whether the case is a bag of many instances, which `scan` takes in place of `extract`."""
        return False

    def scan(self, cases: Sequence[Case], options: RunOptions, to_show: bool) -> Iterator[Bag | FeatureRow]:
        """Each slide's tiles, or why it has none. With `to_show`, it has a `scan`, and annotations cannot fail it."""
        return iter(())


def failure_row(error: Exception, part: Mapping[str, str] | None = None) -> FeatureRow:
    """The row of a case that raised `error`."""
    message = str(error) if isinstance(error, Refusal) else f"{type(error).__name__}: {error}"
    return FeatureRow(
        status="not_gradable" if isinstance(error, NotGradable) else "failed",
        message=" ".join(message.split()),
        part=part or {},
        reason=error.reason if isinstance(error, Refusal) else Reason.OTHER,
    )


def or_failure(work: Callable[..., T], *arguments: Any) -> T | FeatureRow:
    """`work(*arguments)`, or else the row of what it raised, so that a bad case fails alone."""
    try:
        return work(*arguments)
    except Exception as error:
        return failure_row(error)


def custom_features(group: str, measured: object) -> dict[str, float]:
    """What a user's own feature group returned, as columns."""
    if not isinstance(measured, Mapping):
        raise InputError(f"the feature group '{group}' must return {{name: number}}, not {type(measured).__name__}.")
    return {feature_column(group, name): np.nan if value is None else float(value) for name, value in measured.items()}
