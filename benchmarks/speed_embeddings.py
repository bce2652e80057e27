"""Evaluating a cohort of PANDA's size from embeddings, and embedding a slide beside the bare forward passes.

Alone: `speed_embeddings.py cohort SLIDES`, or in the encoder's environment `speed_embeddings.py encoder`.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import psutil
from peers import python_of
from timing import Row

import gleason

DATA = Path(os.environ.get("GLEASON_DATA", Path(__file__).parents[2] / "shared" / "data"))
TILES, WIDTH, SHIFT = 300, 1536, 7
FOURTHS = {"benign": None, "3+3": 0, "3+4": 20, "4+3": 40, "4+4": 60}  # of 60 tiles of cancer


def write_cohort(folder, count):
    """Synthetic slides that share storage: each is a stretch of one long file for its score."""
    random, rows = np.random.default_rng(0), []
    centres = random.normal(size=(3, WIDTH)).astype(np.float32) / 4
    for score, fourths in FOURTHS.items():
        place = np.arange(TILES + SHIFT * count // len(FOURTHS)) % TILES
        kinds = 0 * place if fourths is None else (place < 60) * 1 + (place < fourths)
        (centres[kinds] + random.standard_normal((len(place), WIDTH), np.float32)).tofile(folder / score)
        for number in range(count // len(FOURTHS)):
            stretch = [(folder / score, 4 * WIDTH * SHIFT * number, 4 * WIDTH * TILES)]
            with h5py.File(folder / (name := f"{score} {number}.h5"), "w") as file:
                file.create_dataset("features", (TILES, WIDTH), np.float32, external=stretch)
                file["coords"] = (np.column_stack(np.divmod(np.arange(TILES), 6)) + random.integers(30, size=2)) * 256
                file["coords"].attrs.update(patch_size_level0=256, level0_magnification=20)
            rows.append({"image": name, "patient": name, "label": score})
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)


def cpu_seconds():
    return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children(recursive=True))


def cohort(count):
    with tempfile.TemporaryDirectory() as folder:
        write_cohort(Path(folder), int(count))
        start = cpu_seconds()
        kappa = gleason.evaluate(folder, jobs=1, quiet=True).metrics["quadratic_kappa"]["value"]
    workers = sum(each.memory_info().rss for each in psutil.Process().children(recursive=True))
    return cpu_seconds() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 + workers) / 1e9, kappa


def encoder(name="facebook/dinov2-small"):
    import torch
    from transformers import AutoModel

    torch.set_num_threads(1)
    slides, recipe = DATA / "histology" / "slides", gleason.read_recipe("histology-encoder")
    recipe = recipe.model_copy(update={"features": {"encoder": {"model": name}}})

    def extract(file, **settings):
        return gleason.extract(slides / file, recipe=recipe, jobs=1, cache=False, quiet=True, device="cpu", **settings)

    extract("cmu-1-small-region.svs", mpp=0.3, treat_as="slide")  # starts the worker and loads the network
    start = cpu_seconds()
    tiles = len(extract("006f6aa35a78965c92fffd1fbd53a058.tiff"))
    ours, model = cpu_seconds() - start, AutoModel.from_pretrained(name).eval()
    batches, start = torch.randn(tiles, 3, 224, 224).split(32), time.process_time()
    with torch.inference_mode():
        for batch in batches:
            model(batch)
    return ours, time.process_time() - start, tiles


def _measured(python, *words):
    return json.loads(subprocess.run([python, __file__, *map(str, words)], check=True, stdout=subprocess.PIPE).stdout)


def rows():
    (few, *_), (many, peak_gb, _) = (_measured(sys.executable, "cohort", count) for count in (1000, 10_000))
    yield Row("`evaluate`, 10,000 slides of 300 × 1,536", many, "1,000 slides", few, 1 / 12, f"{peak_gb:.1f} GB")
    ours, bare, tiles = _measured(python_of("encoder"), "encoder")
    yield Row(f"embed a biopsy of {tiles} tiles with DINOv2-small", ours, "the forward passes alone", bare, 1 / 1.2)


if __name__ == "__main__":
    print(json.dumps({"cohort": cohort, "encoder": encoder}[sys.argv[1]](*sys.argv[2:])))
