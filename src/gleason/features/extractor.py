"""A cohort's features under a recipe: taken from the table where it holds them, and else from the images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from gleason.cohort.headers import image_columns
from gleason.cohort.reading import cases
from gleason.core.errors import InputError
from gleason.core.features import feature_columns, group_of
from gleason.features.extraction import extract_features
from gleason.features.modalities import kind_of_input, modality_of, require_kind, stored_recipe
from gleason.features.modality import CustomGroups
from gleason.features.named_columns import has_column, match_columns, survey_columns, with_encoded
from gleason.features.recipe import Recipe
from gleason.model.dataset import Source
from gleason.run.options import RunOptions
from gleason.slides.tile_table import PLACE, from_slides

TreatAs = Literal["tile", "slide"] | None

_SEVERITY = ["ok", "not_gradable", "failed"]


@dataclass(frozen=True)
class Extractor:
    options: RunOptions
    own_groups: CustomGroups | None = None
    treat_as: TreatAs = None

    def resolve(self, cohort: pd.DataFrame, recipe: Recipe) -> Recipe:
        if (stored := stored_recipe(cohort)) and stored.modality == recipe.modality:
            # What the recipe leaves to the cohort was settled when the table was made; the images may be gone.
            recipe = recipe.with_input(**{k: v for k, v in stored.input.items() if recipe.input.get(k) is None})
        # Slides do not say how large a tile is.
        if self.treat_as == "slide" and recipe.modality == "histology" and not recipe.input.get("tile_px"):
            from gleason.histology.modality import SLIDE_TILE_PX

            recipe = recipe.with_input(tile_px=SLIDE_TILE_PX)
        return modality_of(recipe, self.own_groups).resolve(cases(cohort))

    def slides(self, cohort: pd.DataFrame, settled: Recipe) -> np.ndarray:
        """Which rows are slides; in a table of features, which are tiles of slides."""
        if settled.modality != "histology" or self.treat_as == "tile":
            return np.zeros(len(cohort), bool)
        if held_features(cohort) or kind_of_input(cohort) != "histology":
            return from_slides(cohort).to_numpy()
        from gleason.histology.scan.telling_apart import is_slide

        modality: Any = modality_of(settled, self.own_groups)
        return np.array([self.treat_as == "slide" or is_slide(case, modality) for case in cases(cohort)], bool)

    def extract(self, cohort: pd.DataFrame, settled: Recipe) -> pd.DataFrame:
        """The cohort's rows with their features, from the images."""
        require_kind(cohort, settled)
        if {"slice", *PLACE} & set(cohort.attrs.get("parts", ())):
            raise InputError(f"{cohort.attrs['source']} was made under other settings. Start from its manifest.")
        modality: Any = modality_of(settled, self.own_groups)
        if (slides := self.slides(cohort, settled)).any():
            from gleason.api.slide_features import extract_with_slides

            return extract_with_slides(cohort, slides, modality, self.options)
        return extract_features(cohort, modality, self.options)

    def to_learn_from(
        self, cohort: pd.DataFrame, recipes: Sequence[Recipe], columns: Sequence[str]
    ) -> list[tuple[Source, pd.DataFrame]]:
        """Each recipe's account of its features, and their table. `columns` are what the user named as features."""
        named = match_columns(cohort, columns)
        held = held_features(cohort)
        is_held = set(held)
        chosen = [name for name in named if name in is_held]
        surveyed = survey_columns(cohort, [name for name in named if name not in is_held])
        with_encoded(cohort, surveyed)  # a bad cell stops the run before the long part

        if named and not held and not image_columns(cohort.columns):
            recipes = [r if r.modality == "table" else _without_images(r) for r in recipes]
        recipes = [r if r.modality == "table" else self.resolve(cohort, r) for r in recipes]
        missing = [r for r in recipes if r.modality != "table" and not _holds(cohort, r)]
        fresh = iter(self._extract_together(cohort, missing))
        described = []
        for recipe in recipes:
            if recipe in missing:
                table, from_images = next(fresh), True
                extracted = feature_columns(table.columns)
                table = _with_own_features(table, cohort, list(surveyed))
            elif recipe.modality == "table":
                table, from_images = _as_table(cohort, judged=bool(chosen or not named)), False
                extracted = chosen if named else held
            else:
                table, stored = _as_table(cohort), stored_recipe(cohort)
                unwanted = set(stored.features) - set(recipe.features) if stored else set()
                extracted, from_images = chosen or [n for n in held if group_of(n) not in unwanted], bool(stored)
            if not extracted and not surveyed:
                raise InputError(_why_no_features(table, recipe, bool(held)))
            source = Source(
                name=recipe.modality, recipe=recipe, from_images=from_images, extracted=extracted, named=surveyed
            )
            described.append((source, with_encoded(table, surveyed)))
        return described

    def to_grade(self, cohort: pd.DataFrame, source: Source) -> pd.DataFrame:
        """The table of the features that a model of `source` needs."""
        name, stored = cohort.attrs["source"], stored_recipe(cohort)
        if absent := [column for column in source.named if not has_column(cohort, column)]:
            raise InputError(
                f"{name} has no column '{absent[0]}'. The model also learnt from {', '.join(list(source.named)[:10])}: "
                "give a table with these columns. A cell may be empty."
            )
        with_encoded(cohort, source.named)
        lacking = [feature for feature in source.extracted if feature not in cohort]
        if not lacking and not (stored and source.from_images and not _same_features(stored, source.recipe)):
            return with_encoded(_as_table(cohort, judged=bool(source.extracted)), source.named)
        if not source.from_images:
            raise InputError(
                f"{name} has no column '{lacking[0]}'. This model was trained from a table with no record of how its "
                "features were made, so it grades only tables with the same columns. To grade images, train from the "
                "manifest, or keep the JSON file that `extract` wrote beside its table."
            )
        table = _with_own_features(self.extract(cohort, source.recipe), cohort, list(source.named))
        lacking = [feature for feature in source.extracted if feature not in table]
        if lacking and (table["status"] == "ok").any():
            raise InputError(
                f"the model needs the feature group '{group_of(lacking[0])}', which its recipe does not compute. "
                "If it is your own, pass it to `gleason.load` in `own_groups`."
            )
        return with_encoded(table.reindex(columns=[*table.columns, *lacking]), source.named)

    def _extract_together(self, cohort: pd.DataFrame, recipes: Sequence[Recipe]) -> list[pd.DataFrame]:
        """Each recipe's table. Feature groups that several recipes share are computed once."""
        if len(recipes) == 1 or self.own_groups:
            return [self.extract(cohort, recipe) for recipe in recipes]
        computed: list[tuple[Recipe, pd.DataFrame]] = []
        tables = []
        for recipe in recipes:
            blocks: dict[tuple[bool, ...], dict] = {}
            for group, settings in recipe.features.items():
                one = recipe.model_copy(update={"features": {group: settings}})
                blocks.setdefault(tuple(_same_features(other, one) for other in recipes), {})[group] = settings
            parts = []
            for groups in blocks.values():
                block = recipe.model_copy(update={"features": groups})
                part = next((table for done, table in computed if _same_features(done, block)), None)
                if part is None:
                    computed.append((block, part := self.extract(cohort, block)))
                parts.append(part)
            tables.append(_side_by_side(parts, recipe))
        return tables


