import json
import shutil

import pandas as pd
import pytest
import safetensors.torch
import timm
import torch

from crohnlab.models.classifier import load_classifier


def test_a_run_is_no_start_for_folds_whose_test_frames_it_learned(cli, tiny, run, tmp_path):
    fit = ["fit", *tiny, f"model.weights={run / 'fold2'}", f"out={tmp_path / 'run'}"]
    message = cli.error(*fit)
    assert "60 frames and 4 patients" in message and "data.folds=2" in message
    assert "is a whole run" in cli.error(*fit, f"model.weights={run}")
    assert "fold 1" in cli.error("sweep", *fit[1:], "sweep.seed=[0]")
    assert not (tmp_path / "run").exists()
    cli(*fit, "data.folds=2", "model.freeze=backbone", "model.keep_initial=true")
    source, start, end = (
        load_classifier(path).state_dict()
        for path in (
            run / "fold2/model.safetensors",
            tmp_path / "run/fold2/initial.safetensors",
            tmp_path / "run/fold2/model.safetensors",
        )
    )
    changed = [
        {name for name in source if not source[name].equal(now[name])} for now in (start, end)
    ]
    assert all(name.endswith("num_batches_tracked") for name in changed[0])
    assert changed[1] - changed[0] == {"backbone.fc.weight", "backbone.fc.bias"}
    later = [f"model.weights={tmp_path / 'run/fold2'}", f"out={tmp_path / 'later'}"]
    assert "learned from" in cli.error("fit", *tiny, *later, "data.folds=1")


def test_other_frames_of_the_same_patients_are_a_leak_too(cli, tiny, run, own_study, tmp_path):
    for image in (own_study / "images").iterdir():
        image.write_bytes(image.read_bytes() + b"\0")
    settings = [f"data.root={own_study}", f"model.weights={run / 'fold2'}", f"out={tmp_path / 'r'}"]
    assert "learned from 4 patients" in cli.error("fit", *tiny, *settings)


def test_a_file_brings_no_connection_and_cannot_be_swapped(cli, tiny, tmp_path, monkeypatch):
    def save(path):
        safetensors.torch.save_file(timm.create_model("test_resnet").state_dict(), path)

    save(path := tmp_path / "start.safetensors")
    monkeypatch.setattr(timm.models._builder, "load_pretrained", lambda *_, **__: 1 / 0)
    own = ["model.pretrained=true", "model.mean=[0.5,0.4,0.3]", "model.std=[0.2,0.2,0.1]"]
    fit = ["fit", *tiny, *own, f"out={tmp_path / 'run'}"]
    cli(*fit, f"model.weights={path}", "data.folds=1")
    network = load_classifier(tmp_path / "run/fold1/model.safetensors")
    assert network.normalise(torch.zeros(1, 1, 1, 3)).flatten().tolist() == pytest.approx(
        [-2.5, -2, -3]
    )
    assert "start.safetensors" in (tmp_path / "run/report.html").read_text()
    assert "model.weights was" in cli.error(*fit)
    moved = shutil.copy(path, tmp_path / "moved.safetensors")
    save(path)
    assert "model.weights changed" in cli.error(*fit, f"model.weights={path}")
    cli(*fit, f"model.weights={moved}", "data.folds=2")


def test_the_final_model_learns_from_all_but_the_holdout(cli, tiny, study, tmp_path):
    fit = ["fit", *tiny, "data.holdout=0.15", "trainer.max_epochs=3", f"out={tmp_path}"]
    cli(*fit, "model.final=true", "data.folds=1,2")
    assert "once every fold is finished" in cli.log and not (tmp_path / "final").exists()
    before = cli(*fit)
    after = cli(*fit, "model.final=true")
    assert after["binary"] == before["binary"]
    splits = pd.read_csv(tmp_path / "splits.csv")
    *folds, final = (
        json.loads((tmp_path / name / "done.json").read_text())
        for name in ("fold1", "fold2", "fold3", "final")
    )
    assert final["frames"]["train"] == (splits["fold"] > 0).sum()
    assert final["epochs"] == sorted(fold["tested_epoch"] for fold in folds)[1]
    held = pd.read_csv(tmp_path / "final/holdout.csv")
    assert held["image"].tolist() == splits.query("fold == 0")["image"].tolist()
    cli("predict", tmp_path, study / held["image"][0], "--out", tmp_path / "new.csv")
    assert pd.read_csv(tmp_path / "new.csv")["p_N"][0] == pytest.approx(held["p_N"][0], abs=1e-5)
