"""The `readings.db` of format 1 opens whole. tests/releases checks its links and its export."""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from crohnlab.errors import UserError
from crohnlab.exam.folder import ExamFolder
from crohnlab.review import Review, schema, views
from crohnlab.review.changes import Step


@pytest.fixture
def old_exam(tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "releases/format1.zip") as archive:
        archive.extractall(tmp_path, [n for n in archive.namelist() if n.startswith("exam/")])
    return ExamFolder(tmp_path / "exam")


def run(exam, statement):
    with closing(sqlite3.connect(exam.readings)) as database, database:
        return database.execute(statement).fetchall()


def test_links_orders_answers_notes_masks_scores_locks_and_undo_survive(old_exam):
    run(old_exam, "UPDATE readers SET secret = NULL WHERE name = 'helped'")
    before, ((png,),) = (
        run(old_exam, "SELECT * FROM readers"),
        run(old_exam, "SELECT png FROM masks"),
    )
    review = Review(old_exam)
    a, b, panel, _ = readers = review.enrol({"assisted": ["helped"]}) + review.store.readers()[3:]
    assert [(r.id, r.name, r.mode, r.secret, r.seed) for r in readers] == before
    work = views.own_work(review, a)
    assert work.answers == [(0, 2, ["N"]), (3, 4, ["E", "AU"]), (5, 9, ["N"])]
    assert work.notes == {3: "two lesions", 4: "two lesions"}
    assert views.own_mask(review, a, 3) == png and work.scores["cecdai"].result.total == 8
    assert views.queue(review, panel, "discordant").frames == [4, 6]
    with pytest.raises(UserError, match="shown in consensus"):
        review.change(a, Step("undo"))
    for _ in range(2):
        review.change(b, Step("undo"))
    assert views.own_work(review, b).answers == [(0, 9, ["N"])]


def test_answers_outside_the_blind_list_are_kept_and_not_counted(old_exam, cli, tmp_path):
    run(old_exam, "INSERT INTO readings VALUES (1, 11, 3, 'S', '', '2030-01-01T00:00:00Z')")
    summary = cli("review", old_exam.path, "--export", tmp_path / "study")
    assert summary["readings"] == 24 and "not in the blind list" in " ".join(summary["notes"])
    assert '"counted": false' in next(tmp_path.glob("study/annotations/*reader1.json")).read_text()


def test_a_failed_migration_changes_nothing_and_a_later_version_is_refused(old_exam, monkeypatch):
    before = old_exam.readings.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(schema, "describe", lambda _: 1 / 0)
        Review(old_exam)
    assert old_exam.readings.read_bytes() == before
    run(old_exam, f"PRAGMA user_version = {schema.SCHEMA_VERSION + 1}")
    with pytest.raises(UserError, match="later crohnlab"):
        Review(old_exam)
