"""One graded slide, in memory."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from gleason.core.errors import InputError
from gleason.core.grades import SUSPICIOUS
from gleason.model.grader import Predictions
from gleason.slides.pattern_map import NOT_GRADED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OVERVIEW_PX = 1500  # of the longer side, at most


@dataclass(frozen=True, repr=False, eq=False)
class SlideResult:
    """What `Model.grade_slide` returns. Each array starts at the slide's top left corner."""

    summary: pd.Series  # its row of `grade`'s table
    cores: pd.DataFrame
    tiles: pd.DataFrame  # each tile's first cell, its corner in the slide's pixels, and its probabilities
    classes: tuple[str, ...]
    map: np.ndarray  # (rows, columns) of cells: a position in `classes`, or -1 where nothing was graded
    suspicious: np.ndarray  # the cells that count as benign, though cancer is not ruled out in them
    probabilities: np.ndarray  # (rows, columns, classes); NaN where nothing was graded
    tissue_mask: np.ndarray  # booleans over the same area, several to a cell's side
    overview: np.ndarray  # RGB over the same area
    cell_um: float
    cell_px: float  # in the slide's own pixels

    @classmethod
    def of(cls, found: Predictions) -> Self:
        from gleason.report.writers.thumbnail import overview_of

        row = found.rows.iloc[0]
        if not found.slides:
            raise InputError(f"{row['case']} was not graded: {row['message']}")
        bag, scored = found.table.bags()[0], found.slides[0]
        grid, scan, patterns = bag.grid, bag.scan, scored.patterns
        assert scan is not None
        zoom = min(OVERVIEW_PX / max(grid.tissue.shape), scan.cell_px)
        tiles = pd.DataFrame(scored.tile_columns(grid))
        tiles = tiles.assign(x_px=tiles["column"] * scan.cell_px, y_px=tiles["row"] * scan.cell_px)
        return cls(
            summary=row,
            cores=pd.DataFrame(scored.cores, pd.RangeIndex(1, len(scored.cores) + 1, name="core")),
            tiles=tiles,
            classes=patterns.classes,
            map=patterns.labels,
            suspicious=patterns.suspicious,
            probabilities=np.where(patterns.labels[..., None] == NOT_GRADED, np.nan, patterns.probabilities),
            tissue_mask=scan.tissue_mask,
            overview=np.asarray(overview_of(scan, (0, len(grid.tissue), 0, grid.tissue.shape[1]), zoom)),
            cell_um=grid.cell_um,
            cell_px=scan.cell_px,
        )

    def __repr__(self) -> str:
        return f"SlideResult({self.summary['case']}: {self.summary['predicted']})"

    def plot_map(self, ax: "Axes | None" = None) -> "Axes":
        """The map over the tissue, in millimetres; on the Matplotlib axes `ax` or on new ones, which it returns."""
        from gleason.report.notebook import plotted

        return plotted(self._draw, ax)

    def _draw(self, axes: "Axes") -> None:
        from gleason.report.notebook import pattern_map

        kinds = np.where(self.suspicious, len(self.classes), self.map)
        pattern_map(axes, self.overview, kinds, [*self.classes, SUSPICIOUS], self.tissue_mask, self.cell_um)

    def _repr_html_(self) -> str:
        from gleason.report.notebook import slide_html

        return slide_html(self.summary, self.cores, self._draw, len(self.map) / self.map.shape[1])
