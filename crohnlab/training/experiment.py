"""An experiment before training: its data and folds, and whether the folder is its own."""

import hashlib
import logging
import platform
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab import __version__
from crohnlab.config.loading import save_config
from crohnlab.config.schema import Config
from crohnlab.config.settings import differences
from crohnlab.data.fold_checks import FoldChecks, Verdict
from crohnlab.data.frame_set import FrameSet, load_frame_set
from crohnlab.data.groups import Groups, find_groups
from crohnlab.data.identity import ID_COLUMNS
from crohnlab.data.leakage import check_folds
from crohnlab.data.masks import load_masks
from crohnlab.data.splits import chosen_folds, fold_names, fold_numbers, fold_rows, make_splits
from crohnlab.data.summary import describe_frames, reading_notes
from crohnlab.errors import UserError, listed
from crohnlab.files.digests import digest
from crohnlab.files.formats import write_versioned
from crohnlab.files.privacy import lock_file
from crohnlab.files.sheets import write_csv
from crohnlab.runs.record import READING_RULES, RunRecord
from crohnlab.runs.run import Run
from crohnlab.saliency.methods import check_methods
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
    """Everything that `fit` knows before it builds a network."""

    config: Config
    dataset: FrameSet
    splits: pd.DataFrame  # row for row with `dataset.frames`
    folds: list[int]  # those asked for this time
    record: RunRecord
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


def fingerprint(dataset: FrameSet, also: list[str]) -> str:
    """Covers the pixels, labels and ids, and not where the files are."""
    columns = ["image", "checksum", "label", *ID_COLUMNS]
    columns += [dataset.fold_column] if dataset.fold_column else []
    cells = dataset.frames.filter(items=columns).to_numpy().ravel()
    return digest(
        [*dataset.classes.names, *cells, *also, dataset.targets().round(6).tobytes().hex()]
    )


