"""What is known of prostate lesions before any training: which columns tell of a higher grade, and how strongly."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_STATED = re.compile(r"([a-z\d]+__)?table__")  # a cohort's own column, alone or in a fused source


@dataclass(frozen=True)
class Marker:
    log_odds: float  # expected of the higher grade, per standard deviation, beside the other markers
    patterns: tuple[str, ...]  # of its column's name, the best first

    def column(self, names: Sequence[str]) -> int | None:
        found = (i for pattern in self.patterns for i, name in enumerate(names) if re.search(pattern, name, re.I))
        return next(found, None)


# Features made with a PyRadiomics parameter file have no markers, so the nearest of its own stand in.
_OF_ADC = r"(^|_)d?adc\w*_original_firstorder_"
LOW_ADC = Marker(-0.35, ("__marker_adc_p10$", _OF_ADC + "10Percentile$", _OF_ADC + "Median$", _OF_ADC + "Mean$"))
SIZE = Marker(0.12, ("__marker_volume_ml$", "original_shape_VoxelVolume$", "original_shape_MeshVolume$"))
MARKERS = (
    LOW_ADC,
    Marker(-0.35, ("__marker_adc_focus$",)),
    Marker(-0.35, ("__marker_adc_ratio$",)),
    Marker(0.3, ("__marker_dwi_contrast$",)),
    Marker(-0.1, ("__marker_t2_contrast$",)),
    SIZE,
)

# Log odds of cohort columns: of a number per standard deviation, and of a category as a whole.
_CLINICAL_EFFECTS = {
    r"pi[\W_]?rads[^=]*$": 0.8,
    r"psa[\W_]*(d(?![a-z])|dens)[^=]*$": 0.5,
    r"__zone=tz$": -0.7,  # benign nodules of the transition zone are as dark on ADC as cancer
    r"__zone=as$": 0.7,  # the anterior stroma has no glands, so a lesion there has most often grown into it
}


def marker_effects(names: Sequence[str]) -> np.ndarray:
    """The expected log odds of each column; 0 unless it is one of `MARKERS`."""
    effects = np.zeros(len(names))
    for marker in MARKERS:
        if (column := marker.column(names)) is not None:
            effects[column] = marker.log_odds
    return effects


def clinical_effects(names: Sequence[str]) -> dict[int, float]:
    """The position of each of the cohort's own columns, with its expected log odds."""
    return {
        position: next((odds for pattern, odds in _CLINICAL_EFFECTS.items() if re.search(pattern, name, re.I)), 0.0)
        for position, name in enumerate(names)
        if _STATED.match(name)
    }
