"""Metrics and comparisons as tables, for the terminal and for reports alike."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from crohnlab.errors import counted
from crohnlab.reporting.document import (
    Block,
    Cell,
    Notes,
    Number,
    Rows,
    Table,
    count,
    number,
    p_value,
    percent,
)
from crohnlab.runs.comparison import Comparison
from crohnlab.runs.figures import Estimates, Figures, Headline, SeedSummary, Subset, Summary
from crohnlab.runs.metrics import RunMetrics
from crohnlab.runs.summary import PER_CLASS
from crohnlab.runs.validation_choices import OTHER_FOLDS, OUT_OF_FOLD, VALIDATION, OperatingPoint
from crohnlab.stats.estimate import Estimate

TITLES = {
    "accuracy": "Accuracy, %",
    "sensitivity": "Sensitivity, %",
    "specificity": "Specificity, %",
    "precision": "Precision, %",
    "f1": "F1, %",
    "balanced_accuracy": "Balanced accuracy, %",
    "macro_f1": "Macro F1, %",
    "auroc": "AUROC",
    "macro_auroc": "Macro AUROC",
    "brier": "Brier score",
    "npv": "Negative predictive value, %",
    "mcc": "Matthews correlation",
    "average_precision": "Average precision",
    "sensitivity_at_specificity": "Sensitivity at the given specificity, %",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}
FURTHER = (
    "npv",
    "mcc",
    "average_precision",
    "sensitivity_at_specificity",
    "calibration_slope",
    "calibration_intercept",
)
SHOWN_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5)
THRESHOLD_SOURCES = {
    VALIDATION: "chosen on validation frames",
    OTHER_FOLDS: "chosen for each fold on the other folds' predictions",
    OUT_OF_FOLD: "chosen on the run's out-of-fold predictions",
}
ALL_CLASSES = "All classes"
INTERVAL_NOTE = "95% intervals, with whole groups as the observations."


def in_percent(name: str) -> bool:
    """Whether tables give this metric in percent."""
    return TITLES[name].endswith("%")


def main_metrics(metrics: Estimates) -> Estimates:
    """The metrics less those that `further_blocks` shows."""
    return {name: estimate for name, estimate in metrics.items() if name not in FURTHER}


def cell(name: str, estimate: Estimate | None) -> Number:
    """A metric as a table's cell, in percent if its title says so."""
    return percent(estimate) if in_percent(name) else number(estimate)


def metric_cells(metrics: Estimates | None, names: Sequence[str]) -> list[Cell]:
    """A cell for each of the named metrics. One that is absent shows as undefined."""
    return [cell(name, (metrics or {}).get(name)) for name in names]


def estimates_table(title: str, metrics: Estimates, note: str = "") -> Table:
    """A row for each metric, with its interval."""
    rows: Rows = [[TITLES[name], cell(name, estimate)] for name, estimate in metrics.items()]
    return Table(title, ["Metric", "Value (95% interval)"], rows, note)


def summary_blocks(summary: Figures) -> list[Block]:
    """The counts and the main tables. The last block holds the notes."""
    seeds = f", mean of {summary.seeds} seeds" if isinstance(summary, SeedSummary) else ""
    frames, groups = counted(summary.n, "frame"), counted(summary.groups, "group")
    blocks: list[Block] = [f"{frames} in {groups}{seeds}."]
    if summary.binary and (two_way := summary.two_way):
        title = f"{two_way.title} ({summary.prevalence:.1%} {two_way.plural})"
        blocks.append(estimates_table(title, main_metrics(summary.binary)))
    says_the_same = summary.two_way and len(summary.two_way.positive) == 1
    if summary.multiclass and not says_the_same:
        blocks.append(estimates_table(ALL_CLASSES, summary.multiclass))
    if isinstance(summary, Summary) and summary.against_consensus:
        both = {"Its own": summary, "Consensus": summary.against_consensus}
        blocks.append(versions_table("Scored on each set of labels", "Labels", both))
    return [*blocks, Notes(summary.notes)]


def further_blocks(summary: Figures) -> list[Block]:
    """The further two-way metrics that clinical journals ask for, if there is a normal class."""
    if not summary.binary:
        return []
    reached = f"Sensitivity at {100 * summary.wanted_specificity:g}% specificity, %"
    titles = TITLES | {"sensitivity_at_specificity": reached}
    rows: Rows = [[titles[name], cell(name, summary.binary[name])] for name in FURTHER]
    note = (
        "The sensitivity is read off the ROC curve of these same frames. Honest probabilities have "
        "a calibration slope of 1 and an intercept of 0; a slope below 1 means overconfidence."
    )
    return [Table("Further metrics", ["Metric", "Value (95% interval)"], rows, note)]


def decision_curve_table(summary: Summary) -> Table:
    """A few points of the decision curve. It has no rows if there is no normal class."""
    rows: Rows = [
        [number(point.threshold, ".2f"), number(point.model), number(point.flag_all)]
        for point in summary.decision_curve or ()
        if round(point.threshold, 2) in SHOWN_THRESHOLDS
    ]
    note = (
        "Net benefit is the share of frames that are true positives, minus the share of false "
        "positives times the threshold's odds. The model helps where it beats both flagging every "
        "frame and flagging none, which scores 0."
    )
    return Table("Decision curve: net benefit", ["Threshold", "Model", "Flag all"], rows, note)


