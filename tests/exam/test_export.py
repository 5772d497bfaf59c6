import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import timm
import torch
import torchvision
import yaml
from PIL import Image
from sklearn.metrics import roc_auc_score
from torch import nn

from crohnlab import api
from crohnlab.exam.cross_validation import cross_validate
from crohnlab.exam.export_frames import export_frames
from crohnlab.exam.exporting import _graph
from crohnlab.exam.folder import ExamFolder
from crohnlab.exam.model import ExportedModel
from crohnlab.exam.quantising import quantised
from crohnlab.exam.tracing import Trace
from crohnlab.files.images import load_image, write_image
from crohnlab.files.plain import to_plain
from crohnlab.models.classifier import load_classifier
from crohnlab.models.inference import probabilities
from crohnlab.runs.predictions import pool_folds
from crohnlab.runs.run import Run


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
    from crohnlab.exam import exporting

    words = ["export", learned / "run", "--fold", 1, "--int8", "--out"]
    exported = cli(*words, tmp_path / "good.onnx")
    check = exported["check"]
    assert exported["cross_validated"]["folds"] == [2]  # so that fold 1 can test the threshold
    assert check["held_out_frames"] > 100 and check["largest_difference"] > 1e-4
    assert check["exported"]["accuracy"] >= check["checkpoint"]["accuracy"] - 0.01
    quantise = exporting.quantised
    grey = np.full((64, 64, 3), (124, 116, 104), np.uint8)
    monkeypatch.setattr(
        exporting, "quantised", lambda graph, _, path: quantise(graph, [grey], path)
    )
    assert "falls from" in cli.error(*words, tmp_path / "bad.onnx")
    assert not (tmp_path / "bad.onnx").exists()


def separable():
    """Two of its 1 x 1 convolutions are large and plain. One is small, and one has a stride."""
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 4, 4), nn.Conv2d(16, 128, 1), nn.SiLU(), nn.Conv2d(128, 128, 1, 2)),
        *(nn.Conv2d(128, 256, 1, bias=False), nn.SiLU(), nn.Conv2d(256, 256, 3, groups=256)),
        *(nn.Conv2d(256, 128, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 7)),
    )


def transformer():
    return timm.create_model("test_vit", num_classes=7, img_size=64, patch_size=4, depth=1)


@pytest.mark.parametrize(("make", "products"), [(separable, 2), (transformer, 3)])
def test_a_network_of_matrix_products_has_only_those_in_int8(learned, tmp_path, make, products):
    torch.manual_seed(0)
    network = load_classifier(learned / "run/fold1/model.safetensors")
    network.backbone = make()
    frames = np.stack([load_image(path, 64) for path in sorted(learned.glob("*/images/*"))[:8]])
    graph = _graph([network.eval()])

    def embeddings():
        session = onnxruntime.InferenceSession(graph.SerializeToString())
        return session.run(["embedding"], {"frames": frames})[0]

    before = embeddings()
    graph = quantised(graph, [], tmp_path / "scratch.onnx")
    operators = [node.op_type for node in graph.graph.node]
    assert operators.count("MatMulInteger") == products and "QuantizeLinear" not in operators
    assert 0 < np.linalg.norm(embeddings() - before, axis=1).max() < 0.05


def test_a_run_whose_frames_moved_is_exported_by_screen(cli, own_study, tiny, tmp_path):
    settings = [f"data.root={own_study}", "data.folds=1", "evaluation.dihedral=true"]
    cli("fit", *tiny, *settings, f"out={tmp_path / 'run'}")
    first = next((own_study / "images").iterdir())
    for path in (own_study / "images").iterdir():
        path.write_bytes(first.read_bytes())
    assert "changed after" in cli.error("export", tmp_path / "run", "--out", tmp_path / "m.onnx")
    frames = shutil.move(own_study / "images", tmp_path / "frames")
    assert (
        cli("screen", frames, "--model", tmp_path / "run", "--out", tmp_path / "out")["frames"]
        == 180
    )
    assert "checked on noise" in cli.log
    assert "expect a lower sensitivity" in (tmp_path / "out/report.html").read_text()
    assert "without --int8" in cli.error(
        "export", tmp_path / "run", "--int8", "--out", tmp_path / "q.onnx"
    )
    Image.new("RGB", (8, 8)).save(tmp_path / "x.onnx", "PNG")
    assert "not a model" in cli.error(
        "predict", tmp_path / "x.onnx", frames, "--out", tmp_path / "p.csv"
    )


