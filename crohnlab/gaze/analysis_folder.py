"""Analyses a study and writes the report, the scores and the tables: `gaze analyze`."""

from collections.abc import Sequence
from pathlib import Path

from crohnlab.errors import UserError
from crohnlab.files.atomic import write_json
from crohnlab.files.outputs import own_outputs
from crohnlab.files.sheets import write_csv
from crohnlab.gaze.analysis import Analysis, Question, analyse, choose_factors
from crohnlab.gaze.report.page import write_report
from crohnlab.gaze.report.tables import agreement_table
from crohnlab.gaze.run_maps import with_maps
from crohnlab.gaze.study import Study
from crohnlab.reporting.text import write_tables
from crohnlab.runs.run import Run
from crohnlab.saliency.options import MapOptions
from crohnlab.tracking.wandb_runs import log_analysis

REPORT, RESULTS, SCORES = "report.html", "analysis.json", "scores.csv"
OUTPUTS = (REPORT, RESULTS, SCORES, "tables.md", "tables.csv", "tables.tex")


def write_analysis(
    study: Study,
    folders: Sequence[Path],
    out: Path,
    question: Question,
    options: MapOptions,
    overwrite: bool = False,
) -> Analysis:
    """Analyse the maps in `folders`. A run that kept none of the stimuli is explained first."""
    if not folders:
        raise UserError("There are no maps to analyse. Give a run or a folder of maps with --maps.")
    if Run(out).exists():
        raise UserError(
            f"--out would replace the report of the run in {out}. Choose another folder."
        )
    if out.is_file():
        raise UserError(
            f"{out} is a file, and `gaze analyze` writes a folder. Choose another name."
        )
    choose_factors(study, question)  # a fault in the study is reported before any map is made
    with own_outputs("gaze analyze", [out / name for name in OUTPUTS], overwrite):
        ready = with_maps(study, folders, out / "maps", options)
        analysis = analyse(study, ready, question)
        write_csv(out / SCORES, analysis.scores.table().round(6))
        write_json(out / RESULTS, analysis.results)
        tables = write_report(out / REPORT, analysis)
        write_tables(out / "tables", tables)
    results = analysis.results
    means = {name: mean.value for name, mean in results.agreement[results.primary.source].items()}
    log_analysis(folders[0], "gaze", [agreement_table(results)], means)
    return analysis
