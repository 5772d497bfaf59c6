"""Every public function that is not the whole of a verb, on what verbs.py left in a folder.

Each call has a process of its own, with its imports done and its arguments made. Memory is what the
call adds to that process's peak. The small arrays and tables have 5,000 rows, and the small
networks' inputs 16 frames. Classes are timed through the functions and verbs that use them.

Usage: functions.py FOLDER [NAME ...]
"""

import importlib
import logging
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch
from growth import report_growth
from measure import Measurement, called, in_new_process, peak_gigabytes
from verb_inputs import predictions

from crohnlab import complexity, data, exam, gaze, models, reporting, runs

THE_WHOLE_OF_A_VERB = {
    "complexity.measure_folder": "complexity measure*",
    "complexity.rank_measures": "complexity rank",
    "data.audit_data": "audit",
    "gaze.analyse": "gaze analyze",
    "gaze.score_folders": "gaze score",
    "review.analyse_reader_study": "reader-study",
    "review.export_study": "review, with --export",
    "synthetic.synthesize": "synthesize",
    "tracking.workspace": "dashboard",
}


class Inputs:
    """The arguments of the functions at one scale, each made when it is first asked for."""

    def __init__(self, scale: int, scratch: Path) -> None:
        self.scale, self.scratch, self.rng = scale, scratch, np.random.default_rng(0)
        self.rows, self.side = 5000 * scale, round(200 * scale**0.5)
        self.run = runs.Run("run")
        self.weights = self.run.fold(1).model

    def integers(self, below: int) -> np.ndarray:
        return self.rng.integers(below, size=self.rows)

    def shares(self) -> np.ndarray:
        return self.rng.random(self.rows)

    def patients(self) -> np.ndarray:
        return self.integers(self.rows // 100)

    def frames(self, side: int = 64) -> np.ndarray:
        return self.rng.integers(256, size=(16 * self.scale, side, side, 3), dtype=np.uint8)

    def map_and_fixations(self) -> list[np.ndarray]:
        points = self.rng.uniform(0, self.side, (10 * self.scale, 2))
        return [self.rng.random((self.side, self.side)), points]

    def picture(self) -> Path:
        from crohnlab.files.images import write_image

        pixels = self.rng.integers(256, size=(self.side, self.side, 3), dtype=np.uint8)
        write_image(path := self.scratch / "picture.png", pixels)
        return path

    def predicted(self, name: str = "first") -> runs.Predictions:
        return runs.PredictionReader(runs.TableOptions()).read(Path(f"{name}.csv"))

    def table(self) -> reporting.Table:
        rows = [[f"row {row}", reporting.number(row / 7)] for row in range(self.rows // 10)]
        return reporting.Table("A table", ["Name", "Value"], rows)

    def plot(self) -> list[Any]:
        return ["A plot", {"curve": (np.arange(self.rows), self.shares().cumsum())}, ("x", "y")]

    def scores(self) -> Any:
        return gaze.score_folders(self.study, [Path("maps")], ("nss", "cc"))

    def exams(self) -> list[exam.ExamFolder]:
        return [exam.ExamFolder(path) for path in sorted(Path("cohort").glob("exam*"))]

    @cached_property
    def settings(self) -> Any:
        return self.run.config.data

    @cached_property
    def frame_set(self) -> data.FrameSet:
        return data.load_frame_set(self.settings)

    @cached_property
    def groups(self) -> data.Groups:
        return data.find_groups(self.frame_set, self.settings)

    @cached_property
    def readings(self) -> data.Readings:
        return data.read_readings(Path("study/readings.csv"))

    @cached_property
    def study(self) -> gaze.Study:
        return gaze.read_study(Path("study/gaze"))

    @cached_property
    def network(self) -> models.Classifier:
        return models.load_classifier(self.weights)


MODEL_COLUMNS = complexity.ModelColumns(axes=["lr", "depth", "width"], repeat="seed")
HALF = {"inflammation": 1, "extent": 2}
ARGUMENTS: dict[str, Callable[[Inputs], list[Any]]] = {
    "complexity.kendall": lambda given: list(given.rng.random((2, 200 * given.scale))),
    "complexity.measure": lambda given: [
        given.network,
        models.load_classifier(given.run.fold(1).initial),
        frames := torch.tensor(given.frames(32)),
        given.network(frames).argmax(dim=1),
    ],
    "complexity.read_models": lambda _: [Path("models.csv"), MODEL_COLUMNS],
    "config.load_config": lambda _: ["quick", ["data.root=study"]],
    "data.check_folds": lambda given: [
        data.make_splits(given.frame_set, given.groups, given.settings),
        given.frame_set,
        given.groups,
    ],
    "data.find_groups": lambda given: [given.frame_set, given.settings],
    "data.fold_rows": lambda given: [given.run.splits, 1],
    "data.label_versions": lambda given: [given.readings],
    "data.load_frame_set": lambda given: [given.settings],
    "data.make_splits": lambda given: [given.frame_set, given.groups, given.settings],
    "data.measure_agreement": lambda given: [given.readings],
    "data.read_masks": lambda given: [given.frame_set, 64],
    "data.read_readings": lambda _: [Path("study/readings.csv")],
    "exam.cecdai": lambda _: [{"proximal": HALF, "distal": HALF}],
    "exam.find_field_of_view": lambda given: [list(given.frames(288))],
    "exam.lewis": lambda _: [{"tertiles": [{}, {}, {}]}],
    "files.load_image": lambda given: [given.picture(), 160],
    "files.read_sheet": lambda _: [Path("first.csv"), ["image", "label"]],
    "files.write_csv": lambda given: [given.scratch / "table.csv", predictions(given.rows, 60)],
    "gaze.account_for": lambda given: [given.scores()],
    "gaze.cc": lambda given: [*given.map_and_fixations(), given.side / 17],
    "gaze.nss": lambda given: given.map_and_fixations(),
    "gaze.rank_readers": lambda given: [given.scores()],
    "gaze.read_study": lambda _: [Path("study/gaze")],
    "gaze.score_runs": lambda given: [given.study, {"run": given.run}],
    "models.create_network": lambda _: ["resnet18", 7, 224, "classifier", False],
    "models.load_classifier": lambda given: [given.weights],
    "models.load_weights": lambda given: [given.network.backbone, given.weights],
    "reporting.as_latex": lambda given: [given.table()],
    "reporting.as_markdown": lambda given: [given.table()],
    "reporting.as_pdf": lambda given: [reporting.lines(*given.plot())],
    "reporting.as_svg": lambda given: [reporting.lines(*given.plot())],
    "reporting.as_text": lambda given: [[given.table()]],
    "reporting.count": lambda given: [given.rows],
    "reporting.drawing": lambda _: [reporting.Figure("A plot", b"")],  # `lines` times its block
    "reporting.lines": lambda given: given.plot(),
    "reporting.number": lambda _: [0.5],
    "reporting.p_value": lambda _: [0.5],
    "reporting.percent": lambda _: [0.5],
    "reporting.write_html": lambda given: [
        given.scratch / "page.html",
        "A page",
        [reporting.Section("A section", [given.table()])],
    ],
    "reporting.write_tables": lambda given: [given.scratch / "table", [given.table()]],
    "review.consensus_lesions": lambda given: [given.exams()],
    "runs.breakdown": lambda given: [given.predicted(), ["site"]],
    "runs.compare": lambda given: [[given.predicted()], [given.predicted("second")]],
    "runs.over_seeds": lambda given: [[given.predicted(), given.predicted("second")]],
    "runs.per_patient": lambda given: [[given.predicted()], "patient", "crohns"],
    "runs.pool_folds": lambda given: [given.run],
    "runs.run_metrics": lambda given: [given.run, runs.pool_folds(given.run)],
    "runs.select_recipe": lambda _: [
        {run.name: [runs.Run(run)] for run in Path().glob("sweep/*=*")}
    ],
    "runs.summarise": lambda given: [given.predicted()],
    "saliency.current_maps": lambda given: [
        given.run,
        {path.name: path for path in sorted(Path("study/gaze/stimuli").iterdir())},
        given.scratch / "maps",
    ],
    "saliency.saliency_maps": lambda given: [
        given.network.backbone,
        given.network.normalise(torch.tensor(given.frames())),
    ],
    "stats.binary_differences": lambda given: [
        given.integers(2),
        given.shares(),
        given.shares(),
        given.patients(),
    ],
    "stats.binary_estimates": lambda given: [given.integers(2), given.shares(), given.patients()],
    "stats.cohen_kappa": lambda given: [given.integers(7), given.integers(7), 7, given.patients()],
    "stats.fit_mixed": lambda given: [
        "y ~ x + (x|observer) + (1|image)",
        pd.DataFrame(
            {
                "y": given.shares(),
                "x": given.shares(),
                "observer": given.integers(20).astype(str),
                "image": given.patients().astype(str),
            }
        ),
    ],
    "stats.fleiss_kappa": lambda given: [
        given.rng.multinomial(3, [1 / 7] * 7, given.rows),
        given.patients(),
    ],
    "stats.holm": lambda given: [given.shares()],
    "sweeps.load_sweep": lambda given: [
        "demo",
        ["data.root=study", f"sweep.seed={list(range(100 * given.scale))}"],
    ],
    "synthetic.draw_frame": lambda given: ["S", given.side, np.array([0.7, 0.4, 0.3]), [0]],
}


def public(name: str) -> Callable[..., object]:
    return resolve_name(f"crohnlab.{name.replace('.', ':')}")


def call(folder: Path, name: str, scale: int) -> Measurement:
    os.chdir(folder / str(scale))
    with TemporaryDirectory() as scratch:
        arguments = ARGUMENTS[name](Inputs(scale, Path(scratch)))
        before, measured = peak_gigabytes(), called(public(name), *arguments)
    return replace(measured, gigabytes=measured.gigabytes - before)


def main(folder: Path, names: list[str]) -> None:
    logging.disable()
    for name in ARGUMENTS:
        public(name)
    importlib.import_module("crohnlab.saliency.explainer")
    report_growth(names or ARGUMENTS, partial(in_new_process, "fork", call, folder), "Added GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
