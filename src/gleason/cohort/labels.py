"""Labels as people write them, turned into their one spelling."""

import re
import unicodedata
from typing import Literal

from gleason.core.errors import InputError
from gleason.core.grades import BENIGN, CANCER, GROUP_OF_SCORE, INSIGNIFICANT, SIGNIFICANT

Scale = Literal["group", "pattern", "score", "significant", "cancer", ""]

UNKNOWN = {"", "na", "n/a", "#n/a", "nan", "null", "unknown", "missing", "-", "–", "—", "?", "n.a.", "n/d"}
WORDS = {
    word: label
    for label, words in {
        BENIGN: "benign benigne negative neg nc normal noncancer noncancerous nocancer notumor notumour nonneoplastic "
        "nontumor nontumour benigntissue normaltissue nomalignancy",
        CANCER: "cancer cancerous malignant tumor tumour carcinoma adenocarcinoma pca",
        SIGNIFICANT: "significant clinicallysignificant cspca",
        INSIGNIFICANT: "insignificant nonsignificant notsignificant clinicallyinsignificant cispca ncspca noncspca",
    }.items()
    for word in words.split()
}
YES = {"yes", "y", "true", "1", "positive", "pos"}
NO = {"no", "n", "false", "0", "negative", "neg"}
ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5"}
# A sum of 6 is 3+3, since patterns 1 and 2 are no longer given. Sums of 8 and 9 settle the group alone.
LABEL_OF_SUM = {"0": BENIGN, "6": "3+3", "7a": "3+4", "7b": "4+3", "8": "GG4", "9": "GG5", "10": "5+5"}

_GROUP = r"(?:(?:who)?isup(?:gradegroup|grade|group|gg)?|(?:gleason)?gradegroup|ggg?|group)"
_SUM = r"(?:10|\d)[ab]?"
GROUP = re.compile(rf"{_GROUP}([0-5]|i{{1,3}}|iv|v)")
PATTERN = re.compile(r"(?:gleason(?:pattern|grade)?|pattern|gp|g)([1-5])(?:(?<=4)(?:c|[(,]?cribriform\)?))?")
GROUP_FIRST = re.compile(rf"({_GROUP}[1-5])(?:\((.+)\)|[,;/=](.+))")
SUM = re.compile(rf"(gleason(?:score|sum)?|score|gs)?({_SUM})")
SCORE = re.compile(
    rf"(?:gleason(?:score|grade)?|score|gs|g)?(?:(?P<before>{_SUM})[=(]+)?\(?(?P<primary>[0-5])\+g?(?P<secondary>[0-5])\)?"
    rf"(?:[=(]+(?P<after>{_SUM})\)?)?(?:/10)?(?:[(,;]*(?:with)?tertiary(?:pattern)?[3-5]\)?)?"
    rf"(?:[(,;/]*{_GROUP}(?P<group>[1-5])\)?)?"
)
_MONTH = r"(?:jan|feb|m[aä]r|mrz|a[pvb]r|ma[yig]|mei)[a-zä]*\.?"
DATE = re.compile(rf"\d+[-/.]\d+(?:[-/.]\d+.*)?|\d+[-/. ]*{_MONTH}(?:[-/. ]*\d+)?|{_MONTH}[-/. ]*\d+|[34]\d{{4}}")


def scale_of(header: str) -> Scale:
    """What a bare number, or a yes or no, means in a column of this name."""
    words = re.sub(r"[\W_]+", " ", header.casefold())
    scales: dict[Scale, str] = {
        "significant": r"(?<!non )(?<![a-z])(cs ?pca|significan|clin ?sig)",
        "group": r"isup|grade ?group|\bggg?\b",
        "pattern": r"pattern|primary|secondary",
        "score": r"gleason|\bgs\b",
        "cancer": r"^(is |has )?(cancer|malignan\w+|tumou?r|pca)$",
    }
    return next((scale for scale, mark in scales.items() if re.search(mark, words)), "")


