"""Vallée (2022): maps' stability (tables 3.11, 3.12), and their likeness to gaze (4.1 to 4.3)."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from statsmodels.stats.proportion import proportion_confint

from crohnlab.files.digests import digest
from crohnlab.files.images import checksum
from crohnlab.gaze import labels as labelling
from crohnlab.gaze.account import account_notes
from crohnlab.gaze.analysis import rank_by_accuracy
from crohnlab.gaze.map_sources import find_maps
from crohnlab.gaze.metrics import FAST_METRICS
from crohnlab.gaze.models import mean_score
from crohnlab.gaze.scoring import Scores, score_study
from crohnlab.gaze.study import Study, read_study
from crohnlab.papers.workbench import MISSING, Workbench
from crohnlab.reporting.document import Cell, Rows, Table, count, number, percent
from crohnlab.runs.run import Run
from crohnlab.saliency.checks_report import THESIS_STABILITY
from crohnlab.saliency.map_folder import MapFolder
from crohnlab.saliency.methods import METHODS, PREDICTED
from crohnlab.saliency.unseen_frames import balanced_sample, frames_no_fold_saw
from crohnlab.stats.estimate import Estimate

NETWORKS = ("VGG16", "VGG19", "ResNet34")
THESIS_METHODS = ["grad-cam", "guided-grad-cam", "guided-backprop", "gradients"]
STABILITY_FRAMES = 250
# Quoted, by method and then by network.
GAZE = {
    "cc": {
        "grad-cam": (0.099, 0.196, 0.128),
        "guided-grad-cam": (0.117, 0.187, 0.137),
        "guided-backprop": (0.088, 0.074, 0.134),
        "gradients": (0.169, 0.123, 0.207),
    },
    "nss": {
        "grad-cam": (0.302, 0.253, 0.429),
        "guided-grad-cam": (0.382, 0.273, 0.512),
        "guided-backprop": (0.338, 0.281, 0.501),
        "gradients": (0.586, 0.420, 0.696),
    },
}
ACCURACY = {"VGG16": 81.4, "VGG19": 82.2, "ResNet34": 84.1}


def _networks(bench: Workbench) -> dict[str, Run]:
    levels = (f"{name}: {{model.name: test_resnet, seed: {n}}}" for n, name in enumerate(NETWORKS))
    _, runs = bench.train("table-3.11", [f"sweep.network={{{', '.join(levels)}}}"])
    return {levels["network"]: run for levels, run in runs}


def _by_method(ours: Mapping[tuple[str, str], Any], quoted: Mapping[str, Any]) -> Table:
    rows: Rows = []
    for method in THESIS_METHODS:
        rows.append([METHODS[method].title])
        for network, value in zip(NETWORKS, quoted[method], strict=True):
            found = ours.get((network, method))
            rows[-1] += [number(found) if found else MISSING, number(value)]
    return Table("", ["Method", *(text for n in NETWORKS for text in (n, f"{n} (quoted)"))], rows)


def stability(label: str, bench: Workbench) -> list[Table]:
    from crohnlab.saliency.explain import load_explainers
    from crohnlab.saliency.stability import measure_stability

    ours: dict[tuple[str, str], Any] = {}
    for network, run in _networks(bench).items():
        explainers = [*load_explainers(str(run.path), None, THESIS_METHODS, PREDICTED).values()]
        frames, _ = frames_no_fold_saw(run, None, None)
        frames = balanced_sample(frames, STABILITY_FRAMES, explainers[0].classes)
        frames = frames[(frames["label"] == explainers[0].classes.negative) == (label == "normal")]
        if frames.empty:
            bench.notes.append(f"The holdout has no {label} frame.")
            continue
        bench.notes.append(
            f"Mean correlation between two folds' maps, on {len(frames):,} frames that no fold "
            "learned from, with 95% intervals over groups. The thesis used 250 outside frames."
        )
        ours |= {
            (network, row["method"]): row["cc"] for row in measure_stability(explainers, frames)
        }
    return [_by_method(ours, THESIS_STABILITY[label])]


def _gaze_scores(bench: Workbench) -> tuple[Study, Scores] | None:
    folder = bench.gaze or bench.data / "gaze"
    if not (bench.gaze or folder.is_dir()):
        bench.notes.append("The data has no gaze study. Give one with GAZE=, or --gaze.")
        return None
    study = read_study(folder)
    bench.synthetic |= study.synthetic
    maps = [_maps(name, run, study) for name, run in _networks(bench).items()]
    groups, labels = labelling.observer_groups(study, False), labelling.image_labels(study)
    scores = score_study(study, find_maps(maps, study), groups, labels, FAST_METRICS)
    bench.notes += account_notes(scores.account(study))
    return study, scores


def _maps(network: str, run: Run, study: Study) -> Path:
    from crohnlab.saliency.explain import load_explainers, write_explanations

    files = [*study.stimuli.values(), *(fold.model for fold in run.finished_folds())]
    made = MapFolder(run.path / f"gaze-maps-{digest([*map(checksum, files)])[:8]}" / network)
    if not made.exists():
        explainers = load_explainers(str(run.path), None, THESIS_METHODS, PREDICTED)
        write_explanations(str(run.path), explainers, study.stimuli, made, human=False)
    return made.path


def likeness_to_gaze(metric: str, bench: Workbench) -> list[Table]:
    ours = {}
    if found := _gaze_scores(bench):
        scores = found[1]
        bench.notes.append("Means with 95% intervals over observers and images.")
        for source, positions in scores.sources().items():
            series = scores.series[positions[0]]
            ours[series.network, series.method] = mean_score(
                scores.trials, scores.of(source, metric)
            )
    return [_by_method(ours, GAZE[metric])]


def readers_and_networks(bench: Workbench) -> list[Table]:
    ranking = []
    if found := _gaze_scores(bench):
        study, scores = found
        grades = None if study.answers is None else labelling.grade_observers(study, False)
        groups, labels = labelling.observer_groups(study, False), labelling.image_labels(study)
        ranking = rank_by_accuracy(grades, groups, scores, labels)
        bench.notes += ["The study has no answers, so observers are not graded."] * (grades is None)
        bench.notes.append("Wilson's 95% intervals, which take the images as independent.")
    rows: Rows = []
    for row in (row for row in ranking if row["answered"]):
        low, high = proportion_confint(row["correct"], row["answered"], method="wilson")
        accuracy = percent(Estimate(row["accuracy"], low, high))
        quoted: Cell = number(ACCURACY[row["name"]], ".1f") if row["kind"] == "network" else ""
        rows.append([row["name"], row["kind"], accuracy, count(row["answered"]), quoted])
    for name in sorted(ACCURACY.keys() - {row["name"] for row in ranking}):
        rows.append([name, "network", MISSING, MISSING, number(ACCURACY[name], ".1f")])
    bench.notes.append(
        "Quoted for people: 11 novices from 44.3 to 76.1%, 11 experts from 80.8 to 94.7%."
    )
    return [Table("", ["Who", "Kind", "Accuracy, %", "Answers", "Accuracy (quoted)"], rows)]
