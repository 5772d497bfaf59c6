"""Verbs for grids of runs, here or on a cluster, and for their tables."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crohnlab import __version__
from crohnlab.cli.verbs import Result, Verbs, add_config, add_overrides
from crohnlab.config.checks import check_range
from crohnlab.errors import UserError, listed
from crohnlab.reports.document import Table

if TYPE_CHECKING:
    from crohnlab.sweeps.grid import Job, Sweep
    from crohnlab.sweeps.snapshot import Resources


def register(verbs: Verbs) -> None:
    parser = verbs.add("sweep", sweep)
    add_config(parser)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--list", action="store_true", help="show each run's state, and run none")
    choice.add_argument("--index", type=int, metavar="N", help="run only this one, from 0")
    choice.add_argument("--slurm", action="store_true", help="submit what is not done")
    choice.add_argument("--kubernetes", action="store_true", help="write an Indexed Job")
    slurm = _add_resources(parser)
    slurm.add_argument("--wait", action="store_true", help="until the jobs have ended")
    slurm.add_argument("--dry-run", action="store_true", help="write the script, and submit none")
    pods = parser.add_argument_group("with --kubernetes")
    pods.add_argument("--image", default=f"crohnlab:{__version__}")
    pods.add_argument("--data-claim", default="crohnlab-data", metavar="NAME")
    pods.add_argument("--runs-claim", default="crohnlab-runs", metavar="NAME")
    pods.add_argument("--job-file", type=Path, metavar="FILE", help="default: the Job's name")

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
    _add_resources(parser)
    parser.set_defaults(wait=True, dry_run=False)

    parser = verbs.add("dashboard", dashboard)
    parser.add_argument("--entity", required=True, help="your W&B user or team")
    parser.add_argument("--project", default="crohnlab")
    parser.add_argument("--dry-run", action="store_true", help="list the panels, and send nothing")


def _add_resources(parser: ArgumentParser) -> Any:
    each = parser.add_argument_group("on a cluster")
    each.add_argument("--gpus", type=int, metavar="N", help="a node (default: trainer.devices)")
    each.add_argument("--cpus", type=int, default=2, metavar="N", help="a node")
    each.add_argument("--memory-gb", type=int, metavar="N", help="a node")
    each.add_argument("--parallel", type=int, metavar="N", help="jobs at once, at most")
    slurm = parser.add_argument_group("with --slurm")
    slurm.add_argument("--time", default="4:00:00", help="after which a job requeues itself")
    slurm.add_argument(
        "--container", default="", metavar="PREFIX", help="such as 'apptainer exec X'"
    )
    slurm.add_argument(
        "--sbatch", action="append", default=[], metavar="OPTION", help="as in --sbatch=--qos=long"
    )
    return slurm


def _resources(arguments: Namespace) -> "Resources":
    from crohnlab.sweeps.snapshot import Resources

    for name, least in (("gpus", 0), ("cpus", 1), ("memory_gb", 1), ("parallel", 1)):
        check_range(f"--{name.replace('_', '-')}", getattr(arguments, name), least, 10_000)
    return Resources(**{name: getattr(arguments, name) for name in Resources.__annotations__})


def sweep(arguments: Namespace) -> Result:
    """Train a grid of runs, here or on a cluster. Running it again does only what is missing."""
    from crohnlab.sweeps.grid import load_sweep

    if (arguments.wait or arguments.dry_run) and not arguments.slurm:
        raise UserError("--wait and --dry-run go with --slurm. To train nothing, use --list.")
    grid = load_sweep(arguments.config, arguments.overrides)
    jobs, index = grid.jobs, arguments.index
    if index is not None:
        if not 0 <= index < len(jobs):
            raise UserError(f"--index {index} is not in the sweep. Give 0 to {len(jobs) - 1}.")
        jobs = [jobs[index]]
    if arguments.kubernetes:
        return _write_job(grid, arguments)
    if arguments.slurm:
        submitted = _submit(grid, jobs, arguments)
        if not arguments.wait or arguments.dry_run:
            return submitted
    elif not arguments.list and not _train_here(grid, jobs):
        return Result({}, ["The first node has the results."])
    return _listing(grid, jobs, must_be_done=not arguments.list)


def _train_here(grid: "Sweep", jobs: Sequence["Job"]) -> bool:
    """False on a node that only helps another."""
    from crohnlab.sweeps.runner import Trainer, run_jobs
    from crohnlab.training.fit import check_can_start, fit
    from crohnlab.training.nodes import node_rank

    if len(jobs) > 1 and any(job.config.trainer.num_nodes > 1 for job in jobs):
        raise UserError(
            "A run on several nodes needs a command of its own. Add --slurm or --index."
        )
    if node_rank(jobs[0].config):
        fit(jobs[0].config)
        return False
    run_jobs(grid, jobs, Trainer(check_can_start, fit, preload=["crohnlab.training.fold"]))
    return True


def _submit(grid: "Sweep", jobs: Sequence["Job"], arguments: Namespace) -> Result:
    from crohnlab.sweeps import slurm
    from crohnlab.sweeps.runner import prepare
    from crohnlab.training.fit import check_can_start

    resources = _resources(arguments)
    if not arguments.dry_run:
        slurm.require_slurm()
    # A login node has no GPU to check, but it has the network that fetches the weights.
    waiting = prepare(grid, jobs, lambda configs: check_can_start(configs, on_this_machine=False))
    if not waiting:
        return Result({"jobs": 0, "arrays": [], "script": None}, ["Every run is done."])
    script = slurm.write_script(grid, waiting, resources)
    arrays = (
        [] if arguments.dry_run else slurm.submit(script, len(waiting), resources, arguments.wait)
    )
    said = (
        f"{len(waiting):,} jobs; submitted: {listed(arrays) or 'none'}. Logs go beside the script."
    )
    return Result({"jobs": len(waiting), "arrays": arrays, "script": script}, [said], [script])


def _write_job(grid: "Sweep", arguments: Namespace) -> Result:
    import yaml

    from crohnlab.files.atomic import write_text
    from crohnlab.sweeps.kubernetes import indexed_job

    claims = (arguments.data_claim, arguments.runs_claim)
    job = indexed_job(grid, _resources(arguments), arguments.image, *claims)
    path = arguments.job_file or Path(f"{job['metadata']['name']}.yaml")
    write_text(path, yaml.safe_dump(job, sort_keys=False, allow_unicode=True))
    said = f"{len(grid.jobs):,} jobs. Start them with: kubectl apply -f {path}"
    return Result({"jobs": len(grid.jobs), "job_file": path}, [said], [path])


def _listing(grid: "Sweep", jobs: Sequence["Job"], must_be_done: bool) -> Result:
    from crohnlab.sweeps.runner import describe, job_state

    states = [job_state(job) for job in jobs]
    runs = [
        {"index": job.index, "state": state, "out": job.config.out, "levels": job.levels}
        for job, state in zip(jobs, states, strict=True)
    ]
    rows = [[str(job.index), state, describe(job)] for job, state in zip(jobs, states, strict=True)]
    done = states.count("done")
    note = "The cause of a failure is in its run's folder." * ("failed" in states)
    listing = Table(
        f"{done:,} of {len(jobs):,} done in {grid.out}", ["Index", "State", "Run"], rows, note
    )
    return Result({"runs": runs}, [listing], status=int(done < len(jobs) and must_be_done))


def table(arguments: Namespace) -> Result:
    """A sweep's finished runs, or with --data a paper's table, as Markdown, CSV and LaTeX."""
    if arguments.data:
        return _paper_table(arguments)
    name, folder = arguments.name, Path(arguments.name)
    is_papers = name in ("rosa", "1.4", "3.12") or name.startswith("4.")
    if (is_papers and not folder.is_dir()) or arguments.small or arguments.slurm:
        raise UserError("A paper's table is made from a data set. Add --data DIR.")

    from crohnlab.config.loading import load_recipe, shipped_recipes
    from crohnlab.reports.sweep import read_sweep, sweep_tables
    from crohnlab.reports.text import write_tables
    from crohnlab.reports.wandb_runs import log_analysis

    if not folder.is_dir():
        name = f"table-{name}" if f"table-{name}" in shipped_recipes() else name
        folder = Path(load_recipe(name, arguments.overrides).config.out).expanduser()
    data, tables = sweep_tables(read_sweep(folder))
    written = write_tables(arguments.out or folder / "table", tables)
    log_analysis(folder, "table", tables)
    return Result(data, tables, written)


def _paper_table(arguments: Namespace) -> Result:
    from crohnlab.reports.text import as_frame, write_tables
    from crohnlab.reports.wandb_runs import log_analysis
    from crohnlab.tables.catalogue import make_table
    from crohnlab.tables.workbench import Workbench

    def train(grid: "Sweep", jobs: Sequence["Job"]) -> None:
        _submit(grid, jobs, arguments) if arguments.slurm else _train_here(grid, jobs)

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
    from crohnlab.reports.dashboard import workspace

    view = workspace(arguments.entity, arguments.project)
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
