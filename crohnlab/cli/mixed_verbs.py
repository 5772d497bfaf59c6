"""The verb for mixed models of any table."""

from argparse import Namespace
from pathlib import Path

from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs


def register(verbs: Verbs) -> None:
    parser = verbs.add("mixed", mixed)
    parser.add_argument("table", type=Path, metavar="TABLE.csv")
    parser.add_argument(
        "--formula", required=True, metavar="F", help="as in 'y ~ a * b + (1|observer)'"
    )
    parser.add_argument(
        "--means", metavar="FACTOR", help="marginal means and contrasts of this one"
    )
    parser.add_argument("--by", metavar="FACTOR", help="within each level of this one")
    parser.add_argument("--engine", choices=("reml", "statsmodels"), default="reml")


def mixed(arguments: Namespace) -> Result:
    """A linear mixed model with crossed random intercepts, in lme4's notation."""
    from crohnlab.reporting.mixed import mixed_blocks
    from crohnlab.stats.mixed.model import fit_mixed
    from crohnlab.stats.mixed.table import read_model_table

    table = read_model_table(arguments.table, arguments.formula)
    model = fit_mixed(arguments.formula, table, arguments.engine)
    found = model.summary(arguments.means, arguments.by) | {"engine": arguments.engine}
    return Result(found, mixed_blocks(found))
