"""Verbs that run a network."""

from argparse import BooleanOptionalAction, Namespace
from pathlib import Path

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, add_config


def register(verbs: Verbs) -> None:
    add_config(verbs.add("fit", fit))

    parser = verbs.add("predict", predict)
    parser.add_argument("model", type=Path, metavar="MODEL", help="a run, or an exported file")
    parser.add_argument("images", type=Path, nargs="+", metavar="IMAGES", help="files or folders")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv")
    parser.add_argument("--fold", type=int, help="one fold's model, not the mean of all")
    parser.add_argument(
        "--dihedral",
        action=BooleanOptionalAction,
        help="average over the eight turns and flips (default: as the run was tested)",
    )


def fit(arguments: Namespace) -> Result:
    """Cross-validated training. Running it again resumes."""
    metrics = api.fit(arguments.config, *arguments.overrides)
    if not metrics:
        return Result({}, ["The first node has the results."])

    from crohnlab.runs.metric_tables import summary_blocks

    return Result(metrics, summary_blocks(metrics), [metrics["report"]])


def predict(arguments: Namespace) -> Result:
    """Class probabilities for any images, from a run's folds or an exported file."""
    from crohnlab.files.sheets import write_csv

    table = api.predict(arguments.model, arguments.images, arguments.fold, arguments.dihedral)
    write_csv(arguments.out, table)
    counts = table["predicted"].value_counts().to_dict()
    summary = ", ".join(f"{frames:,} {name}" for name, frames in counts.items())
    data = {"n": len(table), "predicted": counts, "out": arguments.out}
    return Result(data, [f"{len(table):,} images: {summary}."], [arguments.out])
