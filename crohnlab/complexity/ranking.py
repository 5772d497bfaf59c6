"""Anyone's table of models, and how well each of its measures predicts the gap."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.complexity.rank_statistics import AxisPairs, codes_of, kendall
from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import is_mostly_numbers, same_spelling
from crohnlab.files.tables import numbers, read_table, require_filled

NOT_MEASURES = (
    *("gap", "train_error", "test_error", "train_acc", "test_acc", "cross_entropy", "epochs"),
    *("seed", "fold", "repeat", "train_size", "test_size"),
)


@dataclass
class Models:
    settings: pd.DataFrame  # the axes and the repeat
    axes: list[str]
    repeat: str | None
    target: np.ndarray
    test_error: np.ndarray | None
    measures: dict[str, np.ndarray]
    test_size: int | None
    notes: list[str]


def read_models(
    path: Path,
    target: str,
    axes: Sequence[str],
    repeat: str | None,
    wanted: Sequence[str],
    test_size: int | None,
) -> Models:
    settings = list(dict.fromkeys([*axes, *filter(None, [repeat])]))
    table = read_table(path, list(dict.fromkeys([target, *settings, *wanted])), NOT_MEASURES)
    require_filled(table, *settings)
    known = np.isfinite(numbers(table, target, allow_missing=True))
    notes = [f"{(~known).sum():,} models have no {target}, and are left out."] * (not known.all())
    if len(table := table[known]) < 2:
        raise UserError(f"{path} has under two models with a {target}. Ranking needs more.")
    rest = [name for name in table if name not in (target, *settings, *NOT_MEASURES)]
    names = list(wanted) or [name for name in rest if is_mostly_numbers(table[name])]
    if not names:
        raise UserError(f"{path} has no column of numbers left to rank. Name some with --measures.")
    if skipped := [name for name in rest if name not in names and not wanted]:
        notes.append(f"Not ranked, since they hold no numbers: {listed(skipped, 30)}.")
    measures = {name: numbers(table, name, allow_missing=True) for name in names}
    for name, values in measures.items():
        if missing := np.isnan(values).sum():
            notes.append(f"{name} is missing for {missing:,} of {len(values):,} models.")
        if len(set(values[np.isfinite(values)])) == 1:
            notes.append(f"{name} is constant, so its tau-b is undefined.")
    errors = None
    if "test_error" in table or "test_acc" in table:
        errors = (
            numbers(table, "test_error", True)
            if "test_error" in table
            else -numbers(table, "test_acc", True)
        )
    if test_size is None and "test_size" in table:
        test_size = int(numbers(table, "test_size").min())
    levels = {
        name: numbers(table, name)
        if is_mostly_numbers(table[name], share=1)
        else same_spelling(table[name]).to_numpy()
        for name in settings
    }
    frame = pd.DataFrame(levels, index=table.index)
    if axes and frame.duplicated().any():
        notes.append("Some models share every axis and the repeat. Is an axis or --repeat missing?")
    return Models(
        frame, list(axes), repeat, numbers(table, target), errors, measures, test_size, notes
    )


def _mean(values: Any) -> float:
    return float(np.mean(values)) if len(values) else np.nan


def rank_measures(models: Models, bootstrap: int = 0) -> dict[str, Any]:
    pairs = {
        axis: AxisPairs.along(models.settings, axis, models.axes, models.repeat)
        for axis in models.axes
    }
    weights = {
        axis: one.confidence(models.target, models.test_size)
        for axis, one in pairs.items()
        if models.test_size
    }
    rows = []
    for name, values in models.measures.items():
        agreements = {axis: one.agreement(values, models.target) for axis, one in pairs.items()}
        taus = {axis: pairs[axis].taus(one) for axis, one in agreements.items()}
        errors = {
            axis: pairs[axis].sign_errors(agreements[axis], one) for axis, one in weights.items()
        }
        pooled = np.concatenate([[], *errors.values()])
        varied = [one for one in taus.values() if len(one)]
        on_error = (
            (np.nan, np.nan) if models.test_error is None else kendall(values, models.test_error)
        )
        row = {
            "measure": name,
            "n": int(np.isfinite(values).sum()),
            **dict(zip(("tau_a", "tau_b"), kendall(values, models.target), strict=True)),
            **dict(zip(("tau_a_test_error", "tau_b_test_error"), on_error, strict=True)),
            "psi": _mean([one.mean() for one in varied]),
            **{f"psi_{axis}": _mean(one) for axis, one in taus.items()},
            "n_environments": len(pooled),
            "sign_error_mean": _mean(pooled),
            "sign_error_p90": np.percentile(pooled, 90) if len(pooled) else np.nan,
            "sign_error_max": pooled.max() if len(pooled) else np.nan,
            **{f"sign_error_mean_{axis}": _mean(one) for axis, one in errors.items()},
        }
        rows.append(
            row
            | (
                {"intervals": _intervals(models, values, varied, pooled, bootstrap)}
                if bootstrap
                else {}
            )
        )
    notes = list(models.notes)
    if not any(row["n_environments"] for row in rows):
        notes.append(
            "The robust sign-error has no environments. It needs --axes, --test-size, four or more "
            "seeds of each configuration, and gaps that differ by more than the test set's noise."
        )
    return {"models": len(models.target), "measures": rows, "notes": notes}


def _intervals(
    models: Models, values: np.ndarray, taus: list[np.ndarray], errors: np.ndarray, draws: int
) -> dict[str, dict[str, float]]:
    """Percentile intervals: tau-b over configurations, psi over each axis's lines, and the
    sign-error over environments. Tau-a has none, since resampling makes ties that shrink it."""
    rng = np.random.default_rng(0)
    codes = (
        codes_of(models.settings, models.axes) if len(models.axes) > 1 else np.arange(len(values))
    )
    clusters, samples = codes.max() + 1, []
    for _ in range(draws):
        rows = np.arange(len(codes)).repeat(
            np.bincount(rng.integers(clusters, size=clusters), minlength=clusters)[codes]
        )
        psi = _mean([rng.choice(one, len(one)).mean() for one in taus])
        samples.append(
            [
                kendall(values[rows], models.target[rows])[1],
                psi,
                _mean(rng.choice(errors, len(errors))),
            ]
        )
    bounds = pd.DataFrame(samples, columns=["tau_b", "psi", "sign_error_mean"]).quantile(
        [0.025, 0.975]
    )
    return bounds.set_axis(["low", "high"]).to_dict()
