"""The regions of a DICOM SEG."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gleason.core.errors import InputError
from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.volume import Volume, check_layout, step_along
from gleason.mri.io.dicom.headers import Frame, Header, opened, shown, without_identity
from gleason.mri.io.dicom.series import stored_pixels
from gleason.mri.io.dicom.stacks import SAME_DIRECTION, SAME_PLACE_MM, SKIPPING
from gleason.mri.io.region import Region


def seg_regions(header: Header) -> list[Region]:
    """The segments of a binary, fractional (from one half up) or label-map segmentation."""
    source = shown(header.path)
    if not header.frames:
        raise InputError(f"{source} does not say where in the patient its frames lie. Export it again.")
    regions = []
    with opened(header.path, pixels=False) as dataset:
        kind = dataset.get("SegmentationType")
        half = dataset.get("MaximumFractionalValue", 255) / 2 if kind == "FRACTIONAL" else 1
        background = dataset.get("PixelPaddingValue") if kind == "LABELMAP" else 0
        for segment in dataset.SegmentSequence:
            number = int(segment.SegmentNumber)
            frames = [frame for frame in header.frames if kind == "LABELMAP" or frame.segment == number]
            if frames and number not in (0, background):
                values = (number, number) if kind == "LABELMAP" else (half, np.inf)
                names = [str(segment.get(keyword) or "") for keyword in ("SegmentLabel", "SegmentDescription")]
                draw = partial(_draw_segment, source, frames, values)
                name = without_identity(names[0], dataset)
                regions.append(Region(source, number, draw, name, tuple(names), header.frame_of_reference))
    return regions


def _draw_segment(source: str, frames: Sequence[Frame], values: tuple[float, float], image: Volume) -> Outline | None:
    """The frames on a grid of their own. Writers leave out empty frames, so the step is not simply their distance."""
    first = frames[0]
    offsets = (np.array([frame.position for frame in frames]) - first.position) @ first.axes
    turned = np.ptp([frame.orientation + frame.spacing for frame in frames], axis=0).max() > SAME_DIRECTION
    if turned or np.abs(offsets[:, :2]).max() > 0.5 * min(first.spacing):
        raise InputError(f"{source}: its frames do not lie over one another. Export it on the image's grid.")
    depths = offsets[:, 2] - offsets[:, 2].min()
    gaps = np.diff(np.sort(depths))
    image_step_mm, parallel = step_along(first.axes[:, 2], image)
    stated = [first.slice_spacing, image_step_mm if parallel else None]
    # A step far from the frames' thickness is the distance of those that were kept, or belongs to another grid.
    thickness = first.thickness
    likely = [step for step in stated if step and 1 / SKIPPING < step / (thickness or step) < SKIPPING]
    steps = [*likely, thickness, *stated, min(gaps[gaps > SAME_PLACE_MM], default=1.0)]
    step_mm = next((s for s in steps if s and np.abs(depths / s - np.rint(depths / s)).max() < 0.2), None)
    if step_mm is None:
        raise InputError(f"{source}: its frames are unevenly spaced. Export it on the image's grid.")
    slices = np.rint(depths / step_mm).astype(int)
    check_layout((*first.shape[::-1], int(slices.max()) + 1), 1, source)
    inside = np.zeros((slices.max() + 1, *first.shape), bool)
    for index, pixels in zip(slices, stored_pixels(frames), strict=True):
        inside[index] |= (pixels >= values[0]) & (pixels <= values[1])
    origin, direction = frames[int(depths.argmin())].position, tuple(first.axes.ravel().tolist())
    return Outline.of_all(Volume(inside, origin, (*first.spacing, float(step_mm)), direction, source))
