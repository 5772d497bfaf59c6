"""What `evaluate` reads from run folders: seeds, leaks, fold names and the holdout."""

import json
import shutil

import pandas as pd
import pytest
import yaml

from crohnlab import api
from crohnlab.config.loading import save_config
from crohnlab.config.settings import with_values
from crohnlab.errors import UserError
from crohnlab.runs import Run


@pytest.fixture
def copy(run, tmp_path):
    """Makes copies of the shared run in one folder, with other settings or another record."""

    def make(name, settings=None, **record):
        folder = shutil.copytree(run, tmp_path / "runs" / name)
        config = yaml.safe_load((folder / "config.yaml").read_text())
        for key, value in (settings or {}).items():
            *section, last = key.split(".")
            (config[section[0]] if section else config)[last] = value
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        stored = json.loads((folder / "run.json").read_text())
        checks = stored["checks"] | record.pop("checks", {})
        (folder / "run.json").write_text(json.dumps(stored | record | {"checks": checks}))
        return folder

    return make


def test_only_one_recipes_seeds_are_averaged(cli, copy):
    first, second = copy("a"), copy("b", {"seed": 1})
    assert cli("evaluate", first.parent)["seeds"] == 2
    control = copy("control", {"seed": 2, "data.permute_labels": True})
    assert "data.permute_labels" in cli.error("evaluate", first.parent)
    assert "different recipes" in cli.error("evaluate", first, "--against", second, control)
    tables = [folder / "predictions.csv" for folder in (first, control)]
    assert "different recipes" in cli.error("evaluate", *tables)
    assert "same run given twice" in cli.error("evaluate", first, copy("copied"))
    assert "different frames" in cli.error(
        "evaluate", first, copy("c", {"seed": 3}, fingerprint="x")
    )
    strict = copy("strict", {"seed": 4, "evaluation.threshold": 0.9})
    assert "decision rules" in cli.error("evaluate", first, strict)
    shuffled = first.parent / "shuffled.csv"
    pd.read_csv(first / "predictions.csv")[::-1].to_csv(shuffled, index=False)
    assert "same predictions" in cli.error("evaluate", first, shuffled)


def test_a_known_leak_follows_the_run_without_naming_patients(run, copy):
    checks = {"shared_patients": ["Dupont", "Martin"]}
    seeds = [copy(f"seed={seed}", {"seed": seed}, checks=checks) for seed in (0, 1)]
    for result in (
        api.evaluate(seeds[0]),
        api.evaluate(seeds),
        api.evaluate(run, against=seeds)["comparison"],
    ):
        [leak] = result["leaks"]
        assert leak.endswith("2 patients are in more than one fold.")
        assert leak in result["notes"]


def test_ids_given_afterwards_join_the_groups_and_show_the_leak(run, copy):
    folder = copy("no ids")
    splits = pd.read_csv(folder / "splits.csv", dtype=str, keep_default_na=False)
    splits.drop(columns=["patient", "video"], errors="ignore").to_csv(
        folder / "splits.csv", index=False
    )
    # Each of these patients has two of the run's groups.
    pairs = splits[["image"]].assign(patient=pd.factorize(splits["group"])[0] // 2)
    spanning = (splits["fold"].groupby(pairs["patient"]).nunique() > 1).sum()
    result = api.evaluate(folder, labels=pairs)
    assert result["groups"] == 6
    assert result["leaks"][0].startswith(f"{spanning} patients are in more than one fold")
    with pytest.raises(UserError, match="in place of the folder"):
        api.evaluate(run, labels=pairs.assign(label="N"))


def test_a_runs_diagnoses_are_read_from_its_manifest(copy, own_study):
    manifest = pd.read_csv(own_study / "manifest.csv")
    manifest["Diagnosis"] = (pd.factorize(manifest["patient"])[0] < 5).astype(int)
    manifest.to_csv(own_study / "manifest.csv", index=False)
    folder = copy("moved", {"data.root": str(own_study)})
    figures = api.evaluate(folder, per="patient", truth="diagnosis")["per_patient"]
    assert (figures["n"], figures["positives"]) == (12, 5)


def test_folds_are_shown_by_name(cli, run, copy):
    names = {fold: f"centre {'ABCDE'[fold - 1]}" for fold in Run(run).record.folds}
    result = cli("evaluate", copy("named", fold_names=names), "--by", "fold")
    for by_fold in (result["folds"], result["by"], result["operating_point"]["thresholds"]):
        assert list(by_fold) == list(names.values())


def test_with_no_validation_the_other_folds_give_the_operating_point(cli, copy):
    folder = copy("quick")
    for path in folder.glob("fold*/validation.csv"):
        path.unlink()
    result = cli("evaluate", folder, "--sensitivity", 1)
    others = pd.read_csv(folder / "predictions.csv").query("fold != 2 and label != 'N'")
    assert result["calibration"] is None
    assert result["operating_point"]["chosen_on"] == "other folds"
    assert result["operating_point"]["thresholds"]["2"] == pytest.approx(1 - others["p_N"].max())


def test_the_holdout_is_scored_by_each_fold_their_mean_and_the_final_model(cli, learned, tmp_path):
    folder = shutil.copytree(learned / "run", tmp_path / "run")
    first, second = (pd.read_csv(folder / f"fold{fold}/holdout.csv") for fold in (1, 2))
    lesion = first["label"] != "N"
    holdout = cli("evaluate", folder)["holdout"]
    assert (holdout["n"], holdout["final"]) == (len(first), None)
    for figures, normal in (
        (holdout, (first["p_N"] + second["p_N"]) / 2),
        (holdout["folds"]["2"], second["p_N"]),
    ):
        brier = ((1 - normal - lesion) ** 2).mean()
        assert figures["binary"]["brier"]["value"] == pytest.approx(brier)
    shutil.copytree(folder / "fold2", folder / "final")
    result = api.evaluate(folder)
    assert result["holdout"]["final"]["binary"]["brier"]["value"] == pytest.approx(brier)
    assert "Final model" in str(result)
    first[1:].to_csv(folder / "fold1/holdout.csv", index=False)
    assert "does not match" in cli.error("evaluate", folder)


def test_exams_need_a_reference_and_take_no_option_for_frames(cli, screened, tmp_path):
    lesions = tmp_path / "lesions.csv"
    lesions.write_text(f"exam,first_frame,last_frame,label\n{screened.name},0,599,AU\n")
    assert cli("evaluate", screened, "--reference", lesions)["lesions"] == 1
    assert "Add --reference" in cli.error("evaluate", screened)
    assert "Remove --by" in cli.error("evaluate", screened, "--reference", lesions, "--by", "site")


@pytest.mark.parametrize("name", ["Patient ID", "PATIENT"])
def test_naming_a_column_that_would_be_recognised_anyway_changes_nothing(run, name):
    patients = Run(run).splits["patient"].unique()
    table = pd.DataFrame({name: patients, "ill": [row % 2 for row in range(len(patients))]})
    options = {"labels": table, "per": "patient", "truth": "ill"}
    named = api.evaluate(run, columns={"patient": name}, **options)
    assert str(named) == str(api.evaluate(run, **options))


def test_a_second_tables_labels_go_through_the_runs_map(run, tmp_path):
    copy = Run(shutil.copytree(run, tmp_path / "run"))
    save_config(copy.config_file, with_values(copy.config, {"data.map": {"Fine": "normal"}}))
    labels = copy.splits[["image", "label"]].replace({"label": {"N": "Fine"}})
    assert api.evaluate(copy.path, labels=labels)["n"] == len(labels)
