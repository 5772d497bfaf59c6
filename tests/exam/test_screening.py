import base64
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crohnlab import api
from crohnlab.errors import UserError
from crohnlab.exam import runtime, screening
from crohnlab.exam.folder import ExamFolder
from crohnlab.exam.likeness import UsualFrames
from crohnlab.exam.pictures import decode
from crohnlab.exam.report import unread_places, write_outputs
from crohnlab.exam.resizing import resize_quickly
from crohnlab.exam.screened import ScreenedExam
from crohnlab.files.images import resize_image
from crohnlab.synthetic.frames import draw_frame
from crohnlab.synthetic.video import as_exported, write_video


def test_screening_finds_the_lesions_and_hides_the_text(learned, screened):
    truth = pd.read_csv(learned / "study/exam.csv")["label"] != "N"
    frames, findings = pd.read_csv(screened / "frames.csv"), pd.read_csv(screened / "findings.csv")
    runs = (truth & ~truth.shift(fill_value=False)).cumsum()[truth]
    assert runs.reindex(findings["frame"][: runs.max()]).nunique() >= runs.max() - 1
    assert findings["frames"].sum() == frames["flagged"].sum() > 2 * len(findings)
    kept = decode(ExamFolder(screened).picture(0)[0])
    assert abs(len(kept) - 64) <= 2 and kept[:5, :5].max() < 40 and kept[-5:, :5].max() < 40
    assert "exam.mpg" not in (screened / "report.html").read_text()


def test_an_interrupted_screening_resumes(screen, learned, screened, tmp_path, monkeypatch, cli):
    video, process, seen = learned / "study/exam.mpg", screening._process, []

    def watched(frame, *rest):
        seen.append(frame.number)
        if len(seen) == 300 and max(seen) < 400:
            raise KeyboardInterrupt
        return process(frame, *rest)

    monkeypatch.setattr(screening, "_process", watched)
    cli.text(
        "screen", video, "--model", learned / "model.onnx", "--out", tmp_path / "out", status=130
    )
    assert not (tmp_path / "out/findings.csv").exists()
    assert "interrupted" in cli.error("review", tmp_path / "out")
    seen.clear()
    screen(video)
    assert min(seen) == screening.FRAMES_PER_COMMIT
    for name in ("frames.csv", "findings.csv"):
        assert (tmp_path / "out" / name).read_bytes() == (screened / name).read_bytes()
    assert "another source" in screen(learned / "study/images", status=2)


