"""The page of one graded slide."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gleason.report.cases import class_probabilities
from gleason.report.page import data_uri, write_page
from gleason.report.slide_view import COLOURS, LEFT_OUT_COLOUR, SlideView

ACCOUNTS = {
    "graded": "Graded tissue",
    "ink": "Ink or pen, and the tissue that it spoils",
    "blur": "Blurred",
    "unreadable": "Unreadable",
    "other": "Too scant, or not H&E",
    "background": "Background",
}


def write_slide_page(path: Path, view: SlideView, geojson: Path, provenance: Mapping[str, str], recipes: str) -> None:
    content = {
        "view": view,
        "row": view.summary,
        "groups": class_probabilities(view.summary),
        "patterns": [name for name in view.patterns.classes if f"pct_{name}" in view.summary and name != "cancer"],
        "colours": COLOURS,
        "left_out_colour": LEFT_OUT_COLOUR,
        "accounts": {title: view.summary[f"{name}_mm2"] for name, title in ACCOUNTS.items()},
        "telling": [(tile, data_uri("image/jpeg", tile.jpeg)) for tile in view.telling],
        "for_script": _for_script(view),
        "geojson": geojson.name,
        "provenance": provenance,
        "recipes": recipes,
    }
    write_page(path, "slide.html", content)


def _for_script(view: SlideView) -> dict[str, Any]:
    rows, columns = view.grid.cores.shape
    numbers, first_cells = np.unique(view.grid.cores, return_index=True)
    return {
        "rows": rows,
        "columns": columns,
        "cellUm": view.cell_side * view.mpp,
        "classes": view.patterns.classes,
        "kinds": [
            {"name": kind, "rgb": list(bytes.fromhex(COLOURS.get(kind, LEFT_OUT_COLOUR)[1:]))} for kind in view.kinds
        ],
        "kindOfCell": _packed(view.kind_of_cells() + 1),
        "percents": _packed(np.rint(100 * view.patterns.probabilities)),
        "overview": [(box, data_uri("image/jpeg", jpeg)) for box, jpeg in view.overview],
        "cores": [
            (f"Core {number}", *divmod(cell, columns))
            for number, cell in zip(numbers.tolist(), first_cells.tolist(), strict=True)
            if number and len(view.cores) > 1
        ],
    }


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(values.astype(np.uint8).tobytes()).decode()
