import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crohnlab import api
from crohnlab.data.readers.readings import INDEPENDENT, read_readings
from crohnlab.errors import UserError

ROWS = np.arange(120)
VOCABULARIES = [("N", "E", "AU"), ("normal", "ulcer", "polyp"), ("cat", "dog", "eel"), "012"]
EXTRAS = {
    "Comments": np.where(ROWS % 3, "", "check"),
    "Remarks": [f"see frame {row}" if row % 2 else "normal" for row in ROWS],
    "record_id": ROWS + 1,
    "reading_complete": 2,
    "done": np.where(ROWS % 7, "N", "Y"),
    "sex": ROWS // 10 % 2,
    "Patient No": ROWS // 10,
    "confidence A": ROWS % 5 + 1,
    "confidence B": ROWS // 2 % 5 + 1,
    "empty": "",
}


def wide(labels=VOCABULARIES[1]):
    """Three readers, each of whom answers a tenth of the frames at random."""
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 120)
    answers = np.where(rng.random((3, 120)) < 0.1, rng.integers(0, 3, (3, 120)), truth)
    columns = dict(zip("ABC", np.array(list(labels))[answers], strict=True))
    return pd.DataFrame({"image": [f"f{row}.jpg" for row in ROWS], **columns})


def long(**names):
    return wide().melt("image", var_name="reader", value_name="label").rename(columns=names)


@settings(max_examples=40)
@given(st.sampled_from(VOCABULARIES), st.sets(st.sampled_from(list(EXTRAS)), max_size=4))
def test_another_column_never_counts_as_a_reader(labels, extras):
    table = wide(labels).assign(**{name: EXTRAS[name] for name in extras})
    try:
        readings = read_readings(table)
    except UserError as error:
        assert "--readers" in str(error)
        readings = read_readings(table, readers=["A", "B", "C"])
    assert readings.matrix(INDEPENDENT).columns.tolist() == ["A", "B", "C"]
    assert all(name in readings.notes[-1] for name in extras)


def test_columns_of_another_vocabulary_need_no_option():
    extras = {name: column for name, column in EXTRAS.items() if name not in ("done", "Patient No")}
    result = api.agreement(wide().assign(**extras), no_ids=True)
    assert result["fleiss_kappa"] == api.agreement(wide())["fleiss_kappa"]
    assert "counts as a reader: A, B, C." in str(result)


def test_a_records_number_and_status_leave_perfect_agreement(cli, tmp_path):
    rows = [
        f"{n + 1},f{n}.jpg,{label},{label},2" for n, label in enumerate(["normal", "ulcer"] * 2)
    ]
    header = "record_id,image,reader_a,reader_b,reading_complete"
    (tmp_path / "r.csv").write_text("\n".join([header, *rows]))
    result = cli("agreement", tmp_path / "r.csv")
    assert (result["readers"], result["fleiss_kappa"]["value"]) == (2, 1)


def test_the_user_says_which_columns_are_readers(cli, tmp_path):
    table = wide("012").assign(sex=EXTRAS["sex"], label="0").rename(columns={"A": "Dr A"})
    table.drop(columns="label").to_csv(tmp_path / "r.csv", index=False)
    assert "sex may or may not be a reader's" in cli.error("agreement", tmp_path / "r.csv")
    assert "--readers 'Dr A' B C." in cli.log
    table.to_csv(tmp_path / "r.csv", index=False)
    result = cli("agreement", tmp_path / "r.csv", "--readers", "dr a", "--readers", "B")
    assert result["readers"] == 2 and result["notes"] == [
        "These columns were not used: C, sex, label."
    ]


def test_a_reader_of_a_few_frames_or_with_a_slip_is_not_dropped():
    table = wide(VOCABULARIES[0]).assign(D=["AU", "", *[""] * 118], E=["N"] * 3 + [""] * 117)
    assert read_readings(table).matrix(INDEPENDENT).columns.tolist() == list("ABCDE")
    table.loc[5, "B"] = "AUU"
    assert "Only one reader wrote 'AUU'" in read_readings(table).notes[-1]
    with pytest.raises(UserError, match="row 5: label 'AUU' is not a known class"):
        read_readings(table, VOCABULARIES[0])


