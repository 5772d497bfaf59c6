"""Verbs about data and labels, before any training."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from crohnlab.cli.verbs import Result, Verbs, add_config, refuse_overwriting
from crohnlab.config.checks import check_range
from crohnlab.errors import UserError
from crohnlab.reporting.document import Notes, Rows, Table, count

if TYPE_CHECKING:
    from crohnlab.data.readers.readings import Readings


def register(verbs: Verbs) -> None:
    parser = verbs.add("audit", audit)
    add_config(parser)
    parser.add_argument(
        "--out", type=Path, metavar="SPLITS.csv", help="write the splits, and a report beside them"
    )
    parser.add_argument("--tables-only", action="store_true", help="open no image")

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

    parser = verbs.add("synthesize", synthesize)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--patients", type=int, default=20)
    parser.add_argument("--frames", type=int, default=40, help="per patient")
    parser.add_argument("--size", type=int, default=128, help="in pixels")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--exam", type=int, metavar="N", help="also a video of N frames")
    parser.add_argument(
        "--spurious-cue", action="store_true", help="mark lesions, but not in official fold 1"
    )
    parser.add_argument("--stimuli", type=int, default=40, help="images of the gaze study")
    parser.add_argument("--observers", type=int, default=8, help="experts, and as many novices")
    parser.add_argument(
        "--fine-lesions",
        action="store_true",
        help="lesions that show only close up, for the glimpse agent",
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


def audit(arguments: Namespace) -> Result:
    """Check the data and its folds for leaks, with no training."""
    from crohnlab.config.loading import load_recipe, resolve

    config = resolve(load_recipe(arguments.config, arguments.overrides).config)

    from crohnlab.data.audit import audit
    from crohnlab.data.audit_report import audit_blocks, write_audit_report
    from crohnlab.files.tables import write_table
    from crohnlab.runs.run import RunFolder

    out = arguments.out
    if out and RunFolder(out.parent).exists() and out.name == RunFolder(out.parent).splits.name:
        raise UserError(f"{out} holds the folds that a run was trained on. Choose another --out.")
    found = audit(config.data, arguments.tables_only)
    blocks, written = audit_blocks(found), []
    if out:
        written = [out, out.with_name(f"{out.stem}.html")]
        refuse_overwriting(out, found.dataset.layout.source)
        write_table(out, found.splits)
        write_audit_report(written[1], found)
    elif found.findings["near_duplicates"] and found.findings["near_duplicates"]["pairs"]:
        blocks.append("Add --out SPLITS.csv to see the closest pairs as pictures.")
    return Result(found.findings, blocks, written)


def agreement(arguments: Namespace) -> Result:
    """How well readers agree: Fleiss and Cohen kappas, and the discordant frames."""
    from crohnlab.data.readers.agreement import discordant_frames, measure_agreement
    from crohnlab.data.readers.report import agreement_blocks
    from crohnlab.files.tables import write_table

    readings = _read(arguments)
    found = measure_agreement(readings)
    if arguments.out:
        write_table(arguments.out, discordant_frames(readings).reset_index())
    return Result(found, agreement_blocks(found), [arguments.out] if arguments.out else [])


def labels(arguments: Namespace) -> Result:
    """Turn readings into one label per frame and annotation phase."""
    from crohnlab.data.layouts import PHASES
    from crohnlab.data.readers.label_versions import drop_undecided, label_versions
    from crohnlab.files.tables import write_table

    readings = _read(arguments)
    versions = label_versions(readings)
    phases = [phase for phase in PHASES if phase in versions]
    versions, excluded = drop_undecided(versions, [] if arguments.keep_inconclusive else phases)
    write_table(arguments.out, versions.reset_index())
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


def synthesize(arguments: Namespace) -> Result:
    """Generate a synthetic study, with known truth."""
    from crohnlab.synthetic.study import StudySettings, synthesize

    settings = StudySettings(
        **{name: getattr(arguments, name) for name in StudySettings.__annotations__}
    )
    check_range("--exam", arguments.exam, 1, 1_000_000)
    frames = len(synthesize(arguments.folder, settings))
    if arguments.exam:
        from crohnlab.synthetic.video import synthesize_exam

        synthesize_exam(arguments.folder, arguments.exam, settings.size, settings.seed)
    data = {"folder": arguments.folder, "synthetic": True, "images": frames, **vars(settings)}
    summary = f"{frames:,} synthetic frames of {settings.patients:,} patients."
    return Result(data, [summary], [arguments.folder])