def parse_label(text: str, header: str = "label") -> str:
    """The one spelling of a label, or "" for none. The column's `header` settles what a bare number means.

    >>> parse_label("7 (3+4)"), parse_label("Gleason 3"), parse_label("2", header="ISUP")
    ('3+4', 'G3', 'GG2')
    """
    plain = unicodedata.normalize("NFKC", text[:200]).casefold().strip().lstrip("'")
    plain = re.sub(r"^(\d+)[.,]0+$", r"\1", plain)
    if plain in UNKNOWN:
        return ""
    scale = scale_of(header)
    if scale in ("significant", "cancer") and plain in YES | NO:
        yes, no = (SIGNIFICANT, INSIGNIFICANT) if scale == "significant" else (CANCER, BENIGN)
        return yes if plain in YES else no
    tight = re.sub(r"(?<!\d)[\s_:-]+|[\s_:-]+(?![\s_:-]*\d)", "", plain)
    if tight in WORDS:
        return WORDS[tight]
    if scale in ("group", "pattern") and (tight.isdigit() or tight in ROMAN):
        tight = BENIGN if tight == "0" else {"group": "gg", "pattern": "g"}[scale] + ROMAN.get(tight, tight)
    if tight == BENIGN:
        return BENIGN
    if found := GROUP.fullmatch(tight):
        return BENIGN if found[1] == "0" else f"GG{ROMAN.get(found[1], found[1])}"
    if found := PATTERN.fullmatch(tight):
        return f"GG{found[1]}" if scale == "group" else f"G{found[1]}"
    if found := GROUP_FIRST.fullmatch(tight):
        tight = f"{found[2] or found[3]},{found[1]}"
    if found := SCORE.fullmatch(tight):
        return _score(found, text)
    if found := SUM.fullmatch(tight):
        if found[2] in LABEL_OF_SUM and (found[2] != "0" or found[1] or scale == "score"):
            return LABEL_OF_SUM[found[2]]
        raise InputError(_why_ambiguous(found[2], text, header))
    if DATE.fullmatch(plain):
        raise InputError(
            f"the label '{text}' looks like a date, which is what a spreadsheet makes of a score such as 3-4 or 3/4. "
            "Format the column as text and write 3+4."
        )
    if plain in YES | NO:
        raise InputError(f"the label '{text}' does not say what is meant. Name the column 'cancer' or 'significant'.")
    raise InputError(
        f"the label '{text:.60}' is no grade. Write benign, a pattern (G3), a score (3+4) or a grade group (GG2); "
        "a row without a label is left out."
    )


def _score(found: re.Match[str], text: str) -> str:
    score = f"{found['primary']}+{found['secondary']}"
    total = str(int(found["primary"]) + int(found["secondary"]))
    sums_agree = all(
        given in (None, total) or LABEL_OF_SUM.get(given) == score for given in (found["before"], found["after"])
    )
    if score == "0+0" and sums_agree and not found["group"]:
        return BENIGN
    if score in GROUP_OF_SCORE and sums_agree and found["group"] in (None, GROUP_OF_SCORE[score][-1]):
        return score
    raise InputError(f"the parts of the label '{text}' do not agree with each other. Write a score such as 3+4.")


def _why_ambiguous(number: str, text: str, header: str) -> str:
    if number == "7":
        return (
            f"the label '{text}' is ambiguous: it may be 3+4 or 4+3, which are different grade groups. Write which, "
            "or name a column of grade groups with --label."
        )
    if number in ("0", "1"):
        return (
            f"the label '{text}' is ambiguous in a column named '{header}'. Write benign or a grade, "
            "or name the column 'ISUP', 'cancer' or 'significant'."
        )
    return (
        f"the label '{text}' is ambiguous in a column named '{header}': it may be a pattern or a grade group. "
        f"Write G{number[0]} or GG{number[0]}, or name the column 'pattern' or 'ISUP'."
    )