def test_the_curve_is_that_of_held_out_frames_scored_as_the_export_scores(
    exported, held_out, assert_achieves
):
    model = ExportedModel(exported)
    figures = model.card.cross_validated
    assert (figures.frames, figures.folds) == (len(held_out), [1, 2])
    expected = roc_auc_score(held_out["lesion"], held_out["score"])
    assert figures.auroc.value == pytest.approx(expected, abs=1e-4)
    for point in [figures.point, *model.curve]:
        assert_achieves(to_plain(point))
    assert model.curve[-1].sensitivity.value == 1
    assert b"synthetic0-p" not in exported.read_bytes()


def test_the_curve_does_not_come_from_a_test_that_averaged_turns(
    learned, held_out, assert_achieves, tmp_path
):
    run = Run(shutil.copytree(learned / "run", tmp_path / "run"))
    config = yaml.safe_load(run.config_file.read_text())
    config["evaluation"]["dihedral"] = True
    run.config_file.write_text(yaml.safe_dump(config))
    for fold in run.finished_folds():
        saved = pd.read_csv(fold.predictions)
        frames = [load_image(learned / "study" / image, 64) for image in saved["image"]]
        turned = probabilities([load_classifier(fold.model)], frames, True, torch.device("cpu"))
        saved[saved.filter(regex="^p_").columns] = turned
        saved.to_csv(fold.predictions, index=False)
    assert abs(pool_folds(run).scores - held_out["score"]).max() > 0.05
    figures, curve = cross_validate(run, run.finished_folds(), False, False, torch.device("cpu"))
    for point in [figures.point, *curve]:
        assert_achieves(to_plain(point))
    assert "orientations" not in " ".join(figures.notes)


OWN_NETWORK = """
from torch import nn

class Small(nn.Sequential):
    def __init__(self, num_classes):
        pooled = nn.AdaptiveAvgPool2d(1), nn.Flatten()
        super().__init__(nn.Conv2d(3, 9, 4, 4), nn.ReLU(), *pooled, nn.Linear(9, num_classes))
"""


