"""`gleason grade` on a synthetic pyramidal slide, beside the features of its tiles alone.

`python benchmarks/speed_slides.py 12000` tries a smaller side than the full 50,000 pixels.
"""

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
from timing import Row, as_markdown

import gleason
from gleason.histology import phantoms
from gleason.histology.features.group import Tile
from gleason.histology.io.opening import open_slide
from gleason.histology.modality import HistologyModality
from gleason.run.threads import one_thread

SIDE_PX, MPP, CHUNK_PX = 50_000, 0.25, 256
PATCH_PX = 1024  # one phantom
BANDS = ("benign", "G3", "G3", "G4")
VARIANTS = 4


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


def feature_seconds(recipe, path, tiles):
    """Of the same tiles, already decoded and at the model's scale."""
    modality, slide, seconds = HistologyModality(recipe), open_slide(path), 0
    mpp, tile_px = recipe.input["mpp"], recipe.input["tile_px"]
    with one_thread():
        for start in [0, *range(0, len(tiles), 100)]:
            seconds *= start > 0  # the first batch is run twice, since it loads compiled code
            corners = tiles[["x_px", "y_px"]][start : start + 100].to_numpy()
            batch = [Tile(slide.read(x, y, mpp / MPP, tile_px, tile_px)[0], mpp) for x, y in corners]
            began = time.process_time()
            assert all(row.status == "ok" for row in modality.extract_tiles(batch))
            seconds += time.process_time() - began
    return seconds


def rows(side_px=SIDE_PX):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model = gleason.train(phantoms.write_cohort(folder), out=folder / "m.gleason", cache=False, jobs=1, quiet=True)
        tenth, _ = grade(folder / "m.gleason", write_slide(folder / "tenth.tiff", side_px, 0.05), folder / "tenth")
        seconds, peak = grade(folder / "m.gleason", write_slide(folder / "half.tiff", side_px, 0.5), folder)
        tiles, (row,) = pd.read_csv(folder / "tiles.csv"), pd.read_csv(folder / "predictions.csv").itertuples()
        work = f"Grade a synthetic slide of {side_px:,} × {side_px:,} pixels, half tissue"
        remark = f"{len(tiles):,} tiles; peak {peak / 1e9:.2f} GB (goal 2); a 3+4, scored {row.predicted}"
        alone = feature_seconds(model.recipe, folder / "half.tiff", tiles)
        yield Row(work, seconds, "its tiles' features alone", alone, 1 / 1.5, remark)
        yield Row(work, seconds, "a tenth of the tissue", tenth, 1 / 12, f"{seconds / tenth:.1f} times as long")


if __name__ == "__main__":
    print(as_markdown(list(rows(*map(int, sys.argv[1:])))))
