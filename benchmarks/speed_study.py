"""`evaluate`, `train`, `grade` and their reports, on tables of synthetic features: what follows extraction."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Row, best_seconds

import gleason
from gleason.core.features import feature_columns
from gleason.histology.phantoms import write_cohort

QUIET = {"jobs": 1, "quiet": True}


def command(*words):
    """Wall seconds and peak gigabytes of a whole process."""
    start = time.perf_counter()
    script = "import atexit, runpy\n"
    script += "atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))\n"
    script += "runpy.run_module('gleason', run_name='__main__')"
    said = subprocess.run([sys.executable, "-c", script, *map(str, words)], check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - start, int(said.split()[-1]) / 1e6


def enlarged(table, rows, path):
    """A table of `rows` noisy blends of the phantoms' features, 20 to a patient."""
    phantoms, random = pd.read_csv(table), np.random.default_rng(0)
    names = feature_columns(phantoms.columns)
    values, picks = phantoms[names].fillna(0).to_numpy(), random.integers(len(phantoms), size=(2, rows))
    share = random.uniform(0, 0.7, (rows, 1))
    blends = (1 - share) * values[picks[0]] + share * values[picks[1]]
    blends += random.normal(size=blends.shape) * values.std(axis=0) / 2
    cases = {"case": range(rows), "patient": np.arange(rows) // 20, "label": phantoms["label"].to_numpy()[picks[0]]}
    with path.open("w") as stream:
        stream.write(",".join([*cases, *names]) + "\n")
        line = ",".join(["%s"] * len(cases) + ["%.6g"] * len(names)) + "\n"
        stream.writelines(line % (*first, *rest) for *first, rest in zip(*cases.values(), blends, strict=True))
    shutil.copy(table.with_suffix(".json"), path.with_suffix(".json"))
    return len(names)


def phantom_rows(folder):
    manifest, model = folder / "manifest.csv", folder / "model.gleason"
    cases = f"{len(gleason.extract(manifest, **QUIET))} cached tiles"
    trained = gleason.train(manifest, out=model, **QUIET)
    yield Row("`gleason --help`", min(command("--help")[0] for _ in range(3)))
    for name, call, words in [
        ("evaluate", gleason.evaluate, ["evaluate", manifest]),
        ("grade", trained.grade, ["grade", model, manifest]),
    ]:
        for what, out in [("no report", None), ("with report", folder / "out")]:
            call(manifest, out=out, **QUIET)
            seconds = best_seconds(lambda call=call, out=out: call(manifest, out=out, **QUIET))
            yield Row(f"`{name}` in Python, {cases}, {what}", seconds)
        yield Row(f"`gleason {name}`, {cases}", command(*words, "--out", folder / "out", "--jobs", 1, "--quiet")[0])


def growth_rows(folder, recipe):
    gleason.extract(folder / "manifest.csv", recipe=recipe, out=folder / "phantoms.csv", **QUIET)
    table, model, before = folder / "large.csv", folder / "large.gleason", {}
    for rows in (10_000, 100_000):
        width = enlarged(folder / "phantoms.csv", rows, table)
        for name, words in [
            ("evaluate", [table, "--out", folder / "out"]),
            ("train", [table, "--out", model]),
            ("grade", [model, table, "--out", folder / "out"]),
        ]:
            seconds, peak_gb = command(name, *words, "--jobs", 1, "--quiet")
            growth = f"; {seconds / before[name]:.1f} times as long" if name in before else ""
            before[name] = seconds
            work = f"`gleason {name}`, `{recipe}`, table of {rows:,} × {width}"
            yield Row(work, seconds, remark=f"peak {peak_gb:.1f} GB{growth}")


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["GLEASON_CACHE"] = str(folder / "cache")
        write_cohort(folder)
        yield from phantom_rows(folder)
        for recipe in ("histology", "shearlet-mkl"):
            yield from growth_rows(folder, recipe)
