"""A lesion's zone of the prostate, however the cohort spells it."""

import re

import pandas as pd

from gleason.cohort.headers import squeezed

ZONE = "zone"
_HEADERS = ("zone", "zones", "lesionzone", "prostatezone", "prostaticzone", "anatomicalzone", "anatomiczone")
# With the suffixes of PI-RADS' sectors, such as PZpm and TZa.
_SPELLINGS = {
    "pz": r"[lr]?pz(a|p[lm]?|[lm])?|periph\w*",
    "tz": r"[lr]?tz[ap]?|transition\w*|central gland|cg",
    "cz": r"[lr]?cz|central",
    "as": r"as|afm?s?|a?fmz|anterior stroma|fibro ?muscular",
    "sv": r"sv|seminal",
}
ZONES = tuple(_SPELLINGS)
_NAMED = re.compile("|".join(rf"\b(?P<{zone}>{spellings})\b" for zone, spellings in _SPELLINGS.items()))


def zone_header(rows: pd.DataFrame) -> str | None:
    headers = {squeezed(header): header for header in rows.columns}
    return next((headers[name] for name in _HEADERS if name in headers), None)


def zone_of(text: str) -> str | None:
    """Of several, the first.

    >>> [zone_of(text) for text in ("PZ", "Transitional zone", "L_PZpm_apex", "AFMS", "TZ/PZ", "left")]
    ['pz', 'tz', 'pz', 'as', 'tz', None]
    """
    found = _NAMED.search(re.sub(r"[\W_\d]+", " ", text.casefold()))
    return found.lastgroup if found else None


def zones_of(rows: pd.DataFrame) -> pd.Series:
    """Each row's zone; missing where it names none, or there is no such column."""
    header = zone_header(rows)
    return (rows[header].astype(str).fillna("") if header else pd.Series("", rows.index)).map(zone_of)
