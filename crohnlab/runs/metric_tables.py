"""Metrics and comparisons as tables, for the terminal and for reports alike."""

from collections.abc import Mapping, Sequence
from typing import Any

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
from crohnlab.runs.summary import PER_CLASS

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
}
TASKS = {"binary": "Lesion or normal", "multiclass": "All classes"}
INTERVAL_NOTE = "95% intervals, from leaving out one group at a time."


def cell(name: str, estimate: Any) -> Number:
    return percent(estimate) if TITLES[name].endswith("%") else number(estimate)


def metric_cells(metrics: Mapping[str, Any] | None, names: Sequence[str]) -> list[Cell]:
    return [cell(name, (metrics or {}).get(name)) for name in names]


def estimates_table(title: str, metrics: Mapping[str, Any], note: str = "") -> Table:
    rows: Rows = [[TITLES[name], cell(name, estimate)] for name, estimate in metrics.items()]
    return Table(title, ["Metric", "Value (95% interval)"], rows, note)


def summary_blocks(summary: Mapping[str, Any]) -> list[Block]:
    seeds = f", mean of {summary['seeds']} seeds" if "seeds" in summary else ""
    blocks: list[Block] = [f"{summary['n']:,} frames in {summary['groups']:,} groups{seeds}."]
    if summary["binary"]:
        title = f"{TASKS['binary']} ({summary['prevalence']:.1%} lesions)"
        blocks.append(estimates_table(title, summary["binary"]))
    if summary["multiclass"] and (len(summary.get("classes", ())) != 2 or not summary["binary"]):
        blocks.append(estimates_table(TASKS["multiclass"], summary["multiclass"]))
    if consensus := summary.get("against_consensus"):
        both = {"Its own": summary, "Consensus": consensus}
        blocks.append(versions_table("Scored on each set of labels", "Labels", both))
    return [*blocks, Notes(summary["notes"])]


def versions_table(title: str, heading: str, summaries: Mapping[str, Any], note: str = "") -> Table:
    names = ("balanced_accuracy", "auroc")
    rows: Rows = [
        [label, count(one["n"]), percent(one["prevalence"]), *metric_cells(one["binary"], names)]
        for label, one in summaries.items()
    ]
    return Table(title, [heading, "n", "Prevalence, %", *(TITLES[n] for n in names)], rows, note)


def per_class_table(summary: Mapping[str, Any]) -> Table:
    rows: Rows = [
        [name, count(one["n"]), count(one["groups"]), *metric_cells(one, PER_CLASS)]
        for name, one in summary["per_class"].items()
    ]
    header = ["Class", "Frames", "Groups", *(TITLES[name] for name in PER_CLASS)]
    return Table("Each class against the rest", header, rows)


def subsets_table(column: str, subsets: Mapping[str, Any]) -> Table:
    binary = any(one["binary"] for one in subsets.values())
    names = ("accuracy", "sensitivity", "specificity", "auroc") if binary else ()
    rows: Rows = [
        [
            value,
            count(one["n"]),
            count(one["groups"]),
            *metric_cells(one["binary"], names),
            percent(one["multiclass"]["accuracy"]),
        ]
        for value, one in subsets.items()
    ]
    header = [column.capitalize(), "Frames", "Groups", *(TITLES[n] for n in names), "Top class, %"]
    return Table(f"By {column}", header, rows, "An interval needs at least five groups.")


def validation_blocks(metrics: Mapping[str, Any]) -> list[Block]:
    blocks: list[Block] = []
    if calibration := metrics.get("calibration"):
        temperatures = ", ".join(f"{value:.2f}" for value in calibration["temperatures"].values())
        blocks.append(
            f"With temperatures fitted on each fold's validation set ({temperatures}), the Brier "
            f"score is {number(calibration['brier'])}."
        )
    if (point := metrics.get("operating_point")) and point["binary"]:
        title = f"At validation's threshold for {point['wanted_sensitivity']:.1%} sensitivity"
        thresholds = ", ".join(f"{value:.3g}" for value in point["thresholds"].values())
        blocks.append(estimates_table(title, point["binary"], f"Thresholds: {thresholds}."))
    elif point:
        blocks.append("A validation set has no lesion, so no operating point could be chosen.")
    return blocks


def comparison_blocks(comparison: Mapping[str, Any]) -> list[Block]:
    rows: Rows = [
        [TASKS[task], TITLES[name], cell(name, one), p_value(one["p"]), p_value(one["p_holm"])]
        for task in TASKS
        for name, one in comparison.get(task, {}).items()
    ]
    title = f"First less second, on {comparison['n']:,} frames"
    blocks: list[Block] = [Table(title, ["Task", "Metric", "Difference", "p", "p (Holm)"], rows)]
    if test := comparison["mcnemar"]:
        blocks.append(
            f"McNemar (exact): {test['only_first_right']:,} frames are right only in the first and "
            f"{test['only_second_right']:,} only in the second, p = {p_value(test['p'])}."
        )
    if test := comparison["delong"]:
        blocks.append(f"DeLong: z = {number(test['z'])}, p = {p_value(test['p'])}.")
    return [*blocks, Notes(comparison["notes"])]
