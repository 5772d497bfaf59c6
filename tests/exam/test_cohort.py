import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crohnlab import api
from crohnlab.api.exams import evaluate_exams
from crohnlab.data.splits import HOLDOUT
from crohnlab.errors import UserError
from crohnlab.exam import screening
from crohnlab.exam.cohort import exam_names
from crohnlab.exam.cohort_folder import exams_in
from crohnlab.exam.lesion_results import mean_count
from crohnlab.review import Review
from crohnlab.synthetic.video import synthesize_cohort

COLUMNS = ["exam", "first_frame", "last_frame", "label"]


@pytest.fixture(scope="module")
def cohort(exported, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    synthesize_cohort(folder, 6, 64, 0)
    assert api.screen(folder / "cohort/*.mpg", exported, folder / "exams")["complete"]
    return folder


def test_a_cohorts_results_are_those_counted_frame_by_frame(cli, cohort, tmp_path):
    results = cli(
        "evaluate", cohort / "exams", "--reference", cohort / "lesions.csv", "--out", tmp_path
    )
    listed, first_ranks, false, flagged = pd.read_csv(cohort / "lesions.csv"), [], [], 0
    for name, rows in listed.groupby("exam"):
        frames = pd.read_csv(cohort / "exams" / name / "frames.csv").dropna(subset="finding")
        finding_of, true = dict(zip(frames["frame"], frames["finding"], strict=True)), set()
        for _, sightings in rows.groupby("lesion"):
            ranks = {
                finding_of[frame]
                for row in sightings.itertuples()
                for frame in range(int(row.first_frame), int(row.last_frame) + 1)
                if frame in finding_of
            }
            first_ranks.append(min(ranks, default=np.inf))
            true |= ranks
        false.append(len(set(finding_of.values()) - true))
        flagged += len(frames)
    assert (results["exams"], results["patients"], results["lesions"]) == (6, 5, 20)
    assert results["sensitivity"]["value"] == pytest.approx(np.isfinite(first_ranks).mean())
    assert results["sensitivity"]["value"] > 0.7
    assert results["false_findings_per_exam"]["value"] == pytest.approx(np.mean(false))
    for point in results["by_findings_read"][:-1]:
        reached = np.array(first_ranks) <= point["first_findings"]
        assert point["sensitivity"]["value"] == pytest.approx(reached.mean())
    assert results["curve"][-1]["frames_per_exam"] == pytest.approx(flagged / 6)
    assert len(pd.read_csv(tmp_path / "per_lesion.csv")) == 20
    assert "synthetic" in (tmp_path / "report.html").read_text()


def test_lesions_that_flicker_return_and_touch_give_the_planted_counts(scored):
    calls = {
        **dict.fromkeys([10, 11, 14, 17], ("AU", 0.9)),  # flickers
        **dict.fromkeys([40, 41, 140, 141], ("O", 0.8)),  # returns
        **dict.fromkeys(range(70, 76), ("E", 0.99)),
        **dict.fromkeys([76, 77], ("S", 0.7)),  # touches the erythema
        100: ("E", 0.95),  # false
        180: ("E", 0.6),  # inconclusive
    }
    exams = [
        scored("ill", 200, calls),
        scored("again", 50, {}),
        scored("missed", 50, {5: ("E", 0.6)}),
        scored("well", 50, {}),
        scored("alarmed", 50, {5: ("S", 0.85)}),
    ]
    rows = [
        ("ill", 10, 17, "UA", "007", ""),
        ("ill", 40, 45, "oedema", "007", "a"),
        ("ill", 138, 145, "O", "7", "a"),
        ("ill", 70, 75, "E", "007", ""),
        ("ILL", 76, 80, "stenosis", "007", ""),
        ("ill", 178, 182, "inconclusive", "007", ""),
        ("again", 20, 22, "AU", "007", ""),
        ("missed", 30, 31, "U>10", "8", ""),
        ("well", None, None, "normal", "9", ""),
    ]
    reference = pd.DataFrame(rows, columns=[*COLUMNS, "patient", "lesion"])
    results = evaluate_exams([exam.path for exam in exams], reference)
    counts = [
        results[key] for key in ("patients", "lesions", "found", "findings", "false_findings")
    ]
    assert counts == [4, 6, 4, 9, 3]
    values = {
        **dict.fromkeys(["sensitivity", "shown_sensitivity", "named_sensitivity"], 4 / 6),
        **dict.fromkeys(["patient_sensitivity", "patient_specificity"], 1 / 2),
        "false_findings_per_exam": 3 / 5,
    }
    assert {key: results[key]["value"] for key in values} == pytest.approx(values)
    assert [outcome["rank"] for outcome in results["outcomes"]] == [3, 4, 1, 6, None, None]
    curve = [
        (
            round(6 * point["sensitivity"]["value"]),
            round(5 * point["false_findings_per_exam"]["value"]),
        )
        for point in results["curve"]
    ]
    assert curve == [(1, 0), (1, 1), (2, 1), (2, 2), (3, 2), (4, 2), (4, 3)]
    assert "count as normal: alarmed" in str(results)


def test_a_lesion_with_no_class_is_not_counted_as_wrongly_named(scored):
    exam = scored("ill", 100, {10: ("E", 0.9), 60: ("E", 0.9)}).path
    rows = pd.DataFrame([("ill", 10, 12, "E"), ("ill", 58, 62, "")], columns=COLUMNS)
    assert evaluate_exams(exam, rows)["named_sensitivity"]["value"] == 1
    assert np.isnan(evaluate_exams(exam, rows[1:])["named_sensitivity"]["value"])


def test_exams_with_no_lesion_and_no_finding_can_be_scored(scored, tmp_path):
    reference = pd.DataFrame([("well", None, None, "N")], columns=COLUMNS)
    results = evaluate_exams(scored("well", 20, {}).path, reference, tmp_path / "results")
    assert results["lesions"] == 0 and results["patient_specificity"]["value"] == 1
    assert np.isnan(results["sensitivity"]["value"]) and "undefined" in str(results)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("exma", 1, 2, "E")], "is not among the exams given"),
        ([("exam", 5, 2, "E")], "is before first_frame"),
        ([("exam", 5, 20, "E")], "past the last frame of exam, 19"),
        ([("exam", 1.5, 2, "E")], "is not a frame number"),
        ([("exam", 1, None, "E")], "is not a frame number"),
        ([("exam", None, None, "E")], "has no frames"),
        ([("exam", 1, 2, "E"), ("exam", 1, 2, "erythema")], "has this lesion twice"),
        ([("exam", 3, 9, "E"), ("exam", 1, 4, "E")], "first_frame '3' lies within another row"),
    ],
)
def test_a_reference_that_cannot_be_right_is_refused(scored, rows, message):
    with pytest.raises(UserError, match=message):
        evaluate_exams(scored("exam", 20, {}).path, pd.DataFrame(rows, columns=COLUMNS))


