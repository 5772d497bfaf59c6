"""The check that an exported file must pass before it is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from crohnlab.errors import UserError, listed
from crohnlab.exam.card import ModelCard
from crohnlab.exam.model import ExportedModel
from crohnlab.files.parallel import in_parallel
from crohnlab.models.classifier import Classifier
from crohnlab.models.inference import probabilities

FLOAT_TOLERANCE = 1e-3
ALLOWED_LOSS = {"accuracy": 0.01, "sensitivity": 0.02, "class_accuracy": 0.02}


@dataclass(frozen=True)
class CheckFrames:
    """The frames to try one network on. They have labels only if that network never saw them."""

    pixels: Sequence[np.ndarray]
    labels: Sequence[str] = ()


@dataclass(frozen=True)
class ExportCheck:
    """How the exported file compares with the checkpoints that it was made from.

    Attributes:
        held_out_frames: How many labelled frames gave the accuracies.
        largest_difference: The largest difference between the two in any probability.
        checkpoint: The checkpoints' `class_accuracy`, `accuracy` and `sensitivity`, by name.
        exported: The same for the file.
    """

    held_out_frames: int
    largest_difference: float
    checkpoint: dict[str, float]
    exported: dict[str, float]

    def require_passed(self, run: Path, int8: bool) -> None:
        """Refuse a float file that differs, or a quantised one that is less accurate."""
        if not int8 and not self.largest_difference <= FLOAT_TOLERANCE:
            raise UserError(
                f"The export of {run} differs from its checkpoint by over {FLOAT_TOLERANCE} in a "
                "probability, so it was not written. Use the run folder with `predict`."
            )
        losses = [
            f"{name.replace('_', ' ')} falls from {value:.1%} to {self.exported[name]:.1%}"
            for name, value in self.checkpoint.items()
            if value - self.exported[name] > ALLOWED_LOSS[name] + 1e-9
        ]
        if int8 and losses:
            raise UserError(
                f"In int8, {listed(losses)} on {self.held_out_frames:,} held-out frames of {run}, "
                "so it was not written. Export without --int8."
            )


def compare(
    model: ExportedModel,
    networks: Sequence[Classifier],
    frames: Sequence[CheckFrames],
    device: torch.device,
) -> ExportCheck:
    """Try each network on frames of its own, since the other folds have learned from those."""
    before, after = [], []
    for index, (network, own) in enumerate(zip(networks, frames, strict=True)):
        before += list(probabilities([network], own.pixels, False, device))
        after += [scored["fold_probabilities"][index] for scored in in_parallel(model, own.pixels)]
    checkpoint, exported = np.array(before), np.array(after, float)
    labels = [label for own in frames for label in own.labels]
    return ExportCheck(
        held_out_frames=len(labels),
        largest_difference=float(abs(checkpoint - exported).max()),
        checkpoint=_accuracies(checkpoint, labels, model.card),
        exported=_accuracies(exported, labels, model.card),
    )


def _accuracies(scores: np.ndarray, labels: Sequence[str], card: ModelCard) -> dict[str, float]:
    if not labels:
        return {}
    truth = pd.Index(card.classes).get_indexer(pd.Index(labels))
    shares = {"class_accuracy": (scores.argmax(axis=1) == truth).mean()}
    if card.negative is not None:
        flagged = card.decision_rule.flags(scores, card.negative_index)
        lesion = truth != card.negative_index
        shares["accuracy"] = (flagged == lesion).mean()
        shares["sensitivity"] = flagged[lesion].mean() if lesion.any() else np.nan
    return shares
