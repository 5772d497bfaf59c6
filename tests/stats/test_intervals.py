"""Coverage in small seeded simulations. benchmarks/coverage.py runs them at full size."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from interval_designs import DESIGNS, METRICS
from scipy import optimize, stats
from sklearn.metrics import roc_auc_score

from crohnlab.stats.classification import binary_metrics
from crohnlab.stats.jackknife import defined_mean, estimate, mean_of, paired_difference
from crohnlab.stats.reweighting import UNSEEN_COUNT, plausible_range
from crohnlab.stats.roc import auroc

SEEDS = st.integers(0, 100_000)


def uneven_study(rng):
    """Groups of very different sizes and accuracies, where a standard error misbehaves most."""
    groups = rng.integers(5, 25)
    codes = np.arange(groups).repeat(rng.lognormal(2, 1.3, groups).astype(int) + 2)
    positive = rng.random(len(codes)) < rng.beta(2, 3, groups)[codes]
    right = rng.random(len(codes)) < rng.beta(rng.choice([1, 3, 20]), 0.5, groups)[codes]
    return positive, ((right == positive) + rng.random(len(codes))) / 2, codes


@pytest.mark.parametrize("design", ["cross-validated", "skewed", "one hard patient in 20"])
def test_intervals_cover_and_paired_tests_hold_their_level_with_20_patients(design):
    rng, covered, rejected = np.random.default_rng(0), [], []
    for study in range(200):
        first, second, truth = DESIGNS[design](rng, 20)
        name = METRICS[study % len(METRICS)]
        interval = estimate(first[name])
        covered.append(interval.low <= truth[name] <= interval.high)
        rejected += [paired_difference([first[key]], [second[key]]).p < 0.05 for key in METRICS]
    assert np.mean(covered) >= 0.93
    assert np.mean(rejected) <= 0.07


def test_on_ordinary_data_intervals_are_little_wider_than_the_jackknifes():
    rng = np.random.default_rng(0)
    models = [DESIGNS["ordinary"](rng, 20)[0] for _ in range(20)]
    for name in METRICS:
        intervals = [estimate(model[name]) for model in models]
        usual = [2 * stats.t.ppf(0.975, 19) * model[name].variance ** 0.5 for model in models]
        assert 1 < np.median([i.high - i.low for i in intervals]) / np.median(usual) < 1.5


@settings(max_examples=40)
@given(SEEDS)
@example(147)  # an error that changes how many rows are flagged
def test_one_more_error_never_raises_a_lower_bound(seed):
    rng = np.random.default_rng(seed)
    positive, scores, codes = uneven_study(rng)
    right = np.flatnonzero((scores > 0.5) == positive)
    worse = scores.copy()
    spoiled = rng.permutation(right)[:1]
    worse[spoiled] = 1 - worse[spoiled]
    before, after = (binary_metrics(positive, s > 0.5, s, codes) for s in (scores, worse))
    for name in (*METRICS, "balanced_accuracy", "precision"):
        old, new = estimate(before[name]), estimate(after[name])
        assert not new.low > old.low + 1e-6, name
        assert not new.high > old.high + 1e-6, name
        assert np.isnan(old.low) or 0 <= old.low <= old.value <= old.high <= 1


def test_the_first_error_barely_moves_a_perfect_scores_interval():
    frames = np.arange(2000)
    perfect, one_error = (estimate(mean_of(frames % 20, frames >= errors)) for errors in (0, 1))
    assert perfect.high == 1
    assert perfect.low - 0.001 < one_error.low < perfect.low < 0.95


@pytest.mark.parametrize("right", [10, 17, 20])
def test_with_one_row_a_patient_it_is_close_to_the_exact_binomial_interval(right):
    interval = estimate(mean_of(np.arange(20), np.arange(20) < right))
    exact = stats.binomtest(right, 20).proportion_ci()
    assert (interval.low, interval.high) == pytest.approx(exact, abs=0.04)


def test_a_rare_class_held_mostly_by_one_patient_gets_a_usable_interval():
    rng = np.random.default_rng(0)
    codes = np.append(np.arange(20).repeat(150), np.arange(5).repeat([110, 8, 6, 4, 2]))
    positive = np.arange(len(codes)) >= 3000
    scores = rng.normal(size=len(codes)) + positive * np.where(codes == 0, 3.2, 1.2)
    interval = estimate(auroc(positive, scores, codes))
    assert interval.value > 0.95
    assert interval.low > 0.5


@settings(max_examples=10)
@given(SEEDS)
def test_the_reweighted_auroc_equals_scikit_learns_with_the_unseen_rows_added(seed):
    rng = np.random.default_rng(seed)
    positive, scores, codes = uneven_study(rng)
    positive[:2], scores = [True, False], scores.round(1)
    area = auroc(positive, scores, codes).reweightable
    weights = rng.gamma(1, size=codes.max() + 2)
    row_weights = np.append(weights[codes], weights[-1] * area.unseen)
    for unseen, its_scores in ((0, [-1, 2]), (1, [2, -1])):
        truth, ranked = np.append(positive, [True, False]), np.append(scores, its_scores)
        expected = roc_auc_score(truth, ranked, sample_weight=row_weights)
        assert area.at(weights, unseen)[0] == pytest.approx(expected)


def test_the_lower_end_equals_a_general_optimisers():
    positive, scores, codes = uneven_study(np.random.default_rng(3))
    counts = np.append(np.ones(codes.max() + 1), UNSEEN_COUNT)

    def slack(logs):
        factors = np.exp(logs) * counts.sum() / (counts @ np.exp(logs))
        return 2**2 + 2 * counts @ np.log(factors)

    for metric in (auroc(positive, scores, codes), mean_of(codes, (scores > 0.5) == positive)):
        reference = optimize.minimize(
            lambda logs, figure=metric.reweightable: figure.at(counts * np.exp(logs), 0)[0],
            np.zeros(len(counts)),
            constraints={"type": "ineq", "fun": slack},
            tol=1e-10,
        )
        low, _ = plausible_range(metric.reweightable, len(counts) - 1, (0, 1), 2)
        assert low == pytest.approx(reference.fun, abs=1e-5)


def test_unbounded_means_and_fixed_models_get_students_t():
    values, codes = np.random.default_rng(0).random((2, 20)), np.arange(20)
    interval = defined_mean(values[0], codes)
    expected = stats.ttest_1samp(values[0], 0).confidence_interval()
    assert (interval.low, interval.high) == pytest.approx(expected)
    sides = [[mean_of(codes, side)] for side in values]
    fixed = paired_difference(*sides, cross_validated=False)
    assert fixed.p == pytest.approx(stats.ttest_rel(*values).pvalue)
    assert paired_difference(*sides).p > fixed.p


def test_the_manuals_example_runs(capsys):
    page = (Path(__file__).parents[2] / "docs/intervals.md").read_text(encoding="utf-8")
    exec(page.split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out.startswith("1.0 0.8")
