"""The verb for reports."""

from argparse import Namespace
from pathlib import Path

from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs
from crohnlab.reporting.document import Section
from crohnlab.runs.run import Run
from crohnlab.runs.sweep_record import is_sweep


def register(verbs: Verbs) -> None:
    parser = verbs.add("report", report)
    parser.add_argument("folder", type=Path, metavar="RUN_OR_SWEEP")


def report(arguments: Namespace) -> Result:
    """One self-contained HTML file for a run or a sweep."""
    from crohnlab.reporting.html import write_html
    from crohnlab.runs.report import write_run_outputs
    from crohnlab.saliency.gallery import stored_map_blocks
    from crohnlab.sweeps.report import read_sweep, sweep_tables

    run = Run(arguments.folder)
    if is_sweep(run.path):
        _, tables = sweep_tables(read_sweep(run.path))
        write_html(run.report, run.path.resolve().name, [Section("Results", [*tables])])
    else:
        write_run_outputs(run, stored_map_blocks(run))
    return Result({"report": run.report}, written=[run.report])
