"""What the three answers do to a laboratory's slides: the cancers that they clear, and the work that they spare."""

from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.patients import resampling_units
from gleason.core.grades import BENIGN, INSIGNIFICANT, SUSPICIOUS
from gleason.evaluation.intervals import exact_limits
from gleason.evaluation.metrics import ANSWER


def triage(graded: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """`graded` has `label` and `ANSWER`. Under the task `significant`, what is insignificant stands for benign."""
    harmless, cleared = (graded[name].isin([BENIGN, INSIGNIFICANT]) for name in ("label", ANSWER))
    suspicious = graded[ANSWER] == SUSPICIOUS
    return {
        "cancers_cleared": _share(graded[~harmless], cleared),
        "cancers_suspicious": _share(graded[~harmless], suspicious),
        "benign_spared": _share(graded[harmless], cleared),
        "benign_scored": _share(graded[harmless], ~cleared & ~suspicious),
    }


def _share(rows: pd.DataFrame, among: pd.Series) -> dict[str, Any]:
    """With Clopper and Pearson's 95% interval for as many trials as patients, whose slides are alike."""
    if rows.empty:
        return {"count": 0, "of": 0, "value": None, "low": None, "high": None}
    share, cases, patients = float(among[rows.index].mean()), rows["case"].nunique(), resampling_units(rows).nunique()
    low, high = exact_limits(share, patients)
    return {"count": int(np.ceil(round(share * cases, 9))), "of": cases, "value": share, "low": low, "high": high}
