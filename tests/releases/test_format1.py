"""What commit c7ead5b stored must open, whole, in every later version.

format1.zip holds a synthetic study and what that release made of it; make_format1.py made it.
"""

import json
import shutil
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from serving import serving

STORED_AT = "/format1"
KINDS = ["classifier", "glimpse", "reactive-bias", "nin", "vgg-unet"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The release's folder as the working folder. Gives the figures that the release printed."""
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), tmp_path)
    for path in [*tmp_path.rglob("*.yaml"), *tmp_path.rglob("*.json")]:
        path.write_text(path.read_text().replace(STORED_AT, str(tmp_path)))
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected/results.json").read_text())


def assert_same_table(path, expected, tolerance=1e-4):
    """Later versions may add columns, and may lose none."""
    wanted = pd.read_csv(expected)
    pd.testing.assert_frame_equal(pd.read_csv(path)[wanted.columns], wanted, atol=tolerance)


@pytest.mark.parametrize("kind", KINDS)
def test_a_finished_run_predicts_reports_and_keeps_its_maps(stored, cli, kind):
    before = json.loads(Path(kind, "metrics.json").read_text())
    weights = Path(kind, "fold1/model.safetensors").read_bytes()
    cli("predict", kind, "study/gaze/stimuli", "--out", "now.csv")
    assert_same_table("now.csv", f"expected/{kind}.csv")
    after = cli("fit", "--config", f"{kind}/config.yaml")
    assert Path(kind, "fold1/model.safetensors").read_bytes() == weights
    assert after["confusion"] == before["confusion"]
    assert after["binary"]["auroc"]["value"] == pytest.approx(before["binary"]["auroc"]["value"])
    assert "Over the epochs" in Path(kind, "report.html").read_text()
    cli("gaze", "score", "study/gaze", "--maps", kind, "--metrics", "nss", "--out", "scores.csv")
    assert "gradients" in set(pd.read_csv("scores.csv")["source"])


@pytest.mark.parametrize("name", ["stopped", "stopped-glimpse"])
def test_a_run_stopped_in_mid_fold_ends_as_if_left_alone(stored, cli, name):
    cli("fit", "--config", f"{name}/config.yaml")
    assert json.loads(Path(name, "fold1/done.json").read_text())["resumed"]
    assert_same_table(f"{name}/predictions.csv", f"expected/{name}.csv", tolerance=5e-3)


def test_a_sweep_keeps_its_runs_and_measures(stored, cli):
    rows = cli("table", "sweep")["own_labels"]
    assert rows.keys() == stored["table"]["own_labels"].keys()
    for name, before in stored["table"]["own_labels"].items():
        assert rows[name]["seeds"] == 2
        assert rows[name]["binary"]["auroc"]["value"] == pytest.approx(
            before["binary"]["auroc"]["value"]
        )
    now, before = cli("complexity", "measure", "sweep")["models"], stored["complexity"]["models"]
    assert [model["fro_dist"] for model in now] == pytest.approx(
        [model["fro_dist"] for model in before], rel=1e-4
    )


def test_an_exported_model_predicts_and_screens(stored, cli):
    cli("predict", "model.onnx", "study/gaze/stimuli", "--out", "now.csv")
    assert_same_table("now.csv", "expected/classifier.csv", tolerance=1e-3)
    before = shutil.copy("exam/frames.csv", "before.csv")
    assert cli("screen", "study/exam.mpg", "--model", "model.onnx", "--out", "exam")["complete"]
    scores = [pd.read_csv(path).filter(regex="^(frame|p_)") for path in ("exam/frames.csv", before)]
    pd.testing.assert_frame_equal(*scores)


def test_explained_maps_score_the_same_against_the_gaze_study(stored, cli):
    cli("gaze", "score", "study/gaze", "--maps", "explained", "--out", "scores.csv")
    assert_same_table("scores.csv", "expected/gaze.csv")


def test_an_exam_keeps_its_readings_mask_score_and_links(stored, cli):
    cli("review", "exam", "--export", "again")
    for table in ("readings.csv", "manifest.csv"):
        assert_same_table(f"again/{table}", f"read-study/{table}")
    (mask,) = Path("read-study/masks").rglob("*.png")
    again = Path("again", mask.relative_to("read-study"))
    np.testing.assert_array_equal(Image.open(again), Image.open(mask))
    annotations = " ".join(path.read_text() for path in Path("again/annotations").rglob("*.json"))
    assert all(text in annotations for text in ("cecdai", "two lesions", "bubbles", "settled"))
    with serving(Path("exam").absolute()) as (links, _):
        for name, secret in stored["secrets"].items():
            assert secret in links[name]
            assert httpx.get(links[name], trust_env=False, follow_redirects=True).status_code == 200
