"""Ids wherever they are, and folds that keep them whole."""

import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from crohnlab.config.loading import load_config
from crohnlab.data.patterns import combined
from crohnlab.errors import UserError
from crohnlab.runs.frames import other_columns, with_columns
from crohnlab.runs.run import Run
from crohnlab.training.experiment import plan_experiment, save_experiment

CLEAR = "no leak between known patients"


def offered(error):
    return re.search(r"'(data\.[^']+)'", str(error.value))[1]


def plan(root, *settings):
    out = f"out={root.parent / 'run'}"
    return plan_experiment(load_config("demo", [f"data.root={root}", out, *settings]))


@pytest.mark.parametrize("name", ["Patient No", "case_id", "Study number"])
def test_an_id_under_another_name_stops_until_it_is_declared(audit, cohort, name):
    with pytest.raises(UserError, match=name) as error:
        audit(table=cohort.rename(columns={"patient": name}))
    declared = audit(offered(error))
    assert (declared["groups"], declared["verdict"]) == (12, CLEAR)
    denied = audit("data.ids=none")
    assert denied["verdict"] == "cannot tell"
    assert name in str(denied) and "no leak" not in str(denied)


@pytest.mark.parametrize(
    "layout",
    [
        "{label}/{patient}/{row}.png",
        "{label}/{patient}x_{row}.png",
        "a/{label}/{patient}/{row}.png",
    ],
)
def test_ids_in_folders_and_names(audit, root, frames, cohort, layout):
    frames(root, [layout.format(row=row, **cells) for row, cells in cohort.iterrows()])
    with pytest.raises(UserError) as error:
        audit()
    result = audit(offered(error))
    assert (result["groups"], result["verdict"]) == (12, CLEAR)
    assert result.counts == {"normal": 24, "ulcer": 24}


def test_a_column_that_is_named_must_exist(audit, cohort):
    with pytest.raises(UserError, match="no column named Case") as error:
        audit("data.columns.patient=Case", table=cohort)
    assert "columns.image" not in str(error.value)


def test_videos_in_names_that_span_the_official_folds(audit):
    names = [f"{video * 16}_{number}.jpg" for video in "abcdef" for number in (7, 500, 1007, 1500)]
    table = pd.DataFrame({"filename": names, "label": ["N", "S"] * 12, "fold": [0, 0, 1, 1] * 6})
    with pytest.raises(UserError, match="part of the file names"):
        audit("data.split=official", table=table)
    result = audit("data.split=official", "data.pattern={video}_{frame}.jpg")
    assert (len(result["shared_videos"]), result["verdict"]) == (6, "leak")


