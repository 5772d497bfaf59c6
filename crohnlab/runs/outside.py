"""Validation on data from elsewhere: its labels in the model's classes, less any overlap."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import numpy as np
import pandas as pd

from crohnlab.config.data_settings import Columns, DataConfig
from crohnlab.data import similarity
from crohnlab.data.columns import read_frame_table
from crohnlab.data.frame_set import FrameSet
from crohnlab.data.groups import describe_basis, find_groups, thumbnails
from crohnlab.data.identity import ID_COLUMNS, id_keys
from crohnlab.data.outside import load_outside
from crohnlab.data.splits import HOLDOUT
from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import IN_MEMORY, TableSource, file_of, write_csv
from crohnlab.runs.frames import FramesMoved, locate_frames
from crohnlab.runs.predictions import SYNTHETIC_NOTE, Predictions, pool_folds
from crohnlab.runs.run import Run
from crohnlab.runs.table_options import WORDING, TableOptions
from crohnlab.runs.validation_choices import OperatingPoint, frozen_point, read_validation

Overlap: TypeAlias = dict[str, list[str] | None]  # the images left out, by cause; None if unchecked


@dataclass(frozen=True)
class OutsideData:
    """Frames from elsewhere that a run never saw, with their labels in the run's classes."""

    run: Run
    dataset: FrameSet
    overlap: Overlap
    notes: list[str]

    @property
    def paths(self) -> list[Path]:
        """The frames' files, in the order that `predictions` expects."""
        return [Path(path) for path in self.dataset.frames["path"]]

    def predictions(self, probabilities: np.ndarray) -> Predictions:
        """The run's (frames, classes) probabilities, under its own decision rule."""
        source, frames, run = self.dataset.layout.source, self.dataset.frames, self.run
        tested = Predictions(source, frames, probabilities, run.classes, run.rule, (*self.notes,))
        says_only_lesion_or_normal = len(self.dataset.classes.names) < len(run.classes.names)
        return tested.as_two_way() if says_only_lesion_or_normal else tested

    def frozen_operating_point(
        self, tested: Predictions, wanted: float | None
    ) -> OperatingPoint | None:
        """The metrics at a threshold from the run's own data. It needs a normal class."""
        if tested.classes.negative is None:
            return None
        wanted = wanted or self.run.config.evaluation.sensitivity
        return frozen_point(tested, pool_folds(self.run), read_validation(self.run), wanted)


def prepare_outside(
    run: Run, source: TableSource, mapping: Mapping[str, str], tables: TableOptions | None = None
) -> OutsideData:
    """Read a data set or a manifest, and leave out whatever the run was trained on.

    `mapping` sends foreign labels to the run's classes, to `lesion` or to `skip`.
    """
    with _settings_for(run, source, tables or TableOptions()) as data:
        dataset = load_outside(run.classes, replace(data, map=dict(mapping)), WORDING)
        groups = find_groups(dataset, data)
    frames = dataset.frames.assign(group=groups.names)
    overlap = find_overlap(run, frames)
    left_out = {image for images in overlap.values() for image in images or ()}
    if len(left_out) == len(frames):
        causes = listed(cause for cause, images in overlap.items() if images)
        raise UserError(
            f"Every frame of {dataset.layout.source} overlaps the training data of {run.path} "
            f"({causes}). Use other data; or, if equal ids name different patients, rename them."
        )
    counts = dict(dataset.excluded) | {
        f"{cause} in the training data": len(images or ()) for cause, images in overlap.items()
    }
    notes = [describe_basis(groups.basis), *dataset.notes]
    notes += [f"Left out, {reason}: {count:,}." for reason, count in counts.items() if count]
    if overlap["near-duplicate"] is None:
        notes.append("The training frames have moved, so near-duplicates of them were not sought.")
    if dataset.layout.is_synthetic or run.record.synthetic:
        notes.append(SYNTHETIC_NOTE)
    unseen = replace(dataset, frames=frames[~frames["image"].isin(left_out)])
    return OutsideData(run, unseen, overlap, notes)


@contextmanager
def _settings_for(run: Run, source: TableSource, tables: TableOptions) -> Iterator[DataConfig]:
    """`evaluate`'s options as `fit`'s settings. A DataFrame is a file for as long as they last."""
    named = dict(tables.columns)
    if unusable := named.keys() - {"image", "label", *ID_COLUMNS}:
        raise UserError(f"Outside data has no use for --columns {listed(unusable)}. Remove it.")
    labels = named.pop("label", "label")
    data = DataConfig(
        columns=Columns(**named),
        labels=labels,
        pattern=tables.pattern,
        ids=tables.ids,
        cache_dir=run.config.data.cache_dir,
        cache_gb=run.config.data.cache_gb,
    )
    manifest = tables.labels
    if isinstance(source, Path) and not file_of(source).is_file():
        if not source.is_dir():
            raise UserError(f"{source} does not exist. Give --data a folder or a manifest.")
        data.root = str(source)
    elif manifest is not None:
        raise UserError(
            "With --labels, --data is the folder of the frames, and not a second table."
        )
    else:
        manifest = source
    if not isinstance(manifest, pd.DataFrame):
        yield replace(data, manifest=None if manifest is None else str(manifest))
        return
    cells = read_frame_table(manifest, data.columns, labels, WORDING).cells
    if data.root is None:  # its paths start from the working folder
        paths = [Path(name).absolute() for name in cells["image"]]
        data.root = os.path.commonpath([path.parent for path in paths])
        cells["image"] = [path.relative_to(data.root).as_posix() for path in paths]
    with TemporaryDirectory() as folder:
        write_csv(stored := Path(folder) / f"{IN_MEMORY}.csv", cells)
        yield replace(data, manifest=str(stored), columns=Columns())


def find_overlap(run: Run, frames: pd.DataFrame) -> Overlap:
    """The frames that share a file, an id or nearly their pixels with those that the run learned.

    `frames` needs `image`, `path` and `checksum`, and may have `patient` and `video`.
    """
    trained = run.splits[run.splits["fold"] != HOLDOUT]
    same_file = frames["image"][frames["checksum"].isin(trained["checksum"])].tolist()
    overlap: Overlap = {"same file": same_file}
    for column in ("patient", "video"):
        overlap[f"same {column}"] = _sharing_an_id(frames, trained, column)
    try:
        trained = trained.assign(path=locate_frames(run, trained))
    except FramesMoved:
        return overlap | {"near-duplicate": None}
    both = pd.concat([trained[["path", "checksum"]], frames[["path", "checksum"]]])
    links = similarity.near_duplicates(similarity.similar_pairs(thumbnails(both, run.config.data)))
    across = links[(links["a"] < len(trained)) & (links["b"] >= len(trained))]
    near = set(frames["image"].iloc[across["b"] - len(trained)]) - set(same_file)
    return overlap | {"near-duplicate": sorted(near)}


def _sharing_an_id(frames: pd.DataFrame, trained: pd.DataFrame, column: str) -> list[str]:
    if column not in frames or column not in trained:
        return []
    known = set(id_keys(trained[column])) - {""}
    return frames["image"][id_keys(frames[column]).isin(known)].tolist()
