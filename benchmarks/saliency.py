"""The thesis's four methods on ResNet34 at 320 px, beside batched Captum calls.

The baseline has channels-last and frozen weights, is given its target, and multiplies two of its
maps to get Guided Grad-CAM. Both sides run on a GPU where there is one, in full float32.

Usage: saliency.py IMAGES [FRAMES]
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import timm
import torch
from captum import attr
from measure import best_time, report_ratio

from crohnlab.allocator import keep_freed_memory
from crohnlab.files.images import find_images, load_image
from crohnlab.models.classifier import Classifier, ModelSpec
from crohnlab.models.hardware import choose_device, exact_float32
from crohnlab.saliency.explainer import Explainer

NAME, SIZE, BATCH = "resnet34.tv_in1k", 320, 4
DEVICE = choose_device()


def plain(frames: np.ndarray) -> float:
    warnings.simplefilter("ignore")
    model = timm.create_model(NAME, pretrained=True, num_classes=7).eval().requires_grad_(False)
    model.to(DEVICE, memory_format=torch.channels_last)
    inputs = (torch.tensor(frames).permute(0, 3, 1, 2) / 255 - 0.45) / 0.225

    @exact_float32()
    def explain() -> None:
        for on_cpu in inputs.split(BATCH):
            batch = on_cpu.to(DEVICE).requires_grad_()
            attr.Saliency(model).attribute(batch, 1)
            guided = attr.GuidedBackprop(model).attribute(batch, 1)
            cam = attr.LayerGradCam(model, model.layer4).attribute(batch, 1, relu_attributions=True)
            guided.mul(attr.LayerAttribution.interpolate(cam, (SIZE, SIZE), "bilinear"))

    return best_time(explain, 2)


def ours(frames: np.ndarray) -> float:
    keep_freed_memory()
    network = Classifier(ModelSpec(NAME, list("abcdefg"), SIZE), pretrained=True)
    explainer = Explainer(network.to(DEVICE), None)

    def explain() -> None:
        for start in range(0, len(frames), explainer.batch_size):
            explainer(frames[start : start + explainer.batch_size])

    return best_time(explain, 2)


if __name__ == "__main__":
    paths = find_images(Path(sys.argv[1]))[: int(sys.argv[2]) if sys.argv[2:] else 8]
    frames = np.stack([load_image(path, SIZE) for path in paths])
    baseline = plain(frames)  # first, since the allocator stays tuned
    report_ratio(f"Four methods, {len(frames)} frames, on {DEVICE}", baseline, ours(frames), 2)
