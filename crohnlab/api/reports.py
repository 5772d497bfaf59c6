"""Reports, and the materials for a paper."""

from collections.abc import Sequence
from pathlib import Path

from crohnlab.api.arguments import Location, as_names, as_path
from crohnlab.api.result import Result
from crohnlab.errors import UserError
from crohnlab.reporting.document import Notes, Section


def report(
    folder: Location,
    by: str | Sequence[str] = (),
    paper: Location | None = None,
    describe: str | Sequence[str] = (),
    overwrite: bool = False,
) -> Result:
    """Write `report.html` for a run or a sweep, and if asked, a folder of materials for a paper.

    Args:
        folder: The folder that `fit` or `sweep` wrote.
        by: Columns whose subgroups are reported and compared, such as "site" or "age:40,60".
        paper: A folder for a run's figures, tables, methods, model card, checklist and settings.
        describe: The columns for the paper's table of patient characteristics. By default it has
            all of the manifest's columns that cannot identify anyone.
        overwrite: Whether to replace files in `paper` that this function did not write.

    Returns:
        The path of the `report`. With `paper`, also its `folder`, its `files`, the columns that
        were `left_out` of the characteristics, and `notes`.

    Example:
        >>> report("runs/quick", by="site", paper="paper")["paper"]["files"]
    """
    from crohnlab.runs.paper.folder import write_paper
    from crohnlab.runs.report import write_run_outputs
    from crohnlab.runs.run import Run
    from crohnlab.runs.sweep_record import is_sweep
    from crohnlab.saliency.gallery import stored_map_blocks

    run = Run(as_path(folder))
    by, describe = as_names(by), as_names(describe)
    if describe and paper is None:
        raise UserError("--describe chooses columns for the paper's table. Add --paper DIR.")
    if is_sweep(run.path):
        if by or paper is not None:
            raise UserError(f"{run.path} is a sweep. For --by or --paper, give one of its runs.")
        return _sweep_report(run.path, run.report)
    materials = None if paper is None else write_paper(run, as_path(paper), by, describe, overwrite)
    write_run_outputs(run, stored_map_blocks(run), by)
    if materials is None:
        return Result({"report": run.report}, written=[run.report])
    content = {"report": run.report, "paper": materials}
    return Result(content, [Notes(materials.notes)], [run.report, materials.folder])


def _sweep_report(folder: Path, page: Path) -> Result:
    from crohnlab.reporting.html import write_html
    from crohnlab.runs.report_words import SWEEP_TERMS, sweep_result
    from crohnlab.sweeps.report import read_sweep, sweep_tables

    results = read_sweep(folder)
    figures, tables = sweep_tables(results)
    runs = [seeds[0] for seeds in results.recipes.values()]
    result = sweep_result(figures.own_labels, any(run.synthetic for run in runs))
    classes = list(dict.fromkeys(name for run in runs for name in run.classes.names))
    sections = [Section("Results", [*tables])]
    write_html(page, folder.resolve().name, sections, result, classes, SWEEP_TERMS)
    return Result({"report": page}, written=[page])
