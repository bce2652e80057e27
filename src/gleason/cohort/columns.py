"""What one of the user's own columns holds: numbers, categories, or something that identifies people."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.labels import UNKNOWN
from gleason.cohort.patients import resampling_units
from gleason.cohort.tables import parse_number

MAX_CATEGORIES = 20
_SAMPLED = 200
_STAGE = re.compile(r"\d[a-d]")
_IDS = re.compile(
    r"^(unnamed.*|column \d+|index|idx|row( ?n\w*)?|no\.?|nr\.?|#|serial.*)$|\b(u?id|mrn|accession|phone|ssn)\b"
)
_PEOPLE = re.compile(
    r"\b((sur|first|last|fore|full)?names?|initials|dob|birth\w*|address|e-?mail)\b|"
    r"\b((patho|radio|uro)logist|surgeon|physician|doctor|consultant|operator)$"
)


def identifies(cohort: Cohort, name: str) -> bool:
    """Whether a column holds ids, people's names or free text, or counts the rows."""
    words, column = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).casefold(), cohort.rows[name]
    with suppress(ValueError):
        numbers = np.array(column.to_numpy()[:_SAMPLED], float)
        counts_rows = len(numbers) >= 10 and (np.diff(numbers) == 1).all()
        return bool(counts_rows or (_IDS.search(words) and (numbers == numbers.round()).all() and np.ptp(numbers) > 1))
    if not holds_texts(stated := stated_in(column).dropna()):
        return bool(_IDS.search(words)) and bool(stated.str.isdigit().all())
    return (
        bool(_IDS.search(words) or _PEOPLE.search(words)) or 2 * len(categories_of(cohort, stated)) < stated.nunique()
    )


def holds_texts(stated: pd.Series) -> bool:
    texts = [text for text in stated[:_SAMPLED] if not _is_number(text)]
    staged = bool(texts) and all(map(_STAGE.fullmatch, texts))  # such as 1c, 2, 2a and 3
    return staged or 2 * len(texts) > len(stated[:_SAMPLED])


def categories_of(cohort: Cohort, stated: pd.Series) -> tuple[str, ...]:
    """A text of one patient teaches nothing, and may be their name, so it counts as missing and is never stored."""
    patients = resampling_units(cohort.rows).loc[stated.index].groupby(stated).nunique()
    return tuple(sorted(patients.index[patients > 1]))


def settles_label(rows: pd.DataFrame, name: str) -> bool:
    """Whether a column's few values each go with one label."""
    labels = rows["label"].groupby(stated := stated_in(rows[name]))
    few = 2 <= stated.nunique() <= min(MAX_CATEGORIES, stated.count() / 4)
    return few and labels.nunique().max() == 1 and labels.first().nunique() > 1


def stated_in(column: pd.Series) -> pd.Series:
    text = column.astype(str).fillna("").str.strip().str.casefold()
    return text.mask(text.isin(UNKNOWN))


def _is_number(text: str) -> bool:
    with suppress(ValueError):
        return not np.isnan(parse_number(text))  # `none` may well be a category
    return False
