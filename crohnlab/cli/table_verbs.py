"""Verbs that present results."""

import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crohnlab.api.result import Result
from crohnlab.cli.jobs import add_resources, submit, train_here
from crohnlab.cli.verbs import Verbs, add_overrides
from crohnlab.errors import UserError
from crohnlab.reporting.document import Table
from crohnlab.saliency.methods import METHODS

if TYPE_CHECKING:
    from crohnlab.sweeps.grid import Job, Sweep


def register(verbs: Verbs) -> None:
    parser = verbs.add("table", table)
    parser.add_argument(
        "name", metavar="NAME", help="a sweep's folder or recipe, or a paper's table"
    )
    add_overrides(parser)
    parser.add_argument("--out", type=Path, metavar="STEM", help="write STEM.md, .csv and .tex")
    paper = parser.add_argument_group("a paper's table")
    paper.add_argument("--data", type=Path, metavar="DIR", help="train what is missing on this")
    paper.add_argument("--gaze", type=Path, metavar="STUDY", help="default: gaze/ in the data")
    paper.add_argument("--generic", type=Path, metavar="DIR", help="for Rosa's, such as CIFAR-10")
    paper.add_argument("--small", action="store_true", help="tiny networks, to try the steps")
    paper.add_argument("--slurm", action="store_true", help="train on the cluster, and wait")
    add_resources(parser)
    parser.set_defaults(wait=True, dry_run=False)

    parser = verbs.add("dashboard", dashboard)
    parser.add_argument("--entity", required=True, help="your W&B user or team")
    parser.add_argument("--project", default="crohnlab")
    parser.add_argument("--dry-run", action="store_true", help="list the panels, and send nothing")


def table(arguments: Namespace) -> Result:
    """A sweep's finished runs, or with --data a paper's table, as Markdown, CSV and LaTeX."""
    if arguments.data:
        return _paper_table(arguments)
    name, folder = arguments.name, Path(arguments.name)
    is_papers = name in ("rosa", "1.4", "3.12") or name.startswith("4.")
    if (is_papers and not folder.is_dir()) or arguments.small or arguments.slurm:
        raise UserError("A paper's table is made from a data set. Add --data DIR.")

    from crohnlab.config.loading import load_recipe, shipped_recipes
    from crohnlab.reporting.text import write_tables
    from crohnlab.sweeps.report import read_sweep, sweep_tables
    from crohnlab.tracking.wandb_runs import log_analysis

    if not folder.is_dir():
        name = f"table-{name}" if f"table-{name}" in shipped_recipes() else name
        folder = Path(load_recipe(name, arguments.overrides).config.out).expanduser()
    data, tables = sweep_tables(read_sweep(folder))
    written = write_tables(arguments.out or folder / "table", tables)
    log_analysis(folder, "table", tables)
    return Result(data, tables, written)


def _paper_table(arguments: Namespace) -> Result:
    from crohnlab.papers.catalogue import make_table
    from crohnlab.papers.workbench import Workbench
    from crohnlab.reporting.text import as_frame, write_tables
    from crohnlab.tracking.wandb_runs import log_analysis

    def train(grid: "Sweep", jobs: Sequence["Job"]) -> None:
        if arguments.slurm:
            submit(grid, jobs, arguments)
        else:
            train_here(grid, jobs)

    name = arguments.name.removeprefix("table-")
    stem = arguments.out or Path("runs", f"table-{name}")
    given = {key: getattr(arguments, key) for key in ("small", "overrides", "gaze", "generic")}
    bench = Workbench(arguments.data, stem.parent / "table-runs", train, **given)
    tables = make_table(name, bench)
    written = write_tables(stem, tables)
    if bench.trained and name != "4.1":  # which names its observers
        log_analysis(bench.trained[0], "table", tables)
    data = {"rows": as_frame(tables[0]).to_dict("records"), "note": tables[0].note}
    return Result(data | {"synthetic": bench.synthetic, "small": bench.small}, tables, written)


def dashboard(arguments: Namespace) -> Result:
    """Save crohnlab's panels as a workspace of your W&B project."""
    from crohnlab.tracking.dashboard import workspace

    if not arguments.dry_run:  # this verb is itself the request to go online
        os.environ.setdefault("WANDB_MODE", "online")
    view = workspace(arguments.entity, arguments.project, METHODS)
    sections = {section.name: len(section.panels) for section in view.sections}
    listing = Table("Workspace", ["Section", "Panels"], [[k, str(n)] for k, n in sections.items()])
    try:
        url = None if arguments.dry_run else view.save().url
    except Exception as error:  # W&B's failures have no common type
        raise UserError(
            f"W&B did not save the workspace: {error}. Run `wandb login`, and sync a run to the "
            "project first."
        ) from error
    return Result({"sections": sections, "url": url}, [listing, url or ""])
