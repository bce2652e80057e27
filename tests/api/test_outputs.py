"""Each command owns its outputs, and a slide's page tells of that slide alone."""

import errno
import json
import os
import re
from pathlib import Path

import pytest
from slide_files import RECIPE, mosaic, write_pyramid, write_tiles
from tables import QUICK, saved, table_cohort

import gleason
from gleason import InputError


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    return write_tiles(tmp_path_factory.mktemp("tiles"), "b3")


@pytest.fixture(scope="module")
def model(tiles, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.gleason"
    gleason.train(tiles, recipe=gleason.Recipe(**RECIPE), out=path, **QUICK)
    return gleason.load(path)


@pytest.fixture
def slides(tmp_path):
    for seed, name in enumerate(["Adams", "Baker"]):
        write_pyramid(tmp_path / f"{name}.tiff", mosaic(" ".join(["bb333"] * 5), seed))
    (tmp_path / "slides.csv").write_text("image,patient\nAdams.tiff,P1\nBaker.tiff,P2\n")
    return tmp_path / "slides.csv"


def held(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def forbid_work(monkeypatch):
    for name in ("features.extractor.extract_in_parts", "api.check.read_with_problems", "api.reproduce.load_cohort"):
        monkeypatch.setattr(f"gleason.{name}", lambda *_, **__: pytest.fail("work began"))


@pytest.mark.parametrize(
    ("command", "out", "mine"),
    [
        ("grade", "", "patients.csv"),
        ("grade", "", "slides/Baker-tiff.html"),
        ("evaluate", "", "metrics.json"),
        ("reproduce", "", "table1.csv"),
        ("extract", "study.csv", "study.json"),
        ("train", "notes.csv", "notes.csv"),
        ("check", "notes.csv", "notes.csv"),
        ("import", "manifest.csv", "manifest.csv"),
        ("demo", "", "mri/manifest.csv"),
    ],
)
def test_a_users_file_in_the_way_stops_a_command_before_any_work(
    tmp_path, monkeypatch, tiles, model, slides, command, out, mine
):
    (path := tmp_path / "project" / mine).parent.mkdir(parents=True)
    path.write_text("patient,name\nP1,Adams\n")
    forbid_work(monkeypatch)
    function, *given = {
        "grade": (model.grade, slides),
        "reproduce": (gleason.reproduce, "shearlet-mkl", tiles),
        "import": (gleason.import_dataset, "panda", tmp_path),
        "demo": (gleason.demo,),
    }.get(command) or (getattr(gleason, command), tiles)
    with pytest.raises(InputError, match=re.escape(str(path.parent if command == "demo" else path))):
        function(*given, out=tmp_path / "project" / out, **QUICK)
    assert held(tmp_path / "project") == {mine: b"patient,name\nP1,Adams\n"}


def test_a_second_grading_leaves_one_run_and_the_users_files(tmp_path, model, slides, tiles):
    model.grade(slides, out=(out := tmp_path / "out"), **QUICK)
    (out / "slides" / "notes.html").write_text("mine")
    model.grade(tmp_path / "Adams.tiff", out=out, **QUICK)
    of_adams = {"slides/Adams-tiff.html", "slides/Adams-tiff.map.geojson", "tiles.csv", "cores.csv"}
    of_adams |= {"slides/Adams-tiff.thumb.jpg", "slides/order.js"}
    always = {".gleason-run", "report.html", "predictions.csv", "slides/notes.html"}
    assert set(held(out)) == always | of_adams
    (out / "patients.csv").write_text("mine")
    model.grade(tiles, out=out, **QUICK)
    assert set(held(out)) == always | {"patients.csv", "metrics.json"}  # the tiles have labels


@pytest.mark.parametrize("stop", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_at_the_last_file_leaves_the_earlier_run(tmp_path, monkeypatch, model, slides, stop):
    model.grade(tmp_path / "Adams.tiff", out=(out := tmp_path / "out"), **QUICK)
    before, write_text = held(out), Path.write_text

    def filling(path, *text, **options):
        if "report.html" in path.name:
            raise stop
        return write_text(path, *text, **options)

    monkeypatch.setattr(Path, "write_text", filling)
    with pytest.raises(InputError if isinstance(stop, OSError) else KeyboardInterrupt):
        model.grade(slides, out=out, **QUICK)
    assert held(out) == before


@pytest.mark.parametrize(("corrected", "as_mask"), [(True, False), (True, True), (False, True)])
def test_a_map_that_is_corrected_or_read_is_kept(tmp_path, model, slides, corrected, as_mask):
    slide, out = slides.with_name("Adams.tiff"), tmp_path / "out"
    model.grade(slide, out=out, **QUICK)
    ours = (path := out / "slides" / "Adams-tiff.map.geojson").read_text()
    path.write_text(theirs := ours.replace('"G3"', '"G4"') if corrected else ours)
    assert model.grade(slide, out=out, mask=path if as_mask else None, **QUICK)["status"][0] == "ok"
    assert (path.read_text(), path.with_suffix(".2.geojson").read_text()) == (theirs, ours)
    assert (theirs != ours) == corrected
    assert "Adams-tiff.map.2.geojson" in (out / "slides" / "Adams-tiff.html").read_text()


def test_a_slides_page_names_no_other_slide_and_no_folder(tmp_path, model, slides):
    (damaged := tmp_path / "marks.geojson").write_text("{")
    both = [slides.with_name("Adams.tiff"), slides.with_name("Baker.tiff")]
    model.grade(both, mask=damaged, out=(out := tmp_path / "out"), **QUICK)
    for name, content in held(out).items():
        if name.startswith("slides/"):
            assert os.fsencode(tmp_path.parent) not in content, name
        if name.startswith("slides/Adams"):
            assert b"Baker" not in content
    assert "gleason grade m.gleason Adams.tiff Baker.tiff " in (out / "report.html").read_text()
    assert re.search("gleason grade m.gleason [^<]* Adams.tiff<", (out / "slides" / "Adams-tiff.html").read_text())


def test_a_model_and_a_table_are_replaced_by_their_own_commands(tmp_path, tiles, model):
    for _ in range(2):
        model.save(tmp_path / "m.gleason")
    assert set(held(tmp_path)) == {"m.gleason"}
    cohort = gleason.read_cohort(tiles)
    for count in (3, 2):
        gleason.extract(cohort.head(count), recipe=model.recipe, out=tmp_path / "f.csv", **QUICK)
    assert len(gleason.read_cohort(tmp_path / "f.csv")) == 2
    assert (tmp_path / json.loads((tmp_path / "f.json").read_text())["folders"][0]).samefile(cohort.attrs["folder"])


def test_outputs_without_a_record_are_known_by_their_content_and_no_table_is_lost(tmp_path):
    """The footer and the first columns are those of release 0.1.0."""
    (out := tmp_path / "out").mkdir()
    footer = "<footer>gleason is a research tool, not a medical device.</footer>\n</body>\n</html>"
    earlier = {
        "predictions.csv": "case,status,message,predicted\na,ok,,G3\n",
        "comparison.csv": "recipe,reference,metric\n",
        "patients.csv": "patient,name\n",
        "report.html": " " * 200 + footer,
    }
    for second, (name, text) in enumerate(earlier.items()):
        (out / name).write_text(text)
        os.utime(out / name, (second, second))
    table = saved(table_cohort(18, 1), tmp_path / "t.csv")

    os.utime(out / "predictions.csv", (9, 9))
    with pytest.raises(InputError, match=r"predictions\.csv would be overwritten.*Move or delete it"):
        gleason.evaluate(table, features="x", out=out, **QUICK)
    os.utime(out / "predictions.csv", (0, 0))
    gleason.evaluate(table, features="x", out=out, **QUICK)
    assert (out / "predictions.csv").read_text().count("\n") == 19
    assert (out / "patients.csv").exists() and not (out / "comparison.csv").exists()
    kept = {path.name: path.read_text() for path in out.glob(".gleason-replaced/*/*")}
    assert kept == {name: earlier[name] for name in ("predictions.csv", "comparison.csv")}
