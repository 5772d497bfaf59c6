import errno
import os

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crohnlab.errors import UserError
from crohnlab.files.atomic import write_text
from crohnlab.files.sheets import write_csv
from crohnlab.files.tables import numbers, read_table

CLEAN = "image,label,score\n00130,NA,0.5\n0130,Œdème,12.25\n"
AS_SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "title and blank rows": ("Study, 2024\n\n" + CLEAN.replace("\n", "\n,,\n")).encode(),
    "letter case": CLEAN.replace("image,label", " Image , LABEL").encode(),
    "joined files": (CLEAN + "image,label,score\n").encode(),
    "trailing separators": CLEAN.replace("\n", ",,\n").encode(),
}


def check(path):
    table = read_table(path, ["image", "label", "score"])
    assert table[["image", "label"]].to_numpy().tolist() == [["00130", "NA"], ["0130", "Œdème"]]
    assert numbers(table, "score").tolist() == [0.5, 12.25]


@pytest.mark.parametrize("variant", AS_SAVED)
def test_text_as_people_save_it(tmp_path, variant):
    (tmp_path / "t.csv").write_bytes(AS_SAVED[variant])
    check(tmp_path / "t.csv")


def test_a_workbook_with_a_cover_sheet_and_padded_ids(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet()
    for row in (
        ["Title"],
        [],
        ["Image", "Label", "Score"],
        [130, "NA", 0.5],
        ["0130", "Œdème", 12.25],
    ):
        sheet.append(row)
    sheet["A4"].number_format = "00000"
    book.save(tmp_path / "t.xlsx")
    check(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("image,score\na,0,5\n", "row 2: 3 cells"),
        ("image,score,score\na,1,2\n", "two columns named score"),
        ("image,scor\na,1\n", "no column named score"),
        ("image,score\n", "no rows"),
        ("", "empty"),
        ("image,score\na,1\nb,high\n", "row 3: score 'high' is not a number"),
        ("image,score\na,inf\n", "not a number"),
        ('image,score\na,"1,234"\n', "thousands"),
        ('image,score\n"a,1\nb,2\n', "unclosed quote"),
    ],
)
def test_a_fault_is_located(tmp_path, text, expected):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(UserError, match=expected):
        numbers(read_table(tmp_path / "t.csv", ["image", "score"]), "score")


def test_one_rare_character_does_not_change_the_encoding(tmp_path):
    (tmp_path / "t.csv").write_bytes(("image,score\n" + "a,\N{MINUS SIGN}0.5\n" * 20).encode())
    assert set(numbers(read_table(tmp_path / "t.csv", ["score"]), "score")) == {-0.5}


def test_an_oversized_table_is_refused(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text(CLEAN)
    monkeypatch.setattr("crohnlab.files.sheets.MAX_BYTES", 10)
    with pytest.raises(UserError, match="over the limit"):
        read_table(tmp_path / "t.csv", ["image"])


@given(st.lists(st.text("aZ09é=+-@,;\"'|. ", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_text_survives_a_round_trip(tmp_path, cells):
    write_csv(tmp_path / "t.csv", pd.DataFrame({"image": cells, "label": "x"}))
    assert read_table(tmp_path / "t.csv", ["image", "label"])["image"].tolist() == cells


def test_a_spreadsheet_is_given_no_formula(tmp_path):
    write_csv(tmp_path / "t.csv", pd.DataFrame({"=a": ["=1+1", "@x", "-2"], "n": [-1.5, 2, 3]}))
    assert (tmp_path / "t.csv").read_text() == "'=a,n\n'=1+1,-1.5\n'@x,2.0\n-2,3.0\n"


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_text(tmp_path / "a", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match="No space left"):
        write_text(tmp_path / "a", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
