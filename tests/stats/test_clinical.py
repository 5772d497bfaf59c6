import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from sklearn import metrics as sk

from crohnlab.stats.clinical import clinical_metrics, decision_curve
from crohnlab.stats.jackknife import estimate, mean_of
from crohnlab.stats.subgroups import subgroup_test


def study(seed, rows=300, groups=20):
    rng = np.random.default_rng(seed)
    positive, codes = rng.random(rows) < 0.4, np.arange(rows) % groups
    latent = 2 * positive - 1 + rng.normal(0, 0.5, groups)[codes] + rng.normal(size=rows)
    return positive, special.expit(latent).round(2).clip(0.01, 0.99), codes


def references(positive, scores):
    flagged, log_odds, truth = scores >= 0.5, special.logit(scores), positive.astype(float)
    false_rates, true_rates, _ = sk.roc_curve(positive, scores, drop_intermediate=False)
    shift = sm.GLM(truth, np.ones(len(truth)), sm.families.Binomial(), offset=log_odds).fit()
    return {
        "npv": sk.precision_score(~positive, ~flagged),
        "mcc": sk.matthews_corrcoef(positive, flagged),
        "average_precision": sk.average_precision_score(positive, scores),
        "sensitivity_at_specificity": true_rates[false_rates <= 0.1 + 1e-9].max(),
        "calibration_slope": sm.Logit(truth, sm.add_constant(log_odds)).fit(disp=0).params[1],
        "calibration_intercept": shift.params[0],
    }


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_values_equal_scikit_learn_and_statsmodels(seed):
    positive, scores, codes = study(seed)
    metrics = clinical_metrics(positive, scores >= 0.5, scores, codes)
    values = {name: metric.value for name, metric in metrics.items()}
    assert values == pytest.approx(references(positive, scores), abs=1e-6)


def test_errors_agree_with_refitting_without_each_group():
    positive, scores, codes = study(0, rows=2000)
    refits = [references(positive[codes != g], scores[codes != g]) for g in range(20)]
    for name, metric in clinical_metrics(positive, scores >= 0.5, scores, codes).items():
        error = np.sqrt(19 * np.var([refit[name] for refit in refits]))
        tolerance = (
            0.4 if name == "sensitivity_at_specificity" else 0.05
        )  # its refits move in steps
        assert metric.variance**0.5 == pytest.approx(error, rel=tolerance), name
        interval = estimate(metric)
        assert interval.low < interval.value < interval.high


@pytest.mark.parametrize("positives", [0, 10, 20])
def test_one_sided_or_separated_scores_give_no_slope(positives):
    positive = np.arange(20) < positives
    metrics = clinical_metrics(positive, positive, positive.astype(float), np.arange(20))
    intervals = {name: estimate(metric) for name, metric in metrics.items()}
    assert np.isnan(intervals["calibration_slope"].value)
    assert np.isnan(intervals["mcc"].value) == (positives != 10)


def test_net_benefit_by_hand():
    positive = np.array([True, True, False, False, False])
    scores = np.array([0.9, 0.1, 0.2, 0.6, 0.1])
    (point,) = decision_curve(positive, scores, np.arange(5), [0.2])
    assert (point.model.value, point.flag_all) == pytest.approx(((1 - 2 / 4) / 5, (2 - 3 / 4) / 5))


@pytest.mark.parametrize("within_patients", [False, True])
def test_subgroup_test_holds_its_level_and_sees_a_real_gap(within_patients):
    rng, codes = np.random.default_rng(0), np.arange(30).repeat(30)
    subgroup = np.arange(900) % 3 if within_patients else codes // 10

    def rejects(gap):
        right = rng.random(900) < rng.beta(16, 4, 30)[codes] - gap * (subgroup == 0)
        parts = [mean_of(codes[subgroup == k], right[subgroup == k]) for k in range(3)]
        return subgroup_test(parts).p < 0.05

    assert np.mean([rejects(0) for _ in range(300)]) <= 0.07
    assert np.mean([rejects(0.3) for _ in range(50)]) >= 0.8
