"""The thesis's four methods on ResNet34 at 320 px, beside four batched Captum calls.

Both sides run on a GPU where there is one, in full float32.

Usage: saliency.py IMAGES
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import timm
import torch
from captum import attr
from measure import best_time, crohnlab, python, report, report_ratio

from crohnlab.allocator import keep_freed_memory
from crohnlab.files.images import find_images, load_image
from crohnlab.models.classifier import Classifier, ModelSpec
from crohnlab.models.hardware import choose_device, exact_float32
from crohnlab.saliency.explainer import Explainer

NAME, SIZE, FRAMES, BATCH = "resnet34.tv_in1k", 320, 16, 8


def plain(frames: np.ndarray) -> float:
    warnings.simplefilter("ignore")
    device = choose_device()
    model = timm.create_model(NAME, pretrained=True, num_classes=7).eval().to(device)
    inputs = (torch.tensor(frames).permute(0, 3, 1, 2).contiguous() / 255 - 0.45) / 0.225

    @exact_float32()
    def explain() -> None:
        for on_cpu in inputs.split(BATCH):  # given its target, so it needs no pass to predict
            batch = on_cpu.to(device)
            attr.Saliency(model).attribute(batch, 1)
            attr.GuidedBackprop(model).attribute(batch, 1)
            attr.LayerGradCam(model, model.layer4).attribute(batch, 1, relu_attributions=True)
            attr.GuidedGradCam(model, model.layer4).attribute(batch, 1)

    return best_time(explain, 2)


def ours(frames: np.ndarray) -> float:
    keep_freed_memory()
    network = Classifier(ModelSpec(NAME, list("abcdefg"), SIZE), pretrained=True)
    network.to(choose_device())

    def explain() -> None:
        explainer = Explainer(network, None)
        for start in range(0, len(frames), explainer.batch_size):
            explainer(frames[start : start + explainer.batch_size])

    return best_time(explain, 2)


if __name__ == "__main__":
    paths = find_images(Path(sys.argv[1]))
    if sys.argv[2:]:
        side = {"plain": plain, "ours": ours}[sys.argv[2]]
        print(side(np.stack([load_image(path, SIZE) for path in paths[:FRAMES]])))
        raise SystemExit
    times = [float(python(__file__, sys.argv[1], side).output) for side in ("plain", "ours")]
    report_ratio(f"Four methods, {FRAMES} frames, on {choose_device()}", *times, 2.5)
    for count in (25, 250):
        with tempfile.TemporaryDirectory() as scratch:
            run = crohnlab("explain", "timm:resnet18.tv_in1k", *paths[:count], "--out", scratch)
            report(f"explain, ResNet18 at 224 px, {count} images", run)
