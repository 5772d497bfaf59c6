"""How long the quick commands take, from start to exit. The inputs are synthetic."""

import tempfile

from measure import crohnlab, python, report
from verb_inputs import predictions


def check(name: str, limit: float, *words: object, status: int = 0) -> None:
    seconds = crohnlab(*words, status=status).seconds
    report(name, f"{seconds:.2f} s", f"{limit:g} s", seconds < limit)


if __name__ == "__main__":
    crohnlab("--help")  # so that the files are in the cache
    check("--help", 0.5, "--help")
    check("a config error", 0.5, "fit", "--config", "quick", "data.sise=1", status=2)
    report("Importing torch and timm", python("-c", "import crohnlab.models.classifier"))
    with tempfile.TemporaryDirectory() as scratch:
        for rows, limit in ((3_500, 2), (50_000, 10)):
            for patients in (60, None):
                predictions(rows, patients).to_csv(path := f"{scratch}/p.csv", index=False)
                check(
                    f"evaluate, {rows:,} rows, {patients or 'no'} patients", limit, "evaluate", path
                )
        grid = [f"sweep.{key}={list(range(20, 120))}" for key in ("seed", "data.size")]
        listing = ["sweep", "--config", "demo", f"data.root={scratch}", *grid, "--list"]
        check("sweep --list, 10,000 runs", 5, *listing)
