"""`gleason grade` on a synthetic pyramidal slide, beside ResNet-18's forward pass over the same area of tissue.

`python benchmarks/speed_slides.py 12000` tries a smaller side than the full 50,000 pixels.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import psutil
import tifffile
from imagecodecs import jpeg8_encode
from peers import python_of
from timing import Row, as_markdown

import gleason
from gleason.features.recipe import read_recipe
from gleason.histology import phantoms

SIDE_PX, MPP, CHUNK_PX = 50_000, 0.25, 256
PATCH_PX = 1024  # one phantom
BANDS = ("benign", "G3", "G3", "G4")
VARIANTS = 4
PEER_TILE_MM2 = 0.256**2


def write_slide(path, side_px, tissue_share):
    """Levels 1, 4 and 16 in JPEG tiles, with bands of phantoms at the left. Each distinct tile is encoded once."""
    patches = [np.full((256, 256, 3), 243, np.uint8)]
    patches += [phantoms.draw_tile(label, 1000 + seed) for label in BANDS for seed in range(VARIANTS)]
    count = -(-side_px // PATCH_PX)
    plan = 1 + VARIANTS * (np.arange(count) * len(BANDS) // count)[:, None]
    plan = plan + np.random.default_rng(0).integers(VARIANTS, size=(count, count))
    plan[tissue_share * (side_px / PATCH_PX) ** 2 <= np.arange(count**2).reshape(count, count).T] = 0
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for downsample in (1, 4, 16):
            side, parts = side_px // downsample, PATCH_PX // downsample // CHUNK_PX
            scaled = [cv2.resize(patch, (PATCH_PX // downsample,) * 2) for patch in patches]
            if parts:
                chunks = np.array(scaled).reshape(-1, parts, CHUNK_PX, parts, CHUNK_PX, 3).swapaxes(2, 3)
                coded = {key: jpeg8_encode(chunks[key].copy(), 85) for key in np.ndindex(chunks.shape[:3])}
                places = product(range(-(-side // CHUNK_PX)), repeat=2)
                pixels = iter([coded[plan[y // parts, x // parts], y % parts, x % parts] for y, x in places])
            else:
                pixels = np.vstack([np.hstack([scaled[each] for each in row]) for row in plan])[:side, :side]
            tiff.write(
                pixels, shape=(side, side, 3), dtype="u1", tile=(CHUNK_PX,) * 2, compression="jpeg", metadata=None,
                resolution=(1e4 / MPP / downsample,) * 2, resolutionunit="CENTIMETER", subfiletype=int(downsample > 1),
            )  # fmt: skip
    return path


def grade(model, slide, out):
    """The CPU seconds and the peak bytes of the whole command, with its worker, its start-up and all its outputs."""
    words = ["grade", model, slide, "--out", out, "--jobs", 1, "--no-cache", "--quiet"]
    command, seconds, peak = psutil.Popen([sys.executable, "-m", "gleason", *map(str, words)]), {}, 0
    while command.poll() is None:
        with suppress(psutil.Error):
            processes = [command, *command.children(recursive=True)]
            seconds |= {process.pid: sum(process.cpu_times()[:2]) for process in processes}
            peak = max(peak, sum(process.memory_info().rss for process in processes))
        time.sleep(0.05)
    assert command.returncode == 0
    return sum(seconds.values()), peak


def peer_seconds_per_mm2():
    """On tiles that do not overlap, and are already decoded and at 1 µm per pixel."""
    printed = subprocess.check_output([python_of("resnet"), Path(__file__).with_name("resnet_peer.py")])
    return float(printed) / PEER_TILE_MM2


def rows(side_px=SIDE_PX):
    recipe = read_recipe("histology")
    bare = {
        "features": {name: {} for name in recipe.features if name != "glands"},
        "learner": recipe.learner["on_rest"],
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cohort, model = phantoms.write_cohort(folder), folder / "m.gleason"
        slides = [write_slide(folder / f"{share}.tiff", side_px, share) for share in (0.05, 0.5)]
        for name, each in (("`histology`", recipe), ("without `glands`", recipe.model_copy(update=bare))):
            gleason.train(cohort, recipe=each, out=model, cache=False, jobs=1, quiet=True)
            (tenth, small_peak), (seconds, peak) = (grade(model, slide, slide.with_suffix("")) for slide in slides)
            small, large = (pd.read_csv(slide.with_suffix("") / "predictions.csv").iloc[0] for slide in slides)
            per_mm2, more_mm2 = peer_seconds_per_mm2(), large.graded_mm2 - small.graded_mm2
            remark = f"{large.graded_mm2:.0f} mm²; peak {peak / 1e9:.2f} GB (goal 2); a 3+4, scored {large.predicted}"
            yield Row(f"The whole command, {name}", seconds, "ResNet-18", per_mm2 * large.graded_mm2, 2, remark)
            remark = f"from {small.graded_mm2:.0f} mm² on, where the peak is {small_peak / 1e9:.2f} GB"
            yield Row("– each further mm²", (seconds - tenth) / more_mm2, "ResNet-18", per_mm2, 2, remark)


if __name__ == "__main__":
    print(as_markdown(list(rows(*map(int, sys.argv[1:])))))