def test_patients_under_another_column_name_are_not_ignored(scored):
    rows = [(f"e{n}", 1, 2, "E", f"c{n // 2}") for n in range(6)]
    exams = [scored(row[0], 5, {}).path for row in rows]
    with pytest.raises(UserError, match="'case_id' could name patients"):
        evaluate_exams(exams, pd.DataFrame(rows, columns=[*COLUMNS, "case_id"]))


@pytest.mark.parametrize(
    ("column", "cells", "role"),
    [("Diagnosis", ["normal", "AU", "AU"], "label"), ("Lesion no", [1, 2, 1], "lesion")],
)
def test_classes_and_sightings_under_another_name_are_not_ignored(scored, column, cells, role):
    exam = scored("exam", 20, {}).path
    rows = {"exam": "exam", "first_frame": [1, 5, 9], "last_frame": [2, 6, 10], "site": "Nantes"}
    reference = pd.DataFrame(rows | {column: cells})
    with pytest.raises(UserError, match=f"'{column}' could.*rename it {role}"):
        evaluate_exams(exam, reference)
    assert evaluate_exams(exam, reference.rename(columns={column: role}))["lesions"] == 2


def test_the_report_lists_the_missed_lesions_and_the_threshold(scored, tmp_path):
    exam = scored("exam", 20, {3: ("E", 0.9)}, threshold=0.25)
    reference = pd.DataFrame([("exam", 2, 4, "E"), ("exam", 11, 13, "S")], columns=COLUMNS)
    evaluate_exams(exam.path, reference, tmp_path / "results")
    page = (tmp_path / "results/report.html").read_text()
    assert "11 to 13" in page and "2 to 4" not in page and "at least 0.25" in page


def test_a_landmark_is_not_taken_for_a_lesion(scored):
    exam = scored("exam", 40, dict.fromkeys([1, 11, 21, 31], ("E", 0.9))).path
    labels = {0: "E", 10: "Polyp", 20: "Pylorus", 30: "Bubbles"}
    rows = [("exam", first, first + 2, label) for first, label in labels.items()]
    reference = pd.DataFrame(rows, columns=COLUMNS)
    with pytest.raises(UserError, match=r"Polyp, Pylorus, Bubbles.*--map 'Polyp=lesion'"):
        api.evaluate(exam, reference=reference)
    meanings = {"polyp": "lesion", "Pylorus": "normal", "Bubbles": "skip"}
    results = api.evaluate(exam, reference=reference, map=meanings)
    assert [*results["by_class"]] == ["E", "Polyp"] and results["false_findings"] == 1


def test_a_lesion_in_the_unread_part_of_an_exam_is_a_miss(scored):
    exam = scored("exam", 20, {}, problems=["Cut short."])
    results = evaluate_exams(exam.path, pd.DataFrame([("exam", 50, 60, "S")], columns=COLUMNS))
    assert (results["lesions"], results["found"], results["complete"]) == (1, 0, False)


@pytest.mark.parametrize("mean", [0.3, 40])
def test_the_interval_of_false_findings_covers_skewed_counts(mean):
    rng, codes = np.random.default_rng(0), np.arange(30) % 20
    intervals = [
        mean_count(rng.poisson(mean * rng.exponential(size=20)[codes]), codes) for _ in range(1000)
    ]
    assert np.mean([interval.low <= mean <= interval.high for interval in intervals]) >= 0.93


