"""Exported studies, and the clinician's report."""

import base64
import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from made_exams import SIDE, make_exam

from crohnlab import api
from crohnlab.files.images import encode_image, load_image
from crohnlab.review import Review
from crohnlab.review.activity import Heartbeat
from crohnlab.review.changes import Conclude, SetLandmark, SetMask, SetNote, SetScore

ULCER = {"distal": {"inflammation": 4, "extent": 2}}


def table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def paint(review, reader, frame, columns=slice(0, 10)):
    pixels = np.zeros((SIDE, SIDE, 4), np.uint8)
    pixels[:, columns] = 255
    review.change(reader, SetMask(frame, base64.b64encode(encode_image(pixels)).decode()))


@pytest.fixture
def three(tmp_path):
    """Three folders of images named after their patients, each with four frames answered."""
    reviews = []
    for name in ("x", "y", "z"):
        exam = make_exam(tmp_path / "exams" / name, 6, None, image_names=f"Dupont {name}/{{}}.png")
        reviews.append(review := Review(exam))
        review.answer(review.enrol({"annotate": ["Ana"]})[0], 0, 3, ["E"])
    return reviews


def test_assisted_readings_stay_apart_and_text_stays_text(review, cli, tmp_path):
    names = {"blind": ["=cmd()", "../b"], "assisted": ["helped"], "consensus": ["panel"]}
    first, second, helped, panel = review.enrol(names)
    review.answer(first, 0, 2, ["E"], "@SUM(A1)")
    review.answer(second, 0, 0, ["E"])
    review.answer(second, 1, 2, ["N"])
    review.answer(panel, 0, 1, ["O"])
    review.answer(helped, 0, 3, ["S"])
    assert cli("review", review.exam.path, "--export", tmp_path / "study")["labelled"] == 3
    manifest = table(tmp_path / "study/manifest.csv")
    assert manifest["label"].tolist() == ["E", "O", "", "S"]
    assert manifest["label_source"].tolist() == ["phase3", "phase3", "phase3", "assisted"]
    readings = table(tmp_path / "study/readings.csv")
    assert (readings["reader"][0], readings["note"][0]) == ("'=cmd()", "'@SUM(A1)")
    versions = cli("labels", tmp_path / "study/readings.csv", "--out", tmp_path / "labels.csv")
    assert versions["assisted_left_out"] == 4
    assert "other files" in cli.error("review", review.exam.path, "--export", tmp_path)

    other = Review(make_exam(tmp_path / "other", 3))
    for reader, label in zip(other.enrol({"blind": "abc"}), "EEN", strict=True):
        other.answer(reader, 0, 0, [label])
    cli("review", review.exam.path, other.exam.path, "--export", tmp_path / "study")
    manifest = table(tmp_path / "study/manifest.csv").set_index("video")
    assert manifest.loc[other.code, ["label", "label_source"]].tolist() == ["E", "phase2"]


def test_only_a_lesion_has_a_mask_and_the_others_are_counted(review, tmp_path):
    a, b, panel = review.enrol({"blind": "ab", "consensus": "p"})
    for reader, label in ((a, "E"), (b, "N")):
        review.answer(reader, 1, 1, [label])
        review.answer(reader, 2, 2, ["E"])
    review.answer(panel, 1, 1, ["N"])
    for reader, frame, columns in ((a, 0, 10), (a, 1, 10), (a, 2, 10), (b, 2, 20)):
        paint(review, reader, frame, slice(0, columns))
    summary = api.review(review.exam.path, export=tmp_path / "study")
    assert "Masks left out because their frames have no lesion class: 2." in summary["notes"]
    empty, mask = table(tmp_path / "study/manifest.csv")["mask"]
    assert empty == "" and load_image(tmp_path / "study" / mask)[0, 5:30:10, 0].tolist() == [
        255,
        128,
        0,
    ]
    for reader in (a, b):
        paint(review, reader, 2, slice(0, 0))
    api.review(review.exam.path, export=tmp_path / "study")
    assert not list((tmp_path / "study/masks").iterdir())


def test_exporting_again_keeps_added_columns_and_drops_what_has_gone(three, cli, tmp_path):
    study, (x, y, z) = tmp_path / "study", three
    cli("review", tmp_path / "exams", "--export", study)
    edited = table(study / "manifest.csv").assign(patient="007", grade=list("abcdefghijkl"))
    edited[::-1].to_csv(study / "manifest.csv", index=False, sep=";")
    (study / "mine.csv").write_text("kept")
    x.answer(x.store.readers()[0], 4, 4, ["N"])
    words = ["review", x.exam.path, y.exam.path, "--export", study]
    assert f"not given: {z.code}" in cli.error(*words) and (study / "images" / z.code).is_dir()
    cli(*words, "--overwrite")
    manifest = table(study / "manifest.csv").set_index("image")
    assert set(manifest["patient"]) == set(table(study / "readings.csv")["patient"]) == {"007"}
    grades = edited.set_index("image")["grade"].reindex(manifest.index, fill_value="")
    assert manifest["grade"].equals(grades) and len(manifest) == 9
    assert not list(study.rglob(f"*{z.code}*")) and (study / "mine.csv").exists()

    api.review(x.exam.path, patient="P1", export=tmp_path / "alone")
    assert "its own code is 'P1'" in cli.error(*words)
    manifest.assign(label="S").to_csv(study / "manifest.csv")
    assert "labels of manifest.csv changed" in cli.error(*words)
    cli(*words, "--overwrite")
    assert set(table(study / "manifest.csv")["patient"]) == {"P1", "007"}


