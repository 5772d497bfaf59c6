"""The work of `evaluate`: score predictions, break the figures down, and compare two models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from crohnlab.errors import UserError, check_range
from crohnlab.files.plain import to_plain
from crohnlab.files.sheets import TableSource
from crohnlab.reporting.document import Block
from crohnlab.runs import metric_tables
from crohnlab.runs.comparison import Comparison, compare, over_seeds
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.figures import Figures
from crohnlab.runs.metrics import RunMetrics, run_metrics
from crohnlab.runs.outside import Overlap, prepare_outside
from crohnlab.runs.patients import Aggregation, PatientFigures, per_patient, per_patient_blocks
from crohnlab.runs.prediction_reader import PredictionReader
from crohnlab.runs.predictions import Predictions
from crohnlab.runs.run import Run
from crohnlab.runs.seeds import expand_seeds, require_seeds
from crohnlab.runs.subsets import Breakdown, breakdown, breakdown_blocks
from crohnlab.runs.summary import DEFAULT_SPECIFICITY, summarise
from crohnlab.runs.table_options import TableOptions
from crohnlab.runs.validation_choices import OperatingPoint, cross_validated_point


@dataclass(frozen=True)
class EvaluationOptions:
    """What to score and how. `api.evaluate` explains each option."""

    against: Sequence[TableSource] = ()
    negative: str | None = None
    tables: TableOptions = field(default_factory=TableOptions)
    data: TableSource | None = None
    map: Mapping[str, str] = field(default_factory=dict)
    by: Sequence[str] = ()
    per: str | None = None
    truth: str | None = None
    aggregate: str | None = None
    cutoff: float | None = None
    threshold: float | None = None
    top_class: bool = False
    sensitivity: float | None = None
    specificity: float | None = None
    device: str = "auto"
    trust_code: bool = False

    def __post_init__(self) -> None:
        """Refuse options that contradict each other, or that would have no effect."""
        check_range("--threshold", self.threshold, 0, 1)
        check_range("--sensitivity", self.sensitivity, 0.01, 1)
        check_range("--specificity", self.specificity, 0.01, 1)
        if self.threshold is not None and self.top_class:
            raise UserError("--threshold and --top-class are two decision rules. Give one.")
        if self.data is None and (self.map or self.tables.some_ids):
            raise UserError(
                "--map and --some-ids are for outside data. Add --data, or remove them."
            )
        if not self.per and (self.truth or self.aggregate or self.cutoff is not None):
            raise UserError(
                "--truth, --aggregate and --cutoff score patients. Add --per patient, or video."
            )
        if self.data is not None and (self.rule or self.negative or self.against):
            raise UserError(
                "--data scores one run, and keeps its normal class and decision rule frozen. "
                "Remove --threshold, --top-class, --negative and --against."
            )

    @property
    def rule(self) -> DecisionRule | None:
        """The decision rule that replaces the models' own, if one was asked for."""
        if self.top_class:
            return DecisionRule("top-class")
        return None if self.threshold is None else DecisionRule("threshold", self.threshold)


@dataclass(frozen=True)
class Evaluation:
    """The figures, and each further part that was asked for. In JSON they are side by side."""

    figures: Figures
    operating_point: OperatingPoint | None = None  # a run's own is in its figures
    overlap: Overlap | None = None
    by: Breakdown | None = None
    per_patient: PatientFigures | None = None
    comparison: Comparison | None = None

    def as_stored(self) -> dict[str, Any]:
        """The figures' keys, and a key for each part that is present."""
        parts = {name: part for name, part in vars(self).items() if part is not None}
        if self.by:
            parts |= {"by": self.by.side_by_side(), "by_tests": self.by.tests}
        return to_plain(parts.pop("figures")) | parts

    def blocks(self) -> list[Block]:
        """What the verb prints. The figures' notes come last, since they hold for every table."""
        *blocks, notes = metric_tables.figure_blocks(self.figures)
        blocks += metric_tables.operating_point_blocks(self.operating_point)
        if self.by:
            blocks += breakdown_blocks(self.by)
        if self.per_patient:
            blocks += per_patient_blocks(self.per_patient)
        if self.comparison:
            blocks += metric_tables.comparison_blocks(self.comparison)
        return [*blocks, notes]


