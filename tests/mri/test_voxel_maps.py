"""Voxel maps against the engine run on each kernel, cases worked by hand, and PyRadiomics 3.0.1 run live."""

import json
import math
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from mri_files import as_image
from scipy.ndimage import gaussian_filter

from gleason import InputError
from gleason.mri import lesion_features, radiomics, voxel_maps
from gleason.mri.features import maps

FAMILIES = dict.fromkeys(("firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm"))
MEAN = {"featureClass": {"firstorder": ["Mean"]}}


def ragged(seed, shape=(4, 6, 7), share=0.7, margin=0):
    """A synthetic image of whole numbers, and a region with holes and lone voxels."""
    rng = np.random.default_rng(seed)
    inside = np.pad(rng.random(shape) < share, margin)
    return (200 + 150 * gaussian_filter(rng.normal(size=inside.shape), 0.6)).astype(np.int16), inside.astype(np.uint8)


def arrays(images):
    return {name: sitk.GetArrayFromImage(image) for name, image in images.items()}


@pytest.mark.parametrize(
    ("radius", "share", "setting"),
    [
        (1, 0.7, {}),
        (1, 0.15, {}),
        (2, 0.7, {"force2D": True, "force2Ddimension": 1, "symmetricalGLCM": False, "voxelArrayShift": 9}),
        (2, 0.7, {"distances": [1, 3], "gldm_a": 1}),
        (1, 0.7, {"weightingNorm": "euclidean"}),
    ],
)
def test_each_voxel_holds_the_features_of_its_kernel(radius, share, setting):
    voxels, inside = ragged(radius, share=share)
    inside[0, 0, 0] = inside[-1, -1, -1] = 1
    # Under this convention bins start at the limit, so a kernel alone has the levels that it has in the whole.
    params = {"convention": "ibsi", "resegmentRange": [-100], "featureClass": FAMILIES, **setting}
    image = as_image(voxels)
    found = arrays(voxel_maps(image, as_image(inside), params | {"kernelRadius": radius}))
    assert len(found) == 93
    for centre in np.argwhere(inside)[::3]:
        reach = [0 if axis == setting.get("force2Ddimension") else radius for axis in range(3)]
        box = tuple(slice(max(at - r, 0), at + r + 1) for at, r in zip(centre, reach, strict=True))
        kernel = np.zeros_like(inside)
        kernel[box] = inside[box]
        expected = radiomics(image, as_image(kernel), params)
        of_whole = ["Idn", "Idmn"] + ["MCC"] * (expected["original_firstorder_Uniformity"] == 1)
        for name, value in expected.items():
            if name.split("_")[-1] not in of_whole:  # these depend on the whole region's number of levels
                assert found[name][tuple(centre)] == pytest.approx(value, 1e-7, 1e-9, nan_ok=True), (name, centre)


def test_a_row_worked_by_hand():
    image, mask = as_image(np.array([[[9.0, 1, 2, 6, 7, 8]]])), as_image(np.array([[[0, 1, 1, 1, 0, 0]]], np.uint8))

    def means(**voxel_setting):
        return arrays(voxel_maps(image, mask, MEAN | {"voxelSetting": voxel_setting}))["original_firstorder_Mean"][0, 0]

    assert means().tolist() == [0, 1.5, 3, 4, 0]
    assert means(maskedKernel=False, initValue=-1).tolist() == [-1, 4, 3, 5, -1]
    np.testing.assert_equal(means(kernelRadius=2, initValue="nan"), [math.nan, 3, 3, 3, math.nan, math.nan])


def test_a_map_lies_over_its_image():
    voxels, inside = ragged(0, margin=3)
    image, mask = (as_image(each, origin=(5, -7, 11)) for each in (voxels, inside))
    for each in (image, mask):
        each.SetDirection((0, 0.6, 0.8, 1, 0, 0, 0, 0.8, -0.6))
    params = {"featureClass": {"firstorder": ["Maximum"]}, "maskedKernel": False}
    (found,) = voxel_maps(image, mask, params).values()
    over = sitk.GetArrayFromImage(sitk.Resample(found, image, sitk.Transform(), sitk.sitkNearestNeighbor))
    np.testing.assert_equal(over, sitk.GetArrayFromImage(sitk.GrayscaleDilate(image, [1] * 3, sitk.sitkBox)) * inside)


def test_a_2d_image_gives_2d_maps_of_its_slice():
    voxels, inside = ragged(0, (1, 8, 9))
    flat = voxel_maps(as_image(voxels)[:, :, 0], as_image(inside)[:, :, 0])
    for name, expected in arrays(voxel_maps(as_image(voxels), as_image(inside), {"force2D": True})).items():
        if "TotalEnergy" not in name:  # a 2D image has no thickness
            np.testing.assert_allclose(sitk.GetArrayFromImage(flat[name]), expected[0], strict=True)


def test_batches_change_no_value(monkeypatch):
    image, mask = map(as_image, ragged(0))
    whole = arrays(voxel_maps(image, mask))
    monkeypatch.setattr(maps, "_PAIRS_AT_ONCE", 2000)
    np.testing.assert_equal(arrays(voxel_maps(image, mask)), whole)


def test_memory_does_not_grow_with_grey_levels_times_voxels():
    voxels = np.random.default_rng(0).integers(0, 1000, (10, 40, 40)).astype(np.int16)
    image, mask = as_image(voxels), as_image(np.ones_like(voxels))
    params = {"binWidth": 1, "featureClass": {"glcm": ["JointEntropy"], "glszm": ["ZoneEntropy"]}}
    voxel_maps(*map(as_image, ragged(0)), params)
    tracemalloc.start()
    voxel_maps(image, mask, params)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # a matrix for each voxel and direction would take 1.7 TB


