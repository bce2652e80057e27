"""A case as a modality receives it, and what the modality says about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from gleason.core.reasons import Reason

Status = Literal["ok", "not_gradable", "failed"]


@dataclass(frozen=True)
class Case:
    """The files of one cohort row. `images` maps a sequence (`t2` for `image_t2`, "" for `image`) to its path."""

    id: str
    images: Mapping[str, Path]
    mask: Path | None = None
    roi: str | None = None
    mpp: float | None = None
    series: Mapping[str, str] = field(default_factory=dict)  # by sequence: which volume of a DICOM folder
    label: str = ""  # these two say what the regions of a slide's annotations mean
    site: str = ""
    slide: Path | None = None  # the pixels, where `image` holds embeddings

    @property
    def image(self) -> Path:
        return next(iter(self.images.values()))

    @property
    def paths(self) -> list[Path]:
        return [*self.images.values(), *([self.mask] if self.mask else [])]


@dataclass(frozen=True)
class FeatureRow:
    """One row of a feature table. `names` are `<group>__<name>`; an undefined value is NaN.

    A case that falls into several rows tells them apart in `part`, as {column: text}: {"roi": "2"}.
    """

    names: tuple[str, ...] = ()
    values: np.ndarray = field(default_factory=lambda: np.empty(0))
    status: Status = "ok"
    message: str = ""
    part: Mapping[str, str] = field(default_factory=dict)
    reason: Reason = Reason.OTHER  # why it is not `ok`, or has no label
    fingerprint: str = ""  # see `Modality.check_and_fingerprint`


@dataclass(frozen=True)
class Picture:
    """An 8-bit RGB picture of a case, for a report."""

    rgb: np.ndarray
    caption: str
    measures: Mapping[str, str] = field(default_factory=dict)  # of a lesion, with units: {"Volume": "0.52 ml"}
