"""Stability and sanity results as tables."""

from typing import Any

from crohnlab.reporting import plots
from crohnlab.reporting.document import Cell, Figure, Rows, Table, count, number, percent
from crohnlab.saliency.methods import METHODS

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
BASELINES = {"random": "Random map", "centre": "Centre blob"}


def stability_table(found: list[dict[str, Any]], notes: list[str]) -> Table:
    rows: Rows = []
    for row in sorted(found, key=lambda row: row["label"]):
        quoted = THESIS_STABILITY.get(row["label"], {}).get(row["method"])
        rows.append(
            [
                row["label"],
                METHODS[row["method"]].title,
                count(row["frames"]),
                number(row["cc"]),
                number(row["sd"]),
                count(row["blank_pairs"]),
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
    note = "A pair with a blank map has no correlation, and is counted apart."
    return Table(
        "Correlation between the folds' maps of one frame", header, rows, " ".join([note, *notes])
    )


def _title(row: dict[str, Any]) -> str:
    return BASELINES.get(row["method"]) or METHODS[row["method"]].title


def trusted(found: list[dict[str, Any]]) -> list[str]:
    """The methods that pass every check, the most faithful first."""
    passing = [row for row in found if row["failed"] == []]
    return [
        row["method"] for row in sorted(passing, key=lambda row: -row["gain_over_random"]["value"])
    ]


def sanity_table(found: list[dict[str, Any]], notes: list[str]) -> Table:
    def short(estimate: Any) -> Cell:
        return number(estimate["value"], ".2f") if estimate else ""

    columns = ("random_head", "random_weights", "permuted_labels", "deletion", "insertion")
    rows = [
        [
            _title(row),
            *(short(row[name]) for name in columns),
            number(row["gain_over_random"], ".2f"),
            percent(row["pointing"]["value"]),
            percent(row["on_lesion"]["value"]),
            count(row["blank"]),
            "" if row["failed"] is None else "; ".join(row["failed"]) or "passes",
        ]
        for row in found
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
    best = trusted(found)
    advice = (
        f"For this model, trust {METHODS[best[0]].title} first." if best else "No method passes."
    )
    for hits in (row["last_glimpse"] for row in found if "last_glimpse" in row):
        advice += (
            f" The last glimpse holds the lesion in {hits['on_lesion']:.0%} of the frames, "
            f"against {hits['chance']:.0%} by chance."
        )
    reading = (
        "CC compares each map with that of a spoiled network, and should be low. Gain is insertion "
        "less deletion, less the same for a random map. Pointing needs masks."
    )
    return Table("Which maps to trust", header, rows, " ".join([advice, reading, *notes]))


def erasing_figures(found: list[dict[str, Any]]) -> list[Figure]:
    return [
        plots.lines(
            name.capitalize(),
            {_title(row): (row["curves"]["share"], row["curves"][name]) for row in found},
            (f"Share of the frame {action}, most salient first", "Probability of the target"),
            marker=".",
        )
        for name, action in (("deletion", "blurred out"), ("insertion", "put back"))
    ]
