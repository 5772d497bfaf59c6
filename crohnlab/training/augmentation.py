"""Random changes to training frames. This is the only module that knows albumentations."""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import cv2
import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from crohnlab.config.schema import AugmentConfig
from crohnlab.config.user_classes import instantiate
from crohnlab.errors import UserError

os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # importing it would call home

import albumentations as A

Transform: TypeAlias = Callable[..., Any]
Sample: TypeAlias = dict[str, np.ndarray]  # `image`, and `mask` when training on masks
ALBUMENTATIONS = (A.BasicTransform, A.BaseCompose)


def configured_transforms(augment: AugmentConfig) -> list[Transform]:
    """The built-in augmentation that the settings ask for, then the user's own."""
    steps: list[A.BasicTransform] = []
    if augment.dihedral:
        steps.append(A.D4(p=1))
    if augment.mirror:
        steps.append(A.HorizontalFlip(p=0.5))
    if augment.rotate:
        steps.append(A.Rotate(limit=(-45, 45), border_mode=cv2.BORDER_CONSTANT, p=1))
    if strength := augment.colour:
        # Redness is a sign of disease, so hue moves far less than the rest.
        steps.append(A.ColorJitter(strength, strength, strength, strength / 10, p=1))
    transforms = [A.Compose(steps, strict=True)]
    if augment.transform.class_path:
        with warnings.catch_warnings():
            # albumentations would drop an argument that it does not know, and use its default.
            warnings.filterwarnings("error", r"Argument\(s\) .* not valid")
            bases = (*ALBUMENTATIONS, torch.nn.Module)
            transforms.append(instantiate("augment.transform", augment.transform, bases))
    return transforms


class Augmentation:
    """Transforms applied in turn, whose random choices follow from one seed alone.

    Left to themselves, albumentations' transforms repeat their choices in every worker and epoch.
    """

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms = [
            A.Compose([step]) if isinstance(step, A.BasicTransform) else step for step in transforms
        ]

    def __call__(self, sample: Sample, seed: int) -> Sample:
        for position, transform in enumerate(self.transforms):
            own_seed = (seed + position) % 2**32
            if isinstance(transform, A.BaseCompose):
                transform.set_random_seed(own_seed)
                sample = transform(**sample)
            else:
                sample = _with_torch(transform, sample, own_seed)
            _require_frame(sample["image"], transform)
        return sample


def _with_torch(transform: Transform, sample: Sample, seed: int) -> Sample:
    """Such a transform takes and gives uint8 tensors (3, H, W)."""
    image = torch.tensor(sample["image"]).permute(2, 0, 1)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if "mask" not in sample:
            parts = {"image": transform(image)}
        elif isinstance(transform, v2.Transform):
            image, mask = transform(tv_tensors.Image(image), tv_tensors.Mask(sample["mask"].copy()))
            parts = {"image": image, "mask": mask.numpy()}
        else:
            raise UserError(
                f"{type(transform).__name__} would move a frame and leave its mask behind. Use a "
                "transform from albumentations or torchvision.transforms.v2."
            )
    if isinstance(parts["image"], torch.Tensor) and parts["image"].ndim == 3:
        parts["image"] = parts["image"].permute(1, 2, 0).numpy()
    return parts


def _require_frame(image: object, transform: Transform) -> None:
    if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,)):
        raise UserError(
            f"The transform {type(transform).__name__} must give an 8-bit colour frame. Leave out "
            "normalising and converting to tensors, which crohnlab does afterwards."
        )
