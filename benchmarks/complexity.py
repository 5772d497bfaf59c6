"""Every measure of a Network-in-Network, beside the textbook's two sigma searches alone.

The network is trained here, on the synthetic study.
"""

import copy
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from measure import crohnlab, report, report_ratio

from crohnlab.complexity.measures import measure, prepared
from crohnlab.files.images import load_image
from crohnlab.models.classifier import Classifier, load_classifier

SEEDS = 5


@torch.inference_mode()
def textbook(
    network: Classifier, frames: torch.Tensor, labels: torch.Tensor, by_magnitude: bool, seed: int
) -> float:
    def accuracy(model: Classifier) -> float:
        found = torch.cat([model(batch).argmax(dim=1) for batch in frames.split(256)])
        return float((found == labels).float().mean())

    torch.manual_seed(seed)
    base, noisy, low, high = accuracy(network), copy.deepcopy(network), 0.0, 2.0
    for _ in range(15):
        sigma, accuracies = (low + high) / 2, []
        for _ in range(10):
            for target, weights in zip(noisy.parameters(), network.parameters(), strict=True):
                spread = (sigma**2 * weights**2 + 1e-6).sqrt() if by_magnitude else sigma
                target.copy_(weights + spread * torch.randn(weights.shape))
            accuracies.append(accuracy(noisy))
        if abs((lost := abs(np.mean(accuracies) - base)) - 0.1) < 0.01:
            break
        low, high = (low, sigma) if lost > 0.1 else (sigma, high)
    return sigma


if __name__ == "__main__":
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
            load_classifier(run / f"fold1/{name}.safetensors") for name in ("model", "initial")
        )
        rows = pd.read_csv(run / "splits.csv").query("fold != 1")
        frames = torch.tensor(np.stack([load_image(study / name) for name in rows["image"]]))
        labels = torch.tensor(rows["label"].map(trained.spec.classes.index).to_numpy())
    started = time.perf_counter()
    theirs = [
        [textbook(prepared(trained), frames, labels, kind, seed) for kind in (False, True)]
        for seed in range(SEEDS)
    ]
    middle = time.perf_counter()
    ours = measure(trained, initial, frames, labels).sigmas
    report_ratio(
        f"Measuring on {len(frames):,} frames",
        (middle - started) / SEEDS,
        time.perf_counter() - middle,
        5,
    )
    for (name, sigma), spread in zip(ours.items(), np.transpose(theirs), strict=True):
        bounds = f"{spread.min():.3g} to {spread.max():.3g}"
        report(name, f"{sigma.value:.3g}", bounds, spread.min() <= sigma.value <= spread.max())