def figure_blocks(figures: Figures) -> list[Block]:
    """Every table of a summary, of a run's metrics or of a mean over seeds, then the notes."""
    *blocks, notes = summary_blocks(figures)
    if isinstance(figures, Summary) and len(figures.classes) > 2:
        blocks.append(per_class_table(figures))
    blocks += further_blocks(figures)
    if isinstance(figures, Summary) and figures.decision_curve:
        blocks.append(decision_curve_table(figures))
    if isinstance(figures, RunMetrics):
        blocks.append(subsets_table("fold", figures.folds))
        blocks += [*validation_blocks(figures), *holdout_blocks(figures)]
    return [*blocks, notes]


def holdout_blocks(metrics: RunMetrics) -> list[Block]:
    """The holdout as each network scores it, if the run has one."""
    if (holdout := metrics.holdout) is None:
        return []
    models = {"Final model": holdout.final} if holdout.final else {}
    if len(holdout.folds) > 1:
        models["Mean of the folds"] = holdout
    models |= {f"Fold {name}": figures for name, figures in holdout.folds.items()}
    note = "No network trained or validated on these groups, and the other figures leave them out."
    return [replace(subsets_table("model", models, note), title="On the holdout")]


def versions_table(
    title: str, heading: str, headlines: Mapping[str, Headline], note: str = ""
) -> Table:
    """A row for each headline, with the metrics that do not depend on prevalence."""
    names = ("balanced_accuracy", "auroc")
    rows: Rows = [
        [label, count(row.n), percent(row.prevalence), *metric_cells(row.binary, names)]
        for label, row in headlines.items()
    ]
    return Table(title, [heading, "n", "Prevalence, %", *(TITLES[n] for n in names)], rows, note)


def per_class_table(summary: Summary) -> Table:
    """A row for each class."""
    rows: Rows = [
        [name, count(row.n), count(row.groups), *metric_cells(vars(row), PER_CLASS)]
        for name, row in summary.per_class.items()
    ]
    header = ["Class", "Frames", "Groups", *(TITLES[name] for name in PER_CLASS)]
    return Table("Each class against the rest", header, rows)


def subsets_table(column: str, subsets: Mapping[str, Subset], note: str = "") -> Table:
    """A row for each value of a column, such as each fold."""
    binary = any(subset.binary for subset in subsets.values())
    names = ("accuracy", "sensitivity", "specificity", "auroc") if binary else ()
    rows: Rows = [
        [
            value,
            count(subset.n),
            count(subset.groups),
            *metric_cells(subset.binary, names),
            percent(subset.multiclass["accuracy"]),
        ]
        for value, subset in subsets.items()
    ]
    header = [
        column[:1].upper() + column[1:],
        "Frames",
        "Groups",
        *(TITLES[n] for n in names),
        "Top class, %",
    ]
    return Table(
        f"By {column}", header, rows, f"An interval needs at least five groups. {note}".strip()
    )


def validation_blocks(metrics: RunMetrics) -> list[Block]:
    """The temperature and the operating point, as far as the run has them."""
    blocks: list[Block] = []
    if calibration := metrics.calibration:
        temperatures = ", ".join(f"{value:.2f}" for value in calibration.temperatures.values())
        blocks.append(
            f"With temperatures fitted on each fold's validation set ({temperatures}), the Brier "
            f"score is {number(calibration.brier)}."
        )
    return [*blocks, *operating_point_blocks(metrics.operating_point)]


def operating_point_blocks(point: OperatingPoint | None) -> list[Block]:
    """The metrics at the chosen thresholds, or why there are none."""
    if point is None:
        return []
    source = THRESHOLD_SOURCES[point.chosen_on]
    if point.binary is None:
        return [f"There is no operating point: its threshold is {source}, and all were normal."]
    title = f"At the threshold for {point.wanted_sensitivity:.1%} sensitivity, {source}"
    thresholds = ", ".join(f"{value:.3g}" for value in point.thresholds.values())
    return [estimates_table(title, point.binary, f"Thresholds: {thresholds}.")]


def comparison_blocks(comparison: Comparison) -> list[Block]:
    """The differences, the tests for independent frames, and the notes."""
    two_way = comparison.two_way.title if comparison.two_way else ""
    rows: Rows = [
        [task, TITLES[name], cell(name, gap), p_value(gap.p), p_value(gap.p_holm)]
        for task, gaps in ((two_way, comparison.binary), (ALL_CLASSES, comparison.multiclass))
        for name, gap in (gaps or {}).items()
    ]
    title = f"The first minus the second, on {comparison.n:,} frames"
    blocks: list[Block] = [Table(title, ["Task", "Metric", "Difference", "p", "p (Holm)"], rows)]
    if test := comparison.mcnemar:
        blocks.append(
            f"McNemar (exact): {counted(test['only_first_right'], 'frame is', 'frames are')} right "
            f"only in the first and {test['only_second_right']:,} only in the second, "
            f"p = {p_value(test['p'])}."
        )
    if delong := comparison.delong:
        blocks.append(f"DeLong: z = {number(delong['z'])}, p = {p_value(delong['p'])}.")
    return [*blocks, Notes(comparison.notes)]
