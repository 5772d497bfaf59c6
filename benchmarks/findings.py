"""How many lesion runs a reader meets for the findings that they read.

Usage: findings.py RUN, a run on grouped folds of the CrohnIPI release. Each fold's held-out frames
become a video, in the release's order, which that fold's model screens. A run is a stretch of
consecutive lesion frames.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab import api
from crohnlab.files.images import load_image
from crohnlab.review.session import CONTEXT
from crohnlab.runs.run import Run
from crohnlab.saliency.unseen_frames import own_frames
from crohnlab.synthetic.video import as_exported, write_video

BUDGETS = (5, 10, 20, 40, None)


def one_fold(run: Run, fold: int, scratch: Path) -> list[dict[str, float]]:
    frames = own_frames(run, fold)
    lesion = (frames["label"] != "N").to_numpy()
    runs = np.cumsum(lesion & ~np.append(False, lesion[:-1])) * lesion
    video, model, out = (scratch / f"{fold}{suffix}" for suffix in (".mpg", ".onnx", ""))
    stills = (load_image(Path(path), 512) for path in frames["path"])
    write_video(video, (as_exported(still, number) for number, still in enumerate(stills)))
    api.export(run.path, model, fold)
    api.screen(video, model, out)
    peaks, scored = pd.read_csv(out / "findings.csv")["frame"], pd.read_csv(out / "frames.csv")
    near = abs(np.arange(len(runs))[:, None] - peaks.to_numpy()) <= CONTEXT
    return [
        {
            "first findings": budget or "all",
            "frames": len(runs),
            "right": (scored["flagged"] == lesion).sum(),
            "runs": runs.max(),
            "read": len(peaks[:budget]),
            "on a lesion": (runs[peaks[:budget]] > 0).sum(),
            "runs at the peak": len({*runs[peaks[:budget]]} - {0}),
            "runs flagged": len({*runs[scored["finding"] <= (budget or len(runs))]} - {0}),
            "runs in view": len({*runs[near[:, :budget].any(axis=1)]} - {0}),
            "frames in view": near[:, :budget].any(axis=1).sum(),
        }
        for budget in BUDGETS
    ]


if __name__ == "__main__":
    run = Run(Path(sys.argv[1]))
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            row for one in run.finished_folds() for row in one_fold(run, one.number, Path(scratch))
        ]
    print(pd.DataFrame(rows).groupby("first findings", sort=False).sum().to_string())
