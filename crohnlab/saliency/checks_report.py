"""Stability and sanity results as tables."""

from crohnlab.reporting import plots
from crohnlab.reporting.document import Cell, Figure, Rows, Table, count, number, percent
from crohnlab.saliency.check_results import CENTRE, RANDOM, MethodCheck, Sanity, Stability
from crohnlab.saliency.methods import METHODS
from crohnlab.stats.estimate import Estimate

# Quoted from Vallée (2022), tables 3.11 and 3.12, on 250 frames from outside the release: VGG16,
# VGG19 and ResNet34.
THESIS_STABILITY = {
    "normal": {
        "grad-cam": (0.323, 0.438, 0.203),
        "guided-grad-cam": (0.177, 0.262, 0.252),
        "guided-backprop": (0.176, 0.121, 0.442),
        "gradients": (0.163, 0.150, 0.365),
    },
    "lesion": {
        "grad-cam": (0.246, 0.353, 0.418),
        "guided-grad-cam": (0.370, 0.435, 0.455),
        "guided-backprop": (0.424, 0.503, 0.564),
        "gradients": (0.602, 0.593, 0.685),
    },
}
SANITY_TERMS = {
    "CC": "Pearson's correlation between two maps of one frame.",
    "Deletion": "The target's mean probability as the most salient pixels are blurred out. Lower "
    "is better.",
    "Insertion": "The same as those pixels are put back into a blurred frame. Higher is better.",
    "Pointing": "How often a map's peak lies on the lesion, or right beside it.",
}
BASELINES = {RANDOM: "Random map", CENTRE: "Centre blob"}


def stability_table(result: Stability, notes: list[str]) -> Table:
    """A row for each label and method, beside the thesis's figure."""
    rows: Rows = []
    for row in sorted(result.stability, key=lambda row: row.label):
        quoted = THESIS_STABILITY.get(row.label, {}).get(row.method)
        rows.append(
            [
                row.label,
                METHODS[row.method].title,
                count(row.frames),
                number(row.cc),
                number(row.sd),
                count(row.blank_pairs),
                number(quoted[-1]) if quoted else "",
            ]
        )
    header = [
        "Label",
        "Method",
        "Frames",
        "Mean CC",
        "SD",
        "Blank pairs",
        "Thesis, ResNet34 (quoted)",
    ]
    note = "A pair with a blank map has no correlation, and is counted separately."
    return Table(
        "Correlation between the folds' maps of one frame", header, rows, " ".join([note, *notes])
    )


def sanity_table(result: Sanity, notes: list[str]) -> Table:
    """A row for each method and baseline, with the advice on which to trust."""

    def short(estimate: Estimate | None) -> Cell:
        return "" if estimate is None else number(estimate.value, ".2f")

    rows: Rows = [
        [
            _title(row),
            *map(short, (row.random_head, row.random_weights, row.permuted_labels)),
            *map(short, (row.deletion, row.insertion)),
            number(row.gain_over_random, ".2f"),
            percent(row.pointing.value),
            percent(row.on_lesion.value),
            count(row.blank),
            "" if row.failed is None else "; ".join(row.failed) or "passes",
        ]
        for row in result.methods
    ]
    header = [
        "Method",
        "CC, new head",
        "CC, new weights",
        "CC, permuted",
        "Deletion",
        "Insertion",
        "Gain over random",
        "Pointing, %",
        "On lesion, %",
        "Blank",
        "Verdict",
    ]
    reading = (
        "CC compares each map with that of a spoiled network, and should be low. Gain is insertion "
        "less deletion, less the same for a random map. Pointing needs masks."
    )
    return Table("Which maps to trust", header, rows, " ".join([advice(result), reading, *notes]))


def erasing_figures(result: Sanity) -> list[Figure]:
    """The deletion and insertion curves of each method."""
    return [
        plots.lines(
            name.capitalize(),
            {_title(row): (row.curves.share, getattr(row.curves, name)) for row in result.methods},
            (f"Share of the frame {action}, most salient first", "Probability of the target"),
            marker=".",
        )
        for name, action in (("deletion", "blurred out"), ("insertion", "put back"))
    ]


def _title(row: MethodCheck) -> str:
    return BASELINES.get(row.method) or METHODS[row.method].title


def advice(result: Sanity) -> str:
    """Which method to trust, in a sentence or two."""
    sentences = ["No method passes."]
    if result.trusted:
        sentences = [f"For this model, trust {METHODS[result.trusted[0]].title} first."]
    for row in result.methods:
        if hits := row.last_glimpse:
            sentences.append(
                f"The last glimpse holds the lesion in {hits.on_lesion:.0%} of the frames, "
                f"against {hits.chance:.0%} by chance."
            )
    return " ".join(sentences)
