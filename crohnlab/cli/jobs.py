"""The options of the verbs that can send their work to a cluster."""

from argparse import ArgumentParser
from typing import Any


def add_resources(parser: ArgumentParser) -> Any:
    """Add the fields of `Resources`. Gives the group of Slurm's options, for a verb to add to."""
    each = parser.add_argument_group("on a cluster")
    each.add_argument(
        "--gpus", type=int, metavar="N", help="a node (default: trainer.devices; 0 to screen)"
    )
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