def test_a_cohort_survives_bad_exams_is_shared_by_jobs_and_resumes(
    cli, untrained, tmp_path, monkeypatch
):
    videos, out = [tmp_path / f"{name}.mpg" for name in "abcd"], tmp_path / "exams"
    videos[0].write_bytes(b"no video")
    synthesize_cohort(tmp_path, 2, 64, 0)
    shutil.copy(tmp_path / "cohort/exam02.mpg", videos[1])
    os.truncate(shutil.copy(tmp_path / "cohort/exam01.mpg", videos[2]), 20_011)
    words = ["screen", *videos, "--model", untrained, "--out", out]

    def states():
        return pd.read_csv(out / "cohort.csv")["state"].tolist()

    assert [row["exam"] for row in cli(*words, "--index", 1)["exams"]] == ["b"]
    assert states() == ["waiting", "complete", "waiting", "waiting"]
    assert not cli(*words, status=3)["complete"]
    assert states() == ["failed", "complete", "incomplete", "failed"]
    reference = pd.DataFrame([("a", 1, 2, "E")], columns=COLUMNS)
    assert "not screened, and are left out: a, d" in str(evaluate_exams(out, reference))
    monkeypatch.setattr(screening, "_process", None)
    cli("screen", videos[1], "--model", untrained, "--out", out, "--threshold", 0.9)
    assert pd.read_csv(out / "cohort.csv")["threshold"].tolist()[1:3] == [0.9, 0.5]
    assert "from 0 to 3" in cli.error(*words, "--index", 4)
    (out / "cohort.csv").write_text("exam,patient\n")
    assert "--overwrite" in cli.error(*words)


def test_any_folder_of_exams_is_scored_and_its_unfinished_ones_are_named(scored, tmp_path):
    done, begun = scored("done", 20, {3: ("E", 0.9)}), scored("begun", 20, {})
    begun.write_record(replace(begun.read_record(), state="started"))
    results = evaluate_exams(tmp_path, pd.DataFrame([("done", 2, 4, "E")], columns=COLUMNS))
    assert (results["exams"], results["found"], results["complete"]) == (1, 1, False)
    assert "left out: begun" in results["notes"][0]
    assert exams_in(done.path) == exams_in(done.record) == ([], [])


def test_exams_with_one_file_name_get_their_folders_names():
    paths = ["w/p1/exam.mpg", "w/p2/EXAM.mpg", "w/p2/other.avi", "w/x.mpg", "w/x.avi"]
    assert exam_names([*map(Path, paths)]) == ["p1-exam", "p2-EXAM", "other", "x-mpg", "x-avi"]
    with pytest.raises(UserError, match="given twice"):
        exam_names([Path("a.mpg"), Path("./a.mpg")])


def test_the_readers_consensus_serves_as_the_reference(scored):
    exam = scored("exam", 12, {3: ("S", 0.9), 11: ("E", 0.8)})
    with pytest.raises(UserError, match="not been read in full"):
        api.evaluate(exam.path, reference="consensus")
    review = Review(exam)
    (reader,) = review.enrol({"annotate": ["selector"]})
    review.answer(reader, 0, 11, ["N"])
    review.answer(reader, 2, 4, ["S"])
    results = api.evaluate(exam.path, reference="consensus")
    assert (results["lesions"], results["found"], results["false_findings"]) == (1, 1, 1)


def test_a_folders_frames_are_not_screened_as_an_exam_each(untrained, study, tmp_path):
    folder = study / "masks"
    with pytest.raises(UserError, match=r"is a single frame.*give its folder"):
        api.screen(folder / "*.png", untrained, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_exams_that_the_model_learned_from_are_named(learned, exported, tmp_path):
    splits = pd.read_csv(learned / "run/splits.csv", dtype=str)
    is_held_out = splits["fold"] == str(HOLDOUT)
    for name, rows in {"seen": splits[~is_held_out], "unseen": splits[is_held_out]}.items():
        (folder := tmp_path / "frames" / name).mkdir(parents=True)
        for number, image in enumerate(rows["image"][:3]):
            shutil.copy(learned / "study" / image, folder / f"{number}.jpg")
    patient = splits["patient"][~is_held_out].iloc[0]
    shutil.copytree(folder, tmp_path / "frames" / patient, ignore=shutil.ignore_patterns("0.jpg"))
    (tmp_path / "out").mkdir()
    shutil.copy(exported, tmp_path / "out/model.onnx")  # spares the run a second export
    rows = api.screen(tmp_path / "frames/*", learned / "run", tmp_path / "out")["exams"]
    assert {row["exam"] for row in rows if row["trained_on"]} == {"seen", patient}
    assert "learned from 3 files" in (tmp_path / "out/seen/report.html").read_text()
    results = evaluate_exams(tmp_path / "out", pd.DataFrame([["seen", 0, 1, "E"]], columns=COLUMNS))
    assert results["trained_on"] == ["seen", patient] and results["notes"][0].startswith("LEAK")
