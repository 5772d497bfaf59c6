"""Vallée (2022): maps' stability (tables 3.11, 3.12), and their likeness to gaze (4.1 to 4.3)."""

from collections.abc import Mapping, Sequence

from statsmodels.stats.proportion import proportion_confint

from crohnlab.gaze import account_for, rank_readers, read_study, score_runs
from crohnlab.gaze.scoring import Scores
from crohnlab.papers.workbench import MISSING, Workbench, beside_quoted
from crohnlab.reporting.document import Cell, Rows, Table, count, number, percent
from crohnlab.runs.run import Run
from crohnlab.saliency.checks_report import THESIS_STABILITY
from crohnlab.saliency.methods import METHODS
from crohnlab.saliency.options import MapOptions
from crohnlab.saliency.unseen_frames import balanced_sample, frames_no_fold_saw
from crohnlab.stats.estimate import Estimate

NETWORKS = ("VGG16", "VGG19", "ResNet34")
THESIS_METHODS = ["grad-cam", "guided-grad-cam", "guided-backprop", "gradients"]
STABILITY_FRAMES = 250
# The runs come from the user's own overrides, so any class that they name is the user's too.
OPTIONS = MapOptions(THESIS_METHODS, trust_code=True)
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


def _by_method(
    ours: Mapping[tuple[str, str], Estimate], quoted: Mapping[str, Sequence[float]]
) -> Table:
    """`ours` is by network and method."""
    rows: Rows = []
    for method in THESIS_METHODS:
        rows.append([METHODS[method].title])
        for network, value in zip(NETWORKS, quoted[method], strict=True):
            estimate = ours.get((network, method))
            rows[-1] += [number(estimate) if estimate else MISSING, number(value)]
    return Table("", ["Method", *beside_quoted(NETWORKS)], rows)


def stability(label: str, bench: Workbench) -> list[Table]:
    """How alike two folds' maps are, on the holdout's "normal" or "lesion" frames."""
    from crohnlab.saliency.stability import measure_stability

    ours: dict[tuple[str, str], Estimate] = {}
    for network, run in _networks(bench).items():
        frames = balanced_sample(
            frames_no_fold_saw(run, None, None)[0], STABILITY_FRAMES, run.classes
        )
        frames = frames[(frames["label"] == run.classes.negative) == (label == "normal")]
        if frames.empty:
            bench.notes.append(f"The holdout has no {label} frame.")
            continue
        bench.notes.append(
            f"Mean correlation between two folds' maps, on {len(frames):,} frames that no fold "
            "learned from, with 95% intervals over groups. The thesis used 250 outside frames."
        )
        ours |= {(network, row.method): row.cc for row in measure_stability(run, frames, OPTIONS)}
    return [_by_method(ours, THESIS_STABILITY[label])]


def _gaze_scores(bench: Workbench) -> Scores | None:
    """The three networks against the gaze study. Their maps are made once, for all three tables."""
    folder = bench.gaze or bench.data / "gaze"
    if not (bench.gaze or folder.is_dir()):
        bench.notes.append("The data has no gaze study. Give one with GAZE=, or --gaze.")
        return None
    study = read_study(folder)
    bench.synthetic |= study.synthetic
    scores = score_runs(study, _networks(bench), OPTIONS)
    bench.notes += account_for(scores).sentences()
    return scores


def likeness_to_gaze(metric: str, bench: Workbench) -> list[Table]:
    """Each method's maps against the observers' gaze, by "cc" or "nss"."""
    if (scores := _gaze_scores(bench)) is None:
        return [_by_method({}, GAZE[metric])]
    bench.notes.append("Means with 95% intervals over observers and images.")
    return [_by_method(scores.means_by_network(metric), GAZE[metric])]


def readers_and_networks(bench: Workbench) -> list[Table]:
    """The observers and the networks, ranked by their accuracy on the study's images."""
    ranking = []
    if (scores := _gaze_scores(bench)) is not None:
        ranking = [standing for standing in rank_readers(scores) if standing.answered]
        if scores.study.answers is None:
            bench.notes.append("The study has no answers, so observers are not graded.")
        bench.notes.append("Wilson's 95% intervals, which take the images as independent.")
    rows: Rows = []
    for row in ranking:
        low, high = proportion_confint(row.correct, row.answered, method="wilson")
        accuracy = percent(Estimate(row.accuracy, low, high))
        quoted: Cell = number(ACCURACY[row.name], ".1f") if row.kind == "network" else ""
        rows.append([row.name, row.kind, accuracy, count(row.answered), quoted])
    for name in sorted(ACCURACY.keys() - {row.name for row in ranking}):
        rows.append([name, "network", MISSING, MISSING, number(ACCURACY[name], ".1f")])
    bench.notes.append(
        "Quoted for people: 11 novices from 44.3 to 76.1%, 11 experts from 80.8 to 94.7%."
    )
    return [Table("", ["Who", "Kind", "Accuracy, %", "Answers", "Accuracy (quoted)"], rows)]
