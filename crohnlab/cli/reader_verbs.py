"""Verbs about readers' answers."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, refuse_overwriting
from crohnlab.reporting.document import Notes, Rows, Table, count

if TYPE_CHECKING:
    from crohnlab.data.readers.readings import Readings


def register(verbs: Verbs) -> None:
    parser = verbs.add("agreement", agreement)
    _add_readings(parser)
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="write the discordant frames")

    parser = verbs.add("labels", labels)
    _add_readings(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv")
    parser.add_argument(
        "--keep-inconclusive",
        action="store_true",
        help="keep a frame in the versions that label it",
    )


def _add_readings(parser: ArgumentParser) -> None:
    parser.add_argument("readings", type=Path, metavar="READINGS.csv")
    parser.add_argument("--classes", nargs="+", metavar="CLASS", help="from least to most severe")
    parser.add_argument("--negative", metavar="LABEL", help="the normal class")


def _read(arguments: Namespace) -> "Readings":
    from crohnlab.data.readers.readings import read_readings

    if arguments.out:
        refuse_overwriting(arguments.out, arguments.readings)
    return read_readings(arguments.readings, arguments.classes, arguments.negative)


def agreement(arguments: Namespace) -> Result:
    """How well readers agree: Fleiss and Cohen kappas, and the discordant frames."""
    from crohnlab.data.readers.agreement import discordant_frames, measure_agreement
    from crohnlab.data.readers.report import agreement_blocks
    from crohnlab.files.sheets import write_csv

    readings = _read(arguments)
    found = measure_agreement(readings)
    if arguments.out:
        write_csv(arguments.out, discordant_frames(readings).reset_index())
    return Result(found, agreement_blocks(found), [arguments.out] if arguments.out else [])


def labels(arguments: Namespace) -> Result:
    """Turn readings into one label per frame and annotation phase."""
    from crohnlab.data.layouts import PHASES
    from crohnlab.data.readers.label_versions import drop_undecided, label_versions
    from crohnlab.files.sheets import write_csv

    readings = _read(arguments)
    versions = label_versions(readings)
    phases = [phase for phase in PHASES if phase in versions]
    versions, excluded = drop_undecided(versions, [] if arguments.keep_inconclusive else phases)
    write_csv(arguments.out, versions.reset_index())
    counts = {phase: versions[phase].value_counts().to_dict() for phase in phases}
    rows: Rows = [
        [name, *(count(counts[phase].get(name, 0)) for phase in phases)]
        for name in readings.classes.names
    ]
    notes = [f"Left out, {reason}: {frames:,}." for reason, frames in excluded.items()]
    if readings.assisted:
        notes.append(f"{readings.assisted:,} model-assisted readings do not count.")
    data = {
        "items": len(versions),
        "versions": counts,
        "excluded": excluded,
        "assisted_left_out": readings.assisted,
    }
    table = Table(f"{len(versions):,} frames", ["Class", *phases], rows)
    return Result(data, [table, Notes(notes)], [arguments.out])
