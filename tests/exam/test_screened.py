import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from crohnlab.exam.folder import ExamFolder
from crohnlab.exam.pictures import decode, map_legend, with_map
from crohnlab.exam.screened import ScreenedExam


def test_the_map_stays_in_the_field_of_view_and_is_faint_on_a_normal_frame(screened):
    exam = ScreenedExam(ExamFolder(screened))

    def change(frame):
        return abs(exam.overlay(frame).astype(int) - decode(exam.folder.picture(frame)[0]))

    lesion, normal = change(exam.findings[0].frame), change(int(exam.lesion_score.argmin()))
    assert lesion.max() > 80 and normal.max() < lesion.max() / 4
    assert not lesion[:4, :4].any() and not lesion[-4:, -4:].any()


def test_the_legend_is_the_scale_that_the_map_uses():
    frame, activation = np.full((16, 16, 3), 100, np.uint8), np.full((2, 2), 255, np.uint8)
    for stop in map_legend().stops:
        colour = np.frombuffer(bytes.fromhex(stop.colour[1:]), np.uint8)
        expected = 100 * (1 - stop.opacity) + colour * stop.opacity
        np.testing.assert_allclose(
            with_map(frame, activation, stop.strength)[8, 8], expected, atol=2
        )


def test_an_exam_without_colours_or_findings_gets_them(screened, tmp_path):
    before, exam = ExamFolder(screened), ExamFolder(shutil.copytree(screened, tmp_path / "exam"))
    with closing(sqlite3.connect(exam.database)) as database:
        database.executescript("DROP TABLE IF EXISTS colours; DROP TABLE IF EXISTS groupings")
    pixels = decode(exam.picture(7)[0]).reshape(-1, 3)
    assert exam.colours()[7] == pytest.approx(pixels[pixels.max(axis=1) > 16].mean(axis=0), abs=4)
    np.testing.assert_allclose(exam.colours().astype(int), before.colours(), atol=8)
    assert (ScreenedExam(exam).ranks == ScreenedExam(before).ranks).all()
