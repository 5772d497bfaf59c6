import os
import shutil
import subprocess
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from crohnlab.exam import screening
from crohnlab.exam.field_of_view import find_field_of_view
from crohnlab.exam.folder import ExamFolder
from crohnlab.exam.model import ExportedModel
from crohnlab.exam.pictures import decode
from crohnlab.files.images import load_image
from crohnlab.synthetic.frames import draw_frame
from crohnlab.synthetic.video import as_exported

COUNT, BITS = 200, 8
CLIPS = {
    "mpeg2.mpg": ("mpeg2video", {"bf": "2"}),
    "h264.mp4": ("libx264", {"bf": "3", "g": "50"}),
    "variable.mp4": ("libx264", {"bf": "2"}),
    "variable.mkv": ("libx264", {}),
    "variable.avi": ("mpeg4", {"qmax": "3"}),
    "mpeg4.avi": ("mpeg4", {"qmax": "3"}),
}


def ticks(name):
    steps = np.random.default_rng(0).integers(1, 6 if "variable" in name else 2, COUNT)
    return np.cumsum(steps) - steps[0]


def write_clip(path):
    """Each frame shows its own index, as eight bright or dim bars."""
    codec, options = CLIPS[path.name]
    index_first = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(path, "w", options=index_first) as container:
        stream = container.add_stream(codec, 25, options, width=128, height=128)
        for index, tick in enumerate(ticks(path.name)):
            bars = np.array([90 + 130 * (index >> bit & 1) for bit in range(BITS)], np.uint8)
            noise = np.random.default_rng(index).integers(0, 30, (128, 128, 3), np.uint8)
            frame = av.VideoFrame.from_ndarray(noise + bars.repeat(16)[None, :, None], "rgb24")
            frame.pts, frame.time_base = int(tick), Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def drawn_indices(out):
    exam = ExamFolder(out)
    bars = [decode(exam.picture(n)[0]).reshape(128, BITS, -1).mean((0, 2)) for n in exam.numbers()]
    return ((np.array(bars) > 170) @ 2 ** np.arange(BITS)).tolist()


@pytest.fixture
def screen(cli, exported, tmp_path):
    def run(source, *options, status=0):
        words = ["screen", source, "--model", exported, "--out", tmp_path / "out", *options]
        return cli.error(*words) if status == 2 else cli(*words, status=status)

    return run


@pytest.mark.parametrize("name", CLIPS)
def test_frame_numbers_and_times_are_exact(screen, tmp_path, name):
    assert screen(write_clip(tmp_path / name), "--whole-frame")["complete"]
    frames = pd.read_csv(tmp_path / "out/frames.csv")
    assert frames["frame"].tolist() == drawn_indices(tmp_path / "out") == list(range(COUNT))
    slack = 0.1 if name.endswith(".mpg") else 1e-3  # MPEG stamps only some of its frames
    np.testing.assert_allclose(frames["time_s"], ticks(name) / 25, atol=slack)


@pytest.mark.parametrize("share", [0.37, 0.9])
@pytest.mark.parametrize("name", CLIPS)
def test_a_truncated_video_is_incomplete_and_keeps_its_frames(screen, tmp_path, name, share):
    clip = write_clip(tmp_path / name)
    os.truncate(clip, int(share * clip.stat().st_size))
    found = screen(clip, "--whole-frame", status=3)
    assert not found["complete"] and found["problems"] and 20 < found["frames"] < COUNT
    assert len(pd.read_csv(tmp_path / "out/frames.csv")) == found["frames"]
    assert drawn_indices(tmp_path / "out")[:-4] == list(range(found["frames"] - 4))
    for output in ("report.html", "findings.csv"):
        assert "INCOMPLETE" in (tmp_path / "out" / output).read_text()
    screen(clip, "--whole-frame", status=3)


def test_sources_that_cannot_be_read(screen, tmp_path):
    (tmp_path / "exam.GVF").write_bytes(b"x")
    assert "export the video as MPEG" in screen(tmp_path / "exam.GVF", status=2)
    write_clip(tmp_path / "mpeg4.avi")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile mpeg4.avi\n")
    assert "not an MPEG, AVI or MP4" in screen(tmp_path / "list.mp4", status=2)
    assert "is missing" in screen(tmp_path / "none.mp4", status=2)
    assert not (tmp_path / "out").exists()


