"""The glimpse agent's objective: cross-entropy, a baseline, and REINFORCE (Williams 1992)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from crohnlab.errors import UserError
from crohnlab.models.glimpse import Episode, GlimpseAgent
from crohnlab.models.sensor import window_coverage
from crohnlab.training.batches import Batch, require_masks
from crohnlab.training.classification import ClassificationTask

MASK_GRID = 32


def reinforce(episode: Episode, rewards: Tensor) -> tuple[Tensor, Tensor]:
    """The policy's loss and the baseline's, from rewards (frames, copies, steps).

    A move earns the reward of its own step and of the later ones, never of those before it. The
    policy loss's expected gradient is that of minus the mean reward per step.
    """
    to_come = rewards.flip(-1).cumsum(-1).flip(-1) / rewards.shape[-1]
    errors = to_come - episode.baselines.float()
    advantages, copies = errors.detach(), rewards.shape[1]
    if copies > 1:
        # The baseline cannot know how hard a frame is before looking, but the other copies show it.
        # Their moves are independent of this copy's, so taking off their mean adds no bias.
        advantages = (advantages - advantages.mean(dim=1, keepdim=True)) * copies / (copies - 1)
    return -(episode.log_probabilities * advantages).sum(dim=-1).mean(), errors.square().mean()


def mask_agreement(windows: Tensor, masks: Tensor) -> Tensor:
    """(frames, copies, steps): the cosine between each window and the mask; 0 with no mask."""
    coverage = window_coverage(windows.reshape(-1, 1, 3), MASK_GRID).view(*windows.shape[:3], -1)
    coarse = F.adaptive_avg_pool2d(masks.float(), MASK_GRID).flatten(1)
    return F.cosine_similarity(coverage, coarse[:, None, None], dim=-1)


class GlimpseTask(ClassificationTask):
    """Trains a `GlimpseAgent`: its answers by cross-entropy, and its moves by REINFORCE.

    Args:
        network: The agent, as `create_network(..., kind="glimpse")` gives it.
        policy_weight: The weight of the policy's loss.
        backbone_lr: The pretrained features' learning rate, as a share of `lr`.
        mask_reward: The reward for a glimpse that covers the frame's mask. The data must then
            carry masks.

    The other arguments are those of `ClassificationTask`.

    Example:
        >>> agent = create_network("resnet18", len(data.classes), kind="glimpse", steps=2)
        >>> trainer.fit(GlimpseTask(agent, classes=data.classes), data)
    """

    def __init__(
        self,
        network: GlimpseAgent,
        *arguments: Any,
        policy_weight: float = 1.0,
        backbone_lr: float = 0.1,
        mask_reward: float = 0.0,
        **options: Any,
    ) -> None:
        if not isinstance(network, GlimpseAgent):
            raise UserError(
                "GlimpseTask trains a GlimpseAgent: see crohnlab.models.create_network."
            )
        super().__init__(network, *arguments, **options)
        self.hparams.update(
            policy_weight=policy_weight, backbone_lr=backbone_lr, mask_reward=mask_reward
        )

    def training_pass(self, images: Tensor) -> Episode:
        return self.network.explore(images)

    def training_loss(self, batch: Batch) -> Tensor:
        episode = self.run_pass(batch.images)
        with torch.no_grad():
            self.score("train", episode.mean_log_probabilities(), batch.targets)
            rewards = self._rewards(episode, batch)
        policy_loss, baseline_loss = reinforce(episode, rewards)
        class_loss = self.class_loss(
            episode.logits[:, :, -1].flatten(0, 1),
            batch.targets.repeat_interleave(self.network.settings.copies, 0),
        )
        watched = {
            "reward": rewards.mean(),
            "baseline_error": baseline_loss.detach(),
            "policy_spread": self.network.log_spread.detach().exp().mean(),
            "zoom": episode.windows[..., 2].mean(),
        }
        self.log_dict(
            watched, on_step=False, on_epoch=True, batch_size=len(rewards), sync_dist=True
        )
        return class_loss + baseline_loss + self.hparams["policy_weight"] * policy_loss

    def _rewards(self, episode: Episode, batch: Batch) -> Tensor:
        """(frames, copies, steps). With soft labels, an answer earns its share of the votes."""
        answers = episode.logits.argmax(dim=-1).flatten(1)
        rewards = self.shares(batch.targets).gather(1, answers).view_as(episode.baselines)
        if not (mask_reward := self.hparams["mask_reward"]):
            return rewards
        require_masks(batch, "mask_reward")
        return rewards + mask_reward * mask_agreement(episode.windows, batch.masks)

    def group_settings(self, name: str, parameter: Tensor) -> tuple[float, float]:
        lr, decay = super().group_settings(name, parameter)
        return lr * (self.hparams["backbone_lr"] if name.startswith("features.") else 1), decay
