"""Radiomic features beside pictologics and PyRadiomics, on real T2 images.

The two lesions have their readers' outlines. The gland is a synthetic ellipsoid on the real exam.
"""

import json
import math
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from peers import ROOT, python_of
from timing import ONE_THREAD, Row, best_seconds

from gleason.mri import radiomics

DATA = Path(os.environ.get("GLEASON_DATA", ROOT.parent / "shared" / "data")) / "mri"
SIDES = Path(__file__).with_name("radiomics_sides.py")
GLAND_RADII = np.array([7.5, 43, 49])  # in voxels (z, y, x): 50 ml
PEERS = {"pictologics": "pictologics", "pyradiomics": "PyRadiomics"}
FILTERED = "3 LoG and 8 wavelet images too"
MAPS = {
    "a voxel map as in PyRadiomics' exampleVoxel.yaml": {
        "featureClass": {"glcm": ["JointEntropy"]},
        "setting": {"binWidth": 25, "force2D": True, "additionalInfo": False},
        "voxelSetting": {"kernelRadius": 2, "maskedKernel": True, "initValue": math.nan, "voxelBatch": 10000},
    },
    "93 voxel maps": {"setting": {"additionalInfo": False}, "voxelSetting": {"voxelBatch": 2000}},
}
# PyRadiomics loses these for a kernel with an empty direction, or leaves them to rounding. The tests compare them.
UNSTABLE_MAPS = ("JointAverage", "MCC", "Imc2", "Busyness")


