"""Mixed models of any table."""

from crohnlab.api.arguments import TableOrPath, as_table
from crohnlab.api.result import Result


def mixed(
    table: TableOrPath,
    formula: str,
    family: str | None = None,
    means: str | None = None,
    by: str | None = None,
    engine: str = "reml",
) -> Result:
    """Fit a mixed model in lme4's notation, with crossed random intercepts and slopes.

    Args:
        table: A table's path or a DataFrame, with one row for each observation.
        formula: Such as `"score ~ group * x + (x|observer) + (1|image)"`.
        family: "gaussian" or "binomial". An outcome with only two values needs one of them.
        means: The factor whose marginal means and contrasts are given. By default, each factor's.
        by: Another factor, within whose levels they are given.
        engine: "statsmodels" is a slow cross-check for Gaussian random intercepts.

    Example:
        >>> result = mixed("reads.csv", "found ~ mode + (1|reader) + (1|lesion)", family="binomial")
        >>> result["contrasts"][0]["odds_ratio"]
    """
    from crohnlab.reporting.mixed import mixed_blocks
    from crohnlab.stats.mixed.summary import analyse_table

    summary = analyse_table(as_table(table), formula, family, means, by, engine)
    return Result(summary, mixed_blocks(summary))
