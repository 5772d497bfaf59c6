"""The reading app's verbs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from crohnlab.api import reading
from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, add_overwrite, key_values, options_of

PEOPLE = {
    "annotate": "readers who go through each exam in order, without the model (phase 1)",
    "blind": "readers who answer the --frames in a random order of their own (phase 2)",
    "consensus": "readers who settle the discordant frames, seeing everyone's answers (phase 3)",
    "assisted": "readers who see the model's findings and maps",
    "paired": "readers who read each exam both unaided and aided, for a reader study",
    "coordinator": "people who follow everyone's progress, and add or revoke readers",
    "revoke": "readers whose links end at once; their readings are kept",
    "restore": "revoked readers who get a link again",
}


def register(verbs: Verbs) -> None:
    _add_review_options(verbs.add("review", review))

    add = verbs.add("reader-study", reader_study).add_argument
    add("exams", type=Path, nargs="+", metavar="DIR", help="the exams, or their folder")
    add("--reference", type=Path, metavar="TABLE", help="true lesions (default: consensus)")
    add("--map", nargs="+", default=[], metavar="THEIRS=OURS", help="to lesion, normal or skip")

    ranking = verbs.family("ranking", "Readers rank saliency maps, blind to the methods.")
    parser = ranking.add("serve", ranking_serve)
    add = parser.add_argument
    add("study", type=Path, metavar="DIR", help="the folder for the pictures and the rankings")
    add("--maps", type=Path, metavar="DIR", help="what `explain` wrote, for a new study")
    add("--images", type=Path, nargs="+", default=[], help="what `explain` was given")
    add("--readers", nargs="+", default=[], metavar="NAME", help="readers who rank the maps")
    add("--revoke", nargs="+", default=[], metavar="NAME", help=PEOPLE["revoke"])
    _add_address_options(parser)

    parser = ranking.add("results", ranking_results)
    parser.add_argument("study", type=Path, metavar="DIR", help="the folder that was served")
    parser.add_argument("--out", type=Path, metavar="CSV", help="write every ranking")
    add_overwrite(parser)


def _add_review_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("exams", type=Path, nargs="+", metavar="DIR", help="exams, their folder, videos or frames")
    for option, who in PEOPLE.items():
        add(f"--{option}", nargs="+", default=[], metavar="NAME", help=who)
    add("--frames", help="for blind reading: all, selected, sample:N, or numbers like 10-90,400")
    add("--classes", nargs="+", metavar="CLASS", help="normal, then from least to most severe")
    add("--washout", type=float, metavar="DAYS", help="least wait between paired readings")
    add("--name", help="one exam's name, which its readers see")
    add("--patient", metavar="CODE", help="one exam's patient, by which an export groups exams")
    add("--date", help="one exam's date, for its report")
    add("--details", type=Path, metavar="TABLE", help="exam, name, patient and date, for several")
    add("--export", type=Path, metavar="STUDY", help="write the readings, and do not serve")
    add("--reports", type=Path, metavar="DIR", help="write clinicians' reports, and do not serve")
    add_overwrite(parser)
    add("--out", type=Path, metavar="DIR", help="where to keep a video or frames once masked")
    add("--whole-frame", action="store_true", help="crop and mask nothing")
    add("--one-exam", action="store_true", help="a folder's subfolders or series are one exam")
    _add_address_options(parser)


def _add_address_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="the address to listen on")
    add("--port", type=int, default=8420, help="0 takes a free one")
    add("--url", help="where a proxy offers the app, such as https://example.org/reading")


def review(arguments: Namespace) -> Result:
    """Serve the reading app, with a secret link for each reader; or export the readings."""
    return reading.review(**options_of(arguments))


def reader_study(arguments: Namespace) -> Result:
    """Say whether the model's help changed what readers found, and how long they took."""
    options = options_of(arguments)
    options["map"] = key_values("--map", arguments.map)
    return reading.reader_study(**options)


def ranking_serve(arguments: Namespace) -> Result:
    """Serve the app in which readers rank each frame's maps."""
    return reading.ranking_serve(**options_of(arguments))


def ranking_results(arguments: Namespace) -> Result:
    """Say which saliency method the readers prefer."""
    return reading.ranking_results(**options_of(arguments))
