"""The verb for grids of runs."""

from argparse import Namespace
from pathlib import Path

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.api.sweeps import DEFAULT_IMAGE
from crohnlab.cli.jobs import add_resources
from crohnlab.cli.verbs import Verbs, add_config, add_overwrite, options_of


def register(verbs: Verbs) -> None:
    parser = verbs.add("sweep", sweep)
    add_config(parser)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--list", dest="list_only", action="store_true", help="show each run's state, and run none"
    )
    choice.add_argument("--index", type=int, metavar="N", help="run only this one, from 0")
    choice.add_argument("--slurm", action="store_true", help="submit what is not done")
    choice.add_argument("--kubernetes", action="store_true", help="write an Indexed Job")
    slurm = add_resources(parser)
    slurm.add_argument("--wait", action="store_true", help="until the jobs have ended")
    slurm.add_argument("--dry-run", action="store_true", help="write the script, and submit none")
    pods = parser.add_argument_group("with --kubernetes")
    pods.add_argument("--image", default=DEFAULT_IMAGE)
    pods.add_argument("--data-claim", default="crohnlab-data", metavar="NAME")
    pods.add_argument("--runs-claim", default="crohnlab-runs", metavar="NAME")
    pods.add_argument("--job-file", type=Path, metavar="FILE", help="default: the Job's name")
    add_overwrite(parser)


def sweep(arguments: Namespace) -> Result:
    """Train a grid of runs, here or on a cluster. Running it again does only what is missing."""
    options = options_of(arguments)
    return api.sweep(options.pop("config"), *options.pop("overrides"), **options)
