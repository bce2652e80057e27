"""An MRI feature group: the radiomic features of one sequence."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from gleason.cohort.headers import sequence_of
from gleason.core.settings import Measuring
from gleason.mri import markers
from gleason.mri.features.engine import features_within
from gleason.mri.features.params import Params
from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.volume import Volume
from gleason.mri.normalisation import TYPICAL

MIN_VOXELS_TO_SPAN_A_BIN = 16  # fewer may lie within one bin by chance, whatever their units
MIN_RESAMPLED_MM2 = 4.0  # a smaller outline can fall between the pixels of the new grid
# What a sequence's name says it is. A lone `image` is taken for T2.
_KINDS = {"t2": r"^$|(^|_)t2", "dwi": r"(^|_)(dwi|hbv|bval|high_?b|trace|calc|b_?\d{3,4})"}

Text = Annotated[str, BeforeValidator(lambda given: str(given) if isinstance(given, int | float) else given)]


class SequenceGroup(Measuring):
    sequence: str | None = None  # `t2` for the column `image_t2`, "" for `image`; None until the recipe is resolved
    series: Text = ""
    harmonise: bool = False
    adc: bool | None = None
    reference: Text = ""
    n4: bool = False
    zeros_missing: bool = False  # this and the next act with `harmonise` alone
    markers: bool = False
    params: Params = Field(default_factory=Params)

    @model_validator(mode="after")
    def _normalised_once(self) -> Self:
        if self.reference and not self.harmonise:
            raise ValueError("`reference` acts only with `harmonise: true`. Set that, or remove it.")
        if self.harmonise and self.params.setting.normalize:
            raise ValueError("`harmonise` and the params' `normalize` both normalise the image. Keep one.")
        return self

    @cached_property
    def is_adc(self) -> bool:
        return bool(re.search(r"(^|_)d?adc", self.sequence or "")) if self.adc is None else self.adc

    @cached_property
    def names(self) -> tuple[str, ...]:
        if not (self.markers and self.harmonise):
            return self.params.names
        kind = next((kind for kind, pattern in _KINDS.items() if re.search(pattern, self.sequence or "")), "other")
        return (*self.params.names, *markers.NAMES["adc" if self.is_adc else kind], markers.VOLUME)

    def measure(self, image: Volume, outline: Outline, whole_lesion: bool = True) -> np.ndarray:
        """The features. A lesion that the bin width flattens to one grey level is refused where units can be why."""
        if not self.harmonise:
            spans_bins = whole_lesion and outline.voxels >= MIN_VOXELS_TO_SPAN_A_BIN
            return features_within(image, outline, self.params, spans_bins)
        values = self._of_measured_voxels(image, outline) if self.zeros_missing else self._radiomics(image, outline)
        return np.append(values, markers.markers(image, outline, self.is_adc)) if self.markers else values

    def _radiomics(self, image: Volume, outline: Outline) -> np.ndarray:
        params = self.params
        if outline.voxels * image.spacing[0] * image.spacing[1] < MIN_RESAMPLED_MM2:
            params = params.model_copy(update={"setting": params.setting.model_copy(update={"interpolator": None})})
        return features_within(image, outline, params)

    def _of_measured_voxels(self, image: Volume, outline: Outline) -> np.ndarray:
        """Intensity and texture leave out the lesion's missing voxels. Its shape is that of the whole outline."""
        measured = np.isfinite(image.array)
        if measured[outline.box][outline.inside].all():
            return self._radiomics(image, outline)
        whole = self._radiomics(image.with_array(np.where(measured, image.array, TYPICAL)), outline)
        rest = Outline.around(image, outline.box, outline.inside & measured[outline.box])
        is_shape = [name.startswith("original_shape") for name in self.params.names]
        return np.where(is_shape, whole, self._radiomics(image, rest) if rest else np.nan)


def group_name(name: str, sequence: str) -> str:
    return f"{name}_{sequence}" if sequence else name


def groups_for(features: Mapping[str, dict[str, Any]], sequences: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A recipe's `features`, each naming its sequence.

    A group that names none, by its settings or as `image_t2` does, is a template: it is repeated for each of
    `sequences`, except where the recipe has a group of the resulting name.
    """
    groups = {}
    for name, settings in features.items():
        if settings.get("sequence") is not None:
            groups[name] = settings
        elif sequence := sequence_of(name):
            groups[name] = settings | {"sequence": sequence}
        else:
            for sequence in sequences:
                if not sequence or group_name(name, sequence) not in features:
                    groups[group_name(name, sequence)] = settings | {"sequence": sequence}
    return groups
