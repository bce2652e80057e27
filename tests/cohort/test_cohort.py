"""Manifests as people save them."""

import csv
import datetime
import io
import math

import openpyxl
import pandas as pd
import pytest
from cohort_files import cases, damaged, save_tile
from hypothesis import given
from hypothesis import strategies as st

from gleason import InputError, read_cohort
from gleason.cohort.cohort import Cohort
from gleason.cohort.reading import cohort_of_inputs
from gleason.features.named_columns import numbers

ROWS = [
    ["image", "patient", "label", "mpp", "note"],
    ["Müller données/a 1.png", "007", "3+4", "0.25", "Größe, süß; déjà vu"],
    ["Müller données/b.png", "7", "benign", "0.5", "très café"],
    ["c.png", "1e3", "4+3", "1", ""],
]
CLEAN = {"case": [row[0] for row in ROWS[1:]]} | {name: list(cells) for name, *cells in zip(*ROWS, strict=True)}


def as_text(rows=ROWS, delimiter=",", end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=end).writerows(rows)
    return text.getvalue()


def read(tmp_path, content, name="manifest.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_cohort(tmp_path / name, **options)


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


FORMS = {
    "clean": as_text(),
    "semicolons": as_text(delimiter=";"),
    "tabs": as_text(delimiter="\t"),
    "sep line": "sep=;\n" + as_text(delimiter=";"),
    "BOM": as_text().encode("utf-8-sig"),
    "BOM and sep line": ("sep=;\r\n" + as_text(delimiter=";", end="\r\n")).encode("utf-8-sig"),
    "UTF-16": as_text(delimiter="\t", end="\r\n").encode("utf-16"),
    "Windows-1252": as_text(delimiter=";").encode("cp1252"),
    "CRLF": as_text(end="\r\n"),
    "CR": as_text(end="\r"),
    "decimal commas": as_text(delimiter=";").replace("0.", "0,"),
    "quoted decimal commas": as_text().replace("0.25", '"0,25"'),
    "empty rows": as_text([[], ROWS[0], [""] * 5, *ROWS[1:3], [], ROWS[3], [" "] * 5, []]),
    "empty columns": as_text([["", *row, "", ""] for row in ROWS]),
    "title": as_text([["Prostate cohort, March 2024"], ["Patient", "list"], [], *ROWS]),
    "no last newline": as_text()[:-1],
    "header again": as_text([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "other headers": as_text([[" Image ", "Patient ID", "Gleason Score", "MPP", "note"], *ROWS[1:]]),
    "units": as_text([ROWS[0], ["", "", "", "(µm/px)", "text"], *ROWS[1:]]),
    "totals": as_text([*ROWS, ["Total", "", "", "1.75", ""]]),
    "statistics": as_text([*ROWS, [], ["Mean", "", "", "0.58", "#DIV/0!"], ["", "SD:", "", "3.8e-1", ""]]),
    "statistics in one row": as_text([*ROWS, ["mean (SD)", "", "", "0.58 (0.38)", ""]]),
    "code fence": f"```csv\n{as_text()}```\n",
    "padded cells": as_text().replace(",007,3+4,", ", 007 , 3 + 4 = 7 ,"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(tmp_path, form):
    assert read(tmp_path, FORMS[form]).to_dict("list") == CLEAN


@pytest.mark.parametrize(
    ("ids", "cases"),
    [
        ("P1 P2 SD", 2),
        ("AB CD Mean SD", 2),
        ("AB CD SD", 3),
        ("AB Max Median", 2),
        ("P1 Mean P2", 3),
        ("median mean mean", 3),
    ],
)
def test_a_footer_is_no_case_but_initials_are(tmp_path, ids, cases):
    ids = ids.split()
    frame = pd.DataFrame({"patient": ids, "x__size": range(len(ids))}, index=range(len(ids), 0, -1))
    assert read(tmp_path, frame.to_csv(index=False))["patient"].tolist() == ids[:cases]
    assert read_cohort(frame)["patient"].equals(frame["patient"].iloc[:cases])


def test_a_statistic_in_a_later_cell_makes_no_footer(tmp_path):
    assert len(read(tmp_path, "patient,label,note\n1,3+4,\n2,4+4,mean\n")) == 2


def test_a_workbook_reads_as_the_clean_file(tmp_path):
    rows = [["Our cohort"], [], ROWS[0], [*ROWS[1][:3], 0.25, ROWS[1][4]], [], [ROWS[2][0], 7, *ROWS[2][2:]], ROWS[3]]
    path = save_workbook(tmp_path / "m.xlsx", Notes=[["About", "this file"]], Cases=rows)
    assert read_cohort(path).to_dict("list") == CLEAN


def test_a_score_that_a_workbook_made_a_date_is_named_with_its_row(tmp_path):
    rows = [["Title"], ["image", "label"], ["a.png", "3+3"], ["b.png", datetime.date(2024, 3, 4)]]
    with pytest.raises(InputError, match=r"m.xlsx row 4 \(case b.png\).*2024-03-04.*date"):
        read_cohort(save_workbook(tmp_path / "m.xlsx", Cases=rows))


def test_a_formula_that_failed_is_not_an_empty_cell(tmp_path):
    with pytest.raises(InputError, match=r"row 2.*mpp is '#DIV/0!'"):
        read_cohort(save_workbook(tmp_path / "m.xlsx", Cases=[["image", "mpp"], ["a.png", "#DIV/0!"]]))


def test_two_sheets_that_could_be_the_cohort_are_not_chosen_between(tmp_path):
    with pytest.raises(InputError, match="Train, Test"):
        read_cohort(save_workbook(tmp_path / "m.xlsx", Train=ROWS, Test=ROWS[:2]))


@pytest.mark.parametrize("names", [["a b.png", "c d.png"], ["a;1.png", "b;2.png"], ["a_1.png"], ["a,1.png", "b.png"]])
def test_one_column(tmp_path, names):
    assert read(tmp_path, "\n".join(["image", *names]), "list.txt")["image"].tolist() == names


def test_paths_start_from_the_manifest_and_may_use_backslashes(tmp_path):
    (case,) = cases(read(tmp_path, "image,mask\nmy tiles\\é 1.png,..\\m.png\n"))
    assert (case.image, case.mask) == (tmp_path / "my tiles" / "é 1.png", tmp_path / ".." / "m.png")


def test_accents_match_however_they_are_composed(tmp_path):
    (tmp_path / "\u00e9.png").touch()
    (tmp_path / "o\u0308.png").touch()
    cohort = read(tmp_path, "image,site\ne\u0301.png,Zu\u0308rich\n\u00f6.png,Z\u00fcrich\n")
    assert all(case.image.exists() for case in cases(cohort))
    assert set(cohort["site"]) == {"Z\u00fcrich"}


def test_a_merged_cell_serves_all_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        [],
        [None, "Cores"],
        [None, "patient", "image"],
        [None, "P1", "a"],
        [None, None, "b"],
        [None, None, "c"],
    ]:
        book.active.append(row)
    book.active.merge_cells("B2:C2")
    book.active.merge_cells("B4:B5")
    book.save(tmp_path / "m.xlsx")
    assert read_cohort(tmp_path / "m.xlsx")["patient"].tolist() == ["P1", "P1", ""]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["4,5", "1,250"], [4.5, 1.25]),
        (["4.5", "1.250"], [4.5, 1.25]),
        (["4.5", "1,250.75"], [4.5, 1250.75]),
        (["4,5", "1.250,75", "1\xa0250,75", "1'250", "0,125"], [4.5, 1250.75, 1250.75, 1250, 0.125]),
        (["4.5", "1,250"], None),
        (["950", "1,250"], None),
        (["4,5", "1.250"], None),
    ],
)
def test_thousands_are_never_taken_for_decimals(cells, values):
    cohort = read_cohort(pd.DataFrame({"patient": range(len(cells)), "psa": cells}))
    if values:
        assert numbers(Cohort.of_frame(cohort), "psa").tolist() == values
    else:
        with pytest.raises(InputError, match=r"row 2.*thousands or decimals"):
            numbers(Cohort.of_frame(cohort), "psa")


def test_the_header_settles_labels_and_the_option_picks_the_column(tmp_path):
    text = "image,Gleason Score,ISUP\na.png,3+4,2\nb.png,0+0,0\n"
    assert read(tmp_path, text)["label"].tolist() == ["3+4", "benign"]
    assert read(tmp_path, text, label="isup")["label"].tolist() == ["GG2", "benign"]
    assert read(tmp_path, "image,Gleason primary,Gleason secondary\na.png,4,3\n")["label"].tolist() == ["4+3"]


def test_pyradiomics_batch_file_names_a_region_not_a_grade(tmp_path):
    cohort = read(tmp_path, "ID,Image,Mask,Label\nb1,a.nrrd,m.nrrd,1\nb2,a.nrrd,m.nrrd,3\n")
    assert "label" not in cohort
    assert [(case.id, case.mask.name, case.roi) for case in cases(cohort)] == [
        ("a.nrrd [roi 1]", "m.nrrd", "1"),
        ("a.nrrd [roi 3]", "m.nrrd", "3"),
    ]
    assert read(tmp_path, "Image,Mask,Label\na.nrrd,m.nrrd,GG2\n")["label"].tolist() == ["GG2"]


def test_sequences_and_their_series(tmp_path):
    (case,) = cases(read(tmp_path, "Image T2,image_adc,Series T2,series_adc,image_id\nexam,exam,4,6 b=800,x\n"))
    assert (list(case.images), case.series) == (["t2", "adc"], {"t2": "4", "adc": "6 b=800"})
    assert cases(read(tmp_path, "image,series\nexam,t2_tse\n"))[0].series == {"": "t2_tse"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column 'image'"),
        ("image,label\n", "no cases"),
        ("a.png,P1,G3\nb.png,P2,G4\n", "no column 'image'.*a.png"),
        ("image,label,label\na.png,G3,G4\n", "two columns named 'label'"),
        ("image,Patient ID,patient_id\na.png,1,2\n", "both mean 'patient'"),
        ("image,label\na.png,G3\nb.png,3\n", r"row 3 \(case b.png\).*ambiguous"),
        ("image,mpp\na.png,0,5\n", "row 2 has 3 cells"),
        ("image,mpp\na.png,20x\n", "mpp is '20x'"),
        ("image,mpp\na.png,-1\n", "mpp is '-1'"),
        ('image,label\n"a.png,G3\nb.png,G4\n', "quotation mark"),
        ("image,patient,label\na.png,P1,G3\nb.png,P", "cut off"),
        ("case,image\n1,a.png\n1,b.png\n", "row 2 has the case id '1' too"),
        ("patient,a__x\nP1,1\nP2,high\n", "row 3: 'high' in the feature column 'a__x'"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_features_are_numbers_and_everything_else_is_text(tmp_path):
    cohort = read(tmp_path, "patient;a__x;a__y;race___1;psa\n01;1,5;NA;1;4,10\n02;-2e-3;inf;0;\n")
    assert cohort["a__x"].tolist() == [1.5, -0.002]
    assert all(map(math.isnan, cohort["a__y"]))
    assert cohort[["patient", "psa"]].to_numpy().tolist() == [["01", "4,10"], ["02", ""]]


def test_status_is_ours_only_in_a_table_of_features(tmp_path):
    assert read(tmp_path, "patient,status,a__x\nP1,failed,\n")[["status", "message"]].to_numpy().tolist() == [
        ["failed", ""]
    ]
    assert list(read(tmp_path, "patient,status,a__x\nP1,alive,1\n")) == ["case", "patient", "own_status", "a__x"]


def test_a_data_frame_is_read_like_a_file():
    cohort = read_cohort(pd.DataFrame({"Image": ["a.png", "b.png"], "Patient ID": [1.0, None], "ISUP": [2, 0]}))
    assert cohort[["patient", "label"]].to_numpy().tolist() == [["1", "GG2"], ["", "benign"]]


def test_class_folders_with_a_patient_pattern(tmp_path):
    for number, name in enumerate(["NC/07_a.png", "3_4/07_b.png", "3_4/more/7_a.PNG", "Gleason 4/9_a.png"]):
        save_tile(tmp_path / name, number)
    for litter in ("NC/._07_a.png", "NC/Thumbs.db", "README.txt"):
        (tmp_path / litter).write_text("x")
    cohort = read_cohort(tmp_path, patient_pattern=r"^(\d+)_")
    assert cohort[["image", "label", "patient"]].to_numpy().tolist() == [
        ["3_4/07_b.png", "3+4", "07"],
        ["3_4/more/7_a.PNG", "3+4", "7"],
        ["Gleason 4/9_a.png", "G4", "9"],
        ["NC/07_a.png", "benign", "07"],
    ]
    assert read_cohort(tmp_path, patient_pattern=r"([^/]+)/[^/]+$")["patient"][1] == "more"
    with pytest.raises(InputError, match=r"finds no patient in '9_a\.png'"):
        read_cohort(tmp_path, patient_pattern="^0?7")
    with pytest.raises(InputError, match="no regular expression"):
        read_cohort(tmp_path, patient_pattern="*_")


def test_class_folders_of_volumes_and_of_dicom_folders(tmp_path):
    for name in ("GG1/a.nii.gz", "GG1/a_mask.nii.gz", "GG2/b/1.dcm", "GG2/b/2.dcm", "GG2/c/t2/1.dcm"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert read_cohort(tmp_path)[["image", "mask"]].to_numpy().tolist() == [
        ["GG1/a.nii.gz", "GG1/a_mask.nii.gz"],
        ["GG2/b", ""],
        ["GG2/c", ""],
    ]


def test_equal_names_in_different_inputs_stay_apart(tmp_path):
    for folder in "ab":
        save_tile(tmp_path / folder / "x.png", 0)
        (tmp_path / folder / "m.csv").write_text("image\nx.png\n")
    found = cohort_of_inputs([tmp_path / "a" / "m.csv", tmp_path / "b" / "m.csv"]).cases()
    assert [case.image for case in found] == [tmp_path / "a" / "x.png", tmp_path / "b" / "x.png"]
    assert found[0].id != found[1].id


WHOLE = "image,mpp,label,patient\n" + "".join(f"t/{n}.png,0.25,{'3+4' if n % 2 else 'GG5'},P{n}7\n" for n in range(4))


def test_a_manifest_cut_anywhere_gives_its_first_rows_or_a_message(tmp_path):
    """A cut within the very last cell leaves a valid file, which no reader can tell from a whole one."""
    whole, refused = read(tmp_path, WHOLE).to_numpy().tolist(), 0
    for length in range(len(WHOLE)):
        try:
            rows = read(tmp_path, WHOLE[:length]).to_numpy().tolist()
        except InputError:
            refused += 1
            continue
        *before, (*cells, last) = rows
        assert before == whole[: len(before)]
        assert cells == whole[len(before)][:-1]
        assert whole[len(before)][-1].startswith(last)
    assert refused > len(WHOLE) / 2


@given(content=damaged(WHOLE.encode()))
def test_damage_gives_a_message_or_leaves_the_other_rows_right(tmp_path, content):
    try:
        cohort = read(tmp_path, content)
    except InputError as error:
        assert "manifest.csv" in str(error)
        return
    header, *lines = WHOLE.splitlines()
    if content.startswith(f"{header}\n".encode()) and b'"' not in content:
        rows = {",".join(row) for row in cohort[header.split(",")].to_numpy()}
        assert {line for line in lines if f"\n{line}\n".encode() in content} <= rows


@given(data=st.data())
def test_a_damaged_workbook_gives_a_message_or_the_right_cells(tmp_path, data):
    if not (path := tmp_path / "whole.xlsx").exists():
        save_workbook(path, Cases=ROWS)
    whole = path.read_bytes()
    content = data.draw(damaged(whole) | st.integers(0, len(whole)).map(lambda length: whole[:length]))
    try:
        assert read(tmp_path, content, "m.xlsx").to_dict("list") == CLEAN
    except InputError as error:
        assert "m.xlsx" in str(error)
