import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from crohnlab.errors import UserError
from crohnlab.exam.screening import prepare_exam


def picture(number):
    return Image.new("RGB", (24, 24), (30 + 20 * number, 40, 20))


def save(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture(number).save(folder / name, "PNG" if name.endswith("png") else "JPEG")
    return folder


def prepared(source, **options):
    return prepare_exam(source, source.with_name("out"), whole_frame=True, **options)


def test_jfif_files_and_every_page_of_a_tiff_are_frames(tmp_path):
    folder = save(tmp_path / "frames", "0.png", "1.jfif")
    picture(2).save(folder / "2.tif", save_all=True, append_images=[picture(3), picture(4)])
    (folder / "notes.txt").write_text("no frame")
    exam = prepared(folder)
    assert exam.read_record().state == "complete"
    assert [*exam.scores().frames["name"]] == ["0.png", "1.jfif", "2.tif#1", "2.tif#2", "2.tif#3"]
    np.testing.assert_allclose(exam.colours()[:, 0], [30, 50, 70, 90, 110], atol=2)
    assert prepare_exam(folder / "2.tif", tmp_path / "one", True).read_record().frames == 3


@pytest.mark.parametrize("name", ["2.heic", "Dupont.dcm", "Dupont.mpg", "Dupont", "Jean.Dupont"])
def test_a_file_that_may_hold_frames_makes_the_exam_incomplete(tmp_path, name):
    folder = save(tmp_path / "frames", "0.png", "1.png")
    assert prepared(folder).read_record().state == "complete"
    (folder / name).write_bytes(b"pixels")
    record = prepared(folder).read_record()
    assert record.state == "incomplete" and "1 file may hold frames" in record.problems[0]
    assert "dupont" not in (tmp_path / "out/exam.json").read_text().lower()


def test_a_subfolder_that_cannot_be_listed_makes_the_exam_incomplete(tmp_path, monkeypatch):
    folder, scandir = save(tmp_path / "frames", "part0/0.png", "part1/1.png"), os.scandir

    def guarded(path):  # file modes would not stop root
        if Path(path).name == "part1":
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    record = prepared(folder).read_record()
    assert (record.state, record.frames) == ("incomplete", 1) and "1 subfolder" in record.problems[
        0
    ]


def test_subfolders_are_one_exam_only_on_the_users_word(tmp_path):
    folder = save(tmp_path / "frames", "P01/0.png", "P01/1.png", "P02/0.png")
    with pytest.raises(UserError, match=r"different patients.*\*.*--join-subfolders"):
        prepared(folder)
    assert not (tmp_path / "out").exists()
    assert prepared(folder, join_subfolders=True).read_record().frames == 3
