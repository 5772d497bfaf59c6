import os
from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest

from crohnlab.exam.folder import ExamFolder
from crohnlab.exam.pictures import decode
from crohnlab.exam.screening import prepare_exam

COUNT, BITS = 200, 8
CLIPS = {
    "mpeg2.mpg": ("mpeg2video", {"bf": "2"}),
    "h264.mp4": ("libx264", {"bf": "3", "g": "50"}),
    "variable.mp4": ("libx264", {"bf": "2"}),
    "variable.mkv": ("libx264", {}),
    "variable.avi": ("mpeg4", {"qmax": "3"}),
    "mpeg4.avi": ("mpeg4", {"qmax": "3"}),
    "h264.avi": ("libx264", {"bf": "3", "b_strategy": "0"}),
}


@pytest.fixture
def model(untrained):
    return untrained


def ticks(name):
    steps = np.random.default_rng(0).integers(1, 6 if "variable" in name else 2, COUNT)
    return np.cumsum(steps) - steps[0]


def write_clip(path, codec=None, options=None):
    """Each frame shows its own index, as eight bright or dim bars."""
    codec, options = (codec, options) if codec else CLIPS[path.name]
    index_first = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(path, "w", options=index_first) as container:
        container.metadata["title"] = "Ileon"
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


@pytest.mark.parametrize("name", CLIPS)
def test_frame_numbers_and_times_are_exact(screen, tmp_path, name):
    assert screen(write_clip(tmp_path / name), "--whole-frame")["complete"]
    frames = pd.read_csv(tmp_path / "out/frames.csv")
    assert frames["frame"].tolist() == drawn_indices(tmp_path / "out") == list(range(COUNT))
    slack = 0.1 if name.endswith(".mpg") else 1e-3  # MPEG stamps only some of its frames
    np.testing.assert_allclose(frames["time_s"], ticks(name) / 25, atol=slack)


def test_a_title_that_is_not_utf8_does_not_stop_a_video(screen, tmp_path):
    content = (clip := write_clip(tmp_path / "mpeg4.avi")).read_bytes()
    assert b"Ileon" in content
    clip.write_bytes(content.replace(b"Ileon", "Iléon".encode("latin-1")))
    assert screen(clip, "--whole-frame")["frames"] == COUNT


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


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("raw.m2v", "mpeg2video", {"bf": "2"}),
        (
            "declared-rate.m2v",
            "mpeg2video",
            {"b": "50k", "maxrate": "50k", "bufsize": "2M", "qmax": "3"},
        ),
        ("raw.h264", "libx264", {}),
    ],
)
def test_a_raw_stream_is_read_whole(tmp_path, name, codec, options):
    exam = prepare_exam(write_clip(tmp_path / name, codec, options), tmp_path / "out", True)
    assert exam.read_record().state == "complete"
    assert drawn_indices(exam.path) == list(range(COUNT))


def test_time_goes_on_where_two_files_were_joined(tmp_path):
    (tmp_path / "joined.mpg").write_bytes(2 * write_clip(tmp_path / "mpeg2.mpg").read_bytes())
    times = prepare_exam(tmp_path / "joined.mpg", tmp_path / "out", True).scores().frames["time_s"]
    assert times.is_monotonic_increasing
    np.testing.assert_allclose(times, np.arange(2 * COUNT) / 25, atol=0.2)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_frames_are_turned_as_a_player_shows_them(tmp_path, turns, mirrored):
    pixels = np.full((32, 48, 3), 60, np.uint8)
    pixels[:16, :16] = 220
    with av.open(tmp_path / "clip.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, width=48, height=32)
        stream.set_display_rotation(90 * turns, hflip=mirrored)  # anticlockwise, then flipped
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(pixels)), *stream.encode()])
    kept = decode(prepare_exam(tmp_path / "clip.mp4", tmp_path / "out", True).picture(0)[0])
    expected = np.rot90(pixels, turns)[:, :: -1 if mirrored else 1]
    np.testing.assert_array_equal(kept > 140, expected > 140)


def test_a_second_camera_in_the_file_is_reported(tmp_path):
    with av.open(tmp_path / "two.mkv", "w") as container:
        for stream in [container.add_stream("mpeg4", 25, width=32, height=32) for _ in range(2)]:
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 99, np.uint8))
            container.mux([*stream.encode(frame), *stream.encode()])
    record = prepare_exam(tmp_path / "two.mkv", tmp_path / "out", True).read_record()
    assert record.state == "incomplete" and "2 video tracks" in record.problems[0]


def test_a_matroska_file_that_lacks_under_a_second_is_incomplete(tmp_path):
    clip = write_clip(tmp_path / "clip.mkv", "libx264", {"bf": "0"})
    assert prepare_exam(clip, tmp_path / "whole", True).read_record().state == "complete"
    os.truncate(clip, int(0.95 * clip.stat().st_size))
    record = prepare_exam(clip, tmp_path / "cut", True).read_record()
    assert record.state == "incomplete" and COUNT - 25 < record.frames < COUNT
