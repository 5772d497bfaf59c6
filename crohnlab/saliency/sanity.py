"""Checks of whether a method's maps say anything about this network.

Randomisation follows Adebayo et al. (2018), deletion and insertion Petsiuk et al. (2018), and
pointing Zhang et al. (2016). Lesion frames are used, since a normal one has nothing to find.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.ndimage import center_of_mass, distance_transform_edt
from torch import nn

from crohnlab.data.masks import load_mask
from crohnlab.models.classifier import Classifier
from crohnlab.models.folding import frozen_copy
from crohnlab.progress import progress
from crohnlab.saliency.explainer import Explainer, isolated
from crohnlab.saliency.methods import ANY_LESION, METHODS, PREDICTED
from crohnlab.stats.jackknife import defined_mean, ratio
from crohnlab.stats.maps import centre_blob, correlation, human_like, is_blank, resize

RANDOM, CENTRE = "random", "centre"
SHARES = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1])  # dense where lesions are decided
ERASING_BLUR = 0.08  # of the frame's side
POINTING_TOLERANCE = 0.03  # of the frame's side
TOO_SIMILAR = 0.5


def randomised(network: Classifier, whole: bool) -> Classifier:
    """A copy with new random weights in the last layer, or in all."""
    copy = frozen_copy(network)
    with isolated(network.mean.device), torch.no_grad():
        torch.manual_seed(0)
        for layer in (copy.backbone if whole else copy.backbone.get_classifier()).modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):  # this scale keeps a deep signal alive
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
            elif hasattr(layer, "reset_parameters"):
                layer.reset_parameters()
    return copy


def check_sanity(
    network: Classifier,
    permuted: Classifier | None,
    negative: str | None,
    methods: Sequence[str] | None,
    frames: pd.DataFrame,
) -> list[dict[str, Any]]:
    """A row for each method, then one each for a random map and the centre."""
    target = ANY_LESION if negative else PREDICTED
    explainer = Explainer(network, negative, methods, target)
    networks = {
        "random_head": randomised(network, False),
        "random_weights": randomised(network, True),
        "permuted_labels": permuted,
    }
    controls = {
        name: Explainer(other, negative, explainer.methods, target)
        for name, other in networks.items()
        if other
    }
    scores: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    rng, masks = (
        np.random.default_rng(0),
        (load_mask(Path(path), explainer.size) if path else None for path in frames["mask_path"]),
    )
    last_glimpses: list[tuple[np.ndarray, np.ndarray]] = []
    paths = [Path(path) for path in frames["path"]]
    for batch in progress(
        explainer.read(paths), "Checking", -(-len(paths) // explainer.batch_size)
    ):
        found = explainer(batch)
        maps, codes = _smooth(found.maps), found.codes
        for name, control in controls.items():
            for method, other in _smooth(control(batch).maps).items():
                # A map that goes blank has changed: that counts as no similarity.
                similar = np.where(is_blank(other), 0, correlation(maps[method], other))
                scores[method][name] += [*np.where(is_blank(maps[method]), np.nan, similar)]
        maps |= _baselines(len(batch), explainer.size, rng)
        truths = [next(masks) for _ in batch]
        if found.windows.size:
            last_glimpses += [
                (one[-1], _centre(mask))
                for one, mask in zip(found.windows, truths, strict=True)
                if mask is not None
            ]
        for method, stack in maps.items():
            for name, curves in _erasing_curves(explainer, batch, stack, codes, rng).items():
                scores[method][name] += [*curves]
            scores[method]["pointing"] += [*map(_points_at_lesion, stack, truths)]
            scores[method]["on_lesion"] += [*map(_share_on_lesion, stack, truths)]
            scores[method]["blank"] += [*is_blank(stack)]
    groups = frames["group"].to_numpy()
    rows = {method: _summarise(one, scores[RANDOM], groups) for method, one in scores.items()}
    if len(last_glimpses) > 1:
        rows["glimpses"]["last_glimpse"] = _last_glimpse_hits(last_glimpses)
    return [
        {
            "method": method,
            **row,
            "failed": _failures(row, rows[CENTRE]) if method in METHODS else None,
        }
        for method, row in rows.items()
    ]


def _smooth(maps: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {method: human_like(raw, METHODS[method].per_pixel) for method, raw in maps.items()}


def _baselines(count: int, size: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The random map is smooth like the others: scattered pixels disturb a network more."""
    return {
        RANDOM: resize(rng.random((count, 8, 8)), (size, size)),
        CENTRE: np.broadcast_to(centre_blob((size, size)), (count, size, size)),
    }


