import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from crohnlab.errors import UserError
from crohnlab.exam.name_series import series_in
from crohnlab.exam.screening import prepare_exam
from crohnlab.synthetic.frames import draw_frame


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
    with pytest.raises(UserError, match=r"different patients.*\*.*--one-exam"):
        prepared(folder)
    assert not (tmp_path / "out").exists()
    assert prepared(folder, one_exam=True).read_record().frames == 3


def test_series_of_names_are_one_exam_only_on_the_users_word(tmp_path):
    folder = save(tmp_path / "frames", "P1_0.png", "P1_1.png", "P2_0.png", "P2_1.png")
    with pytest.raises(UserError, match=r"\(P1_0.png, P2_0.png\).*subfolder.*--one-exam"):
        prepared(folder)
    assert prepared(folder, one_exam=True).read_record().frames == 4


@pytest.mark.parametrize(
    ("shape", "patients"),
    [
        ("{id}_{frame:04}.jpg", ["Dupont", "Martin"]),
        ("s{id}f{frame}.png", [7, 12]),
        ("{id} ({frame}).jpg", ["0531325b64674948", "eb0203196e284797"]),
        ("{frame}-{id}.jpg", ["a", "b"]),
        ("exam_{id}_{running}_x{running}.jpg", [1, 2]),
        ("{running}_{id}.jpg", ["P1", "P2", "P3"]),
    ],
)
def test_patients_are_noticed_wherever_their_ids_stand_and_one_alone_passes(shape, patients):
    names = [
        shape.format(id=patient, frame=frame, running=20 * position + frame)
        for position, patient in enumerate(patients)
        for frame in range(20)
    ]
    assert series_in([*names, "logo.png"])
    assert not series_in([*names[:20], "logo.png"])


@pytest.mark.parametrize("layout", ["two cameras", "moves", "one camera on beige"])
def test_bowel_outside_the_field_of_view_makes_the_exam_incomplete(tmp_path, layout):
    (folder := tmp_path / "frames").mkdir()
    views = [draw_frame("N", 48, np.array([0.7, 0.42, 0.27]), [n])[0] for n in range(20)]
    for number, view in enumerate(views):
        frame = np.zeros((60, 120, 3), np.uint8)
        left = 66 if layout == "moves" and number > 15 else 6
        frame[6:54, left : left + 48] = view
        if layout == "two cameras":
            frame[6:54, 66:114] = views[-number]
        if layout == "one camera on beige":
            frame[~frame.any(axis=2)] = 220, 190, 150
        Image.fromarray(frame).save(folder / f"{number}.png")
    record = prepare_exam(folder, tmp_path / "out").read_record()
    assert record.state == ("complete" if layout == "one camera on beige" else "incomplete")
    assert all("outside the one field of view" in problem for problem in record.problems)