def test_na_is_no_answer_unless_it_is_a_class():
    table = wide().assign(C=lambda table: table["C"].mask(ROWS < 30, "NA"))
    readings = read_readings(table)
    assert len(readings.answers) == 330 and "30 answers are missing (NA)." in readings.notes
    assert len(read_readings(table, [*VOCABULARIES[1], "NA"]).answers) == 360


def test_a_label_studio_export(cli, tmp_path):
    choices = ["N", "AU", json.dumps({"choices": ["E", "S"]})]
    rows = [
        {"annotation_id": 2 * n + who, "annotator": who, "choice": choices[n % 3], "id": n}
        | {"image": f"/data/upload/1/0a1b2c3d-f{n}.jpg", "lead_time": n + who / 2}
        for n in range(6)
        for who in (1, 2)
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "r.csv", index=False)
    result = cli("agreement", tmp_path / "r.csv")
    assert (result["readers"], result["items"], result["fleiss_kappa"]["value"]) == (2, 6, 1)
    assert "read from the column choice" in result["notes"][0]
    labels = cli("labels", tmp_path / "r.csv", "--out", tmp_path / "l.csv")
    assert labels["versions"] == {"phase2": {"N": 2, "AU": 2, "S": 2}}


def test_a_long_table_under_its_own_names():
    names = {"image": "Bild", "reader": "Wer", "label": "Befund"}
    table, expected = long(**names), api.agreement(wide())["fleiss_kappa"]
    for given_roles, remedy in [(0, "image=NAME"), (1, "reader=NAME"), (2, "label=Befund")]:
        with pytest.raises(UserError, match=f"--columns {remedy}"):
            api.agreement(table, columns=dict(list(names.items())[:given_roles]))
    assert api.agreement(table.assign(label="x"), columns=names)["fleiss_kappa"] == expected
    with pytest.raises(UserError, match="no column named Befnd"):
        api.agreement(table, columns=names | {"label": "Befnd"})


@pytest.mark.parametrize(
    "cell", ["polyp;ulcer", "Polyp, ulcer", "ulcer + polyp", '["polyp", "ulcer"]']
)
def test_the_most_severe_of_several_findings_counts(cell):
    table = wide()
    table.loc[0, "A"] = cell
    readings = read_readings(table, VOCABULARIES[1])
    assert readings.matrix(INDEPENDENT).loc["f0.jpg", "A"] == "polyp"
    with pytest.raises(UserError, match="no order of severity"):
        read_readings(table)


def test_ids_under_any_name_give_the_intervals_of_a_patient_column():
    patients = [f"{row // 10:0{row % 3}}" for row in ROWS]  # 7, 07 and so on
    expected = api.agreement(wide().assign(patient=ROWS // 10))
    assert expected["fleiss_kappa"] != api.agreement(wide())["fleiss_kappa"]
    in_column = wide().assign(**{"Study number": patients})
    in_folders = wide().assign(image=[f"s{row // 10}/f{row}.jpg" for row in ROWS])
    for table, remedy, answer in [
        (in_column, "--columns 'patient=Study number'", {"columns": {"patient": "Study number"}}),
        (in_folders, "--pattern '{patient}/*'", {"pattern": "{patient}/*"}),
    ]:
        with pytest.raises(UserError) as refusal:
            api.agreement(table)
        assert remedy in str(refusal.value)
        assert api.agreement(table, **answer)["fleiss_kappa"] == pytest.approx(
            expected["fleiss_kappa"]
        )
        assert not api.agreement(table, no_ids=True)["grouped"]


def test_class_folders_are_not_taken_for_patients():
    table = wide()
    assert not api.agreement(table.assign(image=table["A"] + "/" + table["image"]))["grouped"]


def test_two_patients_frames_of_one_name_are_not_merged():
    with pytest.raises(UserError, match=r"image '0' stands under more than one patient"):
        read_readings(wide().assign(image=ROWS % 10, patient=ROWS // 10))


@pytest.mark.parametrize("verb", ["labels", "agreement"])
def test_out_replaces_only_the_verbs_own_file(cli, tmp_path, verb):
    readings, out = tmp_path / "r.csv", tmp_path / "manifest.csv"
    wide().to_csv(readings, index=False)
    out.write_text("mine")
    assert "--overwrite" in cli.error(verb, readings, "--out", out)
    assert out.read_text() == "mine"
    assert cli(verb, readings, "--out", out, "--overwrite") == cli(verb, readings, "--out", out)
    assert "overwrite the input" in cli.error(verb, readings, "--out", readings, "--overwrite")
