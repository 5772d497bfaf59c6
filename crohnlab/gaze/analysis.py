"""The thesis's chapter 4: does a network look where experts look, and more so as it learns?"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.errors import UserError, listed
from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.gaze import labels as labelling
from crohnlab.gaze.learning import learning_trends
from crohnlab.gaze.map_sources import find_maps
from crohnlab.gaze.metrics import FAST_METRICS
from crohnlab.gaze.models import (
    GROUP,
    Factors,
    compare_groups,
    mean_score,
    one_contrast,
    two_groups,
)
from crohnlab.gaze.network_answers import grade_networks, scores_by_outcome
from crohnlab.gaze.scoring import CENTRE, OTHER_GROUP, PEERS, Scores, score_study
from crohnlab.gaze.study import Study
from crohnlab.stats.significance import holm


@dataclass(frozen=True)
class Question:
    """The primary contrast, which is fixed before the data is seen."""

    method: str | None = None  # by default, the first of the first source
    metric: str = "nss"
    contrast: str = GROUP
    experts: str | None = None
    count_own_vote: bool = False


@dataclass
class Analysis:
    study: Study
    scores: Scores
    factors: Factors
    results: dict[str, Any]


def choose_factors(study: Study, question: Question) -> tuple[pd.Series, pd.Series, Factors]:
    """Each observer's group and each image's label, and the levels to compare."""
    groups = labelling.observer_groups(study, question.count_own_vote)
    looked = groups.index.isin(study.fixations["observer"])
    paired, names = two_groups(groups[looked], question.experts)
    labels = labelling.image_labels(study)
    factors = Factors.of(names, labels[study.fixations["image"].unique()])
    factors.require(question.contrast)
    return paired.reindex(groups.index, fill_value=names[1]), labels, factors


def analyse(study: Study, sources: Sequence[Path], question: Question) -> Analysis:
    groups, labels, factors = choose_factors(study, question)
    series = find_maps(sources, study, epochs_of=question.method or "")
    methods = list(dict.fromkeys(one.method for one in series if one.network == series[0].network))
    if question.method not in (None, *methods):
        raise UserError(
            f"--method: {sources[0]} has no '{question.method}' maps. It has {listed(methods)}."
        )
    scores = score_study(study, series, groups, labels, FAST_METRICS)
    if factors.labels:  # an image with no label, such as a tied vote, enters no model of labels
        scores.trials["label"] = scores.trials["label"].replace("", np.nan)
    trials, metric = scores.trials, question.metric
    source = next(
        name
        for name, at in scores.sources().items()
        if question.method in (None, series[at[0]].method)
    )

    measures = {name: scores.of(name, metric) for name in (*scores.sources(), CENTRE)}
    people = {
        "distance to the centre, px": trials["centre_distance_px"].to_numpy(),
        "dispersion, px": trials["dispersion_px"].to_numpy(),
        "agreement with own group": scores.of(PEERS, metric),
        "agreement with the other group": scores.of(OTHER_GROUP, metric),
    }
    contrasts = {
        name: compare_groups(trials, values, factors)
        for name, values in (measures | people).items()
    }
    primary = contrasts[source][question.contrast]
    learning = learning_trends(scores, factors, labels, metric)
    secondary = [
        test for tests in contrasts.values() for test in tests.values() if test is not primary
    ]
    secondary += learning["trends"] if learning else []
    for test, p in zip(secondary, holm([test["p"] for test in secondary]), strict=True):
        test["p_holm"] = p

    grades = (
        None if study.answers is None else labelling.grade_observers(study, question.count_own_vote)
    )
    results = {
        "format": FORMAT_VERSION,
        "synthetic": study.synthetic,
        "observers": trials.groupby("group")["observer"].nunique().to_dict(),
        "images": trials.groupby("label")["image"].nunique().to_dict(),
        "formula": factors.formula(),
        "primary": {"source": source, "metric": metric, "contrast": question.contrast, **primary},
        "primary_by_accuracy": _by_accuracy(
            study, grades, trials, measures[source], factors, question
        ),
        "agreement": {
            name: {one: mean_score(trials, scores.of(name, one)) for one in FAST_METRICS}
            for name in (*scores.sources(), *scores.of_baselines)
        },
        "means": {
            name: _cell_means(trials, values) for name, values in (measures | people).items()
        },
        "contrasts": contrasts,
        "people": list(people),
        "secondary_tests": sum(np.isfinite(test["p"]) for test in secondary),
        "learning": learning,
        "outcomes": scores_by_outcome(scores, labels, metric),
        "ranking": rank_by_accuracy(grades, groups, scores, labels),
        "account": scores.account(study) | {"unlabelled_images": int((labels == "").sum())},
    }
    return Analysis(study, scores, factors, results)


def _cell_means(trials: pd.DataFrame, values: np.ndarray) -> dict[str, float]:
    means = trials.assign(score=values).groupby(["label", "group"])["score"].mean()
    return {", ".join(filter(None, cell[::-1])): mean for cell, mean in means.to_dict().items()}


def _by_accuracy(
    study: Study,
    grades: pd.DataFrame | None,
    trials: pd.DataFrame,
    values: np.ndarray,
    factors: Factors,
    question: Question,
) -> dict[str, Any] | None:
    """The primary contrast under the thesis's rule for experts, beside the declared groups."""
    if grades is None or (study.observers["group"] == "").all():
        return None
    regrouped = trials.assign(group=grades["group"][trials["observer"]].to_numpy())
    sizes = regrouped.groupby("group")["observer"].nunique()
    if len(sizes) < 2 or sizes.min() < 2:
        return None
    by_rule = Factors((labelling.EXPERT, labelling.NOVICE), factors.labels)
    return one_contrast(regrouped, values, by_rule, question.contrast) | {
        "observers": sizes.to_dict()
    }


def rank_by_accuracy(
    grades: pd.DataFrame | None, groups: pd.Series, scores: Scores, labels: pd.Series
) -> list[dict[str, Any]]:
    rows = grade_networks(scores, labels)
    if grades is not None:
        rows += (
            grades.drop(columns="group")
            .assign(kind=groups)
            .reset_index(names="name")
            .to_dict("records")
        )
    return sorted(rows, key=lambda row: -np.nan_to_num(row["accuracy"]))
