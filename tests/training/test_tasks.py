"""The data module and the tasks under a plain Trainer."""

import copy

import albumentations as A
import lightning as L
import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
from sklearn import metrics
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torchvision.transforms import v2

from crohnlab.errors import UserError
from crohnlab.models import create_network
from crohnlab.runs.run import Run
from crohnlab.training import ClassificationTask, FrameDataModule, GlimpseTask, ReactiveBiasTask
from crohnlab.training.augmentation import Augmentation

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


def trainer(**options):
    return L.Trainer(**QUIET | {"enable_checkpointing": False, "accelerator": "cpu"} | options)


def small_network(classes=7):
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 4, 3, 4), nn.BatchNorm2d(4), nn.ReLU(), nn.AdaptiveAvgPool2d(1)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.2), nn.Linear(4, classes))


def test_the_data_module_has_the_folds_and_labels_of_fit(study, run):
    data = FrameDataModule(study, fold=2, size=32, n_folds=3)
    stored = Run(run).splits
    assert data.test_frames["image"].tolist() == stored.query("fold == 2")["image"].tolist()
    images, targets, masks = next(iter(data.test_dataloader()))
    assert images.shape == (32, 3, 32, 32) and images.is_contiguous() and not masks.numel()
    assert [data.classes[index] for index in targets] == data.test_frames["label"].tolist()[:32]
    soft = FrameDataModule(study, labels="soft", size=32, task="binary")
    assert next(iter(soft.train_dataloader())).targets.sum(dim=1).allclose(torch.tensor(1.0))
    with pytest.raises(UserError, match=r"Did you mean 'data\.holdout'"):
        FrameDataModule(study, hold_out=0.1)
    with pytest.raises(UserError, match="no fold 9"):
        FrameDataModule(study, fold=9).test_dataloader()


def test_each_pass_of_a_users_own_loop_is_a_new_epoch(study):
    loader = FrameDataModule(study, size=32).train_dataloader()
    first, second = (next(iter(loader)).images for _ in range(2))
    assert not first.equal(second)


def test_logged_test_scores_equal_scikit_learns(study):
    data = FrameDataModule(study, size=32, validation=0)
    task, runner = ClassificationTask(small_network(), data.classes, lr=0.05), trainer(max_epochs=2)
    runner.fit(task, data)
    (logged,) = runner.test(task, data, verbose=False)
    scores, truth = torch.cat(runner.predict(task, data)).numpy(), data.targets[data.rows.test]
    recall = metrics.recall_score(truth, scores.argmax(1), labels=np.unique(truth), average="macro")
    assert logged == pytest.approx(
        {
            "test_loss": metrics.log_loss(truth, scores, labels=range(7)),
            "test_accuracy": metrics.accuracy_score(truth, scores.argmax(1)),
            "test_balanced_accuracy": recall,
            "test_auroc": metrics.roc_auc_score(truth == 0, scores[:, 0]),
        },
        rel=1e-4,
    )


def test_a_plain_trainer_resumes_exactly_and_its_checkpoint_loads_safely(study, tmp_path):
    class StopAfterOne(L.Callback):
        def on_train_epoch_end(self, trainer, task):
            trainer.should_stop = True

    def parts():
        data = FrameDataModule(study, size=32, workers=1)
        loss = nn.CrossEntropyLoss(torch.tensor(data.class_weights()))
        options = {"schedule": "one-cycle", "seed": 3, "average": 0.5}
        return ClassificationTask(small_network(), data.classes, loss, **options), data

    trainer(max_epochs=3).fit(*(whole := parts()))
    saving = {"enable_checkpointing": True, "default_root_dir": tmp_path}
    (stopped := trainer(max_epochs=3, callbacks=[StopAfterOne()], **saving)).fit(*parts())
    path = stopped.checkpoint_callback.best_model_path
    trainer(max_epochs=3).fit(*(resumed := parts()), ckpt_path=path)
    torch.testing.assert_close(resumed[0].state_dict(), whole[0].state_dict(), atol=0, rtol=0)
    loaded = ClassificationTask.load_from_checkpoint(
        path, network=small_network(), weights_only=True
    )
    assert (loaded.classes.negative, loaded.hparams["average"]) == ("N", 0.5)
    assert loaded(torch.zeros(2, 3, 32, 32)).shape == (2, 7)


