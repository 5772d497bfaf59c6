"""How long the torch-free commands take, from start to exit. The inputs are synthetic."""

import tempfile

import numpy as np
import pandas as pd
from measure import crohnlab, report

from crohnlab.data.classes import CROHN_CLASSES


def predictions(rows: int, patients: int | None) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 7, rows)
    scores = np.exp(rng.normal(size=(rows, 7)) + 3 * np.eye(7)[truth])
    table = pd.DataFrame(
        scores / scores.sum(axis=1, keepdims=True), columns=[f"p_{name}" for name in CROHN_CLASSES]
    )
    table = table.assign(image=range(rows), label=np.array(CROHN_CLASSES)[truth])
    return table.assign(patient=rng.integers(0, patients, rows)) if patients else table


def check(name: str, limit: float, *words: object, status: int = 0) -> None:
    run = min((crohnlab(*words, status=status) for _ in range(2)), key=lambda run: run.seconds)
    report(name, run, f"{limit:g} s", run.seconds < limit)


if __name__ == "__main__":
    check("--help", 0.5, "--help")
    check("a config error", 0.5, "fit", "--config", "quick", "data.sise=1", status=2)
    with tempfile.TemporaryDirectory() as scratch:
        for rows, limit in ((3_500, 2), (50_000, 10)):
            for patients in (60, None):
                predictions(rows, patients).to_csv(path := f"{scratch}/p.csv", index=False)
                check(
                    f"evaluate, {rows:,} rows, {patients or 'no'} patients", limit, "evaluate", path
                )
        grid = [f"sweep.{key}={list(range(20, 120))}" for key in ("seed", "data.size")]
        check(
            "sweep --list, 10,000 runs",
            5,
            "sweep",
            "--config",
            "demo",
            f"data.root={scratch}",
            *grid,
            "--list",
        )
