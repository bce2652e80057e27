"""A slide's page in a browser, by mouse, keyboard, touch and on paper. The slides are synthetic."""

import io
import shutil
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from browsing import (
    LAPTOP,
    TABLET,
    cut_off_on_paper,
    pixels_of,
    printed_pixels,
    printed_sheets,
    readout,
    scale,
    spot,
    swipe,
)
from PIL import Image
from slide_files import mosaic

from gleason.histology.scan.showing import as_jpeg
from gleason.report.colours import rgb_of

pytestmark = pytest.mark.slow
# Shares of the viewer's height at which the bands of the slide `mixed` lie.
BENIGN, G3, G4 = 0.15, 0.55, 0.9


def read_at(page, down):
    page.mouse.move(*spot(page, down=down))
    return readout(page)


@pytest.mark.parametrize("window", [LAPTOP, TABLET], ids=["laptop", "tablet"])
def test_the_answer_the_slide_and_the_readout_share_the_screen(visit, graded, window):
    page = visit(graded / "slides/mixed.html", window)
    assert page.inner_text("#score") == "3+4"
    for part in ("#score", "#view", "#legend", "#pointed"):
        box = page.locator(part).bounding_box()
        assert box["y"] >= 0 and box["y"] + box["height"] <= window["viewport"]["height"]
    assert page.evaluate("document.documentElement.scrollWidth") == window["viewport"]["width"]


def test_the_mouse(visit, graded):
    page = visit(graded / "slides/mixed.html")
    whole = scale(page)
    assert read_at(page, BENIGN).startswith("Counted as benign. Probabilities: benign")
    assert read_at(page, G4).startswith("Counted as G4.")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -120)
    page.keyboard.up("Control")
    assert scale(page) < 0.8 * whole and readout(page).startswith("Counted as G4.")
    page.mouse.dblclick(*spot(page, down=G4))
    assert read_at(page, 0.1).startswith("Counted as G3")
    page.mouse.move(*spot(page, down=G4))
    page.mouse.down()
    page.mouse.move(*spot(page, down=0.1), steps=3)
    page.mouse.up()
    assert readout(page).startswith("Counted as G4.")
    page.click("#fit")
    page.mouse.move(*spot(page))
    page.mouse.wheel(0, 300)
    page.wait_for_function("scrollY > 0")
    assert scale(page) == whole


