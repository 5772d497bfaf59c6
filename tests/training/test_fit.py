import errno
import json
import os
import shutil
import signal
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from filelock import FileLock
from killed_fit import kill_in_epoch
from PIL import Image
from sklearn.metrics import roc_auc_score

from crohnlab.config.schema import AugmentConfig
from crohnlab.models.classifier import load_classifier
from crohnlab.runs.run import Run
from crohnlab.training.augmentation import Augmentation, configured_transforms
from crohnlab.training.batches import Key, Samples
from crohnlab.training.classification import ClassificationTask
from crohnlab.training.keep_progress import read_progress

NOISY = [
    "data.folds=1",
    "trainer.max_epochs=3",
    "model.dropout=0.3",
    "augment.colour=0.2",
    "augment.rotate=true",
    "saliency.frames=4",
]
MODELS = {
    "classifier": [],
    "glimpse": ["model.kind=glimpse", "glimpse.size=8", "glimpse.stage=0"],
    "reactive-bias": ["model.kind=reactive-bias", "model.name=test_vit", "trainer.max_epochs=2"],
}


def probabilities(path):
    return pd.read_csv(path, index_col="image").filter(like="p_")


def test_every_frame_is_predicted_once_and_the_report_stands_alone(run, study):
    predictions, splits = pd.read_csv(run / "predictions.csv"), pd.read_csv(run / "splits.csv")
    assert sorted(predictions["image"]) == sorted(pd.read_csv(study / "manifest.csv")["image"])
    assert (predictions["fold"] == splits["fold"]).all()
    assert np.allclose(probabilities(run / "predictions.csv").sum(axis=1), 1)
    metrics = json.loads((run / "metrics.json").read_text())
    right = (predictions["p_N"] <= 0.5) == (predictions["label"] != "N")
    assert metrics["binary"]["accuracy"]["value"] == pytest.approx(right.mean())
    report = (run / "report.html").read_text()
    assert "synthetic" in report
    assert report.count("<img") == report.count('src="data:') >= 7
    assert "<script" not in report


def test_the_network_learns_the_synthetic_lesions(learned):
    metrics = json.loads((learned / "run/metrics.json").read_text())
    assert metrics["binary"]["auroc"]["value"] > 0.95


@pytest.mark.parametrize("model", MODELS)
def test_a_killed_and_moved_run_and_other_workers_give_the_same_predictions(
    cli, tiny, tmp_path, model
):
    fit, epoch = ["fit", *tiny, *NOISY, *MODELS[model]], 3 if model == "reactive-bias" else 1
    cli(*fit, f"out={tmp_path / 'alone'}")
    kill_in_epoch(epoch, *fit, f"out={tmp_path / 'a'}")
    assert len(pd.read_csv(tmp_path / "a/fold1/history.csv")) == epoch
    (tmp_path / "a").rename(tmp_path / "killed")
    cli(*fit, f"out={tmp_path / 'killed'}", "data.workers=1")
    cli(*fit, f"out={tmp_path / 'workers'}", "data.workers=2")
    assert json.loads((tmp_path / "killed/fold1/done.json").read_text())["resumed"]
    for name in ("predictions.csv", "fold1/history.csv", "fold1/model.safetensors"):
        assert (
            len({(tmp_path / one / name).read_bytes() for one in ("alone", "killed", "workers")})
            == 1
        )
    for name in ("epoch0000", "epoch0002", "epoch0003", "tested"):
        maps = [
            np.load(tmp_path / one / f"fold1/maps/{name}.npz")["gradients"]
            for one in ("alone", "killed")
        ]
        assert np.array_equal(*maps)


def test_finished_folds_are_kept_and_another_experiment_is_refused(cli, tiny, own_study, tmp_path):
    fit = ["fit", *tiny, f"data.root={own_study}", f"out={tmp_path / 'run'}"]
    first = cli(*fit, "data.folds=1")
    written = (tmp_path / "run/fold1/model.safetensors").stat().st_mtime_ns
    assert cli(*fit, "data.folds=1,2", "trainer.precision=32")["n"] > first["n"]
    assert (tmp_path / "run/fold1/model.safetensors").stat().st_mtime_ns == written
    assert "seed was 0 and is now 1" in cli.error(*fit, "seed=1")
    with FileLock(tmp_path / "run/fold3/.lock"):
        assert "Another process" in cli.error(*fit)
    splits = pd.read_csv(tmp_path / "run/splits.csv", keep_default_na=False)
    splits.assign(fold=splits.index % 3 + 1).to_csv(tmp_path / "run/splits.csv", index=False)
    assert "in several folds" in cli.error(*fit)
    shutil.copy(own_study / "images/00001.jpg", own_study / "images/00002.jpg")
    assert "have changed" in cli.error(*fit)


