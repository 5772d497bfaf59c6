"""The verb for mixed models of any table."""

from argparse import Namespace
from pathlib import Path

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, options_of


def register(verbs: Verbs) -> None:
    parser = verbs.add("mixed", mixed)
    parser.add_argument("table", type=Path, metavar="TABLE.csv")
    parser.add_argument(
        "--formula", required=True, metavar="F", help="as in 'y ~ a * x + (x|observer) + (1|image)'"
    )
    parser.add_argument(
        "--family", choices=("gaussian", "binomial"), help="an outcome of 0 and 1 needs this choice"
    )
    parser.add_argument(
        "--means", metavar="FACTOR", help="marginal means and contrasts of this one"
    )
    parser.add_argument("--by", metavar="FACTOR", help="within each level of this one")
    parser.add_argument(
        "--engine",
        choices=("reml", "statsmodels"),
        default="reml",
        help="statsmodels is a slow cross-check",
    )


def mixed(arguments: Namespace) -> Result:
    """A linear or logistic mixed model with random intercepts and slopes, in lme4's notation."""
    return api.mixed(**options_of(arguments))
