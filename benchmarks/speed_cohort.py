"""Whole commands on one core and on two, and how checking, reading and writing grow with a cohort.

Commands are timed by the wall clock, start-up included, so the machine must be quiet. Larger cohorts are copies of
panda-tiles, under the same patients, with other trailing bytes. The feature tables are synthetic.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Row, best_seconds

import gleason
from gleason.cohort.checks import require_sound
from gleason.cohort.cohort import Cohort
from gleason.cohort.reading import load_cohort
from gleason.features.table_file import write_features

DATA = Path(os.environ.get("GLEASON_DATA", Path(__file__).parents[2] / "shared" / "data"))
TILES = DATA / "histology" / "panda-tiles"
FEATURES = 300


def command_seconds(*words):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "gleason", *map(str, words), "--quiet"], check=True)
    return time.perf_counter() - start


def copies_of_tiles(folder, times):
    tiles = pd.read_csv(TILES / "manifest.csv", dtype=str)
    for copy in range(times):
        (folder / str(copy) / "images").mkdir(parents=True)
        for image in tiles["image"]:
            (folder / str(copy) / image).write_bytes((TILES / image).read_bytes() + bytes([copy]))
    return pd.concat(tiles.assign(image=f"{copy}/" + tiles["image"]) for copy in range(times))


def extraction_rows(folder, manifest, count):
    def extract(name, *words):
        return command_seconds("extract", manifest, "--out", folder / f"{name}.csv", *words)

    cache = ["--cache", folder / "cache"]
    one, two = extract("one", "--jobs", 1, "--no-cache"), extract("two", "--jobs", 2, *cache)
    cached = extract("cached", "--jobs", 2, *cache)
    assert len({(folder / f"{name}.csv").read_bytes() for name in ("one", "two", "cached")}) == 1
    yield Row(f"`extract`, {count:,} tiles, two cores", two, "one core", one, 1.8, "the same bytes")
    yield Row(f"`extract` again from the cache, {count:,} tiles", cached, "the first run", two, remark="the same bytes")


def table_figures(folder, count):
    """Seconds to write and to read, ours and then pandas'; and our peak memory in GB."""
    import resource

    texts = {"patient": np.arange(count) // 100, "label": "G3", "status": "ok", "message": ""}
    values = np.random.default_rng(0).normal(size=(count, FEATURES))
    table = gleason.read_cohort(pd.DataFrame(values).add_prefix("a__").assign(**texts))
    path = folder / "table.csv"
    ours = [
        best_seconds(lambda: write_features(Cohort(table, extraction={"recipe": {}}), path)),
        best_seconds(lambda: gleason.read_cohort(path)),
    ]
    assert np.array_equal(gleason.read_cohort(path).filter(like="a__"), values)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
    theirs = [best_seconds(lambda: table.to_csv(folder / "pandas.csv")), best_seconds(lambda: pd.read_csv(path))]
    return ours, theirs, peak_gb


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tiles, manifests = copies_of_tiles(folder, 10), {}
        for count in (2, len(tiles) // 10, len(tiles)):
            manifests[count] = folder / f"manifest{count}.csv"
            tiles[:count].to_csv(manifests[count], index=False)
        few, usual, tenfold = manifests
        command_seconds("extract", manifests[few], "--out", folder / "compiled.csv", "--no-cache")
        yield from extraction_rows(folder, manifests[usual], usual)
        for count in (usual, tenfold):
            yield Row(f"`check`, {count:,} tiles, two cores", command_seconds("check", manifests[count], "--jobs", 2))
        for count in (usual, tenfold):
            seconds = best_seconds(lambda count=count: require_sound(load_cohort(manifests[count])))
            remark = "the worst case: every file has near-copies, so all are hashed" * (count == tenfold)
            yield Row(f"read a manifest of {count:,} rows and run the quick checks", seconds, remark=remark)
        for count in (10_000, 100_000):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                ours, theirs, peak_gb = fresh.submit(table_figures, folder, count).result()
            for verb, seconds, peer_seconds in zip(("write", "read"), ours, theirs, strict=True):
                work, remark = f"{verb} {count:,} rows of {FEATURES} features", f"exact; {peak_gb:.2f} GB at the peak"
                yield Row(work, seconds, "pandas", peer_seconds, remark=remark)
