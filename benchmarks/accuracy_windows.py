"""Whether windows of real biopsies are graded as lone tiles are, and as they are in altered copies of the slide.

`python benchmarks/accuracy_windows.py [MODEL]` prints the figures of docs/methods/slides.md, by default for `starter`.
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import tifffile

import gleason
from gleason.histology.features.group import Tile
from gleason.histology.io.opening import open_slide
from gleason.histology.modality import HistologyModality
from gleason.histology.scale import zoomed
from gleason.histology.scan import layout
from gleason.histology.scan.assembly import assemble
from gleason.histology.scan.block import scan_block
from gleason.run.threads import one_thread

DATA = Path(os.environ.get("GLEASON_DATA", Path(__file__).parents[2] / "shared" / "data")) / "histology"
BIOPSIES = dict.fromkeys(sorted(DATA.glob("biopsies/*.png")), 1.94)
BIOPSIES[DATA / "slides/006f6aa35a78965c92fffd1fbd53a058.tiff"] = 0.486
EVERY = 7  # one window in so many is also measured alone


def recompressed(rgb, quality):
    return cv2.imdecode(cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)[..., ::-1]


def copies(rgb, mpp):
    """Each as its kind, its pixels and their scale."""
    shifted = np.pad(rgb, [(round(37 / mpp), 0), (round(91 / mpp), 0), (0, 0)], constant_values=255)
    for each in (np.rot90(rgb), rgb[::-1, ::-1], rgb[:, ::-1], shifted):
        yield "turned, mirrored or shifted", each, mpp
    for scale in (1.0, 2.0):
        yield "resampled to 1 and 2 µm/px", zoomed(rgb, mpp / scale), scale
    for quality in (95, 75, 50):
        yield "JPEG of quality 95, 75 and 50", recompressed(rgb, quality), mpp


class Grading:
    def __init__(self, name, folder):
        self.grader, self.path = gleason.load(name).grader, Path(folder) / "copy.tiff"
        self.modality = HistologyModality(self.grader.recipe)

    def scan(self, rgb, mpp):
        tifffile.imwrite(self.path, rgb, photometric="rgb", tile=(256, 256))
        self.slide = open_slide(self.path)
        scale = self.modality.input.mpp, self.modality.input.tile_px
        plan = self.plan = layout.Layout.of(self.slide, "copy", mpp, *scale, True)
        return assemble("copy", plan, [scan_block(self.slide, plan, each, self.modality) for each in plan.blocks()])

    def probabilities(self, features):
        return self.grader.classifier.predict(np.asarray(features, float)).probabilities

    def alone(self, positions):
        """The windows of the last scan as lone tiles, unscreened."""
        plan, corners = self.plan, positions[:, ::-1] * self.plan.cell_side
        tiles = (Tile(self.slide.read(x, y, plan.step, *[plan.tile_px] * 2)[0], plan.model_mpp) for x, y in corners)
        return [np.concatenate([group.measure(tile) for group in self.modality.groups.values()]) for tile in tiles]

    def mean(self, scan):
        """Of each class's probability over the slide's tissue."""
        return np.average(self.probabilities(scan.values), 0, scan.grid.tissue[scan.grid.cells_of_tiles].sum(axis=1))


def pairs(grading, rgb, mpp):
    """For each comparison, the features of the same windows found in two ways."""
    scan = grading.scan(rgb, mpp)
    some, places = scan.values[::EVERY], scan.grid.positions[::EVERY]
    lone = grading.alone(places)
    yield "a window, and its pixels as a lone tile", some, lone
    yield "that lone tile, and the one a cell further", lone, grading.alone(places + np.array([0, 1]))
    side = layout.BLOCK_PX // grading.plan.cell_px
    with patch.object(layout, "BLOCK_PX", 10**5):
        whole = grading.scan(rgb, mpp)
    seamless = dict(zip(map(tuple, whole.grid.positions), whole.values, strict=True))
    at_seam = ((scan.grid.positions > 0) & np.isin(scan.grid.positions % side, (0, side - 1))).any(axis=1)
    both = [at for at in np.flatnonzero(at_seam) if tuple(scan.grid.positions[at]) in seamless]
    yield (
        "a window at a block's edge, and without blocks",
        scan.values[both],
        [seamless[tuple(each)] for each in scan.grid.positions[both]],
    )


def main(name="starter"):
    compared, moved = {}, {}
    with tempfile.TemporaryDirectory() as folder, one_thread():
        grading = Grading(name, folder)
        for path, mpp in BIOPSIES.items():
            slide = open_slide(path)
            rgb, _ = slide.read(0, 0, 1, slide.header.width, slide.header.height)
            for kind, *both in pairs(grading, rgb, mpp):
                compared.setdefault(kind, []).append([grading.probabilities(each) for each in both])
            original, means = grading.mean(grading.scan(rgb, mpp)), {}
            for kind, copy, scale in copies(rgb, mpp):
                means.setdefault(kind, [original]).append(grading.mean(grading.scan(copy, scale)))
            for kind, each in means.items():
                shares = np.array(each)[:, 1:] / np.array(each)[:, 1:].sum(axis=1, keepdims=True)
                moved.setdefault(kind, []).append([np.ptp(values, axis=0).max() for values in (each, shares)])
    print("| Compared | Windows | Same likeliest class | Probability that moves | Largest shift of a class's mean |")
    for kind, found in compared.items():
        one, other = np.concatenate(found, axis=1)
        same, shift = np.mean(one.argmax(axis=1) == other.argmax(axis=1)), np.abs((one - other).mean(axis=0)).max()
        print(f"| {kind} | {len(one)} | {same:.0%} | {np.abs(one - other).sum(axis=1).mean() / 2:.2f} | {shift:.3f} |")
    print("\n| Copies | Widest range of a class's mean, in points, by biopsy | Of a pattern's share of the cancer |")
    for kind, found in moved.items():
        print(
            f"| {kind} |", *(", ".join(f"{100 * each:.0f}" for each in column) + " |" for column in np.array(found).T)
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
