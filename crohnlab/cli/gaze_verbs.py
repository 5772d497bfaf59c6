"""Verbs that compare maps with people's gaze."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, add_network_options, add_overwrite, key_values, options_of
from crohnlab.gaze.choices import COORDINATES, FAST_METRICS, GAZE_METRICS, PLACEMENTS
from crohnlab.gaze.trackers.registry import TRACKERS


def register(verbs: Verbs) -> None:
    gaze = verbs.family("gaze", "Eye-tracking studies: import, score, analyze, masks, power.")

    parser = gaze.add("import", import_files)
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help="the trackers' files")
    _add_out(parser, "STUDY", "the study's folder")
    parser.add_argument("--stimuli", type=Path, metavar="DIR", help="the images that were shown")
    _add_file_options(parser)
    _add_screen_options(parser)
    _add_fixation_options(parser)

    parser = gaze.add("score", score)
    _add_study_and_maps(parser, maps_required=False)
    _add_out(parser, "FILE.csv", "the table of scores")
    parser.add_argument(
        "--metrics",
        nargs="+",
        choices=GAZE_METRICS,
        default=GAZE_METRICS,
        help="nss and cc are always given, and far quicker than the rest",
    )

    parser = gaze.add("analyze", analyze)
    _add_study_and_maps(parser, maps_required=True)
    _add_out(parser, "DIR", "the folder for the report and the tables")
    parser.add_argument("--method", help="the saliency method to test (default: the first)")
    _add_question(parser)
    add_network_options(parser)

    parser = gaze.add("masks", masks)
    parser.add_argument("study", type=Path, metavar="STUDY")
    _add_out(parser, "DIR", "the folder for the masks")
    parser.add_argument("--group", help="only these observers (default: all)")

    parser = gaze.add("power", power)
    parser.add_argument("pilot", type=Path, metavar="SCORES.csv", help="from gaze score or analyze")
    parser.add_argument("--source", help="which maps (default: the first that is no baseline)")
    parser.add_argument(
        "--effect", type=float, help="the contrast to detect (default: the pilot's)"
    )
    parser.add_argument("--observers", type=int, nargs="+", default=[10, 20, 40], metavar="N")
    parser.add_argument("--images", type=int, nargs="+", default=[50, 100, 250], metavar="N")
    parser.add_argument("--simulations", type=int, default=200, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    _add_question(parser)


def _add_out(parser: ArgumentParser, metavar: str, what: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar=metavar, help=what)
    add_overwrite(parser)


def _add_file_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("what the files hold").add_argument
    add("--tracker", choices=list(TRACKERS), help="default: recognised from the file")
    add("--column", nargs="+", default=[], metavar="FIELD=NAME", help="as in x=GazeX")
    add("--coordinates", choices=COORDINATES, help="what x and y are")
    add("--rows-are-fixations", action="store_true", help="each row is a fixation, not a sample")
    add("--observer-from", metavar="PATTERN", help="in the file's path, as in '{observer}_*'")
    add("--onset", metavar="MESSAGE", help="the message that marks an image's appearance")
    add("--offset", metavar="MESSAGE", help="the message that marks its removal")
    add("--ignore", nargs="+", default=[], metavar="NAME", help="columns or messages to pass over")


def _add_screen_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the screen").add_argument
    add("--screen", type=_size, metavar="WxH", help="its size in pixels (default: the file's)")
    add("--screen-cm", type=_size, metavar="WxH", help="the screen's size in centimetres")
    add("--distance-cm", type=float, help="from the eyes to the screen")
    add("--pixels-per-degree", type=float, help="in place of --screen-cm and --distance-cm")
    add("--placement", choices=PLACEMENTS, help="default: as the file says, or else centred")
    add("--shown", type=_size, metavar="WxH", help="the size that stimuli were scaled to")


def _add_fixation_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("which fixations count").add_argument
    add("--allow-outside", action="store_true", help="go on though much gaze misses the images")
    add("--keep-first", action="store_true", help="keep the fixation under way at onset")
    add("--keep-repeats", action="store_true", help="pool all the showings of an image")
    add = parser.add_argument_group("finding fixations in raw samples").add_argument
    add("--dispersion", type=float, default=1.5, metavar="DEGREES", help="most width plus height")
    add("--min-duration", type=float, default=80, metavar="MS", help="the shortest fixation")


def _size(text: str) -> tuple[float, float]:
    try:
        width, height = (float(part) for part in text.lower().replace(",", ".").split("x"))
    except ValueError as error:
        raise ArgumentTypeError("give WIDTHxHEIGHT, as in 1920x1080") from error
    return width, height


def _add_study_and_maps(parser: ArgumentParser, maps_required: bool) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY")
    parser.add_argument(
        "--maps",
        type=Path,
        nargs="+",
        default=[],
        required=maps_required,
        metavar="MAPS",
        help="run folders, what explain wrote, or folders of .npy or .png",
    )
    parser.add_argument(
        "--count-own-vote",
        action="store_true",
        help="count an observer's own vote in the truth that grades them, as the thesis did",
    )


def _add_question(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--primary",
        default="group",
        metavar="CONTRAST",
        help="group, label, interaction or group:LABEL",
    )
    parser.add_argument("--metric", choices=FAST_METRICS, default="nss")
    parser.add_argument("--experts", metavar="GROUP", help="the group to set against the others")


def import_files(arguments: Namespace) -> Result:
    """Turn eye trackers' files into a gaze study."""
    options = options_of(arguments)
    columns = key_values("--column", options.pop("column"))
    return api.gaze_import(**options, columns=columns)


def score(arguments: Namespace) -> Result:
    """Score maps against each observer's gaze on each image."""
    return api.gaze_score(**options_of(arguments))


def analyze(arguments: Namespace) -> Result:
    """Does the network look where experts look, and more so as it learns?"""
    return api.gaze_analyze(**options_of(arguments))


def masks(arguments: Namespace) -> Result:
    """Write a study's gaze as masks to train with."""
    return api.gaze_masks(**options_of(arguments))


def power(arguments: Namespace) -> Result:
    """How many observers and images a study needs, from a pilot's scores."""
    return api.gaze_power(**options_of(arguments))
