"""The shearlet windows in full, against which the quick transforms are compared."""

import numpy as np
from scipy import fft

from gleason.histology.shearlet import _band_powers


def frequency_windows(shape, level, directions, one_sided=False):
    """The windows of one level, as float32 (directions, *shape) in the order of `fft2`.

    Direction 0 passes frequencies along x, so it answers to vertical edges; `directions // 2` answers to horizontal
    ones. With `one_sided`, each window keeps one of its two wedges, so that its band is complex with a smooth modulus.
    From level 3 on, the windows of a level are those of the level before on an image of half the size.
    """
    fy, fx = fft.fftfreq(shape[0])[:, None], fft.fftfreq(shape[1])[None, :]
    windows = np.sqrt(np.stack(list(_band_powers(fy, fx, level, directions))))
    if one_sided:
        angles = np.pi * np.arange(directions)[:, None, None] / directions
        windows *= fx * np.cos(angles) + fy * np.sin(angles) > 0
    return windows