def test_screening_finds_the_lesions_and_hides_the_text(learned, screened):
    truth = pd.read_csv(learned / "study/exam.csv")["label"] != "N"
    frames, findings = pd.read_csv(screened / "frames.csv"), pd.read_csv(screened / "findings.csv")
    runs = (truth & ~truth.shift(fill_value=False)).cumsum()[truth]
    assert runs.reindex(findings["frame"][: runs.max()]).nunique() >= runs.max() - 1
    assert findings["frames"].sum() == frames["flagged"].sum() > 2 * len(findings)
    kept = decode(ExamFolder(screened).picture(0)[0])
    assert abs(len(kept) - 64) <= 2 and kept[:5, :5].max() < 40 and kept[-5:, :5].max() < 40
    assert "exam.mpg" not in (screened / "report.html").read_text()


@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize("boxed", [False, True])
def test_the_field_of_view_leaves_out_text_and_labels(count, boxed):
    colour = np.array([0.7, 0.42, 0.27])
    clean = [draw_frame("N", 512, colour, [n])[0] for n in range(count)]
    frames = [as_exported(view, 997 * n) for n, view in enumerate(clean)]
    for frame in frames:
        cv2.putText(frame, "NAME", (34, 62), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 3)
        if boxed:
            frame[:70, -110:] = 255
    field = find_field_of_view(frames)
    np.testing.assert_allclose(field.box, (32, 32, 544, 544), atol=2)
    cut = field.cut(frames[0]).astype(int)
    assert not cut[:50, :70].any() and not cut[:50, -70:].any()
    assert cut.sum() > 0.995 * clean[0].sum()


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
    cli("screen", video, "--model", learned / "model.onnx", "--out", screened)
    assert min(seen) == screening.FRAMES_PER_COMMIT
    for name in ("frames.csv", "findings.csv"):
        assert (tmp_path / "out" / name).read_bytes() == (screened / name).read_bytes()
    assert "another source" in screen(write_clip(tmp_path / "h264.mp4"), status=2)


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


def test_the_export_carries_its_card_and_its_map_is_the_class_activation_map(learned, exported):
    model = ExportedModel(exported)
    assert (model.card.folds, model.card.negative, model.card.threshold) == ([1, 2], "N", 0.5)
    assert os.fsencode(sys.prefix) not in exported.read_bytes()
    outputs = model(load_image(learned / "study/images/00001.jpg", model.card.size))
    # With average pooling and a linear head, a map's mean is its class's logit.
    pooled, logits = (
        outputs["activation"].mean((1, 2)),
        np.log(outputs["fold_probabilities"]).mean(0),
    )
    np.testing.assert_allclose(pooled - pooled[0], logits - logits[0], atol=1e-3)


def test_int8_is_kept_only_if_its_accuracy_holds(cli, learned, tmp_path, monkeypatch):
    from crohnlab.exam import export

    words = ["export", learned / "run", "--fold", 1, "--int8", "--out"]
    check = cli(*words, tmp_path / "good.onnx")["check"]
    assert check["held_out_frames"] > 100 and check["largest_difference"] > 1e-4
    assert check["exported"]["accuracy"] >= check["checkpoint"]["accuracy"] - 0.01
    quantise = export._quantise
    grey = np.full((64, 64, 3), (124, 116, 104), np.uint8)
    monkeypatch.setattr(export, "_quantise", lambda path, _: quantise(path, [grey]))
    assert "falls from" in cli.error(*words, tmp_path / "bad.onnx")
    assert not (tmp_path / "bad.onnx").exists()


def test_a_run_whose_frames_moved_is_exported_by_screen(cli, own_study, tiny, tmp_path):
    cli("fit", *tiny, f"data.root={own_study}", "data.folds=1", f"out={tmp_path / 'run'}")
    frames = shutil.move(own_study / "images", tmp_path / "frames")
    assert (
        cli("screen", frames, "--model", tmp_path / "run", "--out", tmp_path / "out")["frames"]
        == 180
    )
    assert "checked on noise" in cli.log
    assert "without --int8" in cli.error(
        "export", tmp_path / "run", "--int8", "--out", tmp_path / "q.onnx"
    )
    Image.new("RGB", (8, 8)).save(tmp_path / "x.onnx", "PNG")
    assert "not a model" in cli.error(
        "predict", tmp_path / "x.onnx", frames, "--out", tmp_path / "p.csv"
    )


def test_mucosa_that_rests_is_not_masked():
    view = draw_frame("N", 256, np.array([0.7, 0.42, 0.27]), [0])[0]
    frames = [as_exported(view, number) for number in range(32)]
    for number, frame in enumerate(frames):
        frame[90:200, 90:200] = 100 + 4 * number
    np.testing.assert_allclose(find_field_of_view(frames).box, (16, 16, 272, 272), atol=2)
