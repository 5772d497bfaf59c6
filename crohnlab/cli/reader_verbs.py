"""Verbs about readers' answers."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, add_overwrite, key_values, options_of


def register(verbs: Verbs) -> None:
    parser = verbs.add("agreement", agreement)
    _add_readings(parser)
    parser.add_argument("--pattern", help="what the names say of patients, as in '{patient}/*'")
    parser.add_argument("--no-ids", action="store_true", help="nothing in the table names patients")
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="write the discordant frames")
    add_overwrite(parser)

    parser = verbs.add("labels", labels)
    _add_readings(parser)
    parser.add_argument(
        "--keep-inconclusive",
        action="store_true",
        help="keep a frame in the versions that label it",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv")
    add_overwrite(parser)


def _add_readings(parser: ArgumentParser) -> None:
    parser.add_argument("readings", type=Path, metavar="READINGS.csv")
    parser.add_argument("--classes", nargs="+", metavar="CLASS", help="from least to most severe")
    parser.add_argument("--negative", metavar="LABEL", help="the normal class")
    parser.add_argument(
        "--columns",
        nargs="+",
        metavar="ROLE=NAME",
        help="the table's own name for image, reader, label, phase, mode, patient, video or group",
    )
    parser.add_argument(
        "--readers", nargs="+", metavar="COLUMN", help="in a table with a column for each reader"
    )


def _options(arguments: Namespace) -> dict[str, Any]:
    return options_of(arguments) | {"columns": key_values("--columns", arguments.columns or ())}


def agreement(arguments: Namespace) -> Result:
    """How well readers agree: Fleiss and Cohen kappas, and the discordant frames."""
    return api.agreement(**_options(arguments))


def labels(arguments: Namespace) -> Result:
    """Turn readings into one label per frame and annotation phase."""
    return api.labels(**_options(arguments))
