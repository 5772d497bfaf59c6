"""A mixed model as tables."""

from collections.abc import Mapping
from typing import Any

from crohnlab.reporting.document import (
    Block,
    Cell,
    Notes,
    Number,
    Rows,
    Table,
    count,
    number,
    p_value,
)

TEST_HEADER = ("Estimate (95% interval)", "SE", "df", "t", "p")


def effect(test: Mapping[str, Any], style: str = ".3g") -> Number:
    return Number(test["estimate"], test["low"], test["high"], style)


def _test_cells(test: Mapping[str, Any]) -> list[Cell]:
    return [
        effect(test, ".4g"),
        number(test["se"], ".4g"),
        number(test["df"], ".1f"),
        number(test["t"], ".2f"),
        p_value(test["p"]),
    ]


def _where(at: Mapping[str, str]) -> str:
    return ", ".join(f"{factor} {level}" for factor, level in at.items())


def mixed_blocks(found: dict[str, Any]) -> list[Block]:
    fixed = [[row["term"], *_test_cells(row)] for row in found["fixed"]]
    variances = [
        [
            name,
            count(found["levels"].get(name, found["n"])),
            number(variance, ".4g"),
            number(variance**0.5, ".4g"),
        ]
        for name, variance in found["variances"].items()
    ]
    means: Rows = [[_where(row["at"]), effect(row, ".4g")] for row in found["means"]]
    contrasts = [
        [
            ", ".join(filter(None, [row["contrast"], _where(row["at"])])),
            *_test_cells(row),
            p_value(row["p_holm"]),
        ]
        for row in found["contrasts"]
    ]
    notes = {
        f"{found['dropped']:,} rows with a missing value are left out.": found["dropped"],
        "The fit is singular: a variance is estimated at zero.": found["singular"],
        "The optimiser did not converge: do not rely on these figures.": not found["converged"],
        "statsmodels gives z-tests, which are too generous with few levels.": found["engine"]
        != "reml",
    }
    tables = [
        Table("Fixed effects", ["Term", *TEST_HEADER], fixed),
        Table("Random intercepts", ["Factor", "Levels", "Variance", "SD"], variances),
        Table("Marginal means", ["At", TEST_HEADER[0]], means),
        Table("Contrasts", ["Contrast", *TEST_HEADER, "p (Holm)"], contrasts),
    ]
    return [
        f"{found['formula']}, by REML on {found['n']:,} rows.",
        *(table for table in tables if table.rows),
        Notes([note for note, applies in notes.items() if applies]),
    ]
