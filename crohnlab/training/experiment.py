"""An experiment before training: its data and folds, and whether the folder is its own."""

import hashlib
import logging
import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from crohnlab import __version__
from crohnlab.config.loading import read_saved_config, save_config
from crohnlab.config.schema import Config
from crohnlab.config.settings import differences
from crohnlab.data.dataset import Dataset, load_dataset
from crohnlab.data.groups import describe_basis, find_groups
from crohnlab.data.layouts import ID_COLUMNS
from crohnlab.data.leakage import check_folds, describe_gaps, describe_leaks
from crohnlab.data.masks import load_masks
from crohnlab.data.splits import chosen_folds, fold_numbers, fold_rows, make_splits, read_splits
from crohnlab.errors import UserError, listed
from crohnlab.files.atomic import write_json
from crohnlab.files.digests import digest
from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.files.tables import write_table
from crohnlab.runs.run import RunFolder
from crohnlab.saliency.targets import target_code
from crohnlab.saliency.unseen_frames import balanced_sample
from crohnlab.training.watched_frames import given_images

log = logging.getLogger(__name__)

LIBRARIES = (
    "torch",
    "lightning",
    "timm",
    "torchmetrics",
    "albumentations",
    "captum",
    "numpy",
    "pillow",
)


@dataclass
class Experiment:
    config: Config
    dataset: Dataset
    splits: pd.DataFrame  # row for row with `dataset.frames`
    folds: list[int]  # those asked for this time
    record: dict[str, Any]
    given_images: pd.DataFrame | None  # `saliency.images`
    masks: np.ndarray | None  # row for row, if the recipe trains with them

    def watched_frames(self, fold: int) -> pd.DataFrame:
        """What a fold keeps maps of: the given images; else the holdout; else its test frames."""
        if self.given_images is not None:
            return self.given_images
        rows = fold_rows(self.splits, fold)
        unseen = self.dataset.frames.iloc[rows.holdout if len(rows.holdout) else rows.test]
        sample = balanced_sample(unseen, self.config.saliency.frames, self.dataset.classes)
        return sample[["image", "path", "checksum", "label"]]


def fingerprint(dataset: Dataset, config: Config, also: list[str]) -> str:
    """Covers the pixels, labels and ids, and not where the files are."""
    columns = ["image", "checksum", "label", *ID_COLUMNS]
    columns += ["fold"] if config.data.split == "official" else []
    cells = dataset.frames.filter(items=columns).to_numpy().ravel()
    return digest(
        [*dataset.classes.names, *cells, *also, dataset.targets().round(6).tobytes().hex()]
    )


def plan_experiment(config: Config, quiet: bool = False) -> Experiment:
    """Read and check everything that can be checked without a network. Writes nothing."""
    run = RunFolder(Path(config.out))
    refuse_other_settings(run, config)
    dataset = load_dataset(config.data)
    target_code(config.saliency.target, dataset.classes)
    watched = config.saliency.images
    given = given_images(Path(watched), dataset.classes) if watched else None
    masks = load_masks(dataset, config)
    also = [] if given is None else list(given["checksum"])
    also += [] if masks is None else [hashlib.sha256(masks.data).hexdigest()]
    data_fingerprint = fingerprint(dataset, config, also)
    refuse_other_data(run, data_fingerprint)
    if run.exists():
        splits, basis = read_splits(run.splits), run.read_record()["groups"]
        if splits["image"].tolist() != dataset.frames["image"].tolist():
            raise UserError(f"{run.splits} has lost or moved rows. Restore it, or use another out.")
    else:
        groups = find_groups(dataset, config.data)
        splits, basis = make_splits(dataset, groups, config.data), groups.basis
    folds = chosen_folds(splits, config.data)
    for fold in folds:
        fold_rows(splits, fold, config.data)  # refuses too large a train_size
    checks = check_folds(splits, dataset.classes, dataset.layout.kind != "folders")
    if checks["shared_patients"] and config.data.split != "official":
        raise UserError(
            f"{run.splits} puts the patients {listed(checks['shared_patients'])} in several "
            "folds. Restore the file. To use folds of your own, give the manifest a fold column "
            "and set data.split=official."
        )
    record = {
        "format": FORMAT_VERSION,
        "fingerprint": data_fingerprint,
        "layout": dataset.layout.kind,
        "synthetic": dataset.layout.is_synthetic,
        "frames": len(splits),
        "labels": dataset.version,
        "masks": 0 if masks is None else masks.any(axis=(1, 2)).sum(),
        "excluded": dataset.excluded,
        "classes": dataset.classes.names,
        "negative": dataset.classes.negative,
        "folds": fold_numbers(splits["fold"]),
        "groups": basis,
        "checks": checks,
        "versions": {"crohnlab": __version__, "python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
    }
    if not quiet:
        groups_found = splits["group"].nunique()
        log.info(f"{len(splits):,} frames in {groups_found:,} groups. {describe_basis(basis)}")
        for finding in (*describe_leaks(checks), *describe_gaps(checks)):
            log.warning(finding)
    return Experiment(config, dataset, splits, folds, record, given, masks)


def save_experiment(experiment: Experiment) -> None:
    """Claim the folder. Several processes may, if they run the same experiment."""
    run = RunFolder(Path(experiment.config.out))
    run.path.mkdir(parents=True, exist_ok=True)
    with FileLock(run.path / ".lock"):
        refuse_other_settings(run, experiment.config)
        refuse_other_data(run, experiment.record["fingerprint"])
        save_config(run.config, experiment.config)
        if not run.exists():
            write_table(run.splits, experiment.splits)
            write_json(run.record, experiment.record)


def refuse_other_settings(run: RunFolder, config: Config) -> None:
    if run.exists():
        run.read_record()
        if changed := differences(read_saved_config(run.config), config):
            raise _other_experiment(run, "; ".join(changed))
    elif run.path.is_file():
        raise UserError(f"{run.path} is a file. Choose a folder with out=FOLDER.")
    elif run.path.is_dir():
        names = {path.name for path in run.path.iterdir() if not path.name.startswith(".")}
        # The lock shows that crohnlab was stopped here while it was claiming the folder.
        ours = {run.config.name, run.splits.name} if (run.path / ".lock").exists() else set()
        reserved = {path.name for path in vars(run).values()} - ours - {run.path.name}
        if clashes := sorted(name for name in names if name in reserved or name.startswith("fold")):
            raise UserError(
                f"{run.path} is not a run folder, and `fit` would overwrite its {listed(clashes)}. "
                "Choose another folder with out=FOLDER."
            )


def refuse_other_data(run: RunFolder, data_fingerprint: str) -> None:
    if run.exists() and run.read_record()["fingerprint"] != data_fingerprint:
        raise _other_experiment(run, "the data's frames, labels or ids have changed")


def _other_experiment(run: RunFolder, cause: str) -> UserError:
    return UserError(
        f"{run.path} holds a different experiment: {cause}. Choose another folder with "
        "out=FOLDER, or undo the change to resume."
    )
