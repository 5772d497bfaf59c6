"""The synthetic inputs of verbs.py and functions.py that `crohnlab synthesize` does not write."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.data.classes import CROHN_CLASSES
from crohnlab.exam import ExamFolder
from crohnlab.review import Review
from crohnlab.review.activity import Heartbeat
from crohnlab.review.changes import Conclude
from crohnlab.review.ranking.store import MapRanking

OBSERVERS, FIXATIONS, SAMPLES_A_FIXATION, SAMPLE_MS = 8, 10, 30, 8


def predictions(rows: int, patients: int | None, seed: int = 0) -> pd.DataFrame:
    """The frames and labels are the same for every seed."""
    frames, model = np.random.default_rng(0), np.random.default_rng([1, seed])
    truth = frames.integers(0, 7, rows)
    scores = np.exp(model.normal(size=(rows, 7)) + 3 * np.eye(7)[truth])
    table = pd.DataFrame(
        scores / scores.sum(axis=1, keepdims=True), columns=[f"p_{name}" for name in CROHN_CLASSES]
    )
    table = table.assign(image=range(rows), label=np.array(CROHN_CLASSES)[truth])
    if not patients:
        return table
    patient = frames.integers(0, patients, rows)
    return table.assign(patient=patient, site=patient % 4, crohns=patient % 2)


def models(count: int) -> pd.DataFrame:
    """Twenty complexity measures of a grid of models, with four seeds of each."""
    rng = np.random.default_rng(0)
    grid = product(range(2), range(3), range(count // 24), range(4))
    table = pd.DataFrame(grid, columns=["lr", "depth", "width", "seed"])
    gap = 0.05 * table["depth"] + rng.normal(0.1, 0.03, count)
    measures = {f"measure{number}": gap + rng.normal(0, 0.1, count) for number in range(20)}
    return table.assign(gap=gap, test_size=10_000, **measures)


def write_recordings(folder: Path, stimuli: list[str]) -> None:
    """Each observer's gaze as a table of raw samples, and as EyeLink's text with its samples."""
    rng, folder = np.random.default_rng(0), folder / "tracker"
    folder.mkdir(exist_ok=True)
    for observer in range(OBSERVERS):
        points = rng.uniform(-30, 30, (len(stimuli) * FIXATIONS, 2)) + np.array([960, 540])
        path = np.repeat(points, SAMPLES_A_FIXATION, axis=0)
        samples = pd.DataFrame(rng.normal(path, 0.3).round(1), columns=["x", "y"]).assign(
            time_ms=SAMPLE_MS * np.arange(len(path)),
            image=np.repeat(stimuli, FIXATIONS * SAMPLES_A_FIXATION),
        )
        samples.to_csv(folder / f"o{observer}.csv", index=False)
        lines = []
        for trial, (image, shown) in enumerate(samples.groupby("image")):
            rows = list(zip(shown["time_ms"], shown["x"], shown["y"], strict=True))
            onset = rows[0][0]
            lines += [f"MSG {onset} TRIALID {trial}", f"START {onset} LEFT SAMPLES EVENTS"]
            lines += [f"MSG {onset} !V IMGLOAD CENTER {image} 960 540", f"MSG {onset} SYNCTIME"]
            for first in range(0, len(rows), SAMPLES_A_FIXATION):
                still = rows[first : first + SAMPLES_A_FIXATION]
                (start, x, y), end = still[0], still[-1][0]
                lines += [f"{time}\t{x}\t{y}\t900.0\t..." for time, x, y in still]
                lines.append(f"EFIX L {start} {end} {end - start} {x} {y} 900")
            lines.append(f"END {rows[-1][0]}")
        (folder / f"o{observer}.asc").write_text("\n".join(lines) + "\n")


def write_tables(folder: Path, scale: int) -> None:
    for seed, name in enumerate(("first", "second")):
        predictions(5000 * scale, 50 * scale, seed).to_csv(folder / f"{name}.csv", index=False)
    models(48 * scale).to_csv(folder / "models.csv", index=False)
    write_recordings(folder, sorted(path.name for path in folder.glob("study/gaze/stimuli/*")))
    (folder / "lewis.yaml").write_text(
        "tertiles: [{villi: {extent: long, pattern: patchy}}, {}, {}]"
    )
    half = "{inflammation: 1, extent: 2}"
    (folder / "cecdai.yaml").write_text(f"proximal: {half}\ndistal: {half}")


def read_the_cohort(folder: Path) -> None:
    """Three paired readers miss a fifth of the lesions, and an annotator finds them all."""
    rng = np.random.default_rng(0)
    lesions = pd.read_csv(folder / "study/lesions.csv")
    for exam, rows in lesions.groupby("exam"):
        review = Review(ExamFolder(folder / "cohort" / str(exam)))
        spans = rows[["first_frame", "last_frame"]].dropna().astype(int).to_numpy().tolist()
        for reader in review.store.readers():
            found = [span for span in spans if reader.name == "expert" or rng.random() < 0.8]
            for first, last in found:
                review.answer(reader, first, last, ["AU"])
            seconds = int(rng.integers(300, 600))
            review.heartbeat(reader, Heartbeat("visit", seconds, [(0, 9)], "in-order", 0))
            review.change(reader, Conclude("lesions" if found else "normal"))


def rank_the_maps(folder: Path) -> None:
    rng, study = np.random.default_rng(0), MapRanking(folder / "ranking")
    methods = len(study.methods())
    for ranker in study.rankers():
        for place in range(len(study.own_ranks(ranker))):
            study.rank(ranker, place, (1 + rng.permutation(methods)).tolist())
