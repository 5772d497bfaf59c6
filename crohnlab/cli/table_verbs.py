"""The verbs for tables of results, and for the W&B workspace."""

from argparse import Namespace
from pathlib import Path

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.cli.jobs import add_resources
from crohnlab.cli.verbs import Verbs, add_overrides, add_overwrite, options_of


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
    add_overwrite(parser)

    parser = verbs.add("dashboard", dashboard)
    parser.add_argument("--entity", required=True, help="your W&B user or team")
    parser.add_argument("--project", default="crohnlab")
    parser.add_argument("--dry-run", action="store_true", help="list the panels, and send nothing")


def table(arguments: Namespace) -> Result:
    """A sweep's finished runs, or with --data a paper's table, as Markdown, CSV and LaTeX."""
    options = options_of(arguments)
    return api.table(options.pop("name"), *options.pop("overrides"), **options)


def dashboard(arguments: Namespace) -> Result:
    """Save crohnlab's panels as a workspace of your W&B project."""
    return api.dashboard(**options_of(arguments))
