"""The recurrent glimpse agent (Vallée 2022, section 3.1, after Mnih et al. 2014)."""

import copy
import math
from dataclasses import dataclass
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crohnlab.config.kind_settings import GlimpseConfig
from crohnlab.errors import UserError
from crohnlab.models.sensor import cut_glimpses
from crohnlab.models.spec import ModelSpec
from crohnlab.models.timm_networks import create_timm, start_head

FIRST_STATE_SPREAD = 0.5
LAYOUT_CHANNELS = 4
WHOLE_FRAME = (0.0, 0.0, 1.0)


@dataclass
class Episode:
    """Each is (frames, copies, steps, ...). Step t's window is chosen before its logits are."""

    windows: Tensor  # (..., 3): x, y, zoom
    logits: Tensor  # (..., classes)
    baselines: Tensor  # the reward that was expected from this step on, before choosing
    log_probabilities: Tensor  # of the choice; zero where nothing was sampled from the policy

    def mean_log_probabilities(self) -> Tensor:
        """(frames, classes): the copies' last predictions, averaged."""
        last = self.logits[:, :, -1].float().log_softmax(dim=-1)
        return last.logsumexp(dim=1) - math.log(last.shape[1])


def _two_layers(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width))


class What(nn.Module):
    """Two linear layers on a feature map. They read each channel's peak, which says what was seen
    wherever it was, and a few channels in place, from which the policy learns where to go."""

    def __init__(self, shape: torch.Size, width: int) -> None:
        super().__init__()
        channels, height, breadth = shape
        self.layout = nn.Conv2d(channels, LAYOUT_CHANNELS, 1)
        self.layers = _two_layers(channels + LAYOUT_CHANNELS * height * breadth, width)

    def forward(self, features: Tensor) -> Tensor:
        peaks, layout = features.amax(dim=(2, 3)), self.layout(features)
        layout = (layout - layout.mean(dim=(2, 3), keepdim=True)).flatten(1)
        return self.layers(
            torch.cat([F.layer_norm(one, one.shape[1:]) for one in (peaks, layout)], 1)
        )


