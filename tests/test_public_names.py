"""What editors, type checkers and `help` see of the package."""

import inspect
import re
from pathlib import Path

import pytest

import gleason

FUNCTIONS = {name: found for name in gleason.__all__ if inspect.isfunction(found := getattr(gleason, name))}


@pytest.mark.parametrize(
    "function", [*FUNCTIONS.values(), gleason.Model.grade, gleason.Model.grade_slide], ids=lambda each: each.__name__
)
def test_a_docstring_gives_every_parameter_the_result_and_an_example(function):
    parameters, _, rest = inspect.getdoc(function).partition("Parameters\n")[2].partition("Returns\n")
    named = {name for line in re.findall(r"^[*\w][^:\n]*", parameters, re.M) for name in re.findall(r"\w+", line)}
    assert named == set(inspect.signature(function).parameters) - {"self"}
    assert ">>> " in rest.partition("Examples\n")[2]


def test_type_checkers_see_every_export():
    imported = re.findall(r"import (\w+) as \1\b", Path(gleason.__file__).read_text())
    assert sorted(imported) == dir(gleason)