def test_the_final_model_of_a_users_network_is_exported_alone(
    cli, tiny, learned, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("exported_network.py").write_text(OWN_NETWORK)
    settings = ["model.class_path=exported_network.Small", "model.final=true", "data.holdout=0.1"]
    cli("fit", *tiny, *settings, "data.n_folds=2", "trainer.max_epochs=1", "out=run")
    screening = ["screen", learned / "study/exam.mpg", "--out", "exam", "--model"]
    assert "--trust-code" in cli.error(*screening, "run")
    Path("mine.onnx").write_text("mine")
    exporting = ["export", "run", "--out", "mine.onnx", "--trust-code"]
    assert "--overwrite" in cli.error(*exporting) and Path("mine.onnx").read_text() == "mine"
    exported = cli(*exporting, "--overwrite")
    assert exported["final"] and exported["network"] == "exported_network.Small"
    assert exported["cross_validated"]["folds"] == [1, 2]
    assert "The final model" in " ".join(exported["cross_validated"]["notes"])
    holdout = (pd.read_csv("run/splits.csv")["fold"] == 0).sum()
    assert exported["check"]["held_out_frames"] == holdout > 0
    assert os.fsencode(tmp_path) not in Path("mine.onnx").read_bytes()
    outputs = ExportedModel("mine.onnx")(np.zeros((32, 32, 3), np.uint8))
    shapes = [outputs[name].shape for name in ("fold_probabilities", "embedding", "activation")]
    assert shapes == [(1, 7), (9,), (7, 8, 8)]
    assert cli(*screening, "mine.onnx")["complete"]


class Plain(nn.Module):
    """As a researcher writes one: a shared ReLU, and pooling that is no layer."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 4, 3, 2), nn.Conv2d(4, 12, 3, 2)
        self.relu, self.head = nn.ReLU(inplace=True), nn.Linear(12, 5)

    def forward(self, images):
        features = self.relu(self.second(self.relu(self.first(images))))
        return self.head(features.mean(dim=(2, 3)))


@pytest.mark.parametrize(
    ("make", "width", "side"),
    [
        (Plain, 12, 15),
        (lambda: torchvision.models.shufflenet_v2_x0_5(num_classes=5), 1024, 2),
        (lambda: nn.Sequential(nn.Conv2d(3, 2, 8, 8), nn.Flatten(), nn.Linear(128, 5)), 128, None),
        (lambda: torchvision.models.VisionTransformer(64, 16, 1, 2, 8, 8, num_classes=5), 8, None),
    ],
)
def test_tracing_finds_any_networks_embedding_and_a_map_where_there_is_one(make, width, side):
    network, images = make().eval(), torch.randn(3, 3, 64, 64)
    logits, embedding, activation = Trace.of(network, images[:2]).outputs(network, images)
    torch.testing.assert_close(logits, network(images))
    assert embedding.shape == (3, width)
    if side is None:
        assert activation is None
    else:
        assert activation.shape == (3, 5, side, side)
        torch.testing.assert_close(activation.mean(dim=(2, 3)), logits)


class FixedBatch(Plain):
    def forward(self, images):
        return super().forward(images.reshape(len(images), 3, 64, 64))


def test_a_network_that_is_not_timms_is_exported_with_one_pass_and_a_map(learned):
    network = load_classifier(learned / "run/fold1/model.safetensors")
    network.backbone = FixedBatch().eval()
    graph = _graph([network])
    assert [node.op_type for node in graph.graph.node].count("Conv") == 2
    frame = load_image(learned / "study/images/00001.jpg", 64)[None].copy()
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    scores, _, embedding, activation = session.run(None, {"frames": frame})
    expected = network(torch.from_numpy(frame)).detach().softmax(dim=1)
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    assert (embedding.shape, activation.shape) == ((1, 12), (1, 5, 15, 15))


@pytest.mark.parametrize("pool", ["avg", "token"])
def test_a_transformer_has_a_map_if_its_head_pools_the_patches(learned, pool):
    network = load_classifier(learned / "run/fold1/model.safetensors")
    options = {"img_size": 64, "depth": 1, "global_pool": pool, "fc_norm": False}
    network.backbone = vit = timm.create_model("test_vit", num_classes=7, **options).eval()
    frame = load_image(learned / "study/images/00001.jpg", 64)[None].copy()
    session = onnxruntime.InferenceSession(_graph([network]).SerializeToString())
    _, _, _, *maps = session.run(None, {"frames": frame})
    assert len(maps) == (pool == "avg")
    for found in maps:
        patches = vit.forward_features(network.normalise(torch.from_numpy(frame)))[0, 1:]
        np.testing.assert_allclose(found[0], vit.head(patches).detach().T.view(7, 4, 4), atol=1e-4)


def test_the_usual_frames_are_masked_as_an_exams_are(learned, exported, tmp_path):
    """Screening the very frames that the summary was made of must give its mean again."""
    run, model = Run(learned / "run"), ExportedModel(exported)
    (folder := tmp_path / "frames").mkdir()
    for number, frame in enumerate(export_frames(run, run.deployed_folds(None), False).usual):
        write_image(folder / f"{number}.png", frame)
    api.screen(folder, exported, tmp_path / "exam")
    mean = ExamFolder(tmp_path / "exam").scores().embeddings.mean(axis=0, dtype=float)
    usual = model.usual_frames
    assert np.linalg.norm((mean - usual.mean) @ usual.whitening) < 0.1 * usual.limit
