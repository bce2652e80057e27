"""A recipe names feature groups, a learner and their settings. The built-in ones are files like any other."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints

from gleason.core.errors import InputError, suggest
from gleason.core.public import public
from gleason.core.settings import Settings, build
from gleason.core.yaml_files import read_yaml
from gleason.learn.base import Learner, Selector
from gleason.learn.catalogue import LEARNERS, SELECTORS
from gleason.learn.pipeline import Fitting
from gleason.slides.learner import SLIDE_LEARNERS, SlideLearner

GroupName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*$")]
Section = Annotated[dict[str, Any], BeforeValidator(lambda given: {} if given is None else given)]


def _names_as_groups(given: Any) -> Any:
    """A plain list of names stands for those groups with their default settings."""
    return dict.fromkeys(given) if isinstance(given, list) and all(isinstance(each, str) for each in given) else given


class Validation(Settings):
    folds: int = Field(5, ge=2, le=100)
    repeats: int = Field(1, ge=1, le=100)


class CombatStep(Settings):
    by: str = "site"
    keep: tuple[str, ...] = ()  # covariates, such as age, whose effects are no site's


class Recipe(Settings):
    name: str
    description: str = ""
    modality: Literal["histology", "embeddings", "mri", "table"]
    input: Section = Field(default_factory=dict)  # checked by the modality, as are the feature groups
    features: Annotated[dict[GroupName, Section], BeforeValidator(_names_as_groups)] = Field(default_factory=dict)
    zone: bool = False  # whether a cohort's `zone` column is a feature, unasked
    combat: CombatStep | None = None
    selection: tuple[Section, ...] = ()
    learner: Section
    slide_learner: Section = Field(default={"kind": "pattern-map"})
    rivals: dict[str, Section] = Field(default_factory=dict)  # learners that `evaluate` runs beside it
    fitting: Fitting = Field(default_factory=Fitting)
    validation: Validation = Field(default_factory=Validation)
    pooling: Literal["mean", "median", "max"] = "mean"  # of a patient's rows, when cohorts are fused

    def build_learner(self) -> Learner:
        return build(LEARNERS, self.learner, f"recipe {self.name}, learner")

    def build_slide_learner(self) -> SlideLearner:
        return build(SLIDE_LEARNERS, self.slide_learner, f"recipe {self.name}, slide_learner")

    @property
    def of_tiles(self) -> bool:
        """Whether its instances are tiles, so that a model of it can score slides."""
        return self.modality in ("histology", "embeddings")

    def build_selectors(self) -> list[Selector]:
        return [build(SELECTORS, step, f"recipe {self.name}, selection") for step in self.selection]

    def with_input(self, **settings: Any) -> Self:
        return self.model_copy(update={"input": self.input | settings})


def built_in_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parents[1] / "recipes").glob("*.yaml"))}


@public
def read_recipe(source: str | Path | Recipe) -> Recipe:
    """A recipe, validated.

    Parameters
    ----------
    source : str, path or Recipe
        A built-in recipe's name, or a YAML file.

    Returns
    -------
    Recipe

    Examples
    --------
    >>> gleason.read_recipe("histology").with_input(mpp=0.5)
    """
    if isinstance(source, Recipe):
        return source
    path = built_in_recipes().get(str(source), Path(source))
    if not path.is_file():
        raise InputError(f"'{source}' is no recipe's name and no file. {suggest(str(source), built_in_recipes())}")
    recipe = Recipe.parse({"name": path.stem} | read_yaml(path), path.name)
    recipe.build_learner()
    recipe.build_slide_learner()
    recipe.build_selectors()
    for name, rival in recipe.rivals.items():
        build(LEARNERS, rival, f"recipe {recipe.name}, rival {name}")
    return recipe


def with_editions(stored: dict[str, Any]) -> dict[str, Any]:
    """A stored recipe. Format 1 names no edition of its feature groups, which were all in their first."""
    groups = stored.get("features")
    if not isinstance(groups, dict):
        return stored
    return stored | {"features": {name: {"edition": 1, **(given or {})} for name, given in groups.items()}}
