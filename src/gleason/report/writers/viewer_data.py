"""What the slide page's scripts draw from. Lengths are in cells, and a box is top, bottom, left and right."""

import base64
from collections import defaultdict
from typing import Any

import numpy as np
import shapely

from gleason.core.grades import BENIGN, SUSPICIOUS
from gleason.report.colours import colour_of
from gleason.report.outlines import svg_path
from gleason.report.slide_view import OVERRULED, POSSIBLE, SlideView
from gleason.slides.pattern_map import NOT_GRADED

LEFT_OUT = {
    "ink": "Ink or pen, and the tissue that it spoils",
    "blur": "Blurred",
    "unreadable": "Unreadable",
    "other": "Too scant, or not H&E",
}


def map_data(view: SlideView) -> dict[str, Any]:
    """Only the cells that are not background are listed."""
    shown = view.kind_of_cells != NOT_GRADED
    doubts = ["", *view.doubts]
    doubt = np.select([cells[shown] for cells in view.doubts.values()], range(1, len(doubts)))
    sizes = len(view.kinds), len(doubts), len(view.patterns.classes)
    codes = np.ravel_multi_index((view.kind_of_cells[shown], doubt, view.looks_like[shown]), sizes)
    states, state_of_cells = np.unique(codes, return_inverse=True)
    return {
        "rows": shown.shape[0],
        "columns": shown.shape[1],
        "extent": view.extent,
        "cellUm": view.grid.cell_um,
        "classes": view.patterns.classes,
        "cells": _packed(np.flatnonzero(shown), "<u4"),
        "stateOfCells": _packed(state_of_cells, "u1"),
        "percents": _packed(np.rint(100 * view.patterns.probabilities[shown]), "u1"),
        "states": [
            {
                "graded": view.kinds[kind] not in LEFT_OUT,
                "text": _explanation(view.kinds[kind], doubts[doubt], view.patterns.classes[like]),
            }
            for kind, doubt, like in zip(*np.unravel_index(states, sizes), strict=True)
        ],
        "shapes": _shapes(view),
        "tissue": svg_path(view.core_outlines),
        "cores": [_core(outline) for outline in view.core_outlines],
    }


def _explanation(kind: str, doubt: str, looks_like: str) -> str:
    if kind in LEFT_OUT:
        return f"Not graded. {LEFT_OUT[kind]}."
    counted = "Suspicious: cancer is neither counted nor ruled out" if kind == SUSPICIOUS else f"Counted as {kind}"
    if doubt == POSSIBLE:
        return f"{counted}. Possible {looks_like}: too little or too unsure for the score to count it."
    if doubt == OVERRULED and kind == BENIGN:
        return f"{counted}, though it looks like {looks_like}: too little of the tissue around it agrees."
    if doubt == OVERRULED:
        return (
            f"{counted}, though it looks like {looks_like}: the core's shares allow for the model's confusion "
            "between patterns, and its cancer is painted in order of grade to match them."
        )
    return f"{counted}."


def _shapes(view: SlideView) -> list[dict[str, str]]:
    """A path for each role and colour. Benign tissue has none."""
    outlines = defaultdict(list)
    for region in view.regions:
        if region.doubt:
            outlines[region.doubt, region.looks_like].append(region.outline)
        elif region.kind != BENIGN:
            role = "leftOut" if region.kind in LEFT_OUT else SUSPICIOUS if region.kind == SUSPICIOUS else "pattern"
            outlines[role, region.kind].append(region.outline)
    return [{"role": role, "colour": colour_of(of), "path": svg_path(own)} for (role, of), own in outlines.items()]


def _core(outline: shapely.Geometry) -> dict[str, list[float]]:
    """Its name is written at its highest corner."""
    left, top, right, bottom = outline.bounds
    corners = shapely.get_coordinates(outline)
    return {"box": [top, bottom, left, right], "label": corners[corners[:, 1].argmin(), ::-1].tolist()}


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
