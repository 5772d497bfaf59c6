"""Figures for patients and for subgroups, checked against scikit-learn and by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from crohnlab import api
from crohnlab.errors import UserError

PATIENT = np.arange(600) // 20
ILL = PATIENT % 3 == 0


@pytest.fixture
def frames():
    rng = np.random.default_rng(1)
    lesion = rng.random(600) < np.where(ILL, 0.5, 0.1)
    scores = 1 / (1 + np.exp(2 - 2.5 * lesion - rng.normal(size=600)))
    return pd.DataFrame(
        {
            "image": np.arange(600),
            "label": np.where(lesion, "lesion", "N"),
            "p_lesion": scores,
            "patient": PATIENT,
            "video": np.arange(600) // 10 % 2,
            "fold": PATIENT % 5 + 1,
            "diagnosis": np.where(ILL, "Crohn", "healthy"),
            "site": np.where(PATIENT < 15, "Nantes", "Rennes"),
            "age": 20 + 2 * PATIENT,
        }
    )


def values(figures, *names):
    return [figures[name]["value"] for name in names]


def refusal(*arguments, **options):
    with pytest.raises(UserError) as caught:
        api.evaluate(*arguments, **options)
    return str(caught.value)


def test_further_metrics_equal_scikit_learns(frames):
    result = api.evaluate(frames, specificity=0.8)
    truth, scores = frames["label"] == "lesion", frames["p_lesion"]
    false_rates, true_rates, _ = metrics.roc_curve(truth, scores, drop_intermediate=False)
    assert values(
        result["binary"], "npv", "mcc", "average_precision", "sensitivity_at_specificity"
    ) == pytest.approx(
        [
            metrics.precision_score(~truth, scores < 0.5),
            metrics.matthews_corrcoef(truth, scores >= 0.5),
            metrics.average_precision_score(truth, scores),
            true_rates[false_rates <= 0.2].max(),
        ]
    )
    [half] = [point for point in result["decision_curve"] if point["threshold"] == 0.5]
    assert half["model"]["value"] == pytest.approx(np.mean((scores >= 0.5) * (2 * truth - 1)))
    assert "Sensitivity at 80% specificity" in str(result)


def test_each_folds_threshold_comes_from_the_other_folds(frames):
    point = api.evaluate(frames, sensitivity=1)["operating_point"]
    lesions = frames[frames["label"] == "lesion"]
    lowest = {str(k): lesions["p_lesion"][lesions["fold"] != k].min() for k in range(1, 6)}
    assert point["thresholds"] == pytest.approx(lowest)
    assert point["binary"]["sensitivity"]["value"] < 1  # the lowest lesion is missed in its fold
    assert "fold column" in refusal(frames.drop(columns="fold"), sensitivity=0.9)


@pytest.mark.parametrize(
    ("aggregate", "cutoff", "score"),
    [
        ("max", 0.8, lambda scores: scores.max()),
        ("top3", 0.6, lambda scores: scores.nlargest(3).mean()),
        ("share", 0.25, lambda scores: (scores >= 0.5).mean()),
    ],
)
def test_patients_are_scored_against_their_diagnosis(frames, aggregate, cutoff, score):
    options = {"truth": "diagnosis", "aggregate": aggregate, "cutoff": cutoff}
    figures = api.evaluate(frames, per="patient", **options)["per_patient"]
    scores, ill = frames.groupby("patient")["p_lesion"].apply(score), ILL[::20]
    assert (figures["n"], figures["positives"]) == (30, 10)
    assert values(figures, "auroc", "sensitivity", "specificity") == pytest.approx(
        [
            metrics.roc_auc_score(ill, scores),
            (scores[ill] >= cutoff).mean(),
            (scores[~ill] < cutoff).mean(),
        ]
    )


def test_videos_belong_to_their_patients_and_the_truth_defaults_to_the_labels(
    cli, frames, tmp_path
):
    frames.to_csv(path := tmp_path / "p.csv", index=False)
    figures = cli("evaluate", path, "--per", "video")["per_patient"]
    videos = frames.assign(lesion=frames["label"] == "lesion").groupby(["patient", "video"]).max()
    assert (figures["unit"], figures["n"]) == ("video", 60)
    assert figures["specificity"]["value"] == (videos["p_lesion"][~videos["lesion"]] < 0.5).mean()


def test_diagnoses_as_people_write_them(frames):
    def positives(diagnosis, truth="diagnosis"):
        given = frames.assign(diagnosis=diagnosis)
        figures = api.evaluate(given, per="patient", truth=truth)["per_patient"]
        return figures["positives"], figures["left_out"]

    assert positives(ILL) == positives(ILL.astype(int)) == (10, 0)
    assert positives(frames["diagnosis"].where(frames.index % 20 == 0, "")) == (10, 0)
    assert positives(frames["diagnosis"].mask(PATIENT < 2, "NA")) == (9, 2)
    three = frames["diagnosis"].mask(PATIENT == 1, "UC")
    assert positives(three, "diagnosis=crohn,uc") == (11, 0)
    for unclear in (three, ILL + 1):
        with pytest.raises(UserError, match="--truth 'diagnosis="):
            positives(unclear)
    with pytest.raises(UserError, match="both positive and negative for 0"):
        positives(frames["diagnosis"].mask(frames.index == 3, "healthy"))


def test_diagnoses_may_be_in_a_table_of_patients(frames):
    options = {"per": "patient", "truth": "diagnosis"}
    expected = api.evaluate(frames, **options)["per_patient"]
    patients = pd.DataFrame(
        {"Patient ID": [f"{n:03}" for n in range(30)], "Diagnosis": frames.pop("diagnosis")[::20]}
    )
    assert (
        api.evaluate(frames, labels=patients, **options)["per_patient"]["auroc"]
        == expected["auroc"]
    )


def test_patient_options_that_cannot_work(frames):
    assert "Add --per" in refusal(frames, truth="diagnosis")
    assert "top5" in refusal(frames, per="patient", aggregate="top0")
    assert "--columns video=" in refusal(frames.drop(columns="video"), per="video")


def test_several_columns_with_numbers_in_bins(cli, frames, tmp_path):
    frames.assign(age=frames["age"].mask(PATIENT == 29)).to_csv(path := tmp_path / "p.csv")
    result = cli("evaluate", path, "--by", "site", "--by", "Age:40,60")
    assert {name: subset["groups"] for name, subset in result["by"].items()} == {
        "site=Nantes": 15,
        "site=Rennes": 15,
        "age=under 40": 10,
        "age=40 to under 60": 10,
        "age=60 and over": 9,
        "age=(empty)": 1,
    }
    assert result["by_tests"]["age"]["accuracy"]["compared"] == 3
    quartiles = api.evaluate(frames, by="age")["by"]
    assert [subset["groups"] for subset in quartiles.values()] == [8, 7, 7, 8]
    assert len(api.evaluate(frames, by="age:each")["by"]) == 30
    assert len(api.evaluate(frames, by="patient")["by"]) == 30
    assert "age:40,60" in refusal(frames, by="age:old")
    assert "age:each" in refusal(frames.astype(str).replace({"age": {"78": ">77"}}), by="age")


def test_a_planted_difference_between_sites_is_found(frames):
    same = api.evaluate(frames, by="site")["by_tests"]["site"]
    worse = (frames["site"] == "Rennes") & (frames["label"] == "N")
    frames.loc[worse, "p_lesion"] **= 0.3
    planted = api.evaluate(frames, by="site")["by_tests"]["site"]
    assert planted["specificity"]["p_holm"] < 0.001 < 0.05 < same["specificity"]["p"]
    assert planted["sensitivity"]["p"] == same["sensitivity"]["p"]
