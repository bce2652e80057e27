"""The features of the recipe `histology` beside DINOv2-small's embedding, on synthetic phantoms."""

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

TILES = [draw_tile(label, seed) for seed in (101, 102) for label in LABELS]
MODALITY = HistologyModality(read_recipe("histology"))


def describe(images):
    rows = MODALITY.extract_tiles([Tile(rgb, 1.0) for rgb in images])
    assert all(row.status == "ok" for row in rows), rows


def encoder_seconds():
    """The network alone, on one window of 224 px a tile, in whichever batch is quicker."""
    import torch
    from transformers import AutoModel

    torch.set_num_threads(1)
    network = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    pixels = torch.from_numpy(np.stack(TILES)[:, 16:240, 16:240] / np.float32(255)).permute(0, 3, 1, 2).contiguous()
    with torch.inference_mode():
        return min(best_seconds(lambda n=n: network(pixels[:n]), budget_s=3) / n for n in (1, len(TILES)))


def first_run():
    with TemporaryDirectory() as empty:
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        subprocess.run([sys.executable, __file__], env=os.environ | {"NUMBA_CACHE_DIR": empty}, check=True)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


def rows():
    peer = float(subprocess.check_output([python_of("encoder"), Path(__file__), "encoder"], text=True))
    describe(TILES)
    seconds = best_seconds(lambda: describe(TILES), budget_s=3) / len(TILES)
    remark = "ours includes the screen for blur and ink; the features differ, so they cannot be compared"
    yield Row("`histology` features, 256 px", seconds, "DINOv2-small", peer, 8, remark)
    for count in (3, 10):
        large = np.tile(TILES[1], (count, count, 1))
        seconds = best_seconds(lambda large=large: describe([large]), budget_s=1e-6)
        yield Row(f"the same, {len(large):,} px, once", seconds, remark=f"{count**2} times the area; builds filters")
    yield Row("`histology` features, a first process", first_run(), remark="imports and compilation; the limit is 60 s")


if __name__ == "__main__":
    if sys.argv[1:] == ["encoder"]:
        print(encoder_seconds())
    else:
        describe(TILES[:1])
