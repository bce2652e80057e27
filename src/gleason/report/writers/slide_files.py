"""All that `grade` writes of slides: each one's own files, and the tables of tiles, cores and patients."""

import json
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.core.case import Case
from gleason.core.errors import InputError
from gleason.core.scoring import ScoringRules
from gleason.model.card import ModelCard
from gleason.model.grader import Predictions
from gleason.report.slide_view import SlideView
from gleason.report.writers import ORDER, PAGES, SLIDE_WRITERS
from gleason.report.writers.qupath import write_geojson
from gleason.run.outputs import write_table, write_text
from gleason.run.ownership import Outputs
from gleason.slides.bag import Scan
from gleason.slides.grid import TileGrid
from gleason.slides.scores import patient_table
from gleason.slides.tally import Tally

TILES, CORES, PATIENTS = "tiles.csv", "cores.csv", "patients.csv"
MAP = ".map.geojson"  # the file that a pathologist corrects in place
MAX_NAME_BYTES = 120


@dataclass
class SlideFiles:
    outputs: Outputs
    folder: Path
    cohort: Cohort
    rules: ScoringRules
    provenance: Mapping[str, str]  # names no input, since a slide's page tells of that slide alone
    recipes: str
    card: ModelCard
    _tallies: dict[Any, Tally] = field(default_factory=dict)
    _cores: list[dict[str, Any]] = field(default_factory=list)
    _tiles: list[pd.DataFrame] = field(default_factory=list)
    _file_names: set[str] = field(default_factory=set)

    def require_room(self, find_slides: Callable[[], np.ndarray]) -> None:
        """Stop if a file of the user's is in the way. Slides are looked for only if one might be."""
        tables = [TILES, CORES, *[PATIENTS] * any(self.cohort.rows.get("patient", ()))]
        try:
            self.outputs.expect([*tables, f"{PAGES}/*.html"])
        except InputError:
            if (slides := find_slides()).any():
                cases = self.cohort.rows["case"][slides] if len(slides) == len(self.cohort.rows) else []
                self.outputs.expect([*tables, *(f"{self._stems[case]}.html" for case in cases if case in self._stems)])

    def add(self, found: Predictions) -> pd.DataFrame:
        """Write the files of these slides. Returns their rows, with `page`."""
        rows, bags = found.rows.copy(), found.table.bags()
        for at, scored in found.slides.items():
            row, bag = rows.iloc[at].to_dict(), bags[at]
            whose = {name: row[name] for name in ("case", "patient") if name in row}
            self._tallies[rows.index[at]] = scored.patterns.tally
            self._cores += [whose | {"core": number} | core for number, core in enumerate(scored.cores, start=1)]
            tiles = {"case": row["case"]}
            if bag.scan:
                tiles |= _places(bag.grid, bag.scan)
                name, stem = self.titles[row["case"]], self._stems[row["case"]]
                record = {**self.provenance, "Command": f"{self.provenance['Command']} {shlex.quote(name)}"}
                geojson = self.folder / self.outputs.spare(stem + MAP)
                view = SlideView(
                    name, bag.grid, bag.scan, scored, row, self.rules, record, self.recipes, geojson.name, self.card
                )
                for ending, writer in SLIDE_WRITERS.items():
                    resolve_name(writer)(geojson if ending == MAP else self.folder / f"{stem}{ending}", view)
                for number, scene in enumerate(bag.scan.scenes, start=1):
                    write_geojson(self.folder / self.outputs.spare(f"{stem}.scene{number}{MAP}"), view, scene)
                rows.loc[rows.index[at], "page"] = f"{stem}.html"
            marked = {} if bag.annotated is None else {"annotated": bag.annotated}
            self._tiles.append(pd.DataFrame(tiles | scored.tile_columns(bag.grid) | marked))
        return rows

    def write_tables(self, slides: pd.DataFrame) -> None:
        """`slides` are the rows of all slides, graded or not."""
        if self._tallies:
            write_table(self.folder / TILES, pd.concat(self._tiles))
            write_table(self.folder / CORES, pd.DataFrame(self._cores))
            if any(slides.get("patient", ())):
                write_table(self.folder / PATIENTS, patient_table(slides, self._tallies, self.rules))

    def write_order(self, pages: Sequence[str]) -> None:
        """The script from which each page learns its previous and next."""
        if pages:
            names = json.dumps([page.removeprefix(f"{PAGES}/") for page in pages])
            write_text(self.folder / PAGES / ORDER, f"window.slidePages = {names};\n")

    @cached_property
    def titles(self) -> dict[str, str]:
        """A short name for each case that has an image."""
        cases = [case for case in self.cohort.cases() if case.images] if self.cohort.image_columns else []
        return dict(zip([case.id for case in cases], _short_names(cases), strict=True))

    @cached_property
    def _stems(self) -> dict[str, str]:
        return {case: f"{PAGES}/{self._file_name(title)}" for case, title in self.titles.items()}

    def _file_name(self, title: str) -> str:
        """Safe on any system, and unlike every other where upper and lower case are one."""
        stem = re.sub(r"[\W_]+", "-", unicodedata.normalize("NFKC", title))
        stem = stem.encode()[-MAX_NAME_BYTES:].decode(errors="ignore").strip("-")
        if re.fullmatch(r"|con|prn|aux|nul|(com|lpt)\d", stem.lower()):  # Windows keeps these for devices
            stem = f"slide-{stem}".strip("-")
        name, number = stem, 1
        while name.casefold() in self._file_names:
            name = f"{stem}-{(number := number + 1)}"
        self._file_names.add(name.casefold())
        return name


def _places(grid: TileGrid, scan: Scan) -> dict[str, Any]:
    """Of the tiles, in the pixels of their slide or of their own scene."""
    corners, sides = grid.positions[:, ::-1] * scan.cell_px, np.full(len(grid.positions), float(scan.tile_px))
    numbers = np.searchsorted([scene.top for scene in scan.scenes], corners[:, 1] + scan.tile_px)
    for number, scene in enumerate(scan.scenes, start=1):
        corners[numbers == number] = scene.from_slide(corners[numbers == number])
        sides[numbers == number] /= scene.zoom
    places = dict(zip(("x_px", "y_px", "side_px"), np.rint([*corners.T, sides]).astype(int), strict=True))
    return {"scene": pd.array(numbers, "Int64")} | places if scan.scenes else places


def _short_names(slides: Sequence[Case]) -> list[str]:
    """Each slide's id; of a path, as few of its last parts as tell it from the others."""
    paths = [re.split(r"[/\\]", case.id) if case.image.name in case.id else [case.id] for case in slides]
    tails = [["/".join(parts[start:]) for start in reversed(range(len(parts)))] for parts in paths]
    counts = Counter(tail.casefold() for own in tails for tail in own)
    return [next((tail for tail in own if counts[tail.casefold()] == 1), own[-1]) for own in tails]
