"""The page of one graded slide."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gleason.report.cases import class_probabilities
from gleason.report.page import data_uri, write_page
from gleason.report.slide_view import COLOURS, LEFT_OUT_COLOUR, SlideView, TellingTile

TELLING_TILES = 8
ACCOUNTS = {
    "graded": "Graded tissue",
    "ink": "Ink or pen, and the tissue that it spoils",
    "blur": "Blurred",
    "unreadable": "Unreadable",
    "other": "Too scant, or not H&E",
    "background": "Background",
}


def write_slide_page(path: Path, view: SlideView) -> None:
    content = {
        "view": view,
        "notes": _notes(view),
        "row": view.summary,
        "groups": class_probabilities(view.summary),
        "patterns": [name for name in view.patterns.classes if f"pct_{name}" in view.summary and name != "cancer"],
        "colours": COLOURS,
        "left_out_colour": LEFT_OUT_COLOUR,
        "accounts": {title: view.summary[f"{name}_mm2"] for name, title in ACCOUNTS.items()},
        "telling": [(tile, data_uri("image/jpeg", tile.jpeg)) for tile in _telling_tiles(view)],
        "for_script": _for_script(view),
        "geojson": view.geojson,
        "provenance": view.provenance,
        "recipes": view.recipes,
    }
    write_page(path, "slide.html", content)


def _for_script(view: SlideView) -> dict[str, Any]:
    rows, columns = view.grid.cores.shape
    numbers, first_cells = np.unique(view.grid.cores, return_index=True)
    return {
        "rows": rows,
        "columns": columns,
        "cellUm": view.grid.cell_um,
        "classes": view.patterns.classes,
        "kinds": [
            {"name": kind, "rgb": list(bytes.fromhex(COLOURS.get(kind, LEFT_OUT_COLOUR)[1:]))} for kind in view.kinds
        ],
        "kindOfCell": _packed(view.kind_of_cells() + 1),
        "percents": _packed(np.rint(100 * view.patterns.probabilities)),
        "overview": [(box, data_uri("image/jpeg", jpeg)) for box, jpeg in view.scan.overview],
        "cores": [
            (f"Core {number}", *divmod(cell, columns))
            for number, cell in zip(numbers.tolist(), first_cells.tolist(), strict=True)
            if number and len(view.cores) > 1
        ],
    }


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(values.astype(np.uint8).tobytes()).decode()


def _notes(view: SlideView) -> list[str]:
    row = view.summary
    notes = [f"{note[0].upper()}{note[1:]}." for note in row["message"].split("; ") if note]
    if "agreement" in row:
        notes.append(f"The map agrees with the annotations on {row['agreement']:.0%} of the tiles that they label.")
    return [*notes, f"Scored by the rules for a {view.rules.specimen}."]


def _telling_tiles(view: SlideView) -> Iterator[TellingTile]:
    """The surest and fullest tiles of each class on the map, gravest class first, no two of which overlap."""
    grid, counted = view.grid, view.scored.counted_as(view.grid)
    present, fullness = np.unique(counted)[::-1], grid.tissue[grid.cells_of_tiles].mean(axis=1)
    for index in present:
        chances = view.scored.probabilities[:, index]
        sureness = np.where(counted == index, chances * fullness, -1)
        for _ in range(max(TELLING_TILES // len(present), 1)):
            if sureness[best := sureness.argmax()] < 0:
                break
            row, column = grid.positions[best].tolist()
            yield TellingTile(
                view.scan.tile_jpeg(row, column), view.patterns.classes[index], chances[best], row, column
            )
            sureness[(np.abs(grid.positions - grid.positions[best]) < grid.tile_cells).all(axis=1)] = -1
