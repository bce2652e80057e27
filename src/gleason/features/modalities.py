"""Which recipe and which modality a cohort calls for."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from gleason.cohort.cohort import Cohort
from gleason.core.errors import InputError
from gleason.core.features import feature_columns, group_of
from gleason.core.file_kinds import Kind, kind_by_name, kind_of
from gleason.core.settings import spelt_out
from gleason.core.yaml_files import read_yaml
from gleason.features.modality import CustomGroups, Modality, TreatAs
from gleason.features.recipe import Recipe, built_in_recipes, read_recipe, with_editions
from gleason.features.table import FeatureTable

MODALITIES = {
    "histology": "gleason.histology.modality:HistologyModality",
    "embeddings": "gleason.histology.embeddings.modality:EmbeddingsModality",
    "mri": "gleason.mri.modality:MriModality",
}
WORDS = {"histology": "H&E images", "embeddings": "embeddings in .h5 files", "mri": "MRI", "table": "a table"}

RecipeSource = str | Path | Recipe
ParamsSource = str | Path | Mapping[str, Any]


def modality_of(recipe: Recipe, own_groups: CustomGroups | None = None, treat_as: TreatAs = None) -> Modality:
    if recipe.modality not in MODALITIES:
        raise InputError(f"the recipe {recipe.name} learns from a table's columns, and computes no features.")
    return resolve_name(MODALITIES[recipe.modality])(recipe, own_groups, treat_as)


def in_full(recipe: Recipe) -> Recipe:
    """With every default spelt out, so that a stored recipe means the same when defaults have changed."""
    sections = {
        "learner": spelt_out(recipe.build_learner(), recipe.learner),
        "slide_learner": spelt_out(recipe.build_slide_learner(), recipe.slide_learner),
        "selection": tuple(map(spelt_out, recipe.build_selectors(), recipe.selection)),
    }
    if recipe.modality in MODALITIES:
        sections |= resolve_name(MODALITIES[recipe.modality]).spelt_out(recipe)
    return recipe.model_copy(update=sections)


def kind_of_input(cohort: Cohort) -> str:
    """`histology`, `embeddings`, `mri` or `table`: what most of the cohort's images are."""
    sequences = cohort.image_columns
    if not sequences:
        return "table"
    if "" not in sequences:
        return "mri"
    images = [
        case.image for case in cohort.with_rows(cohort.rows[:: len(cohort.rows) // 20 + 1]).cases() if case.images
    ]
    if 2 * sum(kind_by_name(path) is Kind.EMBEDDINGS for path in images) > len(images):
        return "embeddings"
    volumes = sum(kind_of(path) in (Kind.VOLUME, Kind.FOLDER, Kind.DICOM) for path in images)
    return "mri" if 2 * volumes > len(images) else "histology"


def stored_recipe(cohort: Cohort) -> Recipe | None:
    """The resolved recipe under which `extract` made this table."""
    if extraction := cohort.extraction:
        return Recipe.parse(with_editions(extraction["recipe"]), f"the JSON file beside {cohort.name}")
    return None


def recipe_for(cohort: Cohort, recipe: RecipeSource | None = None, params: ParamsSource | None = None) -> Recipe:
    """The recipe that the user names; else a feature table's own; else the default for the kind of input."""
    chosen = read_recipe(recipe or stored_recipe(cohort) or _default_recipe(cohort))
    if params is None:
        return chosen
    if chosen.modality != "mri":
        raise InputError(f"--params holds PyRadiomics' settings, and the recipe {chosen.name} is not for MRI.")
    with_params = resolve_name("gleason.mri.modality:with_params")
    return with_params(chosen, dict(params) if isinstance(params, Mapping) else read_yaml(Path(params)))


def _default_recipe(cohort: Cohort) -> str:
    """A table of H&E features that has lost its JSON file still shows, by its groups, which recipe made it."""
    kind = kind_of_input(cohort)
    if kind == "table" and FeatureTable.of(cohort).slides:
        return "embeddings"
    groups = set(map(group_of, feature_columns(cohort.rows.columns))) if "status" in cohort.rows else set()
    if kind != "histology" or not groups:
        return kind
    return next((name for name in built_in_recipes() if set(read_recipe(name).features) == groups), "table")


def require_kind(cohort: Cohort, recipe: Recipe) -> None:
    if (kind := kind_of_input(cohort)) != recipe.modality:
        found = "has no column 'image'" if kind == "table" else f"holds {WORDS[kind]}"
        raise InputError(f"the recipe {recipe.name} takes {WORDS[recipe.modality]}, but {cohort.name} {found}.")
