import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics as sk
from statsmodels.stats import inter_rater
from statsmodels.stats.contingency_tables import mcnemar as reference_mcnemar
from statsmodels.stats.multitest import multipletests

from crohnlab import stats as public
from crohnlab.errors import UserError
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
    metrics = classification.binary_metrics(positive, scores >= 0.5, scores, codes)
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
        assert {name: metric.values[position] for name, metric in metrics.items()} == pytest.approx(
            expected
        )


@given(SEEDS)
def test_multiclass_metrics_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, scores, codes = np.arange(50) % 7 % 4, rng.dirichlet(np.ones(4), 50), np.arange(50)
    by_class = classification.class_metrics(truth, scores, codes)
    metrics = classification.multiclass_metrics(truth, scores, codes, by_class)
    top = scores.argmax(axis=1)
    assert [metric.value for metric in metrics.values()] == pytest.approx(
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
    assert fleiss_kappa(votes, codes).value == pytest.approx(inter_rater.fleiss_kappa(votes))
    for weights in (None, "quadratic"):
        expected = sk.cohen_kappa_score(*answers.T[:2], labels=range(4), weights=weights)
        assert cohen_kappa(*answers.T[:2], 4, codes, bool(weights)).value == pytest.approx(expected)


@given(seed=SEEDS)
def test_holm_and_mcnemar_equal_statsmodels(monkeypatch, seed):
    monkeypatch.setattr("gc.collect", lambda: 0)  # statsmodels collects garbage on every call
    rng = np.random.default_rng(seed)
    p = rng.random(6) ** 3
    assert holm([*p, np.nan]) == pytest.approx(
        [*multipletests(p, method="holm")[1], np.nan], nan_ok=True
    )
    a, b = rng.random((2, 30)) < 0.7
    assert mcnemar(a, b)["p"] == pytest.approx(reference_mcnemar(sk.confusion_matrix(a, b)).pvalue)


def test_four_groups_give_no_interval():
    assert np.isnan(estimate(mean_of(np.arange(20) % 4, np.arange(20) < 9)).low)


def test_the_public_functions_take_plain_lists_and_names():
    assert public.fleiss_kappa([[3, 0], [2, 1], [0, 3], [0, 3]]).value == pytest.approx(23 / 35)
    assert public.cohen_kappa(["N", "N", "U", "U"], ["N", "U", "U", "U"]).value == 0.5
    rng = np.random.default_rng(0)
    truth, patients = [0, 1] * 50, [f"p{row // 10}" for row in range(100)]
    scores = (np.array(truth) + 2 * rng.random(100)) / 3
    area = public.binary_estimates(truth, scores, patients)["auroc"]
    assert area.low < area.value == pytest.approx(sk.roc_auc_score(truth, scores))
    gap = public.binary_differences(truth, scores, 1 - scores, patients)["auroc"]
    assert gap.value == pytest.approx(2 * area.value - 1)
    assert gap.p < gap.p_holm < 0.05


@pytest.mark.parametrize(
    "call",
    [
        lambda: public.fleiss_kappa([["N", "U"], ["U", "U"]]),
        lambda: public.fleiss_kappa([[1, 0], [2, 0]]),
        lambda: public.fleiss_kappa([[2, 0], [1, 1]], groups=["a", None]),
        lambda: public.cohen_kappa(["N", None], ["N", "U"]),
        lambda: public.cohen_kappa([0, 1], [0]),
        lambda: public.binary_estimates([1, 2], [0.1, 0.9]),
        lambda: public.binary_estimates([0, 1], [0.1, np.nan]),
        lambda: public.binary_estimates([0, 1], [0.1, 0.9], groups=["a"]),
    ],
)
def test_the_public_functions_refuse_what_they_would_misread(call):
    with pytest.raises(UserError):
        call()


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


def test_lucky_seeds_do_not_pass_for_a_better_recipe():
    rng, rejected = np.random.default_rng(0), []
    for _ in range(300):
        model = clustered_study(rng, 30)
        sides = [[model(rng.normal(0, 0.2))["accuracy"] for _ in range(4)] for _ in range(2)]
        rejected.append(
            [paired_difference(*pair).p < 0.05 for pair in (sides, [s[:1] for s in sides])]
        )
    with_seeds, with_one = np.mean(rejected, axis=0)
    print(f"false rejections: {with_seeds} with four seeds, {with_one} with one")
    assert with_seeds < 0.09 < 0.3 < with_one
