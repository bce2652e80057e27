"""What kind of sequence a name stands for: a series' description, a file's name or a cohort's column."""

import re
from enum import StrEnum
from functools import lru_cache


class Contrast(StrEnum):
    ADC = "an ADC map"
    DWI = "a diffusion-weighted image"
    T2 = "a T2-weighted image"
    OTHER = "another kind of image"  # whose name would suggest one of these


_WORD = r"(?<![a-z])(?:{})(?![a-z])"
# The first that matches counts: a derived map keeps the name of the series that it comes from.
_NAMES = {
    Contrast.OTHER: r"exponential|localiser|localizer|scout|survey|t2 ?(\*|star|map)|"
    + _WORD.format("d?eadc|exp|fa|loc|flair|stir"),
    Contrast.ADC: r"adc(?:map)?(?![a-z])|apparent diffusion",
    Contrast.DWI: r"diff|trace|bval|high ?b|" + _WORD.format(r"[cs]?dwi?|hbv|b ?=? ?\d{3,4}"),
    Contrast.T2: r"(?<![a-z\d])t2(?!\d)|t2w",
}


@lru_cache(maxsize=256)
def contrast_named(name: str) -> Contrast | None:
    """
    >>> contrast_named("ep2d_diff_tra_DYNDIST_ADC").name, contrast_named("t2_tse_tra").name
    ('ADC', 'T2')
    """
    return next((contrast for contrast, pattern in _NAMES.items() if re.search(pattern, words_of(name))), None)


def words_of(name: str) -> str:
    return re.sub(r"[_\-.,/()]+", " ", name.lower())
