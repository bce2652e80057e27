from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pytest

from gleason import InputError
from gleason.core.public import public


@public
def echo(
    *inputs: str | Path | pd.DataFrame | Sequence[str | Path],
    name: str = "",
    seed: int = 0,
    mpp: float | None = None,
    quiet: bool = False,
    split: Literal["patient", "site"] = "patient",
    groups: Mapping[str, Callable] | None = None,
):
    return inputs, name, seed, mpp, quiet, split, groups


def test_home_is_expanded_in_paths_alone():
    inputs, name, *_ = echo("~/a", Path("~/b"), iter(["~/c"]), pd.Series(["~/d"]), "./e~", name="~")
    home = Path.home()
    assert inputs == (f"{home}/a", home / "b", [f"{home}/c"], [f"{home}/d"], "./e~")
    assert name == "~"


def test_numpy_numbers_are_numbers():
    values = echo(seed=np.int64(3), mpp=np.float32(0.5), quiet=np.True_)[2:5]
    assert [(type(value), value) for value in values] == [(int, 3), (float, 0.5), (bool, True)]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"seed": "1"}, r"echo: `seed` takes a whole number, not str \('1'\)"),
        ({"seed": 1.5}, "not float"),
        ({"mpp": True}, "a number or None, not bool"),
        ({"quiet": "no"}, "True or False"),
        ({"split": "patients"}, "Did you mean 'patient'"),
        ({"groups": {"a": 1}}, "`groups`"),
    ],
)
def test_a_wrong_type_is_named(given, message):
    with pytest.raises(InputError, match=message):
        echo(**given)
