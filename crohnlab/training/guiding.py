"""Classification with a loss that pulls the network's evidence into a human mask."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from crohnlab.errors import UserError
from crohnlab.models.mask_grid import mask_on_grid
from crohnlab.saliency.anatomy import examine
from crohnlab.saliency.feature_tap import FeatureTap
from crohnlab.training.batches import Batch, require_masks
from crohnlab.training.classification import ClassificationTask


def share_inside(evidence: Tensor, masks: Tensor) -> Tensor:
    """How much of each map's positive evidence lies in its mask, from 0 to 1.

    Args:
        evidence: Maps (N, rows, columns).
        masks: (N, H, W). Each is averaged over the map's cells, and scaled to a peak of 1.
    """
    cells = mask_on_grid(masks, (evidence.shape[1], evidence.shape[2]))
    positive = evidence.relu()
    return (positive * cells).sum(dim=(1, 2)) / positive.sum(dim=(1, 2)).clamp(min=1e-8)


def _log_odds(logits: Tensor, classes: Tensor) -> Tensor:
    """A class's own logit would not do: the network could decide by the other logits instead."""
    own = classes[:, None]
    return logits.gather(1, own)[:, 0] - logits.scatter(1, own, -torch.inf).logsumexp(dim=1)


class GuidedTask(ClassificationTask):
    """Trains any classifier, and pulls its activation map toward each frame's mask or gaze.

    The map is the layer's features times their gradient for the true class. The added loss is the
    share of the map that lies outside the mask (Rao et al. 2023). A frame with no mask is only
    classified, and testing never uses a mask.

    Args:
        guidance: The weight of the added loss.
        layer: The name of the layer whose map is guided. The default is Grad-CAM's.
        shuffle_masks: As a control, guide each frame toward another frame's mask.

    The other arguments are those of `ClassificationTask`.

    Example:
        >>> data = FrameDataModule("study", masks=True)
        >>> L.Trainer(max_epochs=6).fit(GuidedTask(network, classes=data.classes), data)
    """

    def __init__(
        self,
        *arguments: Any,
        guidance: float = 1.0,
        layer: str | None = None,
        shuffle_masks: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(*arguments, **options)
        # torch.compile cannot take the gradient of a gradient.
        self.hparams.update(
            guidance=guidance, layer=layer, shuffle_masks=shuffle_masks, compile=False
        )
        self._taps: dict[torch.Size, FeatureTap] = {}  # by the frames' shape, which may grow

    def check_network(self, images: Tensor) -> None:
        self._logits_and_features(images)

    def training_loss(self, batch: Batch) -> Tensor:
        require_masks(batch, "guidance")
        logits, features = self._logits_and_features(batch.images)
        loss = self.score("train", logits, batch.targets)
        drawn = batch.masks.amax(dim=(1, 2)) > 0
        masks, is_shuffled = batch.masks[drawn], self.hparams["shuffle_masks"]
        if len(masks) < (2 if is_shuffled else 1):
            return loss
        odds = _log_odds(logits.float(), self.shares(batch.targets).argmax(dim=1))
        (gradient,) = torch.autograd.grad(odds[drawn].sum(), features, create_graph=True)
        evidence = (features.float() * gradient.float()).sum(dim=1)[drawn]
        inside = share_inside(evidence, masks.roll(1, dims=0) if is_shuffled else masks).mean()
        # Not synchronised, since another process's batch may have no mask.
        self.log("inside_mask", inside, on_step=False, on_epoch=True, batch_size=len(masks))
        return loss + self.hparams["guidance"] * (1 - inside)

    def on_train_end(self) -> None:
        super().on_train_end()
        self._taps.clear()  # they hold this very network's layers, which a copy must not share

    def _logits_and_features(self, images: Tensor) -> tuple[Tensor, Tensor]:
        tap, kept = self._tap(images[:1]), []

        def keep(_: Any, __: Any, features: Tensor) -> Tensor:
            kept.append(features)
            return features.clone()  # the next layer may work in place

        # The fused attention kernels have no second derivative.
        with tap.inserted(), tap.register_forward_hook(keep), sdpa_kernel(SDPBackend.MATH):
            logits = self.network(images)
        if not kept[0].requires_grad:
            raise UserError(
                f"The layer '{tap.name}' is frozen, so its map cannot be guided. Freeze fewer "
                "stages, or name a later layer in guidance.layer."
            )
        return logits, kept[0]

    def _tap(self, probe: Tensor) -> FeatureTap:
        if probe.shape not in self._taps:
            modes = {layer: layer.training for layer in self.network.modules()}
            tap = examine(self.network.eval(), probe, self.hparams["layer"]).tap
            for layer, mode in modes.items():
                layer.training = mode
            if tap is None:
                raise UserError(
                    f"No grid of features was found in {type(self.network).__name__}, so it has no "
                    "map to guide. Name a layer that gives one in guidance.layer."
                )
            self._taps[probe.shape] = tap
        return self._taps[probe.shape]