def test_a_folder_of_other_results_is_not_overwritten(cli, tiny, tmp_path):
    (tmp_path / "predictions.csv").write_text("mine")
    assert "would overwrite its predictions.csv" in cli.error("fit", *tiny, f"out={tmp_path}")


def test_the_best_epoch_is_tested_and_an_early_stop_stays_stopped(cli, tiny, tmp_path, monkeypatch):
    settings = [
        "optim.schedule=constant",
        "optim.lr=0.05",
        "optim.patience=2",
        "trainer.max_epochs=40",
        "trainer.precision=32",
    ]
    fit = ["fit", *tiny, *settings, "data.folds=1", f"out={tmp_path}"]
    with monkeypatch.context() as patch:
        patch.setattr("crohnlab.training.fold.save_classifier", Mock(side_effect=KeyboardInterrupt))
        cli.text(*fit, status=130)
    history = pd.read_csv(tmp_path / "fold1/history.csv")
    cli(*fit)
    assert (
        len(pd.read_csv(tmp_path / "fold1/history.csv"))
        == len(history)
        == history["val_loss"].idxmin() + 3
    )
    held = pd.read_csv(tmp_path / "fold1/validation.csv")
    loss = -np.mean([np.log(row[f"p_{row['label']}"]) for row in held.to_dict("records")])
    assert loss == pytest.approx(history["val_loss"].min(), rel=1e-4)


def test_a_nan_loss_and_a_full_disk_lose_nothing(cli, tiny, run, tmp_path, monkeypatch):
    def poison(self, *_):
        if self.current_epoch == 1:
            next(self.parameters()).data.fill_(torch.nan)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    fit = ["fit", *tiny, "data.folds=1", f"out={tmp_path}"]
    with monkeypatch.context() as patch:
        patch.setattr(ClassificationTask, "on_train_batch_start", poison)
        assert "epoch 2: the loss is NaN" in cli.error(*fit)
    with monkeypatch.context() as patch:
        patch.setattr(
            ClassificationTask, "on_train_start", lambda _: patch.setattr(os, "fsync", full)
        )
        assert "last.ckpt: No space left" in cli.error(*fit)
    assert len(read_progress(Run(tmp_path).fold(1)).history) == 1
    cli(*fit)
    assert (tmp_path / "fold1/predictions.csv").read_text() == (
        run / "fold1/predictions.csv"
    ).read_text()


def test_a_checkpoint_that_holds_code_is_not_run(cli, tiny, run, tmp_path):
    class Trap:
        def __reduce__(self):
            return (os.mkdir, (str(tmp_path / "sprung"),))

    copy = shutil.copytree(run, tmp_path / "run")
    (copy / "fold1/done.json").unlink()
    torch.save(Trap(), copy / "fold1/last.ckpt")
    assert "is damaged" in cli.error("fit", *tiny, f"out={copy}")
    assert not (tmp_path / "sprung").exists()


