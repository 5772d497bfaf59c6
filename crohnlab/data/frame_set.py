"""A data set with one label version chosen, and an account of the frames left out."""

from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd
from natsort import index_natsorted

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.classes import CROHN_CLASSES, INCONCLUSIVE, Classes, infer_classes
from crohnlab.data.layouts import PHASES, Layout, find_table, read_layout
from crohnlab.data.readers.label_versions import SOFT_PREFIX, drop_undecided, label_versions
from crohnlab.data.readers.readings import read_readings
from crohnlab.errors import UserError, listed, suggestion
from crohnlab.files.images import checksum, find_images
from crohnlab.files.parallel import in_parallel
from crohnlab.files.sheets import name_key
from crohnlab.files.tables import cell_error

SOFT = "soft"
VERSION_ALIASES = {"1": "phase1", "2": "phase2", "3": "phase3", "consensus": "phase3"}
CLASSES_REMEDY = "If it is a class of its own, list every class in data.classes."


class LacksLabels(UserError):
    """The data is sound, but has no such annotation phase."""


@dataclass
class FrameSet:
    """`frames` has the manifest's columns, and these:

    label: what the model learns, in `classes`.
    consensus: the same from phase 3, where another version was chosen.
    stratum: the best label at its finest, equal for every version and task, to balance folds.
    path, checksum: the file, once `attach_files` has run.
    """

    layout: Layout
    frames: pd.DataFrame
    classes: Classes
    version: str
    excluded: Counter[str]

    def targets(self) -> np.ndarray:
        """(frames, classes) probabilities: vote shares, or one-hot labels."""
        soft = [SOFT_PREFIX + name for name in self.classes.names]
        if soft[0] in self.frames:
            return self.frames[soft].to_numpy(dtype=np.float32)
        codes = pd.Index(self.classes.names).get_indexer(self.frames["label"])
        return np.eye(len(self.classes.names), dtype=np.float32)[codes]

    def refuse_repeats(self) -> None:
        if (repeated := self.frames["image"].duplicated()).any():
            problem = "is listed again with other values. Keep one row; `audit` lists them all."
            raise cell_error(self.frames, repeated, "image", problem)

    def attach_files(self) -> None:
        paths = self.layout.locate(self.frames)
        self.frames["path"] = paths
        self.frames["checksum"] = list(in_parallel(checksum, [Path(path) for path in paths]))


def load_frame_set(data: DataConfig) -> FrameSet:
    """The data set, checked and ready to train on."""
    dataset = read_frame_set(data)
    dataset.refuse_repeats()
    frames = dataset.frames
    counts = frames["label"].value_counts()
    if empty := [name for name in dataset.classes.names if name not in counts]:
        raise UserError(
            f"{dataset.layout.source}: the class {listed(empty)} has no frames. Add some, take it "
            "out of data.classes, or set data.task=binary."
        )
    if len(counts) < 2:
        raise UserError(f"{dataset.layout.source} has only one class. A classifier needs two.")
    if not data.classes and not dataset.classes.is_crohn:
        _refuse_typos(frames, counts)
    dataset.attach_files()
    return dataset


def _refuse_typos(frames: pd.DataFrame, counts: pd.Series) -> None:
    for label in counts.index[counts == 1]:
        if meant := get_close_matches(label, counts.index[counts >= 5], n=1, cutoff=0.8):
            problem = f"occurs only once. Did you mean '{meant[0]}'? {CLASSES_REMEDY}"
            raise cell_error(frames, frames["label"] == label, "label", problem)