def ellipsoid(shape, radii):
    offsets = np.ogrid[tuple(slice(-(n // 2), n - n // 2) for n in shape)]
    return (sum((offset / radius) ** 2 for offset, radius in zip(offsets, radii, strict=True)) < 1).astype(np.uint8)


def write_cases(folder):
    """Name: (image, mask), as .nii.gz files."""
    series = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(DATA / "dicom-prostatex/t2"))
    sitk.WriteImage(sitk.ReadImage(series), exam := folder / "t2.nii.gz")
    image, crop = sitk.ReadImage(exam), DATA / "prostatex/outlines/ProstateX-0040_E1_t2.nii.gz"
    outlines = {
        "lesion in a crop": (crop, sitk.ReadImage(str(crop).replace("_t2", "_mask"))),
        "lesion in an exam": (exam, sitk.ReadImage(DATA / "dicom-prostatex/lesion.nii.gz")),
        "whole gland": (exam, sitk.GetImageFromArray(ellipsoid(image.GetSize()[::-1], GLAND_RADII))),
    }
    cases = {}
    for name, (path, outline) in outlines.items():
        mask = outline > 0
        mask.CopyInformation(sitk.ReadImage(path))
        sitk.WriteImage(mask, mask_path := folder / f"{len(cases)}.nii.gz")
        cases[f"{name} ({sitk.GetArrayViewFromImage(mask).sum():,} voxels)"] = str(path), str(mask_path)
    return cases


def job(case, in_memory=False, filtered=False, budget_s=0):
    return {"image": case[0], "mask": case[1], "in_memory": in_memory, "filtered": filtered, "budget_s": budget_s}


def run_side(side, jobs, environment):
    python = sys.executable if side == "ours" else python_of(side)
    return json.loads(subprocess.check_output([python, SIDES, side, json.dumps(jobs)], env=environment))


def children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def agreement(ours, theirs):
    worst = max(abs(ours[name] - value) / max(abs(value), 1e-6) for name, value in theirs.items())
    if not worst < 1e-3:
        sys.exit(f"The sides differ by {worst:.1e}, so they did not do the same work.")
    return f"{len(theirs):,} values within {max(worst, 1e-16):.0e}"


def warm_rows(cases, environment):
    works = {  # name: (in memory, filtered, the goal against each peer)
        "107 features in memory": (True, False, {"pictologics": 2, "pyradiomics": 30}),
        "107 features from files": (False, False, {"pictologics": 2, "pyradiomics": None}),
        f"{FILTERED}, in memory": (True, True, {"pictologics": 2.5, "pyradiomics": 10}),
    }
    pairs = [(work, name) for work in works for name in cases]
    jobs = [job(cases[name], *works[work][:2], budget_s=1) for work, name in pairs]
    results = {side: run_side(side, jobs, environment) for side in ("ours", *PEERS)}
    for k, (work, name) in enumerate(pairs):
        ours = results["ours"][k]
        for peer, goal in works[work][2].items():
            theirs = results[peer][k]
            remark = agreement(ours["values"], theirs["values"])
            yield Row(f"{work}, {name}", ours["seconds"], PEERS[peer], theirs["seconds"], goal, remark)


def map_rows(cases, folder, environment):
    """PyRadiomics' time grows with the square of the grey levels, and the crop has five. So a typical lesion joins."""
    typical = DATA / "prostatex-crops/lesions/ProstateX-0189_F1"  # of median size
    cases = {"16-bit lesion in a crop (673 voxels)": (f"{typical}_t2.nii.gz", f"{typical}_mask.nii.gz")} | cases
    for (work, params), (name, (image, mask)) in product(MAPS.items(), cases.items()):
        seconds, maps = {}, {}
        for side in ("ours", "pyradiomics"):
            own = {"image": image, "mask": mask, "params": params, "maps": str(folder / "maps.npz"), "budget_s": 0.5}
            (seconds[side],) = run_side(side, [own], environment)
            maps[side] = dict(np.load(own["maps"]))
        compared = [each for each in maps["pyradiomics"] if not each.endswith(UNSTABLE_MAPS)]
        for each in compared:
            np.testing.assert_allclose(maps["ours"][each], maps["pyradiomics"][each], 1e-5, 1e-7, err_msg=each)
        remark = f"{len(compared)} of {len(maps['ours'])} maps compared, within 1e-5"
        yield Row(f"{work}, {name}", seconds["ours"], "PyRadiomics", seconds["pyradiomics"], 50, remark)


def process_rows(cases, environment):
    for name in list(cases)[:2]:
        seconds = {
            side: best_seconds(partial(run_side, side, [job(cases[name])], environment), 3, children_seconds)
            for side in ("ours", *PEERS)
        }
        for peer, goal in {"pictologics": 2, "pyradiomics": 0.5}.items():
            yield Row(f"a whole process, {name}", seconds["ours"], PEERS[peer], seconds[peer], goal)


def first_run_rows(case, folder, environment):
    """From a copy of the package in which no `__pycache__` can be made, which stops even the root user."""
    install = shutil.copytree(ROOT / "src", folder / "install", ignore=shutil.ignore_patterns("__pycache__"))
    for package in install.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    environment = environment | {"PYTHONPATH": str(install), "HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
    environment.pop("NUMBA_CACHE_DIR", None)
    for work, remark in [("the first run", "compiles; the goal is under a minute"), ("the second run", "")]:
        start = children_seconds()
        run_side("ours", [job(case, filtered=True)], environment)
        yield Row(f"{work} from a read-only install, {FILTERED}", children_seconds() - start, remark=remark)


def growth_rows(exam):
    """The exam is mirrored outwards to make room for a gland of ten times the volume."""
    voxels = sitk.GetArrayFromImage(sitk.ReadImage(exam))
    filters = {"imageType": {"Original": {}, "LoG": {"sigma": [1, 2, 3]}, "Wavelet": {}}}
    for work, params in [("107 features", None), (FILTERED, filters)]:
        for times in (1, 10):
            scale = math.cbrt(times)
            array = np.pad(voxels, [(round(n * (scale - 1) / 2),) * 2 for n in voxels.shape], "reflect")
            inside = ellipsoid(array.shape, GLAND_RADII * scale)
            image, mask = map(sitk.GetImageFromArray, (array, inside))
            for volume in (image, mask):
                volume.SetSpacing((0.5, 0.5, 3))
            extract = partial(radiomics, image, mask, params)
            extract()
            tracemalloc.start()
            extract()
            peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            yield Row(f"{work}, {inside.sum():,} voxels", best_seconds(extract), remark=f"{peak_mb:.0f} MB at most")


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Every side has its bytecode cached, as after `pip install`.
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
        environment |= ONE_THREAD | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PICTOLOGICS_DISABLE_WARMUP": "1"}
        cases = write_cases(folder)
        yield from warm_rows(cases, environment)
        yield from map_rows(cases, folder, environment)
        yield from process_rows(cases, environment)
        lesion, (exam, _), _ = cases.values()
        yield from first_run_rows(lesion, folder, environment)
        yield from growth_rows(exam)