def plan_experiment(config: Config, quiet: bool = False) -> Experiment:
    """Read and check everything that can be checked without a network. Writes nothing."""
    check_methods(config.saliency.methods or ())
    run = Run(Path(config.out))
    refuse_other_settings(run, config)
    dataset = load_frame_set(config.data, as_format_1=run.exists() and run.record.is_format_1)
    target_code(config.saliency.target, dataset.classes)
    watched = config.saliency.images
    given = given_images(Path(watched), dataset.classes) if watched else None
    masks = load_masks(dataset, config)
    also = [] if given is None else list(given["checksum"])
    also += [] if masks is None else [hashlib.sha256(masks.data).hexdigest()]
    data_fingerprint = fingerprint(dataset, also)
    refuse_other_data(run, data_fingerprint)
    if run.exists():
        splits = _stored_splits(run, dataset)
        groups = Groups(splits["group"].to_numpy(), run.record.groups)
    else:
        groups = find_groups(dataset, config.data)
        splits = make_splits(dataset, groups, config.data)
    folds = chosen_folds(splits, config.data)
    for fold in folds:
        fold_rows(splits, fold, config.data)  # refuses too large a train_size
    checks = check_folds(splits, dataset, groups)
    if run.exists():  # the pixels were compared when the folds were made
        checks = replace(checks, parted_neighbours=run.record.checks.parted_neighbours)
    if config.data.folds_by:
        _refuse_shared_ids(checks, config.data.folds_by)
    record = RunRecord(
        fingerprint=data_fingerprint,
        layout=dataset.layout.kind,
        synthetic=dataset.layout.is_synthetic,
        frames=len(splits),
        labels=dataset.version,
        masks=0 if masks is None else int(masks.any(axis=(1, 2)).sum()),
        excluded=dict(dataset.excluded),
        classes=list(dataset.classes.names),
        negative=dataset.classes.negative,
        folds=fold_numbers(splits["fold"]),
        fold_names=fold_names(dataset),
        groups=groups.basis,
        checks=checks,
        notes=reading_notes(dataset),
        reading_rules=READING_RULES,
        versions={"crohnlab": __version__, "python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
    )
    experiment = Experiment(config, dataset, splits, folds, record, given, masks)
    if not quiet:
        _say_what_was_read(experiment)
    return experiment


def _stored_splits(run: Run, dataset: FrameSet) -> pd.DataFrame:
    """The folds that the run began with, unless its file has been edited in a harmful way."""
    splits = run.splits.copy()
    if splits["image"].tolist() != dataset.frames["image"].tolist():
        raise UserError(
            f"{run.splits_file} has lost or moved rows. Restore it, or use another out."
        )
    if run.record.groups == "patient" and not dataset.fold_column:
        folds = splits["fold"].groupby(dataset.frames["patient"].to_numpy()).nunique()
        if shared := folds.index[folds > 1].tolist():
            raise UserError(
                f"{run.splits_file} puts the patients {listed(shared)} in several folds. Restore "
                "the file. To use folds of your own, give the manifest a fold column and set "
                "data.split=official."
            )
    return splits


def _refuse_shared_ids(checks: FoldChecks, column: str) -> None:
    if shared := checks.shared_patients or checks.shared_videos or checks.shared_groups:
        raise UserError(
            f"data.folds_by={column} would put {listed(shared)} in several folds. If equal ids "
            "name different patients, make them unique. To accept the leak, set "
            f"'data.columns.fold={column}' and data.split=official in its place."
        )


def _say_what_was_read(experiment: Experiment) -> None:
    record, checks = experiment.record, experiment.record.checks
    for line in describe_frames(experiment.dataset, experiment.splits, record.groups):
        log.info(line)
    if record.fold_names:
        log.info(
            f"Folds: {listed(f'{fold} is {name}' for fold, name in record.fold_names.items())}."
        )
    for note in record.notes:
        log.info(note)
    if checks.verdict is Verdict.LEAK:
        log.warning(checks.describe_verdict())
    for finding in (*checks.describe_leaks(), *checks.describe_gaps()):
        log.warning(finding)


def save_experiment(experiment: Experiment) -> None:
    """Claim the folder. Several processes may, if they run the same experiment."""
    run = Run(Path(experiment.config.out))
    with lock_file(run.path / ".lock"):
        refuse_other_settings(run, experiment.config)
        refuse_other_data(run, experiment.record.fingerprint)
        save_config(run.config_file, experiment.config)
        if not run.exists():
            write_csv(run.splits_file, experiment.splits)
            write_versioned(run.record_file, experiment.record)


def refuse_other_settings(run: Run, config: Config) -> None:
    """Refuse a folder that holds another experiment, or files that `fit` would overwrite."""
    if run.exists():
        run.require()
        if changed := differences(run.config, config):
            raise _other_experiment(run, "; ".join(changed))
    elif run.path.is_file():
        raise UserError(f"{run.path} is a file. Choose a folder with out=FOLDER.")
    elif run.path.is_dir() and (clashes := _names_that_fit_writes(run)):
        raise UserError(
            f"{run.path} is not a run folder, and `fit` would overwrite its {listed(clashes)}. "
            "Choose another folder with out=FOLDER."
        )


def _names_that_fit_writes(run: Run) -> list[str]:
    """Those that are in the folder already."""
    reserved = {path.name for path in vars(run).values() if isinstance(path, Path)} - {
        run.path.name
    }
    reserved |= {"final", "brought.json"}
    if (run.path / ".lock").exists():  # crohnlab was stopped here while it was claiming the folder
        reserved -= {run.config_file.name, run.splits_file.name}
    names = (path.name for path in run.path.iterdir())
    return sorted(name for name in names if name in reserved or name.startswith("fold"))


def refuse_other_data(run: Run, data_fingerprint: str) -> None:
    """Refuse to resume a run whose frames, labels or ids have changed."""
    if run.exists() and run.record.fingerprint != data_fingerprint:
        raise _other_experiment(run, "the data's frames, labels or ids have changed")


def _other_experiment(run: Run, cause: str) -> UserError:
    return UserError(
        f"{run.path} holds a different experiment: {cause}. Choose another folder with "
        "out=FOLDER, or undo the change to resume."
    )
