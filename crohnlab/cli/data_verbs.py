"""Verbs about data and labels, before any training."""

from argparse import Namespace
from pathlib import Path

from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, add_config, refuse_overwriting
from crohnlab.errors import UserError, check_range


def register(verbs: Verbs) -> None:
    parser = verbs.add("audit", audit)
    add_config(parser)
    parser.add_argument(
        "--out", type=Path, metavar="SPLITS.csv", help="write the splits, and a report beside them"
    )
    parser.add_argument("--tables-only", action="store_true", help="open no image")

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


def audit(arguments: Namespace) -> Result:
    """Check the data and its folds for leaks, with no training."""
    from crohnlab.config.loading import load_recipe, resolve

    config = resolve(load_recipe(arguments.config, arguments.overrides).config)

    from crohnlab.data.audit import audit
    from crohnlab.data.audit_report import audit_blocks, write_audit_report
    from crohnlab.files.sheets import write_csv
    from crohnlab.runs.run import Run

    out = arguments.out
    if out and Run(out.parent).exists() and out.name == Run(out.parent).splits_file.name:
        raise UserError(f"{out} holds the folds that a run was trained on. Choose another --out.")
    found = audit(config.data, arguments.tables_only)
    blocks, written = audit_blocks(found), []
    if out:
        written = [out, out.with_name(f"{out.stem}.html")]
        refuse_overwriting(out, found.dataset.layout.source)
        write_csv(out, found.splits)
        write_audit_report(written[1], found)
    elif found.findings["near_duplicates"] and found.findings["near_duplicates"]["pairs"]:
        blocks.append("Add --out SPLITS.csv to see the closest pairs as pictures.")
    return Result(found.findings, blocks, written)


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