def held_features(cohort: pd.DataFrame) -> list[str]:
    """A manifest's own columns are never features unless they are named, whatever they are called."""
    is_table = "status" in cohort or not image_columns(cohort.columns)
    return feature_columns(cohort.columns) if is_table else []


def _without_images(recipe: Recipe) -> Recipe:
    """The recipe's selection and learner, for features that the user computed elsewhere."""
    changes = {"name": f"{recipe.name}'s learner", "modality": "table", "input": {}, "features": {}}
    return recipe.model_copy(update=changes)


def _holds(cohort: pd.DataFrame, recipe: Recipe) -> bool:
    held = held_features(cohort)
    if stored := stored_recipe(cohort):
        return bool(held) and _same_features(stored, recipe)
    return bool(held) and (not image_columns(cohort.columns) or set(recipe.features) <= set(map(group_of, held)))


def _same_features(whole: Recipe, part: Recipe) -> bool:
    """Whether `whole` computes every feature group of `part`, and in the same way."""
    a, b = (recipe.model_dump(mode="json", include={"modality", "input", "features"}) for recipe in (whole, part))
    groups, wanted = a.pop("features"), b.pop("features")
    return a == b and all(groups.get(group) == settings for group, settings in wanted.items())


def _as_table(cohort: pd.DataFrame, judged: bool = True) -> pd.DataFrame:
    """With `status` and `message`. What `extract` said of the images counts only where their features are used."""
    return cohort if judged and "status" in cohort else cohort.assign(status="ok", message="")


def _with_own_features(table: pd.DataFrame, cohort: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Extraction drops columns that are named like features; put back those that the user named."""
    if not (dropped := [name for name in names if name in cohort and name not in table]):
        return table
    if len(table) != len(cohort):
        raise InputError(f"--features: to use '{dropped[0]}', give each lesion a row of its own, with a `roi`.")
    joined = pd.concat([table, cohort[dropped].set_axis(table.index)], axis=1)
    joined.attrs = table.attrs
    return joined


def _side_by_side(parts: Sequence[pd.DataFrame], recipe: Recipe) -> pd.DataFrame:
    """Tables of the same cases as one, in the recipe's order of groups, in which a row has its worst status."""
    table = parts[0].drop(columns=feature_columns(parts[0].columns))
    blocks = []
    for part in parts:
        part = part.set_index("case").reindex(table["case"]).set_axis(table.index).fillna({"status": "failed"})
        worse = part["status"].map(_SEVERITY.index) > table["status"].map(_SEVERITY.index)
        table.loc[worse, ["status", "message"]] = part.loc[worse, ["status", "message"]].fillna("")
        blocks.append(part[feature_columns(part.columns)])
    features, groups = pd.concat(blocks, axis=1), {group: rank for rank, group in enumerate(recipe.features)}
    joined = pd.concat([table, features[sorted(features, key=lambda n: groups.get(group_of(n), len(groups)))]], axis=1)
    joined.attrs = parts[0].attrs
    return joined


def _why_no_features(table: pd.DataFrame, recipe: Recipe, holds_others: bool) -> str:
    source = table.attrs["source"]
    if recipe.modality == "table":
        remedy = "" if image_columns(table.columns) else " If it lists images, name their column 'image'."
        return f"name the columns of {source} to learn from, with --features A,B.{remedy}"
    cause = f"{source} holds other features than {recipe.name}'s, so its images are needed; " * holds_others
    return f"{cause}no case could be described. The first: {table['case'].iloc[0]}: {table['message'].iloc[0]}"
