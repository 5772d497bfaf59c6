"""Tables of results, and the W&B workspace."""

from pathlib import Path
from typing import Any

from crohnlab.api.arguments import Location, as_path
from crohnlab.api.result import Result
from crohnlab.reporting.document import Table


def table(
    name: Location,
    *overrides: str,
    out: Location | None = None,
    data: Location | None = None,
    gaze: Location | None = None,
    generic: Location | None = None,
    small: bool = False,
    slurm: bool = False,
    overwrite: bool = False,
    **resources: Any,
) -> Result:
    """Write a sweep's results, or one of the papers' tables, as Markdown, CSV and LaTeX.

    Args:
        name: A sweep's folder or recipe; or with `data`, a paper's table such as "1.5".
        *overrides: Settings as `key=value`.
        out: The files' path with no suffix.
        data: The data set on which a paper's table trains whatever is missing.
        gaze: The gaze study, if it is not `gaze/` in the data.
        generic: Rosa's generic data set, such as CIFAR-10.
        small: Use tiny networks, to try the steps.
        slurm: Train on the cluster, and wait.
        overwrite: Replace files that this verb did not write.
        **resources: What each job asks for: the fields of `crohnlab.sweeps.Resources`.

    Example:
        >>> print(api.table("runs/grid"))
    """
    stem = as_path(out) if out else None
    if data is None:
        if small or slurm or not as_path(name).is_dir():
            from crohnlab.papers.catalogue import refuse_without_data

            refuse_without_data(str(name), small or slurm)

        from crohnlab.sweeps.report import write_sweep_tables

        return Result(*write_sweep_tables(str(name), overrides, stem, overwrite))

    from crohnlab.papers.catalogue import write_paper_table
    from crohnlab.papers.workbench import Workbench
    from crohnlab.sweeps.resources import Resources

    short_name = str(name).removeprefix("table-")
    stem = stem or Path("runs", f"table-{short_name}")
    bench = Workbench(
        as_path(data),
        stem.parent / "table-runs",
        cluster=Resources(**resources) if slurm else None,
        small=small,
        overrides=overrides,
        gaze=as_path(gaze) if gaze else None,
        generic=as_path(generic) if generic else None,
    )
    return Result(*write_paper_table(short_name, bench, stem, overwrite))


def dashboard(entity: str, project: str = "crohnlab", dry_run: bool = False) -> Result:
    """Save crohnlab's panels as a workspace of a W&B project.

    Args:
        entity: Your W&B user or team.
        project: The project, to which at least one run has been sent.
        dry_run: List the panels, and send nothing.
    """
    from crohnlab.saliency.methods import METHODS
    from crohnlab.tracking.dashboard import save_dashboard

    saved = save_dashboard(entity, project, METHODS, dry_run)
    rows = [[section, str(panels)] for section, panels in saved.sections.items()]
    return Result(saved, [Table("Workspace", ["Section", "Panels"], rows), saved.url or ""])
