"""The verb for grids of runs."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crohnlab import __version__
from crohnlab.api.result import Result
from crohnlab.cli.jobs import add_resources, read_resources, submit, train_here
from crohnlab.cli.verbs import Verbs, add_config
from crohnlab.errors import UserError
from crohnlab.reporting.document import Table

if TYPE_CHECKING:
    from crohnlab.sweeps.grid import Job, Sweep


def register(verbs: Verbs) -> None:
    parser = verbs.add("sweep", sweep)
    add_config(parser)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--list", action="store_true", help="show each run's state, and run none")
    choice.add_argument("--index", type=int, metavar="N", help="run only this one, from 0")
    choice.add_argument("--slurm", action="store_true", help="submit what is not done")
    choice.add_argument("--kubernetes", action="store_true", help="write an Indexed Job")
    slurm = add_resources(parser)
    slurm.add_argument("--wait", action="store_true", help="until the jobs have ended")
    slurm.add_argument("--dry-run", action="store_true", help="write the script, and submit none")
    pods = parser.add_argument_group("with --kubernetes")
    pods.add_argument("--image", default=f"crohnlab:{__version__}")
    pods.add_argument("--data-claim", default="crohnlab-data", metavar="NAME")
    pods.add_argument("--runs-claim", default="crohnlab-runs", metavar="NAME")
    pods.add_argument("--job-file", type=Path, metavar="FILE", help="default: the Job's name")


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
        submitted = submit(grid, jobs, arguments)
        if not arguments.wait or arguments.dry_run:
            return submitted
    elif not arguments.list and not train_here(grid, jobs):
        return Result({}, ["The first node has the results."])
    return _listing(grid, jobs, must_be_done=not arguments.list)


def _write_job(grid: "Sweep", arguments: Namespace) -> Result:
    import yaml

    from crohnlab.files.atomic import write_text
    from crohnlab.sweeps.kubernetes import indexed_job

    claims = (arguments.data_claim, arguments.runs_claim)
    job = indexed_job(grid, read_resources(arguments), arguments.image, *claims)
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
