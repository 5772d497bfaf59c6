"""The files and the other columns of a run's frames, which stay with the user's data."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from crohnlab.data.columns import STANDARD_COLUMNS, find_column
from crohnlab.data.layouts import find_source, read_layout
from crohnlab.data.masks import locate_masks
from crohnlab.data.patterns import FRAME
from crohnlab.data.sources.locator import Locator
from crohnlab.errors import UserError, listed, suggestion
from crohnlab.files.images import checksum
from crohnlab.files.parallel import in_parallel
from crohnlab.files.sheets import Sheet
from crohnlab.runs.run import Run


class FramesMoved(UserError):
    """A run's frames are no longer where its config says."""


def locate_frames(run: Run, frames: pd.DataFrame) -> list[str]:
    """The files of some rows of `run.splits`. Their content is not checked.

    Raises:
        FramesMoved: If the frames cannot be found.
    """
    try:
        return _locator(run).locate(_as_in_splits(run, frames))
    except UserError as error:
        raise FramesMoved(str(error)) from error


def with_files(run: Run, frames: pd.DataFrame) -> pd.DataFrame:
    """Some rows of `run.splits`, with each frame's `path` and `mask_path`, empty if it has no mask.

    A `mask_path` may hold boxes in place of a path. `load_mask` takes either.

    Raises:
        FramesMoved: If the frames cannot be found.
        UserError: If a file's content has changed since the run.
    """
    paths = locate_frames(run, frames)
    try:
        masks = locate_masks(_as_in_splits(run, frames), _locator(run))
    except UserError as error:
        raise FramesMoved(str(error)) from error
    changed = frames["checksum"].to_numpy() != list(in_parallel(checksum, map(Path, paths)))
    if changed.any():
        raise UserError(
            f"{listed(frames['image'][changed], 3)} changed after {run.path} was trained. Restore "
            "the original frames, or train a new run."
        )
    return frames.assign(path=paths, mask_path=masks)


def with_columns(run: Run, frames: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Some rows of `run.splits` with these columns too, which are read from the user's manifest.

    A run copies no column that could say who a patient is, such as an age or a diagnosis.
    """
    if not (missing := [name for name in names if name not in frames]):
        return frames
    try:
        manifest = _manifest(run)
    except UserError as error:
        raise UserError(
            f"{run.splits_file} has no column '{missing[0]}', and the run's data cannot be read "
            f"to find it. {error}"
        ) from error
    for name in missing:
        if not (column := find_column(manifest, name, run.config.data.columns)):
            choices = [choice for choice in (*frames, *manifest) if choice != "image"]
            raise UserError(f"{run.path} has no column '{name}'. {suggestion(name, choices)}")
        if (is_gone := ~frames["image"].isin(manifest.index)).any():
            raise UserError(
                f"The column '{name}' is read from the run's data, which no longer lists "
                f"{listed(frames['image'][is_gone], 3)}. Restore the manifest."
            )
        frames = frames.assign(**{name: manifest[column].reindex(frames["image"]).to_numpy()})
    return frames


def other_columns(run: Run) -> pd.DataFrame:
    """The columns of the data that the run did not use, row for row with `run.splits`.

    They may hold names and birth dates. If the manifest has moved, only the broad categories that
    `splits.csv` keeps are given.
    """
    used = [*STANDARD_COLUMNS, FRAME, "validation_in", "consensus", "checksum", run.record.labels]
    kept = run.splits.drop(columns=used, errors="ignore")
    try:
        manifest = _manifest(run).drop(columns=[*used, *kept], errors="ignore")
    except UserError:
        return kept
    return kept.join(manifest.reindex(run.splits["image"]).fillna("").set_axis(kept.index))


def _manifest(run: Run) -> pd.DataFrame:
    layout = read_layout(run.config.data, open_images=False, as_format_1=run.record.is_format_1)
    return layout.sheet.cells.drop_duplicates("image").set_index("image")


def _locator(run: Run) -> Locator:
    return Locator(find_source(run.config.data)[0])


def _as_in_splits(run: Run, frames: pd.DataFrame) -> Sheet:
    return Sheet(run.splits_file, frames)
