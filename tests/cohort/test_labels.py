import pytest
from hypothesis import given
from hypothesis import strategies as st

from gleason.cohort.labels import parse_label
from gleason.core.errors import InputError
from gleason.core.grades import LABELS

SPELLINGS = {
    "3+4": ["3 + 4", "3+4=7", "7 (3+4)", "7a", "7A", "Gleason 3+4", "GS 7 (3 + 4)", "3+4 (GG2)", "'3+4", "３＋４"],
    "4+3": ["7b", "Gleason score 4 + 3 = 7", "4+3=7b", "4+3 tertiary 5", "4+3=7/10"],
    "4+4": ["GG4 (4+4)", "ISUP grade 4, Gleason 4+4", "Grade group 4 (Gleason score 4+4=8)"],
    "3+5": ["Gleason 3+5 (score 8)", "3+5 (Gleason score 8)", "3+5, sum 8", "Score 8 (Gleason 3+5), WHO grade group 4",
            "3+5=8 [GG4]", "Gleason 8, 3+5", "Gleason score: 3+5 (total = 8); ISUP 4 of 5."],
    "GG3": ["WHO Grade Group 3", "WHO/ISUP grade group III", "ISUP/WHO 3", "WHO 2016 grade group 3", "Grade group 3/5",
            "Prognostic grade group 3", "Gleason 7 (GG3)", "ISUP 3 (Gleason score 7b)"],
    "G4": ["G4C", "G4 (cribriform)", "Gleason 4 cribriform"],
    "3+3": ["6", "Gleason 6", "6.0"],
    "GG2": ["ISUP 2", "gg2", "GG 2", "Grade Group 2", "ISUP grade II", "isup_2", "GGG2"],
    "GG4": ["8", "GS8"],
    "G3": ["Gleason 3", "g3", "pattern 3", "GP3"],
    "benign": ["NC", "0+0", "negative", "Benign ", "non-cancerous", "ISUP 0", "no tumour", "non-tumor"],
    "": ["", " ", "NA", "n/a", "?", "–", "n.a."],
}  # fmt: skip


@pytest.mark.parametrize(("text", "label"), [(text, label) for label, texts in SPELLINGS.items() for text in texts])
def test_spellings(text, label):
    assert parse_label(text) == label


@pytest.mark.parametrize(
    ("text", "header", "label"),
    [
        ("3", "ISUP", "GG3"),
        ("3.0", "isup_grade", "GG3"),
        ("0", "case_ISUP", "benign"),
        ("IV", "Grade group", "GG4"),
        ("3", "Gleason pattern", "G3"),
        ("Gleason 5", "Gleason pattern", "G5"),
        ("pattern 5", "Gleason score", "G5"),
        ("0", "Gleason Score", "benign"),
        ("YES", "case_csPCa", "significant"),
        ("0", "cancer", "benign"),
    ],
)
def test_the_header_settles_a_bare_number(text, header, label):
    assert parse_label(text, header) == label


@pytest.mark.parametrize(
    ("text", "header", "cause"),
    [
        ("3", "label", "a pattern or a grade group"),
        ("3", "Gleason Score", "a pattern or a grade group"),
        ("Gleason 5", "Gleason score", "a sum under 6"),
        ("gleason 4", "GS", "a sum under 6"),
        ("Gleason score 5", "label", "a sum under 6"),
        ("Gleason 3+4 (score 8)", "label", "do not agree"),
        ("Gleason 6 (GG2)", "label", "do not agree"),
        ("3+4, 4+3", "label", "do not agree"),
        ("GG2/GG3", "label", "do not agree"),
        ("GG4/5", "label", "do not agree"),
        ("GG2/3", "label", "do not agree"),
        ("3+4+5", "label", "no grade"),
        ("7", "label", r"3\+4 or 4\+3"),
        ("7", "Gleason Score", r"3\+4 or 4\+3"),
        ("1", "label", "ambiguous"),
        ("7", "ISUP", "no grade"),
        ("3+4=8", "label", "do not agree"),
        ("7b (3+4)", "label", "do not agree"),
        ("3+4 (GG3)", "label", "do not agree"),
        ("0+3", "label", "do not agree"),
        ("G6", "label", "no grade"),
        *[(date, "label", "date") for date in ("4-Mar", "03-Apr", "2024-03-04", "3/4/2024", "04. Mrz", "45355", "3-4")],
    ],
)
def test_an_unsettled_label_names_the_cause(text, header, cause):
    with pytest.raises(InputError, match=cause):
        parse_label(text, header)


@pytest.mark.parametrize("label", [label for label in LABELS if label != "suspicious"])  # an answer, and no grade
def test_our_own_spelling_reads_as_itself(label):
    assert parse_label(label) == label


@given(st.text("0123456789+-=()/ gGisupab.,", max_size=12) | st.text(), st.sampled_from(["label", "ISUP", "pattern"]))
def test_any_text_is_a_label_or_a_message(text, header):
    try:
        assert parse_label(text, header) in ("", *LABELS)
    except InputError as error:
        assert "the label" in str(error)
