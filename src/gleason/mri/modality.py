"""MRI as a modality: each lesion of a case is transferred to each sequence and measured there."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from gleason.core.case import Case, FeatureRow, Picture
from gleason.core.digests import pixel_fingerprint
from gleason.core.errors import InputError, plural
from gleason.core.features import feature_column
from gleason.core.reasons import Reason
from gleason.core.settings import Settings, spelt_out
from gleason.features.modality import CustomGroups, Modality, TreatAs, custom_features, failure_row
from gleason.features.recipe import Recipe
from gleason.learn.selection.stability import PERTURBATION
from gleason.mri.features.params import read_params
from gleason.mri.geometry.alignment import Outline, reaches_outside
from gleason.mri.geometry.placement import Placement
from gleason.mri.geometry.volume import Volume
from gleason.mri.io.region import Region
from gleason.mri.lesions import Lesions, slices_of, transferred
from gleason.mri.perturbation import perturbation_rms
from gleason.mri.picture import SCALE_BAR_MM, adc_of, outlined_slice, size_of
from gleason.mri.sequence import SequenceGroup, group_name, groups_for

FEW_VOXELS = 10
MUCH_MISSING = 0.25  # of a lesion's voxels
HUGE_ML = 500  # more than any prostate
TISSUE_ADC = (300, 3500)  # µm²/s; free water at body temperature has 3,000


class MriInput(Settings):
    """The `input` section of an MRI recipe."""

    rows: Literal["lesion", "slice"] = "lesion"
    check_frames: bool = True
    mask_placement: Placement | None = None
    wobble: bool = False  # set when the recipe selects `stable`


def _settings_of(recipe: Recipe) -> tuple[MriInput, dict[str, SequenceGroup]]:
    where, groups = f"recipe {recipe.name}", groups_for(recipe.features, [""])
    parsed = {name: SequenceGroup.parse(settings, f"{where}, features, {name}") for name, settings in groups.items()}
    return MriInput.parse(recipe.input, f"{where}, input"), parsed


class MriModality(Modality):
    def __init__(self, recipe: Recipe, own_groups: CustomGroups | None = None, treat_as: TreatAs = None) -> None:
        super().__init__(recipe, own_groups, treat_as)
        where = f"recipe {recipe.name}"
        self.input, self.groups = _settings_of(recipe)
        if not self.groups and not self.own_groups:
            raise InputError(f"{where} has no `features`. Give it the group `image`.")
        for name in self.own_groups:
            if name in self.groups or any(other.startswith(f"{name}_") for other in self.groups):
                raise InputError(f"{where} already has a feature group named '{name}'. Give yours another name.")
        if PERTURBATION in (*self.groups, *self.own_groups):
            raise InputError(
                f"'{PERTURBATION}' is kept for the test of stability. Give the feature group another name."
            )
        self.names = tuple(feature_column(name, each) for name, group in self.groups.items() for each in group.names)
        if self.input.wobble:
            self.names += tuple(feature_column(PERTURBATION, name) for name in self.names)

    @staticmethod
    def spelt_out(recipe: Recipe) -> dict[str, Any]:
        given, groups = _settings_of(recipe)
        return {"input": spelt_out(given, {}), "features": {name: spelt_out(g, {}) for name, g in groups.items()}}

    def resolve(self, cases: Sequence[Case]) -> Recipe:
        # The anatomical sequence comes first, whatever the order of the columns: slices and pictures are its.
        found = {sequence for case in cases for sequence in case.images} or {""}
        sequences = sorted(found, key=lambda sequence: (bool(sequence), not sequence.startswith("t2"), sequence))
        recipe = self.recipe.model_copy(update={"features": groups_for(self.recipe.features, sequences)})
        stable = any(step.get("kind") == "stable" for step in recipe.selection)
        return recipe.with_input(wobble=True) if stable else recipe

    def check(self, case: Case) -> list[str]:
        return self.check_and_fingerprint(case)[0]

    def check_and_fingerprint(self, case: Case) -> tuple[list[str], str]:
        """Only the features show whether the bins and the resampling suit a lesion, and they cost less than reading."""
        rows = list(self._quick._rows(lesions := self._quick._lesions(case)))
        if all(row.status == "failed" for row in rows):
            raise InputError(rows[0].message)
        if len(rows) == 1:
            return [rows[0].message] if rows[0].message else [], _fingerprint(lesions)
        remarks = [f"roi {row.part['roi']}: {row.message}" for row in rows if row.message]
        several = f"the mask has {len(rows)} regions, and each gets a row. To take one, name it in `roi`."
        return [several, *remarks], _fingerprint(lesions)

    @cached_property
    def _quick(self) -> "MriModality":
        """Without the slow steps."""
        features = {name: settings | {"n4": False} for name, settings in self.recipe.features.items()}
        recipe = self.recipe.model_copy(update={"features": features})
        return MriModality(recipe.with_input(rows="lesion", wobble=False), self.own_groups)

    def extract(self, cases: Sequence[Case]) -> list[list[FeatureRow]]:
        rows = []
        for case in cases:
            try:
                found = list(self._rows(lesions := self._lesions(case)))
                mark = _fingerprint(lesions) if any(row.status == "ok" for row in found) else ""
                rows.append([replace(row, fingerprint=mark) for row in found])
            except Exception as error:
                rows.append([failure_row(error)])
        return rows

    def draw(self, case: Case, part: Mapping[str, str]) -> list[Picture]:
        lesions = self._lesions(case)
        region, _ = lesions.chosen(part.get("roi"))[0]
        slices = dict(slices_of(lesions.on_image(region, lesions.first)))
        one_slice = {str(number): outline for number, outline in slices.items()}.get(part.get("slice", ""))
        measured = {(group.sequence, group.series): group for group in lesions.groups}.values()
        # A lone image is the one that was measured, whatever its column is called.
        unused = sorted(set(case.images) - {group.sequence for group in measured}) if len(case.images) > 1 else []
        pictures: list[Picture] = []
        for group in [*measured, *(SequenceGroup(sequence=name) for name in unused)]:
            with suppress(InputError):  # a sequence that the recipe does not use may lie elsewhere
                image, drawn = lesions.image(group), lesions.drawn(region, group)
                outline = transferred(one_slice or drawn, image)
                measures = ({} if pictures else size_of(drawn)) | (adc_of(image, outline) if group.is_adc else {})
                name = (group.sequence or "MRI").upper()
                caption = f"{name}, with the lesion's outline; the bar is {SCALE_BAR_MM} mm"
                pictures.append(Picture(outlined_slice(image, outline), caption, measures))
        return pictures

    def _lesions(self, case: Case) -> Lesions:
        groups = list(self.groups.values()) or [SequenceGroup(sequence=sequence) for sequence in case.images]
        return Lesions(case, groups, self.input.check_frames, self.input.mask_placement)

    def _rows(self, lesions: Lesions) -> Iterator[FeatureRow]:
        for region, part in lesions.chosen():
            try:
                whole = self._row(lesions, region, part)  # slices are made only of a lesion that is sound
                if self.input.rows == "lesion":
                    yield whole
                    continue
                outline = lesions.on_image(region, lesions.first)
            except Exception as error:
                yield failure_row(error, part)
                continue
            for number, one_slice in slices_of(outline):
                try:
                    yield self._row(lesions, region, part | {"slice": str(number)}, one_slice)
                except InputError as error:
                    yield failure_row(error, part | {"slice": str(number)})

    def _row(
        self, lesions: Lesions, region: Region, part: dict[str, str], one_slice: Outline | None = None
    ) -> FeatureRow:
        values, perturbations, remarks = [], [], []
        for group in self.groups.values():
            image, drawn = lesions.image(group, corrected=True), one_slice or lesions.drawn(region, group)
            outline = transferred(drawn, image)
            remarks += lesions.remarks(region, group) + _remarks(group, drawn, outline)
            cause = _why_undefined(outline)
            if group.harmonise:
                image, outline = lesions.normalised(group, outline)
                remarks += _adc_remarks(group, image) + _missing_remarks(group, image, outline)
            # PyRadiomics' resampling starts from the mask's own grid, but a lone voxel may come from `transferred`.
            as_drawn = not group.harmonise and outline.inside.size > 1
            values.append(group.measure(image, drawn if as_drawn else outline, one_slice is None))
            if undefined := np.count_nonzero(np.isnan(values[-1])):
                remarks.append(f"{undefined} features{_on(group)} are empty: they are undefined for {cause}.")
            if self.input.wobble:
                measure = partial(group.measure, image, whole_lesion=False)
                perturbations.append(perturbation_rms(measure, outline, measure(outline)))
        custom = self._custom_features(lesions, region, one_slice)
        joined = np.concatenate([*values, *perturbations, list(custom.values())], dtype=float)
        reason = Reason.OTHER
        if why := lesions.not_lesions.get(part.get("roi", "")):
            remarks.append(f"The region {why}, so it is taken for no lesion, and has no label unless `roi` names it.")
            reason = Reason.NOT_A_LESION
        return FeatureRow((*self.names, *custom), joined, "ok", " ".join(dict.fromkeys(remarks)), part, reason)

    def _custom_features(self, lesions: Lesions, region: Region, one_slice: Outline | None) -> dict[str, float]:
        features: dict[str, float] = {}
        for name, measure in self.own_groups.items():
            for group in {group.sequence: group for group in lesions.groups}.values():
                image = lesions.image(group)
                mask = transferred(one_slice or lesions.drawn(region, group), image).as_mask()
                measured = measure(image.to_sitk(), mask.to_sitk())
                features |= custom_features(group_name(name, group.sequence or ""), measured)
        return features


def _fingerprint(lesions: Lesions) -> str:
    return pixel_fingerprint(lesions.image(lesions.first).array)


def with_params(recipe: Recipe, params: Mapping[str, Any]) -> Recipe:
    """The recipe with a PyRadiomics parameter file in place of its own, and giving PyRadiomics' values.

    A recipe that names its features keeps them unless the file names others, and one with a `reference` keeps that.
    """
    read_params(params)
    features = {}
    for name, settings in recipe.features.items():
        named = (settings.get("params") or {}).get("featureClass")
        kept = {"featureClass": named} if named and not params.get("featureClass") else {}
        ours = {"harmonise": bool(settings.get("reference"))}
        ours |= {option: False for option in ("zeros_missing", "markers") if option in settings}
        features[name] = settings | {"params": {**params, **kept}} | ours
    return recipe.model_copy(update={"features": features})


def _on(group: SequenceGroup) -> str:
    return f" on {group_name('image', group.sequence)}" if group.sequence else ""


def _remarks(group: SequenceGroup, drawn: Outline, outline: Outline) -> list[str]:
    remarks = []
    if outline.voxels < FEW_VOXELS:
        remarks.append(f"The lesion has only {plural(outline.voxels, 'voxel')}{_on(group)}.")
    if outline.volume_ml > HUGE_ML:
        remarks.append(
            f"The region holds {outline.volume_ml:,.0f} ml. Is the mask inverted, or is this its background?"
        )
    if reaches_outside(drawn, outline.grid):
        remarks.append(f"The mask reaches past the image's edge{_on(group)}; the part within it is measured.")
    return remarks


def _adc_remarks(group: SequenceGroup, near: Volume) -> list[str]:
    if not group.is_adc or TISSUE_ADC[0] <= (median := np.median(near.array[near.array > 0])) <= TISSUE_ADC[1]:
        return []
    return [f"The ADC around the lesion reads as {median:.0f} µm²/s, unlike tissue: check the map's units."]


def _missing_remarks(group: SequenceGroup, near: Volume, outline: Outline) -> list[str]:
    share = np.isnan(outline.values_in(near)).mean()
    if group.zeros_missing and share == 1:
        raise InputError(
            f"{near.name} has only padding or failed fits (zeros) in the lesion. Was the mask drawn on another series?"
        )
    if not group.zeros_missing or share < MUCH_MISSING:
        return []
    return [f"{share:.0%} of the lesion{_on(group)} is padding or failed fits, which are left out."]


def _why_undefined(outline: Outline) -> str:
    if outline.voxels < FEW_VOXELS:
        return "so few voxels"
    return "a lesion of one slice" if 1 in outline.inside.shape else "this lesion's shape or intensities"