def test_layers(visit, graded):
    page = visit(graded / "slides/mixed.html")
    page.fill("#opacity", "100")

    def colours(key):
        page.keyboard.press(key)
        shown = pixels_of(page.locator("#view"))
        return [shown[int(down * len(shown)), shown.shape[1] // 2].tolist() for down in (BENIGN, G3, G4)]

    bare = colours("4")
    assert colours("1") == [bare[0], rgb_of("G3"), rgb_of("G4")]
    benign, *cancer = colours("2")
    assert all(red < 20 < blue for red, _, blue in cancer) and benign[0] > 0.7 * bare[0][0]
    assert "Probability of cancer" in page.inner_text("#legend")
    assert colours("3") == bare


def test_the_keyboard(visit, graded):
    page = visit(graded / "slides/mixed.html")
    whole = scale(page)
    for _ in range(12):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.id") == "view":
            break
    assert readout(page).startswith("Counted as G3.")
    for _ in range(3):
        page.keyboard.press("ArrowDown")
    assert readout(page).startswith("Counted as G4.")
    page.keyboard.press("+")
    assert scale(page) == pytest.approx(whole / 1.6)
    page.keyboard.press("m")
    assert scale(page) == pytest.approx(1)
    page.keyboard.press("n")
    assert readout(page).startswith("Place 1 of 2. Counted as G4.")
    page.keyboard.press("n")
    assert readout(page).startswith("Place 2 of 2. Counted as G3.")
    page.keyboard.press("Escape")
    assert scale(page) == whole


def test_touch(visit, graded):
    page = visit(graded / "slides/mixed.html", TABLET)
    whole = scale(page)
    page.touchscreen.tap(*spot(page, down=G4))
    assert readout(page).startswith("Counted as G4.")
    swipe(page, (spot(page, down=0.45), spot(page, down=0.35)), (spot(page, down=0.55), spot(page, down=0.65)))
    assert scale(page) == pytest.approx(whole / 3, rel=0.05)
    swipe(page, (spot(page, down=0.1), spot(page, down=0.9)))
    page.touchscreen.tap(*spot(page, down=0.3))
    assert readout(page).startswith("Counted as benign") and page.evaluate("scrollY") == 0
    page.tap("#fit")
    assert scale(page) == whole
    swipe(page, (spot(page, down=0.8), spot(page, down=0.4)))
    assert page.evaluate("scrollY") > 100


def test_the_evidence_against_an_answer_is_one_key_away(visit, graded):
    page = visit(graded / "slides/focus.html")
    page.keyboard.press("n")
    assert readout(page).startswith("Place 1 of 1. Suspicious: cancer is neither counted nor ruled out.")
    page = visit(graded / "slides/plain.html")
    assert "ruled out at a sensitivity of" in page.inner_text("#answer")
    assert "Labelled 4+4: the answer is lower" in page.inner_text("#answer")
    assert "most like cancer" in page.inner_text("#places")


def test_each_core_has_a_line_to_copy(visit, graded):
    page = visit(graded / "slides/two-cores.html")
    page.click("#copy-all")
    page.wait_for_selector("text=Copied.")
    first, second, both = page.evaluate("navigator.clipboard.readText()").split("\n")
    assert first == (
        "Core 1: Gleason score 3+3=6, grade group 1. Cancer in 0.6 of 0.6 mm (100% of the tissue). Pattern 4: 0%."
    )
    assert second.startswith("Core 2: Gleason score 4+4=8, grade group 4.") and both.startswith("All cores: Gleason")
    page.click("button:text('Core 2')")
    assert readout(page).startswith("Counted as G4.")


def test_a_page_works_away_from_its_folder(visit, graded, tmp_path):
    page = visit(tmp_path / shutil.copy(graded / "slides/mixed.html", tmp_path), files_missing=True)
    assert read_at(page, G4).startswith("Counted as G4.")
    assert page.is_hidden("#next-slide") and page.is_hidden("#previous-slide")


@pytest.mark.parametrize("window", [LAPTOP, TABLET], ids=["laptop", "tablet"])
def test_paper_has_the_whole_slide_in_proportion_and_a_legend(visit, graded, tmp_path, window):
    page = visit(graded / "slides/mixed.html", window)
    page.fill("#opacity", "100")
    page.keyboard.press("n")
    assert "Gleason score 3+4=7" in "".join(printed_sheets(page, tmp_path / "a.pdf"))
    is_g3 = np.abs(printed_pixels(tmp_path / "a.pdf") - rgb_of("G3")).max(axis=2) < 8
    boxes = cv2.connectedComponentsWithStats(is_g3.astype(np.uint8))[2][1:]
    (*swatches, band) = sorted(boxes.tolist(), key=lambda box: box[4])
    assert band[2] / band[3] == pytest.approx(6 / 4, rel=0.15)
    assert any(top > band[1] + band[3] and area > 30 for _, top, _, _, area in swatches)
    assert cut_off_on_paper(page) == []


def write_huge_slide(path, tissue, corner_px, side_px=50_000, chunk_px=1024):
    """Glass at 0.25 µm per pixel, with `tissue` of 1 µm per pixel from `corner_px` on."""
    glass = zlib.compress(bytes([245]) * 3 * chunk_px**2)

    def chunks(downsample):
        pixels, start = cv2.resize(tissue, None, fx=4 / downsample, fy=4 / downsample), corner_px // downsample
        for top, left in np.ndindex((-(-side_px // downsample // chunk_px),) * 2):
            x, y = start - left * chunk_px, start - top * chunk_px
            if -pixels.shape[1] < x < chunk_px and -pixels.shape[0] < y < chunk_px:
                shift = np.array([[1, 0, x], [0, 1, y]], float)
                yield zlib.compress(cv2.warpAffine(pixels, shift, (chunk_px,) * 2, borderValue=(245,) * 3), 1)
            else:
                yield glass

    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for downsample in (1, 4, 16):
            tiff.write(
                chunks(downsample), shape=(side_px // downsample,) * 2 + (3,), dtype="u1", tile=(chunk_px,) * 2,
                compression="zlib", metadata=None, subfiletype=int(downsample > 1),
                resolution=(4e4 / downsample,) * 2, resolutionunit="CENTIMETER",
            )  # fmt: skip
    return path


def test_a_slide_of_50_000_pixels_zooms_to_the_models_scale(visit, model, tmp_path):
    """The benign middle is no place of interest, so only the folder of detail has its pixels."""
    tissue = mosaic(("4444" + "b" * 14 + " ") * 18)
    slide = write_huge_slide(tmp_path / "huge.tiff", tissue, 4 * (5 * 2048 - 576))
    compressed = np.array(Image.open(io.BytesIO(as_jpeg(tissue))))

    def error_at_the_models_scale(folder, **options):
        page = visit(folder / "slides/huge-tiff.html", **options)
        page.keyboard.press("4")
        page.keyboard.press("m")
        assert scale(page) == pytest.approx(1)
        page.wait_for_selector("#view:not([aria-busy=true])")
        shown = pixels_of(page.locator("#view")).astype(np.uint8)
        beside_the_sight = shown[len(shown) // 2 - 200 :, shown.shape[1] // 2 + 20 :][:400, :300]
        greys = [np.float32(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY)) for each in (compressed, beside_the_sight)]
        fine = [grey - cv2.GaussianBlur(grey, (0, 0), 1) for grey in greys]
        return 1 - cv2.matchTemplate(*fine, cv2.TM_CCOEFF_NORMED).max(), readout(page)

    for out in (tmp_path / "fresh", tmp_path / "from-cache"):
        model.grade(slide, out=out, jobs=1, quiet=True, cache=tmp_path / "cache")
        assert error_at_the_models_scale(out)[0] < 0.1
    assert len(list((out / "slides/huge-tiff.zoom").iterdir())) == 4
    shutil.rmtree(out / "slides/huge-tiff.zoom")
    error, said = error_at_the_models_scale(out, files_missing=True)
    assert error > 0.2 and ".zoom folder" in said
