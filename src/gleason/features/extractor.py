"""A cohort's features under a recipe: taken from the table where it holds them, and else from the images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.headers import image_columns
from gleason.core.errors import InputError
from gleason.core.features import feature_columns, group_indices, group_of, without_features
from gleason.features.extraction import extract_in_parts
from gleason.features.modalities import in_full, kind_of_input, modality_of, require_kind, stored_recipe
from gleason.features.modality import CustomGroups, Modality, TreatAs
from gleason.features.named_columns import absent_columns, match_columns, survey_columns, with_encoded, with_zone
from gleason.features.recipe import Recipe
from gleason.features.source import Source
from gleason.features.table import PLACE, FeatureTable, as_bags, joined
from gleason.features.tile_table import slides_of_tiles
from gleason.learn.selection.stability import PERTURBATION
from gleason.run.options import RunOptions

_SEVERITY = ["ok", "not_gradable", "failed"]


@dataclass(frozen=True)
class Extractor:
    options: RunOptions
    own_groups: CustomGroups | None = None
    treat_as: TreatAs = None

    def modality(self, recipe: Recipe) -> Modality:
        return modality_of(recipe, self.own_groups, self.treat_as)

    def resolve(self, cohort: Cohort, recipe: Recipe) -> Recipe:
        if (stored := stored_recipe(cohort)) and stored.modality == recipe.modality:
            # What the recipe leaves to the cohort was resolved when the table was made; the images may be gone.
            recipe = recipe.with_input(**{k: v for k, v in stored.input.items() if recipe.input.get(k) is None})
        return in_full(self.modality(recipe).resolve(cohort.cases()))

    def slides_among(self, cohort: Cohort, resolved: Recipe) -> np.ndarray:
        """Which rows are slides, without measuring them."""
        if held_features(cohort) or not resolved.of_tiles or kind_of_input(cohort) != resolved.modality:
            return FeatureTable.of(cohort).is_slide
        return np.array(list(map(self.modality(resolved).is_slide, cohort.cases())), bool)

    def as_cases(self, cohort: Cohort, recipe: Recipe | None = None) -> Cohort:
        """A table that lists the tiles of slides has their slides for its cases. `recipe` is a trained model's."""
        if self.treat_as == "tile":
            return cohort
        cohort = as_bags(cohort)
        return slides_of_tiles(cohort) if recipe is None or recipe.modality == "embeddings" else cohort

    def extract(self, cohort: Cohort, resolved: Recipe, to_show: bool = False) -> Iterator[FeatureTable]:
        """The cohort's rows with their features, from the images, in parts."""
        require_kind(cohort, resolved)
        if {"slice", *PLACE} & set(cohort.parts):
            raise InputError(f"{cohort.name} was made under other settings. Start from its manifest.")
        return extract_in_parts(cohort, self.modality(resolved), self.options, to_show)

    def to_learn_from(
        self, cohort: Cohort, recipes: Sequence[Recipe], columns: Sequence[str]
    ) -> list[tuple[Source, FeatureTable]]:
        """Each recipe's account of its features, and their table. `columns` are what the user named as features."""
        named = match_columns(cohort, columns)
        held = held_features(cohort)
        is_held = set(held)
        chosen = [name for name in named if name in is_held]
        surveyed = survey_columns(cohort, [name for name in named if name not in is_held])

        if named and not held and not cohort.image_columns:
            recipes = [r if r.modality == "table" else _without_images(r) for r in recipes]
        recipes = [in_full(r) if r.modality == "table" else self.resolve(cohort, r) for r in recipes]
        missing = [r for r in recipes if r.modality != "table" and not _holds(cohort, r)]
        fresh = iter(self._extract_together(cohort, missing))
        found = []
        for recipe in recipes:
            if recipe in missing:
                table, from_images = next(fresh), True
                extracted = feature_columns(table.rows.columns)
                table = _with_named_features(table, cohort, list(surveyed))
            elif recipe.modality == "table":
                table, from_images = as_table(cohort, judged=bool(chosen or not named)), False
                extracted = chosen if named else held
            else:
                table, stored = as_table(cohort), stored_recipe(cohort)
                unwanted = set(stored.features) - set(recipe.features) if stored else set()
                extracted, from_images = chosen or [n for n in held if group_of(n) not in unwanted], bool(stored)
            if not extracted and not surveyed:
                raise InputError(_why_no_features(table, recipe, bool(held)))
            stated = with_zone(cohort, surveyed) if recipe.zone else surveyed
            source = Source(
                name=recipe.modality, recipe=recipe, from_images=from_images, extracted=extracted, named=stated
            )
            found.append((source, _completed(table, source, recipe in missing)))
        return found

    def to_grade(self, cohort: Cohort, source: Source, to_show: bool = False) -> Iterator[FeatureTable]:
        """The table of the features that a model of `source` needs, in parts."""
        stored = stored_recipe(cohort)
        if absent := absent_columns(cohort, source.named):
            raise InputError(
                f"{cohort.name} has no column '{absent[0]}'. The model also learnt from "
                f"{', '.join(list(source.named)[:10])}: give a table with these columns. A cell may be empty."
            )
        with_encoded(cohort, source.named)
        lacking = [feature for feature in source.extracted if feature not in cohort.rows]
        if not lacking and not (stored and source.from_images and not _same_features(stored, source.recipe)):
            yield _completed(as_table(cohort, judged=bool(source.extracted)), source, measured=False)
            return
        if not source.from_images:
            raise InputError(
                f"{cohort.name} has no column '{lacking[0]}'. This model was trained from a table with no record of "
                "how its features were made, so it grades only tables with the same columns. To grade images, train "
                "from the manifest, or keep the JSON file that `extract` wrote beside its table."
            )
        for table in self.extract(cohort, source.recipe, to_show):
            rows = _with_named_features(table, cohort, list(source.named)).rows
            lacking = [feature for feature in source.extracted if feature not in rows]
            if lacking and (rows["status"] == "ok").any():
                raise InputError(
                    f"the model needs the feature group '{group_of(lacking[0])}', which its recipe does not compute. "
                    "If it is your own, pass it to `gleason.load` in `own_groups`."
                )
            yield with_encoded(table.with_rows(rows.reindex(columns=[*rows.columns, *lacking])), source.named)

    def _extract_together(self, cohort: Cohort, recipes: Sequence[Recipe]) -> list[FeatureTable]:
        """Each recipe's table. Feature groups that several recipes share are computed once."""
        if len(recipes) <= 1 or self.own_groups or any(self.slides_among(cohort, recipe).any() for recipe in recipes):
            return [joined(self.extract(cohort, recipe)) for recipe in recipes]
        computed: list[tuple[Recipe, FeatureTable]] = []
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
                    computed.append((block, part := joined(self.extract(cohort, block))))
                parts.append(part)
            tables.append(_side_by_side(parts, recipe))
        return tables


