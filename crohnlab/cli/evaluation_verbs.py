"""The verb that scores saved predictions."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, add_network_options, add_overwrite, key_values, options_of


def register(verbs: Verbs) -> None:
    parser = verbs.add("evaluate", evaluate)
    seeds = "a run folder or a table of predictions; several, or a folder of runs, count as seeds"
    parser.add_argument("run_or_table", type=Path, nargs="+", metavar="RUN_OR_CSV", help=seeds)
    parser.add_argument(
        "--against", type=Path, nargs="+", metavar="OTHER", help="a paired comparison"
    )
    parser.add_argument(
        "--by",
        nargs="+",
        metavar="COLUMN",
        help="also for each site, device or other value; age:40,60 cuts numbers there",
    )
    _add_table_options(parser)
    _add_decision_options(parser)
    _add_patient_options(parser)
    _add_outside_options(parser)
    group = parser.add_argument_group("scoring screened exams, given in place of runs")
    group.add_argument("--reference", metavar="TABLE", help="their lesions, or `consensus`")
    group.add_argument("--out", type=Path, metavar="DIR", help="a folder for the report")
    add_overwrite(parser)


def _add_table_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading your tables")
    group.add_argument(
        "--labels", type=Path, metavar="TABLE", help="a second table, of labels or diagnoses"
    )
    group.add_argument(
        "--columns",
        nargs="+",
        metavar="ROLE=NAME",
        help="the table's own name for image, label, patient, video, group, fold or p_CLASS",
    )
    group.add_argument("--pattern", help="what the paths say, as in '{video}_{frame}.jpg'")
    group.add_argument("--no-ids", action="store_true", help="nothing in the table names patients")


def _add_decision_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("deciding on a frame")
    group.add_argument("--negative", metavar="LABEL", help="the normal class")
    group.add_argument(
        "--threshold", type=float, help="on 1 - p(normal); default: the run's or 0.5"
    )
    group.add_argument("--top-class", action="store_true", help="decide by the most likely class")
    group.add_argument("--sensitivity", type=float, help="what the operating point aims for")
    group.add_argument("--specificity", type=float, help="where to read sensitivity; default: 0.9")


def _add_patient_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("scoring patients")
    group.add_argument("--per", metavar="UNIT", help="patient or video")
    group.add_argument(
        "--truth",
        metavar="COLUMN[=POSITIVE]",
        help="their diagnosis; default: whether any frame's label is not normal",
    )
    group.add_argument("--aggregate", metavar="HOW", help="max (the default), topK or share")
    group.add_argument("--cutoff", type=float, help="the score from which a patient is flagged")


def _add_outside_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("validating on outside data")
    group.add_argument("--data", type=Path, metavar="OTHER", help="a data set or a manifest")
    group.add_argument(
        "--map",
        nargs="+",
        metavar="THEIRS=OURS",
        help="a label's class, or `lesion`, or `skip`",
    )
    group.add_argument("--some-ids", action="store_true", help="only some frames have an id")
    add_network_options(parser)


def evaluate(arguments: Namespace) -> Result:
    """Metrics with intervals, for frames, patients and subgroups; comparisons; outside data."""
    options = options_of(arguments)
    for name in ("columns", "map"):
        options[name] = options[name] and key_values(f"--{name}", options[name])
    return api.evaluate(**options)