def test_padded_ids_are_one_patient_and_na_is_none(audit, cohort):
    padded = [f"{row // 4:03}" if row % 2 else str(row // 4) for row in cohort.index]
    result = audit(table=cohort.assign(patient=padded))
    assert result["groups"] == 12
    assert "0 = 000" in " ".join(result["notes"])
    with pytest.raises(UserError, match=r"patient 'NA' is no id.*data\.ids=some"):
        audit(table=cohort.assign(patient=cohort["patient"].mask(cohort.index < 8, "NA")))
    partial = audit("data.ids=some")
    assert partial["verdict"] == "cannot tell"
    assert partial.splits["group"][8:].tolist() == cohort["patient"][8:].tolist()


def test_numbering_that_restarts_raises_no_alarm(audit):
    rows = [(f"p{p}/{n}.png", "NS"[p // 2 % 2], f"p{p}") for p in range(24) for n in range(4)]
    assert audit(table=pd.DataFrame(rows, columns=["image", "label", "patient"]))["leaks"] == []


def write_scenes(folder, lengths, seed):
    """Each scene drifts too fast for its frames to be near-duplicates."""
    rng, number = np.random.default_rng(seed), 0
    folder.mkdir()
    for length in lengths:
        scene = Image.fromarray(rng.integers(0, 255, (3, 3, 3), np.uint8)).resize((64, 64))
        for _ in range(length):
            number += 1
            pixels = np.asarray(scene) * 0.6 + rng.integers(0, 100, (64, 64, 1))
            Image.fromarray(pixels.astype(np.uint8)).save(folder / f"img{number}.png")


@pytest.mark.parametrize("lengths", [[6] * 5, [1] * 40 + [17] + [1] * 40])
def test_consecutive_frames_of_one_scene_stay_in_one_fold(audit, root, lengths):
    write_scenes(root / "bleeding", lengths, 0)
    write_scenes(root / "normal", lengths, 1)
    result = audit()
    scenes = np.repeat(np.arange(2 * len(lengths)), lengths * 2)
    assert (result.splits["fold"].groupby(scenes).nunique() == 1).all()
    assert (result["near_duplicates"]["pairs"], result["verdict"]) == (0, "cannot tell")


def test_one_fold_for_each_centre(root, frames, cohort):
    frames(root, cohort["image"])
    centres = np.repeat(["Rennes", "Nantes", "Lyon"], 16)
    cohort.assign(Centre=centres).to_csv(root / "manifest.csv", index=False)
    save_experiment(plan(root, "data.folds_by=centre"))
    run = Run(root.parent / "run")
    assert run.record.fold_names == {1: "Lyon", 2: "Nantes", 3: "Rennes"}
    assert run.splits["fold"].map(run.record.fold_names).tolist() == centres.tolist()
    cohort.assign(Centre=np.roll(centres, 1)).to_csv(root / "manifest.csv", index=False)
    with pytest.raises(UserError, match="different experiment"):
        plan(root, "data.folds_by=centre")
    with pytest.raises(UserError, match="P0, P4, P8 in several folds"):
        plan(root, "data.folds_by=centre", f"out={root.parent / 'other'}")


def test_a_run_copies_no_private_column_and_can_still_read_one(root, frames, cohort):
    frames(root, cohort["image"])
    ages = (30 + cohort.index // 4).astype(str)
    private = {"name": "DUPONT Jean", "age": ages, "site": np.repeat(["A", "B"], 24)}
    cohort.assign(**private).to_csv(root / "manifest.csv", index=False)
    save_experiment(plan(root))
    run = Run(root.parent / "run")
    assert set(private) & set(run.splits) == {"site"}
    assert not any("DUPONT" in path.read_text() for path in run.path.iterdir())
    assert with_columns(run, run.splits[::-1], ["age"])["age"].tolist() == ages[::-1].tolist()
    assert set(other_columns(run)) == set(private)
    (root / "manifest.csv").unlink()
    assert list(other_columns(run)) == ["site"]
    with pytest.raises(UserError, match="no column 'age'"):
        with_columns(run, run.splits, ["age"])


def test_a_run_of_the_first_release_resumes_with_no_new_question(root, frames, cohort, monkeypatch):
    from crohnlab.data.frame_set import load_frame_set

    frames(root, cohort["image"])
    table = cohort.assign(label=["NC", "CD", "NA", "UC"] * 12).rename(columns={"patient": "case"})
    table.to_csv(root / "manifest.csv", index=False)
    with monkeypatch.context() as release:
        release.setattr("crohnlab.training.experiment.READING_RULES", 1)
        release.setattr(
            "crohnlab.training.experiment.load_frame_set",
            lambda data, as_format_1: load_frame_set(data, as_format_1=True),
        )
        save_experiment(plan(root))
    assert plan(root).dataset.classes.names == ("CD", "NA", "UC")
    with pytest.raises(UserError, match="label 'NA'"):
        plan(root, f"out={root.parent / 'new'}")


def test_fit_says_what_it_read(root, frames, cohort, caplog):
    frames(root, [*cohort["image"], "i/extra.png"])
    labels = cohort["label"].mask(cohort.index == 0, "")
    cohort.assign(label=labels, device="a").to_csv(root / "manifest.csv", index=False)
    with caplog.at_level("INFO", "crohnlab"):
        plan(root)
    for fact in ("47 frames of 12 patients", "normal 23, ulcer 24", "1 no label", "extra.png"):
        assert fact in caplog.text
    assert "does not use: device" in caplog.text


UNDECLARED = {
    "two patients": lambda rows: {"Dossier": [f"P{row // 24}" for row in rows]},
    "two numbered patients": lambda rows: {"Dossier patient": rows // 24 + 1},
    "few rows filled": lambda rows: {"Dossier": [f"P{r // 4}" if r < 16 else "" for r in rows]},
    "merged cells": lambda rows: {"Dossier": ["" if row % 4 else f"P{row}" for row in rows]},
    "four videos each": lambda rows: {"Dossier": rows // 4, "video": rows},
    "videos 1 and 2 each": lambda rows: {"Dossier": rows // 4, "video": rows // 2 % 2 + 1},
    "arms called group": lambda rows: {"Dossier": rows // 4, "group": rows // 16},
}


@pytest.mark.parametrize("kind", UNDECLARED)
def test_an_id_in_an_unusual_shape_is_asked_for(audit, cohort, kind):
    table = cohort.drop(columns="patient").assign(**UNDECLARED[kind](np.arange(48)))
    with pytest.raises(UserError, match=r"data\.columns\.patient=Dossier"):
        audit(table=table, tables_only=True)


def test_flags_notes_and_lesion_sizes_are_not_taken_for_ids(audit, cohort):
    rows = np.arange(48)
    table = cohort.drop(columns="patient").assign(
        sex=np.where(rows < 24, "F", "M"),
        visit=rows // 24 + 1,
        comment=np.where(rows < 9, np.array(["blurred", "see 3 frames on", "dark"])[rows % 3], ""),
        size=np.where(rows % 4 == 1, (rows // 8 + 3).astype(str), ""),
    )
    assert audit(table=table, tables_only=True)["verdict"] == "cannot tell"


def test_patients_in_the_names_are_offered_beside_declared_videos(audit, cohort):
    table = cohort.assign(
        image=cohort["patient"] + "_" + cohort.index.astype(str) + ".png", video=cohort.index // 2
    )
    with pytest.raises(UserError) as error:
        audit(table=table.drop(columns="patient"), tables_only=True)
    assert audit(offered(error), tables_only=True)["groups"] == 12


def test_two_patients_get_the_settings_that_work(audit, root, frames):
    labels = ["normal", "ulcer"]
    frames(root, [f"{labels[n % 2]}/patient{p}_{n}.png" for p in (1, 2) for n in range(8)])
    with pytest.raises(UserError) as error:
        audit()
    with pytest.raises(UserError, match="too few groups") as too_few:
        audit(offered(error))
    result = audit(offered(error), *re.findall(r"data\.\w+=\d", str(too_few.value)))
    assert (result["groups"], result["verdict"]) == (2, CLEAR)


def diagnoses(root, name="Dossier"):
    table = pd.DataFrame(
        {name: [f"P{n}" for n in range(7)], "Diagnostic": ["normal", "crohn"] * 3 + ["crohn"]}
    )
    table.assign(age=range(30, 37)).to_csv(root / "cliniques.csv", index=False, sep=";")


def test_a_row_for_each_patient_labels_their_folders(audit, root, frames):
    frames(root, [f"p{p:02}/jour 1/{n}.png" for p in (*range(6), 9) for n in range(3)])
    diagnoses(root)
    with pytest.raises(UserError) as error:
        audit()
    with pytest.raises(UserError, match=r"data\.labels=NAME"):
        audit(offered(error))
    settings = [offered(error), "data.labels=Diagnostic"]
    result = audit(*settings)
    assert (result.counts, result["groups"]) == ({"normal": 9, "crohn": 9}, 6)
    assert result["verdict"] == CLEAR
    assert set(result.splits.loc[result.splits["image"].str[:3] == "p01", "label"]) == {"crohn"}
    assert result["excluded"] == {"not in the manifest": 3}
    assert any("No frame was found for 1 row: P6" in note for note in result["notes"])
    experiment = plan(root, *settings)
    save_experiment(experiment)
    run = Run(root.parent / "run")
    assert with_columns(run, run.splits, ["age"])["age"].iloc[3] == "31"


def test_a_row_for_each_patient_labels_the_ids_in_the_names(audit, root, frames):
    frames(root, [f"P{p}_{n}.png" for p in range(6) for n in range(3)])
    diagnoses(root)
    settings = ["data.manifest=cliniques.csv", "data.labels=Diagnostic"]
    result = audit(*settings, "data.pattern={patient}_{frame}.png")
    assert (result.counts, result["groups"]) == ({"normal": 9, "crohn": 9}, 6)


def test_a_patient_with_two_diagnoses_is_refused(audit, root, frames):
    frames(root, [f"P{p}/{n}.png" for p in range(3) for n in range(3)])
    table = pd.DataFrame({"patient": ["P0", "P1", "P2", "p02"], "label": ["normal", "crohn"] * 2})
    with pytest.raises(UserError, match="row 5: patient 'p02' is listed again"):
        audit(table=table)


def test_numbered_folders_are_classes_only_if_few_or_on_the_users_word(audit, root, frames):
    frames(root, [f"grade{grade}/{grade}{n}.png" for grade in range(4) for n in range(4)])
    assert len(audit().counts) == 4
    frames(root, [f"grade{grade}/{grade}{n}.png" for grade in range(4, 9) for n in range(4)])
    with pytest.raises(UserError, match="numbered like patients") as error:
        audit()
    assert len(audit(offered(error)).counts) == 9


def test_split_folders_in_another_language_need_only_the_offered_settings(audit, root, frames):
    sets, labels = ["apprentissage", "évaluation"], ["normal", "ulcer"]
    frames(root / "a", [f"{sets[n % 2]}/{labels[n // 2 % 2]}/{n}.png" for n in range(24)])
    with pytest.raises(UserError) as error:
        audit(f"data.root={root / 'a'}")
    assert audit(f"data.root={root / 'a'}", offered(error)).counts == {"normal": 12, "ulcer": 12}

    names = [f"{sets[n % 2]}/{labels[n // 2 % 2]}/P{n // 8}_{n}.png" for n in range(48)]
    frames(root / "b", names)
    with pytest.raises(UserError, match="one patient") as second:
        audit(f"data.root={root / 'b'}", offered(error))
    result = audit(f"data.root={root / 'b'}", offered(second), "data.split=official")
    assert (result.counts, len(result["shared_patients"])) == ({"normal": 24, "ulcer": 24}, 6)


@pytest.mark.parametrize(
    ("given", "addition", "both"),
    [
        (None, "{patient}/*", "{patient}/*"),
        ("{label}/*/*", "{patient}/*", "{label}/{patient}/*"),
        ("{label}/**/*", "{patient}/*", "{label}/**/{patient}/*"),
        ("{label}_*", "{patient}/*/*", "{patient}/*/{label}_*"),
    ],
)
def test_an_offered_pattern_keeps_the_given_one(given, addition, both):
    assert combined(given, addition) == both