def held_features(cohort: Cohort) -> list[str]:
    """A manifest's own columns are never features unless they are named, whatever they are called."""
    is_table = "status" in cohort.rows or not cohort.image_columns
    return feature_columns(cohort.rows.columns) if is_table else []


def _without_images(recipe: Recipe) -> Recipe:
    """The recipe's selection and learner, for features that the user computed elsewhere."""
    changes = {"name": f"{recipe.name}'s learner", "modality": "table", "input": {}, "features": {}}
    return recipe.model_copy(update=changes)


def _holds(cohort: Cohort, recipe: Recipe) -> bool:
    held = held_features(cohort)
    if stored := stored_recipe(cohort):
        return bool(held) and _same_features(stored, recipe)
    return bool(held) and (not cohort.image_columns or set(recipe.features) <= set(map(group_of, held)))


def _same_features(whole: Recipe, part: Recipe) -> bool:
    """Whether `whole` computes every feature group of `part`, and in the same way."""

    def covers(a: Recipe, b: Recipe) -> bool:
        return a.input == b.input and all(a.features.get(group) == settings for group, settings in b.features.items())

    return whole.modality == part.modality and (covers(whole, part) or covers(in_full(whole), in_full(part)))


def as_table(cohort: Cohort, judged: bool = True) -> FeatureTable:
    """With `status` and `message`. What `extract` said of the images counts only where their features are used."""
    if judged and "status" in cohort.rows:
        return FeatureTable.of(cohort)
    return FeatureTable.of(cohort, rows=cohort.rows.assign(status="ok", message=""))


def _completed(table: FeatureTable, source: Source, measured: bool) -> FeatureTable:
    """With the named columns encoded. Unless just `measured`, a row fails if it lacks a whole group, or everything."""
    table = with_encoded(table, source.named)
    if measured:
        return table
    rows, groups = table.rows, group_indices(source.extracted)
    lacking = {
        f"the group '{name}'": [source.extracted[at] for at in own]
        for name, own in groups.items()
        if name != PERTURBATION
    }
    for what, columns in {"any feature": list(source.features), **lacking}.items():
        candidates = rows.index[rows[columns[0]].isna() & (rows["status"] == "ok")]
        if len(empty := candidates[rows.loc[candidates, columns].isna().all(axis=1)]):
            rows = rows.copy(deep=False)
            rows.loc[empty, ["status", "message"]] = "failed", f"the row has no value for {what}."
    return table.with_rows(rows)


def _with_named_features(table: FeatureTable, cohort: Cohort, names: Sequence[str]) -> FeatureTable:
    """Extraction drops columns that are named like features; put back those that the user named."""
    if not (dropped := [name for name in names if name in cohort.rows and name not in table.rows]):
        return table
    if not table.rows["case"].isin(cohort.rows["case"]).all():
        raise InputError(f"--features: to use '{dropped[0]}', give each lesion a row of its own, with a `roi`.")
    return table.with_rows(table.rows.join(cohort.rows.set_index("case")[dropped], on="case"))


def _side_by_side(parts: Sequence[FeatureTable], recipe: Recipe) -> FeatureTable:
    """Tables of the same cases as one, in the recipe's order of groups, in which a row has its worst status."""
    table = without_features(parts[0].rows)
    blocks = []
    for each in parts:
        part = each.rows.set_index("case").reindex(table["case"]).set_axis(table.index).fillna({"status": "failed"})
        worse = part["status"].map(_SEVERITY.index) > table["status"].map(_SEVERITY.index)
        table.loc[worse, ["status", "message"]] = part.loc[worse, ["status", "message"]].fillna("")
        blocks.append(part[feature_columns(part.columns)])
    features, groups = pd.concat(blocks, axis=1), {group: rank for rank, group in enumerate(recipe.features)}
    rows = pd.concat([table, features[sorted(features, key=lambda n: groups.get(group_of(n), len(groups)))]], axis=1)
    return replace(parts[0], rows=rows)


def _why_no_features(cohort: Cohort, recipe: Recipe, holds_others: bool) -> str:
    source, table = cohort.name, cohort.rows
    if recipe.modality == "table":
        remedy = "" if image_columns(table.columns) else " If it lists images, name their column 'image'."
        return f"name the columns of {source} to learn from, with --features A,B.{remedy}"
    cause = f"{source} holds other features than {recipe.name}'s, so its images are needed; " * holds_others
    return f"{cause}no case could be measured. The first: {table['case'].iloc[0]}: {table['message'].iloc[0]}"
