import json
import re
import shutil

import pandas as pd
import pytest
import yaml

from crohnlab import api
from crohnlab.config.loading import save_config
from crohnlab.config.schema import UserClass
from crohnlab.config.settings import with_values
from crohnlab.errors import UserError
from crohnlab.runs.run import Run

SMALL = ["data.size=32", "trainer.max_epochs=1", "data.n_folds=2", "data.holdout=0.25"]
SECRETS = ["Zq", "1955", "880000", "Secret", ".jpg", ".png"]


@pytest.fixture(scope="module")
def clinic(study, tmp_path_factory):
    """A run on a manifest that holds all that a paper must not."""
    folder = tmp_path_factory.mktemp("Secret")
    data = shutil.copytree(study, folder / "data")
    table = pd.read_csv(data / "manifest.csv")
    (data / "manifest.csv").unlink()
    k = pd.Series(pd.factorize(table["patient"])[0])
    table = table[["image", "label"]].assign(
        patient="Zq" + k.astype(str),
        family="Zqname" + (k.clip(2)).astype(str),  # three patients share one
        born="1955-03-" + (k // 4 + 10).astype(str),
        chart=88000000 + k,
        age=(20 + 3 * k).astype(str).mask(k == 0, "NA"),
        remark=pd.Series("Zq is restless", table.index).where((table.index % 15 == 3) & (k < 5)),
        sex=(k % 3 == 0).map({True: "F", False: "M"}),
        site=(k // 5).map({0: "North", 1: "South", 2: "Zq private practice"}),
    )
    table.to_csv(data / "sheet.csv", index=False)
    settings = [f"data.root={data}", "data.manifest=sheet.csv", "wandb.entity=Secret"]
    api.fit("demo", *SMALL, *settings, f"out={folder / 'run'}")
    return folder


@pytest.fixture(scope="module")
def paper(clinic):
    return api.report(clinic / "run", by=["site", "age:40"], paper=clinic / "paper")["paper"]


@pytest.fixture
def own_run(clinic, tmp_path):
    return shutil.copytree(clinic / "run", tmp_path / "run")


@pytest.fixture
def without_figures(monkeypatch):
    """Drawing takes most of the time, and one test of it is enough."""
    monkeypatch.setattr("crohnlab.runs.paper.folder.paper_figures", lambda _: {})
    monkeypatch.setattr("crohnlab.runs.report.write_run_outputs", lambda *_: None)


def all_text(folder):
    """What the folder's files say. A PDF's pages hold only what its SVG twin does."""
    files = [path for path in folder.rglob("[!.]*.*") if path.suffix != ".pdf"]
    text = " ".join(path.read_text(encoding="utf-8") for path in files)
    return re.sub(r'base64,[^"]*|\bd="[^"]*"|\d*\.\d+|"[^" ]*[0-9a-f]{10}[^" ]*"', "", text)


def test_every_figure_and_table_comes_in_two_formats(paper):
    files = set(paper["files"])
    for name in ("flow", "roc", "confusion", "reliability", "decision-curve", "training-loss"):
        assert (paper["folder"] / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert f"figures/{name}.svg" in files
    for name in ("characteristics", "results", "classes", "folds", "holdout", "subgroups"):
        assert {f"tables/{name}.csv", f"tables/{name}.tex"} <= files
    assert {"README.md", "methods.txt", "model-card.md", "claim-2024.md", "config.yaml"} <= files


def test_the_folder_names_no_patient_file_or_path(paper, clinic):
    text = all_text(paper["folder"])
    stems = [image.rpartition("/")[2] for image in Run(clinic / "run").splits["image"]]
    assert [secret for secret in [*SECRETS, *stems, str(clinic.parent)] if secret in text] == []
    assert not any(b"Secret" in path.read_bytes() for path in paper["folder"].rglob("*.pdf"))
    assert set(paper["left_out"]) == {"family", "born", "chart", "remark"}


def test_the_tables_hold_the_runs_own_figures(paper, clinic):
    tables = paper["folder"] / "tables"
    metrics = json.loads((clinic / "run/metrics.json").read_text())
    auroc = pd.read_csv(tables / "results.csv").set_index("Metric").loc["AUROC"].iloc[1:]
    assert list(auroc) == pytest.approx(list(metrics["binary"]["auroc"].values()))
    everyone = pd.read_csv(tables / "characteristics.csv").set_index("Characteristic")["All"]
    assert everyone["Patients"] == "12"
    assert everyone["age, median (quartiles)"] == "38 (30.5 to 45.5)"
    assert (everyone["age: missing"], everyone["sex: F"]) == ("1 (8%)", "4 (33%)")
    assert (everyone["site: North"], everyone["site: other"]) == ("5 (42%)", "2 (17%)")
    flow = (paper["folder"] / "figures/flow.svg").read_text()
    assert f"{metrics['n']} frames from {metrics['groups']} patients" in flow
    assert f"{180 - metrics['n']} frames from {12 - metrics['groups']} patients" in flow


def test_the_checklist_leaves_to_the_author_what_a_run_cannot_know(paper):
    items = pd.read_csv(paper["folder"] / "claim-2024.csv").set_index("Item")
    assert list(items.index) == list(range(1, 45))
    assert set(items["Status"][[1, 5, 34, 44]]) == {"For the author"}
    assert "patient" in items["What the run says"][20]
    assert "PyTorch" in items["What the run says"][23]


def test_a_colleague_repeats_the_run_with_only_their_own_data_root(paper, clinic, tmp_path):
    theirs = (clinic / "data").rename(tmp_path / "theirs")
    try:
        api.fit(paper["folder"] / "config.yaml", f"data.root={theirs}", f"out={tmp_path / 'run'}")
    finally:
        theirs.rename(clinic / "data")
    ours, again = Run(clinic / "run"), Run(tmp_path / "run")
    assert again.predictions.read_text() == ours.predictions.read_text()
    assert again.record.fingerprint in (paper["folder"] / "README.md").read_text()


def test_paths_outside_the_data_become_placeholders(own_run, tmp_path, without_figures):
    run = Run(own_run)
    places = ["C:\\Secret\\log", "patients/Secret", "Secret.xlsx"]
    paths = {
        "data.readings": "/Secret/readings.csv",
        "model.weights": "/Secret/start.pt",
        "trainer.callbacks": [UserClass("mine.Log", {"to": places, "every": 2})],
    }
    no_paths = {"data.pattern": "*\\{frame}.jpg", "model.name": "hf-hub:timm/resnet18.a1_in1k"}
    save_config(run.config_file, with_values(run.config, paths | no_paths))
    api.report(own_run, paper=tmp_path / "paper")
    assert "Secret" not in all_text(tmp_path / "paper")
    settings = yaml.safe_load((tmp_path / "paper/config.yaml").read_text())
    assert settings["trainer"]["callbacks"][0]["init_args"] == {"to": ["YOUR_PATH"] * 3, "every": 2}
    assert [settings["data"]["pattern"], settings["model"]["name"]] == list(no_paths.values())
    assert all(key in (tmp_path / "paper/README.md").read_text() for key in paths)


def test_a_hash_in_the_datas_path_names_no_worksheet(clinic, own_run, tmp_path, without_figures):
    run, data = Run(own_run), shutil.copytree(clinic / "data", tmp_path / "study #2")
    moved = {"data.root": str(data), "data.manifest": str(data / "sheet.csv")}
    save_config(run.config_file, with_values(run.config, moved))
    assert "has moved" not in str(api.report(own_run, paper=tmp_path / "paper")["paper"]["notes"])


def test_a_leak_is_stated_without_its_patients(own_run, tmp_path, without_figures):
    record = json.loads((own_run / "run.json").read_text())
    record["checks"]["shared_patients"] = ["Zq1", "Zq2"]
    (own_run / "run.json").write_text(json.dumps(record))
    api.report(own_run, paper=tmp_path / "paper")
    for name in ("methods.txt", "model-card.md", "claim-2024.md", "README.md"):
        assert "2 patients are in more than one fold." in (tmp_path / "paper" / name).read_text()
    assert "Zq" not in all_text(tmp_path / "paper")


def test_folds_that_are_named_after_patients_are_only_numbered(clinic, tmp_path, without_figures):
    settings = ["data.folds_by=patient", "data.folds=1,2", "data.manifest=sheet.csv"]
    api.fit(
        "demo", *SMALL[:2], *settings, f"data.root={clinic / 'data'}", f"out={tmp_path / 'run'}"
    )
    api.report(tmp_path / "run", paper=tmp_path / "paper", by="fold")
    assert "Zq" in str(Run(tmp_path / "run").record.fold_names)
    assert "Zq" not in all_text(tmp_path / "paper")


def test_a_second_call_replaces_only_its_own_files(own_run, tmp_path, without_figures):
    folder = tmp_path / "paper"
    api.report(own_run, paper=folder, by="sex")
    (folder / "tables/mine.csv").write_text("mine")
    api.report(own_run, paper=folder)
    assert not list(folder.glob("tables/subgroups*"))
    assert (folder / "tables/mine.csv").read_text() == "mine"
    (folder / "model-card.md").write_text("edited")
    with pytest.raises(UserError, match="--overwrite"):
        api.report(own_run, paper=folder)
    api.report(own_run, paper=folder, overwrite=True)
    assert (folder / "model-card.md").read_text().startswith("# Model card")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--by", "patient"], "ids, names"),
        (["--by", "born"], "ids, names"),
        (["--describe", "born"], "ids, names"),
        (["--describe", "family"], "too many different values"),
        (["--describe", "agee"], "Did you mean 'age'"),
    ],
)
def test_a_column_that_could_identify_is_refused(cli, clinic, tmp_path, options, problem):
    assert problem in cli.error("report", clinic / "run", "--paper", tmp_path / "paper", *options)
    assert not (tmp_path / "paper").exists()


def test_the_author_is_told_when_the_manifest_has_moved(own_run, tmp_path, without_figures):
    run = Run(own_run)
    save_config(
        run.config_file, with_values(run.config, {"data.manifest": str(tmp_path / "a.csv")})
    )
    assert "a.csv has moved" in " ".join(str(api.report(own_run, paper=tmp_path / "paper")).split())


def test_the_paper_never_goes_into_a_run(cli, clinic):
    run = clinic / "run"
    assert "holds a run" in cli.error("report", run, "--paper", run, "--overwrite")
