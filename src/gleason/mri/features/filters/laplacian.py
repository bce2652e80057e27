"""The Laplacian of a Gaussian, as ITK computes it, within a box."""

import math
from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from gleason.core.compiled import compiled
from gleason.mri.features.settings import Setting
from gleason.mri.geometry.volume import Box, Volume, grown, shifted

_FELT_SIGMAS = 17  # a recursive Gaussian's weights are down to 10⁻¹⁰ here, far below its result's single precision
_LINES = 256  # filtered side by side, so that the recursion is vectorised


def laplacians(image: Volume, box: Box, setting: Setting) -> Iterator[np.ndarray | None]:
    """ITK's scale-normalised Laplacian of a recursive Gaussian, with each pass yielding only the box.

    The passes keep ITK's order and its rounding to single precision, so that no voxel falls into another bin.
    """
    axes = (2, 1) if image.planar else (2, 1, 0)
    shape, spacing = image.array.shape, image.spacing[::-1]
    for sigma in dict.fromkeys(setting.sigma):
        if any(shape[axis] < max(4, math.ceil(sigma / spacing[axis]) + 1) for axis in axes):
            yield None
            continue
        reach = [int(_FELT_SIGMAS * sigma / step) + 2 for step in spacing]
        source, kept = image.array[felt := grown(box, reach, shape)], shifted(box, felt, -1)
        source = source.astype(np.float32 if np.can_cast(source.dtype, np.float32) else np.float64, copy=False)
        total = np.zeros([side.stop - side.start for side in box], np.float32)
        for derived in axes:
            term = source
            for axis in (derived, *(other for other in axes if other != derived)):
                poles, (smooth, curved) = _deriche_waves(sigma / spacing[axis])
                term = _along(axis, term, kept[axis], poles, curved * sigma**2 if axis == derived else smooth)
            np.add(total, np.divide(term, spacing[derived] ** 2, dtype=np.float64), out=total, casting="same_kind")
        yield total


def _along(axis: int, array: np.ndarray, kept: slice, poles: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    """One pass. The other two axes keep their order in memory, which makes for the quickest copy."""
    order = [axis, *sorted({0, 1, 2} - {axis}, key=lambda other: -array.strides[other])]
    lines = np.array(array.transpose(order), order="C")
    filtered = np.empty((kept.stop - kept.start, *lines.shape[1:]), np.float32)
    _recurse(lines.reshape(len(lines), -1), kept.start, poles, amplitudes, filtered.reshape(len(filtered), -1))
    return filtered.transpose([order.index(each) for each in range(3)])


@lru_cache(maxsize=64)
def _deriche_waves(sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Two poles z, and their amplitudes c in a Gaussian and in its second derivative: k voxels away weighs Re Σ c zᵏ.

    These are Deriche's (1993) damped waves, with the constants of Farnebäck and Westin (2006), scaled to be exact on a
    parabola.
    """
    steps, exponents = np.arange(int(36 * sigma) + 4), np.array([-1.3932 - 0.6681j, -1.3732 - 2.0787j]) / sigma
    waves = np.exp(np.outer(exponents, steps))
    areas, second_moments = 2 * waves.sum(axis=1) - 1, waves @ steps**2
    smooth, curved = np.array([[1.3530 + 1.8151j, -0.3531 + 0.0902j], [-1.3563 + 5.2318j, 0.3446 - 2.2355j]])
    smooth /= (smooth @ areas).real
    curved -= smooth * (curved @ areas).real
    return np.exp(exponents), np.array([smooth, curved / (curved @ second_moments).real])


@partial(compiled, fastmath={"contract"})
def _recurse(lines: np.ndarray, first: int, poles: np.ndarray, amplitudes: np.ndarray, filtered: np.ndarray) -> None:
    """Filter each column of `lines`, which repeats its end values, and keep the rows from `first` on.

    Each wave is a second-order recursion, u or v, run forwards and then backwards.
    """
    length, count = lines.shape
    y, z, c, d = poles[0], poles[1], amplitudes[0], amplitudes[1]
    u1, u2, v1, v2 = 2 * y.real, -(abs(y) ** 2), 2 * z.real, -(abs(z) ** 2)
    from_u, from_last_u, from_v, from_last_v = c.real, -(c * y.conjugate()).real, d.real, -(d * z.conjugate()).real
    state, forward = np.empty(4 * _LINES), np.empty((len(filtered), _LINES))
    for start in range(0, count, _LINES):
        width, left = min(_LINES, count - start), np.uint64(start)
        for backwards in (False, True):
            for k in range(width):
                end = lines[length - 1 if backwards else 0, start + k]
                state[k] = state[_LINES + k] = end / (1 - u1 - u2)
                state[2 * _LINES + k] = state[3 * _LINES + k] = end / (1 - v1 - v2)
            for step in range(length - first if backwards else first + len(filtered)):
                place = length - 1 - step if backwards else step
                row = place - first
                kept = 0 <= row < len(filtered)
                for k in range(width):
                    x, last_u, last_v = lines[place, left + np.uint64(k)], state[k], state[2 * _LINES + k]
                    u, v = x + u1 * last_u + u2 * state[_LINES + k], x + v1 * last_v + v2 * state[3 * _LINES + k]
                    state[k], state[_LINES + k], state[2 * _LINES + k], state[3 * _LINES + k] = u, last_u, v, last_v
                    if kept:
                        half = from_u * u + from_last_u * last_u + from_v * v + from_last_v * last_v
                        if backwards:  # both halves hold the voxel itself
                            filtered[row, left + np.uint64(k)] = forward[row, k] + half - (from_u + from_v) * x
                        else:
                            forward[row, k] = half
