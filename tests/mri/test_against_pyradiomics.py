"""Every value against PyRadiomics 3.0.1, run live. `-s` prints the largest differences."""

import csv
import json
import math
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import yaml
from scipy.ndimage import gaussian_filter

from gleason.mri import radiomics
from gleason.mri.features.settings import INTERPOLATORS

pytestmark = pytest.mark.slow

EVERY_LESION = "GLEASON_EVERY_LESION" in os.environ  # for the parameter files too, which takes minutes
FILTERS = {name: {} for name in ("Wavelet", "Square", "SquareRoot", "Logarithm", "Exponential", "Gradient")}
SETTINGS = [
    {},
    {"binCount": 32},
    {"binWidth": 3.3, "force2D": True},
    {"normalize": True, "normalizeScale": 100, "binWidth": 5, "removeOutliers": 1.5},
    {"resampledPixelSpacing": [1, 1, 1]},
    {"resampledPixelSpacing": [2, 2, 2], "normalize": True, "binCount": 16},
]
RARER_SETTINGS = [
    {"force2D": True, "force2Ddimension": 1},
    {"distances": [1, 3], "gldm_a": 2, "symmetricalGLCM": False, "voxelArrayShift": 50},
    {"distances": [2], "force2D": True, "force2Ddimension": 2},
    *({"weightingNorm": norm} for norm in ("manhattan", "euclidean", "infinity", "no_weighting")),
    {"resegmentRange": [-1, 1], "resegmentMode": "sigma"},
    {"resegmentRange": [0.6], "resegmentMode": "relative", "resegmentShape": True},
    {"resampledPixelSpacing": [1.5, 1.5, 0], "interpolator": "sitkLinear", "padDistance": 2},
    {"resampledPixelSpacing": [2, 2, 2], "interpolator": "sitkNearestNeighbor"},
]


@pytest.fixture(scope="module")
def compare(peer_python):
    def run(jobs, excused=lambda *_: False):
        jobs = [(str(image), str(mask), params) for image, mask, params in jobs]
        command = [peer_python("pyradiomics"), Path(__file__).parents[1] / "pyradiomics_oracle.py"]
        answers = json.loads(subprocess.check_output(command, input=json.dumps(jobs), text=True))
        wrong, worst, compared = [], 0.0, 0
        for job, expected in zip(jobs, answers, strict=True):
            if expected is None:
                continue
            found = radiomics(*job)
            assert list(found) == list(expected), job
            compared += 1
            for name, value in expected.items():
                if math.isnan(value) or excused(name, found[name], expected):
                    continue
                # The floor is for true zeros, which PyRadiomics gives as the square root of a rounding error.
                if not math.isclose(found[name], value, rel_tol=1e-6, abs_tol=1e-7 if abs(value) < 1e-7 else 0):
                    wrong.append((Path(job[0]).name, job[2].get("setting"), name, found[name], value))
                elif abs(value) > 1e-7:
                    worst = max(worst, abs(found[name] / value - 1))
        print(f"{compared} extractions, largest relative difference {worst:.1e}")
        assert not wrong, (len(wrong), wrong[:8])
        assert compared > 0.8 * len(jobs)

    return run


@pytest.fixture(scope="module")
def cases(data, tmp_path_factory):
    """Name: (image, mask, label). The prostate exam is converted, since PyRadiomics reads no DICOM."""
    folder, exam = data / "reference/pyradiomics", data / "mri/dicom-prostatex"
    t2 = tmp_path_factory.mktemp("exam") / "t2.nrrd"
    sitk.WriteImage(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(exam / "t2"))), t2)
    found = {name: (folder / f"{name}_image.nrrd", folder / f"{name}_label.nrrd", 1) for name in ("brain1", "breast1")}
    return found | {"prostate": (t2, exam / "lesion.nii.gz", 3)}


def test_reference_cases_under_each_setting(compare, cases):
    compare(
        (image, mask, {"setting": setting | {"label": label}})
        for image, mask, label in cases.values()
        for setting in SETTINGS + RARER_SETTINGS
    )


@pytest.fixture(scope="module")
def lesions(data):
    folder = data / "mri/prostatex"
    with (folder / "outlines.csv").open() as manifest:
        paths = [(folder / row["image"], folder / row["mask"]) for row in csv.DictReader(manifest)]
    return [(image, mask, int(sitk.GetArrayFromImage(sitk.ReadImage(mask)).max())) for image, mask in paths]


def test_real_prostate_lesions(compare, lesions):
    compare(
        (image, mask, {"setting": setting | {"label": label}}) for image, mask, label in lesions for setting in SETTINGS
    )


