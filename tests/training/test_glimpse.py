from dataclasses import asdict
from itertools import product

import lightning as L
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from crohnlab.config.kind_settings import GlimpseConfig
from crohnlab.config.schema import AugmentConfig
from crohnlab.models.classifier import Classifier, ModelSpec
from crohnlab.models.glimpse import GlimpseAgent
from crohnlab.models.sensor import cut_glimpses, window_coverage
from crohnlab.saliency.map_store import TESTED, MapStore
from crohnlab.training.augmentation import Augmentation, configured_transforms
from crohnlab.training.batches import Key, Samples
from crohnlab.training.glimpsing import GlimpseTask, mask_agreement, reinforce

AGENT = [
    "model.kind=glimpse",
    "glimpse.size=8",
    "glimpse.stage=1",
    "glimpse.width=16",
    "glimpse.copies=2",
    "data.folds=1",
]


class OneLayer(nn.Sequential):
    """The smallest thing that serves as one of timm's feature extractors."""

    pretrained_cfg = None

    def __init__(self):
        super().__init__(nn.Conv2d(3, 8, 2, 2), nn.ReLU())

    def forward(self, images):
        return [super().forward(images)]


def agent(**settings):
    torch.manual_seed(0)
    settings = asdict(GlimpseConfig(**{"size": 8, "stage": 0, "width": 8} | settings))
    return Classifier(ModelSpec("test_resnet", ["N", "E"], 32, kind="glimpse", settings=settings))


@given(st.integers(0, 1000))
def test_the_sensor_equals_pillows_antialiased_resize(seed):
    torch.manual_seed(seed)
    images, zoom = torch.rand(2, 3, 40, 56), 0.1 + 0.9 * torch.rand(2, 3, 1)
    windows = torch.cat([(2 * torch.rand(2, 3, 2) - 1) * (1 - zoom), zoom], dim=-1)
    glimpses = cut_glimpses(images, windows, 8).unflatten(0, (2, 3))
    for frame, copy in product(range(2), range(3)):
        x, y, z = windows[frame, copy].tolist()
        box = (28 * (1 + x - z), 20 * (1 + y - z), 28 * (1 + x + z), 20 * (1 + y + z))
        expected = Image.fromarray(images[frame, 1].numpy()).resize(
            (8, 8), Image.Resampling.BILINEAR, box
        )
        assert np.allclose(glimpses[frame, copy, 1], expected, atol=1e-4)


def test_the_reinforce_gradient_equals_the_exact_one():
    """Two steps. The policy's mean b is constant, each x is drawn from N(b, s) and clamped, and
    the rewards are [x1 > 0.1] and then [x1 > 0.1 and x2 < 0.1], so their mean has a closed form."""
    network = agent(steps=2, copies=250, size=4, min_zoom=0.1, spread=0.5).backbone.train()
    network.policy.weight.data.zero_()
    network.policy.bias.data = torch.tensor([0.3, 0.0, -5.0])
    network.baseline.bias.data.fill_(0.3)
    episode = network.explore(torch.zeros(400, 3, 4, 4))
    right_of = episode.windows[..., 0] > 0.1
    rewards = torch.stack([right_of[..., 0], right_of[..., 0] & ~right_of[..., 1]], dim=-1).float()
    policy_loss, baseline_loss = reinforce(episode, rewards)
    parameters = [network.policy.bias, network.log_spread]
    estimated = torch.autograd.grad(
        -policy_loss, [*parameters, network.baseline.bias], retain_graph=True, allow_unused=True
    )
    chance = torch.special.ndtr((network.policy.bias[0].tanh() - 0.1) / network.log_spread[0].exp())
    exact = torch.autograd.grad((chance + chance * (1 - chance)) / 2, parameters)
    assert exact[0][0] > 0.2
    torch.testing.assert_close(estimated[:2], exact, atol=0.008, rtol=0)
    assert estimated[2] is None  # nothing flows into the advantage
    for loss in (baseline_loss, episode.logits.sum()):  # nor through the sampled window
        assert torch.autograd.grad(loss, parameters, retain_graph=True, allow_unused=True) == (
            None,
            None,
        )


@pytest.mark.parametrize(
    "settings", [{}, {"policy": "random"}, {"policy": "whole"}, {"periphery": True}]
)
def test_evaluation_repeats_at_any_batch_size(settings):
    network, frames = agent(**settings).eval(), torch.randint(256, (5, 32, 32, 3))
    state, together = torch.get_rng_state(), network(frames)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(together, network(frames))
    torch.testing.assert_close(torch.cat([network(one) for one in frames.split(2)]), together)
    torch.testing.assert_close(together.exp().sum(dim=1), torch.ones(5))


def test_a_window_on_the_mask_earns_the_most():
    windows = torch.tensor([[[[0.5, -0.5, 0.25], [0.0, 0.0, 1.0], [-0.5, 0.5, 0.25]]]])
    mask = window_coverage(windows[:, 0, :1], 64)
    assert mask[0, 16, 48] > 0 == mask[0, 48, 16]
    assert mask_agreement(windows, mask).flatten().tolist() == pytest.approx([1, 0.25, 0])
    assert not mask_agreement(windows, 0 * mask).any()


