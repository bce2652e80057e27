"""The commands that take a saved model, besides `grade` and `evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import gleason
from gleason.cli.commands import COLUMNS, IMAGES, MEASURING, Cohorts, app
from gleason.cli.options import Columns, Images, Measuring, Seed, arguments
from gleason.cli.summaries import finish, say


@app.command(sort_key=5)
def adapt(
    model: Path,
    cohorts: Cohorts,
    /,
    *,
    out: Path,
    seed: Seed = 0,
    columns: Columns = COLUMNS,
    images: Images = IMAGES,
    running: Measuring = MEASURING,
) -> int:
    """Move a model to your laboratory, with a few labelled tiles, lesions, or annotated or scored slides.

    Parameters
    ----------
    model
        A model file, or `starter`.
    out
        The model file to write.
    seed
        The same seed gives the same results.
    """
    from gleason.model.card import table_lines

    adapted = gleason.adapt(model, cohorts, out=out, seed=seed, **arguments(columns, images, running))
    if (found := adapted.grader.card.adaptations[-1]).after:
        columns_shown = {"Before": found.before, "After": found.after}
        before, after = (sum(share.value for share in each.values()) / len(each) for each in columns_shown.values())
        say(running, "Sensitivity on your held-out cases, with 95% intervals:", *table_lines(columns_shown))
        say(running, f"Balanced accuracy: {before:.2f} before, {after:.2f} after.")
    say(running, *filter(None, [adapted.card.slides]), *(f"- {note}" for note in adapted.notes))
    return finish(running, adapted.training_cases, f"Model of {', '.join(adapted.classes)}: {out}")


@app.command(name="model", sort_key=5)
def model_card(
    model: Path, /, *, as_json: Annotated[bool, Parameter(name="--json", show_default=False)] = False
) -> None:
    """Print a model's card: its data, classes, measured sensitivity, limits and licence.

    Parameters
    ----------
    model
        A model file, or `starter`.
    as_json
        Print it as JSON.
    """
    card = gleason.load(model).card
    print(json.dumps(card.to_dict(), indent=1) if as_json else card)
