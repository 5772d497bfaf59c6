"""A data set with one label version chosen, and an account of whatever was left out."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from natsort import index_natsorted

from crohnlab.config.data_settings import Columns, DataConfig
from crohnlab.data import questions
from crohnlab.data.classes import INCONCLUSIVE, Classes
from crohnlab.data.columns import PHASES, STANDARD_COLUMNS, find_column
from crohnlab.data.fold_checks import TwoLabels
from crohnlab.data.identity import ID_COLUMNS, respelled_ids
from crohnlab.data.labels import SKIPPED, UNRANKED, label_frames
from crohnlab.data.layouts import Layout, read_layout
from crohnlab.data.patterns import FRAME
from crohnlab.data.phases import SOFT, readings_file, with_phases
from crohnlab.data.readers.label_versions import SOFT_PREFIX, drop_undecided
from crohnlab.data.sources.boxes import read_boxes
from crohnlab.data.sources.unlisted import find_unlisted
from crohnlab.errors import UserError, counted, listed, suggestion
from crohnlab.files.images import checksum, load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.files.sheets import Sheet, file_of, name_key

VERSION_ALIASES = {"1": "phase1", "2": "phase2", "3": "phase3", "consensus": "phase3"}
ADDED_COLUMNS = ("stratum", "consensus", "path", "checksum")
UNRANKED_REASON = "several lesions, with no order of severity"


@dataclass
class FrameSet:
    """The frames that a model learns from or is tested on.

    Attributes:
        layout: The data set as it lies on disk.
        frames: A row for each frame, in natural order of the names. Beside the layout's columns it
            has `label`, which the model learns; `consensus`, the label of phase 3 where another
            version was chosen; `stratum`, the best label at its finest, which balances the folds;
            and, once `attach_files` has run, `path` and `checksum`.
        classes: What `label` is one of.
        version: The label version or column that was chosen.
        excluded: How many frames were left out, by reason.
        notes: Sentences on how the data was read, and on what was not used.
        two_labels: The frames to which the data gives more than one class.
        merged: The classes that a binary task counts as lesions.
        fold_column: The column that gives the folds, unless they are drawn from the groups.
    """

    layout: Layout
    frames: pd.DataFrame
    classes: Classes
    version: str
    excluded: Counter[str]
    notes: list[str] = field(default_factory=list)
    two_labels: list[TwoLabels] = field(default_factory=list)
    merged: tuple[str, ...] = ()
    fold_column: str | None = None

    @property
    def sheet(self) -> Sheet:
        """The frames with their source, for errors that name a row."""
        return Sheet(self.layout.source, self.frames)

    @property
    def unused_columns(self) -> list[str]:
        """The data's columns that play no part in the labels, the groups or the folds."""
        used = {*STANDARD_COLUMNS, *ADDED_COLUMNS, FRAME, self.version, self.fold_column}
        return [
            name for name in self.frames if name not in used and not name.startswith(SOFT_PREFIX)
        ]

    def targets(self) -> np.ndarray:
        """Probabilities of shape (frames, classes): the readers' vote shares, or one-hot labels."""
        soft = [SOFT_PREFIX + name for name in self.classes.names]
        if soft[0] in self.frames:
            return self.frames[soft].to_numpy(dtype=np.float32)
        codes = pd.Index(self.classes.names).get_indexer(self.frames["label"])
        return np.eye(len(self.classes.names), dtype=np.float32)[codes]

    def refuse_repeats(self) -> None:
        """Refuse a frame whose rows could not be joined."""
        if (repeated := self.frames["image"].duplicated()).any():
            problem = "is listed again with another id, fold or mask. Keep one of its rows."
            raise self.sheet.error(repeated, "image", problem)

    def attach_files(self, data: DataConfig) -> None:
        """Find each frame's file and take its checksum, and add any boxes."""
        paths = self.layout.files.locate(self.sheet)
        self.frames["path"] = paths
        self.frames["checksum"] = list(in_parallel(checksum, [Path(path) for path in paths]))
        if data.boxes:
            self._attach_boxes(Path(data.boxes), data)
        elif self.layout.kind == "folders" and "mask" in self.frames and not data.masks:
            self._drop_blank_masks()

    def count_unlisted(self, data: DataConfig) -> None:
        """Count the images on disk that the table does not name."""
        if self.layout.kind != "folders":
            excluded, notes = find_unlisted(self.layout, data)
            self.excluded += excluded
            self.notes += notes

    def _attach_boxes(self, path: Path, data: DataConfig) -> None:
        is_manifest = file_of(path).resolve() == file_of(self.layout.source).resolve()
        columns = data.columns if is_manifest else Columns()
        is_first = ~self.frames["image"].duplicated()
        cells, notes = read_boxes(path, self.frames[is_first], columns)
        boxes = self.frames["image"].map(
            dict(zip(self.frames["image"][is_first], cells, strict=True))
        )
        if "mask" in self.frames and (has_mask := self.frames["mask"] != "").any():
            notes.append(f"The boxes replace the data's {counted(has_mask.sum(), 'mask')}.")
        self.frames["mask"] = boxes
        self.notes += notes

    def _drop_blank_masks(self) -> None:
        """Data sets in folders give their normal frames a black mask, which stands for none."""

        def unless_blank(name: str) -> str:
            return name if name and load_image(self.layout.folder / name).any() else ""

        self.frames["mask"] = list(in_parallel(unless_blank, self.frames["mask"].tolist()))


