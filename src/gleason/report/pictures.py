"""What a report needs from the modality: pictures of cases, and the recipe's text."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import yaml

from gleason.cohort.cohort import Cohort
from gleason.core.case import Case
from gleason.core.errors import InputError, NotGradable
from gleason.features.extractor import Extractor
from gleason.features.modality import Modality
from gleason.features.source import Source
from gleason.features.table import FeatureTable
from gleason.report.cases import PagePicture
from gleason.report.page import picture_uri
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
from gleason.run.pools import has_workers

FEW_TILES, FEW_LESIONS = 36, 12  # are drawn sooner than a worker starts


def draw_rows(
    sources: Sequence[Source], extractor: Extractor, cohort: Cohort, rows: pd.DataFrame
) -> list[list[PagePicture]]:
    """The pictures of these rows of a cohort; none for a fused patient, a plain table, or an image that has gone."""
    if len(sources) > 1 or not sources[0].from_images or not cohort.image_columns:
        return [[] for _ in range(len(rows))]
    draw, shown = partial(_draw, extractor.modality(sources[0].recipe)), cohort.with_rows(rows)
    items = list(zip(shown.cases(), shown.part_of_rows(), strict=True))
    few = FEW_TILES if sources[0].recipe.of_tiles else FEW_LESIONS
    if _were_read(shown) and len(items) <= few and not has_workers():
        return list(run_each(draw, items, RunOptions(jobs=1, quiet=True), "Pictures"))
    return list(run_each(draw, items, extractor.options, "Pictures", lambda _: []))


def _were_read(shown: Cohort) -> bool:
    """Cases that have just been measured without a crash need no worker to shield this process."""
    return isinstance(shown, FeatureTable) and all(map(shown.fingerprints.get, shown.rows["case"]))


def _draw(modality: Modality, item: tuple[Case, dict[str, str]]) -> list[PagePicture]:
    try:
        return [PagePicture(picture_uri(each.rgb), each.caption, each.measures) for each in modality.draw(*item)]
    except (InputError, NotGradable, OSError):
        return []


def recipes_text(sources: Sequence[Source]) -> str:
    recipes = [source.recipe.model_dump(mode="json") for source in sources]
    return yaml.safe_dump_all(recipes, sort_keys=False, allow_unicode=True, default_flow_style=None)
