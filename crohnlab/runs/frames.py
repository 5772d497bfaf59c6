"""The files of a run's frames, checked against what the run was given."""

from pathlib import Path

import pandas as pd

from crohnlab.data.layouts import read_layout
from crohnlab.errors import UserError, listed
from crohnlab.files.images import checksum
from crohnlab.files.parallel import in_parallel
from crohnlab.runs.run import Run


class FramesMoved(UserError):
    """A run's frames are no longer where its config says."""


def with_files(run: Run, frames: pd.DataFrame) -> pd.DataFrame:
    """Some rows of `run.splits`, with each frame's `path` and `mask_path`, empty if it has no mask.

    Raises:
        FramesMoved: If the frames cannot be found.
        UserError: If a file's content has changed since the run.
    """
    frames = frames.copy()
    frames.attrs["path"] = run.splits_file
    try:
        layout = read_layout(run.config.data)
        paths = layout.locate(frames)
        masks = layout.locate(frames, "mask") if "mask" in frames else ""
    except UserError as error:
        raise FramesMoved(str(error)) from error
    changed = frames["checksum"].to_numpy() != list(in_parallel(checksum, map(Path, paths)))
    if changed.any():
        raise UserError(
            f"{listed(frames['image'][changed], 3)} changed after {run.path} was trained. Restore "
            "the original frames, or train a new run."
        )
    return frames.assign(path=paths, mask_path=masks)
