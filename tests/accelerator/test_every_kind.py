"""Each model kind on the accelerator, against the CPU. `make test-gpu` runs this file.

With no accelerator the CPU takes its place, so that these tests cannot rot.
"""

import json
import os

import numpy as np
import pandas as pd
import pytest

from crohnlab.models.hardware import choose_device
from crohnlab.training.classification import ClassificationTask

KINDS = {
    "classifier": [],
    "glimpse": ["glimpse.size=8", "glimpse.stage=0", "glimpse.width=16", "glimpse.steps=2"],
    "reactive-bias": ["model.name=test_vit", "model.init_args.depth=2"],
    "guided": [],
    "nin": ["family.width=8"],
    "vgg-unet": ["family.width=4", "family.segmentation=0.3"],
}


@pytest.fixture(scope="module")
def device():
    return choose_device(os.environ.get("CROHNLAB_TEST_DEVICE", "auto")).type


@pytest.mark.parametrize("kind", KINDS)
def test_it_trains_resumes_predicts_explains_measures_and_exports(
    cli, tiny, study, tmp_path, monkeypatch, device, kind
):
    fit = ["fit", *tiny, f"model.kind={kind}", *KINDS[kind], "data.folds=1", "data.train_size=48"]
    fit += ["model.keep_initial=true", f"trainer.accelerator={device}"]
    run, whole = tmp_path / "run", tmp_path / "whole"

    def interrupt(task, *_):
        if task.current_epoch == 1:
            raise KeyboardInterrupt

    cli(*fit, f"out={whole}")
    with monkeypatch.context() as patch:
        patch.setattr(ClassificationTask, "on_train_batch_start", interrupt)
        cli.text(*fit, f"out={run}", status=130)
    cli(*fit, f"out={run}")
    done = json.loads((run / "fold1/done.json").read_text())
    assert (done["device"], done["resumed"]) == (device, True)
    tolerance = 0 if device == "cpu" else 0.02  # some GPU kernels have no deterministic form
    np.testing.assert_allclose(
        *(scores(path / "predictions.csv") for path in (run, whole)), atol=tolerance, rtol=0
    )

    images = sorted((study / "gaze/stimuli").iterdir())[:3]
    results = {}
    for where in {device, "cpu"}:
        (run / "fold1/complexity.json").unlink(missing_ok=True)
        out, on = tmp_path / where, ["--device", where]
        cli("predict", run, *images, "--out", out / "scores.csv", *on)
        cli("explain", run, *images, "--methods", "gradients", "--out", out / "maps", *on)
        (measures,) = cli("complexity", "measure", run, "--out", out / "measures.csv", *on)[
            "models"
        ]
        maps = [np.load(path) for path in sorted((out / "maps/gradients").glob("*.npy"))]
        assert len(maps) == 3 and np.ptp(maps) > 0 and measures["fro_dist"] > 0
        results[where] = scores(out / "scores.csv"), maps / np.max(maps), measures["fro_dist"]
    for ours, on_cpu, tolerance in zip(
        results[device], results["cpu"], (1e-4, 2e-2, 1e-3), strict=True
    ):
        np.testing.assert_allclose(ours, on_cpu, rtol=tolerance, atol=tolerance)

    cli("export", run, "--out", tmp_path / "model.onnx", "--device", device)
    cli("predict", tmp_path / "model.onnx", *images, "--out", tmp_path / "exported.csv")
    np.testing.assert_allclose(scores(tmp_path / "exported.csv"), results["cpu"][0], atol=1e-3)


def scores(path):
    return pd.read_csv(path).filter(like="p_").to_numpy()
