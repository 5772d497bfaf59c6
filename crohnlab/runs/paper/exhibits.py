"""A paper's figures and tables, keyed by the names of their files."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from crohnlab.errors import listed
from crohnlab.reporting.document import Block, Figure, Table
from crohnlab.reporting.plots import as_svg
from crohnlab.reporting.terms import spelled_out
from crohnlab.runs import metric_tables, report_plots
from crohnlab.runs.paper.characteristics import frames_by_fold
from crohnlab.runs.paper.findings import Findings
from crohnlab.runs.paper.flow import flow_diagram
from crohnlab.runs.subsets import breakdown_blocks

Exhibit = TypeVar("Exhibit", Figure, Table)


def paper_figures(findings: Findings) -> dict[str, Figure]:
    """The flow diagram and the report's plots. Saliency maps show frames, so they stay out."""
    folds = {number: findings.fold_names[number] for number in findings.tested_folds}
    figures = {
        "flow": flow_diagram(findings.run),
        **report_plots.curve_plots(findings.tested, findings.metrics),
        **report_plots.confusion_plots(findings.metrics),
        **report_plots.learning_plots(findings.run, folds),
    }
    if findings.record.synthetic:  # a figure's title is not part of its file
        for figure in figures.values():
            figure.canvas.suptitle("Synthetic data", fontsize=9)
            figure.content = as_svg(figure)
    return _for_files(figures, findings)


def paper_tables(findings: Findings) -> dict[str, Table]:
    """The characteristics and the report's tables, but for the one that names frames."""
    metrics = findings.metrics
    classes = f"The classes are {listed(spelled_out(metrics.classes), 20)}."
    tables = {
        "characteristics": findings.characteristics.table,
        "frames-by-fold": frames_by_fold(findings.run, findings.fold_names),
        **_named("results", metric_tables.summary_blocks(metrics)),
        **_named("further-metrics", metric_tables.further_blocks(metrics)),
        "classes": replace(metric_tables.per_class_table(metrics), note=classes),
        "folds": metric_tables.subsets_table("fold", metrics.folds),
        **_named("holdout", metric_tables.holdout_blocks(metrics)),
        **_named("operating-point", metric_tables.validation_blocks(metrics)),
        **_named("decision-curve", [metric_tables.decision_curve_table(metrics)]),
        **_named("subgroups", breakdown_blocks(findings.subgroups) if findings.subgroups else []),
    }
    return _for_files(tables, findings)


def _named(name: str, blocks: Iterable[Block]) -> dict[str, Table]:
    """The tables among the blocks, as NAME, NAME-2 and so on."""
    tables = [block for block in blocks if isinstance(block, Table) and block.rows]
    return {name if n == 1 else f"{name}-{n}": table for n, table in enumerate(tables, 1)}


def _for_files(exhibits: Mapping[str, Exhibit], findings: Findings) -> dict[str, Exhibit]:
    """Each file may be used alone, so each title says if the data is synthetic."""
    label = " (synthetic data)" if findings.record.synthetic else ""
    return {
        re.sub(r"[\W_]+", "-", name): replace(exhibit, title=exhibit.title + label)
        for name, exhibit in exhibits.items()
    }
