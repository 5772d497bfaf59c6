import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics as sk
from statsmodels.stats import inter_rater
from statsmodels.stats.contingency_tables import mcnemar as reference_mcnemar
from statsmodels.stats.multitest import multipletests

from crohnlab.stats import classification
from crohnlab.stats.calibration import fit_temperature, threshold_for_sensitivity, with_temperature
from crohnlab.stats.jackknife import estimate, group_codes, mean_of, paired_difference
from crohnlab.stats.kappa import cohen_kappa, fleiss_kappa
from crohnlab.stats.significance import holm, mcnemar

SEEDS = st.integers(0, 10_000)


@given(SEEDS)
def test_binary_metrics_equal_scikit_learn_with_each_group_left_out(seed):
    rng = np.random.default_rng(seed)
    positive, scores, codes = rng.random(60) < 0.5, rng.random(60).round(1), rng.permutation(60) % 4
    found = classification.binary_metrics(positive, scores >= 0.5, scores, codes)
    for position, kept in enumerate([codes >= 0, codes != 0, codes != 1]):
        truth, flags = positive[kept], scores[kept] >= 0.5
        expected = {
            "accuracy": sk.accuracy_score(truth, flags),
            "sensitivity": sk.recall_score(truth, flags),
            "specificity": sk.recall_score(~truth, ~flags),
            "precision": sk.precision_score(truth, flags),
            "f1": sk.f1_score(truth, flags),
            "balanced_accuracy": sk.balanced_accuracy_score(truth, flags),
            "auroc": sk.roc_auc_score(truth, scores[kept]),
            "brier": sk.brier_score_loss(truth, scores[kept]),
        }
        assert {name: one.values[position] for name, one in found.items()} == pytest.approx(
            expected
        )


@given(SEEDS)
def test_multiclass_metrics_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, scores, codes = np.arange(50) % 7 % 4, rng.dirichlet(np.ones(4), 50), np.arange(50)
    by_class = classification.class_metrics(truth, scores, codes)
    found = classification.multiclass_metrics(truth, scores, codes, by_class)
    top = scores.argmax(axis=1)
    assert [one.value for one in found.values()] == pytest.approx(
        [
            sk.accuracy_score(truth, top),
            sk.balanced_accuracy_score(truth, top),
            sk.f1_score(truth, top, average="macro"),
            sk.roc_auc_score(truth, scores, multi_class="ovr"),
        ]
    )


@given(SEEDS)
def test_kappas_equal_statsmodels_and_scikit_learn(seed):
    answers, codes = np.random.default_rng(seed).integers(0, 4, (40, 3)), np.arange(40)
    votes = inter_rater.aggregate_raters(answers, 4)[0]
    assert fleiss_kappa(votes, codes)["value"] == pytest.approx(inter_rater.fleiss_kappa(votes))
    for weights in (None, "quadratic"):
        expected = sk.cohen_kappa_score(*answers.T[:2], labels=range(4), weights=weights)
        assert cohen_kappa(*answers.T[:2], 4, codes, bool(weights))["value"] == pytest.approx(
            expected
        )


@given(SEEDS)
def test_holm_and_mcnemar_equal_statsmodels(seed):
    rng = np.random.default_rng(seed)
    p = rng.random(6) ** 3
    assert holm([*p, np.nan]) == pytest.approx(
        [*multipletests(p, method="holm")[1], np.nan], nan_ok=True
    )
    a, b = rng.random((2, 30)) < 0.7
    assert mcnemar(a, b)["p"] == pytest.approx(reference_mcnemar(sk.confusion_matrix(a, b)).pvalue)


def test_a_perfect_score_is_not_certain_and_four_groups_give_no_interval():
    found = estimate(mean_of(np.arange(20), np.ones(20)))
    assert (found["low"], found["high"]) == pytest.approx(stats.binomtest(20, 20).proportion_ci())
    assert np.isnan(estimate(mean_of(np.arange(20) % 4, np.arange(20) < 9))["low"])


def test_bundling_many_groups_keeps_the_standard_error():
    values = np.random.default_rng(0).random(30_000)
    assert mean_of(group_codes(np.arange(30_000)), values).variance ** 0.5 == pytest.approx(
        stats.sem(values), rel=0.05
    )


def test_temperature_and_threshold():
    rng = np.random.default_rng(0)
    honest = special.softmax(rng.normal(0, 2, (5000, 3)), axis=1)
    truth = (honest.cumsum(axis=1) < rng.random((5000, 1))).sum(axis=1)
    assert fit_temperature(truth, with_temperature(honest, 1 / 2.5)) == pytest.approx(2.5, rel=0.08)
    assert threshold_for_sensitivity(np.ones(20, bool), np.arange(20.0), 0.9) == 2


def clustered_study(rng, clusters):
    """Clusters of unequal size, prevalence and difficulty. Gives a maker of equally good models."""
    codes = np.arange(clusters).repeat(rng.lognormal(3.4, 0.6, clusters).astype(int) + 2)
    positive = rng.random(len(codes)) < rng.beta(2, 3, clusters)[codes]
    shared = rng.normal(0, 0.4, (clusters, 2))[codes, positive.astype(int)]

    def model(shift=0.0):
        own = rng.normal(0, 0.3, (clusters, 2))[codes, positive.astype(int)]
        latent = (
            (1 + shift) * np.where(positive, 1, -1)
            + shared
            + own
            + rng.normal(0, 0.75**0.5, len(codes))
        )
        return classification.binary_metrics(positive, latent >= 0, special.expit(latent), codes)

    return model


@pytest.mark.parametrize("clusters", [20, 60])
def test_intervals_cover_and_paired_tests_hold_their_level(clusters):
    rng, right = np.random.default_rng(clusters), stats.norm.cdf(1)
    truths = {
        "accuracy": right,
        "sensitivity": right,
        "specificity": right,
        "auroc": stats.norm.cdf(2**0.5),
    }
    truths["f1"] = 0.8 * right / (0.4 + 0.4 * right + 0.6 * (1 - right))
    covered, rejected = [], []
    for _ in range(1000):
        model = clustered_study(rng, clusters)
        first, second = model(), model()
        intervals = {name: estimate(first[name]) for name in truths}
        covered.append(
            [
                intervals[name]["low"] <= truth <= intervals[name]["high"]
                for name, truth in truths.items()
            ]
        )
        rejected.append(
            [paired_difference([first[name]], [second[name]])["p"] < 0.05 for name in truths]
        )
    coverage, level = np.mean(covered, axis=0), np.mean(rejected, axis=0)
    print(f"{clusters} clusters, {list(truths)}: coverage {coverage}, false rejections {level}")
    assert ((coverage >= 0.92) & (coverage <= 0.98)).all()
    assert ((level >= 0.03) & (level <= 0.07)).all()


def test_lucky_seeds_do_not_pass_for_a_better_recipe():
    rng, rejected = np.random.default_rng(0), []
    for _ in range(300):
        model = clustered_study(rng, 30)
        sides = [[model(rng.normal(0, 0.2))["accuracy"] for _ in range(4)] for _ in range(2)]
        rejected.append(
            [paired_difference(*one)["p"] < 0.05 for one in (sides, [s[:1] for s in sides])]
        )
    with_seeds, with_one = np.mean(rejected, axis=0)
    print(f"false rejections: {with_seeds} with four seeds, {with_one} with one")
    assert with_seeds < 0.09 < 0.3 < with_one
