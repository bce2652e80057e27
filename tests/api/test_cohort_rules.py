"""What holds of a cohort holds for every command that reads one."""

import json
import shutil

import pytest
from cohort_files import HEADER, read_text_table, save_manifest, save_tile, tile_rows

import gleason
from gleason.cli import run

COMMANDS = ["check", "extract", "evaluate", "train", "grade"]
OUT = {"extract": "features.csv", "train": "model.gleason", "check": "problems.csv"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    manifest = save_manifest(folder / "m.csv", tile_rows(folder))
    gleason.train(manifest, recipe=folder / "recipe.yaml", out=folder / "model.gleason", jobs=1, quiet=True)
    return folder / "model.gleason"


@pytest.fixture
def rows(tmp_path):
    return tile_rows(tmp_path)


@pytest.fixture
def command(tmp_path, model, capsys):
    """Runs a command, with its outputs under tmp_path/`out`. Returns its exit status and all that it printed."""

    def call(name, cohort, *words, out="out"):
        before = [model, cohort] if name == "grade" else [cohort, "--recipe", tmp_path / "recipe.yaml"]
        words = [name, *before, "--out", tmp_path / out / OUT.get(name, ""), "--jobs", 1, *words]
        status = run(list(map(str, words)))
        return status, "".join(capsys.readouterr())

    return call


def result_of(name, folder):
    if name == "train":
        return gleason.load(folder / OUT[name]).grade(folder.parent / "m.csv", jobs=1, quiet=True).to_csv()
    return read_text_table(folder / OUT.get(name, "predictions.csv")).drop(columns=["case", "image"], errors="ignore")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_messy_manifest_gives_the_result_of_the_clean_one(tmp_path, rows, command, name):
    spelt = {"3+4": "7a", "4+3": "7 (4 + 3)"}
    lines = ["sep=;", "Kohorte März;;;", " Image ;Patient ID;Gleason Score;MPP", ";;;"]
    lines += [f"{image};{patient};{spelt[label]};0,5".replace("/", "\\") for image, patient, label, _ in rows]
    (tmp_path / "messy.txt").write_bytes("\r\n".join(lines).encode("utf-16"))
    assert command(name, save_manifest(tmp_path / "m.csv", rows), out="clean")[0] == 0
    assert command(name, tmp_path / "messy.txt")[0] == 0
    clean, messy = result_of(name, tmp_path / "clean"), result_of(name, tmp_path / "out")
    assert clean == messy if name == "train" else clean.equals(messy)


FAULTS = {
    "two patients": (["tiles/0.png", "P9", "3+4"], ["row 2", "row 14", "'P0' and 'P9'"]),
    "a copy under two patients": (["copy.png", "P9", "3+4"], ["row 2", "row 14", "'P0' and 'P9'"]),
    "two labels": (["./tiles/0.png", "P0", "4+3"], ["row 2", "row 14", "'3+4' and '4+3'"]),
    "two spellings": (["new.png", "p1 ", "3+4"], ["row 4", "row 14", "'P1' and 'p1'"]),
    "bare number": (["new.png", "P9", "7"], ["row 14", "3+4 or 4+3"]),
    "date": (["new.png", "P9", "04-Mar"], ["row 14", "date"]),
}


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_contradiction_stops_and_names_its_rows(tmp_path, rows, command, name, fault):
    row, expected = FAULTS[fault]
    shutil.copy(tmp_path / "tiles" / "0.png", tmp_path / "copy.png")
    save_tile(tmp_path / "new.png", 99)
    status, text = command(name, save_manifest(tmp_path / "m.csv", [*rows, [*row, "0.5"]]))
    assert status == 1
    assert [words for words in expected if words not in text] == []
    assert name == "check" or not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["check", "evaluate"])
@pytest.mark.parametrize(
    ("row", "shared"),
    [(["new.png", "p0", "3+4", "0.5"], "patient 'P0'"), (["tiles/0.png", "P9", "3+4", "0.5"], "image")],
)
def test_nothing_is_on_both_sides_of_a_test(tmp_path, rows, command, name, row, shared):
    save_tile(tmp_path / "new.png", 99)
    test = save_manifest(tmp_path / "test.csv", [row])
    status, text = command(name, save_manifest(tmp_path / "m.csv", rows), "--test", test)
    assert status == 1
    assert "m.csv row 2" in text and "test.csv row 2" in text and f"{shared} is in both" in text


@pytest.mark.parametrize("name", COMMANDS[1:])
def test_bad_cases_fail_alone(tmp_path, rows, command, name):
    (tmp_path / "cut.png").write_bytes((tmp_path / "tiles" / "0.png").read_bytes()[:900])
    rows += [["gone.png", "P0", "3+4", "0.5"], ["cut.png", "P1", "4+3", "0.5"], ["", "P1", "4+3", "0.5"]]
    status, text = command(name, save_manifest(tmp_path / "m.csv", rows))
    assert status == 3
    word = {"grade": "graded", "extract": "measured"}.get(name, "used")
    assert f"12 {word}, 3 failed" in text
    assert text.index("missing in 1 of 15 cases, first in m.csv row 14") < text.index("Features ")


