"""Trackers' files to a gaze study."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from crohnlab.errors import UserError, listed
from crohnlab.files.atomic import write_bytes, write_text
from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.files.images import collect_images, image_size
from crohnlab.files.sheets import first_lines, name_key, write_csv
from crohnlab.gaze.detection import Thresholds, detect_fixations
from crohnlab.gaze.geometry import Display, Size, pixels_per_degree
from crohnlab.gaze.study import NameMatcher
from crohnlab.gaze.trackers.eyelink import read_eyelink
from crohnlab.gaze.trackers.eyetribe import read_eyetribe
from crohnlab.gaze.trackers.tables import read_export
from crohnlab.gaze.trackers.trial import Trial

SIGNATURES = {
    "rawx": "eyetribe",
    "currentfixx": "dataviewer",
    "eyemovementtype": "tobii",
    "fpogx": "gazepoint",
}
ONSET_SLACK_MS = 40  # a fixation that seems to begin this soon was already under way
QUALITY = (
    "trials",
    "empty_trials",
    "repeated_trials",
    "samples",
    "lost_samples",
    "fixations",
    "at_onset",
    "outside",
)


@dataclass
class ImportSettings:
    stimuli: Path | None = None
    tracker: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    screen: Size | None = None
    screen_cm: Size | None = None
    distance_cm: float | None = None
    pixels_per_degree: float | None = None  # on the screen
    placement: str = "centred"
    shown: Size | None = None
    keep_first: bool = False
    thresholds: Thresholds = field(default_factory=Thresholds)


def read_trials(path: Path, settings: ImportSettings) -> list[Trial]:
    tracker = settings.tracker or _recognise(path)
    if tracker == "eyelink":
        return read_eyelink(path)
    return (
        read_eyetribe(path)
        if tracker == "eyetribe"
        else read_export(path, tracker, settings.columns)
    )


def _recognise(path: Path) -> str:
    if path.suffix.lower() == ".edf":
        raise UserError(f"{path} is EyeLink's binary format. Convert it with edf2asc first.")
    if path.suffix.lower() == ".asc":
        return "eyelink"
    start = name_key(first_lines(path))
    return next((tracker for word, tracker in SIGNATURES.items() if word in start), "table")


def import_study(paths: Sequence[Path], out: Path, settings: ImportSettings) -> dict[str, Any]:
    """Nothing is written unless every file can be read."""
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty. Import all the files at once, into a new folder.")
    stimuli = collect_images([settings.stimuli]) if settings.stimuli else {}
    match = NameMatcher(stimuli)
    sizes: dict[str, Size] = {name: image_size(path) for name, path in stimuli.items()}
    quality: dict[str, Counter[str]] = defaultdict(Counter)
    trials: dict[tuple[str, str], np.ndarray] = {}
    degrees, unmatched = {}, set()
    named_by_file: dict[str, Path] = {}
    for path in paths:
        for trial in read_trials(path, settings):
            if trial.observer == path.stem and named_by_file.setdefault(path.stem, path) != path:
                raise UserError(
                    f"{path} and {named_by_file[path.stem]} would be one observer. Rename one."
                )
            if (image := match(trial.image) if stimuli else trial.image) is None:
                unmatched.add(trial.image)
                continue
            display, degree = _display(trial, settings, path)
            size = sizes.setdefault(image, display.screen)
            degrees[image] = degree / display.scale(size).mean()
            counts = quality[trial.observer]
            if (trial.observer, image) in trials:  # a second look is not a first impression
                counts["repeated_trials"] += 1
                continue
            trials[trial.observer, image] = _fixations(
                trial, display, degree, size, settings, counts
            )
    if not trials:
        raise UserError(
            f"No trial names an image in {settings.stimuli}. "
            f"The files name {listed(sorted(unmatched))}; "
            f"the folder has {listed(stimuli, 3)}. Rename the images, or use --column image=NAME."
        )
    report = pd.DataFrame(
        [{"observer": name} | {key: row[key] for key in QUALITY} for name, row in quality.items()]
    )
    if not report["fixations"].any():
        raise UserError(
            f"{listed(paths, 3)}: no fixation is left ({report['lost_samples'].sum():,} of "
            f"{report['samples'].sum():,} samples lost, {report['at_onset'].sum():,} fixations "
            f"were under way at onset, {report['outside'].sum():,} were outside the image). Check "
            "the screen and placement, or try --keep-first."
        )
    _write(out, trials, {name: (*sizes[name], degrees[name]) for name in degrees}, stimuli, report)
    return {
        "observers": report.to_dict("records"),
        "images": len(degrees),
        "not_stimuli": sorted(unmatched),
    }


def _display(trial: Trial, settings: ImportSettings, path: Path) -> tuple[Display, float]:
    if (screen := settings.screen or trial.screen) is None:
        raise UserError(
            f"{path} does not give the screen's size. Add it, as in --screen 1920x1080."
        )
    degree = settings.pixels_per_degree
    if degree is None and settings.screen_cm and settings.distance_cm:
        degree = pixels_per_degree(screen, settings.screen_cm, settings.distance_cm)
    if degree is None:
        raise UserError(
            "The size of one degree is unknown. Add --screen-cm 52.7x29.6 --distance-cm 60 with "
            "your own measures, or --pixels-per-degree."
        )
    return Display(screen, settings.placement, settings.shown), degree


def _fixations(
    trial: Trial,
    display: Display,
    degree: float,
    size: Size,
    settings: ImportSettings,
    counts: Counter[str],
) -> np.ndarray:
    """(x, y, duration) in image pixels. What is dropped is added to `counts`."""
    found = trial.fixations
    if found is None:
        found = detect_fixations(trial.samples, degree, settings.thresholds)
    found = found[np.isfinite(found[:, 2:]).all(axis=1) & found[:, 2:].any(axis=1)]
    found = found[~(found[:, 0] + found[:, 1] < trial.onset)]  # over before the image came
    first = np.arange(len(found)) == 0
    at_onset = first if np.isnan(trial.onset) else found[:, 0] <= trial.onset + ONSET_SLACK_MS
    if not settings.keep_first:
        counts["at_onset"] += int(at_onset.sum())
        found = found[~at_onset]
    points = display.to_image(
        found[:, 2:] * (display.screen if trial.in_fractions else 1), size
    ).round(2)
    inside = ((points >= 0) & (points < size)).all(axis=1)
    counts.update(
        trials=1,
        empty_trials=int(not inside.any()),
        samples=len(trial.samples),
        lost_samples=int(np.isnan(trial.samples).any(axis=1).sum()),
        fixations=int(inside.sum()),
        outside=int((~inside).sum()),
    )
    return np.column_stack([points, found[:, 1].round(1)])[inside]


def _write(
    out: Path,
    trials: dict[tuple[str, str], np.ndarray],
    images: dict[str, tuple[float, ...]],
    stimuli: Mapping[str, Path],
    quality: pd.DataFrame,
) -> None:
    table = pd.DataFrame(list(images.values()), columns=["width", "height", "pixels_per_degree"])
    table = table.astype({"width": int, "height": int}).round(3)
    typical = float(table["pixels_per_degree"].median())
    if table["pixels_per_degree"].nunique() == 1:
        del table["pixels_per_degree"]
    for name in images.keys() & stimuli.keys():
        write_bytes(out / "stimuli" / name, stimuli[name].read_bytes())
    rows = [(*key, *fixation) for key, fixations in trials.items() for fixation in fixations]
    write_csv(
        out / "fixations.csv",
        pd.DataFrame(rows, columns=["observer", "image", "x", "y", "duration_ms"]),
    )
    write_csv(out / "images.csv", pd.DataFrame({"image": list(images), "label": ""}).join(table))
    write_csv(out / "observers.csv", quality[["observer"]].assign(group=""))
    write_csv(out / "quality.csv", quality)
    write_text(
        out / "study.yaml", yaml.safe_dump({"format": FORMAT_VERSION, "pixels_per_degree": typical})
    )
