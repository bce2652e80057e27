"""The page of one graded slide, and the folder of pictures into which it zooms."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from gleason.report.cases import class_probabilities
from gleason.report.page import data_uri, write_page
from gleason.report.places import PICTURED, places_of
from gleason.report.slide_view import SlideView
from gleason.report.wording import remarks_of, report_line, sentence
from gleason.report.worklist import Worklist
from gleason.report.writers import ORDER
from gleason.report.writers.viewer_data import LEFT_OUT, map_data
from gleason.run.outputs import write_bytes
from gleason.slides.bag import Box
from gleason.slides.pattern_map import Place

ACCOUNTS = {"graded": "Graded tissue", **LEFT_OUT, "background": "Background"}


def write_slide_page(path: Path, view: SlideView) -> None:
    row, places = view.summary, places_of(view)
    (entry,) = Worklist(pd.DataFrame([row])).entries()
    boxes = [_tile_around(place, view) for place in places]
    pictures = {
        "modelCellPx": view.scan.model_cell_px,
        "overview": [(box, data_uri("image/jpeg", jpeg)) for box, jpeg in view.scan.overview],
        "detail": list(_write_detail(path.with_suffix(".zoom"), view)),
        "closeUps": list(_close_ups(view, boxes[:PICTURED])),
        "places": [
            {"box": box, "row": place.row, "column": place.column} for place, box in zip(places, boxes, strict=True)
        ],
    }
    content = {
        "view": view,
        "row": row,
        "sureness": entry.sureness,
        "against_label": entry.against_label,
        "notes": _notes(view),
        "groups": class_probabilities(row),
        "patterns": [name for name in view.patterns.classes if f"pct_{name}" in row and name != "cancer"],
        "lines": _report_lines(view),
        "places": places,
        "pictured": PICTURED,
        "accounts": {title: row[f"{name}_mm2"] for name, title in ACCOUNTS.items()},
        "for_script": map_data(view) | pictures,
        "order": ORDER,
        "provenance": view.provenance,
        "recipes": view.recipes,
    }
    write_page(path, "slide.html", content)


def _write_detail(folder: Path, view: SlideView) -> Iterator[tuple[Box, str]]:
    for box, jpeg in view.scan.detail():
        write_bytes(folder / (name := f"{box[0]}-{box[2]}.jpg"), jpeg)
        yield box, quote(f"{folder.name}/{name}")


def _tile_around(place: Place, view: SlideView) -> Box:
    side, (rows, columns) = view.grid.tile_cells, view.grid.tissue.shape
    top, left = (max(min(at - side // 2, size - side), 0) for at, size in ((place.row, rows), (place.column, columns)))
    return top, top + side, left, left + side


def _close_ups(view: SlideView, boxes: Sequence[Box]) -> Iterator[tuple[Box, str]]:
    if view.scan.tile_jpeg:
        yield from ((box, data_uri("image/jpeg", view.scan.tile_jpeg(box[0], box[2]))) for box in dict.fromkeys(boxes))


def _report_lines(view: SlideView) -> dict[str, str]:
    parts: dict[str, Any] = {f"Core {number}": core for number, core in enumerate(view.cores, start=1)}
    if len(parts) > 1:
        parts["All cores"] = view.summary
    return {name: report_line(part) for name, part in parts.items()}


def _notes(view: SlideView) -> list[str]:
    notes = list(map(sentence, remarks_of(view.summary)))
    if "agreement" in view.summary:
        share = view.summary["agreement"]
        notes.append(f"The map agrees with the annotations on {share:.0%} of the tiles that they label.")
    return notes
