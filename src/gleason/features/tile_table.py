"""A table that another program made, with a row for each tile and a column that names its slide."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.headers import squeezed
from gleason.core.errors import InputError
from gleason.core.features import feature_column, feature_columns
from gleason.core.grades import PATTERNS
from gleason.features.table import FeatureTable
from gleason.slides.bag import Bag
from gleason.slides.placing import USUAL_MPP, USUAL_TILE_PX, grid_of, usual_step

SLIDE_HEADERS = ("slide", "slideid", "slidename", "wsi", "wsiid", "tileof")
CORNER_HEADERS = ("{}", "coord{}", "coords{}", "{}coord", "{}px", "tile{}")
LEAST_NUMBERED = 8  # columns such as f0, f1 and so on, to be taken for an embedding
STRIP_TILES = 4


def slides_of_tiles(cohort: Cohort) -> Cohort:
    """With one row for each slide, if its tiles all bear its label. Where they have their own, they stay cases."""
    rows, headers = cohort.rows, {squeezed(name): name for name in cohort.rows}
    slide = next((headers[name] for name in SLIDE_HEADERS if name in headers), None)
    if slide is None or cohort.extraction or cohort.image_columns or rows[slide].is_unique or not all(rows[slide]):
        return cohort
    if "label" in rows and (rows["label"].isin(PATTERNS).any() or rows.groupby(slide)["label"].nunique().max() > 1):
        return cohort
    if not (columns := feature_columns(rows.columns) or _numbered(rows)):
        return cohort
    if "patient" in rows and (patients := rows.groupby(slide)["patient"].nunique()).max() > 1:
        raise InputError(f"{cohort.name}: the slide '{patients.idxmax()}' stands under several patients.")
    names = tuple(feature_columns(columns) or (feature_column("embedding", name) for name in columns))
    axes = next((p for each in CORNER_HEADERS if all(p := [headers.get(each.format(axis)) for axis in "xy"])), [])
    try:
        values, corners = rows[columns].replace("", np.nan).to_numpy(np.float32), rows[axes].to_numpy(float)
    except ValueError as error:
        raise InputError(f"{cohort.name} has a tile whose place or feature is no number: {error}.") from None

    first, slides = rows[~rows[slide].duplicated()], {}
    tiles_of = rows.groupby(slide).indices
    for case, mpp in zip(first[slide], first.get("mpp", [""] * len(first)), strict=True):
        tiles = tiles_of[case]
        places = corners[tiles] if axes else np.column_stack(np.divmod(np.arange(len(tiles)), STRIP_TILES))
        side = usual_step(places) or USUAL_TILE_PX
        scale = float(mpp or USUAL_MPP) * (1 if side > 1 else USUAL_TILE_PX)  # a step of 1 counts tiles
        slides[case] = Bag(names, values[tiles], grid_of(places, side, scale, f"{cohort.name}, slide {case},"))
    texts = first.drop(columns=[*columns, *axes]).assign(case=first[slide], status="ok", message="")
    means = pd.DataFrame([bag.mean() for bag in slides.values()], texts.index, names)
    file_rows = dict(zip(slides, map(cohort.file_row, first["case"]), strict=True))
    return FeatureTable.of(cohort, rows=pd.concat([texts, means], axis=1), slides=slides, file_rows=file_rows)


def _numbered(rows: pd.DataFrame) -> list[str]:
    by_prefix = defaultdict(list)
    for name in rows:
        if found := re.fullmatch(r"(\D*)\d+", name):
            by_prefix[found[1]].append(name)
    longest = max(by_prefix.values(), key=len, default=[])
    return longest if len(longest) >= LEAST_NUMBERED else []