def load_frame_set(data: DataConfig, as_format_1: bool = False) -> FrameSet:
    """The data set, checked and ready to train on.

    Args:
        data: Where the data is, and how to read it.
        as_format_1: Read it as a run that was stored in format 1 did, with no new question.

    Raises:
        UserError: If the data is faulty, or leaves open a question that could change a result.

    Example:
        >>> frame_set = load_frame_set(DataConfig(root="study", task="binary"))
        >>> frame_set.classes.names, frame_set.targets().shape
        (('N', 'lesion'), (800, 2))
    """
    frame_set = read_frame_set(data, read_layout(data, as_format_1=as_format_1))
    frame_set.refuse_repeats()
    if not as_format_1:
        questions.ask_about_labels(frame_set, data)
        questions.ask_about_unranked(frame_set, frame_set.excluded[UNRANKED_REASON])
        questions.ask_about_ids(frame_set, data)
    questions.require_trainable_classes(frame_set, data)
    frame_set.attach_files(data)
    frame_set.count_unlisted(data)
    return frame_set


def read_frame_set(
    data: DataConfig, layout: Layout | None = None, classes: Classes | None = None
) -> FrameSet:
    """The frames and their labels from the tables alone, with no file found and no question asked.

    `classes` are those of a model that is to be tested. Otherwise they come from the data.
    """
    layout = layout or read_layout(data)
    fold_column = _fold_column(layout.sheet, data)
    sheet, version, columns = _with_label_columns(layout, data)
    is_mapped_already = version in (*PHASES, SOFT) and readings_file(layout, data)
    settings = replace(data, map={} if is_mapped_already else data.map, folds_by=fold_column)
    labelled = label_frames(sheet, columns, layout, settings, classes)
    table, classes = labelled.cells, labelled.classes

    chosen = "phase2" if version == SOFT else version
    table, undecided = _drop_unlabelled(table, [chosen] if data.keep_inconclusive else columns)
    if table.empty:
        raise UserError(f"{layout.source}: no frame has a label in {listed(columns)}. Add labels.")
    table = table.assign(label=table[chosen], stratum=table[columns[-1]])
    if "phase3" in columns and chosen != "phase3":
        table["consensus"] = table["phase3"].replace([INCONCLUSIVE, SKIPPED, UNRANKED], "")
    else:
        table = table.drop(columns="consensus", errors="ignore")
    table = _keep_shares(table, classes, version == SOFT)
    notes = [*sheet.notes, *labelled.notes, *_id_notes(table)]
    excluded = layout.excluded + undecided
    frame_set = FrameSet(layout, table, classes, version, excluded, notes, labelled.two_labels)
    frame_set.fold_column = fold_column
    return _as_binary(frame_set) if data.task == "binary" else frame_set


