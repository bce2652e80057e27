"""Reading a page in a browser as a person does: by its pixels, its readout and its paper."""

import io
import subprocess

import numpy as np
from PIL import Image

LAPTOP = {"viewport": {"width": 1366, "height": 650}}  # what a screen of 768 leaves for the page
TABLET = {"viewport": {"width": 820, "height": 1100}, "has_touch": True, "is_mobile": True}
A4_WIDTH_PX = round((210 - 2 * 14) / 25.4 * 96)


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def pixels_of(locator):
    settle(locator.page)
    return np.array(Image.open(io.BytesIO(locator.screenshot())).convert("RGB")).astype(int)


def scale(page):
    """Micrometres to a pixel of the viewer."""
    settle(page)
    return float(page.get_attribute("#view", "data-um-per-pixel"))


def readout(page):
    settle(page)
    return page.inner_text("#pointed")


def spot(page, across=0.5, down=0.5):
    """A point of the viewer, in the window."""
    box = page.locator("#view").bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def swipe(page, *fingers, steps=8):
    """Each finger goes from one point to another, through the browser's own handling of touch."""
    session = page.context.new_cdp_session(page)
    for step in range(steps + 1):
        places = [np.add(start, np.subtract(end, start) * step / steps) for start, end in fingers]
        points = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(places)]
        session.send("Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points})
        settle(page)
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def printed_sheets(page, path):
    """The text on each sheet of A4."""
    page.pdf(path=path, format="A4")
    text = subprocess.run(["pdftotext", "-layout", path, "-"], capture_output=True, text=True, check=True).stdout
    return text.split("\f")[:-1]


def printed_pixels(path):
    """Of the first sheet."""
    png = subprocess.run(["pdftoppm", "-png", "-r", "100", "-l", "1", path], capture_output=True, check=True).stdout
    return np.array(Image.open(io.BytesIO(png)).convert("RGB")).astype(int)


def cut_off_on_paper(page):
    """The text of whatever reaches past the right margin of A4."""
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_WIDTH_PX, "height": 1000})
    return page.evaluate(
        """[...document.querySelectorAll("body *")]
        .filter(each => each.getBoundingClientRect().right > innerWidth + 1)
        .map(each => each.textContent.slice(0, 40))"""
    )
