"""How well each measure in a table of models predicts their generalization gap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crohnlab.complexity.model_table import Models
from crohnlab.complexity.rank_statistics import AxisPairs, codes_of, kendall

NO_ENVIRONMENTS = (
    "The robust sign-error has no environments. It needs --axes, --test-size, four or more "
    "seeds of each configuration, and gaps that differ by more than the test set's noise."
)


@dataclass(frozen=True)
class Bounds:
    """The ends of a 95% bootstrap interval."""

    low: float
    high: float


@dataclass(frozen=True)
class MeasureRank:
    """How well one measure ranks the models. A statistic that is undefined is NaN.

    Attributes:
        n: How many models have the measure.
        tau_a: Kendall's tau against the target. `tau_b` corrects it for ties.
        tau_a_test_error: The same against the test error, as is `tau_b_test_error`.
        psi: The granulated tau: the mean of `psi_by_axis`.
        psi_by_axis: The mean tau-a along each axis, with everything else fixed.
        n_environments: How many pairs of configurations the robust sign-error could use.
        sign_error_mean: Their mean sign-error, beside its 90th percentile and its maximum.
        sign_error_by_axis: The mean along each axis.
        intervals: For `tau_b`, `psi` and `sign_error_mean`, if a bootstrap was asked for.
    """

    measure: str
    n: int
    tau_a: float
    tau_b: float
    tau_a_test_error: float
    tau_b_test_error: float
    psi: float
    psi_by_axis: dict[str, float]
    n_environments: int
    sign_error_mean: float
    sign_error_p90: float
    sign_error_max: float
    sign_error_by_axis: dict[str, float]
    intervals: dict[str, Bounds]

    def as_stored(self) -> dict[str, object]:
        """A flat row, with keys such as `psi_depth` for the axes."""
        prefixes = {"psi_by_axis": "psi", "sign_error_by_axis": "sign_error_mean"}
        stored: dict[str, object] = {}
        for name, value in vars(self).items():
            if name in prefixes:
                stored |= {f"{prefixes[name]}_{axis}": figure for axis, figure in value.items()}
            elif name != "intervals" or value:
                stored[name] = value
        return stored


@dataclass(frozen=True)
class Ranking:
    """Every measure's statistics over one table of models."""

    models: int
    measures: list[MeasureRank]
    notes: list[str]


def rank_measures(models: Models, bootstrap: int = 0) -> Ranking:
    """Kendall's tau, psi and the robust sign-error of each measure.

    Args:
        models: What `read_models` gives.
        bootstrap: How many resamples to draw for intervals. With 0 there are none.

    Example:
        >>> columns = ModelColumns(axes=["depth", "width"], repeat="seed")
        >>> ranking = rank_measures(read_models(Path("models.csv"), columns))
        >>> max(ranking.measures, key=lambda row: row.tau_b).measure
    """
    pairs = {
        axis: AxisPairs.along(models.settings, axis, models.axes, models.repeat)
        for axis in models.axes
    }
    weights = {}
    if models.test_size:
        weights = {axis: pairs[axis].confidence(models.target, models.test_size) for axis in pairs}
    rows = [_rank(name, models, pairs, weights, bootstrap) for name in models.measures]
    notes = list(models.notes)
    if not any(row.n_environments for row in rows):
        notes.append(NO_ENVIRONMENTS)
    return Ranking(len(models.target), rows, notes)


def _rank(
    name: str,
    models: Models,
    pairs: dict[str, AxisPairs],
    weights: dict[str, np.ndarray],
    bootstrap: int,
) -> MeasureRank:
    values = models.measures[name]
    agreements = {axis: pairs[axis].agreement(values, models.target) for axis in pairs}
    taus = {axis: pairs[axis].taus(agreements[axis]) for axis in pairs}
    varied = [lines for lines in taus.values() if len(lines)]
    errors = {axis: pairs[axis].sign_errors(agreements[axis], weights[axis]) for axis in weights}
    pooled = np.concatenate([[], *errors.values()])
    on_error = (np.nan, np.nan) if models.test_error is None else kendall(values, models.test_error)
    return MeasureRank(
        name,
        int(np.isfinite(values).sum()),
        *kendall(values, models.target),
        *on_error,
        psi=_mean([lines.mean() for lines in varied]),
        psi_by_axis={axis: _mean(lines) for axis, lines in taus.items()},
        n_environments=len(pooled),
        sign_error_mean=_mean(pooled),
        sign_error_p90=float(np.percentile(pooled, 90)) if len(pooled) else np.nan,
        sign_error_max=float(pooled.max()) if len(pooled) else np.nan,
        sign_error_by_axis={axis: _mean(shares) for axis, shares in errors.items()},
        intervals=_intervals(models, values, varied, pooled, bootstrap) if bootstrap else {},
    )


def _mean(values: Sequence[float] | np.ndarray) -> float:
    return float(np.mean(values)) if len(values) else np.nan


def _intervals(
    models: Models, values: np.ndarray, taus: list[np.ndarray], errors: np.ndarray, draws: int
) -> dict[str, Bounds]:
    """Percentile intervals: tau-b over configurations, psi over each axis's lines, and the
    sign-error over environments. Tau-a has none, since resampling makes ties that shrink it."""
    rng, everyone = np.random.default_rng(0), np.arange(len(values))
    codes = codes_of(models.settings, models.axes) if len(models.axes) > 1 else everyone
    clusters, samples = codes.max() + 1, []
    for _ in range(draws):
        times_drawn = np.bincount(rng.integers(clusters, size=clusters), minlength=clusters)
        rows = everyone.repeat(times_drawn[codes])
        _, tau_b = kendall(values[rows], models.target[rows])
        psi = _mean([rng.choice(lines, len(lines)).mean() for lines in taus])
        samples.append([tau_b, psi, _mean(rng.choice(errors, len(errors)))])
    ends = pd.DataFrame(samples, columns=["tau_b", "psi", "sign_error_mean"]).quantile(
        [0.025, 0.975]
    )
    return {str(name): Bounds(*column) for name, column in ends.items()}