def test_masks_follow_the_frames_augmentation_and_never_reach_a_test():
    mask = np.zeros((1, 32, 32), np.uint8)
    mask[0, 4:12, 16:28] = 255
    augmentation = Augmentation(configured_transforms(AugmentConfig(rotate=True)))
    frames = [mask[0, ..., None].repeat(3, 2)]
    samples = Samples(frames, np.arange(1), augmentation, 0, lambda *_: mask[0])
    for epoch in range(8):
        sample = samples[Key(0, epoch)]
        painted = sample["mask"] > 127
        assert ((sample["image"][..., 0] > 127) != painted).sum() < 6 < painted.sum()
    assert samples[Key(0)]["mask"].size == 0


def test_the_agent_goes_through_fit_maps_and_gaze_like_any_classifier(cli, tiny, study, tmp_path):
    options = [
        "glimpse.periphery=true",
        "glimpse.mask_reward=0.5",
        "data.labels=soft",
        f"saliency.images={study / 'gaze'}",
    ]
    cli("fit", *tiny, *AGENT, *options, f"out={tmp_path / 'run'}")
    assert {"reward", "baseline_error", "policy_spread", "zoom"} <= set(
        pd.read_csv(tmp_path / "run/fold1/history.csv")
    )
    stored = MapStore(tmp_path / "run/fold1/maps").read(TESTED)
    assert (list(stored.maps), stored.windows.shape) == (["glimpses", "gradients"], (16, 4, 3))
    found = cli(
        "gaze", "analyze", study / "gaze", "--maps", tmp_path / "run", "--out", tmp_path / "gaze"
    )
    assert found["primary"]["source"] == "glimpses"
    assert (
        cli("sanity", tmp_path / "run", "--frames", 4, "--no-permutation")["methods"][0]["method"]
        == "glimpses"
    )
    assert "no grid of features" in cli.error(
        "explain",
        tmp_path / "run",
        study / "images",
        "--methods",
        "grad-cam",
        "--out",
        tmp_path / "m",
    )


def test_bad_masks_and_settings_are_named(cli, tiny, own_study, tmp_path):
    fit = ["fit", *tiny, f"data.root={own_study}", f"out={tmp_path / 'run'}"]
    assert "model.kind=glimpse" in cli.error(*fit, "glimpse.steps=2")
    assert "glimpse.stage" in cli.error(*fit, *AGENT, "glimpse.stage=8")
    mask = min((own_study / "masks").iterdir())
    Image.new("L", (64, 64)).save(mask)
    assert f"{mask} is empty" in cli.error(*fit, *AGENT, "glimpse.mask_reward=1")
    Image.new("L", (64, 32), 255).save(mask)
    assert "is 64 x 32, but its frame" in cli.error(*fit, *AGENT, "glimpse.mask_reward=1")


def test_each_look_has_its_own_batch_norm_averages_and_all_share_the_weights(cli, tiny, tmp_path):
    from crohnlab.models.classifier import load_classifier

    options = ["glimpse.stage=1", "glimpse.size=16", "glimpse.steps=2", "glimpse.periphery=true"]
    options += ["model.kind=glimpse", "glimpse.batch_norm=per-look", "data.folds=1"]
    cli("fit", *tiny, *options, f"out={tmp_path}")
    agent = load_classifier(tmp_path / "fold1/model.safetensors").backbone
    first, *others = (one.bn1 for one in (agent.features, *agent.twins))
    assert len(others) == 2 and all(one.weight is first.weight for one in others)
    assert not any(one.running_mean.equal(first.running_mean) for one in others)


def test_the_agent_learns_to_aim():
    """The class is the direction of fine stripes in the frame's redder half. From afar they blur to
    nothing, and the other half's stripes are random, so only an aimed, close glimpse can tell."""
    sides, labels, decoys = torch.randint(2, (3, 512), generator=torch.Generator().manual_seed(0))
    images, stripes = torch.zeros(512, 3, 32, 32), torch.tensor([-2.0, 2]).repeat(32, 16)
    for image, side, label, decoy in zip(images, sides, labels, decoys, strict=True):
        half = slice(16 * side, 16 * side + 16)
        image[:] = stripes.T if decoy else stripes
        image[:, :, half] = (stripes.T if label else stripes)[:, half]
        image[0, :, half] += 2
    settings = GlimpseConfig(steps=1, size=8, width=32, periphery=True, min_zoom=0.12)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}

    def learns(seed):
        torch.manual_seed(seed)
        network = GlimpseAgent(OneLayer(), 2, settings)
        task = GlimpseTask(network, ["a", "b"], lr=3e-3, backbone_lr=1, seed=seed)
        L.Trainer(max_epochs=12, accelerator="cpu", gradient_clip_val=2, **quiet).fit(
            task, DataLoader(TensorDataset(images, labels), 32)
        )
        episode = network.eval().explore(images)
        aimed = (episode.windows[:, 0, 0, 0] > 0) == sides.bool()
        right = episode.mean_log_probabilities().argmax(dim=1) == labels
        return aimed.float().mean() > 0.95 and right.float().mean() > 0.95

    # Chance is a half. REINFORCE can settle on one side, depending on how a CPU rounds.
    assert any(map(learns, range(3)))
