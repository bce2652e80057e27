"""Mean-shift segmentation as the EDISON system does it (Comaniciu and Meer 2002; Christoudias et al. 2002)."""

from itertools import count
from typing import Any

import numpy as np
from numba import njit

from gleason.core.compiled import compiled
from gleason.histology.features.paper.colour import cube_root

BRIGHT_L = 80.0  # above this lightness, differences in lightness count double
MAX_STEPS = 100
SETTLED = 0.01  # a squared step below this ends a pixel's search
SAME_MODE = 1.0  # neighbours whose modes differ by less in each of L*, u* and v* start as one region
FUSION_ROUNDS = 2

_XYZ = np.array([[0.4125, 0.3576, 0.1804], [0.2125, 0.7154, 0.0721], [0.0193, 0.1192, 0.9502]])
_RGB = np.array([[3.2405, -1.5371, -0.4985], [-0.9693, 1.8760, 0.0416], [0.0556, -0.2040, 1.0573]])
_UN, _VN = 0.19784977571475, 0.46834507665248
_FAR = 1e4  # a colour beyond any window, for the border
f32, u32 = np.float32, np.uint32  # unsigned indices spare Numba the test for negative ones

# Pixels climb side by side. In one record, the compiler sees that the arrays do not overlap and vectorises over them.
_LANES = 128
_REAL_FIELDS = [*"xyluv", *(f"near_{axis}" for axis in "luv"), *(f"sum_{axis}" for axis in "xyluv"), "count", "moved"]
_CLIMBERS = np.dtype(
    [(name, f32, _LANES) for name in _REAL_FIELDS] + [(name, u32, _LANES) for name in ("cell", "pixel", "steps")]
)


