"""The gaze analysis as sentences, tables and pictures."""

from typing import Any

import numpy as np
import pandas as pd

from crohnlab.gaze.account import account_notes, title
from crohnlab.gaze.analysis import Analysis
from crohnlab.gaze.scoring import viewings
from crohnlab.reporting import plots
from crohnlab.reporting.document import (
    Block,
    Notes,
    Rows,
    Section,
    Table,
    count,
    number,
    p_value,
    percent,
)
from crohnlab.reporting.mixed import effect
from crohnlab.reporting.overlays import TILE, load_tile, overlay, sheet_figure
from crohnlab.runs.predictions import SYNTHETIC_NOTE
from crohnlab.stats.maps import resize

IMAGES_PER_LABEL = 4
MOST_PICTURED_SOURCES = 5


def primary_sentence(analysis: Analysis) -> str:
    results = analysis.results
    test = results["primary"]
    subject = f"{test['metric'].upper()} of the {title(test['source'])} maps"
    if not np.isfinite(test["p"]):
        return f"The primary contrast cannot be estimated: {subject} has too few scores."
    observers = " and ".join(
        f"{results['observers'][name]} {name}" for name in analysis.factors.groups
    )
    images = analysis.scores.trials["image"][
        np.isfinite(analysis.scores.of(test["source"], "nss"))
    ].nunique()
    verdict = "differed" if test["p"] < 0.05 else "showed no clear difference"
    return (
        f"In {observers} {'simulated ' * results['synthetic']}observers viewing {images:,} images, "
        f"the {subject} {verdict} for the contrast "
        f"{analysis.factors.contrasts()[test['contrast']]}: {test['estimate']:.3g} (95% CI "
        f"{test['low']:.3g} to {test['high']:.3g}; t({test['df']:.1f}) = {test['t']:.2f}, p = "
        f"{p_value(test['p'])}; linear mixed model with Satterthwaite's degrees of freedom, on "
        "scores averaged over folds)."
    )


def headline_blocks(analysis: Analysis) -> list[Block]:
    results = analysis.results
    notes = [SYNTHETIC_NOTE] * results["synthetic"]
    notes.append(f"The thesis's simpler model gives p = {p_value(results['primary']['p_thesis'])}.")
    if results["primary"]["singular"]:
        notes.append("The fit is singular: a variance is estimated at zero.")
    if other := results["primary_by_accuracy"]:
        notes.append(
            f"With experts defined as over 80% right ({other['observers']['expert']} observers), "
            f"the contrast is {effect(other)}, p = {p_value(other['p'])}."
        )
    elif (analysis.study.observers["group"] == "").all():
        notes.append(
            "Experts are defined by accuracy, which is partly circular. Declare groups if you can."
        )
    return [
        primary_sentence(analysis),
        agreement_table(results),
        Notes(notes + account_notes(results["account"])),
    ]


def agreement_table(results: dict[str, Any]) -> Table:
    rows: Rows = [
        [title(source), number(row["cc"]), number(row["nss"]), count(row["nss"]["n"])]
        for source, row in results["agreement"].items()
    ]
    note = (
        "Intervals are over observers and images. The thesis's tables 4.2 and 4.3 give, at best, "
        "CC 0.207 and NSS 0.696 (quoted: Gradients on ResNet34, on its own study)."
    )
    return Table("Agreement with each observer", ["Map", "CC", "NSS", "Trials"], rows, note)


def _means_table(heading: str, results: dict[str, Any], names: list[str]) -> Table:
    cells = list(results["means"][names[0]])
    rows: Rows = [
        [title(name), *(number(results["means"][name][cell]) for cell in cells)] for name in names
    ]
    return Table(heading, ["Measure", *cells], rows)


def _contrast_table(analysis: Analysis, names: list[str]) -> Table:
    results, words = analysis.results, analysis.factors.contrasts()
    rows: Rows = [
        [
            title(name),
            words[contrast],
            effect(test),
            number(test["df"], ".1f"),
            p_value(test["p"]),
            p_value(test["p_holm"]) if "p_holm" in test else "primary",
            p_value(test["p_thesis"]),
            "singular" * test["singular"],
        ]
        for name in names
        for contrast, test in results["contrasts"][name].items()
    ]
    tests = results["secondary_tests"]
    note = f"{results['formula']}. Holm's correction covers this report's {tests} secondary tests."
    header = ["Measure", "Contrast", "Estimate", "df", "p", "p (Holm)", "p (thesis's model)", "Fit"]
    return Table("Contrasts", header, rows, note)


