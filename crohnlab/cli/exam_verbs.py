"""Verbs that take a model to an exam."""

from argparse import Namespace
from pathlib import Path

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.cli.jobs import add_resources
from crohnlab.cli.verbs import Verbs, add_network_options, add_overwrite, options_of


def register(verbs: Verbs) -> None:
    parser = verbs.add("export", export)
    parser.add_argument("run_folder", type=Path, metavar="RUN")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument(
        "--fold", type=int, help="one fold's model, in place of the final model or the mean of all"
    )
    parser.add_argument("--int8", action="store_true", help="quantise, if accuracy holds")
    add_overwrite(parser)
    add_network_options(parser)

    parser = verbs.add("screen", screen)
    parser.add_argument(
        "sources", type=Path, nargs="+", metavar="VIDEO_OR_FOLDER", help="several make a cohort"
    )
    parser.add_argument("--model", type=Path, required=True, help="an exported file or a run")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--sensitivity",
        type=float,
        metavar="SHARE",
        help="use the threshold that flagged this share of lesion frames in cross-validation",
    )
    parser.add_argument("--threshold", type=float, metavar="SCORE", help="flag from this score")
    parser.add_argument("--whole-frame", action="store_true", help="crop and mask nothing")
    parser.add_argument(
        "--one-exam",
        action="store_true",
        help="a folder's subfolders or series of names are one exam",
    )
    parser.add_argument(
        "--index", type=int, metavar="N", help="only the cohort's exam at this position, from 0"
    )
    parser.add_argument("--slurm", action="store_true", help="submit a task for each exam")
    add_resources(parser).add_argument("--wait", action="store_true", help="until they have ended")
    add_overwrite(parser)
    add_network_options(parser)

    scores = verbs.family("score", "A clinical score from a reader's descriptors.")
    for verb in (lewis, cecdai):
        scores.add(verb.__name__, verb).add_argument("file", type=Path, help="YAML or JSON")


def export(arguments: Namespace) -> Result:
    """A run's model as one checked ONNX file, which needs no torch."""
    options = options_of(arguments)
    return api.export(options.pop("run_folder"), **options)


def screen(arguments: Namespace) -> Result:
    """Score every frame of an exam or a cohort, and rank the findings. Running it again resumes."""
    options = options_of(arguments)
    sources = options.pop("sources")
    return api.screen(sources if len(sources) > 1 else sources[0], **options)


def lewis(arguments: Namespace) -> Result:
    """The Lewis score, with its arithmetic."""
    return api.score_lewis(arguments.file)


def cecdai(arguments: Namespace) -> Result:
    """The Capsule Endoscopy Crohn's Disease Activity Index, with its arithmetic."""
    return api.score_cecdai(arguments.file)