def segment(
    rgb: np.ndarray, spatial_radius_px: int = 2, colour_radius: float = 6.5, smallest_region_px: int = 20
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's region, and each region's 8-bit RGB colour.

    Every pixel climbs to a mode of the density in position and L*u*v* under a flat kernel. Touching pixels of one
    mode form regions; touching regions within half the colour radius fuse; small regions join their nearest neighbour.
    """
    rows, columns = rgb.shape[:2]
    luv = _to_luv(np.require(rgb, np.uint8, ["C", "W"]), spatial_radius_px, colour_radius)
    modes = _find_modes(luv, spatial_radius_px, colour_radius, np.zeros(1, _CLIMBERS))
    labels, regions = _label(modes, columns)
    edges, merged = _borders(labels, columns), np.arange(len(regions), dtype=u32)
    for round_ in count():
        if round_ < FUSION_ROUNDS:
            parents = _link_similar(regions, edges, colour_radius / 2)
        elif len(regions) > 1 and regions[:, 3].min() < smallest_region_px:
            parents = _link_small(regions, edges, smallest_region_px)
        else:
            break
        regions, edges = _merge(regions, edges, parents)
        merged = parents.take(merged)
    return merged.take(labels).reshape(rows, columns), _to_rgb(regions)


@compiled
def _to_luv(rgb: np.ndarray, border: int, unit: float) -> np.ndarray:
    """L*u*v* without sRGB's gamma, in units of `unit`, as three planes with a border."""
    rows, columns = rgb.shape[:2]
    luv = np.full((3, rows + 2 * border, columns + 2 * border), _FAR, f32)
    for row in range(rows):
        pixels = rgb[row].reshape(-1)
        ls, us, vs = luv[0, row + border][border:], luv[1, row + border][border:], luv[2, row + border][border:]
        for i in range(columns):
            r, g, b = pixels[3 * i] * (1 / 255), pixels[3 * i + 1] * (1 / 255), pixels[3 * i + 2] * (1 / 255)
            x = _XYZ[0, 0] * r + _XYZ[0, 1] * g + _XYZ[0, 2] * b
            y = _XYZ[1, 0] * r + _XYZ[1, 1] * g + _XYZ[1, 2] * b
            z = _XYZ[2, 0] * r + _XYZ[2, 1] * g + _XYZ[2, 2] * b
            lightness = (116 * cube_root(y) - 16 if y > 0.008856 else 903.3 * y) * (1 / unit)
            per_sum = 1 / max(x + 15 * y + 3 * z, 1e-9)
            ls[i] = lightness
            us[i] = 13 * lightness * (4 * x * per_sum - _UN)
            vs[i] = 13 * lightness * (9 * y * per_sum - _VN)
    return luv


def _to_rgb(luv: np.ndarray) -> np.ndarray:
    lightness = np.maximum(luv[:, 0].astype(float), 1e-6)
    y = 255 * np.where(lightness < 8, lightness / 903.3, ((lightness + 16) / 116) ** 3)
    u, v = luv[:, 1] / (13 * lightness) + _UN, luv[:, 2] / (13 * lightness) + _VN
    xyz = np.stack([9 * u * y / (4 * v), y, (12 - 3 * u - 20 * v) * y / (4 * v)], axis=1)
    return np.rint(xyz @ _RGB.T).clip(0, 255).astype(np.uint8)


@compiled
def _find_modes(luv: np.ndarray, radius: int, unit: float, storage: np.ndarray) -> np.ndarray:
    """The L*u*v* of each pixel's mode, as (3, pixels). A settled pixel hands its lane to the next one.

    The caller owns `storage`: in Numba a record does not keep its array alive, so one made here would be freed at once.
    """
    stride = luv.shape[2]
    columns = stride - 2 * radius
    total = columns * (luv.shape[1] - 2 * radius)
    ls, us, vs = luv[0].reshape(-1), luv[1].reshape(-1), luv[2].reshape(-1)
    modes = np.empty((3, total), f32)
    c, free = storage[0], np.arange(_LANES).astype(u32)
    first_cell = radius * stride + radius
    pixel, cell, row_end, idle = 0, first_cell, columns, _LANES
    while True:
        for k in range(idle):
            i = free[k]
            if pixel == total:  # nothing is left: the lane repeats the first pixel until all have settled
                c.pixel[i], c.cell[i] = 0, first_cell
            else:
                c.pixel[i], c.cell[i] = pixel, cell
                pixel, cell = pixel + 1, cell + 1
                if pixel == row_end:
                    row_end, cell = row_end + columns, cell + 2 * radius
            c.x[i] = c.y[i] = c.steps[i] = 0
            c.l[i], c.u[i], c.v[i] = ls[c.cell[i]], us[c.cell[i]], vs[c.cell[i]]
        _step(c, ls, us, vs, stride, radius, unit)
        idle = 0
        for i in range(_LANES):
            free[idle] = i
            idle += (c.moved[i] < SETTLED) | (c.steps[i] == MAX_STEPS)
        for k in range(idle):
            i = free[k]
            p = c.pixel[i]
            modes[0, p], modes[1, p], modes[2, p] = c.l[i] * f32(unit), c.u[i] * f32(unit), c.v[i] * f32(unit)
            c.pixel[i] = 0
        if pixel == total and c.pixel.max() == 0:
            return modes


@njit(inline="always")
def _step(c: Any, ls: np.ndarray, us: np.ndarray, vs: np.ndarray, stride: int, radius: int, unit: float) -> None:
    """Move each climber to the mean of the pixels in its window. It stands at `cell` plus the fractions `x`, `y`."""
    bright, reach = f32(BRIGHT_L / unit), f32(radius * radius - 1e-4)  # a pixel at just the radius is outside
    for i in range(_LANES):
        c.sum_x[i] = c.sum_y[i] = c.sum_l[i] = c.sum_u[i] = c.sum_v[i] = c.count[i] = 0
    for dy in range(1 - radius, radius + 1):
        for dx in range(1 - radius, radius + 1):
            for i in range(_LANES):
                at = u32(c.cell[i] + dy * stride + dx)
                c.near_l[i], c.near_u[i], c.near_v[i] = ls[at], us[at], vs[at]
            for i in range(_LANES):
                x, y = f32(dx) - c.x[i], f32(dy) - c.y[i]
                dl, du, dv = c.near_l[i] - c.l[i], c.near_u[i] - c.u[i], c.near_v[i] - c.v[i]
                weight = f32(4) if c.l[i] > bright else f32(1)
                inside = f32((x * x + y * y < reach) & (weight * dl * dl + du * du + dv * dv < f32(1)))
                c.sum_x[i] += inside * x
                c.sum_y[i] += inside * y
                c.sum_l[i] += inside * dl
                c.sum_u[i] += inside * du
                c.sum_v[i] += inside * dv
                c.count[i] += inside
    for i in range(_LANES):
        share = f32(1) / max(c.count[i], f32(1))
        x, y = c.sum_x[i] * share, c.sum_y[i] * share
        dl, du, dv = c.sum_l[i] * share, c.sum_u[i] * share, c.sum_v[i] * share
        spatial, colour = x * x + y * y, dl * dl + du * du + dv * dv
        # EDISON measures the first step in radii, and later ones in pixels and L*u*v*.
        c.moved[i] = spatial / reach + colour if c.steps[i] == 0 else spatial + colour * f32(unit * unit)
        x, y = c.x[i] + x, c.y[i] + y
        across, down = np.floor(x + f32(1e-5)), np.floor(y + f32(1e-5))  # rounding must not lead out of the image
        c.cell[i] += np.int32(down) * stride + np.int32(across)
        c.x[i], c.y[i] = x - across, y - down
        c.l[i], c.u[i], c.v[i] = c.l[i] + dl, c.u[i] + du, c.v[i] + dv
        c.steps[i] += 1


@compiled
def _join(parents: np.ndarray, pairs: np.ndarray) -> None:
    """Put the two nodes of each pair into one tree, in which every parent comes before its children."""
    for k in range(len(pairs)):
        a, b = pairs[k, 0], pairs[k, 1]
        while parents[a] != parents[b]:  # Rem's algorithm: climb from the later parent, splicing on the way
            if parents[a] < parents[b]:
                a, b = b, a
            above = parents[a]
            parents[a] = parents[b]
            a = above


@compiled
def _renumber(parents: np.ndarray) -> int:
    """Replace each node's parent by the number of its tree, and return how many trees there are."""
    trees = 0
    for node in range(len(parents)):
        above = parents[node]
        parents[node] = trees
        parents[node] = parents[above]
        trees += above == node
    return trees


@compiled
def _label(modes: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The 8-connected regions of one mode, and a row for each: L*, u* and v* of its first pixel, and its area."""
    total = modes.shape[1]
    labels = np.arange(total).astype(u32)
    gaps, pairs = np.empty(columns, f32), np.empty((columns + 1, 2), u32)
    for start in range(0, total, columns):
        for up, across in ((0, -1), (1, 1), (1, 0), (1, -1)):
            first, shift = start + (across < 0), up * columns - across
            size, found = columns - abs(across) if start >= up else 0, 0
            gaps[:] = 0
            for channel in range(3):
                here, there = modes[channel][first:], modes[channel][first - shift :]
                for i in range(size):
                    gaps[i] = max(gaps[i], abs(here[i] - there[i]))
            for i in range(size):
                pairs[u32(found), 0], pairs[u32(found), 1] = first + i, first + i - shift
                found += gaps[i] < SAME_MODE
            _join(labels, pairs[:found])
    regions = np.zeros((_renumber(labels), 4), f32)
    for pixel in range(total - 1, -1, -1):
        region = labels[pixel]
        regions[region, 0], regions[region, 1], regions[region, 2] = modes[0, pixel], modes[1, pixel], modes[2, pixel]
        regions[region, 3] += 1
    return labels, regions


@compiled
def _borders(labels: np.ndarray, columns: int) -> np.ndarray:
    """The pairs of regions that share a pixel's side, with repeats."""
    edges, found = np.empty((2 * len(labels) + 1, 2), u32), 0
    for start in range(0, len(labels), columns):
        row, below = labels[start : start + columns], labels[min(start + columns, len(labels) - columns) :]
        for i in range(columns):
            for other in (row[min(i + 1, columns - 1)], below[i]):
                edges[u32(found), 0], edges[u32(found), 1] = row[i], other
                found += row[i] != other
    return edges[:found]


@njit(inline="always")
def _squared_distance(regions: np.ndarray, a: int, b: int, lightness_weight: float) -> float:
    dl, du, dv = regions[a, 0] - regions[b, 0], regions[a, 1] - regions[b, 1], regions[a, 2] - regions[b, 2]
    return lightness_weight * dl * dl + du * du + dv * dv


@compiled
def _link_similar(regions: np.ndarray, edges: np.ndarray, radius: float) -> np.ndarray:
    pairs, found = np.empty((len(edges), 2), u32), 0
    for k in range(len(edges)):
        a, b = edges[k, 0], edges[k, 1]
        weight = f32(1) + f32(3) * f32(min(regions[a, 0], regions[b, 0]) > BRIGHT_L)
        pairs[u32(found), 0], pairs[u32(found), 1] = a, b
        found += _squared_distance(regions, a, b, weight) < radius * radius
    parents = np.arange(len(regions)).astype(u32)
    _join(parents, pairs[:found])
    return parents


@compiled
def _link_small(regions: np.ndarray, edges: np.ndarray, smallest: int) -> np.ndarray:
    # A positive float sorts as its bits do, so one integer minimum finds the least distance and whose it is.
    distances = np.empty(len(edges), f32)
    for k in range(len(edges)):
        distances[k] = _squared_distance(regions, edges[k, 0], edges[k, 1], f32(1))
    bits, nearest = distances.view(u32), np.full(len(regions), 2**63 - 1)
    for k in range(len(edges)):
        a, b, rank = edges[k, 0], edges[k, 1], np.int64(bits[k]) << 32
        nearest[a], nearest[b] = min(nearest[a], rank + b), min(nearest[b], rank + a)
    pairs, found = np.empty((len(regions), 2), u32), 0
    for region in range(len(regions)):
        pairs[found, 0], pairs[found, 1] = region, nearest[region] & 0xFFFFFFFF
        found += regions[region, 3] < smallest
    parents = np.arange(len(regions)).astype(u32)
    _join(parents, pairs[:found])
    return parents


@compiled
def _merge(regions: np.ndarray, edges: np.ndarray, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The regions and borders once linked regions are one. `parents` becomes each old region's new number."""
    sums = np.zeros((_renumber(parents), 4))
    for region in range(len(regions)):
        for channel in range(3):
            sums[parents[region], channel] += regions[region, channel] * regions[region, 3]
        sums[parents[region], 3] += regions[region, 3]
    merged = np.empty((len(sums), 4), f32)
    for region in range(len(sums)):
        for channel in range(3):
            merged[region, channel] = sums[region, channel] / sums[region, 3]
        merged[region, 3] = sums[region, 3]
    kept = 0
    for k in range(len(edges)):
        a, b = parents[edges[k, 0]], parents[edges[k, 1]]
        edges[u32(kept), 0], edges[u32(kept), 1] = a, b
        kept += a != b
    return merged, edges[:kept]
