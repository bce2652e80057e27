"""A run replaces only its own files, and all of them or none."""

import errno
import json
import os
import shutil
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gleason import InputError
from gleason.run.outputs import write_text
from gleason.run.ownership import RECORD, Outputs

FIRST = {"a.csv": "1", "b.csv": "1", "slides/x.html": "1"}
SECOND = {"a.csv": "2", "c.csv": "2", "figures/y.svg": "2"}


def run(out, files, inputs=()):
    with Outputs.folder(out, files, inputs) as folder:
        for name, text in files.items():
            write_text(folder / name, text)


def held(out):
    files = (file for file in out.rglob("*") if file.is_file() and file.name != RECORD)
    return {file.relative_to(out).as_posix(): file.read_text() for file in files}


def test_a_second_run_leaves_nothing_of_the_first_and_all_of_the_users(tmp_path):
    run(tmp_path, FIRST)
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "b.csv").write_text("edited")
    run(tmp_path, SECOND)
    assert held(tmp_path) == SECOND | {"notes.txt": "mine", "b.csv": "edited"}
    assert not (tmp_path / "slides").exists()


@pytest.mark.parametrize(
    ("name", "message"), [("a.csv", "a.csv was edited"), ("c.csv", "no record"), ("figures/y.svg", "no record")]
)
def test_a_file_in_the_way_stops_the_run_before_any_work(tmp_path, name, message):
    run(tmp_path, FIRST)
    write_text(tmp_path / name, "mine")
    with pytest.raises(InputError, match=message):
        Outputs.folder(tmp_path, ["a.csv", "c.csv", "figures/*.svg"])


def test_a_file_that_appears_during_the_run_is_not_replaced(tmp_path):
    run(tmp_path, FIRST)
    with pytest.raises(InputError, match=r"a\.csv was edited"), Outputs.folder(tmp_path, SECOND) as folder:
        (tmp_path / "a.csv").write_text("mine")
        (folder / "a.csv").write_text("2")
    assert held(tmp_path) == FIRST | {"a.csv": "mine"}


def test_an_earlier_output_that_is_now_an_input_stays(tmp_path):
    run(tmp_path, FIRST)
    with pytest.raises(InputError, match="is an input"):
        run(tmp_path, SECOND, [tmp_path / "slides" / ".." / "a.csv"])
    run(tmp_path, SECOND, [str(tmp_path / "b.csv"), None])
    assert held(tmp_path) == SECOND | {"b.csv": "1"}


def test_a_corrected_file_keeps_its_name_however_often_the_run_is_repeated(tmp_path):
    for text in "1234":
        with (outputs := Outputs.folder(tmp_path, [])) as folder:
            (folder / outputs.spare("x.map.geojson")).write_text(text)
        if text == "2":
            (tmp_path / "x.map.geojson").write_text("corrected")
    assert held(tmp_path) == {"x.map.geojson": "corrected", "x.map.2.geojson": "4"}


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_stop_at_any_move_leaves_the_earlier_run(tmp_path, monkeypatch, stop):
    run(tmp_path, FIRST)
    move = shutil.move
    for failing in range(6):
        calls = count()

        def unlucky(source, target, failing=failing, calls=calls):
            if next(calls) == failing:
                raise stop
            move(source, target)

        monkeypatch.setattr(shutil, "move", unlucky)
        with pytest.raises((KeyboardInterrupt, InputError)):
            run(tmp_path, SECOND)
        assert held(tmp_path) == FIRST
    monkeypatch.undo()
    run(tmp_path, SECOND)
    assert held(tmp_path) == SECOND


def test_a_failure_names_the_real_place_and_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match=r"out.a\.csv.b") as caught:
        run(tmp_path / "new" / "out", {"a.csv": "a file", "a.csv/b": "so it is no folder"})
    assert RECORD not in str(caught.value)
    assert not list(tmp_path.iterdir())


def test_of_two_runs_at_once_one_is_whole_and_the_other_says_so(tmp_path):
    with pytest.raises(InputError, match="another run"), Outputs.folder(tmp_path, FIRST) as folder:
        write_text(folder / "b.csv", "1")
        run(tmp_path, SECOND)
        write_text(folder / "a.csv", "1")
    assert held(tmp_path) == SECOND


def test_runs_that_write_files_share_a_folder(tmp_path):
    for name in ("a[1].csv", "b.csv", "a[1].csv"):
        with Outputs.files(tmp_path / name) as folder:
            (folder / name).write_text(os.urandom(4).hex())
    run(tmp_path, {"c.csv": "2"})
    assert sorted(path.name for path in tmp_path.glob("*.csv")) == ["a[1].csv", "b.csv", "c.csv"]
    (tmp_path / "a[1].csv").write_text("mine")
    with pytest.raises(InputError, match="was edited"):
        Outputs.files(tmp_path / "a[1].csv")


def test_a_record_reaches_nothing_outside_its_folder_and_a_damaged_one_vouches_for_nothing(tmp_path):
    run(tmp_path, FIRST)
    digest = json.loads((tmp_path / RECORD).read_text())["a.csv"]
    write_text(tmp_path / "out" / RECORD, json.dumps({"../a.csv": digest, str(tmp_path / "b.csv"): digest}))
    run(tmp_path / "out", {})
    assert held(tmp_path) == FIRST
    (tmp_path / RECORD).write_text('{"a.csv": 1')
    with pytest.raises(InputError, match="no record"):
        run(tmp_path, SECOND)


@given(st.lists(st.tuples(st.booleans(), st.sets(st.sampled_from(["a", "b", "d/c"]))), max_size=6))
def test_no_order_of_runs_and_edits_loses_an_edit_or_mixes_two_runs(tmp_path_factory, steps):
    out, users, ours = tmp_path_factory.mktemp("out"), {}, {}
    for step, (by_user, names) in enumerate(steps):
        files = dict.fromkeys(names, str(step))
        if by_user:
            for name in names:
                write_text(out / name, str(step))
            users |= files
        elif names & set(users):
            with pytest.raises(InputError):
                run(out, files)
        else:
            run(out, ours := files)
        assert held(out) == ours | users
