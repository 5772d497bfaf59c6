"""Where `sweep` and `table` send their jobs: this machine, or a cluster."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from crohnlab.api.result import Result
from crohnlab.errors import UserError, check_range, listed

if TYPE_CHECKING:
    from crohnlab.sweeps.grid import Job, Sweep
    from crohnlab.sweeps.snapshot import Resources


def add_resources(parser: ArgumentParser) -> Any:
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


def read_resources(arguments: Namespace) -> "Resources":
    from crohnlab.sweeps.snapshot import Resources

    for name, least in (("gpus", 0), ("cpus", 1), ("memory_gb", 1), ("parallel", 1)):
        check_range(f"--{name.replace('_', '-')}", getattr(arguments, name), least, 10_000)
    return Resources(**{name: getattr(arguments, name) for name in Resources.__annotations__})


def train_here(grid: "Sweep", jobs: Sequence["Job"]) -> bool:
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


def submit(grid: "Sweep", jobs: Sequence["Job"], arguments: Namespace) -> Result:
    from crohnlab.sweeps import slurm
    from crohnlab.sweeps.runner import prepare
    from crohnlab.training.fit import check_can_start

    resources = read_resources(arguments)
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
