"""The analysis of a reader study. benchmarks/reader_study.py counts false claims over many."""

import numpy as np
import pandas as pd
import pytest
from made_exams import make_exam
from scipy import stats
from simulated_readers import simulate

from crohnlab import api
from crohnlab.errors import UserError
from crohnlab.review import Enrolment, Review
from crohnlab.review.activity import Heartbeat
from crohnlab.review.changes import Conclude
from crohnlab.review.enrolment import enrol
from crohnlab.review.gains import detection_gain, time_gain


def test_planted_gains_are_recovered():
    detections, readings = simulate(0, np.log(3), 0.6, readers=10, exams=30)
    odds, time = detection_gain(detections), time_gain(readings)
    assert 1 < odds.low < 3 < odds.high and odds.value == pytest.approx(3, rel=0.3)
    assert time.low < 0.6 < time.high < 1
    # In a balanced study the estimate is the geometric mean of the pairs' ratios.
    seconds = readings.pivot(index=["reader", "exam"], columns="arm", values="seconds")
    assert time.value == pytest.approx(stats.gmean(seconds["aided"] / seconds["unaided"]))


def test_with_no_gain_few_studies_claim_one():
    studies = [simulate(seed) for seed in range(15)]
    assert sum(detection_gain(detections).p < 0.05 for detections, _ in studies) <= 1
    assert sum(time_gain(readings).p < 0.05 for _, readings in studies) <= 1


def test_readings_in_the_app_give_the_counts_worked_out_by_hand(tmp_path, cli):
    reviews = [Review(make_exam(tmp_path / "exams" / name, 60)) for name in ("x", "y", "well")]
    enrol(reviews, Enrolment({"paired": ["a", "b", "late"], "annotate": ["expert"]}))
    assert "Nobody has finished" in cli.error("reader-study", tmp_path / "exams")
    truth = {"x": [(10, 12), (30, 31)], "y": [(20, 24)], "well": []}
    marks = {("a", "x", "unaided"): [(12, 14)], ("b", "y", "unaided"): [(25, 25)]}
    marks |= {("b", "x", "aided"): [(30, 30)], ("a", "well", "aided"): [(5, 5), (40, 40)]}
    for place, review in enumerate(reviews):
        for reader in review.store.readers():
            if (reader.name, reader.turn) == ("late", 2):
                continue
            spans = marks.get((reader.name, review.exam.name, reader.mode), truth[review.exam.name])
            for span in spans:
                review.answer(reader, *span, ["AU"])
            seconds = 300 + 10 * place * reader.id if reader.mode == "aided" else 600
            review.heartbeat(reader, Heartbeat("visit", seconds, [(0, 9)], "in-order", 0))
            review.change(reader, Conclude("lesions" if spans else "normal"))

    study = cli("reader-study", tmp_path / "exams")
    keys = ["readings", "lesions", "found", "false_marks_per_reading", "called_normal"]
    assert [study["arms"]["unaided"][key] for key in keys] == [6, 6, 4, 1 / 6, 2]
    assert [study["arms"]["aided"][key] for key in keys] == [6, 6, 5, 2 / 6, 1]
    assert 0.5 < study["time_ratio"]["value"] < 0.6
    assert "not finished: 3" in study["notes"][0]
    rows = [(exam, *span) for exam, spans in truth.items() for span in spans]
    listed = api.reader_study(
        tmp_path / "exams", pd.DataFrame(rows, columns=["exam", "first_frame", "last_frame"])
    )
    assert listed["arms"] == study["arms"] and "5 of 6" in str(listed)
    alone = api.reader_study(reviews[0].exam.path)
    assert "needs at least two readers and two exams" in " ".join(alone["notes"])


def read_by_all(folder, lesions, classes=None):
    """An exam in which an annotator and a paired reader have marked these spans."""
    review = Review(make_exam(folder, 30))
    enrol([review], Enrolment({"paired": ["a"], "annotate": ["expert"]}, classes=classes))
    for reader in review.store.readers():
        for span in lesions:
            review.answer(reader, *span, [classes[1] if classes else "AU"])
        review.change(reader, Conclude("lesions" if lesions else "normal"))
    return review.exam.path


def test_a_references_unknown_labels_are_asked_about(tmp_path, cli):
    exam, table = read_by_all(tmp_path / "x", [(3, 4)]), tmp_path / "lesions.csv"
    table.write_text("exam,first_frame,last_frame,label\nx,3,4,Polyp\nx,20,22,Pylorus\n")
    words = ["reader-study", exam, "--reference", table]
    assert "--map 'Polyp=lesion'" in cli.error(*words)
    aided = cli(*words, "--map", "Polyp=lesion", "Pylorus=normal")["arms"]["aided"]
    assert (aided["lesions"], aided["found"]) == (1, 1)
    assert "--reference" in cli.error("reader-study", exam, "--map", "Polyp=lesion")


def test_the_consensus_serves_with_classes_of_ones_own(tmp_path):
    classes = ["Tidy", "Polyp"]
    exams = [
        read_by_all(tmp_path / "x", [(3, 4)], classes),
        read_by_all(tmp_path / "y", [], classes),
    ]
    aided = api.reader_study(exams)["arms"]["aided"]
    assert (aided["lesions"], aided["found"], aided["called_normal"]) == (1, 1, 1)


def test_a_reference_may_name_an_exam_that_has_no_finished_pair(tmp_path):
    exams = [read_by_all(tmp_path / "well", []), make_exam(tmp_path / "later", 30).path]
    table = pd.DataFrame({"exam": ["later"], "first_frame": [3], "last_frame": [4]})
    assert api.reader_study(exams, table)["arms"]["aided"]["called_normal"] == 1


def test_exams_of_one_name_never_share_their_lesions(tmp_path):
    first = read_by_all(tmp_path / "north/exam1", [(3, 4)])
    second = tmp_path / "south/exam1"
    second.parent.mkdir()
    read_by_all(tmp_path / "another", [(20, 22)]).rename(second)
    with pytest.raises(UserError, match="share a name"):
        api.reader_study([first, second])
