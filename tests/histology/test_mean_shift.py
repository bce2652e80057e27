import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import color, measure

from gleason.histology.features.group import Tile
from gleason.histology.features.paper.mean_shift import segment
from gleason.histology.features.paper.nuclei_area import NucleiArea
from gleason.histology.io.images import read_rgb

PINK, PURPLE = (230, 150, 180), (90, 50, 150)  # hues 0.94 and 0.73

EDISON = """
import sys, numpy, pymeanshift
found = [pymeanshift.segment(rgb, 2, 6.5, 20, pymeanshift.SPEEDUP_NO) for rgb in numpy.load(sys.argv[1])]
numpy.savez(sys.argv[2], rgb=[each[0] for each in found], regions=[each[2] for each in found])
"""


def test_noise_is_smoothed_a_speck_is_pruned_and_a_nucleus_is_kept():
    rgb = np.full((40, 50, 3), PINK)
    rgb[5:9, 5:10] = PURPLE  # 20 pixels, just enough
    rgb[30, 10:29] = PURPLE  # 19
    rgb = (rgb + np.random.default_rng(0).integers(-1, 2, rgb.shape)).astype(np.uint8)
    labels, colours = segment(rgb)
    assert len(colours) == 2
    np.testing.assert_allclose(colours[labels[6, 6]], PURPLE, atol=1)
    assert NucleiArea().measure(Tile(rgb, 1.0)).tolist() == [20 / 2000]


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 4), st.sampled_from([4, 40, 256]))
def test_regions_are_connected_and_none_is_too_small(rows, columns, radius, contrast):
    rgb = np.random.default_rng(rows).integers(0, contrast, (rows, columns, 3), np.uint8)
    labels, colours = segment(rgb, radius)
    assert np.bincount(labels.ravel()).min() >= min(20, rows * columns)
    assert measure.label(labels + 1, connectivity=2).max() == len(colours)


IN_THREADS = """
from concurrent.futures import ThreadPoolExecutor
from gleason.histology.features.paper.mean_shift import segment
from gleason.histology.phantoms import draw_tile
rgb = draw_tile("G3")
expected = segment(rgb)[0]
with ThreadPoolExecutor(4) as threads:
    print(sum((labels != expected).any() for labels, _ in threads.map(segment, [rgb] * 40)))
"""


def test_threads_that_share_a_heap_find_the_same_regions():
    """With one arena, glibc hands memory that was freed too early to the next thread."""
    environment = os.environ | {"MALLOC_ARENA_MAX": "1"}
    assert int(subprocess.check_output([sys.executable, "-c", IN_THREADS], env=environment, timeout=120)) == 0


@pytest.mark.slow
def test_the_nuclei_mask_agrees_with_edisons(data, peer_python, tmp_path):
    tiles = np.stack([read_rgb(path) for path in sorted((data / "histology/panda-tiles/images").iterdir())[7::38]])
    np.save(tmp_path / "in.npy", tiles)
    subprocess.run([peer_python("chain"), "-c", EDISON, tmp_path / "in.npy", tmp_path / "out.npz"], check=True)
    theirs = np.load(tmp_path / "out.npz")
    hue = color.rgb2hsv(theirs["rgb"])[..., 0]
    agreement = (np.stack([NucleiArea().mask(rgb) for rgb in tiles]) == ((hue >= 0.7) & (hue <= 0.88))).mean((1, 2))
    print(f"{len(tiles)} tiles: mean {agreement.mean():.2%}, worst {agreement.min():.2%}")
    assert agreement.mean() > 0.985
    assert agreement.min() > 0.9
    np.testing.assert_allclose([len(segment(rgb)[1]) for rgb in tiles], theirs["regions"], rtol=0.05)
