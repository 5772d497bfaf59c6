"""Every measure of a Network-in-Network, beside the textbook's two sigma searches alone.

The gain comes from sampling: each of our draws of the noise sees a slice of the frames, and each of
the textbook's sees them all. Both sides run the same folded network, which is trained here on the
synthetic study, in full float32 and on a GPU where there is one.

`--seeds` also compares the two searches' results over seeds, which takes some minutes.
"""

import copy
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from measure import best_time, report, report_ratio

from crohnlab import api
from crohnlab.complexity.measures import measure, prepared
from crohnlab.complexity.sigma import Perturbation, logits_of
from crohnlab.files.images import load_image
from crohnlab.models.classifier import Classifier, load_classifier
from crohnlab.models.hardware import choose_device, exact_float32

SEEDS = 5
OWN_SEEDS = 20


@exact_float32()
@torch.inference_mode()
def textbook(
    network: Classifier, frames: torch.Tensor, labels: torch.Tensor, by_magnitude: bool, seed: int
) -> float:
    frames, labels = frames.to(network.mean.device), labels.to(network.mean.device)

    def accuracy(model: Classifier) -> float:
        predicted = torch.cat([model(batch).argmax(dim=1) for batch in frames.split(256)])
        return float((predicted == labels).float().mean())

    torch.manual_seed(seed)
    base, noisy, low, high = accuracy(network), copy.deepcopy(network), 0.0, 2.0
    for _ in range(15):
        sigma, accuracies = (low + high) / 2, []
        for _ in range(10):
            for target, weights in zip(noisy.parameters(), network.parameters(), strict=True):
                spread = (sigma**2 * weights**2 + 1e-6).sqrt() if by_magnitude else sigma
                target.copy_(weights + spread * torch.randn(weights.shape, device=weights.device))
            accuracies.append(accuracy(noisy))
        if abs((lost := abs(np.mean(accuracies) - base)) - 0.1) < 0.01:
            break
        low, high = (low, sigma) if lost > 0.1 else (sigma, high)
    return sigma


def trained_network(scratch: Path) -> tuple[Classifier, Classifier, torch.Tensor, torch.Tensor]:
    """The network after and before training, and its training frames and labels."""
    study, run = scratch / "study", scratch / "run"
    api.synthesize(study, size=32, frames=50, stimuli=0)
    network = ["model.kind=nin", "family.depth=3", "family.width=48", "data.size=32"]
    settings = ["data.folds=1", "data.validation=0", "trainer.enable_progress_bar=false"]
    api.fit("demo", *network, *settings, f"data.root={study}", f"out={run}")
    trained, initial = (
        load_classifier(run / f"fold1/{name}.safetensors").to(choose_device())
        for name in ("model", "initial")
    )
    rows = pd.read_csv(run / "splits.csv").query("fold != 1")
    frames = torch.tensor(np.stack([load_image(study / name) for name in rows["image"]]))
    labels = torch.tensor(rows["label"].map(trained.spec.classes.index).to_numpy())
    return trained, initial, frames, labels


def compare_results(folded: Classifier, frames: torch.Tensor, labels: torch.Tensor) -> None:
    """Both searches are random, so only their means can show a bias."""
    right = logits_of(folded, frames).argmax(dim=1) == labels
    for name, by_magnitude in (("Sigma", False), ("Sigma by magnitude", True)):
        theirs = np.array([textbook(folded, frames, labels, by_magnitude, s) for s in range(SEEDS)])
        searches = (Perturbation(folded, frames, labels, right, seed) for seed in range(OWN_SEEDS))
        ours = np.array([search.find_sigma(by_magnitude).value for search in searches])
        found = f"mean {ours.mean():.3g}, SD {ours.std(ddof=1):.2g} over {OWN_SEEDS} seeds"
        target = (
            f"{theirs.min():.3g} to {theirs.max():.3g}, the textbook's range over {SEEDS} seeds"
        )
        report(name, found, target, theirs.min() <= ours.mean() <= theirs.max())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        trained, initial, frames, labels = trained_network(Path(scratch))
    folded = prepared(trained)
    baseline = best_time(lambda: [textbook(folded, frames, labels, k, 0) for k in (False, True)], 1)
    ours = best_time(lambda: measure(trained, initial, frames, labels), 1)
    name = f"Every measure on {len(frames):,} frames, by sampling, on {choose_device()}"
    report_ratio(name, baseline, ours, 5)
    if "--seeds" in sys.argv:
        compare_results(folded, frames, labels)
