"""The images and lesions of one case, each read once."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gleason.core.case import Case
from gleason.core.errors import InputError
from gleason.mri import normalisation
from gleason.mri.bias_field import without_bias
from gleason.mri.geometry.alignment import Outline, align, indices_on, outline_on, reaches_outside, refuse_unplaced
from gleason.mri.geometry.volume import Volume
from gleason.mri.io.dicom.series import frame_of_reference, read_image
from gleason.mri.io.dicom.stacks import Choice
from gleason.mri.io.masks import MAX_REGIONS, pick, read_regions, roi_of
from gleason.mri.io.region import Region, refuse_other_frame
from gleason.mri.sequence import SequenceGroup, group_name


@dataclass
class Lesions:
    case: Case
    groups: Collection[SequenceGroup]
    check_frames: bool = True
    _images: dict[tuple[str, str, bool], Volume] = field(default_factory=dict)

    @property
    def first(self) -> SequenceGroup:
        """The group on whose grid slices are counted."""
        return next(iter(self.groups))

    def image(self, group: SequenceGroup, corrected: bool = False) -> Volume:
        """The group's sequence as it is stored; or `corrected` for bias, if the group asks for that."""
        sequence = self._sequence(group)
        choice = str(Choice.parse(self.case.series.get(sequence, "")).over(Choice.parse(group.series)))
        key = sequence, choice, corrected and group.n4 and not group.is_adc
        if key not in self._images:
            path = self.case.images[sequence]
            self._images[key] = without_bias(self.image(group)) if key[2] else read_image(path, choice)
        return self._images[key]

    def _sequence(self, group: SequenceGroup) -> str:
        wanted, given = group.sequence or "", list(self.case.images)
        if wanted in given:
            return wanted
        # Where one sequence is needed and one is given, only one side has to name it.
        alone = len(given) == 1 and len({each.sequence for each in self.groups}) == 1
        if alone and (given == [""] or (not wanted and not SequenceGroup(sequence=given[0]).is_adc)):
            return given[0]
        needed = ", ".join(dict.fromkeys(group_name("image", each.sequence or "") for each in self.groups))
        found = f", only {', '.join(group_name('image', each) for each in given)}" if given else ""
        raise InputError(
            f"there is no {group_name('image', wanted)}{found}. Give a manifest with a path under {needed}."
        )

    @cached_property
    def regions(self) -> list[Region]:
        if self.case.mask is None:
            raise InputError("the lesion has no mask. Name its file in the column `mask`, or with --mask.")
        return read_regions(self.case.mask, self.image(self.first))

    def chosen(self, roi: str | None = None) -> list[tuple[Region, dict[str, str]]]:
        """The region that is named, or else all but the references; each with the `part` that tells it apart."""
        if named := roi or self.case.roi:
            return [(pick(self.regions, named), {})]
        if label := self.first.params.setting.label:
            return [(pick(self.regions, str(label), ", which the parameter file's `label` asks for"), {})]
        if len(self.regions) > MAX_REGIONS:
            raise InputError(
                f"{self.case.mask} has {len(self.regions):,} distinct values, so it seems to be an image and no mask. "
                "If it is one, name a label in the column `roi`."
            )
        references = [pick(self.regions, each.reference) for each in self.groups if each.reference]
        lesions = [region for region in self.regions if not any(region is other for other in references)]
        if not lesions:
            raise InputError(f"{self.case.mask} holds the reference region and no lesion.")
        return [(region, {"roi": roi_of(region, self.regions)} if len(lesions) > 1 else {}) for region in lesions]

    def drawn(self, region: Region, group: SequenceGroup) -> Outline:
        """The region on its mask's own grid."""
        image = self.image(group)
        if self.check_frames:
            first = self.image(self.first)
            refuse_other_frame(region.source, region.frame_of_reference, image)
            refuse_other_frame(first.name, frame_of_reference(first), image)
        return region.draw(image) or region.on(image, check_frame=False)  # `on` explains an empty one

    def normalised(self, group: SequenceGroup, outline: Outline) -> tuple[Volume, Outline]:
        """The lesion's surroundings on the common scale, and the lesion in them."""
        image = self.image(group, corrected=True)
        if image.planar and "shape" in group.params.featureClass:
            raise InputError(
                f"{image.name} is a 2D image. Give a 3D volume, or --params with `force2D: true` and `shape2D`."
            )
        near, outline = normalisation.cut_out(image, outline, normalisation.surroundings(outline))
        if group.is_adc:
            return normalisation.in_adc_units(near), outline
        if not group.reference:
            return normalisation.standardised(near), outline
        reference = transferred(self.drawn(pick(self.regions, group.reference), group), image)
        return normalisation.relative_to(near, image.array[reference.box][reference.inside]), outline


def transferred(outline: Outline, image: Volume) -> Outline:
    """The outline on the image's grid. One that holds no voxel's centre becomes the voxel that holds most of it."""
    try:
        return align(outline, image)
    except InputError:
        refuse_unplaced(outline.grid, image)
        if reaches_outside(outline, image):
            raise
    indices = np.argwhere(outline.inside) + [side.start for side in outline.box]
    voxels, counts = np.unique(np.rint(indices_on(image, outline.grid, indices)), axis=0, return_counts=True)
    inside = np.zeros(image.array.shape, bool)
    inside[tuple(voxels[counts.argmax()].astype(int).clip(0, np.array(inside.shape) - 1))] = True
    return outline_on(image, inside)


def slices_of(outline: Outline) -> Iterator[tuple[int, Outline]]:
    """The part of the outline on each slice, with the slice's number, from 1."""
    axis = normalisation.slice_axis(outline.grid)
    for offset, index in enumerate(range(outline.box[axis].start, outline.box[axis].stop)):
        box = tuple(slice(index, index + 1) if each == axis else side for each, side in enumerate(outline.box))
        if part := Outline.around(outline.grid, box, outline.inside.take([offset], axis)):
            yield index + 1, part