class GlimpseAgent(nn.Module):
    """Normalised images (N, 3, H, W) to log probabilities (N, classes).

    `features` is a timm feature extractor.
    """

    fixed_states: Tensor
    fixed_draws: Tensor

    def __init__(self, features: Any, classes: int, settings: GlimpseConfig) -> None:
        super().__init__()
        self.features, self.settings, self.pretrained_cfg = (
            features,
            settings,
            features.pretrained_cfg,
        )
        width = settings.width
        with torch.no_grad():
            shape = features.eval()(torch.zeros(1, 3, settings.size, settings.size))[-1].shape[1:]
        # Wide first looks and close last ones differ, and no one running average would fit both.
        # So batch norm is frozen, or each look has a twin with these weights and its own averages.
        looks = settings.steps + int(settings.periphery)
        twins = looks - 1 if settings.batch_norm == "per-look" else 0
        self.twins = nn.ModuleList(
            copy.deepcopy(features, {id(weight): weight for weight in features.parameters()})
            for _ in range(twins)
        )
        self.what = What(shape, width)
        self.where = _two_layers(3, width)
        # The product then starts as What alone, and not as noise.
        nn.init.ones_(self.where.get_parameter("2.bias"))
        self.periphery = What(shape, width) if settings.periphery else None
        self.memory = nn.LSTMCell(width, width)
        self.classifier = nn.Linear(width, classes)
        self.policy = nn.Linear(width, 3)
        self.baseline = nn.Linear(width, 1)
        self.log_spread = nn.Parameter(torch.full((3,), math.log(settings.spread)))
        # Evaluation gives every frame these same draws, so it repeats at any batch size.
        self.register_buffer(
            "fixed_states", FIRST_STATE_SPREAD * torch.randn(settings.copies, width)
        )
        self.register_buffer("fixed_draws", 2 * torch.rand(settings.steps, settings.copies, 3) - 1)

    @property
    def pretrained_part(self) -> nn.Module:
        """What a file of ordinary weights fills."""
        return self.features

    def get_classifier(self) -> nn.Module:
        return self.classifier

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.features.modules() if self.settings.batch_norm == "frozen" else ():
            if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                layer.eval()
        return self

    def forward(self, images: Tensor) -> Tensor:
        return self.explore(images).mean_log_probabilities()

    def explore(self, images: Tensor) -> Episode:
        """Let every copy of the agent take its glimpses of each image."""
        count, copies = len(images), self.settings.copies
        hidden = self.fixed_states.repeat(count, 1)
        if self.training:
            hidden = FIRST_STATE_SPREAD * torch.randn_like(hidden)
        cell, context = torch.zeros_like(hidden), 0
        if self.periphery:
            whole = images.new_tensor(WHOLE_FRAME).expand(count, 1, 3)
            context = self.periphery(self._look(images, whole, -1)).repeat_interleave(copies, 0)
            hidden, cell = self.memory(context.relu(), (hidden, cell))
        steps = []
        for step in range(self.settings.steps):
            baseline = self.baseline(hidden.detach())[:, 0]
            windows, log_probability = self._choose(hidden, step)
            seen = self.what(self._look(images, windows.view(count, copies, 3), step))
            hidden, cell = self.memory(
                (seen * self.where(windows) + context).relu(), (hidden, cell)
            )
            steps.append((windows, self.classifier(hidden), baseline, log_probability))
        return Episode(
            *(
                torch.stack(parts, dim=1).unflatten(0, (count, copies))
                for parts in zip(*steps, strict=True)
            )
        )

    def _look(self, images: Tensor, windows: Tensor, look: int) -> Tensor:
        features = [self.features, *self.twins][look if self.twins else 0]
        return features(cut_glimpses(images, windows, self.settings.size))[-1]

    def _choose(self, hidden: Tensor, step: int) -> tuple[Tensor, Tensor]:
        unsampled = hidden.new_zeros(len(hidden), dtype=torch.float32)
        if self.settings.policy == "whole":
            return unsampled.new_tensor(WHOLE_FRAME).repeat(len(hidden), 1), unsampled
        if self.settings.policy == "random":
            draws = self.fixed_draws[step].repeat(len(hidden) // self.settings.copies, 1)
            return self._window(
                2 * torch.rand_like(draws) - 1 if self.training else draws
            ), unsampled
        with torch.autocast(hidden.device.type, enabled=False):  # bfloat16 would round the aim
            mean = self.policy(hidden.float()).tanh()  # out of range, no move would differ
        if not self.training:
            return self._window(mean.detach()), unsampled
        policy = torch.distributions.Normal(mean, self.log_spread.exp(), validate_args=False)
        action = policy.sample()  # carries no gradient, and is scored before it is clamped
        return self._window(action), policy.log_prob(action).sum(dim=-1)

    def _window(self, action: Tensor) -> Tensor:
        """From -1 to 1, the third number takes the zoom from its least to 1 on a log scale. The
        window stays inside the frame, so a wide one cannot miss."""
        x, y, scale = action.clamp(-1, 1).unbind(dim=-1)
        zoom = self.settings.min_zoom ** ((1 - scale) / 2)
        return torch.stack([x.clamp(zoom - 1, 1 - zoom), y.clamp(zoom - 1, 1 - zoom), zoom], dim=-1)


def build_agent(spec: ModelSpec, pretrained: bool) -> GlimpseAgent:
    """An agent that looks through the first stages of the timm network `spec.name`."""
    settings = GlimpseConfig(**spec.settings)
    options = {"features_only": True, "out_indices": [settings.stage]} | spec.init_args
    check = "glimpse.stage and glimpse.size"
    features = create_timm(spec.name, pretrained, settings.size, check, **options)
    try:
        return start_head(GlimpseAgent(features, len(spec.classes), settings))
    except (RuntimeError, AssertionError, IndexError) as error:
        raise UserError(f"Cannot build {spec.name} with its {check}: {error}") from error
