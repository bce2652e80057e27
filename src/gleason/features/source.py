"""The account of where a model's features come from."""

from typing import Any, Self

from pydantic import Field

from gleason.core.features import SEPARATOR
from gleason.core.settings import Settings
from gleason.features.named_columns import encoded_names
from gleason.features.recipe import Recipe


class Source(Settings):
    """What one cohort gives a model. A model has several only when cohorts are fused."""

    name: str
    recipe: Recipe
    from_images: bool  # whether the recipe can compute `extracted` for a new case
    extracted: tuple[str, ...]
    named: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # see `NamedColumns`

    @property
    def features(self) -> tuple[str, ...]:
        return (*self.extracted, *encoded_names(self.named))

    def with_recipe(self, **changes: Any) -> Self:
        return self.model_copy(update={"recipe": self.recipe.model_copy(update=changes)})

    @property
    def fused_features(self) -> tuple[str, ...]:
        """In a fused table, each source is one feature group."""
        return tuple(f"{self.name}{SEPARATOR}{feature}" for feature in self.features)


def features_of(sources: tuple[Source, ...]) -> tuple[str, ...]:
    if len(sources) == 1:
        return sources[0].features
    return tuple(feature for source in sources for feature in source.fused_features)
