"""How much features change when an outline is drawn a little differently."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from gleason.core.errors import InputError
from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.volume import grown, shifted
from gleason.mri.normalisation import slice_axis


def moved_outlines(outline: Outline) -> Iterator[Outline]:
    """The outline shifted each way, grown and shrunk, by one voxel within its slices. One that vanishes is left out."""
    grid = outline.grid
    box = grown(outline.box, 1, grid.array.shape)
    padded = np.pad(outline.inside, 1)
    within = shifted(box, tuple(slice(side.start - 1, None) for side in outline.box), -1)
    shifts = [np.roll(padded, step, axis) for axis in range(3) if axis != slice_axis(grid) for step in (-1, 1)]
    for inside in (*shifts, np.any([padded, *shifts], axis=0), np.all([padded, *shifts], axis=0)):
        if moved := Outline.around(grid, box, inside[within]):
            yield moved


def perturbation_rms(measure: Callable[[Outline], np.ndarray], outline: Outline, values: np.ndarray) -> np.ndarray:
    """The root mean square change from `values`, over the moved outlines that define the feature; else NaN."""
    changes = [np.full_like(values, np.nan)]
    for moved in moved_outlines(outline):
        with suppress(InputError):
            changes.append(measure(moved) - values)
    counts = np.isfinite(changes).sum(axis=0)
    return np.sqrt(np.nansum(np.square(changes), axis=0) / np.where(counts, counts, np.nan))
