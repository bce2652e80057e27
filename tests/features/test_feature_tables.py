"""Tables that `extract` writes, and the limits on any table."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from capped import capped
from cohort_files import cases
from hypothesis import given
from hypothesis import strategies as st

from gleason import InputError, read_cohort
from gleason.cohort import tables
from gleason.cohort.cohort import Cohort
from gleason.features.table_file import write_features

ROWS = tables.HEAD_ROWS + 10  # the rows after the head take a faster path


def written(folder, values, note=""):
    """The path of a table in which every row has these features."""
    frame = pd.DataFrame({"image": [f"{row}.png" for row in range(ROWS)], "note": note, "status": "ok", "message": ""})
    table = read_cohort(frame.assign(**{f"a__{column}": value for column, value in enumerate(values)}))
    table.attrs |= {"folder": str(folder), "extraction": {"recipe": {}}}
    write_features(Cohort.of_frame(table), folder / "out" / "f.csv")
    return folder / "out" / "f.csv"


@given(
    values=st.lists(st.floats(allow_infinity=False) | st.just(np.nan), min_size=1, max_size=6),
    note=st.text("'=+-@\",;\t\n\r 1aé", max_size=5).map(lambda text: text.lstrip(" ")),
)
def test_every_float_and_any_text_reads_back_exactly(tmp_path, values, note):
    table = read_cohort(written(tmp_path, values, note))
    np.testing.assert_array_equal(table.filter(like="a__"), np.tile(values, (ROWS, 1)))
    assert table["note"].tolist() == [note] * ROWS


def test_other_readers_get_the_same_numbers(tmp_path):
    values = [1 / 3, -2.5e-300, 1e22, 0.0]
    with written(tmp_path, values).open() as file:
        assert [float(cell) for cell in list(csv.reader(file))[-1][-4:]] == values


def test_a_table_finds_its_images_when_both_are_moved(tmp_path):
    written(tmp_path / "a", [1.0])
    (tmp_path / "a" / "0.png").touch()
    (tmp_path / "a").rename(tmp_path / "b")
    assert cases(read_cohort(tmp_path / "b" / "out" / "f.csv"))[0].image.samefile(tmp_path / "b" / "0.png")


@pytest.mark.parametrize(
    ("last", "message"), [("0.12", "cut off"), ("\n", None), ("1,2\n", "has 8 cells"), ("x\n", "'x' in the feature")]
)
def test_damage_to_the_last_cell(tmp_path, last, message):
    path = written(tmp_path, [1.0, 0.125])
    path.write_text(path.read_text().removesuffix("0.125\n") + last)
    if message:
        with pytest.raises(InputError, match=message):
            read_cohort(path)
    else:
        assert read_cohort(path)["a__1"].isna().tolist() == [False] * (ROWS - 1) + [True]


def test_a_table_that_has_lost_whole_rows_is_only_shorter(tmp_path):
    """Users delete rows on purpose."""
    path = written(tmp_path, [1.0])
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:4]))
    assert read_cohort(path)["image"].tolist() == ["0.png", "1.png", "2.png"]


def test_a_damaged_sidecar_is_named(tmp_path):
    sidecar = (path := written(tmp_path, [1.0])).with_suffix(".json")
    sidecar.write_text(sidecar.read_text()[:20])
    with pytest.raises(InputError, match=r"f\.json is damaged"):
        read_cohort(path)


@pytest.mark.slow
def test_past_a_limit_the_refusal_is_quick_and_small(tmp_path):
    (tmp_path / "rows.csv").write_text("image,patient\n" + "a.png,P1\n" * (tables.MAX_ROWS + 1))
    (tmp_path / "columns.csv").write_text("image" + "".join(f",c{n}" for n in range(tables.MAX_COLUMNS)) + "\na\n")
    (tmp_path / "cells.csv").write_text("image" + "".join(f",c{n}" for n in range(9999)) + "\na" * 5000)
    (tmp_path / "line.csv").write_text("image" * tables.MAX_LINE_CHARACTERS)
    with (tmp_path / "bytes.csv").open("wb") as file:
        file.truncate(tables.MAX_TABLE_BYTES + 1)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "image"
    book.save(tmp_path / "far.xlsx")
    (tmp_path / "usual.csv").write_text("image,patient\n" + "".join(f"{n}.png,P{n}\n" for n in range(200_000)))
    expected = {
        "rows.csv": "more than 2,000,000 rows",
        "columns.csv": "limit of 50,000",
        "cells.csv": "more than 4,000 rows",
        "line.csv": "endless line",
        "bytes.csv": "limit of 8,000,000,000 bytes",
        "far.xlsx": "limit",
        "usual.csv": "200000",
    }
    lines = capped([f"len(gleason.read_cohort('{name}'))" for name in expected], tmp_path, seconds=30)
    assert [line for line, words in zip(lines, expected.values(), strict=True) if words not in line] == []


def test_plain_quoted_and_blank_rows_keep_their_order_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 7)
    forms = ["0{0},{0}.5,", '"0{0}",{0}.5,NA', "0{0}, {0}.5,n/a\n,,", "0{0},{0}.5,\npatient,a__x,a__y"]
    (tmp_path / "f.csv").write_text("patient,a__x,a__y\n" + "".join(forms[n % 4].format(n) + "\n" for n in range(99)))
    table = read_cohort(tmp_path / "f.csv")
    assert table[["patient", "a__x"]].to_numpy().tolist() == [[f"0{n}", n + 0.5] for n in range(99)]
    assert table["a__y"].isna().all()