def test_a_folder_scores_like_predict_and_reports_a_bad_file(screen, cli, learned, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for number, path in enumerate(sorted((learned / "study/images").iterdir())[:40]):
        shutil.copy(path, folder / f"{number}.jpg")
    cli("predict", learned / "run", folder, "--no-dihedral", "--out", tmp_path / "torch.csv")
    cli("predict", learned / "model.onnx", folder, "--out", tmp_path / "onnx.csv")
    expected, found = (pd.read_csv(tmp_path / name) for name in ("torch.csv", "onnx.csv"))
    pd.testing.assert_frame_equal(found, expected, atol=1e-4)
    (folder / "10.jpg").write_bytes(b"broken")
    assert "cannot be read: 10" in screen(folder, status=3)["problems"][0]
    frames, expected = pd.read_csv(tmp_path / "out/frames.csv", index_col=0), expected.drop(10)
    assert frames["image"].to_dict() == expected["image"].to_dict()
    assert (frames["p_N"] - expected["p_N"]).abs().median() < 0.01


@settings(max_examples=20)
@given(st.lists(st.integers(1, 300), min_size=4, max_size=4))
def test_frames_are_resized_as_in_training(sides):
    frame = np.random.default_rng(0).integers(64, 192, (*sides[:2], 3), np.uint8)
    np.testing.assert_allclose(
        resize_quickly(frame, *sides[2:]).astype(int), resize_image(frame, *sides[2:]), atol=2
    )


def test_resizing_clips_beside_a_sharp_edge_as_training_does():
    frame = as_exported(np.full((228, 228, 3), 255, np.uint8), 0)
    found, expected = resize_quickly(frame, 160, 160), resize_image(frame, 160, 160)
    np.testing.assert_allclose(found.astype(int), expected, atol=1)


def test_screening_imports_no_torch_and_leaves_no_telemetry(learned, exported, tmp_path):
    code = "import sys; from crohnlab import api; api.screen(*sys.argv[1:]); assert 'torch' not in sys.modules"  # noqa: E501
    home = {
        "HOME": str(tmp_path),
        "XDG_CACHE_HOME": str(tmp_path / ".cache"),
        "OMP_NUM_THREADS": "1",
    }
    words = [learned / "study/exam.mpg", exported, tmp_path / "out"]
    subprocess.run([sys.executable, "-c", code, *words], env=home, check=True)
    assert not list(tmp_path.rglob("Microsoft"))


def test_the_threshold_changes_without_scoring_again(
    screen, learned, screened, held_out, assert_achieves, tmp_path, monkeypatch
):
    video, out = learned / "study/exam.mpg", shutil.copytree(screened, tmp_path / "out")
    monkeypatch.setattr(screening, "_process", None)

    def check(*options):
        result = screen(video, *options)
        point, frames = result["operating_point"], pd.read_csv(out / "frames.csv")
        assert_achieves(point)
        assert (frames["flagged"] != (1 - frames["p_N"] >= result["threshold"])).sum() == 0
        assert ScreenedExam(ExamFolder(out)).flagged.sum() == result["flagged"]
        assert pd.read_csv(out / "findings.csv")["frames"].sum() == result["flagged"]
        return result

    sensitive = check("--sensitivity", 0.99)
    assert sensitive["operating_point"]["sensitivity"]["value"] >= 0.99
    assert (held_out.query("lesion")["score"] > sensitive["threshold"] + 1e-5).mean() < 0.99
    assert "nearest threshold measured" in " ".join(check("--threshold", 0.87654)["method"])
    assert check()["threshold"] == 0.5
    assert (out / "findings.csv").read_bytes() == (screened / "findings.csv").read_bytes()
    assert "not both" in screen(video, "--sensitivity", 0.9, "--threshold", 0.5, status=2)
    assert "from 0.01 to 1" in screen(video, "--sensitivity", 95, status=2)


def test_an_exam_from_another_camera_is_called_unlike_and_keeps_every_frame(
    screen, learned, exported, tmp_path
):
    stills = sorted((learned / "study/images").iterdir())[-80:]  # two of its own patients
    (tmp_path / "alike").mkdir()
    for still in stills:
        shutil.copy(still, tmp_path / "alike")
    assert api.screen(tmp_path / "alike", exported, tmp_path / "exam")["unlike_training"] is False
    views = (draw_frame("N", 64, np.array([0.45, 0.5, 0.55]), [n])[0] for n in range(100))
    write_video(tmp_path / "grey.mpg", (as_exported(view, 0) for view in views))
    result = screen(tmp_path / "grey.mpg")
    assert result["unlike_training"] and result["frames"] == 100
    assert "looks unlike" in (tmp_path / "out/report.html").read_text()


def test_new_patients_of_the_same_kind_are_seldom_called_unlike():
    rng = np.random.default_rng(0)

    def patient(frames, shift=0.0):
        return rng.normal(size=(frames, 16)) + 0.5 * rng.normal(size=16) + shift

    usual = UsualFrames.fit(np.vstack([patient(30) for _ in range(30)]), np.arange(900) // 30)
    for frames in (25, 1000):
        alarms = [usual.unlikeness(patient(frames), np.zeros(frames)) > 1 for _ in range(200)]
        assert np.mean(alarms) < 0.15
    lingering = [patient(25).repeat(8, axis=0) for _ in range(200)]  # as a video does on a scene
    assert np.mean([usual.unlikeness(video, np.zeros(200)) > 1 for video in lingering]) < 0.15
    assert usual.unlikeness(patient(100, shift=1.5), np.ones(100)) > 1
    assert usual.unlikeness(patient(5), np.zeros(5)) is None
    assert UsualFrames.fit(patient(100), np.arange(100)) is None


def test_the_report_marks_what_was_not_read_and_what_it_does_not_picture(scored):
    calls = {10 * n: ("AU", 0.99 - n / 1000) for n in range(60)} | {610: ("S", 0.67)}
    folder = scored("exam", 620, calls, lost=[301, 302], problems=["Lost."], unread=[(620, 700)])
    exam = ScreenedExam(folder)
    assert unread_places(exam) == [(301, 302), (620, 700)]
    write_outputs(exam, "cpu")
    page = folder.report.read_text()
    assert "Only 49 of the 61 findings are pictured" in page and page.count("image/jpeg") == 49
    assert "61. S (67%), frame 610 at 2:02.0" in page
    assert (
        'id="not-read"' in base64.b64decode(re.search(r'svg\+xml;base64,([^"]+)', page)[1]).decode()
    )


def test_a_gpu_that_is_asked_for_and_absent_is_refused(screen, learned, tmp_path, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [runtime.CPU])
    video = learned / "study/exam.mpg"
    assert "onnxruntime-gpu" in screen(video, "--device", "cuda:1", status=2)
    assert "Give auto, cpu" in screen(video, "--device", "tpu", status=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("loads", [True, False])
def test_the_runtime_never_falls_back_to_the_cpu_in_silence(monkeypatch, loads):
    """With a stand-in for the GPU build, which offers CUDA even where its libraries are missing."""
    warnings = []

    def session(model, options, providers, enable_fallback):
        assert not enable_fallback
        names = [name if isinstance(name, str) else name[0] for name in providers]
        return SimpleNamespace(
            asked=providers, get_providers=lambda: names if loads else names[-1:]
        )

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [runtime.CUDA, runtime.CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    monkeypatch.setattr(runtime.log, "warning", lambda *words: warnings.append(words))
    assert runtime.open_session(b"", "auto")[1] == ("cuda" if loads else "cpu")
    assert len(warnings) == (0 if loads else 1)
    if loads:
        asked = runtime.open_session(b"", "cuda:2")[0].asked[0]
        assert asked == (runtime.CUDA, {"device_id": "2", "use_tf32": "0"})
    else:
        with pytest.raises(UserError, match="could not be loaded"):
            runtime.open_session(b"", "cuda")
