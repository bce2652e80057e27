"""The images and lesions of one case, each read once."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from gleason.core.case import Case
from gleason.core.errors import InputError
from gleason.mri import normalisation
from gleason.mri.anatomy import is_background, why_no_lesion
from gleason.mri.bias_field import without_bias
from gleason.mri.features.preprocessing import require_finite
from gleason.mri.geometry.alignment import Outline, align, indices_on, outline_on, reaches_outside, refuse_unplaced
from gleason.mri.geometry.placement import Placement, placed
from gleason.mri.geometry.volume import Volume
from gleason.mri.io.contrast import Contrast, contrast_named
from gleason.mri.io.dicom.series import read_image
from gleason.mri.io.dicom.stacks import Choice
from gleason.mri.io.finding import Exam
from gleason.mri.io.masks import MAX_REGIONS, pick, read_regions, roi_of
from gleason.mri.io.region import Region, refuse_other_frame
from gleason.mri.sequence import SequenceGroup, group_name

_PLACEMENT_REMEDY = "Mend the header, or say which under the recipe's `input`: `mask_placement: position` or `index`."


@dataclass
class Lesions:
    case: Case
    groups: Collection[SequenceGroup]
    check_frames: bool = True
    mask_placement: Placement | None = None
    _images: dict[tuple[str, str, bool], Volume] = field(default_factory=dict)
    _outlines: dict[tuple[Region, Volume], Outline] = field(default_factory=dict)

    @property
    def first(self) -> SequenceGroup:
        """The group on whose grid slices are counted."""
        return next(iter(self.groups))

    def image(self, group: SequenceGroup, corrected: bool = False) -> Volume:
        """The group's sequence as it is stored; or `corrected` for bias, if the group asks for that."""
        key = group.sequence or "", group.series, corrected and group.n4 and not group.is_adc
        if key not in self._images:
            self._images[key] = without_bias(self.image(group)) if key[2] else self._read(group)
        return self._images[key]

    def _read(self, group: SequenceGroup) -> Volume:
        sequence = (group.sequence or "") if self._exam else self._sequence(group)
        choice = Choice.parse(self._series(sequence)).over(Choice.parse(group.series))
        if self._exam:
            return self._exam.find(sequence, group.is_adc, choice)
        return read_image(self.case.images[sequence], str(choice))

    @cached_property
    def _exam(self) -> Exam | None:
        """The folder in which the groups' sequences have to be found, if the case names none of them."""
        sequences = {group.sequence for group in self.groups}
        if list(self.case.images) != [""] or not all(sequences) or not self.case.image.is_dir():
            return None
        exam = Exam.at(self.case.image, self.case.mask)
        is_settled = len(exam.stacks) == 1 or any(group.series for group in self.groups)
        return None if len(sequences) == 1 and exam.stacks and (is_settled or self._series("")) else exam

    def _series(self, sequence: str) -> str:
        """The case's choice of a volume. One for a whole exam is given by sequence, as `t2: 4; dwi: 6 b=800`."""
        if sequence and sequence in self.case.series:
            return self.case.series[sequence]
        given, names = self.case.series.get("", ""), {group.sequence for group in self.groups}
        parts = [[side.strip() for side in part.partition(":")[::2]] for part in given.split(";") if part.strip()]
        if parts and all(name.lower() in names and choice for name, choice in parts):
            return next((choice for name, choice in parts if name.lower() == sequence), "")
        if given and sequence and sequence not in self.case.images:
            raise InputError(
                f"the series '{given}' does not say for which sequence it is. Write it as '{sequence}: CHOICE', "
                f"with `;` between those of {', '.join(sorted(map(str, names)))}."
            )
        return "" if sequence else given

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
            f"there is no {group_name('image', wanted)}{found}. "
            f"Give the exam's folder, or a manifest with a path under {needed}."
        )

    @cached_property
    def regions(self) -> list[Region]:
        if self.case.mask is None:
            raise InputError("the lesion has no mask. Name its file in the column `mask`, or with --mask.")
        named = bool(self.case.roi or self.first.params.setting.label)
        return read_regions(self.case.mask, self.image(self.first), named)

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
        if len(lesions) == 1 and lesions[0].is_raster and is_background(self.drawn(lesions[0], self.first)):
            raise InputError(
                f"{self.case.mask} marks all but a hole in the image, so it seems inverted. If it is not, name its "
                f"label {lesions[0].label:g} in the column `roi`."
            )
        return [(region, {"roi": roi_of(region, self.regions)} if len(lesions) > 1 else {}) for region in lesions]

    @cached_property
    def not_lesions(self) -> dict[str, str]:
        """By `roi`, why a region that nobody named gets no label: a mask often outlines the gland beside the lesion."""
        if len(chosen := self.chosen()) == 1:
            return {}
        outlines: dict[Region, Outline] = {}
        for region, _ in chosen:
            with suppress(InputError):  # its own row fails with this
                outlines[region] = self.on_image(region, self.first)
        causes = {region: why_no_lesion(own, region.name, outlines.values()) for region, own in outlines.items()}
        return {part["roi"]: causes[region] for region, part in chosen if causes.get(region)}

    def remarks(self, region: Region, group: SequenceGroup) -> list[str]:
        """On how the group's image and the mask were read."""
        image, column = self.image(group), f"`{group_name('image', group.sequence or '')}`"
        remarks = [f"{column} {remark}." for remark in image.remarks]
        remarks += [f"The mask {remark}." for remark in self.drawn(region, group).grid.remarks]
        found = image.contrast if image.slice_uids else contrast_named(Path(image.name).name)
        subject = f"The series under {column} is" if image.slice_uids else f"By its name, the file under {column} is"
        wanted = Contrast.ADC if group.is_adc else contrast_named(group.sequence or "")
        if found is Contrast.ADC and group.harmonise and not group.is_adc:
            remarks.append(f"{subject} an ADC map, which keeps its units under `image_adc`.")
        elif found is not wanted and not {found, wanted} & {None, Contrast.OTHER}:
            remarks.append(f"{subject} {found}.")
        return remarks

    def drawn(self, region: Region, group: SequenceGroup) -> Outline:
        """The region on its mask's own grid."""
        image = self.image(group)
        if (region, image) not in self._outlines:
            self._outlines[region, image] = self._draw(region, image)
        return self._outlines[region, image]

    def on_image(self, region: Region, group: SequenceGroup) -> Outline:
        return transferred(self.drawn(region, group), self.image(group))

    def _draw(self, region: Region, image: Volume) -> Outline:
        if self.check_frames:
            first = self.image(self.first)
            refuse_other_frame(region.source, region.frame_of_reference, image)
            refuse_other_frame(first.name, first.frame_of_reference, image)
        # A grid that one of the images shares needs no other warrant, and contours are whole only on their own.
        images = [image, *map(self.image, self.groups)]
        home = next(filter(region.was_drawn_on, images), None)
        outline = region.outline(home or image)
        if region.is_raster and home is None:
            twin = next((each for each in images[1:] if each.array.shape == outline.grid.array.shape), image)
            return placed(outline, twin, self.mask_placement, _PLACEMENT_REMEDY)
        return outline

    def normalised(self, group: SequenceGroup, outline: Outline) -> tuple[Volume, Outline]:
        """The lesion's surroundings on the common scale, and the lesion in them."""
        image = self.image(group, corrected=True)
        if image.planar and "shape" in group.params.featureClass:
            raise InputError(
                f"{image.name} is a 2D image. Give a 3D volume, or --params with `force2D: true` and `shape2D`."
            )
        near, outline = normalisation.cut_out(image, outline)
        if group.zeros_missing and group.is_adc:
            near = normalisation.without_failed_fits(near)
        elif group.zeros_missing:
            require_finite(near, outline)
            near = normalisation.without_padding(near)
        if group.is_adc:
            return normalisation.in_adc_units(near), outline
        if not group.reference:
            return normalisation.standardised(near), outline
        reference = self.on_image(pick(self.regions, group.reference), group)
        return normalisation.relative_to(near, reference.values_in(image)), outline


def transferred(outline: Outline, image: Volume) -> Outline:
    """The outline on the image's grid. One that holds no voxel's centre becomes the voxel that holds most of it."""
    try:
        return align(outline, image)
    except InputError:
        refuse_unplaced(outline.grid, image)
        if reaches_outside(outline, image):
            raise
    voxels, counts = np.unique(np.rint(indices_on(image, outline.grid, outline.indices)), axis=0, return_counts=True)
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