def _erasing_curves(
    explainer: Explainer,
    frames: np.ndarray,
    maps: np.ndarray,
    codes: torch.Tensor,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """(frames, SHARES): the target's probability as the top pixels are blurred out, or put back."""
    size = explainer.size
    planes = frames.transpose(0, 3, 1, 2)
    blurred = resize(planes, (size, size), ERASING_BLUR) / resize(
        np.ones((size, size)), (size, size), ERASING_BLUR
    )
    sharp, erased = (
        explainer.network.normalise(torch.tensor(pixels, device=explainer.device))
        for pixels in (frames, np.ascontiguousarray(blurred.transpose(0, 2, 3, 1)))
    )
    # Ties, such as Grad-CAM's zeros, are broken by a random map and not by position.
    tie_breaks = _baselines(len(maps), size, rng)[RANDOM]
    ranks = np.lexsort([one.reshape(len(maps), -1) for one in (tie_breaks, -maps)]).argsort()
    depth = torch.tensor(ranks / size**2, dtype=torch.float32, device=explainer.device).view(
        -1, 1, size, size
    )

    def curve(top: torch.Tensor, rest: torch.Tensor) -> np.ndarray:
        mixes = (
            torch.where(depth < share, top, rest).contiguous(memory_format=torch.channels_last)
            for share in SHARES
        )
        return (
            torch.stack([explainer.score.probability(mix, codes) for mix in mixes], dim=1)
            .cpu()
            .numpy()
        )

    return {"deletion": curve(erased, sharp), "insertion": curve(sharp, erased)}


def _centre(mask: np.ndarray) -> np.ndarray:
    """(x, y), from -1 to 1."""
    return 2 * (np.array(center_of_mass(mask))[::-1] + 0.5) / len(mask) - 1


def _last_glimpse_hits(pairs: list[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """How often a last window holds its own frame's lesion; and, for chance, the next frame's."""
    windows, centres = map(np.array, zip(*pairs, strict=True))

    def share(centres: np.ndarray) -> float:
        return (abs(windows[:, :2] - centres) <= windows[:, 2:]).all(axis=1).mean()

    return {"on_lesion": share(centres), "chance": share(np.roll(centres, 1, axis=0))}


def _share_on_lesion(saliency: np.ndarray, mask: np.ndarray | None) -> float:
    return np.nan if mask is None else float(ratio((saliency * mask).sum() / 255, saliency.sum()))


def _points_at_lesion(saliency: np.ndarray, mask: np.ndarray | None) -> float:
    if mask is None:
        return np.nan
    away = distance_transform_edt(mask < 128)
    hit = away.flat[saliency.argmax()] <= POINTING_TOLERANCE * len(saliency)
    return float(hit and not is_blank(saliency))


def _summarise(
    found: dict[str, list[Any]], chance: dict[str, list[Any]], groups: np.ndarray
) -> dict[str, Any]:
    def area(source: dict[str, list[Any]], name: str) -> np.ndarray:
        return np.trapezoid(source[name], SHARES)

    def gap(source: dict[str, list[Any]]) -> np.ndarray:
        return area(source, "insertion") - area(source, "deletion")

    row: dict[str, Any] = {
        name: defined_mean(np.array(found[name]), groups) if name in found else None
        for name in ("random_head", "random_weights", "permuted_labels")
    }
    return row | {
        "deletion": defined_mean(area(found, "deletion"), groups),
        "insertion": defined_mean(area(found, "insertion"), groups),
        "gain_over_random": defined_mean(gap(found) - gap(chance), groups),
        "pointing": defined_mean(np.array(found["pointing"]), groups, share=True),
        "on_lesion": defined_mean(np.array(found["on_lesion"]), groups, share=True),
        "blank": int(np.sum(found["blank"])),
        "curves": {"share": SHARES}
        | {name: np.mean(found[name], axis=0) for name in ("deletion", "insertion")},
    }


def _failures(row: dict[str, Any], centre: dict[str, Any]) -> list[str]:
    gain = row["gain_over_random"]
    checks = {
        "ignores the last layer": row["random_head"]["value"] > TOO_SIMILAR,
        "ignores the weights": row["random_weights"]["value"] > TOO_SIMILAR,
        "ignores the labels": row["permuted_labels"]
        and row["permuted_labels"]["value"] > TOO_SIMILAR,
        "no better than a random map": not np.fmin(gain["low"], gain["value"]) > 0,
        "points no better than the centre": row["pointing"]["value"] <= centre["pointing"]["value"],
    }
    return [failure for failure, failed in checks.items() if failed]
