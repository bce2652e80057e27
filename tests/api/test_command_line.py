import shlex
import subprocess
import sys
from html import escape, unescape

import pandas as pd
import pytest
from tables import saved, table_cohort

from gleason.cli import run

COMMANDS = ["demo", "check", "extract", "evaluate", "train", "grade", "import", "reproduce", "recipe", "cache"]
COMMANDS += ["adapt", "model"]


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(table_cohort(30), tmp_path / "cohort.csv")


def gleason(line):
    return run(shlex.split(line))


def test_help_names_every_command_and_imports_nothing_heavy():
    script = f"""
import sys
from gleason.cli import run
assert not any(run([*command, "--help"]) for command in [[], *zip({COMMANDS})])
assert not {{"numpy", "pandas", "numba", "pydantic"}} & set(sys.modules)
"""
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert all(f"Usage: gleason {command}" in shown for command in COMMANDS)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("evaluate cohort.csv", 2, "--out"),
        ("evaluate cohort.csv --out o --split tile", 2, "patient"),
        ("evaluate cohort.csv --out o --jobs 0", 2, "--jobs"),
        ("evaluate gone.csv --out o", 1, "gone.csv"),
        ("evaluate cohort.csv --out o --recipe shearlet", 1, "shearlet-mkl"),
        ("evaluate cohort.csv --out cohort.csv --features x", 1, "cannot write"),
        ("grade gone.gleason cohort.csv --out o", 1, "no model file"),
    ],
)
def test_exit_status_and_message(capsys, line, status, message):
    assert gleason(line) == status
    assert message in "".join(capsys.readouterr())


def test_train_then_grade_is_silent_when_quiet(capsys):
    assert gleason("train cohort.csv --features x,noise --out m.gleason --quiet") == 0
    assert gleason("grade m.gleason cohort.csv --out graded --quiet --jobs 1") == 0
    assert capsys.readouterr() == ("", "")
    graded = pd.read_csv("graded/predictions.csv")
    assert (graded["predicted"] == graded["label"]).mean() > 0.6


def test_the_reports_command_repeats_the_run(tmp_path):
    assert gleason("evaluate cohort.csv --features x --classes G3,G4 --seed 3 --out o --jobs 1") == 0
    first = (tmp_path / "o/predictions.csv").read_bytes()
    command = (tmp_path / "o/report.html").read_text().split('"text">gleason ')[1].split("<")[0]
    (tmp_path / "o/predictions.csv").unlink()
    assert gleason(unescape(command) + " --jobs 1") == 0
    assert (tmp_path / "o/predictions.csv").read_bytes() == first


def test_a_printed_recipe_is_a_recipe_file(tmp_path, capsys):
    assert gleason("recipe table") == 0
    (tmp_path / "mine.yaml").write_text(capsys.readouterr().out)
    assert gleason("train cohort.csv --features x --recipe mine.yaml --out m.gleason") == 0


def test_users_text_stays_text(tmp_path):
    cohort = table_cohort(30, effect=0).rename(columns={"x": "<u>$x^$"})
    saved(cohort.assign(case="=<b>" + cohort["case"], site="<i>" + cohort["site"]), tmp_path / "cohort.csv")
    assert gleason("evaluate cohort.csv --features '<u>$x^$' --out o --jobs 1") == 0
    page = (tmp_path / "o/report.html").read_text()
    assert all(text not in page and escape(text) in page for text in ("=<b>case", "<i>north", "<u>$x^$"))
    assert pd.read_csv("o/predictions.csv")["case"][0] == "'=<b>case-0"
