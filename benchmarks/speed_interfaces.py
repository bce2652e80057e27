"""Each feature through the command line and through Python, on a small synthetic input and on one ten times as large.

`python benchmarks/speed_interfaces.py readers adapt` runs the tasks whose names hold those words. Times are CPU seconds
with the workers'. Each task is run once beforehand, so that features are cached and Python has imported all it needs:
the command line's excess is its start-up.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import cohorts
import numpy as np
import psutil
import SimpleITK as sitk
import yaml
from timing import ONE_THREAD, Row, as_markdown

import gleason

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
SHEET = {"features": "f*"}
UNCACHED = {"cache": False}


@cache
def made(write, *sizes):
    return write(Path(tempfile.mkdtemp(dir=FOLDER)), *sizes)


def trained(folder, write, size):
    options = SHEET if write is cohorts.sheet else {}
    gleason.train(made(write, size), out=folder / "model.gleason", jobs=1, quiet=True, **options)
    return folder / "model.gleason"


def with_combat(folder):
    recipe = gleason.read_recipe("table").model_dump(mode="json") | {"combat": {"by": "site"}}
    (folder / "combat.yaml").write_text(yaml.safe_dump(recipe))
    return folder / "combat.yaml"


def region_files(folder, voxels):
    for name, image in zip(("image", "mask"), cohorts.region(voxels), strict=True):
        sitk.WriteImage(image, folder / f"{name}.nii.gz")
    return [folder / "image.nii.gz"], {"mask": folder / "mask.nii.gz"}


def on(write, *before, **options):
    """The inputs and options of a command on one cohort. What is callable among them is made when it is needed."""

    def arguments(size):
        inputs = [each() if callable(each) else each for each in before]
        return [*inputs, made(write, size)], {name: v() if callable(v) else v for name, v in options.items()}

    return arguments


def model_of(write, size):
    return partial(made, trained, write, size)


sheet, tiles, lesions, embeddings = cohorts.sheet, cohorts.tiles, cohorts.lesions, cohorts.embeddings
# name: the command, the small size, its unit, and a function of the size that gives the inputs and the options
COMMANDS = {
    "a sheet": ("evaluate", 2000, "rows", on(sheet, **SHEET)),
    "`--sensitivity`": ("evaluate", 2000, "rows", on(sheet, sensitivity=0.9, **SHEET)),
    "`--by`": ("evaluate", 2000, "rows", on(sheet, by="age", **SHEET)),
    "`--readers`": ("evaluate", 2000, "rows", on(sheet, readers="A,B,C", **SHEET)),
    "`--permutations 20`": ("evaluate", 2000, "rows", on(sheet, permutations=20, **SHEET)),
    "`--learning-curve`": ("evaluate", 2000, "rows", on(sheet, learning_curve=True, **SHEET)),
    "ComBat": ("evaluate", 2000, "rows", on(sheet, recipe=partial(made, with_combat), **SHEET)),
    "a wide sheet": ("evaluate", 1000, "columns", lambda size: ([made(sheet, 200, size)], SHEET)),
    "a saved model": ("evaluate", 2000, "rows", lambda n: ([model_of(sheet, 2000)()], {"test": made(sheet, n, 8, 1)})),
    "tiles": ("evaluate", 144, "cached tiles", on(tiles)),
    "lesions": ("evaluate", 60, "cached patients", on(lesions)),
    "embeddings": ("evaluate", 50, "slides", on(embeddings)),
    "a sheet, `--sensitivity`": ("train", 2000, "rows", on(sheet, sensitivity=0.9, **SHEET)),
    "H&E": ("train", 144, "cached tiles", on(tiles)),
    "`--prevalence`": ("grade", 2000, "rows", on(sheet, model_of(sheet, 2000), prevalence=0.2)),
    "`starter`, tiles": ("grade", 144, "cached tiles", on(tiles, "starter")),
    "`starter`, slides with their pages": ("grade", 3, "cores", on(cohorts.slides, "starter", **UNCACHED)),
    "MRI": ("grade", 60, "patients", on(lesions, model_of(lesions, 60), **UNCACHED)),
    "embedded slides": ("grade", 50, "slides", on(embeddings, model_of(embeddings, 50))),
    "`starter`": ("adapt", 144, "cached tiles", on(tiles, "starter")),
    "a sheet's model": ("adapt", 200, "rows", lambda size: ([model_of(sheet, 2000)(), made(sheet, size, 8, 1)], {})),
    "tiles for copies": ("check", 144, "tiles", on(tiles)),
    "lesions for mistakes": ("check", 60, "patients", on(lesions)),
    "93 features": ("map", 2000, "voxels", partial(made, region_files)),
}
OUTS = {"train": "model.gleason", "adapt": "model.gleason", "check": "problems.csv"}


def in_python(command, inputs, options):
    if command == "grade":
        return gleason.load(inputs[0]).grade(*inputs[1:], **options)
    return getattr(gleason, "map_features" if command == "map" else command)(*inputs, **options)


def at_the_prompt(command, inputs, options):
    words = [command, *inputs]
    for name, value in options.items():
        words += [f"--{'no-' * (value is False)}{name.replace('_', '-')}", *[value] * (not isinstance(value, bool))]
    subprocess.run([sys.executable, "-m", "gleason", *map(str, words)], check=True)


def all_seconds():
    """Of this process, of its children that have ended, and of those that live."""
    seconds = time.process_time() + sum(os.times()[2:4])
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def timed(work):
    start = all_seconds()
    work()
    return all_seconds() - start


def command_rows(name, command, small, unit, arguments):
    before = None
    for size in (small, 10 * small):
        inputs, options = arguments(size)
        options = options | {"out": FOLDER / f"{name} {size}" / OUTS.get(command, "out"), "quiet": True}
        options |= {} if command == "map" else {"jobs": 1}
        if size == small or unit.startswith("cached"):
            in_python(command, inputs, options)
        python, prompt = (timed(partial(run, command, inputs, options)) for run in (in_python, at_the_prompt))
        remark = "" if before is None else f"{python / before:.1f} times as long"
        yield Row(f"`{command}`: {name}, {size:,} {unit}", python, "the command line", prompt, remark=remark)
        before = python


def plots(rows):
    import matplotlib.pyplot as plt

    options = {"readers": "A,B,C", "permutations": 2, "learning_curve": True, "quiet": True, "jobs": 1}
    result = gleason.evaluate(made(sheet, rows), **SHEET, **options)

    def work():
        for name in dir(result):
            if name.startswith("plot_"):
                getattr(result, name)().figure.canvas.draw()
        plt.close("all")
        return result._repr_html_()

    return work


def arrays(count):
    images, model = np.stack([cohorts.phantoms.draw_tile("G3", seed) for seed in range(count)]), gleason.load("starter")
    return partial(model.grade, images, mpp=1, jobs=1, quiet=True)


def slide_in_memory(length):
    return partial(gleason.load("starter").grade_slide, cohorts.core(4 * length), mpp=1, jobs=1, quiet=True)


def transformed(transformer, write, size):
    return partial(transformer(cache=False).fit_transform, gleason.read_cohort(made(write, size)))


# name: the small size, its unit, and a function of the size that gives the work
PYTHON_ONLY = {
    "all plots and the notebook's view": (2000, "rows", plots),
    "`grade` of arrays": (10, "tiles", arrays),
    "`grade_slide` of an array": (2, "mm", slide_in_memory),
    "`HistologyTransformer`": (144, "tiles", partial(transformed, gleason.histology.HistologyTransformer, tiles)),
    "`RadiomicsTransformer`": (60, "patients", partial(transformed, gleason.mri.RadiomicsTransformer, lesions)),
    "`voxel_maps`": (2000, "voxels", lambda size: partial(gleason.mri.voxel_maps, *cohorts.region(size))),
}


def python_rows(name, small, unit, prepare):
    (work := prepare(small))()
    first, second = timed(work), timed(prepare(10 * small))
    yield Row(f"{name}, {small:,} {unit}", first)
    yield Row(f"{name}, {10 * small:,} {unit}", second, remark=f"{second / first:.1f} times as long")


def rows(words=("",)):
    os.environ |= {"GLEASON_CACHE": str(FOLDER / "cache"), "MPLBACKEND": "agg"}
    for tasks, rows_of in ((COMMANDS, command_rows), (PYTHON_ONLY, python_rows)):
        for name, task in tasks.items():
            if any(word in f"{task[0]} {name}" for word in words):
                yield from rows_of(name, *task)


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    for row in rows(sys.argv[1:] or [""]):
        print(as_markdown([row]).splitlines()[-1], flush=True)
