"""Verbs that score saved predictions."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, key_values
from crohnlab.errors import UserError, check_range
from crohnlab.runs.run import Run

if TYPE_CHECKING:
    from crohnlab.runs.predictions import Predictions


def register(verbs: Verbs) -> None:
    parser = verbs.add("evaluate", evaluate)
    seeds = "a run folder or a table of predictions; several, or a folder of runs, count as seeds"
    parser.add_argument("models", type=Path, nargs="+", metavar="RUN_OR_CSV", help=seeds)
    other = parser.add_mutually_exclusive_group()
    other.add_argument(
        "--against", type=Path, nargs="+", metavar="OTHER", help="a paired comparison"
    )
    other.add_argument("--data", type=Path, metavar="OTHER", help="an outside data set or manifest")
    parser.add_argument(
        "--map",
        nargs="+",
        action="extend",
        default=[],
        metavar="THEIRS=OURS",
        help="with --data: a label's class, or `lesion`, or `skip`",
    )
    parser.add_argument("--by", metavar="COLUMN", help="also by patient, site or another column")
    parser.add_argument("--negative", metavar="LABEL", help="the normal class")
    rule = parser.add_mutually_exclusive_group()
    rule.add_argument(
        "--threshold", type=float, help="on 1 - p(normal); default: the run's, or 0.5"
    )
    rule.add_argument("--top-class", action="store_true", help="the thesis's rule instead")
    parser.add_argument(
        "--sensitivity", type=float, help="of the operating point chosen on validation"
    )


def evaluate(arguments: Namespace) -> Result:
    """Metrics with intervals; a paired comparison; validation on outside data."""
    check_range("--threshold", arguments.threshold, 0, 1)
    check_range("--sensitivity", arguments.sensitivity, 0.01, 1)
    if arguments.map and not arguments.data:
        raise UserError("--map renames the labels of outside data. Add --data, or remove it.")

    from crohnlab.runs import metric_tables
    from crohnlab.runs.comparison import compare
    from crohnlab.runs.summary import summarise_by

    seeds, metrics, extra = _score_outside(arguments) if arguments.data else _score_saved(arguments)
    blocks = metric_tables.summary_blocks(metrics)
    if len(getattr(metrics, "classes", ())) > 2:
        blocks.insert(-1, metric_tables.per_class_table(metrics))
    if hasattr(metrics, "calibration"):
        blocks += metric_tables.validation_blocks(metrics)
    blocks += metric_tables.operating_point_blocks(extra.get("operating_point"))
    metrics = metrics | extra
    if arguments.by:
        if len(seeds) > 1:
            raise UserError("--by takes one run. Give each seed in turn.")
        metrics["by"] = summarise_by(seeds[0], arguments.by)
        blocks.append(metric_tables.subsets_table(arguments.by, metrics["by"]))
    if arguments.against:
        metrics["comparison"] = compare(seeds, _load(arguments.against, arguments))
        blocks += metric_tables.comparison_blocks(metrics["comparison"])
    return Result(metrics, blocks)


def _load(paths: list[Path], arguments: Namespace) -> list["Predictions"]:
    from crohnlab.runs.comparison import expand_seeds
    from crohnlab.runs.decision import DecisionRule
    from crohnlab.runs.predictions import load_predictions

    seeds = [load_predictions(path, arguments.negative) for path in expand_seeds(paths)]
    if arguments.top_class:
        return [replace(seed, rule=DecisionRule("top-class")) for seed in seeds]
    if arguments.threshold is not None:
        return [
            replace(seed, rule=DecisionRule("threshold", arguments.threshold)) for seed in seeds
        ]
    return seeds


def _score_saved(arguments: Namespace) -> tuple[list["Predictions"], Any, dict[str, Any]]:
    from crohnlab.runs.comparison import over_seeds
    from crohnlab.runs.metrics import run_metrics
    from crohnlab.runs.summary import summarise

    first, *_ = seeds = _load(arguments.models, arguments)
    metrics: Any
    if len(seeds) > 1:
        metrics = over_seeds(seeds)
    else:
        metrics = (
            run_metrics(first.run, first, arguments.sensitivity) if first.run else summarise(first)
        )
    if arguments.sensitivity and not getattr(metrics, "operating_point", None):
        raise UserError(
            "--sensitivity chooses a threshold on validation frames, so it takes one run folder "
            "that has a normal class and was trained with data.validation above 0."
        )
    return seeds, metrics, {}


def _score_outside(arguments: Namespace) -> tuple[list["Predictions"], Any, dict[str, Any]]:
    from crohnlab.runs.outside import prepare_outside
    from crohnlab.runs.summary import summarise

    changes_rule = arguments.threshold is not None or arguments.top_class or arguments.negative
    if len(arguments.models) > 1 or changes_rule:
        raise UserError(
            "--data takes one run folder, and keeps its normal class and decision rule frozen. "
            "Remove --threshold, --top-class, --negative and any further run."
        )
    run = Run(arguments.models[0])
    outside = prepare_outside(run, arguments.data, key_values("--map", arguments.map))

    from crohnlab.runs.ensemble import ensemble_probabilities

    paths = [Path(path) for path in outside.dataset.frames["path"]]
    tested = outside.predictions(ensemble_probabilities(run, paths))
    point = outside.frozen_operating_point(tested, arguments.sensitivity)
    return [tested], summarise(tested), {"overlap": outside.overlap, "operating_point": point}
