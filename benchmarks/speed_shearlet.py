"""The features of `shearlet-mkl` beside the chain of alpha-transform, OpenCV and EDISON, on synthetic phantoms."""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from peers import python_of
from timing import Row, best_seconds

from gleason.features.recipe import read_recipe
from gleason.histology.features.group import Tile
from gleason.histology.modality import HistologyModality
from gleason.histology.phantoms import LABELS, draw_tile

SIDES_PX = (256, 512, 1024, 2048)
STAGE_PEERS = {"colour": "OpenCV, 8-bit", "shearlet": "alpha-transform and OpenCV", "nuclei_area": "EDISON, in blocks"}
STAGES_AT_PX = 512
GROUPS = HistologyModality(read_recipe("shearlet-mkl")).groups


def mosaic(side_px):
    count = side_px // 256
    tiles = [draw_tile(LABELS[(seed + 1) % len(LABELS)], seed) for seed in range(count**2)]
    return np.vstack([np.hstack(tiles[row::count]) for row in range(count)])


def features(rgb, names=tuple(GROUPS)):
    tile = Tile(rgb, 1.0)
    return [GROUPS[name].measure(tile) for name in names]


def chain(rgb):
    with TemporaryDirectory() as folder:
        given, found = Path(folder, "image.npy"), Path(folder, "found.npz")
        np.save(given, rgb)
        subprocess.run([python_of("chain"), Path(__file__).with_name("shearlet_chain.py"), given, found], check=True)
        return dict(np.load(found))


def compare(rgb):
    side, theirs = len(rgb), chain(rgb)
    # The two shearlet frames differ, so their bands cannot be compared.
    moved = np.abs(features(rgb)[0][:90] - theirs["colour"][:3].ravel() / side**2).sum() / 6
    agreement = (GROUPS["nuclei_area"].mask(rgb[:512, :512]) == theirs["exact_nuclei"]).mean()
    assert moved < 1e-6, moved
    assert agreement > 0.95, agreement
    remark = f"RGB histograms equal; nuclei as exact EDISON's on {agreement:.1%} of pixels"
    seconds = best_seconds(lambda: features(rgb))
    yield Row(f"`shearlet-mkl` features, {side} px", seconds, "the chain", theirs["seconds"].sum(), 5, remark)
    if side == STAGES_AT_PX:
        for (name, peer), peer_seconds in zip(STAGE_PEERS.items(), theirs["seconds"], strict=True):
            seconds = best_seconds(lambda name=name: features(rgb, [name]))
            remark = "ours converts in float64" if name == "colour" else ""
            yield Row(f"of which `{name}`", seconds, peer, peer_seconds, 2, remark)


def first_run():
    with TemporaryDirectory() as empty:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, __file__], env=os.environ | {"NUMBA_CACHE_DIR": empty}, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Row("`shearlet-mkl` features, a first process", seconds, remark="imports and compilation; the limit is 60 s")


def rows():
    for side in SIDES_PX:
        yield from compare(mosaic(side))
    odd = mosaic(1024)[:997, :997].copy()
    seconds = best_seconds(lambda: features(odd), budget_s=1e-6)
    yield Row("the same, 997 px, once", seconds, remark="a prime size, with its filters to build")
    yield first_run()


if __name__ == "__main__":
    features(mosaic(256))
