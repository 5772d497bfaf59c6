"""The verb for reports."""

from argparse import Namespace
from pathlib import Path

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, add_overwrite, options_of


def register(verbs: Verbs) -> None:
    parser = verbs.add("report", report)
    parser.add_argument("folder", type=Path, metavar="RUN_OR_SWEEP")
    parser.add_argument(
        "--by", nargs="+", default=[], metavar="COLUMN", help="add subgroups, as site or age:40,60"
    )
    parser.add_argument(
        "--paper", type=Path, metavar="DIR", help="also write figures, tables and texts for a paper"
    )
    parser.add_argument(
        "--describe",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="the paper's patient characteristics",
    )
    add_overwrite(parser)


def report(arguments: Namespace) -> Result:
    """One self-contained HTML file for a run or a sweep, and the materials for a paper."""
    return api.report(**options_of(arguments))
