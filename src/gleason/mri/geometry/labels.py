"""Which values of a label image are regions, and whether it is a label image at all."""

import numpy as np

from gleason.core.errors import InputError
from gleason.mri.geometry.volume import Box, Volume, grown, nonzero_box

_MOST_LABELS = 32  # with more distinct values than this, a mask may be an image
_A_HAIR = 0.05  # 8 bits scaled to 25 labels miss them by less
_MOSTLY = 0.9


def labelled(mask: Volume, image: Volume | None, named: bool) -> tuple[Box, np.ndarray, np.ndarray]:
    """The box that holds all regions, the values in it, and the labels; none if the mask is empty.

    With its `image`, a mask that is no label map is refused. `named` is whether the user asks for one label.
    """
    if (box := nonzero_box(mask.array)) is None:
        return (), np.zeros(0), np.zeros(0)
    values = mask.array[box]
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
        whole = np.rint(values)
        if whole.any() and np.abs(values - whole).max() < _A_HAIR:  # as a scaled integer type leaves them
            values = whole
    marked = values[values != 0]
    labels = marked[:1] if len(marked) and marked.min() == marked.max() else np.unique(marked)
    if len(labels) > 1 and image is not None:
        _refuse_swapped(image, mask, labels)
    if len(labels) > 1 and labels[0] < 0 and 2 * np.sum(values == labels[0]) > mask.array.size:
        labels = labels[1:]  # some viewers fill the background with -1 or -1000
    # A label that the user names may well be a thin margin round another.
    if image is not None and len(labels) > 1 + named and _is_interpolated(mask, box, values, labels):
        raise InputError(
            f"{mask.name} has {len(labels):,} values, from {labels[0]:g} to {labels[-1]:g}, that fade out round its "
            "regions, so it was interpolated. Threshold it, or resample the original by nearest neighbour."
        )
    return box, values, labels


def _refuse_swapped(image: Volume, mask: Volume, labels: np.ndarray) -> None:
    """Refuse a mask whose distinct values, `labels`, are those of an image or a probability map."""
    fractional = not np.array_equal(labels, np.round(labels))
    if len(labels) <= _MOST_LABELS and not fractional:
        return
    if (shades := len(np.unique(image.array))) <= min(_MOST_LABELS, len(labels)):
        raise InputError(
            f"{mask.name} has {len(labels):,} distinct values and {image.name} only {shades}. "
            "Are image and mask swapped?"
        )
    if fractional:
        raise InputError(
            f"{mask.name} has {len(labels):,} distinct values, some fractional, so it is no label map. "
            "Threshold it, or resample it by nearest neighbour."
        )


def _is_interpolated(mask: Volume, box: Box, values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether half of the labels are found only on a slope: beside a lower value and a higher one."""
    from scipy.ndimage import maximum_filter, minimum_filter

    if 2 * np.count_nonzero(values > 0) > mask.array.size:  # an image, which is told so elsewhere
        return False
    around = grown(box, 1, mask.array.shape)
    values = np.pad(values, [(b.start - a.start, a.stop - b.stop) for a, b in zip(around, box, strict=True)])
    marked = np.isin(values, labels)
    on_slope = ((minimum_filter(values, 3) < values) & (values < maximum_filter(values, 3)))[marked]
    places = np.searchsorted(labels, values[marked])
    shares = np.bincount(places, on_slope) / np.bincount(places)
    return bool(2 * np.count_nonzero(shares >= _MOSTLY) >= len(labels))
