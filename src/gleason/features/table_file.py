"""Writing a table of features."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from pydantic_core import to_json

from gleason.cohort.cohort import Cohort
from gleason.cohort.sidecar import sidecar_path, sidecar_text
from gleason.core.features import feature_columns
from gleason.core.formulas import guard_formula
from gleason.run.outputs import atomic, write_text


def write_features(cohort: Cohort, path: Path, bound_for: Path | None = None) -> None:
    """The table as CSV, from which every float reads back exactly, and its JSON sidecar.

    `bound_for` is the folder to which both will be moved, and from which the sidecar leads to the images.
    """
    table = cohort.rows
    names = feature_columns(table.columns)
    texts = table.drop(columns=names)
    with atomic(path) as temporary, temporary.open("wb") as file:
        file.write(_line([*texts.columns, *names]) + b"\n")
        for cells, values in zip(texts.to_numpy(object).tolist(), table[names].to_numpy(float), strict=True):
            # JSON has the shortest digits that read back exactly, and is written ten times faster than by pandas.
            digits = to_json(values.tolist(), inf_nan_mode="null")[1:-1].replace(b"null", b"")
            file.write(_line(cells) + (b"," + digits if names else b"") + b"\n")
    write_text(sidecar_path(path), sidecar_text(cohort, (bound_for or path.parent) / path.name))


def _line(cells: Sequence[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow([guard_formula(str(cell)) for cell in cells])
    return text.getvalue().removesuffix("\r\n").encode(errors="backslashreplace")
