"""What needs a look first, and what is said of it, in the report and on the terminal."""

import json

import pandas as pd
import pytest
from slide_files import write_tiles

import gleason
from gleason.cli import run
from gleason.report.wording import report_line
from gleason.report.worklist import Worklist, against_label


@pytest.mark.parametrize(
    ("answer", "label", "expected"),
    [
        ("3+4", "4+3", "lower"),
        ("4+4", "3+5", "different"),
        ("4+4", "GG4", ""),
        ("4+5", "GG4", "higher"),
        ("G3", "3+3", ""),
        ("benign", "cancer", "lower"),
        ("3+3", "cancer", ""),
        ("cancer", "benign", "higher"),
        ("cancer", "insignificant", ""),
        ("insignificant", "GG1", ""),
        ("insignificant", "3+4", "lower"),
        ("suspicious", "benign", ""),
        ("3+3", "", ""),
        ("3+3", float("nan"), ""),
    ],
)
def test_an_answer_is_held_to_its_label_as_far_as_both_tell(answer, label, expected):
    assert against_label(answer, label) == expected


def test_the_order_of_the_worklist():
    cases = {
        "missed 4+5": {"predicted": "benign", "label": "4+5", "p_benign": 0.99},
        "missed 3+3": {"predicted": "benign", "label": "3+3", "p_benign": 0.7},
        "likely cancer": {"predicted": "suspicious", "p_benign": 0.3},
        "unlikely cancer": {"predicted": "suspicious", "p_benign": 0.8},
        "failed": {"predicted": "", "status": "failed"},
        "undergraded": {"predicted": "3+3", "label": "3+4", "p_GG1": 0.9},
        "possible G5": {"predicted": "4+4", "possible_pattern": "G5", "p_GG4": 0.9},
        "unsure": {"predicted": "3+3", "p_GG1": 0.4},
        "sure 4+4": {"predicted": "4+4", "p_GG4": 0.9},
        "sure 3+3": {"predicted": "3+3", "p_GG1": 0.9},
        "benign": {"predicted": "benign", "label": "benign", "p_benign": 0.9},
    }
    rows = pd.DataFrame({"case": case, "status": "ok", "cancer_mm2": 1.0} | row for case, row in cases.items())
    assert [entry.row["case"] for entry in Worklist(rows[::-1]).entries()] == list(cases)


def test_a_line_of_report_hides_no_trace():
    core = {"predicted": "3+4", "grade_group": "GG2", "minor_pattern": "", "possible_pattern": "G5", "pct_G5": 0.0}
    core |= {"length_mm": 12.04, "cancer_length_mm": 3.26, "pct_cancer": 27.4, "pct_G4": 0.3}
    assert report_line(core) == (
        "Gleason score 3+4=7, grade group 2. Cancer in 3.3 of 12.0 mm (27% of the tissue). Pattern 4: <1%. "
        "Possible pattern 5, not counted."
    )


def test_the_terminal_gives_each_answer(model, manifest, tmp_path, capsys):
    model.save(tmp_path / "m.gleason")
    assert run(list(map(str, ["grade", tmp_path / "m.gleason", manifest, "--out", tmp_path / "o", "--jobs", 1]))) == 0
    said = capsys.readouterr().out
    assert [line.split()[:2] for line in said.splitlines()[2:7]] == [
        ["plain", "benign"], ["focus", "suspicious"], ["blank", "not"], ["two-cores", "4+3,"], ["mixed", "3+4,"],
    ]  # fmt: skip
    assert "Cases: 4 graded, 1 not gradable." in said
    assert "ok" not in said.split()


def test_a_remark_that_all_share_is_said_once(model, manifest, tmp_path):
    slides = [manifest.with_name(f"{name}.tiff") for name in ("mixed", "plain")]
    rows = model.grade(slides, mpp=1.6, out=tmp_path, jobs=1, quiet=True)
    assert rows["message"].str.contains("upsampled 1.60").all()
    assert (tmp_path / "report.html").read_text().count("upsampled 1.60") == 1


def test_only_the_shared_script_names_other_slides(graded):
    assert "two-cores" not in (graded / "slides/mixed.html").read_text()
    order = json.loads((graded / "slides/order.js").read_text().split("=")[1].strip(" ;\n"))
    assert order == ["plain.html", "focus.html", "two-cores.html", "mixed.html"]


OWN = {
    "page": "javascript:p",
    "cancer_length_mm": "long",
    "possible_pattern": "G5",
    "highest_core": "5+5",
    "agreement": "yes",
}


def test_a_tiles_own_columns_are_not_taken_for_a_slides_answers(model, tmp_path):
    tiles = gleason.read_cohort(write_tiles(tmp_path, patients=1, tiles=1)).assign(**OWN)
    rows = model.grade(tiles, out=tmp_path / "out", jobs=1, quiet=True)
    page = (tmp_path / "out/report.html").read_text()
    assert not any(text in page for text in ("javascript:p", "higher pattern is possible", "highest core 5+5"))
    assert rows[list(OWN)].iloc[0].to_dict() == OWN and not (tmp_path / "out/slides").exists()


def test_a_slides_own_columns_give_way_and_are_kept(model, manifest, tmp_path):
    rows = model.grade(gleason.read_cohort(manifest)[:1].assign(**OWN), out=tmp_path, jobs=1, quiet=True)
    assert {name: rows[f"own_{name}"].iloc[0] for name in OWN} == OWN
    assert rows["page"].tolist() == ["slides/mixed.html"]
