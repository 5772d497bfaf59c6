"""Verbs about data and labels, before any training."""

from argparse import Namespace
from pathlib import Path

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, add_config, add_overwrite, options_of


def register(verbs: Verbs) -> None:
    parser = verbs.add("audit", audit)
    add_config(parser)
    parser.add_argument(
        "--out", type=Path, metavar="SPLITS.csv", help="write the splits, and a report beside them"
    )
    parser.add_argument("--tables-only", action="store_true", help="open no image")
    add_overwrite(parser)

    parser = verbs.add("synthesize", synthesize)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--patients", type=int, default=20)
    parser.add_argument("--frames", type=int, default=40, help="per patient")
    parser.add_argument("--size", type=int, default=128, help="in pixels")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--exam", type=int, metavar="N", help="also a video of N frames")
    parser.add_argument(
        "--cohort",
        type=int,
        default=0,
        metavar="N",
        help="also N short exams in cohort/, and their lesion list in lesions.csv",
    )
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
    options = options_of(arguments)
    return api.audit(options.pop("config"), *options.pop("overrides"), **options)


def synthesize(arguments: Namespace) -> Result:
    """Generate a synthetic study, with known truth."""
    return api.synthesize(**options_of(arguments))
