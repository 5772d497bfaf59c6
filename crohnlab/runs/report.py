"""A run's pooled outputs: predictions, metrics, likely label errors and the report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.data.leakage import describe_gaps, describe_neighbours
from crohnlab.files.atomic import write_json
from crohnlab.files.privacy import lock_file
from crohnlab.files.sheets import write_csv
from crohnlab.files.tables import numbers, read_table
from crohnlab.reporting import plots
from crohnlab.reporting.document import Block, Notes, Rows, Section, Table, count, number
from crohnlab.reporting.html import write_html
from crohnlab.runs import metric_tables
from crohnlab.runs.methods_paragraph import methods_paragraph
from crohnlab.runs.metrics import likely_label_errors, run_metrics
from crohnlab.runs.predictions import Predictions, pool_folds, prediction_table
from crohnlab.runs.record import RunRecord
from crohnlab.runs.run import Run
from crohnlab.stats.roc import roc_curve

SHOWN_LABEL_ERRORS = 20


def write_run_outputs(run: Run, saliency: Sequence[Block] = ()) -> dict[str, Any]:
    run.require()
    with lock_file(run.path / ".lock"):  # or a slow writer could replace more folds with fewer
        tested = pool_folds(run)
        metrics = run_metrics(run, tested)
        suspects = likely_label_errors(tested)
        names = tested.classes.names
        write_csv(run.predictions, prediction_table(tested.table, tested.probabilities, names))
        write_csv(run.label_errors, suspects)
        write_json(run.metrics, metrics)
        title = f"{run.path.resolve().name}{' (synthetic data)' * metrics['synthetic']}"
        write_html(run.report, title, _sections(run, tested, metrics, suspects, saliency))
    return metrics


def _sections(
    run: Run,
    tested: Predictions,
    metrics: dict[str, Any],
    suspects: pd.DataFrame,
    saliency: Sequence[Block],
) -> list[Section]:
    record = run.record
    folds = [fold.number for fold in run.finished_folds()]
    confusions = [
        plots.confusion_matrix(metrics["confusion"], metrics["classes"], by_true_class)
        for by_true_class in (True, False)
    ]
    by_fold = metric_tables.subsets_table("fold", metrics["folds"])
    return [
        Section("Results", [*metric_tables.summary_blocks(metrics), by_fold]),
        Section("Classes", [metric_tables.per_class_table(metrics), *confusions]),
        Section("ROC and calibration", _curves(tested, metrics)),
        Section("Learning", _learning(run)),
        Section("Saliency", [*saliency]),
        Section("Data", _data(record)),
        Section("Likely label errors", [_suspects(run, suspects)] if len(suspects) else []),
        Section("Methods", [methods_paragraph(run.config, record, folds)]),
    ]


def _curves(tested: Predictions, metrics: dict[str, Any]) -> list[Block]:
    axes = ("1 - specificity", "Sensitivity")
    blocks: list[Block] = []
    if metrics["binary"]:
        roc = {"Lesion": roc_curve(tested.positive, tested.scores)}
        bins = {"As trained": metrics["reliability"]}
        if metrics["calibration"]:
            bins["With temperature"] = metrics["calibration"]["reliability"]
        points = {
            name: tuple(pd.DataFrame(rows)[["predicted", "observed"]].to_numpy().T)
            for name, rows in bins.items()
        }
        labels = ("Predicted probability of a lesion", "Share of lesions")
        blocks += [
            plots.lines("ROC, lesion or normal", roc, axes, diagonal=True),
            plots.lines("Reliability", points, labels, diagonal=True, marker="o"),
        ]
    if len(tested.classes.names) > 2 or not metrics["binary"]:
        truth = tested.truth
        by_class = {
            tested.classes.names[index]: roc_curve(truth == index, tested.probabilities[:, index])
            for index in np.unique(truth)
        }
        blocks.append(
            plots.lines("ROC, each class against the rest", by_class, axes, diagonal=True)
        )
    absent = "Without validation sets there is no fitted temperature or operating point."
    return blocks + (metric_tables.validation_blocks(metrics) or [absent] * bool(metrics["binary"]))


def _learning(run: Run) -> list[Block]:
    histories = {}
    for fold in run.finished_folds():
        table = read_table(fold.history, ["epoch"])
        histories[fold.number] = pd.DataFrame({name: numbers(table, name) for name in table})
    logged = next(iter(histories.values())).columns
    curves: list[Block] = [
        plots.learning_curves({f"Fold {k}": v for k, v in histories.items()}, one)
        for one in ("loss", "accuracy")
    ]
    return curves + [
        plots.lines(
            title := name.replace("_", " ").capitalize(),
            {
                f"Fold {fold}": (history["epoch"], history[name])
                for fold, history in histories.items()
            },
            ("Epoch", title),
            marker=".",
        )
        for name in logged
        if not name.startswith(("epoch", "train_", "val_"))
    ]


def _data(record: RunRecord) -> list[Block]:
    rows: Rows = [
        [f"Excluded: {reason}", count(frames)] for reason, frames in record.excluded.items()
    ]
    neighbours = record.checks["neighbour_baseline"]
    return [
        Table("What was used", ["", "Frames"], [["Used", count(record.frames)], *rows]),
        *([describe_neighbours(neighbours)] if neighbours else []),
        Notes(describe_gaps(record.checks)),
    ]


def _suspects(run: Run, suspects: pd.DataFrame) -> Table:
    rows: Rows = [
        [row.image, row.label, row.predicted, number(row.label_probability, ".2g")]
        for row in suspects.head(SHOWN_LABEL_ERRORS).itertuples()
    ]
    return Table(
        "Labels that the out-of-fold model rejects most firmly",
        ["Image", "Label", "Predicted", "Probability of the label"],
        rows,
        f"All {len(suspects):,} are in {run.label_errors.name}. They are frames to read again, "
        "not corrections: relabelling only a model's mistakes would inflate its score.",
    )
