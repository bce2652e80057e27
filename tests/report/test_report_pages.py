"""The worklist, the MRI page and an evaluation in a browser and on paper. The cases are synthetic."""

import re

import pandas as pd
import pytest
from browsing import LAPTOP, TABLET, cut_off_on_paper, printed_sheets
from slide_files import RECIPE, write_tiles

import gleason
from gleason.mri.phantoms import write_cohort
from gleason.report.page import write_page
from gleason.report.worklist import Worklist
from gleason.report.worklist_table import worklist_table

pytestmark = pytest.mark.slow
QUIET = {"jobs": 1, "quiet": True}


def listed(page):
    return page.locator("#worklist tbody tr:visible .name").all_inner_texts()


@pytest.mark.parametrize("window", [LAPTOP, TABLET], ids=["laptop", "tablet"])
def test_the_worklist_sorts_filters_and_leads_from_slide_to_slide(visit, graded, window):
    page = visit(graded / "report.html", window)
    press = page.tap if window is TABLET else page.click
    assert listed(page) == ["plain", "focus", "blank", "two-cores", "mixed"]
    assert page.locator("#worklist mark").all_inner_texts() == ["≠ 4+4", "≠ 4+5"]
    page.wait_for_function(
        "[...document.querySelectorAll('#worklist img')].filter(each => each.naturalWidth).length == 4"
    )
    assert page.evaluate("document.documentElement.scrollWidth") == window["viewport"]["width"]
    page.select_option("#filter", "disagrees with its label")
    assert listed(page) == ["plain", "two-cores"]
    page.select_option("#filter", "")
    page.fill("#search", "MIX")
    assert listed(page) == ["mixed"]
    page.fill("#search", "")
    press("th button:text('Answer')")
    assert listed(page) == ["two-cores", "mixed", "focus", "plain", "blank"]

    press("a:text('two-cores')")
    page.wait_for_selector("body[data-ready]")
    assert page.inner_text("#position") == "1 of 4" and page.is_hidden("#previous-slide")
    press("#next-slide")
    page.wait_for_url("**/mixed.html")
    page.keyboard.press("[")
    page.wait_for_url("**/two-cores.html")


def test_a_slide_that_is_opened_directly_has_the_worklists_neighbours(visit, graded):
    page = visit(graded / "slides/focus.html")
    page.keyboard.press("]")
    page.wait_for_url("**/two-cores.html")


def test_of_5000_slides_a_hundred_are_laid_out_and_any_can_be_found(visit, graded, tmp_path):
    rows = pd.read_csv(graded / "predictions.csv").fillna({"message": ""}).dropna(subset="page")
    rows = rows.sample(5000, replace=True, random_state=0).assign(case=[f"S{at}" for at in range(5000)], page="")
    content = {"list": worklist_table(Worklist(rows), set(rows["case"]), {}, {})}
    write_page(tmp_path / "list.html", "worklist.html", content)
    head = (graded / "report.html").read_text().split("<h1>")[0]
    (tmp_path / "report.html").write_text(head + (tmp_path / "list.html").read_text())
    page = visit(tmp_path / "report.html")
    page.click("th button:text('Case')")
    assert listed(page) == [f"S{at}" for at in range(100)]
    page.click("#more")
    assert len(listed(page)) == 200
    page.fill("#search", "S4999")
    assert listed(page) == ["S4999"] and page.inner_text("#count") == "1 of 5,000"


def test_the_worklist_prints(visit, graded, tmp_path):
    page = visit(graded / "report.html")
    assert "labelled cancer, called benign" in printed_sheets(page, tmp_path / "a.pdf")[0]
    assert cut_off_on_paper(page) == []


@pytest.fixture(scope="module")
def lesions(tmp_path_factory):
    cohort, out = write_cohort(tmp_path_factory.mktemp("phantoms"), patients=15), tmp_path_factory.mktemp("lesions")
    gleason.train(cohort, **QUIET).grade(gleason.read_cohort(cohort)[:3], out=out, **QUIET)
    return out / "report.html"


@pytest.mark.parametrize("window", [LAPTOP, TABLET], ids=["laptop", "tablet"])
def test_a_lesion_is_large_and_enlarges_further(visit, lesions, window):
    page = visit(lesions, window)
    assert page.locator(".lesion").count() == 3 and re.search(r"Volume [\d.]+ ml", page.inner_text(".lesion"))
    sizes = [picture.bounding_box() for picture in page.locator(".lesion img").all()]
    assert min(size["width"] for size in sizes) > 350
    (page.tap if window is TABLET else page.click)(".lesion button")
    assert page.locator("#enlarged img").bounding_box()["height"] > sizes[0]["height"]
    page.keyboard.press("Escape")
    assert page.is_hidden("#enlarged") and cut_off_on_paper(page) == []


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    """Of tiles, one patient's labels of which are wrong."""
    tiles = write_tiles(tmp_path_factory.mktemp("evaluated"), patients=4)
    tiles.write_text(tiles.read_text().replace("b-0,benign", "b-0,G5").replace("4-0,G4", "4-0,G3"))
    return gleason.evaluate(tiles, recipe=gleason.Recipe(**RECIPE), out=tiles.parent / "out", **QUIET).report


def test_errors_enlarge_by_keyboard_with_the_gravest_first(visit, evaluation):
    page = visit(evaluation)
    page.focus(".card button")
    assert page.is_hidden("#enlarged")
    page.keyboard.press("Enter")
    first = page.inner_text("#enlarged output")
    assert "Graded benign, labelled G5" in first
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#enlarged output") != first
    page.keyboard.press("Escape")
    assert page.is_hidden("#enlarged")


def test_an_evaluation_prints_every_column_and_keeps_its_matrix_whole(visit, evaluation, tmp_path):
    page = visit(evaluation)
    sheets = printed_sheets(page, tmp_path / "a.pdf")
    assert any(re.search(r"Sensitivity .* F1 +AUC", sheet) for sheet in sheets)
    assert any(re.search(r"Graded as.*\n *benign .*\n *G3 .*\n *G4 .*\n *G5 ", sheet, re.S) for sheet in sheets)
    assert cut_off_on_paper(page) == []
