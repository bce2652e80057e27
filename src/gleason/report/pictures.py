"""What a report needs from the modality: pictures of cases, and the recipe's text."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import yaml

from gleason.cohort.headers import image_columns
from gleason.cohort.reading import cases
from gleason.core.case import Case, Picture
from gleason.core.errors import InputError, NotGradable
from gleason.features.extraction import parts
from gleason.features.modalities import modality_of
from gleason.features.modality import CustomGroups, Modality
from gleason.model.dataset import Source
from gleason.run.executor import run_each
from gleason.run.options import RunOptions


def draw_rows(
    sources: Sequence[Source], own_groups: CustomGroups | None, options: RunOptions, rows: pd.DataFrame
) -> list[list[Picture]]:
    """The pictures of each row; none for a fused patient, a row of a plain table, or an image that has gone."""
    if len(sources) > 1 or not sources[0].from_images or not image_columns(rows.columns):
        return [[] for _ in range(len(rows))]
    draw = partial(_draw, modality_of(sources[0].recipe, own_groups))
    return list(run_each(draw, list(zip(cases(rows), parts(rows), strict=True)), options, "Pictures", lambda _: []))


def _draw(modality: Modality, item: tuple[Case, dict[str, str]]) -> list[Picture]:
    try:
        return modality.draw(*item)
    except (InputError, NotGradable, OSError):
        return []


def recipes_text(sources: Sequence[Source]) -> str:
    recipes = [source.recipe.model_dump(mode="json") for source in sources]
    return yaml.safe_dump_all(recipes, sort_keys=False, allow_unicode=True, default_flow_style=None)
