"""Pooling over windows, against each window cut out and given to NumPy, SciPy or scikit-image."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from skimage.measure import label, regionprops

from gleason.histology.features.default.regions import pieces_in_boxes, without_small
from gleason.histology.features.default.spacing import spacing
from gleason.histology.surroundings import LocalSurroundings
from gleason.histology.windows import Windows

FIELD = (96, 128)
WINDOWS = Windows(FIELD, np.array([[y, x, y + 64, min(x + 64, 128)] for y in (0, 16, 32) for x in range(0, 96, 16)]))
seeded = given(st.integers(0, 1000).map(np.random.default_rng))


def blobs(rng):
    return cv2.GaussianBlur(rng.random(FIELD), (0, 0), rng.uniform(0.3, 3)) > 0.5


@pytest.mark.parametrize(("step", "channels"), [(1, ()), (4, ()), (8, (3,))])
def test_sums_are_those_of_each_crop_at_any_resolution(step, channels):
    image = np.random.default_rng(0).random((FIELD[0] // step, FIELD[1] // step, *channels), np.float32)
    for each in (image, image > 0.5):
        expected = [each[top:bottom, left:right].sum(axis=(0, 1)) for top, left, bottom, right in WINDOWS.boxes // step]
        np.testing.assert_allclose(WINDOWS.sums(each), expected, rtol=1e-5)


@settings(max_examples=10)
@seeded
def test_each_window_shows_the_regions_that_its_crop_would(rng):
    mask = blobs(rng)
    window, moments, on_edge = pieces_in_boxes(mask, WINDOWS.boxes)
    for index, (top, left, bottom, right) in list(enumerate(WINDOWS.boxes))[::4]:
        labels, own = label(mask[top:bottom, left:right]), window == index
        y, x = zip(*((each.coords + WINDOWS.boxes[index, :2]).T for each in regionprops(labels)), strict=True)
        expected = [[len(v), v.sum(), u.sum(), v @ v, u @ u, u @ v] for v, u in zip(y, x, strict=True)]
        assert moments[own].tolist() == expected
        edge = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
        assert on_edge[own].tolist() == np.bincount(edge, minlength=len(y) + 1)[1:].tolist()


@seeded
def test_small_regions_go(rng):
    mask = blobs(rng)
    for diagonal in (False, True):
        labels = label(mask, connectivity=1 + diagonal)
        assert (without_small(mask, 20, diagonal) == mask & (np.bincount(labels.ravel()) >= 20)[labels]).all()


@seeded
def test_nuclei_have_the_neighbours_that_their_window_alone_shows(rng):
    points = rng.random((rng.integers(0, 300), 2)) * FIELD - 0.5
    places, axes = points @ [1j, 1], np.exp(1j * rng.uniform(0, 7, len(points)))
    members = WINDOWS.members(points, FIELD)
    apart, layout = spacing(places, axes, members, WINDOWS.boxes)
    for index, (box, row) in enumerate(zip(WINDOWS.boxes, members, strict=True)):
        held = row[row >= 0]
        assert set(held) == set(np.flatnonzero(((points + 0.5 >= box[:2]) & (points + 0.5 < box[2:])).all(axis=1)))
        if len(held) <= 6:
            assert np.isnan(layout[index]).all()
            continue
        distances, neighbours = KDTree(points[held]).query(points[held], range(2, 8))
        bearings = (places[held][neighbours] - places[held, None]) / distances
        expected = [
            np.abs((bearings[:, :4] ** 2).mean(axis=1)).mean(),
            np.abs(bearings.mean(axis=1)).mean(),
            (axes[held, None].conj() * bearings[:, :2] ** 2).real.mean(),
        ]
        np.testing.assert_allclose(apart[index, : len(held)], distances[:, 2])
        np.testing.assert_allclose(layout[index], expected, atol=1e-12)


def test_local_statistics_follow_the_values_around_them():
    rng, around = np.random.default_rng(0), LocalSurroundings((256, 2048), 256)
    strength = np.repeat(np.array([0.1, 1.5], np.float32), 1024)
    values = around.samples(rng.random((256, 2048), np.float32) * strength)
    where = rng.random(values.shape) < 0.5
    values[~where] = 6
    grids = [*around.quantiles(values, where, (0.2, 0.99), top=7), around.mean(values, where)]
    for grid, share in zip(grids, (0.2, 0.99, 0.5), strict=True):
        far = np.r_[:700, 1350:2048]
        np.testing.assert_allclose(around.spread(grid)[100, far], share * strength[far], rtol=0.06)
