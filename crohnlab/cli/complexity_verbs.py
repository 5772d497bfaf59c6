"""Verbs of the generalization study."""

from argparse import Namespace
from pathlib import Path

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, add_network_options, add_overwrite, options_of


def register(verbs: Verbs) -> None:
    family = verbs.family("complexity", "Complexity measures, and how well they predict the gap.")
    parser = family.add("measure", measure)
    parser.add_argument("folder", type=Path, metavar="RUN_OR_SWEEP")
    parser.add_argument(
        "--out", type=Path, metavar="FILE.csv", help="default: complexity.csv in the folder"
    )
    parser.add_argument(
        "--adjust", action="store_true", help="for the training set's size, if that varies"
    )
    add_overwrite(parser)
    add_network_options(parser)

    parser = family.add("rank", rank)
    parser.add_argument(
        "tables",
        type=Path,
        nargs="+",
        metavar="TABLE.csv",
        help="one for each data set, the generic one first",
    )
    parser.add_argument("--target", default="gap", metavar="COLUMN")
    parser.add_argument(
        "--axes", nargs="+", default=[], metavar="COLUMN", help="the hyper-parameters"
    )
    parser.add_argument("--repeat", metavar="COLUMN", help="such as seed")
    parser.add_argument("--test-size", type=int, metavar="N", help="default: the test_size column")
    parser.add_argument(
        "--measures",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="default: the other columns of numbers",
    )
    parser.add_argument(
        "--bootstrap", type=int, default=0, metavar="N", help="resamples, for intervals"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write the tables and a report")
    add_overwrite(parser)

    parser = family.add("fetch", fetch)
    parser.add_argument("name", choices=("cifar10", "svhn", "fashion-mnist"))
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--limit", type=int, metavar="N", help="images of each of its two sets")


def measure(arguments: Namespace) -> Result:
    """Complexity measures of each trained fold, beside its generalization gap."""
    return api.complexity_measure(**options_of(arguments))


def rank(arguments: Namespace) -> Result:
    """Kendall's tau, granulated psi and robust sign-error of each measure in a table of models."""
    return api.complexity_rank(**options_of(arguments))


def fetch(arguments: Namespace) -> Result:
    """Download a generic data set through torchvision, as a folder that `fit` reads."""
    return api.complexity_fetch(**options_of(arguments))
