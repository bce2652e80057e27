"""What every public function makes of `~` and of a wrong type."""

import inspect

import pandas as pd
import pytest
from tables import QUICK, saved, table_cohort

import gleason
from gleason import InputError

FUNCTIONS = [name for name in gleason.__all__ if inspect.isfunction(getattr(gleason, name))]


@pytest.fixture(scope="module")
def model():
    return gleason.train(table_cohort(18, 1), features="x", **QUICK)


@pytest.mark.parametrize("name", [*FUNCTIONS, "Model.grade", "Model.save", "Model.cautions"])
def test_a_wrong_type_in_any_place_is_named(name, model):
    function = getattr(model, name[6:]) if name.startswith("Model.") else getattr(gleason, name)
    parameters = inspect.signature(function).parameters.values()
    needed = {each.name: "x" for each in parameters if each.default is each.empty and each.kind != each.VAR_POSITIONAL}
    for each in (each for each in parameters if each.name != "estimator"):
        with pytest.raises(InputError, match=f"`{each.name}` takes .*, not object"):
            function(object()) if each.kind == each.VAR_POSITIONAL else function(**needed | {each.name: object()})


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch, model):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    saved(table_cohort(18, 1), tmp_path / "t.csv")
    (tmp_path / "r.yaml").write_text("modality: table\nlearner: {kind: logistic}\n")
    model.save("~/saved.gleason")
    gleason.train(["~/t.csv"], features="x", recipe="~/r.yaml", out="~/m.gleason", **QUICK)
    gleason.load("~/m.gleason").grade("~/t.csv", out="~/grades", **QUICK)
    gleason.check("~/t.csv", out="~/problems.csv", **QUICK)
    assert not list(here.iterdir())
    assert all((tmp_path / name).is_file() for name in ("saved.gleason", "grades/report.html", "problems.csv"))
    assert len(gleason.read_cohort(str(saved(table_cohort(3, 1), here / "~nobody-here.csv").name))) == 3


def test_grades_keep_their_rows_below_a_row_of_units(model):
    table = pd.DataFrame({"patient": ["", "A", "B"], "x": ["ng/mL", "-3", "9"]}, index=[7, 8, 9])
    assert model.grade(table, **QUICK)["predicted"].to_dict() == {8: "benign", 9: "G4"}
