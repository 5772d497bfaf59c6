"""The glimpse agent's objective: cross-entropy, a baseline, and REINFORCE (Williams 1992)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from crohnlab.models.glimpse import Episode
from crohnlab.models.sensor import window_coverage
from crohnlab.training.classification import Classification
from crohnlab.training.datamodule import Batch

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


class Glimpsing(Classification):
    def training_loss(self, batch: Batch) -> Tensor:
        agent = self.network.backbone
        episode = agent.explore(self.network.normalise(batch.frames))
        with torch.no_grad():
            self._score("train", episode.mean_log_probabilities(), batch.targets)
            # With soft labels, an answer earns its share of the votes.
            rewards = batch.targets.gather(1, episode.logits.argmax(dim=-1).flatten(1)).view_as(
                episode.baselines
            )
            if agent.settings.mask_reward:
                rewards = rewards + agent.settings.mask_reward * mask_agreement(
                    episode.windows, batch.masks
                )
        policy_loss, baseline_loss = reinforce(episode, rewards)
        class_loss = self.class_loss(
            episode.logits[:, :, -1].flatten(0, 1),
            batch.targets.repeat_interleave(agent.settings.copies, 0),
        )
        watched = {
            "reward": rewards.mean(),
            "baseline_error": baseline_loss.detach(),
            "policy_spread": agent.log_spread.detach().exp().mean(),
            "zoom": episode.windows[..., 2].mean(),
        }
        self.log_dict(
            watched, on_step=False, on_epoch=True, batch_size=len(rewards), sync_dist=True
        )
        return class_loss + baseline_loss + agent.settings.policy_weight * policy_loss

    def group_settings(self, name: str, parameter: Tensor) -> tuple[float, float]:
        lr, decay = super().group_settings(name, parameter)
        return lr * (self.config.glimpse.backbone_lr if ".features." in name else 1), decay
