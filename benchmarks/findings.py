"""How many lesion runs a reader meets for the frames that they read, and whether a threshold holds.

Usage: findings.py RUN [OTHER_CAMERA], where RUN is on grouped folds of the CrohnIPI release. Each
fold's held-out frames become a video, in the release's order, which that fold's model screens. Its
threshold for `--sensitivity` comes from the other folds alone. A run is a stretch of consecutive
lesion frames. OTHER_CAMERA is a folder of frames, which the last fold's model screens too.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from measure import report

from crohnlab import api
from crohnlab.files.images import load_image
from crohnlab.runs.frames import with_files
from crohnlab.runs.run import Run
from crohnlab.synthetic.video import as_exported, write_video

SENSITIVITY, ALLOWED_GAP = 0.95, 0.03


def film_fold(run: Run, fold: int, video: Path) -> pd.Series:
    """Write the fold's test frames as a video. Gives whether each frame is a lesion."""
    frames = with_files(run, run.splits[run.splits["fold"] == fold]).reset_index(drop=True)
    stills = (load_image(Path(path), 512) for path in frames["path"])
    write_video(video, (as_exported(still, number) for number, still in enumerate(stills)))
    return frames["label"] != run.record.negative


def lesion_runs(exam: str, is_lesion: pd.Series) -> pd.DataFrame:
    numbers = is_lesion.index.to_series()[is_lesion]
    runs = numbers.groupby((~is_lesion).cumsum()).agg(first_frame="min", last_frame="max")
    return runs.reset_index(drop=True).assign(exam=exam)


def main(scratch: Path, run_folder: str, other_camera: str | None = None) -> None:
    run, truth = Run(run_folder), {}
    for fold in run.finished_folds():
        name = f"fold{fold.number}"
        truth[name] = film_fold(run, fold.number, scratch / f"{name}.mpg")
        api.export(run.path, model := scratch / f"{name}.onnx", fold.number)
    reference = pd.concat([lesion_runs(name, is_lesion) for name, is_lesion in truth.items()])
    is_lesion = pd.concat(truth.values(), ignore_index=True)
    for sensitivity in (None, SENSITIVITY):
        exams = [scratch / name for name in truth]
        screened = [
            api.screen(f"{exam}.mpg", f"{exam}.onnx", exam, sensitivity=sensitivity)
            for exam in exams
        ]
        print(f"\nWith --sensitivity {sensitivity}" if sensitivity else "With the run's own rule")
        print(api.evaluate(exams, reference=reference))
        frames = pd.concat([pd.read_csv(exam / "frames.csv") for exam in exams], ignore_index=True)
        flagged = frames["flagged"].groupby(is_lesion).mean()
        report("Specificity on held-out frames", f"{1 - flagged[False]:.1%}")
        target = f"within 3 points of {sensitivity:.0%}" if sensitivity else ""
        met = abs(flagged[True] - SENSITIVITY) <= ALLOWED_GAP
        report("Sensitivity on held-out frames", f"{flagged[True]:.1%}", target, met)
    distances = [exam["unlikeness"] and round(exam["unlikeness"], 2) for exam in screened]
    report("Each video's distance from its training frames, where over 1 is unusual", distances)
    if other_camera:
        other = api.screen(other_camera, model, scratch / "other")
        report(
            "The other camera's distance", other["unlikeness"], "over 1", other["unlike_training"]
        )
        report("Its frames that are flagged", f"{other['flagged']:,} of {other['frames']:,}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])
