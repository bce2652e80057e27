"""Tables that are compressed, that give units, or that stand for far more than they hold."""

import bz2
import gzip
import io
import lzma
import zipfile

import openpyxl
import pandas as pd
import pytest
from capped import capped

from gleason import InputError, read_cohort

TEXT = "patient,label,psa,a__volume\n{}007,GG1,4.5,10\n008,GG2,11,20\n"
CLEAN = {"patient": ["007", "008"], "label": ["GG1", "GG2"], "psa": ["4.5", "11"], "a__volume": [10, 20]}


def columns(source):
    return read_cohort(source).drop(columns="case").to_dict("list")


@pytest.mark.parametrize(("suffix", "packer"), [("csv.gz", gzip), ("TSV.GZ", gzip), ("csv.bz2", bz2), ("txt.xz", lzma)])
def test_a_compressed_table_reads_as_the_plain_one(tmp_path, suffix, packer):
    (path := tmp_path / f"m.{suffix}").write_bytes(packed := packer.compress(TEXT.format("").encode("utf-16")))
    assert columns(path) == CLEAN
    for damaged in (packed[:-12], packed[20:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=path.name):
            read_cohort(path)


@pytest.mark.parametrize(
    "units",
    [
        ",,ng/mL,mm³",
        "-,-,[ng/ml],(cc)",
        "Units,,µg/L,cm^3",
        "id,ISUP,ng/mL,mL",
        "\n,,%,10^-3 mm²/s",
        ",,years,",
        ",,-,-",
        ",,arbitrary units,count",
    ],
)
def test_a_row_of_units_is_set_aside(tmp_path, units):
    (tmp_path / "m.csv").write_text(text := TEXT.format(units + "\n"))
    book = openpyxl.Workbook()
    for line in text.splitlines():
        book.active.append(line.split(","))
    book.save(tmp_path / "m.xlsx")
    for source in (tmp_path / "m.csv", tmp_path / "m.xlsx", pd.read_csv(io.StringIO(text), dtype=str)):
        assert columns(source) == CLEAN


@pytest.mark.parametrize("case", ["A,benign,pending,", "P1,,(not done),", ",,4.5 ng/mL,", "A,,high,", "M,GG1,,"])
def test_a_first_case_without_numbers_is_a_case(tmp_path, case):
    (tmp_path / "m.csv").write_text(TEXT.format(case + "\n"))
    assert len(read_cohort(tmp_path / "m.csv")) == 3


def test_gleason_5_is_a_pattern_among_patterns_and_no_pattern_among_sums():
    def labels(*cells):
        return read_cohort(pd.DataFrame({"patient": range(len(cells)), "label": cells}))["label"].tolist()

    assert labels("Gleason 3", "Gleason 5") == ["G3", "G5"]
    with pytest.raises(InputError, match=r"row 1.*'Gleason 5'.*a sum under 6"):
        labels("Gleason 5", "Gleason 6", "Gleason 8")


def save_ods(path, last_row=""):
    def row(*cells):
        values = "".join(
            f'<table:table-cell office:value-type="string"><text:p>{c}</text:p></table:table-cell>' for c in cells
        )
        return f"<table:table-row>{values}</table:table-row>"

    blank = '<table:table-row table:number-rows-repeated="1048000"><table:table-cell/></table:table-row>'
    rows = row("image", *range(80)) + row("a.png") + blank + (last_row and row(last_row))
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    sheet = f'<office:body><office:spreadsheet><table:table table:name="S">{rows}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content {spaces}>{sheet}</office:body></office:document-content>"
        )


@pytest.mark.slow
def test_small_files_that_stand_for_gigabytes_are_refused_under_a_cap(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["image", *range(80)])
    book.active.append(["a.png"])
    book.active["A1048576"].number_format = "0.00"
    book.save(tmp_path / "formatted.xlsx")
    book.active["A1048576"] = "stray"
    book.save(tmp_path / "stray.xlsx")
    save_ods(tmp_path / "plain.ods")
    save_ods(tmp_path / "stray.ods", "stray")
    (tmp_path / "spaces.csv.gz").write_bytes(gzip.compress(b"image\n") + gzip.compress(b" " * 10**6 + b"\n") * 4000)
    for name, form in {"lists": "[{}]", "merges": "{{<<: [{}]}}"}.items():
        levels = (f"k{n + 1}: &k{n + 1} {form.format(', '.join([f'*k{n}'] * 9))}\n" for n in range(12))
        (tmp_path / f"{name}.yaml").write_text("k0: &k0 {a: 1}\n" + "".join(levels))
    expected = {
        "len(gleason.read_cohort('formatted.xlsx'))": "1",
        "len(gleason.read_cohort('plain.ods'))": "1",
        "gleason.read_cohort('stray.xlsx')": "stray.xlsx: a sheet with 83 values reaches to row 1,048,576",
        "gleason.read_cohort('stray.ods')": "stray.ods: a sheet with 83 values reaches to row 1,048,003 and column 81",
        "gleason.read_cohort('spaces.csv.gz')": "spaces.csv.gz unpacks to more than the limit",
        "gleason.read_recipe('lists.yaml')": "lists.yaml is over the limit of 100,000 values",
        "gleason.read_recipe('merges.yaml')": "merges.yaml is over the limit of 100,000 values",
    }
    answers = capped(expected, tmp_path, seconds=15)
    assert [answer[: len(start)] for answer, start in zip(answers, expected.values(), strict=True)] == [
        *expected.values()
    ]
