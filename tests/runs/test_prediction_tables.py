"""Tables of predictions as other programs write them: their ids, labels and probabilities."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crohnlab import api
from crohnlab.errors import UserError

ROWS = np.arange(96)
PATIENTS = [f"P{row // 8}" for row in ROWS]


def table(**columns):
    scores = np.random.default_rng(0).uniform(0, 0.7, 96) + 0.3 * (ROWS % 2)
    images = [f"{row:03}.png" for row in ROWS]
    return pd.DataFrame(
        {"image": images, "label": ["normal", "lesion"] * 48, "p_lesion": scores} | columns
    )


def refusal(*arguments, **options):
    with pytest.raises(UserError) as caught:
        api.evaluate(*arguments, **options)
    return str(caught.value)


@pytest.fixture(scope="module")
def declared():
    return api.evaluate(table(patient=PATIENTS))


@pytest.mark.parametrize("name", ["Patient No", "case_id", "Study number"])
def test_an_undeclared_id_column_stops_until_it_is_named(declared, name):
    predictions = table(**{name: PATIENTS})
    assert f"--columns 'patient={name}'" in refusal(predictions)
    assert f"--columns 'patient={name}'" in refusal(predictions, by=name)
    assert api.evaluate(predictions, columns={"patient": name})["binary"] == declared["binary"]


@pytest.mark.parametrize(
    ("shape", "pattern"),
    [("{p}/{n}.png", "{patient}/*"), ("{p}_{n}.jpg", "{patient}_{frame}.*")],
)
def test_ids_in_paths_stop_until_a_pattern_reads_them(cli, tmp_path, shape, pattern):
    names = [shape.format(p=patient, n=row) for row, patient in enumerate(PATIENTS)]
    table(image=names).to_csv(path := tmp_path / "p.csv", index=False)
    assert f"--pattern '{pattern}'" in cli.error("evaluate", path)
    assert cli("evaluate", path, "--pattern", pattern)["groups"] == 12
    assert cli("evaluate", path, "--no-ids")["groups"] == 96


def test_an_option_that_suits_no_table_is_refused():
    predictions = table(patient=PATIENTS)
    assert "'expert 2'" in refusal(predictions, columns={"label": "expert 2"})
    assert "Did you mean 'patient'" in refusal(predictions, columns={"patients": "x"})
    assert "already have" in refusal(predictions, pattern="{patient}.png")
    other = table(case=PATIENTS, p_lesion=0.6)
    assert api.evaluate(predictions, other, columns={"patient": "case"})["comparison"]["n"] == 96


def test_padding_and_case_do_not_split_a_patient_and_na_is_none(declared):
    padded = [f"{row // 8:03}" if row % 8 < 4 else str(row // 8) for row in ROWS]
    result = api.evaluate(table(patient=padded))
    assert result["groups"] == 12
    assert result["binary"]["auroc"] == pytest.approx(declared["binary"]["auroc"])
    assert "is no id" in refusal(table(patient=["NA", "NA", *PATIENTS[2:]]))


def test_patients_in_several_folds_are_a_leak_that_follows_the_table(declared):
    leaky = table(patient=PATIENTS, fold=ROWS // 2 % 2 + 1)
    second_seed = leaky.assign(p_lesion=leaky["p_lesion"] ** 2)
    clean = table(patient=PATIENTS, fold=ROWS // 48)
    for result in (
        api.evaluate(leaky),
        api.evaluate([leaky, second_seed]),
        api.evaluate(clean, against=leaky)["comparison"],
    ):
        [leak] = result["leaks"]
        assert "12 patients are in more than one fold" in leak
        assert leak in result["notes"]
    assert api.evaluate(clean)["leaks"] == declared["leaks"] == []


def test_missing_labels_are_counted_and_are_not_lesions():
    labels = ["NA" if row % 4 == 0 else ["normal", "lesion"][row % 2] for row in ROWS]
    result = api.evaluate(table(label=labels))
    assert (result["n"], result["prevalence"]) == (72, 48 / 72)
    assert "Left out, with no label: 24 frames." in result["notes"]


def test_a_class_called_nc_is_a_class():
    predictions = pd.DataFrame(
        {"image": list("abc"), "label": ["NC", "CD", "UC"]}
        | dict(zip(("p_NC", "p_CD", "p_UC"), np.eye(3), strict=True))
    )
    result = api.evaluate(predictions, negative="NC")
    assert (result["n"], result["classes"]) == (3, ["NC", "CD", "UC"])


@pytest.mark.parametrize(
    ("others", "title"),
    [(("Pylorus", "Ulcer"), "Normal against Pylorus, Ulcer"), (("AU", "S"), "Lesion or normal")],
)
def test_only_lesions_are_called_lesions(others, title):
    names = ("Normal", *others)
    predictions = pd.DataFrame(np.eye(3)[ROWS % 3], columns=[f"p_{name}" for name in names])
    predictions = predictions.assign(image=ROWS, label=names * 32)
    text = str(api.evaluate(predictions, against=predictions))
    assert title in text
    assert ("lesion" in text.lower()) == ("Lesion" in title)


def test_one_score_of_any_name_against_crohn_labels(declared):
    predictions = table(patient=PATIENTS, label=["N", "S", "N", "AU"] * 24)
    predictions = predictions.rename(columns={"p_lesion": "score"})
    assert "--columns 'p_" in refusal(predictions)
    assert api.evaluate(predictions, columns={"p_lesion": "score"})["binary"] == declared["binary"]


def test_labels_and_ids_come_from_a_second_table(declared):
    predictions = table()
    labels = pd.DataFrame(
        {
            "filename": [
                f"set\\{p}\\{name}" for p, name in zip(PATIENTS, predictions["image"], strict=True)
            ],
            "class": predictions.pop("label"),
        }
    )[::-1]
    assert "--labels" in refusal(predictions)
    assert "--pattern" in refusal(predictions, labels=labels)
    options = {"pattern": "{patient}/*"}
    assert api.evaluate(predictions, labels=labels, **options)["binary"] == declared["binary"]
    partly = api.evaluate(predictions[2:], labels=labels[1:], **options)
    assert partly["n"] == 93
    assert "Not in the DataFrame: 1 image" in str(partly)
    assert "with no prediction: 2 images" in " ".join(partly["notes"])
    elsewhere = predictions.assign(image="other/" + predictions["image"])
    assert "Use the same names" in refusal(elsewhere, labels=labels)
    twice = pd.concat([labels, labels[:1].assign(**{"class": "normal"})])
    assert "listed again" in refusal(predictions, labels=twice, **options)


def test_columns_named_like_the_classes_include_one_that_no_frame_has():
    predictions = pd.DataFrame(
        {"image": ["a", "b"], "label": ["normal", "ulcer"], "loss": [1.5, 0.2]}
        | {"Normal": [0.7, 0.1], "Ulcer": [0.2, 0.3], "Polyp": [0.1, 0.6]}
    )
    assert api.evaluate(predictions)["confusion"] == [[1, 0, 0], [0, 0, 1], [0, 0, 0]]


def test_capsule_visions_files_give_the_organisers_figures(cli, reference):
    folder = reference / "public-tables"
    result = cli(
        "evaluate",
        folder / "capsule_vision_predictions.xlsx",
        "--labels",
        folder / "capsule_vision_test.xlsx",
        "--columns",
        "label=class_label",
    )
    figures = [
        result["multiclass"][m]["value"] for m in ("balanced_accuracy", "macro_auroc", "macro_f1")
    ]
    assert result["n"] == 4385
    assert figures == pytest.approx([0.3573, 0.8570, 0.2495], abs=5e-5)


def test_a_consensus_column_is_read_like_the_labels(declared):
    respelled = table(patient=PATIENTS, consensus=["N", "AU"] * 47 + ["", "NA"])
    assert api.evaluate(respelled)["against_consensus"]["n"] == 94
    assert api.evaluate(table(patient=PATIENTS, consensus=""))["binary"] == declared["binary"]


@settings(max_examples=10)
@given(
    st.permutations(range(96)),
    st.permutations(range(96)),
    st.sampled_from(["", "frames/", "C:\\data\\frames\\"]),
)
def test_no_order_of_rows_in_either_table_changes_a_figure(declared, first, second, folder):
    whole = table(patient=PATIENTS)
    labels = whole[["label", "patient"]].assign(image=folder + whole["image"])
    result = api.evaluate(whole[["image", "p_lesion"]].iloc[first], labels=labels.iloc[second])
    for name, estimate in declared["binary"].items():
        assert result["binary"][name] == pytest.approx(estimate, abs=1e-6)


def test_the_first_error_does_not_raise_the_auroc_interval_of_independent_frames():
    perfect = table(p_lesion=0.1 + 0.8 * (ROWS % 2))
    one_error = perfect.assign(p_lesion=perfect["p_lesion"].mask(ROWS == 1, 0.1))
    lows = [api.evaluate(rows)["binary"]["auroc"]["low"] for rows in (one_error, perfect)]
    assert lows[0] < lows[1]


@pytest.mark.parametrize(("name", "prefix"), [("cv_split", ""), ("Fold ID", ""), ("pli", "fold")])
def test_folds_under_another_name_still_show_a_leak(name, prefix):
    folds = [f"{prefix}{row % 4}" for row in range(96)]
    result = api.evaluate(table(patient=PATIENTS, **{name: folds}))
    assert "patients are in more than one fold" in result["leaks"][0]


def test_training_rows_are_not_scored_unasked():
    mixed = table(patient=PATIENTS, set=["train"] * 48 + ["test"] * 48)
    with pytest.raises(UserError, match="--by 'set'"):
        api.evaluate(mixed)
    assert api.evaluate(mixed, by="set")["by"]["test"]["n"] == 48


def test_unused_columns_are_named():
    wider = table(patient=PATIENTS, pli=[0, 1] * 48, site=["a"] * 48 + ["b"] * 48)
    assert "These columns were not used: pli." in api.evaluate(wider, by="site")["notes"]
