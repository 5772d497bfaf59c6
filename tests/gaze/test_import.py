import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crohnlab.gaze.detection import Thresholds, detect_fixations
from crohnlab.gaze.geometry import Display, pixels_per_degree

SCREEN = ["--screen", "1920x1080", "--screen-cm", "52.7x29.6", "--distance-cm", 60]
# Each file: the central cross at onset, a loss of tracking, a fixation at (700, 300), one outside.
PATH = [(960, 540)] * 12 + [(0, 0)] * 12 + [(700, 300)] * 12 + [(10, 10)] * 12
TIMES = [round(1000 + step * 1000 / 60) for step in range(len(PATH))]
FILES = {
    "tribe.tsv": "timestamp\ttime\tfix\tstate\trawx\trawy\nMSG\tt\t1000\timage_on\nMSG\tt\t1000\ta.png\n"
    + "".join(
        f"t\t{t}\tTrue\t{7 if x else 8}\t{x}\t{y}\n" for t, (x, y) in zip(TIMES, PATH, strict=True)
    ),
    "link.asc": "MSG 1 TRIALID 1\nMSG 2 !V IMGLOAD CENTER pics\\a.png 960 540\nSTART 5 LEFT RIGHT EVENTS\n"
    "MSG 110 10 SYNCTIME\nEFIX L 10 60 50 900 500 1\nEFIX L 70 300 230 960 540 1\nEFIX L 310 350 40 . . 0\n"
    "EFIX L 400 600 200 700 300 1\nEFIX R 402 600 198 705 305 1\nEFIX L 650 800 150 10 10 1\nEND 900\n",
    "viewer.txt": "RECORDING_SESSION_LABEL\timage\tCURRENT_FIX_X\tCURRENT_FIX_Y\tCURRENT_FIX_DURATION\n"
    "o\ta.png\t960\t540\t200\no\ta.png\t.\t.\t.\no\ta.png\t700\t300\t200\no\ta.png\t10\t10\t200\n",
    "tobii.tsv": "Participant name\tSensor\tPresented Media name\tEye movement type\tEye movement type index\t"
    "Gaze event duration\tFixation point X [DACS px]\tFixation point Y [DACS px]\n"
    "o\tEye Tracker\ta.png\tFixation\t1\t200\t960\t540\no\tEye Tracker\ta.png\tEyesNotFound\t1\t90\t\t\n"
    + "o\tEye Tracker\ta.png\tFixation\t2\t200,0\t700,0\t300\n" * 3
    + "o\tMouse\ta.png\tFixation\t9\t5\t800\t400\no\tEye Tracker\ta.png\tFixation\t3\t200\t10\t10\n",
    "point.csv": "MEDIA_NAME,TIME(2026/02/20),FPOGX,FPOGY,FPOGS,FPOGD,FPOGID,FPOGV\na.png,1,0.5,0.5,0,0.2,1,1\n"
    f"a.png,1,0.4,0.4,0.2,0.1,2,0\na.png,1,0.4,0.3,0.4,0.1,3,1\na.png,1,{700 / 1920},{300 / 1080},0.4,0.2,3,1\n"
    "a.png,1,0.01,0.01,0.7,0.2,4,1\n",
    "own.csv": "Picture;Clock;GX;GY\n"
    + "".join(f"A;{t};{x};{y}\n" for t, (x, y) in zip(TIMES, PATH, strict=True)),
}


@pytest.fixture
def stimuli(tmp_path):
    (tmp_path / "stimuli").mkdir()
    Image.new("RGB", (640, 640)).save(tmp_path / "stimuli/a.png")
    return tmp_path / "stimuli"


@pytest.mark.parametrize("name", FILES)
def test_every_tracker_gives_the_one_real_fixation(cli, tmp_path, stimuli, name):
    (tmp_path / name).write_text(FILES[name])
    columns = ["--column", "image=Picture", "time_ms=Clock", "x=GX", "y=GY"] * (name == "own.csv")
    found = cli(
        "gaze",
        "import",
        tmp_path / name,
        "--out",
        tmp_path / "s",
        "--stimuli",
        stimuli,
        *SCREEN,
        *columns,
    )
    fixations = pd.read_csv(tmp_path / "s/fixations.csv")
    assert fixations[["image", "x", "y"]].to_numpy().tolist() == [["a.png", 60, 80]]
    assert fixations["duration_ms"][0] == pytest.approx(200, abs=2)
    assert [found["observers"][0][key] for key in ("at_onset", "outside")] == [1, 1]
    assert cli("gaze", "score", tmp_path / "s", "--out", tmp_path / "scores.csv")["trials"] == 1


def test_missing_geometry_and_unknown_images_are_explained(cli, tmp_path, stimuli):
    (tmp_path / "t.tsv").write_text(FILES["tribe.tsv"].replace("a.png", "b.png"))
    command = ["gaze", "import", tmp_path / "t.tsv", "--out", tmp_path / "s"]
    assert "--screen 1920x1080" in cli.error(*command)
    assert "--pixels-per-degree" in cli.error(*command, *SCREEN[:2])
    assert "The files name b.png" in cli.error(*command, *SCREEN, "--stimuli", stimuli)
    assert not (tmp_path / "s").exists()


def test_the_thesiss_screen_and_a_scaled_stimulus():
    assert pixels_per_degree((1920, 1080), (52.7, 29.6), 60) == pytest.approx(38.15, abs=0.01)
    corners = np.array([[420, 0], [1500, 1080]])
    assert Display((1920, 1080), "fit").to_image(corners, (320, 320)).tolist() == [
        [0, 0],
        [320, 320],
    ]


@given(st.sampled_from([30, 60, 250, 1000]), st.integers(0, 1000))
def test_detection_goes_by_time_at_any_rate(rate, seed):
    rng = np.random.default_rng(seed)
    times = np.arange(0, 900, 1000 / rate).round()
    places = np.array([[100, 100], [400, 120], [250, 500]])
    samples = np.column_stack(
        [times, places[(times // 300).astype(int)] + rng.uniform(-5, 5, (len(times), 2))]
    )
    samples[len(times) // 2, 1:] = np.nan
    found = detect_fixations(samples, 38, Thresholds())
    assert found[:, 2:] == pytest.approx(places, abs=4)
    assert found[:, 1] == pytest.approx(300, abs=3)


def test_real_tracker_files_import_or_are_refused_with_their_cause(cli, reference, tmp_path):
    for path in sorted(
        set((reference / "trackers").iterdir()) - {reference / "trackers/SOURCE.md"}
    ):
        command = ["gaze", "import", path, "--out", tmp_path / path.stem, *SCREEN, "--keep-first"]
        if "header_only" in path.name:
            assert "no rows" in cli.error(*command)
            continue
        cli(*command)
        fixations = pd.read_csv(tmp_path / path.stem / "fixations.csv")
        assert (fixations[["x", "y"]].max(axis=1) > 20).all()
        assert "binocular" not in path.name or len(fixations) == 2
