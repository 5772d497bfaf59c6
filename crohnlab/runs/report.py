"""A run's pooled outputs: predictions, metrics, likely label errors and the report."""

from collections.abc import Sequence

import pandas as pd

from crohnlab.files.atomic import write_json
from crohnlab.files.privacy import lock_file
from crohnlab.files.sheets import write_csv
from crohnlab.reporting.document import Block, Notes, Rows, Section, Table, count, number
from crohnlab.reporting.html import write_html
from crohnlab.runs import metric_tables, report_plots
from crohnlab.runs.methods_paragraph import methods_paragraph
from crohnlab.runs.metrics import RunMetrics, likely_label_errors, run_metrics
from crohnlab.runs.predictions import Predictions, pool_folds, prediction_table
from crohnlab.runs.record import RunRecord
from crohnlab.runs.report_words import RUN_TERMS, run_result
from crohnlab.runs.run import Run
from crohnlab.runs.subsets import breakdown, breakdown_blocks

SHOWN_LABEL_ERRORS = 20


def write_run_outputs(
    run: Run, saliency: Sequence[Block] = (), by: Sequence[str] = ()
) -> RunMetrics:
    """Pool the finished folds, and write the run's tables, `metrics.json` and `report.html`.

    `saliency` fills the report's section on maps. `by` names columns, as `evaluate --by` does,
    whose subgroups get a section.
    """
    run.require()
    with lock_file(run.path / ".lock"):  # or a slow writer could replace more folds with fewer
        tested = pool_folds(run)
        subgroups = breakdown_blocks(breakdown(tested, by)) if by else []
        metrics = run_metrics(run, tested)
        suspects = likely_label_errors(tested)
        names = tested.classes.names
        write_csv(run.predictions, prediction_table(tested.table, tested.probabilities, names))
        write_csv(run.label_errors, suspects)
        write_json(run.metrics, metrics)
        folds = {fold.number: tested.fold_name(fold.number) for fold in run.finished_folds()}
        sections = [
            *_result_sections(tested, metrics, subgroups),
            Section("Learning", [*report_plots.learning_plots(run, folds).values()]),
            Section("Saliency", [*saliency]),
            Section("Data", _data(run.record)),
            Section("Likely label errors", [_suspects(run, suspects)] if len(suspects) else []),
            Section("Methods", [methods_paragraph(run.config, run.record, list(folds))]),
        ]
        title = run.path.resolve().name + (" (synthetic data)" if metrics.synthetic else "")
        write_html(run.report, title, sections, run_result(run.record, metrics), names, RUN_TERMS)
    return metrics


def _result_sections(
    tested: Predictions, metrics: RunMetrics, subgroups: list[Block]
) -> list[Section]:
    results = [
        *metric_tables.summary_blocks(metrics),
        *metric_tables.further_blocks(metrics),
        metric_tables.subsets_table("fold", metrics.folds),
    ]
    classes: list[Block] = [
        metric_tables.per_class_table(metrics),
        *report_plots.confusion_plots(metrics).values(),
    ]
    curves: list[Block] = [*report_plots.curve_plots(tested, metrics).values()]
    if metrics.decision_curve:
        curves.append(metric_tables.decision_curve_table(metrics))
    if metrics.binary and not metrics.calibration:
        curves.append("The run had no validation sets, so no temperature was fitted.")
    return [
        Section("Results", results),
        Section("Holdout", metric_tables.holdout_blocks(metrics)),
        Section("Subgroups", subgroups),
        Section("Classes", classes),
        Section("Curves and thresholds", [*curves, *metric_tables.validation_blocks(metrics)]),
    ]


def _data(record: RunRecord) -> list[Block]:
    rows: Rows = [
        [f"Excluded: {reason}", count(frames)] for reason, frames in record.excluded.items()
    ]
    checks, neighbours = record.checks, record.checks.neighbour_baseline
    return [
        Table("What was used", ["", "Frames"], [["Used", count(record.frames)], *rows]),
        checks.describe_verdict(),
        *([neighbours.describe()] if neighbours and not neighbours.leaks else []),
        Notes([*checks.describe_leaks(), *checks.describe_gaps(), *record.notes]),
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