@pytest.mark.parametrize("name", ["Params", "exampleMR_3mm", "exampleMR_NoResampling", "MR_2D_extraction"])
def test_users_parameter_files(compare, cases, lesions, data, tmp_path, name):
    params = yaml.safe_load((data / f"reference/pyradiomics/params/{name}.yaml").read_text())
    jobs = []
    for image, mask, label in (cases["brain1"], cases["prostate"], *lesions[:: 1 if EVERY_LESION else 12]):
        if "shape2D" in params["featureClass"]:
            mask = largest_slice(mask, tmp_path / f"{len(jobs)}.nrrd")
        jobs.append((image, mask, params | {"setting": params["setting"] | {"label": label}}))
    compare(jobs)


def largest_slice(mask, path):
    whole = sitk.ReadImage(mask)
    voxels = sitk.GetArrayFromImage(whole)
    voxels[np.arange(len(voxels)) != (voxels > 0).sum(axis=(1, 2)).argmax()] = 0
    one = sitk.GetImageFromArray(voxels)
    one.CopyInformation(whole)
    sitk.WriteImage(one, path)
    return path


def test_every_interpolator(compare, lesions):
    image, mask, label = lesions[0]
    setting = {"resampledPixelSpacing": [2, 2, 2], "label": label}
    compare((image, mask, {"setting": setting | {"interpolator": name}}) for name in INTERPOLATORS)


def test_masks_on_other_grids(compare, cases, data, tmp_path):
    """The T2 outline on the ADC map, and a mask that is cropped and flipped."""
    t2, lesion, label = cases["prostate"]
    series = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(data / "mri/dicom-prostatex/adc"))
    sitk.WriteImage(sitk.ReadImage(series), adc := tmp_path / "adc.nrrd")
    sitk.WriteImage(sitk.ReadImage(lesion)[301:100:-1, 90:300, 1:], cropped := tmp_path / "cropped.nrrd")
    pairs = [(adc, lesion), (t2, cropped)]
    compare((*pair, {"setting": setting | {"label": label}}) for pair in pairs for setting in SETTINGS)


def test_every_image_type(compare, cases):
    image, mask, _ = cases["breast1"]
    own = {"LoG": {"sigma": [1, 2.5], "binWidth": 4}, "Gradient": {"gradientUseSpacing": False, "binCount": 12}}
    wavelets = [{"wavelet": "haar"}, {"wavelet": "db3", "level": 2}, {"start_level": 1, "force2D": True}]
    compare(
        [
            (image, mask, {"imageType": FILTERS | {"LoG": {"sigma": [3.0]}}, "setting": {"binWidth": 5}}),
            (
                image,
                mask,
                {"imageType": FILTERS | own, "setting": {"preCrop": True, "normalize": True, "binCount": 20}},
            ),
            *((image, mask, {"imageType": {"Wavelet": wavelet}, "setting": {"binWidth": 5}}) for wavelet in wavelets),
        ]
    )


def written(folder, number, image, mask, spacing):
    paths = folder / f"{number}.nrrd", folder / f"{number}_mask.nrrd"
    for array, path in zip((image, mask.astype(np.uint8)), paths, strict=True):
        volume = sitk.GetImageFromArray(array)
        volume.SetSpacing(spacing)
        sitk.WriteImage(volume, path)
    return paths


def test_ragged_flat_thin_and_tiny_regions(compare, tmp_path):
    rng, jobs = np.random.default_rng(3), []
    for number in range(400):
        shape = rng.integers(1, [5, 8, 8])
        mask = np.pad(rng.random(shape) < rng.uniform(0.3, 1), 1)
        image = (rng.normal(100, rng.choice([0, 10, 60]), mask.shape)).astype(rng.choice(["i2", "f4", "f8"]))
        setting = [*SETTINGS[:3], *RARER_SETTINGS[:7]][number % 10] | {"minimumROIDimensions": 1}
        if mask.sum() > 1:
            paths = written(tmp_path, number, image, mask, rng.uniform(0.4, 2, 3).tolist())
            jobs.append((*paths, {"setting": setting}))
    dropped_a_direction = []

    def excused(name, found, expected):
        if name.endswith("MCC") and expected[name] > found + 1e-6:  # it drops a direction whose 0 rounds to -10⁻¹⁷
            dropped_a_direction.append(found)
            return True
        return "glcm" in name and math.isnan(found) and math.isnan(expected["original_glcm_Contrast"])  # no pair

    compare(jobs, excused)
    assert len(dropped_a_direction) <= 4


def test_two_dimensional_images(compare, tmp_path):
    rng = np.random.default_rng(4)
    image = (gaussian_filter(rng.normal(size=(41, 50)), 1.5) * 500 + 300).astype(np.int16)
    paths = written(tmp_path, 0, image, np.pad(rng.random((21, 30)) < 0.7, 10), (0.6, 0.8))
    families = dict.fromkeys(["shape2D", "firstorder", "glcm", "glrlm", "ngtdm"])
    params = {"featureClass": families, "imageType": {"Original": {}, "LoG": {"sigma": [2.0]}} | FILTERS}
    compare((*paths, params | {"setting": {"resampledPixelSpacing": to}}) for to in (None, [1, 1]))
