"""Maps of any images, for each fold and averaged, written as they are made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.files.images import checksum, write_image
from crohnlab.models.classifier import imagenet_classifier, load_classifier
from crohnlab.models.hardware import choose_device
from crohnlab.progress import progress
from crohnlab.reporting.overlays import contact_sheet, load_tile, overlay, with_glimpses
from crohnlab.runs.predictions import probability_table
from crohnlab.runs.run import Run
from crohnlab.saliency.explainer import Explainer, Explanations
from crohnlab.saliency.map_folder import MEAN, MapFolder
from crohnlab.saliency.methods import METHODS
from crohnlab.saliency.pictures import load_overlay
from crohnlab.stats.maps import human_like, is_blank, scale_to_one

TIMM_PREFIX = "timm:"
SHEET_ROWS = 24


@dataclass
class Explained:
    """One image, by every fold."""

    frame: np.ndarray
    maps: dict[str, np.ndarray]  # by method: (folds, size, size)
    probabilities: np.ndarray  # (folds, classes)
    targets: list[str]
    windows: np.ndarray  # the first fold's glimpses, if it is an agent


def load_explainers(
    model: str, fold: int | None, methods: Sequence[str] | None, target: str
) -> dict[int, Explainer]:
    """By fold. `model` is a run folder, or timm:NAME for a network as timm ships it."""
    device = choose_device()
    if model.startswith(TIMM_PREFIX):
        network = imagenet_classifier(model.removeprefix(TIMM_PREFIX))
        return {1: Explainer(network.to(device), None, methods, target)}
    run = Run(Path(model))
    negative = run.record.negative
    return {
        folder.number: Explainer(
            load_classifier(folder.model).to(device), negative, methods, target
        )
        for folder in run.chosen_folds(fold)
    }


def explain_each(explainers: Sequence[Explainer], paths: Sequence[Path]) -> Iterator[Explained]:
    with progress(None, "Explaining", len(paths), unit="image") as bar:
        for frames in explainers[0].read(paths):
            folds: list[Explanations] = [explainer(frames) for explainer in explainers]
            for at, frame in enumerate(frames):
                yield Explained(
                    frame,
                    {
                        name: np.stack([one.maps[name][at] for one in folds])
                        for name in folds[0].maps
                    },
                    np.stack([one.probabilities[at] for one in folds]),
                    [one.targets[at] for one in folds],
                    folds[0].windows[at],
                )
            bar.update(len(frames))


def write_explanations(
    model: str,
    explainers: dict[int, Explainer],
    images: Mapping[str, Path],
    out: MapFolder,
    human: bool,
) -> dict[str, Any]:
    first = next(iter(explainers.values()))
    names = np.array(first.classes.names)
    rows, scores = [], []
    sheet: list[tuple[str, list[np.ndarray]]] = []
    found = explain_each(list(explainers.values()), list(images.values()))
    for (image, stem), one in zip(out.claim(list(images)).items(), found, strict=True):
        probabilities = np.vstack([one.probabilities, one.probabilities.mean(axis=0)])
        targets = [*one.targets, one.targets[0] if len(set(one.targets)) == 1 else "mixed"]
        folds = [*map(str, explainers), MEAN]
        blank, tiles = {}, []
        for method, raw in one.maps.items():
            blur = METHODS[method].per_pixel
            mean = (
                scale_to_one(raw).mean(axis=0) if len(raw) > 1 else raw[0]
            )  # folds differ in scale
            maps = np.concatenate([raw, mean[None]])
            for fold, array in zip(folds, human_like(maps, blur) if human else maps, strict=True):
                out.write_map(method, fold, stem, array)
            write_image(out.overlay(method, stem), overlay(one.frame, mean, blur))
            blank[method] = is_blank(maps)
            if len(sheet) < SHEET_ROWS:
                tiles.append(load_overlay(images[image], mean, method))
        predicted = names[probabilities.argmax(axis=1)]
        identity = {"image": image, "stem": stem, "checksum": checksum(images[image])}
        for at, fold in enumerate(folds):
            flags = {f"blank_{method}": int(flag[at]) for method, flag in blank.items()}
            rows.append(
                identity | {"fold": fold, "target": targets[at], "predicted": predicted[at]} | flags
            )
        scores.append(probabilities)
        if tiles:
            sheet.append(
                (
                    f"{image}\npredicted {predicted[-1]}\nmap of {targets[-1]}",
                    [with_glimpses(load_tile(images[image]), one.windows), *tiles],
                )
            )
    write_image(
        out.sheet, contact_sheet(["Frame", *(METHODS[m].title for m in first.methods)], sheet)
    )
    table = pd.concat(
        [pd.DataFrame(rows), probability_table(np.concatenate(scores), list(names))], axis=1
    )
    run = None if model.startswith(TIMM_PREFIX) else Path(model).absolute()
    record = first.describe() | {
        "model": Path(model).name,
        "run": run,
        "folds": list(explainers),
        "human_like": human,
    }
    out.finish(table, record)
    per_fold = table[table["fold"] != MEAN]
    return record | {
        "images": len(images),
        "blank": {m: int(per_fold[f"blank_{m}"].sum()) for m in first.methods},
    }
