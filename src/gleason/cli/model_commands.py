"""The commands that take a saved model, besides `grade` and `evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import gleason
from gleason.cli.commands import app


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
