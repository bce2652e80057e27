"""Labels as people write them, turned into their one spelling."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

from gleason.core.errors import InputError
from gleason.core.grades import BENIGN, CANCER, GROUP_OF_SCORE, INSIGNIFICANT, SIGNIFICANT
from gleason.core.reasons import Reason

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

_BODY = r"(?:(?:who|isup|gups)/?(?:20\d\d)?)"
_GROUP = rf"(?:{_BODY}{{0,3}}(?:gleason|prognostic)?(?:gradegroup|p?ggg?|group)|{_BODY}{{1,3}}(?:grade)?)"
_SCORE = r"(?:(?:combined|total)?(?:gleason(?:'?s)?)?(?:score|sum|total)|gleason(?:grade)?|gs)"
PATTERN = re.compile(r"(gleason(?:pattern|grade)?|pattern|gp|g)([1-5])(?:(?<=4)(?:c|[(,]?cribriform\)?))?")
SUM = re.compile(rf"({_SCORE})?((?:10|\d)[ab]?)")
# A report may give the score, its sum and the grade group in any order. Each part ends before the next number starts.
PART = re.compile(
    rf"[()\[\],;=/–—]*(?:(?:{_SCORE}|g)?\(?(?P<score>[0-5]\+g?[0-5])|(?:with)?(?:tertiary|minor)(?:pattern)?[3-5]"
    rf"|{_GROUP}=?(?P<group>[0-5]|iv|v|i{{1,3}}(?!sup))(?:(?:(?<!4)/|of)5)?|{_SCORE}?=?(?P<sum>(?:10|\d)[ab]?))"
    r"(?:(?:/|of)10)?(?![\d+])[)\].]*"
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


def holds_sums(labels: Iterable[str]) -> bool:
    """Whether a column has labels such as `Gleason 6`, among which `Gleason 5` is no pattern."""
    return any(re.fullmatch(r"\W*gleason\W*([6-9]|10)[ab]?\W*", label.casefold()) for label in labels)


def parse_label(text: str, header: str = "label", among_sums: bool = False) -> str:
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
    if found := PATTERN.fullmatch(tight):
        of_sums = among_sums or (
            scale in ("score", "") and re.search(r"score|sum(?!m)|total|\bgs\b", header.casefold())
        )
        if of_sums and found[1] in ("gleason", "gleasongrade"):
            raise InputError(_why_ambiguous(found[2], text, header))
        return f"GG{found[2]}" if scale == "group" else f"G{found[2]}"
    if found := SUM.fullmatch(tight):
        if found[2] in LABEL_OF_SUM and (found[2] != "0" or found[1] or scale == "score"):
            return LABEL_OF_SUM[found[2]]
        raise InputError(_why_ambiguous(found[2], text, header))
    if label := _agreed(tight, text):
        return label
    if DATE.fullmatch(plain):
        raise InputError(
            f"the label '{text}' looks like a date, which is what a spreadsheet makes of a score such as 3-4 or 3/4. "
            "Format the column as text and write 3+4."
        )
    if plain in YES | NO:
        raise InputError(f"the label '{text}' does not say what is meant. Name the column 'cancer' or 'significant'.")
    raise InputError(
        f"the label '{text:.60}' is no grade. Write benign, a pattern (G3), a score (3+4) or a grade group (GG2); "
        "a row without a label is left out, and so is this one under --classes.",
        Reason.NO_GRADE,
    )


def _agreed(tight: str, text: str) -> str:
    """The score, or else the grade group, on which all parts of a label agree; "" if it is not made of such parts."""
    parts = list(PART.finditer(tight))
    scores, sums, groups = ({part[kind] for part in parts} - {None} for kind in ("score", "sum", "group"))
    if "".join(part[0] for part in parts) != tight or not (scores or groups):
        return ""
    scores, groups = {score.replace("g", "") for score in scores}, {f"GG{ROMAN.get(each, each)}" for each in groups}
    fitting = [
        score
        for score, group in (GROUP_OF_SCORE | {"0+0": "GG0"}).items()
        if scores <= {score} and groups <= {group} and all(_is_sum(given, score) for given in sums)
    ]
    if not fitting:
        raise InputError(f"the parts of the label '{text}' do not agree with each other. Write a score such as 3+4.")
    return BENIGN if fitting == ["0+0"] else (scores or groups).pop()


def _is_sum(given: str, score: str) -> bool:
    return given == str(int(score[0]) + int(score[2])) or LABEL_OF_SUM.get(given) == score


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
        f"the label '{text}' is ambiguous in a column named '{header}': it may be a pattern or a grade group, or a "
        f"sum under 6, which is in GG1. Write G{number[0]}, GG{number[0]} or both patterns of the score, "
        "or name the column 'pattern' or 'ISUP'."
    )