def _fold_column(sheet: Sheet, data: DataConfig) -> str | None:
    if not data.folds_by:
        return "fold" if data.split == "official" else None
    if column := find_column(sheet.cells, data.folds_by, data.columns):
        return column
    raise UserError(
        f"data.folds_by is '{data.folds_by}', but {sheet.source} has no such column. "
        f"{suggestion(data.folds_by, sheet.cells.columns)}"
    )


def _with_label_columns(layout: Layout, data: DataConfig) -> tuple[Sheet, str, list[str]]:
    """The sorted rows, the name of the chosen version, and the columns that hold labels."""
    cells = layout.sheet.cells
    # The order of the rows must not change the folds or the result.
    sheet = layout.sheet.with_cells(cells.iloc[index_natsorted(cells["image"])])
    version = data.labels if data.labels in cells else VERSION_ALIASES.get(data.labels, data.labels)
    if name_key(version) in (*PHASES, SOFT):
        sheet = with_phases(sheet, layout, data, name_key(version))
        return sheet, name_key(version), [phase for phase in PHASES if phase in sheet.cells]
    if version not in cells:
        choices = [name for name in cells if name != "image"]
        if readings_file(layout, data):
            choices += [*PHASES, SOFT]
        raise UserError(
            f"{layout.source} has no column '{version}' to take labels from. Add it, or name one "
            f"with {layout.wording.labels.format(name='NAME')}. {suggestion(version, choices)}"
        )
    return sheet, version, [version]


def _drop_unlabelled(table: pd.DataFrame, columns: list[str]) -> tuple[pd.DataFrame, Counter[str]]:
    dropped: Counter[str] = Counter()
    for mark, reason in ((SKIPPED, "skipped by the map"), (UNRANKED, UNRANKED_REASON)):
        is_marked = (table[columns] == mark).any(axis=1)
        table, dropped[reason] = table[~is_marked], int(is_marked.sum())
    table, undecided = drop_undecided(table, columns)
    return table, dropped + undecided


def _id_notes(table: pd.DataFrame) -> list[str]:
    respelled = {kind: respelled_ids(table[kind]) for kind in ID_COLUMNS if kind in table}
    return [
        f"Each of these is one {kind}, written in several ways: {listed(spellings, 3)}."
        for kind, spellings in respelled.items()
        if spellings
    ]


def _keep_shares(table: pd.DataFrame, classes: Classes, soft: bool) -> pd.DataFrame:
    shares = [name for name in table if name.startswith(SOFT_PREFIX)]
    if not soft:
        return table.drop(columns=shares)
    # A class that won no frame has no output, so its votes are left out.
    kept = table.reindex(columns=[SOFT_PREFIX + name for name in classes.names], fill_value=0.0)
    return table.drop(columns=shares).assign(**kept.div(kept.sum(axis=1), axis=0))


def _as_binary(frame_set: FrameSet) -> FrameSet:
    table, classes = frame_set.frames, frame_set.classes
    binary = classes.binary()
    for column in {"label", "consensus"} & set(table):
        table[column] = classes.regroup(table[column])
    if len(classes.names) > 2 and f"{SOFT_PREFIX}{classes.negative}" in table:
        normal = table[f"{SOFT_PREFIX}{classes.negative}"]
        table = table.drop(columns=[SOFT_PREFIX + name for name in classes.names])
        table[[SOFT_PREFIX + name for name in binary.names]] = np.stack([normal, 1 - normal], 1)
    return replace(frame_set, frames=table, classes=binary, merged=classes.others)
