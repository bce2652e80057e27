"""The feature group `glands` and its bundled network. The tiles are synthetic unless a test takes `data`."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from gleason.histology.features.default.glands import COMPONENTS, Cells, Glands, find_glands
from gleason.histology.features.group import Tile
from gleason.histology.io.images import read_rgb
from gleason.histology.phantoms import LABELS, draw_tile
from gleason.histology.scale import to_scale


def measured(rgb):
    return Glands().measure(Tile(np.ascontiguousarray(rgb), 1.0))


def of_maps(gland, tissue, first_component=0.0):
    """The features of a field of which the network had said this."""
    components = np.zeros((*gland.shape, COMPONENTS), np.float32)
    components[..., 0] = first_component
    cells = Cells(gland.astype(np.float32), components, tissue.astype(np.float32))
    tile = Tile(np.zeros((*np.multiply(gland.shape, 16), 3), np.uint8), 1.0, _shared={find_glands: cells})
    return dict(zip(Glands().names(), Glands().measure(tile), strict=True))


def test_a_pierced_gland_worked_by_hand():
    gland, tissue = np.zeros((10, 10)), np.ones((10, 10))
    gland[2:8, 2:8], tissue[4, 4], tissue[2, 6] = 1, 0, 0  # one lumen inside, and one in its outermost ring
    found = of_maps(gland, tissue, first_component=gland)
    assert found["area_share"] == pytest.approx(34 / (98 + 1))
    assert found["interior_share"] == pytest.approx(15 / (34 + 3))
    assert found["edge_density"] == pytest.approx((0.5 * (24 + 15) + 4 * np.sqrt(0.5)) / 37)
    assert found["lumen_share_root"] == pytest.approx(np.sqrt(2 / 37))
    assert found["interior_lumen_share_root"] == pytest.approx(np.sqrt(1 / 37))
    assert found["component_1"] == pytest.approx(34 * 1.02 / (34 * 1.02 + 64 * 0.02), rel=1e-4)


@pytest.mark.parametrize("shape", [(256, 256), (153, 201), (33, 90)])
def test_turning_or_mirroring_a_field_changes_nothing(shape):
    rgb = draw_tile("G3", 0)[: shape[0], : shape[1]]
    for laid in (np.rot90(rgb), rgb[::-1], np.rot90(rgb, 3)[:, ::-1]):
        np.testing.assert_allclose(measured(laid), measured(rgb), atol=2e-3)


def test_threads_get_their_own_tiles_answers():
    tiles = [draw_tile(label, 0) for label in LABELS] * 2
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(list(pool.map(measured, tiles)), list(map(measured, tiles)), atol=1e-5)


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_flat_field_has_finite_features(level):
    assert np.isfinite(measured(np.full((64, 64, 3), level, np.uint8))).all()


def test_the_gland_map_follows_the_outlines_that_taught_it(data):
    folder, marked, found = data / "histology/rings", [], []
    for row in pd.read_csv(folder / "manifest.csv").query("label == 'benign'").iloc[::3].itertuples():
        cells = find_glands(to_scale(read_rgb(folder / row.image), row.mpp, 1.0))
        inside = cv2.resize(read_rgb(folder / row.marked)[..., 0], cells.gland.shape, interpolation=cv2.INTER_AREA)
        marked += list(inside[cells.tissue > 0.5] > 127)
        found += list(cells.gland[cells.tissue > 0.5])
    assert roc_auc_score(marked, found) > 0.9
