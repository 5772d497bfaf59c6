"""Choosing among recipes on validation, and the nested estimate, on simulated predictions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

from crohnlab.data.classes import Classes
from crohnlab.reporting.text import as_text
from crohnlab.runs import Predictions, Run, select_recipe
from crohnlab.runs.selection import Candidate, select_among, selection_tables

CLASSES = Classes(("N", "lesion"), "N")
FRAMES = np.arange(120)
# With four groups no time goes on intervals, which these tests do not look at.
TABLE = pd.DataFrame(
    {
        "image": FRAMES,
        "label": ["N", "lesion"] * 60,
        "group": FRAMES // 30,
        "fold": FRAMES // 60 + 1,
    }
)


def candidate(rng, skill=(1, 1)):
    """A run whose network of each fold is right with the probability ndtr(skill)."""

    def predict(rows, fold_skill):
        side = np.where(rows["label"] == "N", -1, 1)
        scores = special.expit(side * fold_skill + rng.normal(size=len(rows)))
        return Predictions(Path("run"), rows, np.column_stack([1 - scores, scores]), CLASSES)

    held = {fold: predict(TABLE[TABLE["fold"] != fold], skill[fold - 1]) for fold in (1, 2)}
    return Candidate(predict(TABLE, np.array(skill)[TABLE["fold"] - 1]), held)


def accuracy(predictions):
    return np.mean(predictions.flagged == predictions.positive)


def test_among_equal_recipes_the_nested_estimate_is_unbiased_and_the_best_test_figure_is_not():
    rng, studies = np.random.default_rng(0), 50
    nested, best = [], []
    for _ in range(studies):
        recipes = {name: [candidate(rng)] for name in "abcde"}
        nested.append(select_among(recipes, "accuracy").nested.figures.binary["accuracy"].value)
        best.append(max(accuracy(seeds[0].tested) for seeds in recipes.values()))
    truth = special.ndtr(1)
    standard_error = (truth * (1 - truth) / len(FRAMES) / studies) ** 0.5
    assert abs(np.mean(nested) - truth) < 2.5 * standard_error
    assert np.mean(best) - truth > 5 * standard_error


def test_each_fold_takes_its_own_winner_whatever_the_test_frames_say():
    rng = np.random.default_rng(1)
    first, second = candidate(rng, (3, 0)), candidate(rng, (0, 2))
    lucky = replace(candidate(rng, (0, 0)), tested=candidate(rng, (9, 9)).tested)
    selection = select_among({"first": [first], "second": [second], "lucky": [lucky]})
    assert selection.nested.winners == {"1": "first", "2": "second"}
    halves = first.tested.take(FRAMES < 60), second.tested.take(FRAMES >= 60)
    expected = np.mean([accuracy(half) for half in halves])
    assert selection.nested.figures.binary["accuracy"].value == pytest.approx(expected)
    assert selection.validation["first"]["accuracy"] == pytest.approx(
        np.mean([accuracy(held) for held in first.validation.values()])
    )
    assert "fold 1, first; fold 2, second" in " ".join(as_text(selection_tables(selection)).split())


def test_what_cannot_be_nested_says_why():
    rng = np.random.default_rng(2)
    plain, other = candidate(rng), candidate(rng)
    resplit = replace(other, tested=replace(other.tested, table=TABLE.assign(fold=FRAMES % 2 + 1)))
    selection = select_among({"a": [plain], "b": [resplit], "c": [replace(plain, validation={})]})
    assert (list(selection.validation), selection.nested) == (["a", "b"], None)
    assert "c can only be judged on test frames" in selection.notes[0]
    assert "different folds" in selection.notes[1]


def test_runs_are_read_from_their_folders(cli, run):
    selection = select_recipe({"a": [Run(run)], "b": [Run(run)]})
    pooled = cli("evaluate", run)["binary"]["auroc"]["value"]
    assert selection.nested.figures.binary["auroc"].value == pytest.approx(pooled)


def test_a_binary_and_a_multiclass_recipe_are_nested_as_lesion_or_normal():
    rng = np.random.default_rng(3)
    binary, finer = candidate(rng, (3, 0)), candidate(rng, (0, 2))
    normal, lesion = finer.tested.probabilities.T
    three_classes = replace(
        finer.tested,
        table=TABLE.assign(label=["N", "AU", "N", "S"] * 30),
        probabilities=np.column_stack([lesion / 2, normal, lesion / 2]),
        classes=Classes(("AU", "N", "S"), "N"),
    )
    mixed = select_among({"a": [binary], "b": [replace(finer, tested=three_classes)]})
    alike = select_among({"a": [binary], "b": [finer]})
    for name, estimate in alike.nested.figures.binary.items():
        assert mixed.nested.figures.binary[name].value == pytest.approx(estimate.value)
