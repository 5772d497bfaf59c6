"""Verbs for grids of runs."""

from argparse import Namespace
from pathlib import Path

from crohnlab.cli.verbs import Result, Verbs, add_config, add_overrides
from crohnlab.errors import UserError
from crohnlab.reports.document import Table


def register(verbs: Verbs) -> None:
    parser = verbs.add("sweep", sweep)
    add_config(parser)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--list", action="store_true", help="show each run's state, and run none")
    choice.add_argument("--index", type=int, metavar="N", help="run only this one, from 0")

    parser = verbs.add("table", table)
    parser.add_argument("name", metavar="NAME", help="a sweep's folder or recipe; 1.5 is table-1.5")
    add_overrides(parser)
    parser.add_argument("--out", type=Path, metavar="STEM", help="write STEM.md, .csv and .tex")


def sweep(arguments: Namespace) -> Result:
    """Train a grid of runs. Running it again does only what is missing."""
    from crohnlab.sweeps.grid import load_sweep

    grid = load_sweep(arguments.config, arguments.overrides)
    jobs, index = grid.jobs, arguments.index
    if index is not None:
        if not 0 <= index < len(jobs):
            raise UserError(f"--index {index} is not in the sweep. Give 0 to {len(jobs) - 1}.")
        jobs = [jobs[index]]

    from crohnlab.sweeps.runner import Trainer, describe, job_state, run_jobs

    if not arguments.list:
        from crohnlab.training.fit import check_can_start, fit

        run_jobs(grid, jobs, Trainer(check_can_start, fit, preload=["crohnlab.training.fold"]))
    states = {job.index: job_state(job) for job in jobs}
    runs = [
        {
            "index": job.index,
            "state": states[job.index],
            "out": job.config.out,
            "levels": job.levels,
        }
        for job in jobs
    ]
    rows = [[str(job.index), states[job.index], describe(job)] for job in jobs]
    done = list(states.values()).count("done")
    note = "The cause of a failure is in its run's folder." * ("failed" in states.values())
    listing = Table(
        f"{done:,} of {len(jobs):,} done in {grid.out}", ["Index", "State", "Run"], rows, note
    )
    return Result({"runs": runs}, [listing], status=int(done < len(jobs) and not arguments.list))


def table(arguments: Namespace) -> Result:
    """A sweep's finished runs as Markdown, CSV and LaTeX."""
    from crohnlab.config.loading import load_recipe, shipped_recipes
    from crohnlab.reports.sweep import read_sweep, sweep_tables
    from crohnlab.reports.text import write_tables

    name, folder = arguments.name, Path(arguments.name)
    if not folder.is_dir():
        name = f"table-{name}" if f"table-{name}" in shipped_recipes() else name
        folder = Path(load_recipe(name, arguments.overrides).config.out).expanduser()
    data, tables = sweep_tables(read_sweep(folder))
    return Result(data, tables, write_tables(arguments.out or folder / "table", tables))
