"""How often the 95% intervals cover the truth, and the paired test rejects a true null.

Usage: python benchmarks/coverage.py [STUDIES [PATIENTS ...]]

The default is 1,000 seeded, synthetic studies of 20 and of 60 patients in each design, and takes a
few minutes. It exits 1 if a figure misses its target.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import special
from tabulate import tabulate

from crohnlab.stats.jackknife import Resampled, estimate, paired_difference

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from interval_designs import DESIGNS, METRICS

LEAST_COVERAGE, MOST_REJECTIONS, MOST_WIDTH = 93, 7, 1.5


def jackknife_width(metric: Resampled) -> float:
    """The width of the usual interval: the jackknife with Student's t, on the logit scale."""
    spread = metric.variance**0.5 / (metric.value * (1 - metric.value))
    margin = special.stdtrit(metric.groups - 1, 0.975) * spread
    return np.ptp(special.expit(special.logit(metric.value) + np.array([-margin, margin])))


def outcome(first: Resampled, second: Resampled, truth: float, compare_width: bool) -> tuple:
    """Whether one study's interval covers, whether its test rejects, and its relative width."""
    if not first.has_interval:
        return np.nan, np.nan, np.nan
    interval = estimate(first)
    width = (interval.high - interval.low) / jackknife_width(first) if compare_width else 0
    return (
        interval.low <= truth <= interval.high,
        paired_difference([first], [second]).p < 0.05,
        width,
    )


def main(studies: int = 1000, *sizes: int) -> int:
    rows, met = [], True
    for name, design in DESIGNS.items():
        for groups in sizes or (20, 60):
            rng, ordinary = np.random.default_rng([groups, *name.encode()]), name == "ordinary"
            outcomes = np.array(
                [
                    [outcome(first[key], second[key], truth[key], ordinary) for key in METRICS]
                    for first, second, truth in (design(rng, groups) for _ in range(studies))
                ]
            )
            covered, rejected, _ = 100 * np.nanmean(outcomes, axis=0).T
            widths = np.nanmedian(outcomes[..., 2], axis=0)
            met &= min(covered) >= LEAST_COVERAGE and max(rejected) <= MOST_REJECTIONS
            met &= max(widths) <= MOST_WIDTH
            shown = [covered.round(1), rejected.round(1), widths.round(2) if ordinary else []]
            rows.append([name, groups, *(", ".join(map(str, figures)) for figures in shown)])
    print(f"{studies:,} synthetic studies each. Figures are for {', '.join(METRICS)}.")
    header = ["Design", "Patients", "Coverage, %", "False rejections, %", "Relative width"]
    print(tabulate(rows, header, "github"))
    return int(not met)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