@pytest.mark.parametrize(
    "options",
    [{"smoothing": 0.2}, {"clip": 0.01}, {"accumulate": 2}],
    ids=str,
)
def test_a_step_equals_the_one_worked_out_by_hand(options):
    torch.manual_seed(0)
    images, labels = torch.randn(8, 3, 2, 2), torch.arange(8) % 3
    network = nn.Sequential(nn.Flatten(), nn.Linear(12, 3))
    by_hand, smoothing = copy.deepcopy(network), options.get("smoothing", 0.0)
    settings = {"optimizer": "sgd", "weight_decay": 0, "label_smoothing": smoothing}
    parts = options.get("accumulate", 1)
    trainer(max_epochs=1, gradient_clip_val=options.get("clip"), accumulate_grad_batches=parts).fit(
        ClassificationTask(network, ["a", "b", "c"], lr=0.5, **settings),
        DataLoader(TensorDataset(images, labels), 8 // parts),
    )
    wanted = F.one_hot(labels) * (1 - smoothing) + smoothing / 3
    (-(wanted * by_hand(images).log_softmax(1)).sum(1).mean()).backward()
    norm = torch.cat([weights.grad.flatten() for weights in by_hand.parameters()]).norm()
    scale = min(1, options.get("clip", np.inf) / norm)
    for ours, start in zip(network.parameters(), by_hand.parameters(), strict=True):
        torch.testing.assert_close(ours, start - 0.5 * scale * start.grad)


def test_frozen_stages_keep_their_weights_and_statistics(study):
    network = timm.create_model("test_resnet", num_classes=7)
    before, data = copy.deepcopy(network.state_dict()), FrameDataModule(study, size=32)
    trainer(max_epochs=2).fit(ClassificationTask(network, data.classes, freeze=2), data)
    moved = {
        name.split(".")[0]
        for name, now in network.state_dict().items()
        if not now.equal(before[name])
    }
    assert moved == {"layer3", "layer4", "fc"}


def test_layer_decay_holds_under_the_schedule():
    network = timm.create_model("test_vit", num_classes=2, img_size=32)
    task = ClassificationTask(network, ["a", "b"], lr=1, layer_decay=0.5, schedule="one-cycle")
    loader = DataLoader(TensorDataset(torch.zeros(3, 3, 32, 32), torch.zeros(3).long()))
    (runner := trainer(max_epochs=1)).fit(task, loader)
    groups = runner.optimizers[0].param_groups
    rates = {id(weights): group["lr"] for group in groups for weights in group["params"]}

    def rate(name):
        return rates[id(network.get_parameter(name))] / rates[id(network.head.weight)]

    assert rate("blocks.5.attn.qkv.weight") == pytest.approx(0.5)
    assert rate("blocks.0.mlp.fc1.bias") == pytest.approx(0.5**6)
    assert rate("pos_embed") == pytest.approx(0.5**7)


def test_clipping_in_mixed_precision_leaves_foreach_to_torch():
    task = ClassificationTask(small_network(2), ["a", "b"])
    task.trainer = trainer(gradient_clip_val=1, precision="bf16-mixed")
    assert task.configure_optimizers().defaults["fused"] is None


def test_the_attention_tasks_take_plain_arguments_and_compile_their_own_pass(study, monkeypatch):
    compiled = []
    monkeypatch.setattr(
        torch, "compile", lambda work: lambda *given: compiled.append(work) or work(*given)
    )
    data = FrameDataModule(study, size=32, masks=True)
    agent = create_network("test_resnet", 7, 32, "glimpse", False, glimpse_size=8, stage=0, width=8)
    (runner := trainer(fast_dev_run=1)).fit(
        GlimpseTask(agent, data.classes, mask_reward=1, compile=True), data
    )
    assert "reward" in runner.callback_metrics and len(compiled) == 1
    vit = timm.create_model("test_vit", num_classes=7, img_size=32)
    task = ReactiveBiasTask(vit, classes=data.classes, mask_share=0.3)
    trainer(max_epochs=2, limit_train_batches=1).fit(task, data)
    assert vit.blocks[0].attn.reacts and data.lending.share == task.hparams["mask_share"] == 0.3


@pytest.mark.parametrize("transform", [A.Rotate(p=1), v2.RandomRotation(90)], ids=["A", "v2"])
def test_a_transform_follows_its_seed_alone_and_moves_the_mask_too(transform):
    mask = np.zeros((32, 32), np.uint8)
    mask[4:12, 16:28] = 255
    sample, state = {"image": mask[..., None].repeat(3, 2), "mask": mask}, torch.get_rng_state()
    first, again, other = (Augmentation([transform])(sample, seed) for seed in (1, 1, 2))
    assert np.array_equal(first["image"], again["image"])
    assert not np.array_equal(first["image"], other["image"])
    assert ((first["image"][..., 0] > 127) != (first["mask"] > 127)).sum() < 6 < first["mask"].sum()
    assert torch.get_rng_state().equal(state)
