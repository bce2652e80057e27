"""Feature values on cases worked by hand, against SciPy, and under changes that must not matter."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from scipy.spatial.distance import pdist
from skimage.feature import graycomatrix, graycoprops

from gleason.mri import radiomics
from gleason.mri.geometry.volume import Volume

# PyRadiomics' mesh depends on the way that an ambiguous cube is turned, so ours does too.
MESH = ("MeshVolume", "SurfaceArea", "SurfaceVolumeRatio", "Sphericity")


def features(image, mask=None, spacing=(1.0, 1.0, 1.0), **params):
    image = np.array(image, float, ndmin=3)
    mask = np.ones(image.shape, np.uint8) if mask is None else np.array(mask, np.uint8, ndmin=3)
    found = radiomics(Volume(image, spacing=spacing), Volume(mask, spacing=spacing), params)
    return {name.removeprefix("original_"): value for name, value in found.items()}


def assert_holds(found, expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-7, abs=1e-7, nan_ok=True)


def without(found, *endings):
    return {name: value for name, value in found.items() if not name.endswith(endings)}


@st.composite
def regions(draw):
    """Whole numbers of a few grey levels under `binWidth` 25, and a ragged mask."""
    shape, random = draw(st.tuples(*[st.integers(1, 9)] * 3)), np.random.default_rng(draw(st.integers(0, 999)))
    mask = random.random(shape) < draw(st.sampled_from([0.3, 0.7, 1]))
    mask.flat[0] = True
    return random.integers(0, draw(st.sampled_from([20, 50, 100, 400])), shape), mask


def test_a_row_of_five_voxels_by_hand():
    found = features([1, 1, 2, 2, 2], binWidth=1)
    assert_holds(found, {"firstorder_Mean": 1.6, "firstorder_Energy": 14, "firstorder_Uniformity": 13 / 25})
    assert_holds(found, {"glcm_Contrast": 2 / 8, "glcm_MaximumProbability": 4 / 8})  # [[2, 1], [1, 4]]
    assert_holds(found, {"glrlm_LongRunEmphasis": (4 + 9) / 2, "glrlm_RunPercentage": 2 / 5})
    assert_holds(found, {"glszm_LargeAreaHighGrayLevelEmphasis": (4 + 9 * 4) / 2, "glszm_ZoneVariance": 0.25})
    assert_holds(found, {"gldm_LargeDependenceEmphasis": (4 + 4 + 4 + 9 + 4) / 5})
    assert_holds(found, {"ngtdm_Coarseness": 1 / (0.4 * 0.5 + 0.6 * 0.5)})


def test_a_box_by_hand():
    """The mesh cuts a prism of section 1/8 from each edge, and leaves 1/48 of the 1/8 voxel at each corner."""
    found = features(np.zeros((3, 4, 5)), spacing=(2.0, 2.0, 2.0))
    edges = 4 * (2 + 3 + 4)
    area = 2 * (2 * 3 + 3 * 4 + 4 * 2) + edges * math.sqrt(0.5) + math.sqrt(3)
    expected = {
        "VoxelVolume": 8 * 60,
        "MeshVolume": 8 * (60 - edges / 8 - 8 * 5 / 48),
        "SurfaceArea": 4 * area,
        "Maximum2DDiameterSlice": 2 * math.hypot(5, 3),
        "Maximum3DDiameter": 2 * math.hypot(5, 3, 2),
        "MajorAxisLength": 2 * 4 * math.sqrt(2),
    }
    assert_holds(found, {f"shape_{name}": value for name, value in expected.items()})


def test_a_rectangle_by_hand():
    found = features(np.zeros((3, 5)), featureClass={"shape2D": None}, force2D=True)
    assert_holds(found, {"shape2D_MeshSurface": 15 - 4 / 8, "shape2D_Perimeter": 2 * (2 + 4) + 4 * math.sqrt(0.5)})


@given(regions())
def test_first_order_features_are_scipys(region):
    image, mask = region
    values = image[mask]
    expected = {"Variance": values.var(), "Median": np.median(values), "InterquartileRange": stats.iqr(values)}
    expected |= {"10Percentile": np.percentile(values, 10), "Entropy": stats.entropy(np.bincount(values // 25), base=2)}
    if values.var():
        expected |= {"Skewness": stats.skew(values), "Kurtosis": stats.kurtosis(values, fisher=False)}
    assert_holds(features(image, mask), {f"firstorder_{name}": value for name, value in expected.items()})


@given(regions(), st.sampled_from([None, 0, 1, 2]))
def test_zones_are_scipys_connected_components(region, flat_axis):
    (image, mask), touching = region, np.ones((3, 3, 3))
    if flat_axis is not None:
        touching.swapaxes(0, flat_axis)[[0, 2]] = 0
    labelled = [ndimage.label(mask & (image // 25 == level), touching)[0] for level in range(16)]
    sizes = np.concatenate([np.bincount(zones.ravel())[1:] for zones in labelled])
    found = features(image, mask, force2D=flat_axis is not None, force2Ddimension=flat_axis or 0)
    assert_holds(found, {"glszm_ZonePercentage": 1 / sizes.mean(), "glszm_LargeAreaEmphasis": (sizes**2).mean()})


@given(regions(), st.sampled_from([1, 25]), st.booleans())
def test_co_occurrences_in_a_row_are_scikit_images_with_few_levels_or_many(region, width, symmetrical):
    row = np.r_[0, region[0].ravel()] // width
    counts = graycomatrix(row[None], [1], [0], row.max() + 1, symmetrical)
    found = features(row, binWidth=1, symmetricalGLCM=symmetrical)
    expected = {"glcm_Contrast": "contrast", "glcm_JointEnergy": "ASM", "glcm_SumSquares": "variance"}
    assert_holds(found, {name: graycoprops(counts, theirs).item() for name, theirs in expected.items()})


@given(regions())
def test_diameters_are_the_greatest_of_all_distances_between_face_centres(region):
    padded, step_mm = np.pad(region[1], 1), np.array([2.5, 0.7, 0.5])
    points = np.concatenate([np.argwhere(np.diff(padded, axis=axis)) + np.eye(3)[axis] / 2 for axis in range(3)])
    distances = pdist(points * step_mm)
    expected = {"shape_Maximum3DDiameter": distances.max()}
    for axis, name in enumerate(["Slice", "Column", "Row"]):
        expected[f"shape_Maximum2DDiameter{name}"] = distances[pdist(points[:, [axis]]) == 0].max()
    assert_holds(features(*region, spacing=tuple(step_mm[::-1])), expected)


@given(regions(), st.permutations(range(3)), st.sets(st.integers(0, 2)))
def test_turning_and_mirroring_change_nothing(region, order, mirrored):
    turned = [np.flip(array, tuple(mirrored)).transpose(order) for array in region]
    assert_holds(features(*turned), without(features(*region), *MESH, "Slice", "Column", "Row"))


@given(regions(), st.integers(1, 4), st.sampled_from([0, 1e9, np.nan]))
def test_what_lies_outside_the_mask_changes_nothing(region, margin, filler):
    image, mask = region
    padded = np.pad(np.where(mask, image, filler), margin, constant_values=filler)
    assert_holds(features(padded, np.pad(mask, margin), distances=[1, 2]), features(image, mask, distances=[1, 2]))


@given(regions(), st.integers(-12, 12), st.integers(-1000, 1000))
def test_a_bin_count_frees_textures_of_intensity_units(region, exponent, offset):
    (image, mask), params = region, {"featureClass": dict.fromkeys(["glcm", "glrlm", "ngtdm"]), "binCount": 16}
    assert_holds(features((image + offset) * 2.0**exponent, mask, **params), features(image, mask, **params))


@given(regions())
def test_voxel_size_scales_shape_alone(region):
    found, doubled = features(*region), features(*region, spacing=(2.0, 2.0, 2.0))
    powers = {"Volume": 3, "TotalEnergy": 3, "SurfaceArea": 2, "Ratio": -1}
    powers |= dict.fromkeys(["AxisLength", "Diameter", "Slice", "Column", "Row"], 1)
    scale = {name: 2.0 ** sum(power for end, power in powers.items() if name.endswith(end)) for name in found}
    assert_holds(doubled, {name: value * scale[name] for name, value in found.items()})


@given(regions(), st.data())
def test_a_feature_asked_for_alone_has_the_same_value(region, data):
    every = features(*region)
    name = data.draw(st.sampled_from(list(every)))
    family, feature = name.split("_")
    assert features(*region, featureClass={family: [feature]}) == pytest.approx({name: every[name]}, nan_ok=True)
