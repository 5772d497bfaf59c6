"""The thesis's chapter 4: does a network look where experts look, and more so as it learns?"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.errors import UserError, listed
from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.gaze import labels as labelling
from crohnlab.gaze.account import Account, account_for
from crohnlab.gaze.answers import OutcomeScore, Standing, rank_readers, scores_by_outcome
from crohnlab.gaze.choices import FAST_METRICS, check_choice
from crohnlab.gaze.learning import Learning, learning_trends
from crohnlab.gaze.map_sources import MapSeries, find_maps
from crohnlab.gaze.models import (
    GROUP,
    Contrast,
    Factors,
    MeanScore,
    compare_groups,
    one_contrast,
    two_groups,
)
from crohnlab.gaze.scores import CENTRE, OTHER_GROUP, PEERS, Scores
from crohnlab.gaze.scoring import score_study
from crohnlab.gaze.study import Study
from crohnlab.stats.mixed.model import Test
from crohnlab.stats.significance import holm

Contrasts = dict[str, dict[str, Contrast]]  # by measure, and then by the contrast's name


@dataclass(frozen=True)
class Question:
    """The primary test, which is to be fixed before the data is seen.

    Attributes:
        method: The saliency method. By default it is the first that the first source has.
        contrast: `group`, `label`, `interaction` or `group:LABEL`.
        experts: The group to set against the others.
        count_own_vote: Whether an observer's own vote is part of the truth that grades them.
    """

    method: str | None = None
    metric: str = "nss"
    contrast: str = GROUP
    experts: str | None = None
    count_own_vote: bool = False

    def __post_init__(self) -> None:
        check_choice("--metric", self.metric, FAST_METRICS)


@dataclass(frozen=True)
class Primary:
    """The primary test, and what it is of."""

    source: str
    metric: str
    contrast: str
    test: Contrast

    def as_stored(self) -> dict[str, object]:
        about = {"source": self.source, "metric": self.metric, "contrast": self.contrast}
        return about | self.test.as_stored()


@dataclass(frozen=True)
class ByAccuracy(Test):
    """The primary contrast with experts defined by accuracy, and how many `observers` each has."""

    observers: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Results:
    """What analysis.json holds. A measure is a source's score, or one of `people`.

    Attributes:
        observers: How many each group has.
        images: How many each label has.
        agreement: By source and then by metric, the mean over all trials.
        means: By measure, the mean of each group and label, under keys like "expert, lesion".
        people: The names of the measures that concern the observers alone.
        secondary_tests: How many tests Holm's correction covers.
    """

    format: int
    synthetic: bool
    observers: dict[str, int]
    images: dict[str, int]
    formula: str
    primary: Primary
    primary_by_accuracy: ByAccuracy | None
    agreement: dict[str, dict[str, MeanScore]]
    means: dict[str, dict[str, float]]
    contrasts: Contrasts
    people: list[str]
    secondary_tests: int
    learning: Learning | None
    outcomes: list[OutcomeScore]
    ranking: list[Standing]
    account: Account


@dataclass(frozen=True)
class Analysis:
    """The results, with the scores and the levels that they came from."""

    scores: Scores
    factors: Factors
    results: Results


def choose_factors(study: Study, question: Question) -> tuple[pd.Series, pd.Series, Factors]:
    """Each observer's group, each image's label, and the levels to compare."""
    groups = labelling.observer_groups(study, question.count_own_vote)
    has_looked = groups.index.isin(study.fixations["observer"])
    paired, names = two_groups(groups[has_looked], question.experts)
    labels = labelling.image_labels(study)
    factors = Factors.of(names, labels[study.fixations["image"].unique()])
    factors.require(question.contrast)
    return paired.reindex(groups.index, fill_value=names[1]), labels, factors


def analyse(study: Study, folders: Sequence[Path], question: Question) -> Analysis:
    """Score the maps in `folders`, and compare the scores between groups and between labels."""
    groups, labels, factors = choose_factors(study, question)
    series = find_maps(folders, study, epochs_of=question.method or "")
    _require_method(series, question.method, folders[0])
    scores = score_study(study, series, groups, labels, FAST_METRICS)
    if factors.labels:  # an image with no label, such as a tied vote, enters no model of labels
        scores.trials["label"] = scores.trials["label"].replace("", np.nan)
    return Analysis(scores, factors, _results(scores, factors, question))


def _require_method(all_series: list[MapSeries], method: str | None, folder: Path) -> None:
    first_network = all_series[0].network
    methods = dict.fromkeys(s.method for s in all_series if s.network == first_network)
    if method not in (None, *methods):
        raise UserError(f"--method: {folder} has no '{method}' maps. It has {listed(methods)}.")


def _results(scores: Scores, factors: Factors, question: Question) -> Results:
    trials, metric = scores.trials, question.metric
    source = next(
        name
        for name, positions in scores.sources.items()
        if question.method in (None, scores.series[positions[0]].method)
    )
    people = {
        "distance to the centre, px": trials["centre_distance_px"].to_numpy(),
        "dispersion, px": trials["dispersion_px"].to_numpy(),
        "agreement with own group": scores.of(PEERS, metric),
        "agreement with the other group": scores.of(OTHER_GROUP, metric),
    }
    measures = {name: scores.of(name, metric) for name in (*scores.sources, CENTRE)} | people
    contrasts = {name: compare_groups(trials, values, factors) for name, values in measures.items()}
    primary = contrasts[source][question.contrast]
    learning = learning_trends(scores, factors, metric)
    contrasts, learning, secondary_tests = _with_holm(contrasts, learning, primary)
    return Results(
        format=FORMAT_VERSION,
        synthetic=scores.study.synthetic,
        observers=trials.groupby("group")["observer"].nunique().to_dict(),
        images=trials.groupby("label")["image"].nunique().to_dict(),
        formula=factors.formula(),
        primary=Primary(source, metric, question.contrast, primary),
        primary_by_accuracy=_by_accuracy(scores, measures[source], factors, question),
        agreement={
            name: {fast: scores.mean(name, fast) for fast in FAST_METRICS}
            for name in (*scores.sources, *scores.of_baselines)
        },
        means={name: _cell_means(trials, values) for name, values in measures.items()},
        contrasts=contrasts,
        people=list(people),
        secondary_tests=secondary_tests,
        learning=learning,
        outcomes=scores_by_outcome(scores, metric),
        ranking=rank_readers(scores, question.count_own_vote),
        account=account_for(scores),
    )


def _with_holm(
    contrasts: Contrasts, learning: Learning | None, primary: Contrast
) -> tuple[Contrasts, Learning | None, int]:
    """Correct every test but the primary one as one family. Also gives the family's size."""
    secondary = [test for tests in contrasts.values() for test in tests.values()]
    trends = learning.trends if learning else []
    p_values = [test.p for test in (*secondary, *trends) if test is not primary]
    corrected = iter(holm(p_values))
    contrasts = {
        measure: {
            name: test if test is primary else replace(test, p_holm=next(corrected))
            for name, test in tests.items()
        }
        for measure, tests in contrasts.items()
    }
    if learning:
        learning = replace(learning, trends=[replace(t, p_holm=next(corrected)) for t in trends])
    return contrasts, learning, int(np.isfinite(p_values).sum())


def _cell_means(trials: pd.DataFrame, values: np.ndarray) -> dict[str, float]:
    means = trials.assign(score=values).groupby(["label", "group"])["score"].mean()
    return {
        f"{group}, {label}" if label else group: mean
        for (label, group), mean in means.to_dict().items()
    }


def _by_accuracy(
    scores: Scores, values: np.ndarray, factors: Factors, question: Question
) -> ByAccuracy | None:
    """The primary contrast under the thesis's rule for experts, to show beside declared groups."""
    study, trials = scores.study, scores.trials
    if study.answers is None or not labelling.groups_are_declared(study):
        return None
    by_rule = labelling.grade_observers(study, question.count_own_vote)["group"]
    regrouped = trials.assign(group=by_rule[trials["observer"]].to_numpy())
    sizes = regrouped.groupby("group")["observer"].nunique()
    if len(sizes) < 2 or sizes.min() < 2:
        return None
    levels = Factors((labelling.EXPERT, labelling.NOVICE), factors.labels)
    test = one_contrast(regrouped, values, levels, question.contrast)
    return ByAccuracy(**asdict(test), observers=sizes.to_dict())
