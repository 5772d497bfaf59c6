"""Every measure of a Network-in-Network, beside the textbook's two sigma searches alone.

The network is trained here, on the synthetic study. Both sides run on a GPU where there is one, in
full float32.
"""

import copy
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from measure import crohnlab, finished_at, report, report_ratio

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


if __name__ == "__main__":
    device = choose_device()
    with tempfile.TemporaryDirectory() as scratch:
        study, run = Path(scratch, "study"), Path(scratch, "run")
        crohnlab("synthesize", study, "--size", 32, "--frames", 100)
        network = ["model.kind=nin", "family.depth=3", "family.width=48", "data.size=32"]
        crohnlab(
            "fit",
            "--config",
            "demo",
            *network,
            "data.folds=1",
            "data.validation=0",
            f"data.root={study}",
            f"out={run}",
        )
        trained, initial = (
            load_classifier(run / f"fold1/{name}.safetensors").to(device)
            for name in ("model", "initial")
        )
        rows = pd.read_csv(run / "splits.csv").query("fold != 1")
        frames = torch.tensor(np.stack([load_image(study / name) for name in rows["image"]]))
        labels = torch.tensor(rows["label"].map(trained.spec.classes.index).to_numpy())
    started = finished_at()
    theirs = [
        [textbook(prepared(trained), frames, labels, kind, seed) for kind in (False, True)]
        for seed in range(SEEDS)
    ]
    middle = finished_at()
    ours = measure(trained, initial, frames, labels).sigmas
    report_ratio(
        f"Measuring on {len(frames):,} frames, on {device}",
        (middle - started) / SEEDS,
        finished_at() - middle,
        5,
    )
    for (name, sigma), spread in zip(ours.items(), np.transpose(theirs), strict=True):
        bounds = f"{spread.min():.3g} to {spread.max():.3g}"
        report(name, f"{sigma.value:.3g}", bounds, spread.min() <= sigma.value <= spread.max())
    # Both searches are random, so one value can miss a range of five by chance. Means show a bias.
    folded = prepared(trained)
    right = logits_of(folded, frames).argmax(dim=1) == labels
    for name, by_magnitude, spread in zip(ours, (False, True), np.transpose(theirs), strict=True):
        searches = (Perturbation(folded, frames, labels, right, seed) for seed in range(OWN_SEEDS))
        own = np.array([search.find_sigma(by_magnitude).value for search in searches])
        report(
            f"{name} over seeds",
            f"mean {own.mean():.3g}, SD {own.std(ddof=1):.2g} ({OWN_SEEDS} seeds); the textbook's "
            f"{spread.mean():.3g}, SD {spread.std(ddof=1):.2g} ({SEEDS} seeds)",
        )
