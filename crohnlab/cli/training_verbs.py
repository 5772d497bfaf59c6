"""Verbs that run a network."""

from argparse import BooleanOptionalAction, Namespace
from pathlib import Path

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, add_config, add_network_options, add_overwrite, options_of


def register(verbs: Verbs) -> None:
    parser = verbs.add("fit", fit)
    add_config(parser)
    parser.set_defaults(runs_network=True)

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
    add_overwrite(parser)
    add_network_options(parser)


def fit(arguments: Namespace) -> Result:
    """Cross-validated training. Running it again resumes."""
    return api.fit(arguments.config, *arguments.overrides)


def predict(arguments: Namespace) -> Result:
    """Class probabilities for any images, from a run's folds or an exported file."""
    from crohnlab.files.outputs import own_outputs
    from crohnlab.files.sheets import write_csv

    options = options_of(arguments)
    out, overwrite = options.pop("out"), options.pop("overwrite")
    with own_outputs("predict", [out], overwrite, [arguments.model, *arguments.images]):
        write_csv(out, table := api.predict(**options))
    counts = table["predicted"].value_counts().to_dict()
    summary = ", ".join(f"{frames:,} {name}" for name, frames in counts.items())
    content = {"n": len(table), "predicted": counts, "out": out}
    return Result(content, [f"{len(table):,} images: {summary}."], [out])
