"""`gleason.read_cohort`."""

from pathlib import Path

import pandas as pd

from gleason.cohort.reading import Source, frame_for, load_cohort
from gleason.core.public import public


@public
def read_cohort(
    source: Source,
    *,
    label: str | None = None,
    mask: str | Path | None = None,
    mpp: float | None = None,
    patient_pattern: str | None = None,
) -> pd.DataFrame:
    """A cohort as a table, with its columns under their usual names and its labels in one spelling.

    Parameters
    ----------
    source : path or DataFrame
        A manifest, a folder with a subfolder for each class, or a table of features.
    label : str, optional
        The column that holds the grades.
    patient_pattern : str, optional
        A regular expression that finds the patient in a file's name, such as `^[^_]+`.
    mask : path or str, optional
        The mask or annotations of the cases that name none, or the column that names them.
    mpp : float, optional
        Micrometres per pixel of the images without an `mpp` cell. It overrides the files' own.

    Returns
    -------
    DataFrame
        A row for each case, under a table's index. It and its subsets remember which folder their paths start from.

    Examples
    --------
    >>> gleason.read_cohort("manifest.xlsx", label="ISUP").value_counts("label")
    """
    cohort = load_cohort(source, label=label, mask=mask, mpp=mpp, patient_pattern=patient_pattern)
    return frame_for(source, cohort, cohort)
