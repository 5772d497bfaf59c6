import errno
import os
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crohnlab.errors import UserError
from crohnlab.files.atomic import write_text
from crohnlab.files.sheets import file_of, read_sheet, write_csv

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
    sheet = read_sheet(path, ["image", "label", "score"])
    table = sheet.cells
    assert table[["image", "label"]].to_numpy().tolist() == [["00130", "NA"], ["0130", "Œdème"]]
    assert sheet.numbers("score").tolist() == [0.5, 12.25]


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
        ("", "t.csv is empty"),
        ("image,score\na,1\nb,high\n", "row 3: score 'high' is not a number"),
        ("image,score\na,inf\n", "not a number"),
        ('image,score\na,"1,234"\n', "thousands"),
        ('image,score\n"a,1\nb,2\n', "unclosed quote"),
    ],
)
def test_a_fault_is_located(tmp_path, text, expected):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(UserError, match=expected):
        read_sheet(tmp_path / "t.csv", ["image", "score"]).numbers("score")


def test_one_rare_character_does_not_change_the_encoding(tmp_path):
    (tmp_path / "t.csv").write_bytes(("image,score\n" + "a,\N{MINUS SIGN}0.5\n" * 20).encode())
    assert set(read_sheet(tmp_path / "t.csv", ["score"]).numbers("score")) == {-0.5}


def test_an_oversized_table_is_refused(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text(CLEAN)
    monkeypatch.setattr("crohnlab.files.sheets.sources.MAX_BYTES", 10)
    with pytest.raises(UserError, match="over the limit"):
        read_sheet(tmp_path / "t.csv", ["image"])


@given(st.lists(st.text("aZ09é=+-@,;\"'|. ", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_text_survives_a_round_trip(tmp_path, cells):
    write_csv(tmp_path / "t.csv", pd.DataFrame({"image": cells, "label": "x"}))
    assert read_sheet(tmp_path / "t.csv", ["image", "label"]).cells["image"].tolist() == cells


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


def workbook(path, **worksheets):
    book = openpyxl.Workbook()
    for title, rows in worksheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_the_user_chooses_among_worksheets_that_hold_the_table(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Nantes=[["image"], ["a"]], Rennes=[["Image"], ["b"]])
    with pytest.raises(UserError, match=r"Nantes, Rennes.*t\.xlsx#Nantes"):
        read_sheet(path, ["image"])
    chosen = read_sheet(tmp_path / "t.xlsx#rennes", ["image"])
    assert (chosen.cells["image"].tolist(), chosen.notes) == (["b"], ())
    assert file_of(chosen.source) == path
    with pytest.raises(UserError, match="Did you mean 'Rennes'"):
        read_sheet(tmp_path / "t.xlsx#Renes", ["image"])


def test_what_a_workbook_also_holds_is_named(tmp_path):
    rows = [["image", None, "label"], ["a", "P1", "N"], ["b", None, "N", "check"]]
    path = workbook(tmp_path / "t.xlsx", Key=[["N", "normal"]], Blank=[["image"]], Frames=rows)
    sheet = read_sheet(path, ["image"])
    assert sheet.cells.to_dict("list") == {"image": ["a", "b"], "label": ["N", "N"]}
    assert "read the worksheet Frames, and not Key, Blank." in sheet.notes[0]
    assert "column 2, 4 has data but no name" in sheet.notes[1]


def test_a_column_that_gives_way_is_named_and_an_empty_one_is_not(tmp_path):
    (tmp_path / "t.csv").write_text("image,file,,label\n1,a.png,\n")
    sheet = read_sheet(tmp_path / "t.csv", ["image"], aliases={"image": ["file", "image"]})
    assert sheet.cells.to_dict("list") == {"image": ["a.png"], "label": [""]}
    assert len(sheet.notes) == 1 and "'image' was not read" in sheet.notes[0]


def test_a_file_may_have_a_hash_in_its_name(tmp_path):
    (tmp_path / "a.xlsx#2.csv").write_text(CLEAN)
    check(tmp_path / "a.xlsx#2.csv")


def test_too_many_rows_are_refused_before_the_file_is_held(tmp_path):
    (tmp_path / "t.csv").write_text("image,label\n" + "frame.png,normal\n" * 500_000)
    tracemalloc.start()
    with pytest.raises(UserError, match="over the limit of 1,000 rows"):
        read_sheet(tmp_path / "t.csv", ["image"], max_rows=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_limit_counts_rows_and_not_lines(tmp_path, encoding):
    text = "image,note\r\n" + 'a,"two\r\nlines"\r\n,\r\n' * 200
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert len(read_sheet(tmp_path / "t.csv", ["image"], max_rows=200).cells) == 200
    with pytest.raises(UserError, match="over the limit of 199 rows"):
        read_sheet(tmp_path / "t.csv", ["image"], max_rows=199)


def test_a_data_frame_reads_as_its_file_would():
    table = pd.DataFrame(
        {"Image": ["00130", " 0130"], "label": ["NA", "Œdème"], "score": [0.5, 12.25]}
    ).assign(patient=[7, None], site=pd.Categorical([None, "B"]))
    check(table)
    check(table.set_index("Image"))
    cells = read_sheet(table, ["patient"]).cells
    assert (cells["patient"].tolist(), cells["site"].tolist()) == (["7", ""], ["", "B"])
    with pytest.raises(UserError, match="the DataFrame has no column named fold"):
        read_sheet(table, ["fold"])
    with pytest.raises(UserError, match="no rows"):
        read_sheet(table[:0], ["image"])


@given(st.lists(st.floats(allow_infinity=False), min_size=1))
def test_a_data_frame_keeps_every_digit(values):
    sheet = read_sheet(pd.DataFrame({"image": "a", "score": values}), ["score"])
    np.testing.assert_array_equal(sheet.numbers("score", allow_missing=True), values)