def evaluate(models: Sequence[TableSource], options: EvaluationOptions) -> Evaluation:
    """Score a run or a table of predictions, or several of them as the seeds of one recipe."""
    aggregation = Aggregation(options.aggregate or "max", options.cutoff)
    if not (models := expand_seeds(models)):
        raise UserError("There is nothing to score. Give a run folder or a table of predictions.")
    if len(models) > 1 and (options.by or options.data is not None):
        raise UserError("--by and --data take one run. Give each seed in turn.")
    rivals: list[Predictions] = []
    if options.data is not None:
        tested, evaluation = _score_outside(models[0], options.data, options)
        seeds = [tested]
    else:
        seeds, rivals = _read_sides([models, expand_seeds(options.against)], options)
        evaluation = _score_saved(seeds, options)
    if options.per:
        patients = per_patient(seeds, options.per, options.truth, aggregation)
        evaluation = replace(evaluation, per_patient=patients)
    return replace(
        evaluation,
        by=breakdown(seeds[0], options.by) if options.by else None,
        comparison=compare(seeds, rivals) if rivals else None,
    )


def _read_sides(
    sides: Sequence[Sequence[TableSource]], options: EvaluationOptions
) -> list[list[Predictions]]:
    categories = [*options.by, *(name.rpartition(":")[0] for name in options.by)]
    if options.truth:
        categories += [options.truth, options.truth.partition("=")[0]]
    reader = PredictionReader(options.tables, options.negative, categories)
    read = []
    for sources in sides:
        seeds = [reader.read(source) for source in sources]
        seeds = [replace(seed, rule=options.rule or seed.rule) for seed in seeds]
        require_seeds(seeds)
        read.append(seeds)
    reader.refuse_unused_options()
    return read


def _score_saved(seeds: Sequence[Predictions], options: EvaluationOptions) -> Evaluation:
    first, wanted = seeds[0], options.sensitivity
    specificity = options.specificity or DEFAULT_SPECIFICITY
    if first.classes.negative is None and (wanted or options.specificity or options.rule):
        raise UserError(
            f"No class of {first.source} is known to be the normal one, so there is no two-way "
            "decision to tune. Name the class with --negative."
        )
    figures: Figures
    point = None
    if len(seeds) > 1:
        figures = over_seeds(seeds, specificity)
    elif first.run:
        figures = run_metrics(first.run, first, wanted, specificity)
    else:
        figures = summarise(first, specificity)
        point = cross_validated_point(first, {}, wanted) if wanted else None
    if wanted and not (figures.operating_point if isinstance(figures, RunMetrics) else point):
        raise UserError(
            "--sensitivity chooses each fold's threshold on its validation set or on the other "
            "folds. It takes one run that has either, or one table with a fold column."
        )
    return Evaluation(figures, point)


def _score_outside(
    model: TableSource, data: TableSource, options: EvaluationOptions
) -> tuple[Predictions, Evaluation]:
    if not isinstance(model, Path):
        raise UserError("--data needs a run's networks. Give a run folder, not its predictions.")
    run = Run(model)
    networks = run.deployed_folds(None)
    outside = prepare_outside(run, data, options.map, options.tables)

    from crohnlab.runs.ensemble import ensemble_probabilities  # torch is slow to import

    probabilities = ensemble_probabilities(
        run, outside.paths, device=options.device, trust_code=options.trust_code
    )
    scorer = "the final model" if networks == [run.final] else "the mean of the folds' networks"
    tested = outside.predictions(probabilities)
    tested = replace(tested, notes=(f"The frames were scored by {scorer}.", *tested.notes))
    figures = summarise(tested, options.specificity or DEFAULT_SPECIFICITY)
    point = outside.frozen_operating_point(tested, options.sensitivity)
    return tested, Evaluation(figures, point, outside.overlap)