def test_a_filter_that_the_image_is_too_small_for_gives_nan():
    voxels, inside = ragged(0, (2, 6, 7), share=1)
    found = arrays(voxel_maps(as_image(voxels), as_image(inside), MEAN | {"imageType": {"LoG": {"sigma": [1]}}}))
    assert np.isnan(found["log-sigma-1-mm-3D_firstorder_Mean"]).all()


def test_one_parameter_file_serves_features_and_maps():
    image, mask = map(as_image, ragged(0))
    assert radiomics(image, mask, MEAN | {"voxelSetting": {"kernelRadius": 2}}) == radiomics(image, mask, MEAN)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"featureClass": {"shape": None}}, "only shape"),
        ({"voxelSetting": {"kernelRadius": 0}}, "kernelRadius"),
        ({"voxelSetting": [2]}, "valid dictionary"),
        ({"setting": {"kernelRadius": 2}, "voxelSetting": {"kernelRadius": 1}}, "given twice"),
        ({"kernelRadius": 16, "distances": [8]}, "pairs of voxels to a kernel"),
    ],
)
def test_wrong_settings_are_refused(params, message):
    with pytest.raises(InputError, match=message):
        voxel_maps(*map(as_image, ragged(0, (20, 20, 20))), params)


@pytest.mark.parametrize(("module", "limit"), [(maps, "MAX_MAPPED_VOXELS"), (lesion_features, "MAX_MAP_BYTES")])
def test_too_much_is_refused(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 50)
    with pytest.raises(InputError, match="above the limit"):
        voxel_maps(*map(as_image, ragged(0)))


@pytest.fixture
def compare(peer_python, tmp_path):
    def run(image, mask, every_params):
        jobs = [(str(image), str(mask), params, str(tmp_path / f"{k}.npz")) for k, params in enumerate(every_params)]
        command = [peer_python("pyradiomics"), Path(__file__).parents[1] / "pyradiomics_oracle.py"]
        geometries = json.loads(subprocess.check_output(command, input=json.dumps(jobs), text=True))
        for (*job, saved), geometry in zip(jobs, geometries, strict=True):
            found, expected = voxel_maps(*job), np.load(saved)
            assert list(found) == list(expected)
            for name, each in found.items():
                assert [*each.GetOrigin(), *each.GetSpacing(), *each.GetDirection()] == pytest.approx(
                    geometry, abs=1e-4
                )
                ours, theirs = sitk.GetArrayFromImage(each), expected[name]
                if name.endswith("Busyness"):  # over a denominator that is 0 but for rounding
                    theirs[theirs > 1e12] = 0
                np.testing.assert_allclose(ours, theirs, 1e-5, 1e-7, err_msg=f"{name} {job[2]}", strict=True)

    return run


# In a larger batch, one kernel with an empty direction costs PyRadiomics its JointAverage, and the whole batch its MCC.
ALONE = {"voxelBatch": 1}


@pytest.mark.slow
def test_a_real_lesion_against_pyradiomics(compare, data):
    crop = data / "mri/prostatex/outlines/ProstateX-0040_E1"
    image, mask = f"{crop}_t2.nii.gz", f"{crop}_mask.nii.gz"
    setting = {"label": int(sitk.GetArrayFromImage(sitk.ReadImage(mask)).max())}
    resampled = setting | {"resampledPixelSpacing": [2, 2, 2], "normalize": True, "binWidth": 0.2}
    compare(
        image,
        mask,
        [
            {
                "setting": setting | {"binWidth": 25, "force2D": True},
                "featureClass": {"glcm": ["JointEntropy"]},
                "voxelSetting": {"kernelRadius": 2, "maskedKernel": True, "initValue": math.nan, "voxelBatch": 10000},
            },
            {"setting": setting | {"binWidth": 8}, "voxelSetting": {"maskedKernel": False, "kernelRadius": 2}},
            {"setting": resampled, "voxelSetting": ALONE},
        ],
    )


@pytest.mark.slow
def test_a_ragged_region_against_pyradiomics_under_each_setting(compare, tmp_path):
    paths = tmp_path / "image.nrrd", tmp_path / "mask.nrrd"
    for array, path in zip(ragged(3, (3, 5, 6), margin=4), paths, strict=True):
        sitk.WriteImage(as_image(array), path)
    settings = [
        {},
        {"binCount": 12, "distances": [1, 2], "gldm_a": 1, "voxelArrayShift": 50},
        {"force2D": True, "force2Ddimension": 2, "preCrop": True, "padDistance": 1},
        {"weightingNorm": "manhattan", "symmetricalGLCM": False},
        {"resegmentRange": [-1.5, 1.5], "resegmentMode": "sigma"},
    ]
    kernels = [ALONE, {"kernelRadius": 2, "maskedKernel": False, "initValue": -1.0}]
    filters = {"LoG": {"sigma": [1.5]}} | {name: {} for name in ("Wavelet", "Square", "Logarithm", "Gradient")}
    filtered = {"setting": {"binCount": 16}, "imageType": filters, "voxelSetting": kernels[1]}
    compare(*paths, [{"setting": own, "voxelSetting": kernel} for own in settings for kernel in kernels] + [filtered])
