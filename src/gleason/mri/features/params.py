"""A PyRadiomics parameter file, validated, and the feature names that follow from it."""

import json
import os
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from gleason.core.errors import InputError, suggest
from gleason.core.public import at_home
from gleason.core.settings import Settings
from gleason.mri.features.families import DEFAULT_FAMILIES, FAMILIES, SHAPE_FAMILIES, family
from gleason.mri.features.filters.image_types import FILTERS, image_names
from gleason.mri.features.settings import ImageSetting, Setting, VoxelSetting

_SECTIONS = ("setting", "imageType", "featureClass")
_NOT_SUPPORTED = ("LBP", "lbp")  # prefixes
_RETIRED = {  # PyRadiomics takes these names and computes nothing for them
    "glcm feature": {
        "Dissimilarity": "DifferenceAverage",
        "Homogeneity1": "Id",
        "Homogeneity2": "Idm",
        "SumVariance": "ClusterTendency",
    },
    "gldm feature": {"GrayLevelNonUniformityNormalized": "firstorder's Uniformity", "DependencePercentage": "1"},
}


class Params(Settings):
    """The three sections of a parameter file. Settings may also stand at the top: `{"binWidth": 10}`."""

    setting: Setting = Field(default_factory=Setting)
    imageType: dict[str, dict[str, Any]] = Field({"Original": {}})  # each with the settings that it overrides
    featureClass: dict[str, tuple[str, ...]] = dict.fromkeys(DEFAULT_FAMILIES, ())  # no names means all

    @model_validator(mode="before")
    @classmethod
    def _gather_loose_settings(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        VoxelSetting.parse(given.get("voxelSetting"), "voxelSetting")  # one file serves maps too; it is not kept
        loose = {name: value for name, value in given.items() if name not in (*_SECTIONS, "voxelSetting")}
        for name in loose:
            _require_known(name, [*_SECTIONS, "voxelSetting", *Setting.model_fields], "setting")
        for name in given["setting"] if isinstance(given.get("setting"), Mapping) else ():
            _require_known(name, Setting.model_fields, "setting")
        sections = {name: given[name] for name in _SECTIONS if given.get(name) not in (None, {})}
        if loose and isinstance(nested := sections.get("setting", {}), Mapping):
            if twice := sorted(loose.keys() & nested.keys()):
                raise ValueError(f"'{twice[0]}' is given twice, at the top and under `setting`. Keep one.")
            sections["setting"] = {**nested, **loose}
        return sections

    @field_validator("imageType", "featureClass", mode="before")
    @classmethod
    def _blank_means_defaults(cls, given: Any, info: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        blank: object = {} if info.field_name == "imageType" else ()
        return {name: blank if value in (None, {}, []) else value for name, value in given.items()}

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name, features in self.featureClass.items():
            _require_known(name, FAMILIES, "feature class")
            for feature in features:
                _require_known(
                    feature, [*family(name).NAMES, *getattr(family(name), "ON_REQUEST", ())], f"{name} feature"
                )
        for kind, overrides in self.imageType.items():
            _require_known(kind, FILTERS, "image type")
            if shared := sorted(overrides.keys() & (Setting.model_fields.keys() - ImageSetting.model_fields.keys())):
                raise ValueError(f"imageType.{kind}: '{shared[0]}' acts on every image. Move it under `setting`.")
            if not image_names(kind, self.by_image_type[kind]):
                raise ValueError(f"imageType.{kind} needs `sigma`, a list of widths in mm such as [1.0, 3.0].")
        return self

    @cached_property
    def by_image_type(self) -> dict[str, Setting]:
        """Each image type's settings, with its overrides."""

        def overridden(kind: str, overrides: dict[str, Any]) -> Setting:
            own = ImageSetting.parse(overrides, f"imageType.{kind}")
            return self.setting.model_copy(update={name: getattr(own, name) for name in overrides})

        return {kind: overridden(kind, own) if own else self.setting for kind, own in self.imageType.items()}

    @cached_property
    def by_family(self) -> dict[str, tuple[str, ...]]:
        """Each family's features, shape first."""
        order = [name for name in SHAPE_FAMILIES if name in self.featureClass] + list(self.featureClass)
        return {name: tuple(dict.fromkeys(self.featureClass[name])) or family(name).NAMES for name in order}

    @cached_property
    def names(self) -> tuple[str, ...]:
        def of(image: str, shapes: bool) -> Iterator[str]:
            for name, features in self.by_family.items():
                if (name in SHAPE_FAMILIES) == shapes:
                    yield from (f"{image}_{name}_{feature}" for feature in features)

        images = [image for kind, setting in self.by_image_type.items() for image in image_names(kind, setting)]
        return (*of("original", True), *(name for image in images for name in of(image, False)))

    @cached_property
    def in_plane(self) -> Self:
        """These parameters for a 2D image."""
        return self.model_copy(update={"setting": self.setting.model_copy(update={"force2D": True})})

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Validated anew, since a plain copy would keep the cached properties of the original."""
        return self.model_validate({name: getattr(self, name) for name in _SECTIONS} | dict(update or {}))


ParamsLike = Params | Mapping[str, Any] | str | os.PathLike[str] | None


def read_params(given: ParamsLike = None) -> Params:
    """Validated parameters from a mapping or from a YAML or JSON file. None gives PyRadiomics' defaults."""
    return given if isinstance(given, Params) else _parsed(*_content(given))


def read_map_params(given: ParamsLike = None) -> tuple[Params, VoxelSetting]:
    """`read_params`, and the `voxelSetting`. Its settings may also stand at the top or under `setting`."""
    content, where = _content(given)
    if not isinstance(content, Mapping):
        return read_params(given), VoxelSetting()
    rest, voxel = dict(content), content.get("voxelSetting") or {}
    holders = [rest]
    if isinstance(rest.get("setting"), Mapping):
        rest["setting"] = dict(rest["setting"])
        holders.append(rest["setting"])
    for holder, name in product(holders, VoxelSetting.model_fields):
        if name in holder and isinstance(voxel, Mapping):
            if name in voxel:
                raise InputError(f"{where}: '{name}' is given twice. Keep the one under `voxelSetting`.")
            voxel = {**voxel, name: holder.pop(name)}
    return _parsed(rest, where), VoxelSetting.parse(voxel, where)


def _content(given: ParamsLike) -> tuple[Any, str]:
    """What a file holds, and what messages call it."""
    if not isinstance(given, str | os.PathLike):
        return given, "params"
    from gleason.core.yaml_files import read_yaml

    return read_yaml(at_home(given)), Path(given).name


def _parsed(given: Any, where: str) -> Params:
    try:
        text = json.dumps(given, default=lambda numbers: numbers.tolist())
    except (AttributeError, TypeError, ValueError):  # not plain values, so there is no key to remember them by
        return Params.parse(given, where)
    return _validated(text, where)


@lru_cache(maxsize=16)  # validating takes as long as a lesion's features
def _validated(text: str, where: str) -> Params:
    return Params.parse(json.loads(text), where)


def _require_known(name: Any, known: Any, what: str) -> None:
    if str(name).startswith(_NOT_SUPPORTED):
        raise ValueError(f"'{name}' is not supported. Remove it.")
    if name in VoxelSetting.model_fields:
        raise ValueError(f"'{name}' acts only on voxel maps. Move it under `voxelSetting`.")
    if twin := _RETIRED.get(what, {}).get(name):
        raise ValueError(f"the {what} '{name}' is retired, since it always equals {twin}. Remove it.")
    if name not in known:
        raise ValueError(f"unknown {what} '{name}'. {suggest(str(name), known)}")