def test_missing_weights_stop_the_run(cli, tiny, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr(timm.models._builder, "load_pretrained", offline)
    message = cli.error("fit", *tiny, "model.pretrained=true", f"out={tmp_path / 'run'}")
    assert "model.pretrained=false" in message
    assert not (tmp_path / "run").exists()
    assert "Did you mean 'resnet34'" in cli.error(
        "fit", *tiny, "model.name=resnet_34", f"out={tmp_path}"
    )


@pytest.mark.filterwarnings("error")
def test_augmentation_follows_seed_epoch_and_frame_alone():
    def samples():
        cache = [np.random.default_rng(0).integers(0, 255, (16, 16, 3), np.uint8)] * 2
        transforms = configured_transforms(AugmentConfig(True, True, True, 0.2))
        return Samples(cache, np.arange(2), Augmentation(transforms), seed=0)

    first, second, keys = samples(), samples(), [Key(0, 0), Key(0, 1), Key(1, 0)]
    frames = [first[key]["image"].tobytes() for key in keys]
    assert frames[::-1] == [second[key]["image"].tobytes() for key in keys[::-1]]
    assert len(set(frames)) == 3


@pytest.mark.parametrize("monitor", ["accuracy", "balanced_accuracy", "auroc"])
def test_the_monitored_score_chooses_the_tested_epoch(cli, tiny, tmp_path, monitor):
    settings = [
        "data.folds=1",
        "trainer.max_epochs=5",
        "data.validation=0.3",
        "trainer.precision=32",
    ]
    cli("fit", *tiny, *settings, f"optim.monitor={monitor}", f"out={tmp_path}")
    history = pd.read_csv(tmp_path / "fold1/history.csv")
    best = history.sort_values([f"val_{monitor}", "val_loss"], ascending=[False, True]).iloc[0]
    assert Run(tmp_path).fold(1).outcome().tested_epoch == best["epoch"]
    held = pd.read_csv(tmp_path / "fold1/validation.csv")
    right = held.filter(like="p_").idxmax(axis=1).str[2:] == held["label"]
    expected = {
        "accuracy": right.mean(),
        "balanced_accuracy": right.groupby(held["label"]).mean().mean(),
        "auroc": roc_auc_score(held["label"] == "N", held["p_N"]),
    }
    assert best[f"val_{monitor}"] == pytest.approx(expected[monitor], abs=1e-3)


def test_predict_matches_the_saved_predictions_and_averages(cli, run, study, tmp_path):
    def predict(*options):
        cli("predict", run, *options, "--out", tmp_path / "p.csv")
        return probabilities(tmp_path / "p.csv")

    folds = [predict(study / "images", "--fold", fold) for fold in (1, 2, 3)]
    saved = probabilities(run / "fold1/predictions.csv")
    assert np.allclose(folds[0].loc[saved.index.str.removeprefix("images/")], saved, atol=1e-5)
    assert np.allclose(predict(study / "images"), sum(folds) / 3, atol=1e-5)
    image = Image.open(study / "images/00001.jpg").resize((32, 32))
    image.save(tmp_path / "a.png")
    image.transpose(Image.Transpose.TRANSPOSE).save(tmp_path / "b.png")
    assert np.allclose(
        *predict(tmp_path / "a.png", tmp_path / "b.png", "--dihedral").to_numpy(), atol=1e-5
    )
    assert "no finished fold 9" in cli.error(
        "predict", run, study / "images", "--fold", 9, "--out", tmp_path / "p.csv"
    )


def test_wandb_gets_overlays_only_when_asked(cli, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_DATA_DIR", str(tmp_path / "staging"))
    fit = ["fit", *tiny, "saliency.frames=2", f"out={tmp_path / 'run'}", "wandb.mode=offline"]
    cli(*fit, "data.folds=1")
    assert not list((tmp_path / "run").rglob("*.png"))
    cli(*fit, "data.folds=3", "wandb.images=true")
    overlays = list((tmp_path / "run/fold3").rglob("*.png"))
    assert overlays
    assert all(np.asarray(Image.open(path)).max() > 100 for path in overlays)


def test_a_terminated_run_does_not_exit_as_finished(cli, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(
        ClassificationTask, "on_train_batch_start", lambda *_: signal.raise_signal(signal.SIGTERM)
    )
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit, match="143"):
        cli("fit", *tiny, f"out={tmp_path}")
    signal.signal(signal.SIGTERM, before)


def test_growing_frames_averaged_weights_and_balance_resume_exactly(
    cli, tiny, tmp_path, monkeypatch
):
    options = ["data.size=96", "data.start_size=32", "optim.average=0.9", "optim.balance=1"]
    fit = ["fit", *tiny, *options, "data.folds=1", "trainer.max_epochs=4", "data.validation=0"]
    sizes, modules, live, stop_at = {}, [], [], [2]

    def watch(module, batch, _):
        sizes[module.current_epoch] = batch.images.shape[2]
        modules.append(module)
        live[:] = [
            module.network.fc.weight.clone(),
            module.tested.fc.weight.clone(),
        ]
        if module.current_epoch in stop_at:
            stop_at.clear()
            raise SystemExit

    monkeypatch.setattr(ClassificationTask, "on_train_batch_start", watch)
    with pytest.raises(SystemExit):
        cli(*fit, f"out={tmp_path / 'stopped'}")
    for name in ("stopped", "whole"):
        cli(*fit, f"out={tmp_path / name}")
    assert list(sizes.values()) == [32, 32, 64, 96]
    stopped, whole = (tmp_path / name / "fold1/model.safetensors" for name in ("stopped", "whole"))
    assert stopped.read_bytes() == whole.read_bytes()
    saved, last = load_classifier(whole).backbone.fc.weight, modules[-1]
    assert saved.equal(last.tested.fc.weight) and not torch.equal(*live)
    shares = (
        pd.read_csv(tmp_path / "whole/splits.csv").query("fold != 1")["label"].value_counts(True)
    )
    np.testing.assert_allclose(
        last.class_weights.numpy() * shares[list(last.classes.names)].to_numpy(), 1 / 7, rtol=1e-5
    )


def test_a_run_stored_before_the_newer_settings_resumes(cli, tiny, tmp_path):
    cli("fit", *tiny, f"out={tmp_path}", "data.folds=1")
    newer = ("start_size:", "balance:", "average:", "num_nodes:", "batch_norm: frozen", "final:")
    lines = (tmp_path / "config.yaml").read_text().splitlines()
    kept = [line for line in lines if not line.strip().startswith(newer)]
    assert len(lines) - len(kept) == len(newer)
    (tmp_path / "config.yaml").write_text("\n".join(kept))
    assert cli("fit", *tiny, f"out={tmp_path}")["n"] == 180