def test_a_path_lost_to_the_encoding_names_the_encoding(tmp_path):
    (tmp_path / "m.csv").write_bytes("image,mpp\nGrößere Gewebeproben für Müller.png,1\n".encode("cp1252"))
    (error,) = gleason.check(tmp_path / "m.csv", jobs=1, quiet=True).errors
    assert "does not exist" in error.message and "was read as" in error.message


def test_similar_patients_and_equal_file_names_stay_apart(tmp_path, rows, command):
    for number, row in enumerate(rows):
        (tmp_path / str(number)).mkdir()
        (tmp_path / row[0]).rename(tmp_path / str(number) / "x.png")
        row[:2] = f"{number}/x.png", ["007", "7", "07", "7.0", "1e3", "1000"][number // 2]
    assert command("evaluate", save_manifest(tmp_path / "m.csv", rows))[0] == 0
    predictions = read_text_table(tmp_path / "out" / "predictions.csv")
    assert sorted(predictions[["case", "patient"]].to_numpy().tolist()) == sorted(row[:2] for row in rows)
    assert command("extract", tmp_path / "m.csv")[0] == 0
    assert not gleason.read_cohort(tmp_path / "out" / "features.csv").filter(like="__").duplicated().any()


def test_a_class_with_one_patient_is_evaluated_as_far_as_it_can_be(tmp_path, rows, command):
    save_tile(tmp_path / "new.png", 99)
    manifest = save_manifest(tmp_path / "m.csv", [*rows, ["new.png", "P9", "5+5", "0.5"]])
    assert "the class 5+5 has only 1 patient" in command("check", manifest)[1]
    assert command("evaluate", manifest)[0] == 0
    assert any("5+5" in note for note in json.loads((tmp_path / "out" / "metrics.json").read_text())["notes"])


@pytest.mark.parametrize("name", ["evaluate", "train"])
def test_one_class_or_no_patients_is_a_clear_stop(tmp_path, rows, command, name):
    status, text = command(name, save_manifest(tmp_path / "m.csv", [row for row in rows if row[2] == "3+4"]))
    assert status == 1 and "only the class 3+4" in text
    status, text = command(name, save_manifest(tmp_path / "m.csv", rows, ["image", "x", "label", "mpp"]))
    assert status == 1 and "--patient-pattern" in text


def test_class_folders_serve_as_a_cohort(tmp_path, rows, command):
    for number, (image, patient, label, _) in enumerate(rows):
        (tmp_path / "classes" / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / image).rename(tmp_path / "classes" / label / f"{patient}_{number}.png")
    for name in COMMANDS[:4]:
        assert command(name, tmp_path / "classes", "--patient-pattern", "^[^_]+", "--mpp", 0.5)[0] == 0
    predictions = read_text_table(tmp_path / "out" / "predictions.csv")
    assert predictions.groupby("patient")["fold"].nunique().to_dict() == {f"P{n}": 1 for n in range(6)}


TEXTS = ["<b>x</b>", "=1+1", "../x", "@SUM(A1)", "+cmd", "-a", "'=1", "'tis", 'a "b", c', "two\nlines", "-1.5", "NA"]


def test_text_stays_text_and_survives_extract(tmp_path, rows, command):
    cells = [[text, *row, text] for text, row in zip(TEXTS, rows, strict=True)]
    manifest = save_manifest(tmp_path / "m.csv", cells, ["case", *HEADER, "=note"])
    given = gleason.read_cohort(manifest)
    assert given["case"].tolist() == [text.replace("'=", "=") for text in TEXTS]  # as a spreadsheet takes it
    before = set(tmp_path.rglob("*"))
    assert command("extract", manifest, out="deep/out")[0] == 0
    table = tmp_path / "deep" / "out" / "features.csv"
    assert gleason.read_cohort(table)[given.columns].equals(given)
    assert command("evaluate", table, out="deep/out/e")[0] == command("grade", manifest, out="deep/out/g")[0] == 0
    assert all(path.is_relative_to(table.parent) for path in set(tmp_path.rglob("*")) - before if path.is_file())
    for path in table.parent.rglob("*.csv"):
        written = read_text_table(path)
        if path.parent.name == "tables":  # these sum the cases up
            assert not any(cell[:1] in "=+@" for cell in written.to_numpy().ravel() if cell)
            continue
        texts = [*written.columns, *written["case"], *written["'=note"]]
        assert {text for text in texts if text[0] in "=+-@"} == {"-1.5"}
    for page in table.parent.rglob("*.html"):
        assert "<b>x</b>" not in page.read_text()
    assert "&lt;b&gt;x" in (table.parent / "g" / "report.html").read_text()
