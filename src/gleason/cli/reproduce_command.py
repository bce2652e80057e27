"""The command that runs a paper's experiments."""

from pathlib import Path
from typing import Literal

import gleason
from gleason.cli.commands import COLUMNS, RUNNING, Cohort, Params, app
from gleason.cli.options import Columns, Mpp, Running, Seed, arguments
from gleason.cli.summaries import finish, say


@app.command(sort_key=7)
def reproduce(
    recipe: str,
    cohort: Cohort,
    /,
    *,
    out: Path,
    repeats: int | None = None,
    images: int | None = None,
    c_values: int | None = None,
    params: Params = None,
    classes: list[str] | None = None,
    split: Literal["patient", "image"] = "patient",
    seed: Seed = 0,
    mask: Path | None = None,
    mpp: Mpp = None,
    columns: Columns = COLUMNS,
    running: Running = RUNNING,
) -> int:
    """Make a paper's tables and figures on a cohort, under its own protocol and by patient.

    Parameters
    ----------
    recipe
        shearlet-mkl, radiomics-forest, or an edited copy of one.
    out
        The folder for report.html and a CSV file for each table.
    repeats
        How often to split anew: 50 for shearlet-mkl and 5 for radiomics-forest, unless given.
    images
        How many images shearlet-mkl draws for each repeat: the paper's 100, unless given.
    c_values
        How many values of C shearlet-mkl tries: the paper's 100, unless given.
    classes
        Keep only these. Otherwise radiomics-forest keeps its paper's three, if the cohort has them.
    split
        `image` leaves out the results by patient, for a cohort that names none.
    seed
        The same seed gives the same results.
    mask
        The mask of cases that name none; or the column that names them.
    mpp
        Micrometres per pixel of images without an `mpp` cell.
    """
    result = gleason.reproduce(
        recipe, cohort, out=out, repeats=repeats, images=images, c_values=c_values, params=params, classes=classes,
        split=split, seed=seed, mask=mask, mpp=mpp, **arguments(columns, running),
    )  # fmt: skip
    say(running, result.summary, *(f"- {note}" for note in result.notes))
    return finish(running, result.cases, f"Report: {result.report}")
