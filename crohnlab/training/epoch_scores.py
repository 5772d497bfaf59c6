"""Scores that need a whole validation or test set, and cannot be averaged over its batches."""

import torch
from torch import Tensor
from torchmetrics.functional.classification import binary_auroc


def whole_set_scores(logits: Tensor, truth: Tensor, negative: int | None) -> dict[str, float]:
    """Balanced accuracy and AUROC, from logits (N, classes) and class indices (N,).

    AUROC is that of the normal class against the rest, or with no normal class the mean over the
    classes. Absent classes do not count, and a score that is undefined is left out.
    """
    present, log_shares = truth.unique().tolist(), logits.double().log_softmax(dim=1)
    recalls = [(logits[truth == label].argmax(dim=1) == label).double().mean() for label in present]
    scores = {"balanced_accuracy": float(torch.stack(recalls).mean())}
    ranked = present if negative is None else [label for label in present if label == negative]
    if len(present) > 1 and ranked:
        areas = [binary_auroc(log_shares[:, label].exp(), truth == label) for label in ranked]
        scores["auroc"] = float(torch.stack(areas).mean())
    return scores