def test_the_study_is_private_and_only_its_key_has_names(three, tmp_path):
    details = pd.DataFrame({"Exam": ["x", "y", "w"], "Name": "Mme Dupont", "Patient": "P1"})
    summary = api.review(tmp_path / "exams", details=details, export=tmp_path / "study")
    notes = " ".join(summary["notes"])
    assert all(text in notes for text in ("no row: z", "given: w", "for a patient: 1"))
    paths = list((tmp_path / "study").rglob("*"))
    assert not any("Dupont" in str(path) for path in paths)
    assert not any(b"Dupont" in path.read_bytes() for path in paths if path.is_file())
    assert os.name == "nt" or not any(p.stat().st_mode & 0o077 for p in [*paths, summary["key"]])
    assert set(table(tmp_path / "study/manifest.csv")["patient"]) == {"P1", three[2].code}
    key = table(tmp_path / "study-key.csv").set_index("exam").loc[three[0].code]
    assert key["folder"].iloc[0] == str(three[0].exam.path.resolve())
    assert key["source"].iloc[1:].tolist() == [f"Dupont x/{n}.png" for n in range(4)]


def test_scores_times_and_normal_exams_export_with_no_answer(review, cli, tmp_path):
    assert "no readings yet" in cli.error("review", review.exam.path, "--export", tmp_path / "s")
    first, second = review.enrol({"paired": ["Ana"]})
    for visit, seconds in (("a", 30), ("a", 50), ("a", 40), ("b", 12)):  # one arrives late
        review.heartbeat(first, Heartbeat(visit, seconds, [(0, 59), (50, 500)], "in-order", 0))
    review.change(first, SetScore("cecdai", ULCER))
    review.change(first, SetScore("lewis", {"stenosis": {"number": "single"}}))
    review.change(first, Conclude("normal"))
    review.answer(second, 20, 24, ["AU"])
    summary = cli("review", review.exam.path, "--export", tmp_path / "s")
    assert summary["readings"] == 0 and "half filled in" in " ".join(summary["notes"])
    sittings, lesions, scores = (
        table(tmp_path / f"s/tables/{name}.csv") for name in ("sittings", "lesions", "scores")
    )
    columns = ["mode", "turn", "conclusion", "active_seconds", "frames_seen"]
    assert sittings[columns].to_numpy().tolist() == [
        ["unaided", "1", "normal", "62.0", "100"],
        ["aided", "2", "", "0.0", "0"],
    ]
    assert lesions.iloc[0].tolist() == [review.code, "Ana", "aided", "2", "20", "24", "AU"]
    assert scores[["score", "total"]].to_numpy().tolist() == [["cecdai", "8"]]
    stored = json.loads(next(tmp_path.glob("s/annotations/*reader1.json")).read_text())
    assert stored["scores"]["lewis"]["total"] is None


def test_plain_frames_are_read_with_other_classes_and_train_a_model(study, cli, tiny, tmp_path):
    frames = tmp_path / "frames"
    frames.mkdir()
    for path in sorted((study / "images").rglob("*.*"))[::6]:
        shutil.copy(path, frames)
    app = api.review(frames, blind=["a", "b"], classes=["Clean", "Polyp", "Blood"], port=0)
    assert app["exam"] == tmp_path / "frames-review" and "127.0.0.1" in app["readers"][0]["link"]
    (review,) = app.then.__self__.study.reviews
    app.then.__self__.listener.close()
    for reader in review.store.readers():
        for frame in range(24):
            review.answer(reader, frame, frame, ["Polyp", "Blood"] if frame % 2 else ["Clean"])
    assert cli("review", frames, "--export", tmp_path / "read")["labelled"] == 24
    assert cli("agreement", tmp_path / "read/readings.csv")["concordant"] == 24
    settings = [f"data.root={tmp_path / 'read'}", f"out={tmp_path / 'run'}", "data.n_folds=2"]
    assert cli("fit", *tiny, *settings, "data.negative=Clean", "trainer.max_epochs=1")["n"] == 24


def test_the_clinicians_report(review, cli, tmp_path):
    (ana,) = review.enrol({"assisted": ["Ana"]})
    words = ["review", review.exam.path, "--reports", tmp_path / "reports"]
    assert "Nobody has finished" in cli.error(*words)
    review.answer(ana, 20, 24, ["U3-10"], "<b>deep</b>")
    review.answer(ana, 25, 25, ["S"])
    review.heartbeat(ana, Heartbeat("a", 90, [(0, 59)], "in-order", 0))
    for change in (SetLandmark("caecum", 90), SetScore("cecdai", ULCER), SetNote(3, "bubbles")):
        review.change(ana, change)
    review.change(ana, Conclude("lesions"))
    (path,) = cli(*words, "--name", "Case 7", "--date", "2031-04-05")["reports"]
    page = (tmp_path / path).read_text(encoding="utf-8")
    for text in (
        *("Case 7", "2031-04-05", "60 of 100 frames", "decided 1 of the model's 3", "1.5 minutes"),
        *("Ulcer, 3 to 10 mm", "5 frames from 20 to 24, at 0:00:10", "Stenosis", "&lt;b&gt;deep"),
        *("First caecal frame", "bubbles", "CECDAI: 8", "4 (inflammation) x 2 (extent)"),
        *("It was not scored", "research software", "synthetic data", "size: A4"),
    ):
        assert text in page
    assert page.count("<img") == 3
