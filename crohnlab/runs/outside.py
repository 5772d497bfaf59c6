"""Validation on data from elsewhere: its labels in the model's classes, less any overlap."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from crohnlab.config.data_settings import DataConfig
from crohnlab.data import similarity
from crohnlab.data.classes import LESION, Classes, crohn_name, spelling_key
from crohnlab.data.frame_set import FrameSet, read_frame_set
from crohnlab.data.groups import describe_basis, find_groups, thumbnails
from crohnlab.data.layouts import Layout, read_layout
from crohnlab.data.splits import HOLDOUT
from crohnlab.errors import UserError, listed, suggestion
from crohnlab.runs.predictions import SYNTHETIC_NOTE, Predictions, pool_folds
from crohnlab.runs.run import Run
from crohnlab.runs.table_options import TableOptions
from crohnlab.runs.validation_choices import OperatingPoint, frozen_point, read_validation

SKIP = "skip"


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
        source, frames = self.dataset.layout.source, self.dataset.frames
        own_classes, labelled_in = self.run.classes, self.dataset.classes
        tested = Predictions(
            source, frames, probabilities, own_classes, self.run.rule, (*self.notes,)
        )
        # Outside labels may only say lesion or normal.
        return tested.as_two_way() if len(labelled_in.names) < len(own_classes.names) else tested

    def frozen_operating_point(
        self, tested: Predictions, wanted: float | None
    ) -> OperatingPoint | None:
        """The metrics at a threshold from the run's own data. It needs a normal class."""
        if tested.classes.negative is None:
            return None
        wanted = wanted or self.run.config.evaluation.sensitivity
        return frozen_point(tested, pool_folds(self.run), read_validation(self.run), wanted)


def prepare_outside(
    run: Run, source: Path, mapping: Mapping[str, str], tables: TableOptions | None = None
) -> OutsideData:
    record, own = run.record, run.config.data
    where = {"manifest" if source.is_file() else "root": str(source)}
    data = DataConfig(cache_dir=own.cache_dir, cache_gb=own.cache_gb, **where)  # type: ignore[arg-type]
    layout = read_layout(data)
    classes, skipped = _map_labels(layout, Classes(tuple(record.classes), record.negative), mapping)
    dataset = read_frame_set(
        replace(data, classes=list(classes.names), negative=classes.negative), layout
    )
    dataset.refuse_repeats()
    dataset.attach_files()
    groups = find_groups(dataset, data)
    dataset.frames["group"] = groups.names
    overlap = find_overlap(run, dataset.frames)
    left_out = {image for images in overlap.values() for image in images or ()}
    dataset.frames = dataset.frames[~dataset.frames["image"].isin(left_out)]
    if dataset.frames.empty:
        causes = listed(cause for cause, images in overlap.items() if images)
        raise UserError(
            f"Every frame of {source} overlaps the training data of {run.path} ({causes}). Use "
            "other data; or, if equal ids name different patients, rename them."
        )
    counts = {"skipped by --map": skipped, **dataset.excluded}
    counts |= {
        f"{cause} in the training data": len(images or ()) for cause, images in overlap.items()
    }
    notes = [describe_basis(groups.basis)]
    notes += [f"Left out, {reason}: {frames:,}." for reason, frames in counts.items() if frames]
    if overlap["near-duplicate"] is None:
        notes.append("The training frames have moved, so near-duplicates of them were not sought.")
    if layout.is_synthetic or record.synthetic:
        notes.append(SYNTHETIC_NOTE)
    return OutsideData(run, dataset, overlap, notes)


def _map_labels(layout: Layout, model: Classes, mapping: Mapping[str, str]) -> tuple[Classes, int]:
    """Rewrite the layout's labels. Gives the classes to score in, and the rows skipped."""
    table = layout.table
    if "label" not in table:
        raise UserError(f"{layout.source} has no label column. Add one, or use `predict`.")
    labels = [label for label in table["label"].unique() if label]
    targets = {spelling_key(theirs): ours for theirs, ours in mapping.items()}
    for theirs in mapping:
        if spelling_key(theirs) not in map(spelling_key, labels):
            raise UserError(
                f"--map: {layout.source} has no '{theirs}'. {suggestion(theirs, labels)}"
            )

    def translate(label: str) -> str | None:
        label = targets.get(spelling_key(label), label)
        if found := model.find(label):
            return found
        if model.negative and (
            label.lower() == LESION or (LESION in model.names and crohn_name(label))
        ):
            return (
                LESION
                if len(model.names) > 2
                else model.names[1 - model.names.index(model.negative)]
            )
        return SKIP if label.lower() == SKIP else None

    found = {label: translate(label) for label in labels}
    if unknown := [label for label, name in found.items() if name is None]:
        raise UserError(
            f"{layout.source} has labels that the model lacks: {listed(unknown, 20)}. Map each, as "
            f"in --map '{unknown[0]}={model.names[-1]}', to one of: "
            f"{listed(dict.fromkeys([*model.names, *[LESION] * bool(model.negative), SKIP]), 20)}."
        )
    table["label"] = table["label"].map(found).fillna("")
    layout.table = table[table["label"] != SKIP].copy()
    if LESION in found.values() and LESION not in model.names:
        layout.table["label"] = model.regroup(layout.table["label"])
        model = model.binary()
    return model, len(table) - len(layout.table)


def find_overlap(run: Run, frames: pd.DataFrame) -> dict[str, list[str] | None]:
    own, trained = run.config.data, run.splits.copy()
    trained = trained[trained["fold"] != HOLDOUT]
    overlap: dict[str, list[str] | None] = {}
    for column, cause in (
        ("checksum", "same file"),
        ("patient", "same patient"),
        ("video", "same video"),
    ):
        known = set(trained.get(column, pd.Series(dtype=str)).str.casefold()) - {""}
        shared = frames[column].str.casefold().isin(known) if column in frames else []
        overlap[cause] = frames["image"][shared].tolist()
    try:
        trained.attrs["path"] = run.splits_file
        trained["path"] = read_layout(own).locate(trained)
    except UserError:
        return overlap | {"near-duplicate": None}
    both = pd.concat([trained[["path", "checksum"]], frames[["path", "checksum"]]])
    links = similarity.near_duplicates(similarity.similar_pairs(thumbnails(both, own)))
    across = links[(links["a"] < len(trained)) & (links["b"] >= len(trained))]
    near = set(frames["image"].iloc[across["b"] - len(trained)]) - set(overlap["same file"] or ())
    return overlap | {"near-duplicate": sorted(near)}