def read_frame_set(data: DataConfig, layout: Layout | None = None) -> FrameSet:
    """The tables alone: no image is opened, and a frame with two labels keeps both rows."""
    layout = layout or read_layout(data)
    table = layout.table.drop_duplicates()
    excluded = Counter({"listed twice": len(layout.table) - len(table)})
    if layout.kind == "release":
        on_disk = {path.name for path in find_images(layout.folder)}
        excluded["not in the release's table"] = len(on_disk - set(table["image"]))
    # The order of the rows must not change the folds or the result.
    table = table.iloc[index_natsorted(table["image"])]
    version = data.labels if data.labels in table else VERSION_ALIASES.get(data.labels, data.labels)
    if name_key(version) in (*PHASES, SOFT):
        version = name_key(version)
        table, columns = _with_phases(table, layout, data, version)
    elif version in table:
        columns = [version]
    else:
        raise UserError(
            f"{layout.source} has no column '{version}' to take labels from. Add it, or set "
            f"data.labels. {suggestion(version, [*table.columns[1:], *PHASES, SOFT])}"
        )
    classes = _classes(table[columns], layout, data)
    for column in columns:
        table[column] = classes.standardise(table, column, CLASSES_REMEDY)

    chosen = "phase2" if version == SOFT else version
    table, undecided = drop_undecided(table, [chosen] if data.keep_inconclusive else columns)
    excluded += undecided
    if table.empty:
        raise UserError(f"{layout.source}: no frame has a label in {listed(columns)}. Add labels.")

    table = table.assign(label=table[chosen], stratum=table[columns[-1]])
    if "phase3" in columns and chosen != "phase3":
        table["consensus"] = table["phase3"].replace(INCONCLUSIVE, "")
    else:
        table = table.drop(columns="consensus", errors="ignore")
    table = _keep_shares(table, classes, version == SOFT)
    if data.task == "binary":
        table, classes = _as_binary(table, classes), classes.binary()
    table.attrs["path"] = layout.source
    return FrameSet(layout, table, classes, version, excluded)


def _classes(labels: pd.DataFrame, layout: Layout, data: DataConfig) -> Classes:
    found = labels.to_numpy().ravel()
    if layout.kind == "release" and not data.classes:
        crohn = Classes(CROHN_CLASSES)
        found = np.concatenate([crohn.standardise(labels, name, CLASSES_REMEDY) for name in labels])
    return infer_classes(found, data.classes, data.negative)


def _with_phases(
    table: pd.DataFrame, layout: Layout, data: DataConfig, version: str
) -> tuple[pd.DataFrame, list[str]]:
    beside = layout.folder if layout.kind == "folders" else layout.source.parent
    path = Path(data.readings) if data.readings else find_table(beside, "readings")
    if path:
        versions = label_versions(read_readings(path, data.classes, data.negative))
        table = _join_versions(table, versions, path)
    if "phase3" not in table and layout.kind == "release":
        table = table.assign(phase3=table["label"])
    columns = [phase for phase in PHASES if phase in table]
    if version in columns or (version == SOFT and path and "phase2" in columns):
        return table, columns
    if layout.kind == "release" and not path:
        raise LacksLabels(
            f"data.labels is {version}, but the public CrohnIPI release has only the consensus "
            "label (phase 3): no earlier phase and no per-reader labels. Use data.labels=phase3, "
            "or give your own readings with data.readings=FILE."
        )
    raise LacksLabels(
        f"data.labels is {version}, but {path or layout.source} has no readings for it. "
        "Give a table of readings with a `phase` column as data.readings=FILE."
    )


def _join_versions(table: pd.DataFrame, versions: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Match by the whole name; or by the bare stem, where that matches more and is unique."""

    def stems(names: pd.Series) -> pd.Series:
        return names.str.replace(r"^.*/|\.[A-Za-z]{3,4}$", "", regex=True).str.casefold()

    ours, theirs = table["image"], versions.index.to_series()
    if stems(ours).is_unique and stems(theirs).is_unique:
        ours, theirs = stems(ours), stems(theirs)
    if not ours.isin(theirs).any():
        raise UserError(
            f"No image in {path} (such as '{versions.index[0]}') is in the data set (which has "
            f"'{table['image'].iloc[0]}'). Use the same names in both."
        )
    matched = versions.set_axis(theirs).reindex(ours).set_axis(table.index)
    return table.assign(**matched.fillna({name: "" for name in matched if name in PHASES}))


def _keep_shares(table: pd.DataFrame, classes: Classes, soft: bool) -> pd.DataFrame:
    shares = [name for name in table if name.startswith(SOFT_PREFIX)]
    if not soft:
        return table.drop(columns=shares)
    # A class that won no frame has no output, so its votes are left out.
    kept = table.reindex(columns=[SOFT_PREFIX + name for name in classes.names], fill_value=0.0)
    return table.drop(columns=shares).assign(**kept.div(kept.sum(axis=1), axis=0))


def _as_binary(table: pd.DataFrame, classes: Classes) -> pd.DataFrame:
    negative, *_ = binary = classes.binary().names
    for column in {"label", "consensus"} & set(table):
        table[column] = classes.regroup(table[column])
    if len(classes.names) > 2 and SOFT_PREFIX + negative in table:
        normal = table[SOFT_PREFIX + negative]
        table = table.drop(columns=[SOFT_PREFIX + name for name in classes.names])
        table[[SOFT_PREFIX + name for name in binary]] = np.stack([normal, 1 - normal], axis=1)
    return table