def _learning(results: dict[str, Any]) -> list[Block]:
    if not (learning := results["learning"]):
        return [
            "This needs maps over the epochs, from a network that predicts the images' labels. "
            "Train with saliency.images=STUDY."
        ]
    gap = f"Δ{results['primary']['metric'].upper()}"
    rows: Rows = [
        [
            row["images"],
            f"from {row['first_epoch']}",
            effect(row),
            p_value(row["p"]),
            p_value(row["p_holm"]),
            ", ".join(str(number(slope, ".3g")) for slope in row["by_fold"].values()),
            number(row["r"], ".2f"),
        ]
        for row in learning["trends"]
    ]
    note = (
        f"{gap} is the difference between the groups; the slope is per unit of accuracy. r pools "
        "folds and epochs as the thesis does (quoted: 0.44 for ResNet34), and is no test. "
        f"{learning['constant_maps']:,} constant maps are left out."
    )
    header = ["Images", "Epochs", "Slope", "p", "p (Holm)", "Slope in each fold", "r"]
    figures = [
        plots.lines(
            f"{gap} on {images}",
            {f"Fold {fold}": (one[axis], one["gap"]) for fold, one in points.groupby("fold")},
            (axis.capitalize(), gap),
            marker="o",
            joined=axis == "epoch",
        )
        for images, points in pd.DataFrame(learning["points"]).groupby("images", sort=False)
        for axis in ("epoch", "accuracy")
    ]
    return [
        Table(
            f"{gap} against accuracy, for {title(results['primary']['source'])}", header, rows, note
        ),
        *figures,
    ]


def _outcomes(results: dict[str, Any]) -> list[Block]:
    rows: Rows = [
        [title(row["source"]), row["outcome"], count(row["images"]), number(row)]
        for row in results["outcomes"]
    ]
    header = ["Map", "Outcome", "Images", results["primary"]["metric"].upper()]
    return [Table("By the network's answer", header, rows)] if rows else []


def _ranking(results: dict[str, Any]) -> list[Block]:
    rows: Rows = [
        [
            row["name"],
            row["kind"],
            percent(row["accuracy"]),
            number(row["correct"], ".4g"),
            count(row["answered"]),
            count(row["abstained"]),
        ]
        for row in results["ranking"]
    ]
    header = ["Reader", "Group", "Accuracy, %", "Correct", "Answered", "Abstained"]
    return (
        [Table("Networks among the readers (the thesis's table 4.1)", header, rows)] if rows else []
    )


def _pictures(analysis: Analysis) -> list[Block]:
    study, scores = analysis.study, analysis.scores
    if not study.stimuli:
        return []
    trials = scores.trials.drop_duplicates("image").fillna({"label": ""})
    shown = trials.groupby("label").head(IMAGES_PER_LABEL).set_index("image")["label"]
    groups = scores.trials.groupby("observer")["group"].first()
    sources = dict(list(scores.sources().items())[:MOST_PICTURED_SOURCES])
    rows = []
    for image, observers, viewing in viewings(study, list(shown.index)):
        tile, heat = load_tile(study.stimuli[image]), viewing.heat_maps()
        tiles = [tile]
        for group in analysis.factors.groups:
            total = heat[(groups[observers] == group).to_numpy()].sum(axis=0)
            tiles.append(overlay(tile, resize(total, (TILE, TILE)), blur=False))
        for positions in sources.values():
            folds = [scores.series[at] for at in positions if image in scores.series[at].loaders]
            tiles.append(overlay(tile, folds[0].loaders[image](), folds[0].blur) if folds else tile)
        rows.append((f"{shown[image]}\n{image}", tiles))
    columns = ["Image", *analysis.factors.groups, *map(title, sources)]
    note = "One fold's maps. This shows the stimuli: share the report only as you would share them."
    return [
        sheet_figure("People and machines", columns, sorted(rows, key=lambda row: row[0]), note)
    ]


def gaze_sections(analysis: Analysis) -> list[Section]:
    results = analysis.results
    people = results["people"]
    maps = [name for name in results["contrasts"] if name not in people]
    metric = results["primary"]["metric"].upper()
    return [
        Section("Result", headline_blocks(analysis)),
        Section("Side by side", _pictures(analysis)),
        Section(
            "Maps by expertise and label",
            [
                _means_table(f"Mean {metric}", results, maps),
                _contrast_table(analysis, maps),
                *_outcomes(results),
            ],
        ),
        Section("Over the epochs", _learning(results)),
        Section(
            "The observers",
            [
                _means_table(f"Means (agreement is {metric})", results, people),
                _contrast_table(analysis, people),
                *_ranking(results),
            ],
        ),
    ]
