import shutil

import pytest
from browsing import LAPTOP
from slide_files import RECIPE, mosaic, write_pyramid, write_tiles

import gleason

# Synthetic slides, with their labels. The plain one is labelled cancer, and so is a miss.
SLIDES = {
    "mixed": ("bbbbbb " * 3 + "333333 " * 4 + "444444 " * 2, "3+4"),
    "two-cores": ("3333333333 " * 5 + ".......... " * 2 + "4444444444 " * 7, "4+5"),
    "focus": ("bbbbbbb " * 2 + "bbb4bbb " + "bbbbbbb " * 2, ""),
    "plain": ("bbbbbb " * 5, "4+4"),
    "blank": ("...... " * 5, ""),
}


@pytest.fixture(scope="package")
def model(tmp_path_factory):
    tiles = write_tiles(tmp_path_factory.mktemp("tiles"))
    return gleason.train(tiles, recipe=gleason.Recipe(**RECIPE), jobs=1, quiet=True)


@pytest.fixture(scope="package")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    for name, (plan, _) in SLIDES.items():
        write_pyramid(folder / f"{name}.tiff", mosaic(plan))
    lines = [f"{name},{name}.tiff,{label}" for name, (_, label) in SLIDES.items()]
    (folder / "slides.csv").write_text("\n".join(["case,image,label", *lines]))
    return folder / "slides.csv"


@pytest.fixture(scope="package")
def graded(model, manifest):
    """The folder of their report. Do not write to it."""
    model.grade(manifest, out=manifest.parent / "out", jobs=1, quiet=True)
    return manifest.parent / "out"


@pytest.fixture(scope="package")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a file in a new window. An error in the console or a request to the network fails the test."""
    faults, contexts = [], []

    def open_page(path, window=LAPTOP, files_missing=False):
        contexts.append(browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"], **window))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        if not files_missing:
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.goto(path.as_uri())
        if page.locator("#view").count():
            page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
